package console_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/node"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/config"
	"github.com/hansa-node/hansa/node/nodetest"
)

const markup = `<img src=x onerror="window.ran=1"><script>window.ran=1</script>`

type tab struct {
	*testing.T
	ctx context.Context
}

func get[T any](b tab, action chromedp.Action[T]) T {
	b.Helper()
	v, err := chromedp.Run(b.ctx, action)
	if err != nil {
		b.Fatal(err)
	}
	return v
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	get(b, chromedp.Steps(steps...))
}

// until waits for an expression to be true.
func (b tab) until(expression string) {
	b.Helper()
	if _, err := chromedp.Run(b.ctx, chromedp.Poll[bool](expression, chromedp.WithPollingInterval(20*time.Millisecond), chromedp.WithPollingTimeout(nodetest.Patience))); err != nil {
		b.Fatalf("%s: %v; the page says:\n%s", expression, err, get(b, chromedp.Evaluate[string]("document.body.innerText")))
	}
}

func (b tab) says(text string) {
	b.Helper()
	b.until("document.body.innerText.includes(" + strconv.Quote(text) + ")")
}

// press uses a control by keyboard.
func (b tab) press(selector string) {
	b.Helper()
	b.until("(e => (e?.focus(), !!e))(document.querySelector(" + strconv.Quote(selector) + "))")
	b.do(chromedp.KeyEvent(kb.Enter))
}

// shoot saves a picture in the folder that HANSA_SCREENSHOTS names.
func (b tab) shoot(name string) {
	if dir := os.Getenv("HANSA_SCREENSHOTS"); dir != "" {
		if err := os.WriteFile(filepath.Join(dir, name+".png"), get(b, chromedp.FullScreenshot(100)), 0o600); err != nil {
			b.Fatal(err)
		}
	}
}

func openBrowser(t *testing.T) tab {
	path, err := exec.LookPath("chromium")
	nodetest.Need(t, "Chromium", err)
	ctx, cancel := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.NoSandbox, chromedp.WSURLReadTimeout(nodetest.Patience),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return tab{t, ctx}
}

func named(name string) nodetest.Option {
	return func(o *node.Options) { o.Settings.OperatorName = name }
}

func TestTheConsole(t *testing.T) {
	b := openBrowser(t)
	nodes := []*nodetest.Node{nodetest.Start(t, named("node1"))}
	for _, name := range []string{"node2", "node3", "node4"} {
		nodes = append(nodes, nodes[0].Invite(identity.Contributor, named(name)))
	}
	n := nodes[0]
	nodetest.Seat(t, nodes...)
	nodetest.Demo(t, nodes, t.TempDir())
	n.Invite(identity.Observer, named("auditor"))

	if err := os.Remove(n.Home.Path(config.RecoveryFile)); err != nil { // as the doctor advises
		t.Fatal(err)
	}

	downloads := t.TempDir()
	b.do(chromedp.EmulateViewport(1200, 800), chromedp.Navigate(n.URL))
	if _, err := chromedp.CallBrowser(b.ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: downloads}); err != nil {
		t.Fatal(err)
	}
	b.says("hansa console")
	code := nodetest.Must(t, n.Operator, api.CreateConsoleCode, api.None{})
	b.do(chromedp.Evaluate[chromedp.Void]("location.hash = 'enter=" + code.Code + "'"))
	b.says("4 of 4")
	b.until("document.querySelectorAll('.map line').length === 10 && !location.hash.includes('enter')")
	nodetest.Refused(t, "unauthorized", n.Operator.As(""), api.EnterConsole, code)
	b.shoot("federation")

	nodes[3].Stop()
	b.says("3 of 4")
	n.Invite(identity.Observer, named(markup))
	b.says(markup)

	b.press(`nav [href="#/inbox"]`)
	proposal := nodetest.Must(t, nodes[1].Operator, api.Propose, governance.Motion{Kind: governance.KindText, Title: "Title " + markup})
	b.says("Title " + markup)
	b.shoot("inbox")
	b.press("#Approve-" + proposal.ID)
	nodetest.Await(t, n.Operator, api.GetProposal, api.ProposalRef{ID: proposal.ID}, func(p governance.Proposal) bool { return len(p.Votes) == 1 })
	b.press(`nav [href="#/votes"]`)
	b.says("1 yes of 3 needed")
	b.shoot("votes")

	if _, err := n.Operator.Do(t.Context(), "POST", api.PublishMemory.Path,
		[]byte(`{"type":"claim","confidence":1,"provenance":{"method":"measured"},"content":`+strconv.Quote("zebra "+markup)+`}`)); err != nil {
		t.Fatal(err)
	}
	b.press(`nav [href="#/memory"]`)
	b.until("document.querySelectorAll('.card').length > 1 && !!document.querySelector('#q')")
	b.shoot("memory")
	b.until("(document.querySelector('#q').focus(), true)")
	b.do(chromedp.KeyEvent("zebra" + kb.Enter))
	b.until("document.querySelectorAll('.card').length === 1 && location.hash.endsWith('q=zebra')")
	b.press(".card a")
	b.says("Nobody has reviewed it")
	b.says("zebra " + markup)

	b.press(`nav [href="#/receipts"]`)
	b.says("Packet")
	b.shoot("receipts")
	b.press(`nav [href="#/tasks"]`)
	b.says("Executor")
	b.shoot("tasks")

	b.press(`nav [href="#/covenants"]`)
	b.press("h2 a")
	b.says("Settled shares")
	b.shoot("covenant")
	b.press(".row button")
	nodetest.Await(t, n.Operator, api.Live, api.None{}, func(api.Health) bool {
		saved, _ := filepath.Glob(filepath.Join(downloads, "*.proof.json"))
		return len(saved) == 1
	})

	b.do(chromedp.EmulateViewport(375, 700))
	for _, page := range []struct{ hash, says string }{{"", "Members"}, {"tasks", "Executor"}, {"votes", "needed"}} {
		b.press(`nav [href="#/` + page.hash + `"]`)
		b.says(page.says)
		b.until("document.documentElement.scrollWidth <= 375 && !window.ran && !document.querySelector('main img, main script')")
		b.shoot("phone-" + page.hash)
	}

	// Even with the operator's token, and even by a request that needs no permission from the API.
	elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<p>elsewhere") }))
	defer elsewhere.Close()
	code = nodetest.Must(t, n.Operator, api.CreateConsoleCode, api.None{})
	b.do(chromedp.Navigate(elsewhere.URL), chromedp.Evaluate[chromedp.Void](`Promise.allSettled([
		fetch("`+n.URL+`/v1/status", {headers: {Authorization: "Bearer `+n.Token+`"}}),
		fetch("`+n.URL+`/v1/console/sessions", {method: "POST", mode: "no-cors", body: '{"code":"`+code.Code+`"}'}),
	]).then(all => document.body.append(" " + all[0].status)); 0`))
	b.says("elsewhere\n\nrejected")
	nodetest.Must(t, n.Operator.As(""), api.EnterConsole, code)
}
