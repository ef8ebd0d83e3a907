package identity

import "crypto/ed25519"

// VerifyForeign checks a signature whose form another protocol fixes, and which so has no domain tag.
func VerifyForeign(key, message, sig []byte) bool {
	return len(key) == ed25519.PublicKeySize && verifier.VerifyWithOptions(key, message, sig, verifyRules)
}
