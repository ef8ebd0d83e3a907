package api

// Grade is how a check came out.
type Grade string

// The grades.
const (
	Pass Grade = "ok"
	Warn Grade = "warn"
	Fail Grade = "fail"
)

// Check is one thing that the doctor looked at.
type Check struct {
	Name    string `json:"name"`
	Grade   Grade  `json:"grade" jsonschema:"ok, warn or fail"`
	Finding string `json:"finding"`
	Advice  string `json:"advice,omitzero"`
}

// BackupRequest says who can open a backup. Give one of the two.
type BackupRequest struct {
	Passphrase string   `json:"passphrase,omitzero"`
	Recipients []string `json:"recipients,omitzero" jsonschema:"age public keys"`
}

// BackupPath takes a [BackupRequest] from the operator by POST, and answers with an age file.
const BackupPath = "/v1/backup"

// Doctor is the action behind `hansa doctor`.
var Doctor = Declare[None, List[Check]](Spec{Name: "check_health", Method: "GET", Path: "/v1/doctor", Who: Operator, Help: "Check peers, quorum, clocks, disk, file modes and versions"})
