package devnet

import "syscall"

// childAttributes end a child with its parent, however that dies.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
