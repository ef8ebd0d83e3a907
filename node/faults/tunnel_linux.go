package faults

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// openTunnel makes a link whose packets are read from a file, and written to it.
func openTunnel(name string) (*os.File, error) {
	const device = "/dev/net/tun"
	request, err := unix.NewIfreq(name)
	if err != nil {
		return nil, err
	}
	fd, err := unix.Open(device, unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", device, err)
	}
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	if err := unix.IoctlIfreq(fd, unix.TUNSETIFF, request); err != nil {
		return nil, errors.Join(fmt.Errorf("make a tunnel: %w", err), unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), device), nil
}
