package main

import (
	"cmp"
	"strings"

	"github.com/hansa-node/hansa/node/api"
)

func init() {
	addCommand(groupRunning, "console", &consoleCmd{}, "Print a link that opens the web console once.")
}

type consoleCmd struct {
	PublicURL string `placeholder:"URL" help:"The API's address as the browser reaches it, if that is another."`
}

type consoleLink struct {
	Link string `json:"link"`
}

func (c *consoleCmd) Run(e *env) error {
	made, err := call(e, api.CreateConsoleCode, api.None{})
	url, urlErr := e.apiURL()
	if err := cmp.Or(err, urlErr); err != nil {
		return err
	}
	// A fragment is not sent in requests, so no proxy logs the code.
	link := consoleLink{strings.TrimRight(cmp.Or(c.PublicURL, url), "/") + "/#enter=" + made.Code}
	return emit(e, link, func(p *page, l consoleLink) { p.line("%s", l.Link) })
}
