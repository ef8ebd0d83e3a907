package receipt

import (
	"cmp"
	"strconv"
)

// validateCase checks a Dirty Run case file, whose packet is faulty on purpose.
func validateCase(d Document) []Finding {
	j := judge{root: d.root}
	expected := j.top("expected_result")
	if !expected.is('{') {
		j.malformed(expected, "must be a map")
		return j.Findings
	}
	status := field(expected.value, "expected_result.", "status_code")
	if code, _ := strconv.Atoi(status.str()); StatusText(code) == "" {
		j.malformed(status, "must be a SACP status code")
	}
	j.text(field(expected.value, "expected_result.", "required_fix"))
	return j.Findings
}

// Incoming returns the packet inside a case file, or else the document itself.
func (d Document) Incoming() Document {
	if inner := cmp.Or(d.root.get("incoming_packet"), d.root.get("incoming_receipt")); inner.is('{') && !d.Has("protocol") {
		return Document{root: inner}
	}
	return d
}

// JudgeCase is [Judge] for a document that may be a case file, with a
// known_receipt or an existing_lease that stands in for a node's state.
func JudgeCase(d Document) Verdict {
	packet := d.Incoming()
	v, in := Judge(packet, nil), packet.root
	if in == d.root || v.StatusCode == InvalidPacket {
		return v
	}
	about := func(prior *value) bool {
		return prior != nil && cmp.Or(prior.get("handoff_id").str(), in.get("handoff_id").str()) == in.get("handoff_id").str()
	}
	known, lease, retry := d.root.get("known_receipt"), d.root.get("existing_lease"), in.get("method").str() == MethodRetry
	fingerprint := in.get("source_fingerprint").str()
	changed := fingerprint != "" && cmp.Or(known.get("source_fingerprint").str(), fingerprint) != fingerprint
	now, dated := ParseTime(cmp.Or(d.root.get("current_time").str(), d.root.get("now").str(), in.get("created_at").str(), in.get("processed_at").str()))
	if lease == nil && in.get("lease_owner") != nil {
		lease = in
	}
	expiry, expires := ParseTime(lease.get("lease_expires_at").str())
	expired := dated && expires && !now.Before(expiry)
	switch status := known.get("status_code").str(); {
	case about(known) && status == "301":
		return VerdictOf(Superseded)
	case about(known) && !changed && (!retry || status == "200" || status == "204"):
		return VerdictOf(Duplicate)
	case about(lease) && expired && !retry:
		return VerdictOf(LeaseExpired)
	case about(lease) && !expired && lease.get("lease_owner").str() != in.get("agent_id").str():
		return VerdictOf(LeaseActive)
	case about(known) && changed && packet.Type() == TypeEnvelope:
		return Rework()
	}
	return v
}
