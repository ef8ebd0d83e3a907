package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/nodetest"
)

// BenchmarkTransports times the same work through HTTP, both kinds of MCP and the command line.
func BenchmarkTransports(b *testing.B) {
	n := nodetest.Start(b)
	tools := []toolCaller{otherOnHTTP(b, n, n.Token), officialOnStdio(b, n, n.Token)}
	claim := func(size int) (string, []string) {
		text := strings.Repeat("roast ", size/6)
		return fmt.Sprintf(`{"type":"claim","confidence":1,"provenance":{"method":"measured"},"content":%q}`, text), []string{"memory", "add", text, "--confidence", "1"}
	}
	small, addSmall := claim(100)
	large, addLarge := claim(100_000)
	report := strings.Repeat("I ran the suite and all tests pass.\nok  \texample.org/pump\t0.2s\n", 1500)
	for _, work := range []struct {
		name  string
		spec  *api.Spec
		input string
		args  []string
	}{
		{"claim", api.PublishMemory.Spec, small, addSmall},
		{"claim-100kB", api.PublishMemory.Spec, large, addLarge},
		{"diagnose-100kB", api.DiagnoseReport.Spec, `{"text":` + strconv.Quote(report) + `}`, []string{"receipt", "diagnose", writeFile(b, "report", []byte(report))}},
		{"proposal", api.Propose.Spec, `{"kind":"text","title":"Meet"}`, []string{"propose", "text", "Meet"}},
	} {
		run := func(by string, call func() error) {
			b.Run(work.name+"/"+by, func(b *testing.B) { drive(b, 1, func(int) error { return call() }) })
		}
		body := work.input
		if work.spec == api.DiagnoseReport.Spec {
			body = report
		}
		run("http", func() error {
			_, err := n.Operator.Do(b.Context(), work.spec.Method, work.spec.Path, []byte(body))
			return err
		})
		for i, name := range []string{"mcp-http", "mcp-stdio"} {
			run(name, func() error {
				if text, failed := tools[i](work.spec.Name, work.input); failed {
					return errors.New(text)
				}
				return nil
			})
		}
		run("cli", func() error {
			cmd := command(b, append(work.args, "--home", string(n.Home))...)
			cmd.Stderr = os.Stderr
			return cmd.Run()
		})
	}
}
