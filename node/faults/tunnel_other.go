//go:build !linux

package faults

import (
	"errors"
	"os"
)

func openTunnel(string) (*os.File, error) { return nil, errors.ErrUnsupported }
