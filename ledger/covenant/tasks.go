package covenant

import (
	"cmp"
	"slices"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/credit"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// SourceTask is the source of tokens that a bonded task earned.
const SourceTask = "task"

const maxTaskClients = 16

// TaskClients are those whose bonded tasks earn tokens with no approval.
type TaskClients struct {
	Clients []identity.Actor `json:"clients" jsonschema:"DIDs of the nodes or agents that may offer such tasks, and so set what they earn; an empty list allows none"`
}

var taskClients = state.NewTable[TaskClients]("covenant-task-clients")

// AllowTasks replaces the clients whose tasks may name the covenant.
var AllowTasks = tool[TaskClients, TaskClients]{
	name: "allow_tasks", states: unfrozen,
	run: func(s *session, in TaskClients) (out TaskClients, _ error) {
		if len(in.Clients) > maxTaskClients {
			return out, refusal.Field("clients", "is over the limit of %d", maxTaskClients)
		}
		for _, text := range in.Clients {
			client, err := credit.Payee(s.Tx, "clients", text)
			if out.Clients = append(out.Clients, client); err != nil {
				return out, err
			}
		}
		taskClients.Put(s.Tx, s.ID, out)
		return out, nil
	},
}.op()

// TaskWork is work that a bonded task does for a covenant.
type TaskWork struct {
	Task     string         `json:"task_id"`
	Executor identity.Actor `json:"executor"`
	Units    int64          `json:"unit_count"`
}

// CheckTask refuses a task that could not earn tokens in the covenant. An owner
// who later changes the allowed clients does not change tasks already offered.
func CheckTask(tx *state.Tx, id string, client identity.Actor, w TaskWork) error {
	s, err := open(tx, id)
	if err != nil {
		return err
	}
	if allowed, _ := taskClients.Get(tx, id); !slices.Contains(allowed.Clients, client) {
		return refusal.Forbidden.New("tasks_not_allowed", "the covenant's owner has not allowed tasks from %s; the owner can, with allow_tasks", client)
	}
	_, _, err = s.taskWorth(w)
	return err
}

func (s *session) taskWorth(w TaskWork) (m Member, tokens int64, err error) {
	m, _ = MemberOf(s.Tx, s.ID, BoundTo(s.Tx, s.ID, w.Executor))
	switch {
	case w.Units < 1 || w.Units > maxUnits:
		return m, 0, refusal.Field("unit_count", "must be from 1 to %d", maxUnits)
	case s.State != Active:
		return m, 0, refusal.Conflict.New("wrong_state", "the covenant must be ACTIVE, and is %s", s.State)
	case m.Status != Admitted:
		return m, 0, refusal.Conflict.New("not_a_member", "the executor must be an agent that joined the covenant with its own token, and is active")
	}
	tokens, err = s.Worth(s.Tx, m.Tier, w.Units, "1")
	return m, tokens, err
}

// CreditTask gives the executor of a valid task its tokens, and returns how many.
func CreditTask(tx *state.Tx, id string, w TaskWork) (int64, error) {
	s, err := open(tx, id)
	m, tokens, unvalued := s.taskWorth(w)
	if err := cmp.Or(err, unvalued); err != nil {
		return 0, err
	}
	s.caller.ID = "ledger"
	err = s.credit(&m, Credit{Tokens: tokens, Source: SourceTask, Ref: w.Task})
	s.putMember(m)
	emitRow(s, "credit_task", w, None{})
	return tokens, err
}
