package devnet

import (
	"fmt"
	"os"
	"strings"
)

// Memory returns in bytes one of Linux's figures for a process, such as VmRSS.
func Memory(pid int, name string) (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	var kib int64
	_, rest, _ := strings.Cut(string(status), "\n"+name+":")
	_, err = fmt.Sscan(rest, &kib)
	return kib << 10, err
}
