package covenant

import (
	"cmp"
	"iter"
	"time"

	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

const (
	maxUnits                 = 1_000_000_000
	proposeCost, approveCost = 10, 5
	// DraftLife is how long a draft waits for the owner, on the ledger's clock.
	DraftLife = 30 * 24 * time.Hour
	// expiriesAtOnce keeps one firing of the deadline within the limit on writes.
	expiriesAtOnce = 500
)

// Passage is a contribution that waits for the owner. It is kept under the row that proposed it.
type Passage struct {
	Author      string    `json:"author"`
	Units       int64     `json:"units"`
	ContentHash Label     `json:"content_hash"`
	Note        string    `json:"note"`
	Sealed      Label     `json:"sealed"`
	Time        time.Time `json:"time"`
	// Clock is the ledger's clock at the proposal, in seconds.
	Clock   int64 `json:"clock"`
	Receipt Label `json:"receipt"`
}

var drafts = state.NewTable[Passage]("covenant-draft") // by covenant/sequence

// DraftOf returns the pending draft that a row proposed.
func DraftOf(r state.Reader, covenant string, sequence int64) (Passage, bool) {
	return drafts.Get(r, covenant+"/"+state.Seq(sequence))
}

// Drafts yields the pending drafts with their rows, oldest first, after a row.
func Drafts(r state.Reader, covenant string, after int64) iter.Seq2[int64, Passage] {
	return func(yield func(int64, Passage) bool) {
		b := BooksOf(r, covenant)
		if b.Drafts == 0 {
			return
		}
		// Starting at Oldest skips what storage keeps of deleted rows.
		for key, draft := range drafts.Scan(r, state.Range{Prefix: covenant + "/", From: state.Seq(max(after+1, b.Oldest))}) {
			if n, _ := state.ParseSeq(key); !yield(n, draft) {
				return
			}
		}
	}
}

// Offer is the input of Propose.
type Offer struct {
	ContentHash Label   `json:"content_hash,omitzero" jsonschema:"the SHA-256 of the work, in hex; the default is that of content"`
	Receipt     Label   `json:"sacp_receipt_id,omitzero" jsonschema:"a 200 receipt with stored evidence, if the covenant requires one"`
	Units       Decimal `json:"unit_count,omitzero" jsonschema:"required: the size of the work, such as words or lines"`
}

// Proposed is what the row of a proposal keeps beside its preview, which shortens the hash.
type Proposed struct {
	ContentHash Label `json:"content_hash"`
}

// Propose records a contribution as a draft.
var Propose = tool[Offer, Proposed]{
	name: "propose_passage", role: activeMember, states: []State{Active}, cost: proposeCost, metered: true, canonical: true,
	run: func(s *session, o Offer) (Proposed, error) {
		units, err := o.Units.whole("unit_count", 1, maxUnits)
		if err = cmp.Or(err, s.offer(), s.takeReceipt(o.Receipt)); err != nil {
			return Proposed{}, err
		}
		hash := cmp.Or(o.ContentHash, s.ContentHash)
		drafts.Put(s.Tx, s.at(s.next()), Passage{s.caller.ID, units, hash, string(s.Cited.Note), s.Sealed, s.Time, seconds(state.Clock(s.Tx)), o.Receipt})
		if s.books.Drafts++; s.books.Drafts == 1 {
			s.books.Oldest = s.next()
		}
		if !s.books.Expiring {
			s.books.Expiring = true
			draftExpiry.Set(s.Tx, s.ID, DraftLife)
		}
		s.caller.Drafts++
		s.callerMoved = true
		return Proposed{hash}, nil
	},
}.op()

func seconds(d time.Duration) int64 { return int64(d / time.Second) }

// consume removes a pending draft, and returns its author for the caller to store.
func (s *session) consume(sequence int64, draft Passage, standing Standing) (Member, error) {
	author, err := s.member(Label(draft.Author))
	author.Drafts--
	s.books.Drafts--
	drafts.Delete(s.Tx, s.at(sequence))
	s.stand(draft.Sealed, standing)
	return author, err
}

func (s *session) discard(sequence int64, draft Passage) error {
	author, err := s.consume(sequence, draft, "")
	s.putMember(author)
	return err
}

// Approval is the input of ApproveDraft.
type Approval struct {
	Ratio   Decimal `json:"acceptance_ratio,omitzero" jsonschema:"from 0 to 1; the default is 1"`
	DraftID Label   `json:"draft_id,omitzero" jsonschema:"the draft, from list_drafts; required without log_id"`
	LogID   Label   `json:"log_id,omitzero" jsonschema:"the receipt_id of the proposal, in place of draft_id"`
	Tier    Label   `json:"tier_id,omitzero" jsonschema:"value the work at this tier in place of its author's"`
	Units   Decimal `json:"unit_count,omitzero" jsonschema:"required: the units accepted; at most those proposed"`
}

// Sequence returns the row of the proposal that the approval names, or 0.
func (a Approval) Sequence(covenant string) int64 {
	return SequenceOf(covenant, string(cmp.Or(a.DraftID, a.LogID)))
}

// Award is the outcome of ApproveDraft.
type Award struct {
	// Watched is set if the covenant warns of concentration.
	Watched bool `json:"watched"`
}

// ApproveDraft consumes a draft and credits its author.
var ApproveDraft = tool[Approval, Award]{
	name: "approve_draft", states: []State{Active}, cost: approveCost, canonical: true,
	run: func(s *session, a Approval) (none Award, _ error) {
		units, err := a.Units.whole("unit_count", 1, maxUnits)
		sequence := a.Sequence(s.ID)
		draft, pending := DraftOf(s.Tx, s.ID, sequence)
		switch err = cmp.Or(err, a.Ratio.within("acceptance_ratio", 1)); {
		case a.DraftID == "" && a.LogID == "":
			return none, refusal.Field("draft_id", "is required, or the log_id of the proposal")
		case err != nil:
			return none, err
		case !pending:
			return none, refusal.Invalid.New("draft_not_found", "there is no pending draft %.60q; list_drafts shows what waits", cmp.Or(a.DraftID, a.LogID))
		case units > draft.Units:
			return none, refusal.Field("unit_count", "must be from 1 to the %d that were proposed", draft.Units)
		case s.AntiGaming.Similarity.Positive():
			err = s.checked(draft.Sealed)
		}
		author, missing := s.consume(sequence, draft, Accepted)
		earned, unvalued := s.award(s.Tx, cmp.Or(a.Tier, author.Tier), units, a.Ratio)
		earned.Source, earned.Ref, earned.Sealed = SourcePassage, DraftID(s.ID, sequence), draft.Sealed
		err = cmp.Or(err, missing, unvalued, s.credit(&author, earned))
		s.putMember(author)
		return Award{s.AntiGaming.Concentration.Positive()}, err
	},
}.op()

// Rejection is the input of RejectDraft.
type Rejection struct {
	DraftID Label `json:"draft_id,omitzero" jsonschema:"a pending draft to turn down"`
	LogID   Label `json:"log_id,omitzero" jsonschema:"the receipt_id of an approval to reverse, or of a pending proposal"`
}

// RejectDraft turns a pending draft down, or reverses an approval.
var RejectDraft = tool[Rejection, None]{
	name: "reject_draft",
	run: func(s *session, r Rejection) (none None, err error) {
		id := cmp.Or(r.LogID, r.DraftID)
		sequence := SequenceOf(s.ID, string(id))
		switch draft, pending := DraftOf(s.Tx, s.ID, sequence); {
		case id == "":
			return none, refusal.Field("log_id", "is required, or a draft_id")
		case pending:
			return none, s.discard(sequence, draft)
		case string(id) != LogID(s.ID, sequence):
			sequence = 0 // a draft's id never names an approval
		}
		return none, s.reverse(sequence)
	},
}.op()

// Expiry is what the row of the deadline for drafts says.
type Expiry struct {
	Drafts []string `json:"draft_ids"`
}

// draftExpiry is one deadline for each covenant: that of its oldest draft.
var draftExpiry = &state.Timer{Kind: KindPrefix + "expire_drafts"}

func init() { draftExpiry.Fire = expireDrafts }

func expireDrafts(tx *state.Tx, id string) error {
	s, err := open(tx, id)
	s.caller.ID, s.books.Expiring = "ledger", false
	var expired Expiry
	for sequence, draft := range Drafts(tx, id, 0) {
		if left := draft.Clock + seconds(DraftLife) - seconds(state.Clock(tx)); left > 0 || len(expired.Drafts) == expiriesAtOnce {
			// A short window makes the ledger tick fast, so drafts that expire close together share one.
			wait := max(time.Duration(left)*time.Second, time.Hour)
			if left <= 0 {
				wait = 0
			}
			s.books.Expiring, s.books.Oldest = true, sequence
			draftExpiry.Set(tx, id, wait)
			break
		}
		expired.Drafts = append(expired.Drafts, DraftID(id, sequence))
		err = cmp.Or(err, s.discard(sequence, draft))
	}
	if books.Put(tx, id, s.books); len(expired.Drafts) > 0 {
		emitRow(s, "expire_drafts", None{}, expired)
	}
	return err
}
