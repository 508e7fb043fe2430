package files

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestEstimateLines(t *testing.T) {
	const files, lines = 3, 60_000
	for _, extension := range []string{".csv", Gzip, Zstd} {
		dir := t.TempDir()
		for i := range files {
			file, err := os.Create(filepath.Join(dir, fmt.Sprint(i, extension)))
			if err != nil {
				t.Fatal(err)
			}
			w, err := compress(file, extension)
			for n := 0; n < lines && err == nil; n++ {
				_, err = fmt.Fprintf(w, "%d,%x\n", n, uint64(n)*0x9e3779b97f4a7c15)
			}
			if err := errors.Join(err, w.Close(), file.Close()); err != nil {
				t.Fatal(err)
			}
		}
		if got, err := EstimateLines(t.Context(), dir, nil, func([]byte) {}); err != nil || got < files*lines/2 || got > files*lines*2 {
			t.Errorf("%s files of %d lines are estimated at %d, with the error %v", extension, files*lines, got, err)
		}
	}
}
