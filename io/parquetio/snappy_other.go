//go:build !amd64 || purego

package parquetio

const ownSnappy = false

func expandUsual(_, _ []byte, d, s int, _ *[256]snappyTag) (dEnd, sEnd int) { return d, s }
