package lower

import (
	"encoding/binary"
	"math"

	"github.com/twmb/murmur3"
)

// Flink gives work to tasks by the hashes of its keys, which with few keys leaves some tasks without any. So the key
// of the i-th of n shares is chosen to fall in the i-th part of Flink's key groups, which is even at any parallelism.

// gateIndexBits are the low bits of a gate's key, which hold the index of its share.
const gateIndexBits = 16

func (d *description) placeGate(i, n int) uint32 {
	for key := uint32(i); ; key += 1 << gateIndexBits {
		if d.fallsIn(i, n, binary.AppendUvarint(nil, uint64(key))) {
			return key
		}
	}
}

// placeReader returns the key of a readFn's element, of which Flink hashes the value too.
func (d *description) placeReader(i, n int, value []byte) int64 {
	var encoded []byte
	for key := int64(-1); ; key-- {
		encoded = binary.AppendUvarint(binary.AppendUvarint(encoded[:0], uint64(key)), uint64(len(value)))
		encoded = append(encoded, value...)
		if d.fallsIn(i, n, encoded) {
			return key
		}
	}
}

// fallsIn takes a key as Beam's standard coders encode it.
func (d *description) fallsIn(i, n int, key []byte) bool {
	groups := d.FlinkKeyGroups
	if groups == 0 {
		return true
	}
	group, first := flinkHash(key)%groups, i*groups/n
	return group == first || first < group && group < (i+1)*groups/n
}

// flinkHash is Flink's MathUtils.murmurHash of the hash code of Beam's FlinkKey.
func flinkHash(key []byte) int {
	code, _ := murmur3.Sum128(key)
	hash := int32(murmur3.Sum32(binary.LittleEndian.AppendUint32(nil, uint32(code))))
	if hash == math.MinInt32 {
		return 0
	}
	return int(max(hash, -hash))
}
