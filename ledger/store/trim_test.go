package store

import (
	"log/slog"
	"testing"
)

func TestBadgerStillHasThePoolThatIsTrimmed(t *testing.T) {
	db, err := Open(t.TempDir(), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if bufferPool(db.badger) == nil {
		t.Error("it has not; measure the resident memory under an import again")
	}
}
