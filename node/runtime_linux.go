package node

import (
	"runtime/debug"
	"syscall"
	"unsafe"
)

// hugePages returns a switch for huge pages over the first bytes of the heap. They spare a busy
// node most of its page faults, which are dear in a virtual machine, and would swell an idle one.
func hugePages(bytes int) (use func(bool)) {
	// The runtime maps its heap as that grows, and never unmaps it. Advice holds only for what is mapped.
	start := uintptr(unsafe.Pointer(unsafe.SliceData(make([]byte, bytes))))
	debug.FreeOSMemory()
	return func(on bool) {
		advice := syscall.MADV_NOHUGEPAGE
		if on {
			advice = syscall.MADV_HUGEPAGE
		}
		_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, start, uintptr(bytes), uintptr(advice)) // it is only advice
	}
}
