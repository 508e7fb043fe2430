package files

import (
	"bytes"
	"context"
	"io"

	"github.com/penstock-go/penstock/sdk"
)

// sampledBytes is how much of a file's text is counted. It is a few blocks of a compressed one.
const sampledBytes = 512 << 10

// EstimateLines returns about how many records the text files of a pattern hold, by the lines at the start of a few. It shows the text of each start.
func EstimateLines(ctx context.Context, pattern string, opts []sdk.Option, show func(text []byte)) (int64, error) {
	var lines float64
	scale, err := Survey(ctx, pattern, opts, func(file File) error {
		stored := io.NewSectionReader(file, 0, file.Info.Size())
		text, err := decompress(stored, compressionOf(file.File))
		if err != nil {
			return err
		}
		defer text.Close() //nolint:errcheck // It was only read.
		sample, err := io.ReadAll(io.LimitReader(text, sampledBytes))
		show(sample)
		read, _ := stored.Seek(0, io.SeekCurrent) // A section can always tell.
		// A JSON array may be all on one line.
		records := max(bytes.Count(sample, []byte("\n")), bytes.Count(sample, []byte("}"))/4, 1)
		lines += float64(records) * float64(stored.Size()) / float64(max(read, 1))
		return err
	})
	return int64(lines * scale), err
}
