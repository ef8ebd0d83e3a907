package api

import (
	"time"

	"github.com/hansa-node/hansa/identity"
)

// ConsoleCode opens one session of the web console.
type ConsoleCode struct {
	Code string `json:"code"`
}

// ConsoleSession has the operator's rights until it ends or the node stops.
type ConsoleSession struct {
	Token     string    `json:"token"`
	ExpiresAt time.Time `json:"expires_at"`
}

// Link is a connection between two members.
type Link struct {
	From    identity.DID `json:"from"`
	To      identity.DID `json:"to"`
	Relayed bool         `json:"relayed,omitzero"`
}

// ShareChart is how a covenant is split, or would be if it settled now.
type ShareChart struct {
	Covenant Covenant `json:"covenant"`
	Lines    []Payout `json:"lines" jsonschema:"the largest first"`
	More     int      `json:"more" jsonschema:"how many smaller lines are left out"`
}

// Actions behind the web console.
var (
	CreateConsoleCode = Declare[None, ConsoleCode](Spec{Name: "create_console_code", Method: "POST", Path: "/v1/console/codes", Who: Operator, Created: true, Help: "Make a code that opens the web console once"})
	EnterConsole      = Declare[ConsoleCode, ConsoleSession](Spec{Name: "enter_console", Method: "POST", Path: "/v1/console/sessions", Who: Anyone, Created: true, Help: "Trade a console code for a session"})
	ListLinks         = Declare[None, List[Link]](Spec{Name: "list_links", Method: "GET", Path: "/v1/links", Who: Operator, Help: "List the connections between members, as this node and its peers report them"})
	GetShares         = Declare[CovenantRef, ShareChart](Spec{Name: "get_shares", Method: "GET", Path: "/v1/covenants/{covenant_id}/shares", Who: Operator, Help: "Show a covenant's largest shares"})
)
