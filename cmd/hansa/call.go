package main

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
)

func init() {
	addCommand(groupWorking, "call", &callCmd{}, "Perform any action of the API by name, with JSON in and out.")
}

type callCmd struct {
	seatFlags
	Action string `arg:"" optional:"" predictor:"action" help:"The action. Without it, they are listed."`
	Input  string `arg:"" default:"{}" help:"Its fields, as a JSON object."`
}

type actionHelp struct {
	Name string `json:"name"`
	Help string `json:"help"`
}

func listActions(e *env) error {
	var all api.List[actionHelp]
	for _, spec := range api.Actions() {
		all.Items = append(all.Items, actionHelp{spec.Name, spec.Help})
	}
	return emit(e, all, func(p *page, all api.List[actionHelp]) {
		for _, a := range all.Items {
			p.row(a.Name, a.Help)
		}
	})
}

func (c *callCmd) Run(e *env) error {
	if c.Action == "" {
		return listActions(e)
	}
	specs := api.Actions()
	i := slices.IndexFunc(specs, func(s *api.Spec) bool { return s.Name == c.Action })
	if i < 0 {
		return fmt.Errorf("there is no action %.80q; `hansa call` lists them", c.Action)
	}
	var fields map[string]jsontext.Value
	if err := json.Unmarshal([]byte(c.Input), &fields); err != nil {
		return fmt.Errorf("the input must be a JSON object: %w", err)
	}
	target, body, err := client.Request(specs[i], func(p api.Param) (string, bool) {
		value, set := fields[p.Name]
		delete(fields, p.Name)
		text := string(value)
		_ = json.Unmarshal(value, &text) // what is not a string travels as JSON
		return text, set
	}, func() ([]byte, error) { return json.Marshal(fields) })
	if err != nil {
		return err
	}
	if !specs[i].HasJSONBody() {
		for name := range fields {
			return fmt.Errorf("%.80q is not a field of %s; `hansa call openapi` describes each action", name, c.Action)
		}
	}
	if e.seat = c.seatFlags; c.OwnerToken+c.SessionToken != "" {
		e.seat = c.orSelf()
	}
	node, err := e.client()
	if err != nil {
		return err
	}
	answer, err := node.Do(e, specs[i].Method, target, body)
	if err != nil {
		return explainUnreachable(node, err)
	}
	return printJSON(e.stdout, jsontext.Value(answer))
}
