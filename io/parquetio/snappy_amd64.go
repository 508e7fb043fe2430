//go:build !purego

package parquetio

// ownSnappy says that [expandSnappy] is faster than the library.
const ownSnappy = true

// expandUsual goes on from dst[d] and src[s], and returns the places where it has stopped: near the end of either, or at an
// element that is unusual or wrong. It may write anything to the rest of dst, and leaves at least one byte of src.
//
//go:noescape
func expandUsual(dst, src []byte, d, s int, tags *[256]snappyTag) (dEnd, sEnd int)
