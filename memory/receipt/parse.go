package receipt

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v4"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
)

// Limits on input, in bytes and in packets.
const (
	MaxPacket  = 256 << 10
	MaxFile    = 8 << 20
	MaxPackets = 256
)

// Document is a packet as it was written, which need not be valid.
type Document struct {
	// JSON means what was written, with the keys in the order written.
	JSON jsontext.Value
	root *value
}

// Line returns the line of its file on which the packet starts.
func (d Document) Line() int { return d.root.line }

// Has reports whether the packet has a top-level key.
func (d Document) Has(key string) bool { return d.root.get(key) != nil }

// Type returns the packet's type, as written.
func (d Document) Type() string { return d.root.get("type").str() }

// Parse returns the packets in a file: one JSON object, YAML documents, or the
// blocks tagged sacp in Markdown. Text that holds none is an error.
func Parse(text []byte) ([]Document, error) {
	if len(text) > MaxFile {
		return nil, refusal.TooLarge.New("file_too_large", "a file is limited to %d bytes", MaxFile)
	}
	text = Clean(text)
	blocks, _ := Split(text)
	if len(blocks) == 0 {
		blocks = []Block{{Text: text, Line: 1}}
	}
	var docs []Document
	for _, b := range blocks {
		if len(b.Text) > MaxPacket {
			return nil, refusal.TooLarge.New("packet_too_large", "line %d: a packet is limited to %d bytes", b.Line, MaxPacket)
		}
		found, err := b.parse()
		if err != nil {
			return nil, refusal.Invalid.New("unreadable_packet", "the packet cannot be read: %.300s", err.Error())
		}
		if docs = append(docs, found...); len(docs) > MaxPackets {
			return nil, refusal.TooLarge.New("too_many_packets", "a file is limited to %d packets", MaxPackets)
		}
	}
	return docs, nil
}

// Clean returns text with no byte order mark, and with every line ending as a line feed.
func Clean(text []byte) []byte {
	if text = bytes.TrimPrefix(text, []byte("\ufeff")); bytes.IndexByte(text, '\r') < 0 {
		return text
	}
	return []byte(strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(string(text)))
}

// Load returns a packet that is stored as JSON.
func Load(packet jsontext.Value) (Document, error) {
	root, err := readJSON(packet, 1)
	return Document{packet, root}, err
}

// Block is the text of a packet, and the line of its file on which that starts.
type Block struct {
	Text []byte
	Line int
}

func (b Block) parse() ([]Document, error) {
	if jsontext.Value(b.Text).Kind() != '{' {
		return b.parseYAML()
	}
	root, err := readJSON(b.Text, b.Line)
	if err == nil {
		err = identity.CheckJSON(b.Text, identity.MaxDepth)
	}
	return []Document{{b.Text, root}}, err
}

func (b Block) parseYAML() (docs []Document, err error) {
	// Blank lines in front make the library's line numbers those of the file.
	const mostPadding = 1 << 16
	padding := min(b.Line-1, mostPadding)
	dec := yaml.NewDecoder(io.MultiReader(strings.NewReader(strings.Repeat("\n", padding)), bytes.NewReader(b.Text)))
	for len(docs) <= MaxPackets {
		var doc yaml.Node
		if err := dec.Decode(&doc); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if len(doc.Content) == 0 || doc.Content[0].ShortTag() == "!!null" {
			continue
		}
		w := yamlWriter{offset: b.Line - 1 - padding}
		w.enc = jsontext.NewEncoder(&w.out)
		root, err := w.write(doc.Content[0])
		if err != nil {
			return nil, err
		}
		if root.kind != '{' {
			return nil, fmt.Errorf("line %d: it must be a map of keys to values, or a Markdown block tagged sacp", root.line)
		}
		docs = append(docs, Document{w.out.Bytes(), root})
	}
	if len(docs) == 0 {
		return nil, fmt.Errorf("line %d: it is empty", b.Line)
	}
	return docs, nil
}

// Fence returns the marks and the tag of a line that opens or closes a Markdown code block.
func Fence(line string) (marks, tag string) {
	line = strings.TrimLeft(line, " \t>")
	if !strings.HasPrefix(line, "```") && !strings.HasPrefix(line, "~~~") {
		return "", ""
	}
	rest := strings.TrimLeft(line, line[:1])
	if strings.Contains(rest, "`") {
		return "", ""
	}
	return line[:len(line)-len(rest)], strings.ToLower(strings.TrimSpace(rest))
}

