// Package version says which release this is.
package version

import (
	"cmp"
	"runtime/debug"
)

// release is set by the linker in a release build.
var release string

// String returns the release, or what the Go tool knows of the build.
func String() string {
	if info, ok := debug.ReadBuildInfo(); release == "" && ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return cmp.Or(release, "(devel)")
}
