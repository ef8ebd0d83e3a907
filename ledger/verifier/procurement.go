package verifier

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// procurementVerifier checks an order against a request and its budget.
type procurementVerifier struct{}

type purchaseRequest struct {
	Currency string `json:"currency"`
	Budget   amount `json:"budget"`
	// Vendors, if there are any, are the only ones allowed.
	Vendors []string     `json:"vendors"`
	Items   []wantedItem `json:"items"`
}

type wantedItem struct {
	SKU          string `json:"sku"`
	Quantity     amount `json:"quantity"`
	MaxQuantity  amount `json:"max_quantity"`
	MaxUnitPrice amount `json:"max_unit_price"`
}

type order struct {
	Currency string      `json:"currency"`
	Lines    []orderLine `json:"lines"`
	Shipping amount      `json:"shipping"`
	Tax      amount      `json:"tax"`
	Total    amount      `json:"total"`
}

type orderLine struct {
	SKU       string `json:"sku"`
	Vendor    string `json:"vendor"`
	Quantity  amount `json:"quantity"`
	UnitPrice amount `json:"unit_price"`
	Total     amount `json:"total"`
}

func (procurementVerifier) Version() string { return "1" }

func (procurementVerifier) Prepare(_ context.Context, spec []byte) (Judge, error) {
	r, err := decode[purchaseRequest](spec)
	if err != nil {
		return nil, BadSpec("%v", err)
	}
	if r.Currency == "" || !r.Budget.given() || len(r.Items) == 0 {
		return nil, BadSpec("a request needs a currency, a budget and at least one item")
	}
	wanted := map[string]wantedItem{}
	for i, item := range r.Items {
		if _, repeated := wanted[item.SKU]; repeated || item.SKU == "" || !item.Quantity.positive() || item.Quantity.over(item.MaxQuantity) {
			return nil, BadSpec("item %d needs its own sku, and a quantity above 0 and within any max_quantity", i+1)
		}
		if !item.MaxQuantity.given() {
			item.MaxQuantity = item.Quantity
		}
		wanted[item.SKU] = item
	}
	return typedJudge(func(o order) error { return r.check(o, wanted) }), nil
}

func (r purchaseRequest) check(o order, wanted map[string]wantedItem) error {
	if o.Currency != r.Currency {
		return fmt.Errorf("the currency is %.20q, and must be %q", o.Currency, r.Currency)
	}
	sum, ordered := o.Shipping.plus(o.Tax), map[string]amount{}
	for i, line := range o.Lines {
		if err := r.checkLine(line, wanted); err != nil {
			return fmt.Errorf("line %d: %w", i+1, err)
		}
		sum, ordered[line.SKU] = sum.plus(line.Total), ordered[line.SKU].plus(line.Quantity)
	}
	for _, item := range r.Items {
		if got := ordered[item.SKU].plus(amount{}); item.Quantity.over(got) {
			return fmt.Errorf("%s of %q are ordered, and %s are needed", got, item.SKU, item.Quantity)
		} else if most := wanted[item.SKU].MaxQuantity; got.over(most) {
			return fmt.Errorf("%s of %q are ordered, and at most %s are allowed", got, item.SKU, most)
		}
	}
	switch {
	case !o.Total.given() || !o.Total.equals(sum):
		return fmt.Errorf("the total is %s, and the lines, shipping and tax add up to %s", o.Total, sum)
	case sum.over(r.Budget):
		return fmt.Errorf("the total of %s %s is over the budget of %s", sum, r.Currency, r.Budget)
	}
	return nil
}

func (r purchaseRequest) checkLine(line orderLine, wanted map[string]wantedItem) error {
	switch item, requested := wanted[line.SKU]; {
	case !requested:
		return fmt.Errorf("%.100q was not requested", line.SKU)
	case line.Vendor == "" || len(r.Vendors) > 0 && !slices.Contains(r.Vendors, line.Vendor):
		return fmt.Errorf("the vendor %.100q is not allowed", line.Vendor)
	case !line.Quantity.positive() || !line.UnitPrice.given() || !line.Total.given():
		return errors.New("it needs a quantity above 0, a unit_price and a total")
	case item.Quantity.rat().IsInt() && !line.Quantity.rat().IsInt():
		return fmt.Errorf("the quantity %s must be whole", line.Quantity)
	case line.UnitPrice.over(item.MaxUnitPrice):
		return fmt.Errorf("the unit price of %s is over the cap of %s", line.UnitPrice, item.MaxUnitPrice)
	case !line.Total.equals(line.Quantity.times(line.UnitPrice)):
		return fmt.Errorf("the total is %s, and %s x %s is %s", line.Total, line.Quantity, line.UnitPrice, line.Quantity.times(line.UnitPrice))
	}
	return nil
}
