package main

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/ledger/credit"
	"github.com/hansa-node/hansa/ledger/credit/task"
	"github.com/hansa-node/hansa/ledger/verifier"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
	"github.com/hansa-node/hansa/node/nodetest"
)

const riskSchema = `{"type":"object","required":["summary","risk"],"properties":{"summary":{"type":"string"},"risk":{"enum":["low","medium","high"]}}}`

func TestATaskFromTheCommandLine(t *testing.T) {
	t.Parallel()
	net := processes(t, 2)
	buyer, seller, executor := "--home="+net.Nodes[0].Home, "--home="+net.Nodes[1].Home, string(net.Nodes[1].DID)
	spec := writeFile(t, "schema.json", []byte("\ufeff"+riskSchema+"\r\n"))
	good, bad := writeFile(t, "good.json", []byte("\ufeff"+`{"summary":"ok","risk":"low"}`)), writeFile(t, "bad.json", []byte("not json"))
	check := []string{"task", "check", "--verifier", verifier.JSONSchema, "--spec", spec, "--output"}
	if got := hansaJSON[verifier.Result](t, append(check, good)...); got.Verdict != verifier.Valid {
		t.Errorf("check: %+v", got)
	}
	fails(t, "Output is not valid JSON", append(check, bad)...)
	fails(t, "must be one of json_schema", "task", "check", "--verifier", "taste", "--spec", spec, "--output", good)

	fails(t, "whole number", "credit", "transfer", executor, "1.5", buyer)
	hansa(t, "credit", "transfer", executor, "0100", buyer)
	hansa(t, "credit", "stake", "100", seller)
	id := hansaJSON[api.Task](t, "task", "offer", "--executor", executor, "--verifier", verifier.JSONSchema, "--spec", spec, "--bond", "25", "--reward", "5", buyer).ID
	nodetest.Await(t, net.Nodes[1].Client(), api.GetTask, api.TaskQuery{Ref: task.Ref{ID: id}}, func(t api.Task) bool { return t.Held() })
	if got := hansa(t, "task", "show", id, "--spec", seller); got != riskSchema+"\n" {
		t.Errorf("the spec is %q", got)
	}
	hansa(t, "task", "accept", id, seller)
	if got := hansa(t, "task", "submit", id, "--output", good, seller); !strings.Contains(got, "rewarded") {
		t.Errorf("submit: %s", got)
	}
	if got := hansa(t, "credit", "statement", seller); !strings.Contains(got, "reward paid") || !strings.Contains(got, "105") {
		t.Errorf("statement: %s", got)
	}
}

// BenchmarkTask takes json_schema tasks from offer to settled on four governors, with the parties on different nodes.
func BenchmarkTask(b *testing.B) {
	for _, clients := range []int{1, 256, 512} {
		b.Run(fmt.Sprint("clients=", clients), func(b *testing.B) {
			net := processes(b, 4)
			buyer, seller := net.Nodes[0].Client(), net.Nodes[1].Client()
			offer := api.NewTask{Spec: jsontext.Value(riskSchema), Terms: task.Terms{Executor: net.Nodes[1].DID.Actor(""), Bond: 25, Reward: 1, Verifier: verifier.JSONSchema}}
			nodetest.Must(b, buyer, api.TransferCredits, credit.Payment{To: offer.Executor, Amount: 100_000})
			nodetest.Must(b, seller, api.StakeCredits, credit.Amount{Amount: 100_000})
			var mu sync.Mutex
			var judging []time.Duration
			drive(b, clients, func(int) error {
				t, err := client.Call(b.Context(), buyer, api.OfferTask, offer)
				ref := task.Ref{ID: t.ID}
				if err == nil {
					_, err = client.Call(b.Context(), seller, api.AcceptTask, ref)
				}
				submitted := time.Now()
				if err == nil {
					t, err = client.Call(b.Context(), seller, api.SubmitOutput, api.TaskOutput{Ref: ref, Output: jsontext.Value(`{"summary":"ok","risk":"low"}`)})
				}
				for err == nil && !t.State.Final() {
					t, err = client.Call(b.Context(), seller, api.GetTask, api.TaskQuery{Ref: ref, Wait: true})
				}
				mu.Lock()
				defer mu.Unlock()
				if judging = append(judging, time.Since(submitted)); err == nil && t.State != task.Rewarded {
					err = fmt.Errorf("the task is %s", t.State)
				}
				return err
			})
			slices.Sort(judging)
			b.ReportMetric(judging[len(judging)/2].Seconds()*1000, "submit-to-settled-p50-ms")
		})
	}
}
