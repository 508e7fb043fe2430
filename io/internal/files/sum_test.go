package files

import (
	"bytes"
	"hash/crc32"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/penstock-go/penstock/io/internal/filetest"
)

func TestASumInPartsIsThatOfTheWhole(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	data := make([]byte, 4*minPartBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	for _, size := range []int64{0, 1, blockBytes + 1, 2*minPartBytes + 1, 3*minPartBytes + 2, 4 * minPartBytes} {
		sum, err := sumOf(t.Context(), bytes.NewReader(data), size)
		filetest.Same(t, nil, err)
		filetest.Same(t, crc32.ChecksumIEEE(data[:size]), sum)
	}
}
