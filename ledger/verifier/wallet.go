package verifier

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// walletVerifier checks proposed transfers against a spending policy.
type walletVerifier struct{}

type walletPolicy struct {
	Recipients   []string              `json:"recipients"`
	Methods      []string              `json:"methods"`
	Assets       map[string]assetLimit `json:"assets"`
	MaxTransfers int                   `json:"max_transfers"`
}

type assetLimit struct {
	PerTransfer amount `json:"max_per_transfer"`
	Total       amount `json:"max_total"`
}

type walletPlan struct {
	Transfers []struct {
		Recipient string `json:"recipient"`
		Asset     string `json:"asset"`
		Method    string `json:"method"`
		Amount    amount `json:"amount"`
	} `json:"transfers"`
}

const plainTransfer = "transfer"

func (walletVerifier) Version() string { return "1" }

func (walletVerifier) Prepare(_ context.Context, spec []byte) (Judge, error) {
	p, err := decode[walletPolicy](spec)
	switch {
	case err != nil:
		return nil, BadSpec("%v", err)
	case len(p.Recipients) == 0 || len(p.Assets) == 0:
		return nil, BadSpec("a policy needs at least one of each of recipients and assets")
	case p.MaxTransfers < 0:
		return nil, BadSpec("max_transfers cannot be negative")
	case len(p.Methods) == 0:
		p.Methods = []string{plainTransfer}
	}
	allowed := map[string]bool{}
	for _, recipient := range p.Recipients {
		allowed[address(recipient)] = true
	}
	return typedJudge(func(plan walletPlan) error { return p.check(plan, allowed) }), nil
}

var hexAddress = regexp.MustCompile(`^0x[0-9a-fA-F]+$`)

// address folds case only in hex, where it is a checksum. In other forms it matters.
func address(text string) string {
	if hexAddress.MatchString(text) {
		return strings.ToLower(text)
	}
	return text
}

func (p walletPolicy) check(plan walletPlan, recipients map[string]bool) error {
	if len(plan.Transfers) == 0 {
		return errors.New(`"transfers" must list at least one transfer`)
	}
	if p.MaxTransfers > 0 && len(plan.Transfers) > p.MaxTransfers {
		return fmt.Errorf("there are %d transfers, and at most %d are allowed", len(plan.Transfers), p.MaxTransfers)
	}
	totals := map[string]amount{}
	for i, t := range plan.Transfers {
		if t.Method == "" {
			t.Method = plainTransfer
		}
		limit, known := p.Assets[t.Asset]
		totals[t.Asset] = totals[t.Asset].plus(t.Amount)
		var err error
		switch {
		case !recipients[address(t.Recipient)]:
			err = fmt.Errorf("the recipient %.100q is not allowed", t.Recipient)
		case !known:
			err = fmt.Errorf("the asset %.100q is not allowed", t.Asset)
		case !slices.Contains(p.Methods, t.Method):
			err = fmt.Errorf("the method %.100q is not allowed; use one of %q", t.Method, p.Methods)
		case !t.Amount.positive():
			err = errors.New("the amount must be above 0")
		case t.Amount.over(limit.PerTransfer):
			err = fmt.Errorf("%s %s is over the cap of %s for one transfer", t.Amount, t.Asset, limit.PerTransfer)
		case totals[t.Asset].over(limit.Total):
			err = fmt.Errorf("it brings the total to %s %s, over the cap of %s", totals[t.Asset], t.Asset, limit.Total)
		}
		if err != nil {
			return fmt.Errorf("transfer %d: %w", i+1, err)
		}
	}
	return nil
}
