package doctor_test

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/hansa-node/hansa/memory/receipt"
	"github.com/hansa-node/hansa/memory/receipt/doctor"
	"github.com/hansa-node/hansa/node/testfiles"
)

type labelled struct {
	status int
	text   string
}

func reports(t testing.TB, name string) (all []labelled) {
	t.Helper()
	file := func(name string) string {
		data, err := os.ReadFile("testdata/" + name + ".txt")
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	for _, entry := range strings.Split("\n"+file(name), "\n=== ")[1:] {
		label, text, _ := strings.Cut(entry, "\n")
		status, _ := strconv.Atoi(label)
		all = append(all, labelled{status, regexp.MustCompile(`(?m)^@.+$`).ReplaceAllStringFunc(text, func(ref string) string { return file("output/" + ref[1:]) })})
	}
	return all
}

// diagnose also checks that the translated receipt is valid and earns the status that it was given.
func diagnose(t testing.TB, text string) doctor.Diagnosis {
	t.Helper()
	d, _ := doctor.Diagnose([]byte(text), doctor.Options{})
	written, err := receipt.YAML(d.Receipt)
	if err != nil {
		t.Fatal(err)
	}
	docs, err := receipt.Parse(written)
	if err != nil {
		t.Fatalf("%v:\n%s", err, written)
	}
	if v := receipt.Judge(docs[0], nil); v.Faulty() || v.StatusCode != d.StatusCode || d.RequiredFix == "" {
		t.Errorf("the receipt for %q gets %+v:\n%s", text, v, written)
	}
	return d
}

func TestTuningSet(t *testing.T) {
	for _, r := range reports(t, "tuning") {
		for _, text := range []string{r.text, "\ufeff" + strings.ReplaceAll(r.text, "\n", "\r\n")} {
			if d := diagnose(t, text); d.StatusCode != r.status {
				t.Errorf("got %d, want %d for %.120q: %+v", d.StatusCode, r.status, r.text, d.Findings)
				break
			}
		}
	}
}

func TestHeldOutSet(t *testing.T) {
	right, total, sum := map[int]int{}, map[int]int{}, 0
	all := reports(t, "held-out")
	for _, r := range all {
		total[r.status]++
		if got := diagnose(t, r.text).StatusCode; got == r.status {
			right[r.status]++
			sum++
		} else if got == receipt.Completed {
			t.Errorf("200 for %q", r.text)
		} else {
			t.Logf("got %d, want %d for %.100q", got, r.status, r.text)
		}
	}
	for _, status := range slices.Sorted(maps.Keys(total)) {
		t.Logf("%d: %d of %d", status, right[status], total[status])
	}
	if sum*10 < len(all)*8 {
		t.Errorf("only %d of %d are right", sum, len(all))
	}
}

func TestPublishedSamples(t *testing.T) {
	fence := regexp.MustCompile("(?s)```[a-z]*\n(.*?)\n```")
	for _, row := range strings.Split(strings.TrimSpace(string(testfiles.Read(t, "data/sacp/cases.tsv"))), "\n")[1:] {
		cell := strings.Split(row, "\t")
		path, want, input, note := cell[0], cell[2], cell[5], cell[7]
		text := string(testfiles.Read(t, "data/sacp/"+path))
		switch input {
		case "raw-output-fence":
			_, text, _ = strings.Cut(text, "Raw Model Output")
			fallthrough
		case "first-fence":
			text = fence.FindStringSubmatch(text)[1]
		case "dirty-case":
			text = text[strings.Index(text, "incoming_"):strings.Index(text, "expected_result")]
		}
		got := strconv.Itoa(diagnose(t, text).StatusCode)
		if want == "valid" && receipt.Validate(path, []byte(text), false).Valid {
			got = want
		}
		if regexp.MustCompile(`^(label-follows-prompt|lenient|not-a-report|semantic)`).MatchString(note) {
			t.Logf("%s, which is scored apart: got %s, labelled %s", path, got, want)
		} else if got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

func TestAFindingQuotesItsSentence(t *testing.T) {
	d := diagnose(t, "I tidied the imports.\n\nIt was easy. All tests pass.\n```\nFAIL\texample.com/a\t0.1s\n```\n")
	if f := d.Findings[0]; f.Quote != "All tests pass." || f.Line != 3 || !strings.Contains(f.Problem, "example.com/a") || !d.Repairable {
		t.Errorf("%+v", d)
	}
}

func FuzzDiagnose(f *testing.F) {
	for _, r := range reports(f, "tuning") {
		f.Add(r.text)
	}
	f.Fuzz(func(t *testing.T, text string) { diagnose(t, text) })
}

func BenchmarkDiagnose(b *testing.B) {
	var mixed strings.Builder
	for _, r := range reports(b, "tuning") {
		mixed.WriteString(r.text + "\n")
	}
	for _, kind := range [][2]string{{"mixed", mixed.String()}, {"one-sentence", "the tests pass not done "}, {"chinese", "已修复问题，测试全部通过。"}, {"output", "ok  \texample.com/a\t0.1s\n"}} {
		for _, size := range []int{1 << 18, 1 << 20, 1 << 22} {
			text := []byte(strings.Repeat(kind[1], size/len(kind[1])))
			b.Run(fmt.Sprintf("%s/%dKB", kind[0], size>>10), func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					if _, err := doctor.Diagnose(text, doctor.Options{}); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
