package files

import (
	"cmp"
	"context"
	"hash/crc32"
	"io"
	"runtime"
	"sync"
)

// minPartBytes is the least that is worth a core of its own.
const minPartBytes = 1 << 20

// sumOf returns the CRC-32 of a file's first bytes. A reader waits for it before its first record, so all cores share the work.
func sumOf(ctx context.Context, file io.ReaderAt, size int64) (sum uint32, _ error) {
	parts := max(min(size/minPartBytes, int64(runtime.GOMAXPROCS(0))), 1)
	start := func(part int64) int64 { return size/parts*part + min(part, size%parts) }
	sums, errs := make([]uint32, parts), make([]error, parts)
	var group sync.WaitGroup
	for part := range parts {
		group.Go(func() { sums[part], errs[part] = addToSum(ctx, 0, file, start(part), start(part+1)) })
	}
	group.Wait()
	for part := range parts {
		sum = shiftSum(sum, start(part+1)-start(part)) ^ sums[part]
	}
	return sum, cmp.Or(errs...)
}

// addToSum adds the bytes from start to before end to a CRC-32, as far as the file has them.
func addToSum(ctx context.Context, sum uint32, file io.ReaderAt, start, end int64) (uint32, error) {
	block := make([]byte, min(blockBytes, end-start))
	for at := start; at < end; at += blockBytes {
		n, err := file.ReadAt(block[:min(blockBytes, end-at)], at)
		if err = cmp.Or(ctx.Err(), err); err != nil && !atEnd(err) {
			return 0, err
		}
		sum = crc32.Update(sum, crc32.IEEETable, block[:n])
	}
	return sum, nil
}

// shiftSum returns what the CRC-32 of some bytes adds to that of those and so many more: it is multiplied by x^(8·length).
func shiftSum(sum uint32, length int64) uint32 {
	for power := uint32(1) << (31 - 8); length > 0; length, power = length/2, multiply(power, power) {
		if length%2 == 1 {
			sum = multiply(sum, power)
		}
	}
	return sum
}

// multiply takes polynomials whose top bit stands for 1, modulo that of CRC-32.
func multiply(a, b uint32) (product uint32) {
	for ; a != 0; a <<= 1 {
		product ^= b * (a >> 31)
		b = b>>1 ^ crc32.IEEE*(b&1)
	}
	return product
}
