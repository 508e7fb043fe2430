package table

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/internal/format/debezium"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
)

// Debezium is a change event of Debezium for rows of type T. It decodes from JSON, with or without the
// wrapping that carries a schema.
//
// By the schema, a date or time becomes a time.Time or a string, a time of day or an interval a time.Duration, and a decimal
// a float, a string or an integer. An integer field gets a date or time as Debezium counts it, and a type with an
// UnmarshalJSON method gets it likewise. Without a schema, a value that can mean several things is an error.
type Debezium[T any] struct {
	// Op is "c" (create), "r" (read in a snapshot), "u" (update), "d" (delete) or "t" (truncate).
	Op string `json:"op"`
	// Before has at least the key in a delete, and in an update that changes the key.
	Before *T `json:"before"`
	After  *T `json:"after"`
	// Millis is when the connector read the change, since the epoch. Newer connectors also give Nanos.
	Millis int64          `json:"ts_ms"`
	Nanos  int64          `json:"ts_ns"`
	Source DebeziumSource `json:"source"`
	// Tombstone marks the null that follows a delete, for Kafka's compaction.
	Tombstone bool `json:"-"`
	// Unchanged names the columns whose large value an update leaves out. They are zero in After.
	Unchanged []string `json:"unchanged,omitempty"`
}

// DebeziumSource says where in the database's log a change is.
type DebeziumSource struct {
	// Millis is when the database made the change, since the epoch.
	Millis int64 `json:"ts_ms"`
	// LSN is from Postgres, and File, Pos and Row are from MySQL.
	LSN  int64  `json:"lsn"`
	File string `json:"file"`
	Pos  int64  `json:"pos"`
	Row  int64  `json:"row"`
	// Database, Schema and Table name the table. MySQL has no Schema.
	Database string `json:"db"`
	Schema   string `json:"schema"`
	Table    string `json:"table"`
}

// UnmarshalJSON implements json.Unmarshaler.
func (d *Debezium[T]) UnmarshalJSON(data []byte) error {
	e, err := debezium.Open(string(data))
	if err != nil {
		return err
	}
	// The event's strings would keep all of its text in memory.
	s, own := &e.Source, strings.Clone
	*d = Debezium[T]{Op: own(e.Op), Millis: e.Millis, Nanos: e.Nanos, Tombstone: e.Tombstone,
		Source: DebeziumSource{s.Millis, s.LSN, own(s.File), s.Pos, s.Row, own(s.Database), own(s.Schema), own(s.Table)}}
	if d.Before, _, err = debezium.Decode[T](&e, e.Before); err != nil {
		return fmt.Errorf(`"before": %w`, err)
	}
	if d.After, d.Unchanged, err = debezium.Decode[T](&e, e.After); err != nil {
		return fmt.Errorf(`"after": %w`, err)
	}
	if e.Unchanged != "" {
		return json.Unmarshal([]byte(e.Unchanged), &d.Unchanged)
	}
	return nil
}

// FromDebezium returns the table that change events describe: [FromUpserts] of [DebeziumUpserts], with the options of both.
func FromDebezium[K, T any](in sdk.PCollection[Debezium[T]], key func(T) K, opts ...sdk.Option) Table[sdk.KV[K, T]] {
	opts, leave := in.Pipeline().Composite("FromDebezium", opts)
	defer leave()
	var shared []sdk.Option
	if dead, _ := sdk.TakeOption[*sdk.DeadLetters](opts, nil); dead != nil {
		shared = append(shared, dead)
	}
	if keep, _ := sdk.TakeOption[relation.Retention](opts, 0); keep >= relation.Retention(time.Millisecond) {
		shared = append(shared, keep)
	}
	return FromUpserts(debeziumUpserts(in, key, true, shared), opts...)
}

// DebeziumUpserts turns change events into upserts of whole rows, at the end of their tick. An update that changes the key deletes
// the old one, a truncation deletes every row, and a large value that an update leaves out is that of the row before.
// For that, one task keeps a copy of the table, whose size [Retention] bounds.
//
// A key's events are ordered by their place in the log of Postgres or MySQL, so they may come again and in
// any order. Those of other databases are ordered by when the connector read them, which without Nanos
// cannot tell two updates of one millisecond apart, and those that tell no time by their source.
// An event of another kind, or one that leaves out a value that no other gives, fails the run unless
// sdk.DeadLetters are among the options.
func DebeziumUpserts[K, T any](in sdk.PCollection[Debezium[T]], key func(T) K, opts ...sdk.Option) sdk.PCollection[Upsert[K, T]] {
	return debeziumUpserts(in, key, false, opts)
}

