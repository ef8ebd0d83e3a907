package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/memory"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
)

const importChunk = 4 << 20

type memoryImportCmd struct {
	File string `arg:"" help:"One statement or exported envelope on each line, or - for standard input."`
}

// Run sends the file in chunks, each under a key made from its place and bytes, so that running it again repeats nothing.
func (c *memoryImportCmd) Run(e *env) error {
	node, err := e.client()
	if err != nil {
		return err
	}
	in := os.Stdin
	if c.File != "-" {
		if in, err = os.Open(c.File); err != nil {
			return err
		}
		defer in.Close()
	}
	lines := bufio.NewScanner(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, importChunk)
	var total struct {
		Count int `json:"imported"`
	}
	var chunk strings.Builder
	for first, next, more := 1, 1, true; more; {
		if more = lines.Scan(); more {
			chunk.WriteString(lines.Text() + "\n")
			next++
		} else if err = lines.Err(); errors.Is(err, bufio.ErrTooLong) {
			err = fmt.Errorf("line %d is over the limit of %d bytes; each statement needs a line of its own", next, importChunk)
		}
		if err == nil && (chunk.Len() >= importChunk || !more) && (strings.TrimSpace(chunk.String()) != "" || !more && total.Count == 0) {
			key := identity.Derive(strconv.Itoa(first), chunk.String()).String()
			var done api.Imported
			done, err = client.Call(e, node.With(api.HeaderIdempotencyKey, key), api.ImportMemory, api.Import{Lines: chunk.String(), FirstLine: first})
			total.Count, first = total.Count+done.Count, next
			chunk.Reset()
		}
		if err != nil && total.Count > 0 {
			return fmt.Errorf("%w. The first %d statements are stored, and running this again does not repeat them", err, total.Count)
		} else if err != nil {
			return err
		}
	}
	if e.JSON {
		return printJSON(e.stdout, total)
	}
	_, err = fmt.Fprintf(e.stdout, "Imported %d statements.\n", total.Count)
	return err
}

// download copies the answer of a route that is a stream.
func download(e *env, target string, use func(io.Reader) error) error {
	c, err := e.client()
	if err != nil {
		return err
	}
	body, err := c.Open(e, "GET", target, nil)
	if err != nil {
		return err
	}
	defer body.Close()
	return use(body)
}

// relayLines prints the JSON that each makes of a line, with nothing in them that can act on a terminal.
func relayLines(e *env, from io.Reader, each func(line string) (string, bool)) error {
	for lines := bufio.NewReader(from); ; {
		line, err := lines.ReadString('\n')
		if errors.Is(err, io.EOF) || e.Err() != nil {
			return e.Err()
		} else if err != nil {
			return err
		}
		if text, ok := each(strings.TrimSuffix(line, "\n")); ok {
			if _, err := fmt.Fprintln(e.stdout, inertJSON(text)); err != nil {
				return err
			}
		}
	}
}

type memoryExportCmd struct{}

func (memoryExportCmd) Run(e *env) error {
	return download(e, "/v1/memory/export", func(body io.Reader) error {
		return relayLines(e, body, func(line string) (string, bool) { return line, true })
	})
}

type eventsCmd struct {
	Cursor string `default:"now" help:"The id of the last event seen, or 0-0 for the beginning."`
}

func (c *eventsCmd) Run(e *env) error {
	var id, event string
	err := download(e, "/v1/events?cursor="+url.QueryEscape(c.Cursor), func(body io.Reader) error {
		return relayLines(e, body, func(line string) (string, bool) {
			field, value, _ := strings.Cut(line, ": ")
			switch field {
			case "id":
				id = value
			case "event":
				event = value
			}
			return fmt.Sprintf(`{"id":%q,"event":%q,"data":%s}`, id, event, value), field == "data"
		})
	})
	if e.Err() != nil {
		return nil
	}
	return cmp.Or(err, fmt.Errorf("the node ended the stream; go on with --cursor %s", id))
}

type evidenceCmd struct {
	Add   evidenceAddCmd   `cmd:"" help:"Store a file, and print its id."`
	Get   evidenceGetCmd   `cmd:"" help:"Fetch a file."`
	Erase evidenceEraseCmd `cmd:"" help:"Erase a file: everywhere if it is this node's, and otherwise here."`
}

type evidenceAddCmd struct {
	File      string `arg:"" help:"The file, or - for standard input."`
	MediaType string `placeholder:"TYPE" help:"Such as text/csv. The default goes by the file's extension."`
	readers
}

func (c *evidenceAddCmd) Run(e *env) error {
	data, err := readFile(c.File, memory.MaxEvidence)
	if err != nil {
		return err
	}
	return show(e, api.AddEvidence, api.NewEvidence{
		Content: string(data), Name: filepath.Base(c.File), MediaType: cmp.Or(c.MediaType, mime.TypeByExtension(filepath.Ext(c.File))),
		Visibility: c.Visibility, Recipients: c.recipients(),
	}, func(p *page, stored api.Evidence) { p.line("%s", stored.ID) })
}

type evidenceGetCmd struct {
	ID  string `arg:"" id:"" help:"The file's id."`
	Out string `arg:"" type:"path" help:"Where to save it. A file that is there is not replaced."`
}

func (c *evidenceGetCmd) Run(e *env) error {
	return download(e, "/v1/evidence/"+url.PathEscape(c.ID)+"/content", func(body io.Reader) error {
		out, err := os.OpenFile(c.Out, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(out, body)
		if err = errors.Join(err, out.Close()); err != nil {
			return errors.Join(err, os.Remove(c.Out))
		}
		return emit(e, map[string]string{"saved": c.Out}, func(p *page, _ map[string]string) { p.line("Saved %s.", c.Out) })
	})
}

type evidenceEraseCmd struct {
	ID string `arg:"" id:"" help:"The file's id."`
}

func (c *evidenceEraseCmd) Run(e *env) error {
	return show(e, api.EraseEvidence, api.EvidenceRef{ID: c.ID}, printErased)
}
