package state

import "time"

// freeze is a stop of the ledger's clock, with a countdown of its own.
type freeze struct {
	// Timer is the kind that fires when Left has run out.
	Timer string `json:"timer"`
	Left  int64  `json:"left"`
	Step  int64  `json:"step"`
	// Fresh is set until the next block, since the time of the one that froze may be stale.
	Fresh bool `json:"fresh"`
}

// Freeze stops every deadline for window from the next block, and then fires t
// with an empty key. It replaces any earlier freeze.
func (t *Timer) Freeze(tx *Tx, window time.Duration) {
	c, _ := clockRow.Get(tx, "")
	ms := min(max(window, 0), MaxWindow).Milliseconds()
	c.Frozen = freeze{Timer: t.Kind, Left: ms, Step: max(ms/8, minStep), Fresh: true}
	clockRow.Put(tx, "", c)
}

// Thaw ends a freeze early, and its timer does not fire.
func Thaw(tx *Tx) {
	c, _ := clockRow.Get(tx, "")
	c.Frozen = freeze{}
	clockRow.Put(tx, "", c)
}

// FrozenFor returns how long the clock is still stopped.
func FrozenFor(r Reader) time.Duration {
	c, _ := clockRow.Get(r, "")
	return time.Duration(c.Frozen.Left) * time.Millisecond
}

func (f freeze) holds() bool { return f.Timer != "" }

// pass counts down, and returns the timer that is due if the freeze is over.
func (f *freeze) pass(gap int64) (due string) {
	if !f.Fresh {
		f.Left -= min(max(gap, 0), f.Step)
	}
	if f.Fresh = false; f.Left <= 0 {
		due, *f = f.Timer, freeze{}
	}
	return due
}
