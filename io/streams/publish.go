package streams

import (
	"context"
	"fmt"

	"github.com/penstock-go/penstock/internal/streams/streamlog"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

// Publish shares a collection under a name, which one job at a time may publish. A tick's records are sent once the
// watermark has passed it and, where there are checkpoints, one holds them. Their windows are left behind.
//
// A record of more than 1,000,000 bytes fails the run, or goes to the [sdk.DeadLetters] among the options.
// Publish also takes [RoutingKeys] and [Retention].
func Publish[T any](in sdk.PCollection[T], broker, name string, opts ...sdk.Option) {
	publishValues(in, broker, name, false, opts, func(v *T) (*T, bool) { return v, false })
}

// PublishTable is [Publish] for a table's changes. A subscriber that comes late gets the table's rows first.
// A job that starts without a checkpoint replaces the table, and its subscribers have to start again.
func PublishTable[T any](t table.Table[T], broker, name string, opts ...sdk.Option) {
	opts, leave := t.Pipeline().Composite("PublishTable", opts)
	defer leave()
	publishValues(table.ToRetractions(t), broker, name, true, opts, func(c *table.Change[T]) (*T, bool) { return &c.Row, c.Op == table.Delete })
}

func publishValues[In, T any](in sdk.PCollection[In], broker, name string, isTable bool, opts []sdk.Option, open func(*In) (v *T, deleted bool)) {
	mapping, err := sql.MappingOf[T]()
	if err != nil {
		in.Pipeline().Errorf("the stream %q: %w", name, err)
		return
	}
	keysOf, opts := sdk.TakeOption(opts, routingKeys[T](nil))
	publish(in, broker, name, streamlog.Schema{Table: isTable, Columns: mapping.Columns()}, opts, func(element *In, record *streamlog.Record) row.Row {
		var v *T
		v, record.Delete = open(element)
		if keysOf != nil {
			record.Keys = keysOf(*v)
		}
		return mapping.Row(v)
	})
}

// publish calls open for an element's row, and to fill in its record's keys and operation.
func publish[In any](in sdk.PCollection[In], broker, name string, schema streamlog.Schema, opts []sdk.Option, open func(*In, *streamlog.Record) row.Row) {
	p := in.Pipeline()
	opts, leave := p.Composite("Publish", opts)
	defer leave()
	limit, opts := sdk.TakeOption(opts, retention{})
	dead, opts := sdk.TakeOptions[*sdk.DeadLetters](opts)
	checkBroker(p, broker)
	if err := checkPublication(name, schema, limit); err != nil {
		p.Errorf("%w", err)
	}
	encodeOpts := []sdk.Option{sdk.Named("Encode"), sdk.Note("to the stream " + name)}
	if !schema.Table {
		// Subscribers take over the watermark, and may have windows.
		encodeOpts = append(encodeOpts, sdk.NewLateness(p, false))
	}
	for _, letters := range dead {
		encodeOpts = append(encodeOpts, letters)
	}
	records := sdk.ParDoWith(in, func(*sdk.Context) (sdk.DoFn[In, streamlog.Record], error) {
		e := &encoder{columns: schema.Columns, format: jsonOf(schema.Columns)}
		var element In
		var record streamlog.Record
		return sdk.DoFn[In, streamlog.Record]{Process: func(ctx *sdk.Context, v In, out *sdk.Emitter[streamlog.Record]) (err error) {
			element, record = v, streamlog.Record{Due: ctx.Due(), Time: ctx.Time()}
			if record.Value, err = e.encode(open(&element, &record)); err == nil {
				err = checkSize(&record)
			}
			if err != nil {
				return sdk.Reject(ctx, v, fmt.Errorf("publishing to the stream %q: %w", name, err))
			}
			out.Emit(record)
			return nil
		}}, nil
	}, encodeOpts...)
	w := newWriter(broker, name, schema, limit)
	sdk.WriteOrdered(records, sdk.OrderedSink[streamlog.Record]{Progress: true, Commit: func(ctx context.Context, turn sdk.Turn, records []streamlog.Record) error {
		return w.write(ctx, streamlog.Turn{Mark: turn.Mark, Job: turn.Job, First: turn.First, Until: turn.Until, Records: records})
	}}, append(opts, sdk.Named("Send"))...)
}

func checkBroker(p *sdk.Pipeline, broker string) {
	if broker == "" {
		p.Errorf("a shared stream needs the URL of a broker")
	}
}

func checkPublication(name string, schema streamlog.Schema, limit retention) error {
	switch {
	case limit.Age != 0 && limit.Age < minAge:
		return fmt.Errorf("the retention is %v, and must be at least %v", limit.Age, minAge)
	case limit.Bytes != 0 && limit.Bytes < minBytes:
		return fmt.Errorf("the retention is %d bytes, and must be at least 4 MiB", limit.Bytes)
	case countFields(row.StructOf(schema.Columns...)) > maxFields:
		return errTooWide
	}
	return streamlog.CheckName(name)
}
