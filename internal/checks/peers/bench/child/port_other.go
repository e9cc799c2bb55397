//go:build !linux

package child

func reservePort() (address string, release func(), err error) { return "", nil, Supported() }
