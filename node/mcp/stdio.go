package mcp

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// lastAnswers is how long calls that are under way may take once the input has ended.
const lastAnswers = 15 * time.Second

// Stdio returns the transport of one message a line. Unlike the SDK's own, it answers
// a line that is not JSON-RPC and goes on, and it finishes its calls when the input ends.
func Stdio(in io.Reader, out io.Writer) sdk.Transport {
	return &lines{in: in, out: out, messages: make(chan jsonrpc.Message), closed: make(chan struct{}), unanswered: map[jsonrpc.ID]chan struct{}{}}
}

type lines struct {
	in       io.Reader
	messages chan jsonrpc.Message
	// ended is why the input stopped. It is set before messages is closed.
	ended   error
	closed  chan struct{}
	closing sync.Once

	mu         sync.Mutex
	out        io.Writer
	unanswered map[jsonrpc.ID]chan struct{}
}

func (l *lines) Connect(context.Context) (sdk.Connection, error) {
	go l.scan()
	return l, nil
}

func (l *lines) scan() {
	defer close(l.messages)
	scanner := bufio.NewScanner(l.in)
	scanner.Buffer(nil, int(maxMessage()))
	for scanner.Scan() {
		message, ok := l.decode(bytes.TrimSpace(bytes.TrimPrefix(bytes.Clone(scanner.Bytes()), []byte("\ufeff"))))
		if !ok {
			continue
		}
		if req, ok := message.(*jsonrpc.Request); ok && req.IsCall() {
			l.mu.Lock()
			l.unanswered[req.ID] = cmp.Or(l.unanswered[req.ID], make(chan struct{}))
			l.mu.Unlock()
		}
		select {
		case l.messages <- message:
		case <-l.closed:
			return
		}
	}
	if l.ended = io.EOF; scanner.Err() != nil {
		l.ended = fmt.Errorf("reading a message, of at most %d bytes: %w", maxMessage(), scanner.Err())
	}
	l.mu.Lock()
	answers := slices.Collect(maps.Values(l.unanswered))
	l.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), lastAnswers)
	defer cancel()
	for _, answered := range answers {
		select {
		case <-answered:
		case <-ctx.Done():
		}
	}
}

func (l *lines) decode(line []byte) (jsonrpc.Message, bool) {
	message, err := jsonrpc.DecodeMessage(line)
	if err != nil && len(line) > 0 {
		code, text := jsonrpc.CodeInvalidRequest, "send one JSON-RPC 2.0 request on each line"
		if !jsontext.Value(line).IsValid() {
			code, text = jsonrpc.CodeParseError, "the line is not JSON"
		}
		_ = l.send(fmt.Appendf(nil, `{"jsonrpc":"2.0","id":null,"error":{"code":%d,"message":%q}}`, code, text), jsonrpc.ID{}) // the next write will fail too
	}
	return message, err == nil
}

func (l *lines) Read(ctx context.Context) (jsonrpc.Message, error) {
	select {
	case message, ok := <-l.messages:
		if !ok {
			return nil, cmp.Or(l.ended, io.EOF)
		}
		return message, nil
	case <-l.closed:
		return nil, io.EOF
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l *lines) Write(_ context.Context, message jsonrpc.Message) error {
	line, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	var answers jsonrpc.ID
	if response, ok := message.(*jsonrpc.Response); ok {
		answers = response.ID
	}
	return l.send(line, answers)
}

func (l *lines) send(line []byte, answers jsonrpc.ID) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, err := l.out.Write(append(line, '\n'))
	if answered := l.unanswered[answers]; answered != nil {
		close(answered)
		delete(l.unanswered, answers)
	}
	return err
}

func (l *lines) Close() error {
	l.closing.Do(func() { close(l.closed) })
	return nil
}

func (l *lines) SessionID() string { return "" }
