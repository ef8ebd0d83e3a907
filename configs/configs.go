// Package configs holds the files that ship with the binary.
package configs

import _ "embed"

// Constitution is the text that a new federation adopts.
//
//go:embed constitution.md
var Constitution string