// Split returns the packets of a Markdown text, and the text with blank lines in
// their place. A packet is a block tagged sacp, or another block or the front
// matter if it names the protocol and a handoff.
func Split(text []byte) (blocks []Block, rest []byte) {
	if jsontext.Value(text).Kind() == '{' || !bytes.Contains(text, []byte("```")) && !bytes.Contains(text, []byte("~~~")) && !hasFrontMatter(text) {
		return nil, text
	}
	var open, tag, margin string
	var body []byte
	number, first, kept := 0, 0, 0
	finish := func() (packet bool) {
		if packet = strings.Contains(tag, "sacp") || (tag == "" || tag == "yaml" || tag == "yml" || tag == "json") && isWhole(body); packet {
			blocks = append(blocks, Block{bytes.Clone(body), first})
			rest = append(rest[:kept], strings.Repeat("\n", number-first+2)...)
		}
		open, body = "", body[:0]
		return packet
	}
	for line := range strings.Lines(string(text)) {
		number++
		marks, info := Fence(line)
		if (number == 1 && hasFrontMatter(text) || open == "---") && strings.TrimSpace(line) == "---" {
			marks = "---"
		}
		switch {
		case open == "" && marks != "":
			margin, _, _ = strings.Cut(line, marks)
			open, tag, first, kept = marks, info, number+1, len(rest)
		case open != "" && info == "" && strings.HasPrefix(marks, open):
			if finish() {
				continue
			}
		case open != "":
			body = append(body, strings.TrimPrefix(line, margin)...)
		}
		rest = append(rest, line...)
	}
	if open != "" {
		finish()
	}
	// A YAML packet may quote a code block in its body.
	if len(blocks) > 0 && !hasFrontMatter(text) && startsAsPacket(text) {
		return nil, text
	}
	return blocks, rest
}

// hasFrontMatter tells Markdown with a YAML header from a stream of YAML documents.
func hasFrontMatter(text []byte) bool {
	if !bytes.HasPrefix(text, []byte("---")) {
		return false
	}
	_, after, found := bytes.Cut(text, []byte("\n---"))
	return found && !startsAsPacket(after)
}

var packetKeys = []string{"protocol", "type", "method", "status_code", "handoff_id", "attempt_id", "agent_id", "claims", "verification", "next_owner",
	"human_decision_required", "resource_type", "case_id", "incoming_packet", "incoming_receipt", "known_receipt", "existing_lease", "extensions", "body", "content_type"}

// startsAsPacket reports whether the first line that is not a comment gives a packet's key.
func startsAsPacket(text []byte) bool {
	for line := range bytes.Lines(text) {
		if line = bytes.Trim(line, " \t\r\n{"); len(line) == 0 || line[0] == '#' || string(line) == "---" {
			continue
		}
		key, _, _ := bytes.Cut(line, []byte(":"))
		return isOneOf(string(bytes.Trim(key, `"'`)), packetKeys...)
	}
	return false
}

// mentions counts the keys of a packet that a text gives.
func mentions(text []byte) (n int) {
	for _, key := range packetKeys {
		if bytes.Contains(text, []byte(key+":")) || bytes.Contains(text, []byte(key+`":`)) {
			n++
		}
	}
	return n
}

func isWhole(text []byte) bool {
	return bytes.Contains(text, []byte("SACP/")) && bytes.Contains(text, []byte("handoff_id"))
}

// IsPacket reports whether a text with no packet blocks is meant as a packet,
// even a broken one, and not as prose. A worklog with a few such keys is prose.
func IsPacket(text []byte) bool {
	head := text[:min(len(text), 16<<10)]
	if !bytes.Contains(head, []byte("SACP/")) {
		return startsAsPacket(head) && mentions(head) >= 4
	}
	for _, declared := range [...]string{"type: receipt", "type: handoff", `"receipt"`, `"handoff"`, "handoff_id:", `"handoff_id"`} {
		if bytes.Contains(head, []byte(declared)) {
			return true
		}
	}
	return jsontext.Value(head).Kind() == '{' || bytes.Contains(head, []byte(": &"))
}
