package faults

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/go-json-experiment/json"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
)

const watchEvery = 200 * time.Millisecond

// watch compares the nodes' app hashes at the heights at which it finds them, until ctx ends.
// Fsck later compares each node's at every height with the one that the governors signed.
func (c *cluster) watch(ctx context.Context) error {
	var all sync.WaitGroup
	errs := make([]error, nodes)
	for node, operator := range c.operators {
		all.Go(func() {
			for errs[node] == nil && notify.Wait(ctx, nil, watchEvery) {
				if s, err := client.Call(ctx, operator, api.GetStatus, api.None{}); err == nil {
					errs[node] = c.agree(node, s.Ledger)
				}
			}
		})
	}
	all.Wait()
	return errors.Join(errs...)
}

func (c *cluster) agree(node int, s api.LedgerStatus) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known, ok := c.hashes[s.Height]; ok && known != s.AppHash {
		return fmt.Errorf("disagreement: at height %d node%d has the app hash %s, and a node had %s", s.Height, node+1, s.AppHash, known)
	}
	c.hashes[s.Height] = s.AppHash
	return nil
}

// converge waits until every node is ready, has nothing pending, and has the same app hash.
func (c *cluster) converge(ctx context.Context) error {
	for {
		hashes, idle := map[identity.ID]bool{}, true
		for node, operator := range c.operators {
			if !c.Nodes[node].Running() {
				return fmt.Errorf("node%d stopped by itself", node+1)
			}
			_, notReady := client.Call(ctx, operator, api.Ready, api.None{})
			s, err := client.Call(ctx, operator, api.GetStatus, api.None{})
			if err == nil {
				if err := c.agree(node, s.Ledger); err != nil {
					return err
				}
			}
			hashes[s.Ledger.AppHash], idle = true, idle && err == nil && notReady == nil && s.Ledger.Pending == 0
		}
		if idle && len(hashes) == 1 {
			return nil
		}
		if !notify.Wait(ctx, nil, retryAfter) {
			return errors.New("the nodes did not converge")
		}
	}
}

// check compares the healed nodes with what was acknowledged.
func (c *cluster) check(ctx context.Context) error {
	if err := c.converge(ctx); err != nil {
		return err
	}
	l := c.load
	f := &flow{load: l, ctx: ctx}
	var credits, granted int64
	var closing balances
	for node, operator := range c.operators {
		if err := l.awaitEverything(ctx, operator); err != nil {
			return fmt.Errorf("node%d: %w", node+1, err)
		}
		accounts := await(f, operator, api.ListAccounts, api.None{}, nil)
		for _, account := range accounts.Items {
			credits += account.Total()
		}
		granted = accounts.Granted
		for i := range closing {
			closing[i] = await(f, operator, api.GetCredits, api.AccountRef{Account: l.account(i)}, nil).Free
		}
		l.transfers = append(l.transfers, porcupine.Operation{Input: closing, Call: l.now(), Return: l.now()})
		if audit := await(f, l.agents[node], api.VerifyAudit, l.book.CovenantRef, nil); f.err == nil && !audit.Valid {
			return fmt.Errorf("node%d: the covenant's audit log is broken: %v", node+1, audit.Violations)
		}
		if node > 0 {
			if got := await(f, l.book.seats[node], api.GetTokenBalance, api.MemberRef{CovenantRef: l.book.CovenantRef, AgentID: l.book.ids[node]}, nil).Confirmed; f.err == nil && got != l.earned[node] {
				return fmt.Errorf("tokens do not add up: the member on node%d has %d, and was awarded %d", node+1, got, l.earned[node])
			}
		}
		if f.err != nil {
			return f.err
		}
	}
	switch spent := await(f, l.book.seats[0], api.GetBudget, l.book.CovenantRef, nil).BudgetSpent; {
	case f.err != nil:
		return f.err
	case spent != l.spent:
		return fmt.Errorf("the budget does not add up: %d is spent, and the calls cost %d", spent, l.spent)
	case credits != granted:
		return fmt.Errorf("credits do not add up: the accounts hold %d of %d", credits, granted)
	case !porcupine.CheckOperations(bank(l.opening), l.transfers):
		return fmt.Errorf("transfers are not linearizable: from %v, %+v", l.opening, l.transfers)
	case !porcupine.CheckOperations(locks, l.leases):
		return fmt.Errorf("leases are not linearizable: %+v", l.leases)
	}
	l.opening = closing
	return nil
}

// holdings is what one node shows.
type holdings struct {
	entries map[string]int
	ids     map[string]int
	// records counts claims, and receipts that end no attempt.
	records int
}

// survey reads a node's whole ledger, and all its claims and receipts.
func survey(ctx context.Context, operator *client.Client) (holdings, error) {
	h := holdings{entries: map[string]int{}, ids: map[string]int{}}
	for query := (api.EventQuery{Limit: 1000}); ; {
		page, err := client.Call(ctx, operator, api.PollEvents, query)
		if err != nil {
			return h, err
		}
		for _, event := range page.Items {
			var named struct {
				Op     string `json:"op"`
				Memory string `json:"memory_id"`
			}
			if err := json.Unmarshal(event.Data, &named); err != nil {
				return h, err
			}
			if h.entries[event.Event]++; named.Memory != "" {
				h.ids[bare(named.Memory)]++
				h.records++
			} else {
				h.ids[named.Op] = 1 // an operation may emit entries besides its own, so these are counted by kind
			}
		}
		if query.Cursor = page.NextCursor; len(page.Items) == 0 {
			break
		}
	}
	for query := (api.ReceiptQuery{Paging: api.Paging{Limit: 1000}}); ; {
		page, err := client.Call(ctx, operator, api.ListReceipts, query)
		if err != nil || len(page.Items) == 0 {
			return h, err
		}
		for _, r := range page.Items {
			if h.ids[bare(r.ReceiptID)]++; r.StatusCode == 200 {
				h.records++
			}
		}
		query.Cursor = page.NextCursor
	}
}

// awaitEverything waits until a node has each acknowledged write once, and nothing that was not acknowledged.
func (l *load) awaitEverything(ctx context.Context, operator *client.Client) (missing error) {
	for {
		h, err := survey(ctx, operator)
		if err != nil {
			return errors.Join(missing, err)
		}
		for _, kind := range slices.Sorted(maps.Keys(l.entries)) {
			if h.entries[kind] != l.entries[kind] {
				return fmt.Errorf("lost or repeated: the ledger has %d entries of kind %s, and %d were acknowledged", h.entries[kind], kind, l.entries[kind])
			}
		}
		missing = nil
		for id := range l.ids {
			if h.ids[id] > 1 {
				return fmt.Errorf("repeated: %s is there %d times", id, h.ids[id])
			} else if h.ids[id] == 0 {
				missing = fmt.Errorf("lost: %s, which was acknowledged", id)
			}
		}
		if h.records > l.records {
			return fmt.Errorf("repeated: there are %d claims and receipts, and %d were acknowledged", h.records, l.records)
		}
		if missing == nil || !notify.Wait(ctx, nil, 3*retryAfter) {
			return missing
		}
	}
}
