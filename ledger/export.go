package ledger

import "github.com/hansa-node/hansa/ledger/quorum"

// Archive returns the committed blocks.
func (l *Ledger) Archive() *quorum.Archive { return l.engine.Archive }
