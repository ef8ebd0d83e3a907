package service

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"mime"
	"net/http"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/memory"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

const maxInlineEvidence = 256 << 10

func init() {
	register(feature{bind: (*Service).bindEvidence, kinds: []chain.AnyKind{memory.EvidenceKind, memory.PartKind}})
}

func (s *Service) bindEvidence() error {
	server.Bind(s.Server, api.AddEvidence, s.addEvidence)
	server.Bind(s.Server, api.GetEvidence, s.getEvidence)
	s.stream("GET /v1/evidence/{evidence_id}/content", s.sendEvidence)
	return nil
}

// stream adds a route for agents whose answer is not one JSON value. An error
// that serve returns is sent as a refusal, so it must not have written yet.
func (s *Service) stream(pattern string, serve func(*server.Call, http.ResponseWriter, *http.Request) error) {
	s.Server.HandleFor(api.Agent, pattern, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if err := serve(&server.Call{Context: r.Context(), Caller: s.Server.CallerOf(r.Header), Header: r.Header}, w, r); err != nil {
			s.Server.Refuse(w, api.V1, err)
		}
	}))
}

func showEvidence(r chain.Record[memory.File]) api.Evidence {
	id := memory.EvidencePrefix + r.ID.String()
	return api.Evidence{EvidenceRef: api.EvidenceRef{ID: id}, URI: memory.URIScheme + id, Author: r.Author, Visibility: r.Audience, Recipients: r.Recipients, File: r.Body}
}

func (s *Service) addEvidence(c *server.Call, in api.NewEvidence) (api.Evidence, error) {
	visibility, err := memory.CheckVisibility(in.Visibility)
	if err != nil {
		return api.Evidence{}, err
	}
	data := []byte(in.Content)
	file := memory.File{
		Name: cmp.Or(in.Name, "evidence"), MediaType: cmp.Or(in.MediaType, "application/octet-stream"),
		Size: int64(len(data)), SHA256: fmt.Sprintf("%x", sha256.Sum256(data)),
	}
	var parts []*chain.Draft
	for bytes := range slices.Chunk(data, memory.EvidencePart) {
		part, err := memory.PartKind.Draft(s.Chain, c.Agent, visibility, bytes, in.Recipients.List()...)
		if err != nil {
			return api.Evidence{}, err
		}
		parts, file.Parts = append(parts, &part), append(file.Parts, part.ID)
	}
	if err := file.Check(); err != nil {
		return api.Evidence{}, err
	}
	if err := s.Chain.AppendOnce(c, s.once(c), parts); err != nil {
		return api.Evidence{}, err
	}
	for i, part := range parts {
		file.Parts[i] = part.ID // a repeat has the first call's
	}
	stored, err := recordFor(s, c, memory.EvidenceKind, visibility, in.Recipients.List(), file)
	return showEvidence(stored), err
}

func (s *Service) readEvidence(file chain.Record[memory.File]) ([]byte, error) {
	return read(s, func(r state.Reader) ([]byte, error) { return memory.ReadFile(r, file) })
}

func (s *Service) getEvidence(c *server.Call, ref api.EvidenceRef) (api.Evidence, error) {
	file, err := readRecord(s, c, memory.EvidenceKind, memory.EvidencePrefix, ref.ID)
	out := showEvidence(file)
	if err != nil || file.Body.Size > maxInlineEvidence {
		return out, err
	}
	data, err := s.readEvidence(file)
	if utf8.Valid(data) {
		out.Text = string(data)
	}
	return out, err
}

// sendEvidence sends a file as a download, so that a browser never runs it as a page of the node's.
func (s *Service) sendEvidence(c *server.Call, w http.ResponseWriter, r *http.Request) error {
	file, err := readRecord(s, c, memory.EvidenceKind, memory.EvidencePrefix, r.PathValue("evidence_id"))
	if err != nil {
		return err
	}
	data, err := s.readEvidence(file)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": file.Body.Name}))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	return nil
}
