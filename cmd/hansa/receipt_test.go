package main

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/hansa-node/hansa/memory/receipt"
	"github.com/hansa-node/hansa/memory/receipt/dirtyrun"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
	"github.com/hansa-node/hansa/node/nodetest"
)

func receiptCiting(t testing.TB, handoff, source, text string, change func(*receipt.Receipt)) api.NewReceipt {
	r := receipt.New(receipt.Completed, handoff, "attempt_001", "worker")
	r.Claims = []receipt.Claim{{Text: text, ClaimType: receipt.ToolResult, SourceID: source, SupportStatus: receipt.Supported}}
	if r.Verification = (receipt.Verification{Status: receipt.Passed, Method: "a run"}); change != nil {
		change(&r)
	}
	packet, err := r.JSON()
	if err != nil {
		t.Fatal(err)
	}
	return api.NewReceipt{Packet: string(packet)}
}

func TestReceiptsAcrossNodes(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Governors(t, 2)
	token := nodetest.Must(t, nodes[0].Operator, api.AddAgent, api.AgentRef{Name: "worker"}).Token
	worker, other := nodes[0].Operator.As(token), nodes[1].Agent("other")
	expect := func(t *testing.T, status int, packet api.NewReceipt) api.Judged {
		t.Helper()
		got := nodetest.Must(t, worker, api.SubmitReceipt, packet)
		if got.StatusCode != status {
			t.Fatalf("got %+v, want %d", got, status)
		}
		return got
	}

	t.Run("the Dirty Run", func(t *testing.T) {
		report, err := dirtyrun.Run(nodetest.Context(t), dirtyrun.Parties{First: worker, Second: other, Operator: nodes[0].Operator})
		if err != nil || report.Level != 4 || report.DirtyRun.Passed != 10 || strings.Contains(fmt.Sprintf("%+v", report.Cases), "Passed:false") {
			t.Errorf("%+v, %v", report, err)
		}
	})

	t.Run("one of many claims wins", func(t *testing.T) {
		statuses := make([]int, 16)
		var all sync.WaitGroup
		for i := range statuses {
			agent := nodes[i%2].Agent(fmt.Sprint("racer", i))
			all.Go(func() {
				got, _ := client.Commit(nodetest.Context(t), agent, api.ClaimHandoff, api.LeaseRequest{HandoffRef: api.HandoffRef{HandoffID: "race"}})
				statuses[i] = got.StatusCode
			})
		}
		all.Wait()
		if got := fmt.Sprint(statuses); strings.Count(got, "202") != 1 || strings.Count(got, "423") != 15 {
			t.Error(got)
		}
	})

	t.Run("a run is private evidence until it is shared", func(t *testing.T) {
		const secret = "hunter2-hunter2"
		run := func(script string, exit int) (stored api.RunStored) {
			var stdout, stderr bytes.Buffer
			cmd := command(t, "--json", "--url", worker.URL, "run", "--", "sh", "-c", script)
			cmd.Env, cmd.Stdout, cmd.Stderr = append(cmd.Environ(), "HANSA_TOKEN="+token, "DB_PASSWORD="+secret), &stdout, &stderr
			_ = cmd.Run()
			if json.Unmarshal(stderr.Bytes(), &stored) != nil || cmd.ProcessState.ExitCode() != exit || !strings.Contains(stdout.String(), secret) {
				t.Fatalf("%v: %.200s %s", cmd.ProcessState, &stdout, &stderr)
			}
			return stored
		}
		good, bad := run("echo $DB_PASSWORD; seq 90000; echo $DB_PASSWORD; echo '2 passed in 0.1s'", 0), run("echo $DB_PASSWORD; exit 3", 3)
		if kept := nodetest.Must(t, worker, api.GetRun, good.RunRef); strings.Contains(kept.Output, "hunter") || kept.Omitted == 0 || bad.StatusCode != 500 {
			t.Errorf("%.200s", kept.Output)
		}
		expect(t, 412, receiptCiting(t, "run", bad.ID, "Tests pass.", nil))
		expect(t, 412, receiptCiting(t, "run", "evd_missing", "Tests pass.", nil))
		expect(t, 412, receiptCiting(t, "run", good.ID, "All 9 tests pass.", nil))
		ref := api.ReceiptRef{ID: expect(t, 200, receiptCiting(t, "run", good.ID, "Tests pass.", nil)).ReceiptID}
		if got := nodetest.Await(t, other, api.ReadReceipt, ref, nil); got.StatusCode != 412 {
			t.Errorf("before sharing: %+v", got)
		}
		nodetest.Refused(t, "not_found", nodes[0].Agent("neighbour"), api.GetRun, good.RunRef)
		nodetest.Must(t, worker, api.ShareRun, api.RunShare{RunRef: good.RunRef})
		nodetest.Await(t, other, api.ReadReceipt, ref, func(r api.Receipt) bool { return r.StatusCode == 200 && len(r.Runs) == 1 })
		if d := nodetest.Must(t, worker, api.DiagnoseReport, api.Report{Text: "Tests pass: " + good.ID, Store: true}); d.StatusCode != 200 || d.ReceiptID == "" {
			t.Errorf("%+v", d)
		}
		fails(t, "HANSA_TOKEN", "--home", string(nodes[0].Options.Home), "run", "--", "true")
	})

	t.Run("work waits in the inbox", func(t *testing.T) {
		approve := func(subject string) string {
			for _, item := range nodetest.Must(t, nodes[0].Operator, api.ListInbox, api.None{}).Items {
				if strings.Contains(item.Title, subject) {
					nodetest.Must(t, nodes[0].Operator, api.AnswerInbox, api.InboxAnswer{ID: item.ID, Approve: new(true)})
				}
			}
			return nodetest.Must(t, worker, api.FindDecision, api.DecisionQuery{Subject: subject}).ID
		}
		const act = "I published version 2."
		expect(t, 412, receiptCiting(t, "launch", "log", act, nil))
		approval := approve("launch")
		cite := func(r *receipt.Receipt) { receipt.Set(&r.Extensions, receipt.ChainDecisions, []string{approval}) }
		expect(t, 200, receiptCiting(t, "launch", "log", act, cite))
		expect(t, 412, receiptCiting(t, "another", "log", act, cite))

		lease := api.LeaseRequest{HandoffRef: api.HandoffRef{HandoffID: "gated"}}
		nodetest.Must(t, worker, api.ClaimHandoff, lease)
		expect(t, 412, receiptCiting(t, "gated", "log", "The draft is written.", func(r *receipt.Receipt) {
			r.Method, r.StatusCode, r.NextOwner, r.HumanDecisionRequired = receipt.MethodBlock, 412, receipt.Human, true
		}))
		before := nodetest.Must(t, worker, api.RetryHandoff, lease)
		approve("gated")
		if after := nodetest.Must(t, worker, api.RetryHandoff, lease); before.StatusCode != 412 || after.StatusCode != 202 {
			t.Errorf("%+v, then %+v", before, after)
		}
	})
}

func BenchmarkReceipt(b *testing.B) {
	body := []byte(receiptCiting(b, "hf_bench", "ci_log_7", "All 42 tests pass.", nil).Packet)
	eachShape(b, func(b *testing.B, operator *client.Client, _ int) func(int) error {
		return func(int) error {
			_, err := operator.Do(b.Context(), "POST", "/v1/receipts", body)
			return err
		}
	})
}
