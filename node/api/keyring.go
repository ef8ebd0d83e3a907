package api

// Keyring is how the keys for data at rest stand.
type Keyring struct {
	Current int   `json:"current_version"`
	InUse   []int `json:"versions_in_use" jsonschema:"the versions that stored values may need"`
	// Resealed counts the values that a re-encryption moved to the current key.
	Resealed int `json:"resealed"`
}

// Actions on the keyring.
var (
	GetKeyring    = Declare[None, Keyring](Spec{Name: "get_keyring", Method: "GET", Path: "/v1/keyring", Who: Operator, Help: "Show which keys encrypt personal data at rest"})
	RotateKeyring = Declare[None, Keyring](Spec{Name: "rotate_keyring", Method: "POST", Path: "/v1/keyring/rotate", Who: Operator, Help: "Add a key, which encrypts personal data from now on"})
	Reencrypt     = Declare[None, Keyring](Spec{Name: "reencrypt_keyring", Method: "POST", Path: "/v1/keyring/reencrypt", Who: Operator, Help: "Encrypt older values again under the current key"})
)
