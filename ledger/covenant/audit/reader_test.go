package audit

import (
	"strings"
	"testing"
)

func FuzzReader(f *testing.F) {
	f.Add(`{"actor":"a","height":1,"kind":"covenant.propose","refused":"x","result":{"agent_id":"a","extra":{"b":[1]},"sequence":12,"tokens_delta":-3}}`)
	f.Fuzz(func(t *testing.T, entry string) {
		var line Line
		if new(reader).read([]byte(entry), &line) && !strings.Contains(entry, line.Kind) {
			t.Errorf("read the kind %q", line.Kind)
		}
	})
}
