package agg

import (
	"fmt"

	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// A function whose result has all the values of a group cannot move them to disk, so it fails the step if they do not fit.

const valueBytes = 32

func mustFit(err error) {
	if err != nil {
		sdk.Fail(fmt.Errorf("gathering the values of a group: %w", err))
	}
}

// appendValue is append that checks the size of a list whenever it has to grow.
func appendValue(list []row.Value, v row.Value) []row.Value {
	if len(list) == cap(list) {
		mustFit(raw.CheckWork(2 * (valueBytes*len(list) + textBytes(list))))
	}
	return append(list, v)
}

// appendEntry is [appendValue] for entries.
func appendEntry(list []row.Entry, e row.Entry) []row.Entry {
	if len(list) == cap(list) {
		bytes := 0
		for _, e := range list {
			bytes += 2*valueBytes + len(e.Key.Text()) + len(e.Value.Text())
		}
		mustFit(raw.CheckWork(2 * bytes))
	}
	return append(list, e)
}

func textBytes(values []row.Value) (bytes int) {
	for _, v := range values {
		bytes += len(v.Text())
	}
	return bytes
}
