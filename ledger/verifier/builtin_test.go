package verifier_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/ledger/verifier"
	"github.com/hansa-node/hansa/node/testfiles"
)

// outputs maps each output to part of the reason that it is invalid, or to "" if it is valid.
type outputs map[string]string

func judgeAll(t *testing.T, set verifier.Set, name, spec string, cases outputs) {
	t.Helper()
	judge, err := set.Prepare(t.Context(), name, []byte(spec))
	if err != nil {
		t.Fatal(err)
	}
	for output, reason := range cases {
		want := verifier.Invalid
		if reason == "" {
			want = verifier.Valid
		}
		if got := judge(t.Context(), []byte(output)); got.Verdict != want || !strings.Contains(got.Reason, reason) {
			t.Errorf("%.300s\ngot %+v, want %s saying %q", output, got, want, reason)
		}
	}
}

func refuseAll(t *testing.T, set verifier.Set, name string, specs outputs) {
	t.Helper()
	for spec, reason := range specs {
		if _, err := set.Prepare(t.Context(), name, []byte(spec)); !verifier.IsBadSpec(err) || !strings.Contains(err.Error(), reason) {
			t.Errorf("%.200s\ngot %v, want a refusal saying %q", spec, err, reason)
		}
	}
}

func TestJSONSchemaAgreesWithThePublicSuite(t *testing.T) {
	files, _ := filepath.Glob(filepath.Join(testfiles.Path(t, "data/json-schema"), "*.json"))
	set, cases := verifier.Builtin(), 0
	for _, file := range files {
		var groups []struct {
			Description string         `json:"description"`
			Schema      jsontext.Value `json:"schema"`
			Tests       []struct {
				Data  jsontext.Value `json:"data"`
				Valid bool           `json:"valid"`
			} `json:"tests"`
		}
		if text, err := os.ReadFile(file); err != nil || json.Unmarshal(text, &groups) != nil {
			t.Fatal(file, err)
		}
		for _, g := range groups {
			for _, c := range g.Tests {
				got, err := set.Check(t.Context(), verifier.JSONSchema, g.Schema, c.Data)
				if cases++; err != nil || got.Verdict == verifier.Inconclusive || c.Valid != (got.Verdict == verifier.Valid) {
					t.Errorf("%s, %s, %s: %+v, %v", filepath.Base(file), g.Description, c.Data, got, err)
				}
			}
		}
	}
	if t.Log(cases, "cases"); cases < 500 {
		t.Error("too few cases were read")
	}
}

func TestJSONSchemaNamesWhatToFix(t *testing.T) {
	judgeAll(t, verifier.Builtin(), verifier.JSONSchema,
		`{"type":"object","required":["summary","risk"],"properties":{"summary":{"type":"string"},"risk":{"enum":["low","medium","high"]},"n":{"minimum":0}}}`, outputs{
			`{"summary":"ok","risk":"low"}`:    "",
			`not json`:                         "Output is not valid JSON",
			``:                                 "it is empty",
			`{"summary":"ok","risk":"low"} {}`: "more text",
			`{"summary":"ok","risk":"none"}`:   "at /risk, value must be one of",
			`{"risk":"low"}`:                   "missing property 'summary'",
			`{"summary":1,"summary":"ok","risk":"low"}`:   "duplicate",
			`{"summary":"ok","risk":"low","n":1e9999999}`: "exponent",
			strings.Repeat("[", 100):                      "nests deeper",
			strings.Repeat(" ", verifier.MaxOutput+1):     "over the limit",
		})
}

func TestJSONSchemaReadsNothingAndBoundsItsCost(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a URL was fetched") }))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(file, []byte(`{}`), 0o600); err != nil {
		t.Fatal(err)
	}
	doubling := `"d0":{"type":"string"}`
	for i := 1; i <= 24; i++ {
		doubling += fmt.Sprintf(`,"d%d":{"allOf":[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[2]d"}]}`, i, i-1)
	}
	set := verifier.Builtin()
	refuseAll(t, set, verifier.JSONSchema, outputs{
		`{"$ref":"file://` + file + `"}`:                    "stand alone",
		`{"$ref":"` + server.URL + `"}`:                     "stand alone",
		`{"$schema":"` + server.URL + `"}`:                  "stand alone",
		`{"$ref":"#/$defs/d24","$defs":{` + doubling + `}}`: "too costly",
		`{"$ref":"#"}`: "too costly",
		`{"$schema":"http://json-schema.org/draft-07/schema#"}`: "2020-12",
		`{"type":"text"}`:       "not a JSON Schema",
		`{"pattern":"(?=x)"}`:   "not a JSON Schema",
		`{"minimum":1e9999999}`: "exponent",
		`{`:                     "not valid JSON",
	})
	judgeAll(t, set, verifier.JSONSchema, `{"allOf":[{"items":{"$ref":"#"}},{"items":{"$ref":"#"}}]}`, outputs{
		"[[[1]]]": "",
		strings.Repeat("[", 60) + strings.Repeat("]", 60): "steps",
	})
	judgeAll(t, set, verifier.JSONSchema, `{"items":{"properties":{"id":{"type":"integer"},"tag":{"pattern":"^[a-z]+$"}}}}`, outputs{
		"[" + strings.Repeat(`{"id":1,"tag":"abc"},`, 24_000) + "{}]": "",
	})
}

