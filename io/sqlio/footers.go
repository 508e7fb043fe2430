package sqlio

import (
	"context"

	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// estimateByFooters adds up what a few of the files say of themselves, and scales that to all of them.
func (f *fileTable) estimateByFooters(ctx context.Context) (connector.Statistics, error) {
	var parts []connector.Statistics
	scale, err := files.Survey(ctx, f.path, f.stores, func(file files.File) error {
		more, err := f.Describe(file)
		parts = append(parts, more...)
		return err
	})
	whole := connector.Statistics{Columns: make([]connector.ColumnStatistics, len(f.Columns))}
	for _, part := range parts {
		whole.Rows += part.Rows
	}
	whole.Rows = int64(float64(whole.Rows) * scale)
	for at, number := range f.stored {
		whole.Columns[number] = mergeColumn(parts, at, scale)
	}
	return whole, err
}

// mergeColumn takes parts whose values overlap to have the same ones, unless those hardly repeat.
func mergeColumn(parts []connector.Statistics, column int, scale float64) (all connector.ColumnStatistics) {
	counted, growing := true, false
	for _, part := range parts {
		c := part.Columns[column]
		known := !c.Min.IsNull() && !all.Min.IsNull()
		apart := known && (row.Compare(c.Min, all.Max) >= 0 || row.Compare(c.Max, all.Min) <= 0) && c.Min != all.Min
		growing = apart || c.Distinct > part.Rows*9/10
		if growing {
			all.Distinct += c.Distinct
		} else {
			all.Distinct = max(all.Distinct, c.Distinct)
		}
		counted = counted && (c.Distinct > 0 || c.Min.IsNull())
		if all.Min.IsNull() || known && row.Compare(c.Min, all.Min) < 0 {
			all.Min = c.Min
		}
		if row.Compare(c.Max, all.Max) > 0 {
			all.Max = c.Max
		}
	}
	switch {
	case !counted:
		all.Distinct = 0
	case growing:
		all.Distinct = int64(float64(all.Distinct) * scale)
	}
	return all
}
