package client_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"testing"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/memory"
	"github.com/hansa-node/hansa/node"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
	"github.com/hansa-node/hansa/node/config"
)

// The examples call a real node.
var nodeURL, operatorToken string

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "hansa-examples-")
	check(err)
	defer os.RemoveAll(home)
	n, err := node.Start(context.Background(), node.Options{
		Home: config.Home(home), Params: governance.DefaultParams(), Log: slog.New(slog.DiscardHandler),
		Settings: config.Settings{API: "127.0.0.1:0", Listen: "/ip4/127.0.0.1/tcp/0"},
	})
	check(err)
	defer n.Close()
	nodeURL = n.URL
	operatorToken, err = n.Home.ReadLine(config.TokenFile)
	check(err)
	_, err = client.Poll(context.Background(), client.New(nodeURL, ""), api.Ready, api.None{}, nil)
	check(err)
	m.Run()
}

// An agent publishes a claim, and finds it again.
func Example() {
	ctx, operator := context.Background(), client.New(nodeURL, operatorToken)
	added, err := client.Call(ctx, operator, api.AddAgent, api.AgentRef{Name: "scout"})
	check(err)
	scout := operator.As(added.Token)

	_, err = client.Call(ctx, scout, api.PublishMemory, api.NewMemory{Statement: memory.Statement{
		Type: "claim", Content: []byte(`"The pump fails above 4 bar"`), Confidence: new(0.8), Provenance: memory.Provenance{Method: "measured"},
	}})
	check(err)
	page, err := client.Call(ctx, scout, api.SearchMemory, api.MemoryQuery{Q: "pump"})
	check(err)
	fmt.Println(string(page.Items[0].Content), page.Items[0].ReviewState)
	// Output: "The pump fails above 4 bar" unreviewed
}

func ExampleCode() {
	_, err := client.Call(context.Background(), client.New(nodeURL, "not a token"), api.GetStatus, api.None{})
	fmt.Println(client.Code(err))
	// Output: unauthorized
}

// Under one idempotency key, a repeat gets the first call's result.
func ExampleCommit() {
	ctx := context.Background()
	once := client.New(nodeURL, operatorToken).With(api.HeaderIdempotencyKey, "meeting-1")
	motion := governance.Motion{Kind: governance.KindText, Title: "Meet on Friday"}
	first, err := client.Commit(ctx, once, api.Propose, motion)
	check(err)
	again, err := client.Commit(ctx, once, api.Propose, motion)
	check(err)
	fmt.Println(first.State, first.ID == again.ID)
	// Output: open true
}

// A covenant's owner acts with the owner token, and needs no bearer token.
func ExampleClient_With() {
	ctx, operator := context.Background(), client.New(nodeURL, operatorToken)
	made, err := client.Commit(ctx, operator, api.CreateCovenant, api.NewCovenant{Title: "A guide to coffee", OwnerPlatformID: "github:editor"})
	check(err)
	owner := operator.As("").With(api.HeaderOwnerToken, made.Covenant.OwnerToken)
	own, err := client.Call(ctx, owner, api.GetCovenant, api.CovenantRef{CovenantID: api.Self})
	check(err)
	fmt.Println(own.Covenant.Title, own.Covenant.State)
	// Output: A guide to coffee DRAFT
}
