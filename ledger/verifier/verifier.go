// Package verifier decides whether a task's output meets its spec.
//
// Verifiers run outside the state machine, since they can be slow or depend on
// a tool's version. Each juror runs one and signs what it found, and the ledger
// counts those verdicts. So a verifier must blame the output only for what is
// the output's fault: any failure on its own side is [Inconclusive].
package verifier

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hansa-node/hansa/ledger/refusal"
)

// Size limits, in bytes.
const (
	MaxSpec   = 256 << 10
	MaxOutput = 512 << 10
	maxReason = 2000
)

// Verdict is what a verifier found.
type Verdict string

// The verdicts.
const (
	Valid        Verdict = "valid"
	Invalid      Verdict = "invalid"
	Inconclusive Verdict = "inconclusive"
)

// Result is a verdict and, unless it is Valid, what to fix.
type Result struct {
	Verdict Verdict `json:"verdict"`
	Reason  string  `json:"reason,omitzero"`
}

func invalid(format string, args ...any) Result { return result(Invalid, fmt.Sprintf(format, args...)) }

func inconclusive(err error) Result { return result(Inconclusive, err.Error()) }

func result(v Verdict, reason string) Result {
	return Result{v, fmt.Sprintf("%.*s", maxReason, strings.ToValidUTF8(strings.TrimSpace(reason), "?"))}
}

// Verifier judges outputs of one kind. It is safe for concurrent use.
type Verifier interface {
	// Version changes whenever a verdict might. Jurors judge only tasks that pin theirs.
	Version() string
	// Prepare reads a spec. Its error is a [BadSpec] if the spec is broken or too costly.
	Prepare(ctx context.Context, spec []byte) (Judge, error)
}

// Judge gives the verdict on one output.
type Judge func(ctx context.Context, output []byte) Result

// BadSpec refuses a spec.
func BadSpec(format string, args ...any) error {
	return refusal.Invalid.New(codeBadSpec, "the spec cannot be used: %.*s", maxReason, fmt.Sprintf(format, args...))
}

const codeBadSpec = "bad_spec"

// IsBadSpec reports whether an error is the spec's fault, and not this machine's.
func IsBadSpec(err error) bool { return refusal.Code(err) == codeBadSpec }

// The names of the verifiers that ship with Hansa.
const (
	JSONSchema  = "json_schema"
	Wallet      = "wallet_policy_check"
	Procurement = "procurement_budget_check"
	TypeScript  = "typescript_compile"
	Python      = "python_unit_test"
)

// Set is the verifiers that one machine can run.
type Set struct {
	ready map[string]Verifier
	// Missing says why each of the others cannot run here.
	Missing map[string]error
}

// Builtin returns the verifiers that run nobody's code.
func Builtin() Set {
	return Set{
		ready:   map[string]Verifier{JSONSchema: newSchemaVerifier(), Wallet: walletVerifier{}, Procurement: procurementVerifier{}},
		Missing: map[string]error{TypeScript: errNotAllowed, Python: errNotAllowed},
	}
}

var errNotAllowed = errors.New("it runs other people's code, which needs `hansa start --can-execute`")

// WithTools returns the built-in verifiers, and those that run tools and work on
// this machine. Finding that out takes a moment for each, so only limits the search.
func WithTools(ctx context.Context, external []External, only ...string) Set {
	s := Builtin()
	add := func(name string, open func(context.Context) (Verifier, error)) {
		if len(only) > 0 && !slices.Contains(only, name) {
			return
		}
		v, err := open(ctx)
		if s.Missing[name] = err; err == nil {
			s.ready[name] = v
			delete(s.Missing, name)
		}
	}
	add(Python, newPython)
	add(TypeScript, newTypeScript)
	for _, e := range external {
		add(e.Name, e.open)
	}
	return s
}

// Names returns the verifiers that can run, in order.
func (s Set) Names() []string { return slices.Sorted(maps.Keys(s.ready)) }

// Version returns a verifier's version, or "" if it cannot run here.
func (s Set) Version(name string) string {
	if v := s.ready[name]; v != nil {
		return v.Version()
	}
	return ""
}

// RunsTools reports whether a verifier starts other programs, and so may be slow.
func RunsTools(name string) bool { return name != JSONSchema && name != Wallet && name != Procurement }

// Prepare reads a spec for the named verifier.
func (s Set) Prepare(ctx context.Context, name string, spec []byte) (_ Judge, err error) {
	v := s.ready[name]
	switch {
	case len(spec) > MaxSpec:
		return nil, BadSpec("it is over the limit of %d bytes", MaxSpec)
	case v == nil && s.Missing[name] != nil:
		return nil, fmt.Errorf("%s cannot run here: %w", name, s.Missing[name])
	case v == nil:
		return nil, refusal.Field("verifier", "must be one of %s", strings.Join(slices.Concat(s.Names(), slices.Sorted(maps.Keys(s.Missing))), ", "))
	}
	defer func() {
		if p := recover(); p != nil {
			err = BadSpec("it made the verifier fail: %v", p)
		}
	}()
	judge, err := v.Prepare(ctx, spec)
	return func(ctx context.Context, output []byte) (r Result) {
		defer func() {
			if p := recover(); p != nil {
				r = inconclusive(fmt.Errorf("the verifier failed: %v", p))
			}
		}()
		if len(output) > MaxOutput {
			return invalid("The output is over the limit of %d bytes", MaxOutput)
		}
		return judge(ctx, output)
	}, err
}

// Check judges one output. Its error is for a broken spec or an unknown verifier.
func (s Set) Check(ctx context.Context, name string, spec, output []byte) (Result, error) {
	judge, err := s.Prepare(ctx, name, spec)
	switch {
	case refusal.Code(err) != "":
		return Result{}, err
	case err != nil:
		return inconclusive(err), nil
	}
	return judge(ctx, output), nil
}
