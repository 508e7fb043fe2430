package streams

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/internal/streams/streamlog"
	"github.com/penstock-go/penstock/io/internal/lasting"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

// Record is a value with where it comes from.
type Record[T any] struct {
	Stream string
	Keys   []string
	Value  T
}

// Subscribe returns the values of a shared stream, with the publisher's event times and watermark. It waits for a
// stream that does not exist yet, and ends once the publisher has finished and all is read. A name with a star is a
// pattern: it reads every stream that matches, those that appear later too, and never ends.
//
// The run fails if T does not fit the stream, or if retention removes records before they are read. A single
// record that does not fit fails it too, or goes to the [sdk.DeadLetters] among the options.
//
// Subscribe also takes [From], [Filter], [Where], [OnlyKeys] and [OutputEvery]. The watermark waits for a publisher
// that is down, unless [sdk.IdleAfter] is given. [sdk.EventTime] replaces the publisher's times and watermark.
func Subscribe[T any](p *sdk.Pipeline, broker, name string, opts ...sdk.Option) sdk.PCollection[T] {
	return subscribeValues(p, broker, name, false, opts, func(_ string, _ *streamlog.Record, v T) T { return v })
}

// SubscribeRecords is [Subscribe] for values with their stream's name and their routing keys. [Filter] sees the value.
func SubscribeRecords[T any](p *sdk.Pipeline, broker, name string, opts ...sdk.Option) sdk.PCollection[Record[T]] {
	return subscribeValues(p, broker, name, false, opts, func(stream string, r *streamlog.Record, v T) Record[T] { return Record[T]{stream, r.Keys, v} })
}

// SubscribeTable is [Subscribe] for a table: its rows as of the start, and then its changes, each in the publisher's
// tick. The tables of one pipeline start as of one time. A stream is read as the table of all its records.
func SubscribeTable[T any](p *sdk.Pipeline, broker, name string, opts ...sdk.Option) table.Table[T] {
	opts, leave := p.Composite("SubscribeTable", opts)
	defer leave()
	return table.FromRetractions(subscribeValues(p, broker, name, true, opts, func(_ string, r *streamlog.Record, v T) table.Change[T] {
		return table.Change[T]{Op: opOf(r), Row: v}
	}))
}

func opOf(r *streamlog.Record) table.Op {
	if r.Delete {
		return table.Delete
	}
	return table.Insert
}

func subscribeValues[T, Out any](p *sdk.Pipeline, broker, name string, asTable bool, opts []sdk.Option, wrap func(string, *streamlog.Record, T) Out) sdk.PCollection[Out] {
	mapping, err := sql.MappingOf[T]()
	if err != nil {
		p.Errorf("the stream %q: %w", name, err)
		return sdk.Empty[Out](p)
	}
	filters, opts := sdk.TakeOptions[filter[T]](opts)
	columns := mapping.Columns()
	return subscribe(p, broker, name, asTable, opts, shape[Out]{
		// The mapping judges NULLs, and lets a slice or a map take one.
		columns: columns, wanted: allOf(columns), nullable: true,
		make: func(stream string, record *streamlog.Record, r row.Row) (out Out, kept bool, err error) {
			v, err := mapping.Value(r)
			if err != nil || slices.ContainsFunc(filters, func(keep filter[T]) bool { return !keep(v) }) {
				return out, false, err
			}
			return wrap(stream, record, v), true, nil
		},
	})
}

// shape is what a subscriber makes of a record.
type shape[Out any] struct {
	columns  []row.Column
	wanted   []int
	nullable bool
	make     func(stream string, record *streamlog.Record, r row.Row) (out Out, kept bool, err error)
}

func takeSubscription(broker, name string, asTable bool, opts []sdk.Option) (*subscription, []sdk.Option) {
	s := &subscription{broker: broker, name: name, asTable: asTable}
	given, opts := sdk.TakeOptions[subscribeOption](opts)
	for _, option := range given {
		option.apply(s)
	}
	return s, opts
}

func hasOption(opts []sdk.Option, name string) bool {
	return slices.ContainsFunc(opts, func(o sdk.Option) bool { return o != nil && o.OptionName() == name })
}

// lookForStreams is how often a pattern is matched again.
const lookForStreams = 500 * time.Millisecond

func subscribe[Out any](p *sdk.Pipeline, broker, name string, asTable bool, opts []sdk.Option, of shape[Out]) sdk.PCollection[Out] {
	s, opts := takeSubscription(broker, name, asTable, opts)
	ownTime := hasOption(opts, "EventTime")
	s.mayIdle, s.group.tick = ownTime || hasOption(opts, "IdleAfter"), p.Tick()
	checkBroker(p, broker)
	conditions, err := s.check()
	switch {
	case err != nil:
		p.Errorf("%w", err)
	case ownTime && (asTable || s.group.forced()):
		p.Errorf("a subscription to a table, or with a forced output interval, cannot take event time from its rows")
	}
	starts, later := startsOf(p, s), new(latecomers)
	source := sdk.Source[string, position, Out]{
		Unbounded: true, Timed: true, Together: s.needsCommonStart(),
		Splits: func(context.Context) ([]string, error) { return []string{name}, nil },
		Open: func(ctx context.Context, stream string, at position) (sdk.Reader[position, Out], error) {
			if stream == witness {
				return witnessReader[Out]{}, nil
			}
			conn, err := streamlog.Dial(ctx, broker)
			if err != nil {
				return nil, err
			}
			if !at.Placed {
				if at.Position, err = starts.place(ctx, conn, stream, later.startOf(stream, s.start)); err != nil {
					conn.Close()
					return nil, err
				}
			}
			return newReader(conn, stream, at, s, conditions, of), nil
		},
	}
	if streamlog.IsPattern(name) {
		source.Rediscover, source.Splits = lookForStreams, later.lister(broker, name)
		source.Resumed = func() { later.resumed.Store(true) }
		source.Resume = func(string, position) { source.Resumed() }
	}
	return sdk.Read(p, source, append(opts, sdk.Kind("Subscribe"), sdk.Note("from the stream "+name))...)
}

// witness is a split of every pattern, so that a job can tell that it has resumed even if no stream had matched.
const witness = ""

// latecomers tells the streams that a pattern has found at first from those that have appeared since.
type latecomers struct {
	resumed atomic.Bool
	first   atomic.Pointer[[]string]
}

func (l *latecomers) lister(broker, pattern string) func(context.Context) ([]string, error) {
	conn := lasting.New(func(ctx context.Context) (*streamlog.Conn, error) {
		return streamlog.Dial(ctx, broker, streamlog.Reconnect)
	}, (*streamlog.Conn).Close)
	return func(ctx context.Context) ([]string, error) {
		var names []string
		// A connection that the broker has turned away stops reconnecting, so a failure replaces it.
		err := conn.Use(ctx, func(c *streamlog.Conn) (err error) {
			names, err = c.Names(ctx, pattern)
			return err
		})
		if err == nil {
			l.first.CompareAndSwap(nil, &names)
		}
		return append([]string{witness}, names...), err
	}
}

func (l *latecomers) startOf(stream string, start Start) Start {
	first := l.first.Load()
	if start.kind != startAtTime && (l.resumed.Load() || first != nil && !slices.Contains(*first, stream)) {
		return Beginning()
	}
	return start
}
