// Package notify wakes goroutines when something has changed.
package notify

import (
	"context"
	"sync"
	"time"
)

// Signal wakes any number of waiters. The zero value is ready to use.
type Signal struct {
	mu sync.Mutex
	ch chan struct{}
}

// Next returns a channel that closes at the next Fire. Take it before looking
// at what it stands for, and no change can be missed.
func (s *Signal) Next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ch == nil {
		s.ch = make(chan struct{})
	}
	return s.ch
}

// Fire wakes the waiters.
func (s *Signal) Fire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ch != nil {
		close(s.ch)
		s.ch = nil
	}
}

// Until returns once done reports true or an error. It asks at once and after each Fire.
func (s *Signal) Until(ctx context.Context, done func() (bool, error)) error {
	for {
		next := s.Next()
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-next:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Kick wakes one goroutine, and remembers a wake-up that comes while it is busy.
type Kick chan struct{}

// NewKick returns a Kick with no wake-up waiting.
func NewKick() Kick { return make(Kick, 1) }

// Send asks for a wake-up, and never blocks.
func (k Kick) Send() {
	select {
	case k <- struct{}{}:
	default:
	}
}

// Wait returns when ch is ready or d has passed, and reports whether ctx is still live.
// A nil ch is never ready.
func Wait(ctx context.Context, ch <-chan struct{}, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ch:
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
