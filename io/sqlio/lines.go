package sqlio

import (
	"bytes"
	"context"

	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// sampledLines is how many lines of a file are parsed for an estimate.
const sampledLines = 1000

// estimateByLines counts and parses the first lines of a few text files.
func (f *fileTable) estimateByLines(ctx context.Context) (s connector.Statistics, err error) {
	wanted := make([]int, len(f.stored))
	for i := range wanted {
		wanted[i] = i
	}
	var sample []connector.Record
	s.Rows, err = files.EstimateLines(ctx, f.path, f.stores, func(text []byte) {
		if f.Reads != connector.Append {
			return
		}
		decode, lines := f.NewDecoder(wanted), bytes.SplitN(text, []byte("\n"), sampledLines)
		for _, line := range lines[:len(lines)-1] {
			sample, _ = decode(sample, bytes.TrimSuffix(line, []byte("\r"))) // A header, or a part of a record, is of no account.
		}
	})
	s.Columns = make([]connector.ColumnStatistics, len(f.Columns))
	for at, number := range f.stored {
		s.Columns[number].Distinct = fewValues(sample, at)
	}
	return s, err
}

// fewValues returns how many values a column has if they keep coming back, so that the sample is likely to have them all, and otherwise 0.
// A join by such a column makes far more rows than one by a key.
func fewValues(sample []connector.Record, column int) int64 {
	seen, changes := map[row.Value]bool{}, 0
	for i, record := range sample {
		seen[record.Row[column]] = true
		if i > 0 && record.Row[column] != sample[i-1].Row[column] {
			changes++
		}
	}
	if changes < 2*len(seen) {
		return 0
	}
	return int64(len(seen))
}