func debeziumUpserts[K, T any](in sdk.PCollection[Debezium[T]], key func(T) K, onlyLast bool, opts []sdk.Option) sdk.PCollection[Upsert[K, T]] {
	type change = debezium.Change[K, T]
	p := in.Pipeline()
	opts, leave := p.Composite("DebeziumUpserts", opts)
	defer leave()
	keep, opts := relation.TakeRetention(graph.Collection(in), opts)
	keys := sdk.KeyCoderFor[K](p)
	changes := sdk.ParDoWith(in, func(*sdk.Context) (sdk.DoFn[Debezium[T], change], error) {
		before, after := new(K), new(K)
		return sdk.DoFn[Debezium[T], change]{Process: func(_ *sdk.Context, event Debezium[T], out *sdk.Emitter[change]) error {
			if event.Tombstone {
				return nil
			}
			c, err := debeziumChange[K](&event)
			if err != nil {
				return err
			}
			switch c.Op {
			case debezium.Delete:
				c.Key, c.Row = key(*event.Before), *event.Before
			case debezium.Insert, debezium.Update:
				c.Key, c.Row = key(*event.After), *event.After
			case debezium.Truncate:
			}
			if c.Op == debezium.Update && event.Before != nil {
				*before, *after = key(*event.Before), c.Key
				if !keys.Equal(before, after) {
					out.Emit(change{Op: debezium.Delete, Key: *before, Place: c.Place, Move: c.Move})
				}
			}
			out.Emit(c)
			return nil
		}}, nil
	}, append(slices.Clip(opts), sdk.Named("Changes"))...)
	rows := debezium.Table[K, T]{Copy: debezium.CopyField[T], Name: func(key K) string { return fmt.Sprintf("the key %+v", key) },
		Reject: rejectAsEvent[K, T], OnlyLast: onlyLast, Retention: keep}
	return transforms.Map(debezium.Keyed(changes, rows, opts...), func(c change) Upsert[K, T] {
		if c.Op == debezium.Truncate {
			c.Op = debezium.Delete
		}
		return Upsert[K, T]{Op(c.Op), c.Key, c.Row, c.Place.Version, c.Place.Sequence}
	}, sdk.Named("Upserts"))
}

// rejectAsEvent makes a dead letter that can be read back as an event.
func rejectAsEvent[K, T any](ctx *sdk.Context, c debezium.Change[K, T], cause error) error {
	event := Debezium[T]{Op: c.Op.Letter(), Unchanged: c.Unchanged, Nanos: c.Place.Read, Source: DebeziumSource{Millis: c.Place.Commit, LSN: c.Place.Log}}
	if c.Op != debezium.Truncate {
		event.After = &c.Row
	}
	return sdk.Reject(ctx, event, cause)
}

// debeziumChange returns all of an event's change but the key and the row.
func debeziumChange[K, T any](d *Debezium[T]) (c debezium.Change[K, T], err error) {
	s := &d.Source
	e := debezium.Event{Op: d.Op, Millis: d.Millis, Nanos: d.Nanos, Source: debezium.Source{
		Database: s.Database, Schema: s.Schema, Table: s.Table, File: s.File, Millis: s.Millis, LSN: s.LSN, Pos: s.Pos, Row: s.Row}}
	c.Op, err = debezium.OpOf(d.Op, d.Before != nil, d.After != nil)
	c.Place, c.Unchanged, c.Move = e.Place(), d.Unchanged, debezium.MoveOf(&e, d.Unchanged)
	switch at := &c.Place; {
	case at.Snapshot:
		at.Version, at.Sequence = math.MinInt64, at.Read
	case at.Log != 0 || at.Read != 0:
		// Where nothing else tells, the likeliest order is create, update, delete.
		at.Version, at.Sequence = cmp.Or(at.Log, at.Read), int64(max(strings.Index("cud", d.Op), 0))
	}
	return c, err
}
