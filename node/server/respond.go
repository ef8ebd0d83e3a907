package server

import (
	"context"
	"errors"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/ledger"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/node/api"
)

// A refusal can quote a caller's bytes, which need not be UTF-8.
func encode[T any](v T) ([]byte, error) { return json.Marshal(v, jsontext.AllowInvalidUTF8(true)) }

var (
	jsonType = []string{"application/json"}
	noSniff  = []string{"nosniff"}
)

func respond(w http.ResponseWriter, status int, body []byte) {
	h := w.Header()
	h["Content-Type"], h["X-Content-Type-Options"] = jsonType, noSniff
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n')) // if the caller has gone, there is nobody to tell
}

// early is a pending operation's error, with what is known of its output.
type early struct {
	error
	known jsontext.Value
}

func (e early) Unwrap() error { return e.error }

// Early adds the fields of known to the answer if err is [ledger.Pending]. It is
// how ids and shown-once tokens reach a caller whose operation commits later.
func Early[T any](err error, known T) error {
	if !errors.As(err, new(*ledger.Pending)) {
		return err
	}
	fields, encodeErr := encode(known)
	if encodeErr != nil {
		return encodeErr
	}
	return early{err, fields}
}

// Failure is an error as a caller gets it.
type Failure struct {
	Status     int
	RetryAfter int64
	Body       []byte
}

// Explain turns a handler's error into an answer. It logs, and does not reveal, one that is not a refusal.
func (s *Server) Explain(style api.Style, err error) Failure {
	var body struct {
		api.Failure
		Known jsontext.Value `json:",embed"`
	}
	refused, isRefusal := errors.AsType[*refusal.Error](err)
	if pending, ok := errors.AsType[*ledger.Pending](err); ok {
		class := refusal.Unavailable
		if style == api.V1 {
			class = http.StatusAccepted
		}
		known, _ := errors.AsType[early](err)
		refused, body.OperationID, body.Known = class.New(api.CodePending, "%v", pending).After(1), pending.Op.String(), known.known
	} else if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		refused = refusal.Unavailable.New("interrupted", "the request was interrupted").After(1)
	} else if !isRefusal {
		s.log.Error("a request failed", "err", err)
		refused = refusal.Internal.New("internal", "the node failed; its log has the cause")
	}
	body.Error, body.Code = refused.Message, refused.Code
	text, _ := encode(&body) // strings and valid JSON always encode
	return Failure{int(refused.Class), refused.RetryAfter, text}
}

// Refuse answers a request with an error.
func (s *Server) Refuse(w http.ResponseWriter, style api.Style, err error) {
	s.Explain(style, err).write(w)
}

func (f Failure) write(w http.ResponseWriter) {
	if f.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.FormatInt(f.RetryAfter, 10))
	}
	if f.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	respond(w, f.Status, f.Body)
}
