package service

import (
	"cmp"
	"errors"
	"maps"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

// maxWords is the size limit of one field of free text, in bytes.
const maxWords = 4000

// covenantNote is the free text of one call.
type covenantNote struct {
	Covenant string         `json:"covenant"`
	Words    covenant.Words `json:"words"`
}

// What the ledger must not hold: a call's words, and data that is sealed to the owner's node.
var (
	covenantNotes = &chain.Kind[covenantNote]{Name: "covenant-note", Mode: identity.Contributor}
	covenantBoxes = &chain.Kind[identity.Box]{Name: "covenant-box", Mode: identity.Contributor}
)

// covenants serves the Agent Covenant Protocol.
type covenants struct {
	*Service
	vault  *vault
	tokens seatCache
	// receiptless has the ids of covenants that need no receipts, which is fixed when they are made.
	receiptless *lru.Cache[string, struct{}]
	twins       *twins
	// Each of these is held from a check of this node's own until the ledger has answered.
	joins, reviews, rotations keyedLock
}

func init() {
	register(feature{bind: bindCovenants, rules: covenant.Rules, kinds: []chain.AnyKind{covenantNotes, covenantBoxes}, mayRead: mayReadCovenant})
}

func bindCovenants(node *Service) error {
	v, err := openVault(node)
	s := &covenants{Service: node, vault: v}
	s.receiptless, _ = lru.New[string, struct{}](4096) // it fails only on a size below 1
	node.covenants, node.Server.IsGuest = s, s.isGuest
	s.bindSessions()
	s.bindTerms()
	s.bindAdmission()
	s.bindWork()
	s.bindSettlement()
	s.bindAudit()
	node.inbox = append(node.inbox, inboxSource{prefix: covenant.Prefix, list: s.waiting, answer: s.answer})
	return cmp.Or(err, s.bindTwins())
}

func covenantAudience(id string) chain.Audience { return chain.Audience(covenant.AudiencePrefix + id) }

func mayReadCovenant(r state.Reader, reader identity.DID, audience chain.Audience) bool {
	id, ok := strings.CutPrefix(string(audience), covenant.AudiencePrefix)
	return ok && covenant.IsHome(r, id, reader)
}

// wordsOf returns the free text that a covenant cites, or nil if this node does not have it.
func wordsOf(r state.Reader, covenantID, note string) covenant.Words {
	id, ok := recordID(note, "")
	if !ok {
		return nil
	}
	if record, _ := covenantNotes.Get(r, id); record.Body.Covenant == covenantID { // citing another covenant's words shows nothing
		return record.Body.Words
	}
	return nil
}

// errand is a call of a tool, with what the node must keep out of the ledger.
type errand[P any] struct {
	params P
	cost   covenant.Decimal
	words  covenant.Words
	// reader, if set, is sent the words in place of the members' nodes.
	reader identity.Actor
	// prepare stores and compares sealed data. What it returns, if anything, is called with the outcome.
	prepare func(op identity.ID, cited *covenant.Cited) (finish func(error), _ error)
}

// perform carries out an errand as a member.
func perform[P, X any](s *covenants, c *server.Call, as seat, tool *covenant.Tool[P, X], e errand[P]) (covenant.Row[X], error) {
	row, err := attempt(s, c, s.ticket(c, as.Covenant, as.Agent), as, tool, e)
	// Two refusals can be out of date when they arrive: this node had not yet seen what
	// it was to check, or the block bore the time at which the ledger fell idle.
	if code := refusal.Code(err); code == covenant.CodeUnchecked || code == covenant.CodeRateLimited && row.Timestamp().Before(time.Now().Truncate(time.Hour)) {
		return attempt(s, c, s.ticket(c, as.Covenant, as.Agent, "again"), as, tool, e)
	}
	return row, err
}

func attempt[P, X any](s *covenants, c *server.Call, ticket ledger.Ticket, as seat, tool *covenant.Tool[P, X], e errand[P]) (row covenant.Row[X], err error) {
	call := covenant.Call[P]{Covenant: as.Covenant, Agent: covenant.Label(as.Agent), Cost: e.cost, Params: e.params}
	maps.DeleteFunc(e.words, func(_, text string) bool { return text == "" })
	for field, text := range e.words {
		if len(text) > maxWords {
			return row, refusal.Field(field, "is over the limit of %d bytes", maxWords)
		}
	}
	if s.isRepeat(c, ticket.ID) {
		return ledger.Submit(c, s.Ledger, ticket, tool, call)
	}
	if e.prepare != nil {
		finish, failed := e.prepare(ticket.ID, &call.Cited)
		if finish != nil {
			defer func() { finish(err) }()
		}
		if failed != nil {
			return row, failed
		}
	}
	if len(e.words) > 0 {
		if call.Note, call.ParamsHash, err = note(s, c, as.Covenant, e); err != nil {
			return row, err
		}
	}
	return ledger.Submit(c, s.Ledger, ticket, tool, call)
}

// isRepeat reports whether a call's operation was sent before, so that it needs no preparing.
func (s *covenants) isRepeat(c *server.Call, op identity.ID) bool {
	if c.Header.Get(api.HeaderIdempotencyKey) == "" {
		return false
	}
	if _, pending := s.Ledger.IsPending(op); pending {
		return true
	}
	committed, _ := read(s.Service, func(r state.Reader) (bool, error) {
		_, ok := state.OpIndex(r, op)
		return ok, nil
	})
	return committed
}

// note stores an errand's words, and returns their record and the hash of the whole preview.
func note[P any](s *covenants, c *server.Call, id string, e errand[P]) (record, paramsHash covenant.Label, _ error) {
	preview, err := covenant.Preview(e.params)
	if err == nil {
		preview, err = e.words.Complete(preview)
	}
	if err != nil {
		return "", "", err
	}
	audience, readers := covenantAudience(id), []identity.Actor(nil)
	if e.reader != "" {
		audience, readers = chain.Sealed, []identity.Actor{e.reader}
	}
	stored, err := covenantNotes.Append(c, s.Chain, c.Agent, audience, covenantNote{id, e.words}, readers...)
	return covenant.Label(stored.String()), covenant.Label(covenant.HexSum(preview)), err
}

// invoke performs an errand, and answers with its receipt.
func invoke[P, X, E any](s *covenants, c *server.Call, as seat, tool *covenant.Tool[P, X], e errand[P], extra func(covenant.Row[X]) E) (reply api.ToolReply[E], _ error) {
	row, err := perform(s, c, as, tool, e)
	if err != nil {
		return reply, err
	}
	reply.Receipt = toolReceipt(row, strings.TrimPrefix(tool.Kind, covenant.KindPrefix), extra(row))
	return reply, nil
}

func toolReceipt[X, E any](row covenant.Row[X], tool string, extra E) api.ToolReceipt[E] {
	return api.ToolReceipt[E]{
		ID: row.LogID(), CovenantID: row.Covenant, AgentID: row.Agent, Tool: tool, Status: "accepted",
		Tokens: row.Tokens, Cost: row.Cost, Currency: row.Currency, Net: row.Tokens - row.Cost, Timestamp: row.Time, LogHash: row.Hash, Detail: extra,
	}
}

func detailOf[X any](row covenant.Row[X]) X { return row.Detail }

// always returns a function that gives the same answer for any row.
func always[X, E any](extra E) func(covenant.Row[X]) E {
	return func(covenant.Row[X]) E { return extra }
}

// bindTool binds a tool that writes. Its covenant and caller are named by headers.
func bindTool[In, Out any](s *covenants, action api.Action[In, Out], handle func(*server.Call, seat, In) (Out, error)) {
	server.Bind(s.Server, action, func(c *server.Call, in In) (out Out, _ error) {
		as, err := s.caller(c, action.Who)
		if err != nil {
			return out, err
		}
		return handle(c, as, in)
	})
}

// inCovenant is an input that names a covenant.
type inCovenant interface{ Covenant() string }

// bindRoute binds an action whose input names the covenant. For a guest who is no member, the seat has no agent.
func bindRoute[In inCovenant, Out any](s *covenants, action api.Action[In, Out], handle func(*server.Call, seat, In) (Out, error)) {
	server.Bind(s.Server, action, func(c *server.Call, in In) (out Out, _ error) {
		id, err := s.covenantID(c, in.Covenant())
		if err != nil {
			return out, err
		}
		as, err := s.seatFor(c, action.Who, id, api.Self)
		if err != nil {
			return out, err
		}
		return handle(c, as, in)
	})
}

// view is what a query reads: one covenant, at one moment, for one caller.
type view struct {
	state.Reader
	covenant.Covenant
	as seat
}

func look[Out any](s *covenants, as seat, show func(view) (Out, error)) (Out, error) {
	return read(s.Service, func(r state.Reader) (out Out, _ error) {
		terms, err := covenant.Get(r, as.Covenant)
		if err != nil {
			return out, err
		}
		return show(view{r, terms, as})
	})
}

// bindQuery is bindRoute for an action that only reads.
func bindQuery[In inCovenant, Out any](s *covenants, action api.Action[In, Out], show func(view, In) (Out, error)) {
	bindRoute(s, action, func(_ *server.Call, as seat, in In) (Out, error) {
		return look(s, as, func(v view) (Out, error) { return show(v, in) })
	})
}

func (v view) words(note string) covenant.Words { return wordsOf(v, v.ID, note) }

func (v view) books() covenant.Books { return covenant.BooksOf(v, v.ID) }

func requireText(field, text string, limit int) error {
	if strings.TrimSpace(text) == "" || len(text) > limit {
		return refusal.Field(field, "must be 1 to %d bytes", limit)
	}
	return nil
}

// tookEffect reports whether an operation that ended with err was carried out, or will be.
func tookEffect(err error) bool { return err == nil || errors.As(err, new(*ledger.Pending)) }

func wholeSeconds[X any](row covenant.Row[X]) time.Time { return row.Timestamp().Truncate(time.Second) }

// unitCount takes a count under either of its names.
func unitCount(units covenant.Decimal, alias api.Counted) (covenant.Decimal, error) {
	if units != "" && alias.WordCount != "" && units.Rat().Cmp(alias.WordCount.Rat()) != 0 {
		return "", refusal.Field("word_count", "is another name for unit_count, and differs from it")
	}
	return cmp.Or(units, alias.WordCount), nil
}
