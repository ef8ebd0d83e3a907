package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
	"github.com/hansa-node/hansa/node/config"
)

type globals struct {
	Home string `env:"HANSA_HOME" default:"${user_home}/.hansa" type:"path" placeholder:"DIR" help:"The node's folder. The default is ~/.hansa."`
	URL  string `env:"HANSA_URL" placeholder:"URL" help:"The node's API, if it is not the one in --home. The token is then HANSA_TOKEN."`
	JSON bool   `help:"Print JSON."`
}

// env is what a command runs with.
type env struct {
	context.Context
	globals
	stdout, stderr io.Writer
	// seat has the covenant credentials to send, if any.
	seat seatFlags
	// unlocked is the operator's token, once its passphrase has been given.
	unlocked string
}

func (e *env) home() config.Home { return config.Home(e.Home) }

func (e *env) apiURL() (string, error) {
	if e.URL != "" && !strings.Contains(e.URL, "://") {
		return "", fmt.Errorf("the node's URL must start with http:// or https://, and is %q", e.URL)
	} else if e.URL != "" {
		return e.URL, nil
	}
	url, err := e.home().ReadLine(config.URLFile)
	if errors.Is(err, fs.ErrPermission) {
		return "", fmt.Errorf("%s is another user's; run this as that user, or give --url and HANSA_TOKEN", e.Home)
	} else if err != nil {
		return "", fmt.Errorf("no node is running in %s; start one with `hansa start`, or name another with --home", e.Home)
	}
	return url, nil
}

// client speaks with HANSA_TOKEN if that is set, and otherwise as the operator of
// the node in the home. The operator's token is never sent to another --url.
func (e *env) client() (*client.Client, error) {
	url, err := e.apiURL()
	token := os.Getenv("HANSA_TOKEN")
	switch {
	case err != nil || token != "":
	case e.URL != "" && e.seat.OwnerToken+e.seat.SessionToken != "":
	case e.URL != "":
		err = errors.New("--url needs a token of that node in HANSA_TOKEN")
	default:
		token, err = e.operatorToken(passphrase{})
	}
	return e.seat.apply(client.New(url, token)), err
}

// anonymous speaks with no token.
func (e *env) anonymous() (*client.Client, error) {
	url, err := e.apiURL()
	return client.New(url, ""), err
}

// slowTries is how often a command waits out a pending answer from a node that can commit.
const slowTries = 12

// call performs an action on the node. It fails as pending at once only if the node is not ready.
func call[In, Out any](e *env, action api.Action[In, Out], in In) (out Out, err error) {
	c, err := e.client()
	if err != nil {
		return out, err
	}
	c = c.With(api.HeaderIdempotencyKey, rand.Text())
	for range slowTries {
		if out, err = client.Call(e, c, action, in); client.Code(err) != api.CodePending {
			break
		}
		if _, unready := client.Call(e, c, api.Ready, api.None{}); unready != nil {
			break
		}
	}
	return out, explainUnreachable(c, err)
}

func explainUnreachable(c *client.Client, err error) error {
	if errors.As(err, new(*net.OpError)) {
		return fmt.Errorf("cannot reach the node at %s; is `hansa start` running?", c.URL)
	}
	return err
}

// show performs an action and prints its output.
func show[In, Out any](e *env, action api.Action[In, Out], in In, forPeople func(*page, Out)) error {
	out, err := call(e, action, in)
	if err != nil {
		return err
	}
	return emit(e, out, forPeople)
}

// report prints an error, and also gives it as JSON to a caller who asked for that.
func (e *env) report(err error) {
	failure := api.Failure{Error: err.Error(), Code: cmp.Or(client.Code(err), "failed")}
	if refused, ok := errors.AsType[*client.Error](err); ok && refused.Code == api.CodePending {
		failure.OperationID = refused.OperationID
		failure.Error = "there is no quorum at present. The operation is stored and will commit when there is; do not repeat it. Follow it with `hansa operation " + refused.OperationID + "`"
	}
	if fmt.Fprintln(e.stderr, "hansa:", plain(failure.Error)); e.JSON {
		_ = printJSON(e.stdout, failure)
	} else if next := nextSteps[failure.Code]; next != "" {
		fmt.Fprintln(e.stderr, next)
	}
}

// readFile reads a file, or standard input for "-", and refuses one over limit.
func readFile(name string, limit int64) ([]byte, error) {
	in := os.Stdin
	if name != "-" {
		var err error
		if in, err = os.Open(name); err != nil {
			return nil, err
		}
		defer in.Close()
	}
	data, err := io.ReadAll(io.LimitReader(in, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is over the limit of %d bytes", name, limit)
	}
	return data, err
}

// readText is readFile for text, which may be UTF-8 or UTF-16 with a byte order mark.
func readText(name string, limit int64) ([]byte, error) {
	data, err := readFile(name, limit)
	if err != nil {
		return nil, err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}
