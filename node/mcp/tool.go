package mcp

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
)

// The arguments that say who calls, beside those of the action.
const (
	argCovenant = "covenant_id"
	argAgent    = "agent_id"
	argSession  = "session_token"
	argOwner    = "owner_token"
	argOnce     = "idempotency_key"
)

// tool is an action as a tool.
type tool struct {
	*api.Spec
	listing *sdk.Tool
	// own are the arguments that are the action's input.
	own []string
	// seated tools act in a covenant. In a personal one, agent_id is the caller unless it says otherwise.
	seated, personal bool
}

type badArguments struct{ error }

func newTool(spec *api.Spec) (*tool, error) {
	schema, err := api.SchemaOf(spec.In)
	if err != nil {
		return nil, err
	}
	_, embeds := spec.In.FieldByName("MemberRef")
	t := &tool{
		Spec: spec, own: slices.Clone(schema.PropertyOrder), personal: embeds || spec.In == reflect.TypeFor[api.MemberRef](),
		seated:  spec.Who >= api.Guest || spec.Style == api.Tool,
		listing: &sdk.Tool{Name: spec.Name, Description: spec.Help + ".", InputSchema: schema},
	}
	optional := func(name, help string) {
		if schema.Properties[name] == nil {
			schema.PropertyOrder = append(schema.PropertyOrder, name)
		}
		schema.Properties[name] = &jsonschema.Schema{Type: "string", Description: help}
		schema.Required = slices.DeleteFunc(schema.Required, func(required string) bool { return required == name })
	}
	if t.seated && (spec.Style == api.Tool || t.takes(argCovenant)) {
		optional(argCovenant, "the covenant; needed unless the settings or a session or owner token name one")
	}
	if t.personal {
		optional(argAgent, "the member; the default is you")
	}
	if spec.Who == api.Owner || spec.Who == api.OwnerSession || spec.Who == api.Party {
		optional(argOwner, "the owner_token from create_covenant, unless it is in the settings")
	}
	if spec.Who == api.Session || spec.Who == api.OwnerSession || spec.Who == api.Party {
		optional(argSession, "not needed if it is in the settings, or if you joined or created the covenant as this agent")
	}
	if spec.Method == "GET" || spec.Style == api.Tool && t.takes(argCovenant) {
		t.listing.Annotations = &sdk.ToolAnnotations{ReadOnlyHint: true}
	} else if !t.takes(argOnce) {
		optional(argOnce, "any text of your own; a repeat with the same key gets the first result and does nothing more")
	}
	return t, nil
}

func (t *tool) takes(argument string) bool { return slices.Contains(t.own, argument) }

// arguments are kept as they were written, so that no number is rounded on the way.
type arguments map[string]jsontext.Value

// text returns an argument as it would travel in a path, a query, a header or a body.
func (a arguments) text(name string) (text string) {
	if value := a[name]; len(value) > 0 && json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}

func (a arguments) set(name, text string) { a[name], _ = json.Marshal(text) }

// lift returns an argument, and leaves it in the input only if the action takes it.
func (t *tool) lift(args arguments, name string) string {
	text := args.text(name)
	if !t.takes(name) {
		delete(args, name)
	}
	return text
}

// seat returns a client that acts as the member whom the arguments, or else the settings, name.
func (t *tool) seat(c *client.Client, args arguments) *client.Client {
	covenant, agent := c.Header(api.HeaderCovenantID), c.Header(api.HeaderAgentID)
	for name, header := range map[string]string{argSession: api.HeaderSessionToken, argOwner: api.HeaderOwnerToken} {
		if token := t.lift(args, name); token != "" {
			c, agent = c.With(header, token), ""
		}
	}
	if named := t.lift(args, argCovenant); named != "" && named != covenant {
		covenant, agent = named, ""
	}
	if t.personal || !t.takes(argAgent) {
		agent = cmp.Or(t.lift(args, argAgent), agent)
	}
	covenant, agent = cmp.Or(covenant, api.Self), cmp.Or(agent, api.Self)
	if t.takes(argCovenant) {
		args.set(argCovenant, covenant)
	}
	if t.personal {
		args.set(argAgent, agent)
	}
	return c.With(api.HeaderCovenantID, covenant).With(api.HeaderAgentID, agent)
}

func (t *tool) call(ctx context.Context, c *client.Client, raw []byte) ([]byte, error) {
	var args arguments
	if len(raw) > 0 && json.Unmarshal(raw, &args) != nil {
		return nil, badArguments{errors.New("the arguments must be a JSON object, with no name twice")}
	}
	if args == nil {
		args = arguments{}
	}
	if t.seated {
		c = t.seat(c, args)
	}
	if !t.takes(argOnce) {
		c = c.With(api.HeaderIdempotencyKey, t.lift(args, argOnce))
	}
	// The routes of the covenant protocol ignore a misspelt field, and a model would never learn of it.
	for name := range args {
		if !t.takes(name) {
			return nil, badArguments{errors.New(t.Name + " has no argument " + name + "; it takes: " + strings.Join(t.own, ", "))}
		}
	}
	target, body, err := client.Request(t.Spec, func(p api.Param) (string, bool) {
		var list []string
		text := args.text(p.Name)
		if p.Place == api.InQuery && p.Field.Type.Kind() == reflect.String && json.Unmarshal(args[p.Name], &list) == nil {
			text = strings.Join(list, ",")
		}
		delete(args, p.Name)
		return text, text != ""
	}, func() ([]byte, error) { return json.Marshal(args, json.Deterministic(true)) })
	if err != nil {
		return nil, badArguments{err}
	}
	return c.Do(ctx, t.Method, target, body)
}
