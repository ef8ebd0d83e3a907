package main

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/node/api"
)

// Each matches the start of an id but not a whole one, and then what may follow an id: an agent's name or a payee.
var (
	shortDID  = regexp.MustCompile(`^(?:did:acip:)?(z6Mk\w{0,43})(#.*)?$`)
	shortHash = regexp.MustCompile(`^((?:[a-z]+_)?Qm\w{0,43})()$`)
	shortHex  = regexp.MustCompile(`^(cvnt_[0-9a-f-]{1,35}|(?:agent|areq|draft|sout|disp)_[0-9a-f]{1,31})(:.*)?$`)
)

// takesID reports whether a flag or an argument is an id or a DID: by its type, its placeholder, or the tag id.
func takesID(v *kong.Value) bool {
	t := v.Target.Type()
	if t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	return v.Tag.Has("id") || slices.Contains([]string{"ID", "DID"}, v.Tag.PlaceHolder) ||
		slices.Contains([]reflect.Type{reflect.TypeFor[identity.DID](), reflect.TypeFor[identity.Actor](), reflect.TypeFor[api.Actors]()}, t)
}

// expandIDs replaces the short ids on a command line with whole ones. A whole id costs no request.
func expandIDs(e *env, parsed *kong.Context) error {
	if parsed.Command() == "mcp" { // it starts while the node is down, and never speaks as the operator
		return nil
	}
	x := expander{env: e, seat: &seatFlags{}}
	var values []*kong.Value
	for node := parsed.Selected(); node.Parent != nil; node = node.Parent {
		var own []*kong.Value
		for _, flag := range node.Flags {
			own = append(own, flag.Value)
		}
		values = slices.Concat(own, node.Positional, values) // the covenant comes before what is within it
		if seated, ok := node.Target.Addr().Interface().(interface{ flags() *seatFlags }); ok {
			x.seat = seated.flags()
		}
	}
	for _, v := range values {
		if takesID(v) {
			if err := x.value(v.Target); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *seatFlags) flags() *seatFlags { return s }

type expander struct {
	env  *env
	seat *seatFlags
}

func (x expander) value(v reflect.Value) (err error) {
	switch v.Kind() {
	case reflect.String:
		ids := strings.Split(v.String(), ",")
		for i := 0; i < len(ids) && err == nil; i++ {
			ids[i], err = x.id(ids[i])
		}
		v.SetString(strings.Join(ids, ","))
	case reflect.Slice:
		for i := 0; i < v.Len() && err == nil; i++ {
			err = x.value(v.Index(i))
		}
	case reflect.Map:
		for _, key := range v.MapKeys() {
			whole, err := x.id(key.String())
			if err != nil {
				return err
			}
			if whole == key.String() {
				continue
			}
			if v.MapIndex(reflect.ValueOf(whole)).IsValid() {
				return fmt.Errorf("%s is given twice", whole)
			}
			v.SetMapIndex(reflect.ValueOf(whole), v.MapIndex(key))
			v.SetMapIndex(key, reflect.Value{})
		}
	}
	return err
}

func (x expander) id(text string) (string, error) {
	var prefix, rest string
	for _, short := range []*regexp.Regexp{shortDID, shortHash, shortHex} {
		if parts := short.FindStringSubmatch(text); parts != nil {
			if prefix, rest = parts[1], parts[2]; short == shortDID {
				prefix = "did:acip:" + prefix
			}
		}
	}
	if prefix == "" {
		return text, nil
	}
	x.env.seat = *x.seat
	found, err := call(x.env, api.ExpandID, api.IDQuery{Prefix: prefix, Within: x.seat.CovenantID})
	x.env.seat = seatFlags{}
	switch {
	case err != nil:
		return "", err
	case len(found.IDs) > 0 || found.More:
		whole, err := onlyMatch(prefix, found)
		return whole + rest, err
	case shortHex.MatchString(text): // it may be a name that someone chose, such as agent_1
		return text, nil
	}
	return "", fmt.Errorf("nothing that you can read on this node has an id that starts with %s; check it against a list, such as `hansa members` or `hansa memory list`", prefix)
}

func onlyMatch(prefix string, found api.IDMatches) (string, error) {
	if len(found.IDs) == 1 && !found.More {
		return found.IDs[0], nil
	}
	candidates := found.IDs
	if found.More {
		candidates = append(candidates, "...")
	}
	return "", fmt.Errorf("%s is ambiguous; give more of the one that you mean: %s", prefix, strings.Join(candidates, ", "))
}

// expandInboxID looks only at what waits. A handoff's id is a name, and is never cut short.
func expandInboxID(e *env, text string) (string, error) {
	inbox, err := call(e, api.ListInbox, api.None{})
	if err != nil || strings.HasSuffix(text, "_") || !strings.Contains(text, "_") || strings.HasPrefix(text, "handoff:") {
		return text, err
	}
	var found api.IDMatches
	for _, item := range inbox.Items {
		_, within, _ := strings.Cut(item.ID, ":") // a covenant's item is also known by its own id
		switch {
		case item.ID == text:
			return text, nil
		case !strings.HasPrefix(item.ID, text) && (!strings.HasPrefix(item.ID, covenant.Prefix) || !strings.HasPrefix(within, text)):
		case len(found.IDs) == 10:
			found.More = true
		default:
			found.IDs = append(found.IDs, item.ID)
		}
	}
	if len(found.IDs) == 0 {
		return text, nil
	}
	return onlyMatch(text, found)
}
