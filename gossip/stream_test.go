package gossip

import (
	"bufio"
	"bytes"
	"testing"
)

// FuzzFrames checks that frames keep to their limit, and are read as they were queued.
func FuzzFrames(f *testing.F) {
	f.Add([]byte("\x02ab\x00\x81\x00c\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"))
	over := func(wire []byte) *Stream { return &Stream{reader: bufio.NewReader(bytes.NewReader(wire))} }
	f.Fuzz(func(t *testing.T, wire []byte) {
		const limit = 200
		for in := over(wire); ; {
			frame, err := in.Read(limit)
			if err != nil {
				return
			}
			var out Stream
			out.Queue(frame)
			if again, err := over(out.out).Read(limit); err != nil || len(frame) > limit || !bytes.Equal(again, frame) {
				t.Fatalf("%q became %q, %v", frame, again, err)
			}
		}
	})
}
