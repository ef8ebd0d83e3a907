//go:build !linux

package node

func hugePages(int) (use func(bool)) { return func(bool) {} }
