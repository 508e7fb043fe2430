package lower

import (
	"fmt"
	"slices"
	"time"

	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

// reading is how the records of a source become the rows of a scan.
type reading struct {
	plan.Scan
	// stored are the columns that the source is asked for. The expressions are over those.
	stored     []int
	exprs, key []*expr.Expr
	// time is nil if the rows need none.
	time *expr.Expr
	// clocks are the places in a row of PROCTIME() columns.
	clocks []int
}

func (l *Lowerer) newReading(scan plan.Scan) *reading {
	t, r := scan.Table, &reading{Scan: scan}
	for i, column := range scan.Columns {
		e := t.Exprs[column]
		if e == nil {
			e, r.clocks = expr.Null(), append(r.clocks, i)
		}
		r.exprs = append(r.exprs, e)
	}
	var times []*expr.Expr
	if t.Time != plan.None && (!l.Batch || slices.Contains(scan.Columns, t.Time)) {
		times = append(times, t.Exprs[t.Time])
	}
	if t.Source.Changelog == connector.Upsert {
		r.key = plan.Map(t.Key, func(column int) *expr.Expr { return t.Exprs[column] })
	}
	r.stored = expr.Columns(slices.Concat(r.exprs, times, r.key)...)
	narrowed := func(e *expr.Expr) *expr.Expr { return e.Remap(func(c int) int { return slices.Index(r.stored, c) }) }
	r.exprs, r.key = plan.Map(r.exprs, narrowed), plan.Map(r.key, narrowed)
	if times != nil {
		r.time = narrowed(times[0])
	}
	return r
}

// lookahead returns the option, if any, that says how replayed files are read.
func (l *Lowerer) lookahead() []sdk.Option {
	switch {
	case l.DropLateRows:
		return []sdk.Option{sdk.DropLateRows()}
	case l.Letters != nil:
		// The table may be meant for unreadable rows only, and must not take rows from the result.
		return []sdk.Option{sdk.LookAhead()}
	}
	return nil
}

func (l *Lowerer) scan(scan plan.Scan) rows {
	t := scan.Table
	if t.Rows != nil {
		registered := t.Rows(l.p, scan.Columns)
		if opts := l.lookahead(); opts != nil {
			// The program has made the source, so only a later step can pass it the option.
			return table.Filter(registered, func(row.Row) bool { return true }, append(opts, sdk.Kind("LateRows"))...)
		}
		return registered
	}
	r := l.newReading(scan)
	request := connector.Scan{Columns: r.stored, Replay: !l.Batch && t.Time != plan.None, InOrder: r.clocks != nil, Partitions: partitionConditions(scan), Filters: scan.Filters}
	if r.time != nil && !t.SourceWatermark {
		eval := r.time.Compile()
		request.Options = []sdk.Option{eventTime(r.time, t.Disorder)}
		if !l.SkipFailedRows {
			request.Check = func(record connector.Record) error {
				at, err := eval(record.Row)
				if record.Op == table.Delete && t.Source.Changelog == connector.Upsert {
					return nil
				} else if err == nil && at.IsNull() && record.Op != table.Delete {
					return r.errNoTime()
				}
				return err
			}
		}
	}
	if l.IdleAfter > 0 {
		request.StreamOptions = []sdk.Option{sdk.IdleAfter(l.IdleAfter)}
	}
	request.StreamOptions = append(request.StreamOptions, l.lookahead()...)
	if l.Letters != nil {
		request.Unreadable = l.unreadable
	}
	records := t.Source.Read(l.p, request)
	switch {
	case scan.Versions || t.Source.Changelog == connector.Append:
		return table.FromStream(decode(l, records, r, func(_ *connector.Record, made row.Row) row.Row { return made }))
	case t.Source.Changelog == connector.Retract:
		if r.clocks != nil || slices.ContainsFunc(r.exprs, func(e *expr.Expr) bool { return !e.Deterministic() }) {
			l.p.Errorf("a column of %q that reads a clock or draws a random number is not supported, since its rows can be deleted and it has no PRIMARY KEY", t.Name)
		}
		return table.FromRetractions(decode(l, records, r, func(record *connector.Record, made row.Row) table.Change[row.Row] {
			return table.Change[row.Row]{Op: record.Op, Row: made}
		}))
	}
	key := plan.Indexes(r.key)
	return table.Values(table.FromUpserts(decode(l, records, r, func(record *connector.Record, made row.Row) upsert {
		return upsert{Op: record.Op, Key: record.Row.Key(key), Row: made, Version: record.Version, Sequence: record.Sequence}
	})))
}

// partitionConditions keeps a partition for which a condition cannot be computed, so that the filter reports that if a row gets so far.
func partitionConditions(scan plan.Scan) []connector.Condition {
	if scan.Partitions == nil {
		return nil
	}
	return plan.Map(scan.Partitions.Conjuncts(), func(cond *expr.Expr) connector.Condition {
		eval := cond.Compile()
		return connector.Condition{Columns: expr.Columns(cond), Holds: func(r row.Row) bool {
			holds, err := eval(r)
			return err != nil || holds.Bool()
		}}
	})
}

type upsert = table.Upsert[row.Key, row.Row]

func decode[Out any](l *Lowerer, records sdk.PCollection[connector.Record], r *reading, wrap func(*connector.Record, row.Row) Out) sdk.PCollection[Out] {
	arrives := !records.Bounded() && r.time == nil
	if l.SkipFailedRows {
		return decodeOrSkip(l, records, r, arrives, wrap)
	}
	// Computed values may be too large to hold for a whole batch.
	computes := slices.ContainsFunc(r.exprs, func(e *expr.Expr) bool { return len(e.Args) > 0 })
	return sdk.ParDoWith(records, func(*sdk.Context) (sdk.DoFn[connector.Record, Out], error) {
		rowOf := r.decoder(arrives)
		return sdk.DoFn[connector.Record, Out]{ProcessBatch: func(ctx *sdk.Context, in []connector.Record, out *sdk.Emitter[Out]) error {
			var results []Out
			if !computes {
				results = out.OneEach(len(in))
			}
			for i := range in {
				ctx.Select(i)
				if r.Versions && in[i].Op == table.Delete && ctx.Time() == sdk.MinTime {
					return fmt.Errorf("a delete in the versioned table %q has no time; put its WATERMARK on a METADATA column, such as Debezium's source timestamp", r.Table.Name)
				}
				made, err := rowOf(ctx, &in[i])
				if err != nil {
					return err
				}
				if computes {
					out.Emit(wrap(&in[i], made))
					(*op.Context)(ctx).Out().CountBytes(textBytes(made))
				} else {
					results[i] = wrap(&in[i], made)
				}
			}
			return nil
		}}, nil
	}, sdk.Named("Columns"), r.decoding())
}

// decodeOrSkip is decode that goes on without the records whose rows cannot be computed.
func decodeOrSkip[Out any](l *Lowerer, records sdk.PCollection[connector.Record], r *reading, arrives bool, wrap func(*connector.Record, row.Row) Out) sdk.PCollection[Out] {
	failed, count := failedRows(l, r.storedRows()), sdk.NewCounter(l.p, sdk.MetricFailedRows)
	return sdk.ParDoWith(records, func(*sdk.Context) (sdk.DoFn[connector.Record, Out], error) {
		rowOf := r.decoder(arrives)
		return sdk.DoFn[connector.Record, Out]{Process: func(ctx *sdk.Context, record connector.Record, out *sdk.Emitter[Out]) error {
			switch made, err := rowOf(ctx, &record); {
			case err == nil:
				out.Emit(wrap(&record, made))
				(*op.Context)(ctx).Out().CountBytes(textBytes(made))
			case driver.IsTransient(err):
				return err
			case record.Op != table.Delete:
				count.Add(ctx, 1)
				failed.Emit(ctx, table.Pair[row.Row, string]{First: record.Row, Second: err.Error()})
			}
			return nil
		}}, nil
	}, sdk.Named("Columns"), failed, r.decoding())
}

// storedRows has those columns of the table that a record holds as they are.
func (r *reading) storedRows() layout[row.Row] {
	var columns []plan.Column
	var places []int
	for i, e := range r.Table.Exprs {
		if e != nil && e.IsColumn() && slices.Contains(r.stored, e.Index) {
			columns, places = append(columns, plan.Column{Column: r.Table.Columns[i]}), append(places, slices.Index(r.stored, e.Index))
		}
	}
	return layout[row.Row]{columns, func(stored row.Row) row.Row { return plan.Map(places, func(i int) row.Value { return stored[i] }) }}
}

func (r *reading) errNoTime() error {
	return fmt.Errorf("a row of %q has NULL in %q, which has the WATERMARK; give the table a computed column with COALESCE for that", r.Table.Name, r.Table.Columns[r.Table.Time].Name)
}

// decoder returns the function that makes a record's row, for one task. arrives says that event time is the time of arrival.
func (r *reading) decoder(arrives bool) func(*sdk.Context, *connector.Record) (row.Row, error) {
	compute, byKey := projector(r.exprs), r.Table.Source.Changelog == connector.Upsert
	arrivals := new(plan.Arrivals)
	var timeOf expr.Eval
	if r.time != nil {
		timeOf = r.time.Compile()
	}
	return func(ctx *sdk.Context, record *connector.Record) (row.Row, error) {
		deletes := record.Op == table.Delete
		if deletes && byKey && !r.Versions {
			return nil, nil
		}
		if r.time != nil && !deletes && (ctx.Time() == sdk.MinTime || r.Table.SourceWatermark) {
			if at, err := timeOf(record.Row); err != nil {
				return nil, err
			} else if at.IsNull() || !r.Table.SourceWatermark {
				return nil, r.errNoTime()
			}
		}
		made, err := compute(record.Row)
		for i := 0; i < len(r.clocks) && err == nil; i++ {
			now := ctx.Time()
			if !arrives {
				now = sdk.TimeOf(time.Now())
			}
			made[r.clocks[i]] = arrivals.Stamp(int64(now))
		}
		if r.Versions && err == nil {
			made = append(made, row.BoolValue(!deletes), row.IntValue(record.Version), row.IntValue(record.Sequence))
		}
		return made, err
	}
}
