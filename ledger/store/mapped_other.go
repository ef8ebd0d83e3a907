//go:build !linux

package store

func (*DB) unmapFiles() (needed bool) { return false }

func (*DB) adviseLogs() {}