func TestWalletPolicy(t *testing.T) {
	const treasury = "0xAb5801a7D398351b8bE11C439e05C5B3259aeC9B"
	plan := func(transfers ...string) string { return `{"transfers":[` + strings.Join(transfers, ",") + `]}` }
	eth := func(wei string) string { return `{"recipient":"` + treasury + `","asset":"ETH","amount":` + wei + `}` }
	judgeAll(t, verifier.Builtin(), verifier.Wallet, `{"recipients":["`+treasury+`","7EcDhSYGxXyscszYEp35KHN8vvw3svAuLKTzXwCFLtV"],"max_transfers":3,
		"assets":{"ETH":{"max_per_transfer":"10000000000000000000","max_total":15e18},"USDC":{"max_total":"0.3"}}}`, outputs{
		plan(eth("10000000000000000000"), eth(`"5000000000000000000"`)):                              "",
		strings.ToLower(plan(eth("1")))[:64] + plan(eth("1"))[64:]:                                   "",
		strings.ReplaceAll(plan(eth("0.1"), eth("0.2")), "ETH", "USDC"):                              "",
		plan(eth("10000000000000000001")):                                                            "over the cap of 10000000000000000000 for one transfer",
		plan(eth("1e19"), eth("5000000000000000001")):                                                "transfer 2: it brings the total to",
		plan(eth("1e19"), eth("-1e19")):                                                              "no sign",
		plan(eth("0")):                                                                               "above 0",
		plan(eth("1"), eth("1"), eth("1"), eth("1")):                                                 "at most 3",
		plan(eth(`1,"method":"approve"`)):                                                            `method "approve"`,
		plan(eth(`1,"data":"0x095ea7b3"`)):                                                           "data is not a known field",
		plan(`{"recipient":"7ecdhsygxxyscszyep35khn8vvw3svaulktzxwcfltv","asset":"ETH","amount":1}`): "recipient",
		strings.ReplaceAll(plan(eth("1")), "ETH", "DAI"):                                             `asset "DAI"`,
		plan(): "at least one",
	})
	refuseAll(t, verifier.Builtin(), verifier.Wallet, outputs{`{}`: "at least one", `{"recipients":["a"],"assets":{"A":{"max_totl":1}}}`: "max_totl"})
}

func TestProcurementBudget(t *testing.T) {
	const good = `{"currency":"EUR","shipping":"9.90","total":"1969.60","lines":[
		{"sku":"laptop","vendor":"north","quantity":2,"unit_price":"949.90","total":"1899.80"},
		{"sku":"cable","vendor":"south","quantity":10,"unit_price":5.99,"total":59.9}]}`
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(good) }
	judgeAll(t, verifier.Builtin(), verifier.Procurement, `{"currency":"EUR","budget":2000,"vendors":["north","south"],
		"items":[{"sku":"laptop","quantity":2,"max_unit_price":950},{"sku":"cable","quantity":10,"max_quantity":12}]}`, outputs{
		good:                    "",
		with("EUR", "USD"):      `must be "EUR"`,
		with("south", "own"):    `vendor "own"`,
		with("cable", "toy"):    `"toy" was not requested`,
		with("59.9}", "59}"):    "10 x 5.99 is 59.9",
		with("1969.60", "1900"): "add up to 1969.6",
		with(`"9.90"`, "50", "1969.60", "2009.7"):                    "over the budget of 2000",
		with("949.90", "951", "1899.80", "1902"):                     "over the cap of 950",
		with(`"quantity":10`, `"quantity":1`, "59.9}", "5.99}"):      `1 of "cable" are ordered, and 10 are needed`,
		with(`"quantity":10`, `"quantity":100`, "59.9}", "599}"):     "at most 12",
		with(`"quantity":10`, `"quantity":10.5`, "59.9}", "62.895}"): "whole",
		with(`"9.90"`, `"9,90"`):                                     "separator",
	})
	refuseAll(t, verifier.Builtin(), verifier.Procurement, outputs{`{"currency":"EUR"}`: "budget", `{"currency":"EUR","budget":1,"items":[{"sku":"a"}]}`: "item 1"})
}
