package memory

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"mime"
	"strings"
	"unicode"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// EvidencePrefix starts the id of an evidence file; the rest is its record's id.
const EvidencePrefix = "ev_"

// Limits on an evidence file, in bytes. A part fits a record even when it is sealed.
const (
	MaxEvidence  = 32 << 20
	EvidencePart = 512 << 10
	maxFileName  = 255
)

// File describes an evidence file, whose bytes are in records of their own.
type File struct {
	Name      string        `json:"name"`
	MediaType string        `json:"media_type"`
	Size      int64         `json:"size"`
	SHA256    string        `json:"sha256"`
	Parts     []identity.ID `json:"parts"`
}

// Check names the first field that is wrong.
func (f File) Check() error {
	_, _, typeErr := mime.ParseMediaType(f.MediaType)
	digest, digestErr := hex.DecodeString(f.SHA256)
	switch {
	case f.Name == "" || len(f.Name) > maxFileName || strings.ContainsAny(f.Name, `/\`) || strings.ContainsFunc(f.Name, unicode.IsControl):
		return refusal.Field("name", "must be a file's name of 1 to %d bytes, with no folder", maxFileName)
	case typeErr != nil || len(f.MediaType) > maxFileName:
		return refusal.Field("media_type", "must be a media type such as text/csv")
	case f.Size < 1 || f.Size > MaxEvidence || int64(len(f.Parts)) != (f.Size+EvidencePart-1)/EvidencePart:
		return refusal.Field("content", "must be 1 to %d bytes", MaxEvidence)
	case digestErr != nil || len(digest) != sha256.Size:
		return refusal.Field("sha256", "must be 64 hex digits")
	}
	return nil
}

// The chain records of an evidence file and of its parts.
var (
	EvidenceKind = &chain.Kind[File]{
		Name: "evidence", Mode: identity.Contributor, Expires: true,
		Check: func(r chain.Record[File], _ chain.Origin) error {
			_, err := CheckVisibility(r.Audience)
			return cmp.Or(err, r.Body.Check())
		},
	}
	PartKind = &chain.Kind[[]byte]{Name: "evidence-part", Mode: identity.Contributor, Expires: true}
)

// ReadFile returns an evidence file's bytes, having checked them against its digest.
func ReadFile(r state.Reader, file chain.Record[File]) ([]byte, error) {
	data := make([]byte, 0, file.Body.Size)
	for _, id := range file.Body.Parts {
		// Citing another's part must not make it readable.
		part, ok := PartKind.Get(r, id)
		if !ok || part.Author != file.Author || part.Audience != file.Audience {
			return nil, refusal.Unavailable.New("incomplete", "part of the file is not on this node, or not yet; try again").After(1)
		}
		data = append(data, part.Body...)
	}
	if sum := sha256.Sum256(data); hex.EncodeToString(sum[:]) != file.Body.SHA256 {
		return nil, refusal.Conflict.New("bad_evidence", "the file's bytes are not those that its author described")
	}
	return data, nil
}
