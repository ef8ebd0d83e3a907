//go:build !linux

package store

func (*DB) unmapTables() {}

func (*DB) adviseLogs() {}
