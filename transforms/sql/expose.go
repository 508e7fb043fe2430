package sql

import (
	"encoding/csv"
	"errors"
	"fmt"
	"strings"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/internal/saved"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

// Expose is [table.Expose] for the result of a query, whose steps it shares with [Job.Table] and [Job.Changes]. Rows are served
// under their columns' names, in the order of any ORDER BY. A key is the values of [Job.Key], as a line of CSV if there are several,
// with \N for NULL.
func (j *Job) Expose(p *sdk.Pipeline, name string) *sdk.Exposed[row.Key, row.Row] {
	rows, key, columns := j.Table(p), j.Key(), j.Columns()
	if j.kind != QueryJob {
		return nil // Table has reported that.
	}
	format := sdk.TableFormat[row.Key, row.Row]{
		Columns:   plan.Map(columns, func(c row.Column) string { return c.Name }),
		AppendRow: func(dst []byte, _ row.Key, r row.Row) ([]byte, error) { return row.AppendJSON(dst, columns, r), nil },
		ParseKey: func(text string) (row.Key, error) {
			return parseKey(text, plan.Map(key, func(i int) row.Column { return columns[i] }))
		},
	}
	if compare := j.Compare(); compare != nil {
		format.Compare = func(a, b sdk.KV[row.Key, row.Row]) int { return compare(a.Value, b.Value) }
	}
	keyed := table.Map(rows, func(r row.Row) sdk.KV[row.Key, row.Row] {
		return sdk.KV[row.Key, row.Row]{Key: r.Key(key), Value: r.Clone()}
	}, sdk.Named("Key of "+name))
	return table.Expose(keyed, name, format, new(saved.Namer).Exposed(j.plans[0]))
}

func parseKey(text string, columns []row.Column) (_ row.Key, err error) {
	if len(columns) == 0 {
		return "", errors.New("the query has no unique key among its columns")
	}
	fields := []string{text}
	if len(columns) > 1 {
		if fields, err = csv.NewReader(strings.NewReader(text)).Read(); err != nil || len(fields) != len(columns) {
			return "", fmt.Errorf("it must be the values of %q, with commas between them", plan.Map(columns, func(c row.Column) string { return c.Name }))
		}
	}
	values := make(row.Row, len(fields))
	for i, field := range fields {
		if field == `\N` {
			continue
		}
		if values[i], err = columns[i].Type.Parse(field); err != nil {
			return "", fmt.Errorf("column %q: %w", columns[i].Name, err)
		}
	}
	return values.Key(plan.Span(0, len(values))), nil
}
