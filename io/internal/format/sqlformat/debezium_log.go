package sqlformat

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/internal/format/arena"
	"github.com/penstock-go/penstock/internal/format/debezium"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

// logNote is what a change event says beside its row. It travels from the parser to [followLog] as the last value of
// the row, because a field would make every connector's records larger, and change a type that savepoints hold.
type logNote struct {
	Op        debezium.Op
	Place     debezium.Place
	Move      int64
	Image     uint64
	Unchanged []string
}

const noteNumbers = 8

func (n *logNote) pack(into *arena.Strings) row.Value {
	var buffer [8 * noteNumbers]byte
	packed, at := buffer[:0], &n.Place
	for _, number := range [noteNumbers]int64{int64(n.Op), at.Log, at.Commit, at.Read, int64(at.Table), row.BoolValue(at.Snapshot).Int(), n.Move, int64(n.Image)} {
		packed = binary.LittleEndian.AppendUint64(packed, uint64(number))
	}
	for _, name := range n.Unchanged {
		packed = append(append(packed, 0), name...)
	}
	return row.TextValue(into.Copy(packed))
}

// cutNote returns a record's row and its note, whose place has the order of the source.
func cutNote(r connector.Record) (row.Row, logNote) {
	last := len(r.Row) - 1
	packed := r.Row[last].Text()
	number := func(i int) int64 { return int64(binary.LittleEndian.Uint64([]byte(packed[8*i:][:8]))) }
	n := logNote{Op: debezium.Op(number(0)), Move: number(6), Image: uint64(number(7)), Place: debezium.Place{
		Log: number(1), Commit: number(2), Read: number(3), Table: uint32(number(4)), Snapshot: number(5) != 0, Version: r.Version, Sequence: r.Sequence}}
	if names := packed[8*noteNumbers:]; names != "" {
		n.Unchanged = strings.Split(names[1:], "\x00")
	}
	return r.Row[:last:last], n
}

// followLog turns the records of change events into plain upserts or retractions.
func followLog(f Format, records sdk.PCollection[connector.Record], scan connector.Scan) sdk.PCollection[connector.Record] {
	defer records.Pipeline().Scope("Debezium")()
	t, wanted := f.declared.Table, scan.Columns
	var key, stored []int
	slots := map[string]int{}
	for slot, column := range wanted {
		if column >= 0 && column < len(t.Columns) {
			stored, slots[t.Columns[column].Name] = append(stored, slot), slot
		}
	}
	for _, column := range t.Key {
		key = append(key, slices.Index(wanted, column))
	}
	var opts []sdk.Option
	if f.Lenient {
		dead := sdk.NewDeadLetters(records.Pipeline())
		opts = append(opts, dead)
		defer SetAside(scan, dead)
	}
	if key == nil {
		type change = debezium.Change[debezium.Identity, row.Row]
		return transforms.Map(debezium.Keyless(transforms.Map(records, func(record connector.Record) change {
			r, n := cutNote(record)
			if n.Op == debezium.Update {
				n.Op = debezium.Insert
			}
			return change{Op: n.Op, Key: debezium.Identity{Values: string(r.Key(stored)), Image: n.Image}, Row: r, Place: n.Place}
		}, sdk.Named("Changes")), rejectAsEvent[debezium.Identity](t, stored, wanted), opts...), func(c change) connector.Record {
			return connector.Record{Op: table.Op(c.Op), Row: c.Row}
		}, sdk.Named("Retractions"))
	}
	type change = debezium.Change[row.Key, row.Row]
	return transforms.Map(debezium.Keyed(transforms.Map(records, func(record connector.Record) change {
		r, n := cutNote(record)
		return change{Op: n.Op, Key: r.Key(key), Row: r, Unchanged: n.Unchanged, Place: n.Place, Move: n.Move}
	}, sdk.Named("Changes")), debezium.Table[row.Key, row.Row]{
		Copy:     func(to, from *row.Row, column string) { (*to)[slots[column]] = (*from)[slots[column]] },
		Reject:   rejectAsEvent[row.Key](t, stored, wanted),
		OnlyLast: true,
		Name:     func(key row.Key) string { return fmt.Sprintf("the key %v of the table %q", key, t.Name) },
	}, opts...), func(c change) connector.Record {
		if c.Op == debezium.Truncate {
			c.Op, c.Row = debezium.Delete, slices.Clone(c.Row)
			for i, value := range c.Key.AppendTo(nil) {
				c.Row[key[i]] = value
			}
		}
		return connector.Record{Op: min(table.Op(c.Op), table.Insert), Row: c.Row, Version: c.Place.Version, Sequence: c.Place.Sequence}
	}, sdk.Named("Upserts"))
}

// rejectAsEvent makes dead letters like events, whose own text is gone by now. They have the columns in the stored slots of a row.
func rejectAsEvent[K any](t connector.Table, stored, wanted []int) debezium.Reject[K, row.Row] {
	return func(ctx *sdk.Context, c debezium.Change[K, row.Row], cause error) error {
		text := fmt.Appendf(nil, `{"op":%q,"after":{`, c.Op.Letter())
		start := len(text)
		for _, slot := range stored {
			if column := &t.Columns[wanted[slot]]; c.Op != debezium.Truncate && !slices.Contains(c.Unchanged, column.Name) {
				text = column.Type.AppendJSON(append(appendJSONString(appendComma(text, start), column.Name), ':'), c.Row[slot])
			}
		}
		return sdk.Reject(ctx, sdk.DeadLetter{Record: string(text) + "}}", Place: t.Name}, cause)
	}
}

// WithMetadata returns a connector's kinds of metadata, and those of the format.
func (f Format) WithMetadata(own map[string]row.Type) map[string]row.Type {
	all := maps.Clone(own)
	maps.Copy(all, f.metadata)
	return all
}

// Finish adds the steps, if any, that a format's records need before they are a source's. The columns are numbered as for the parser.
func (f Format) Finish(records sdk.PCollection[connector.Record], scan connector.Scan) sdk.PCollection[connector.Record] {
	if f.finish == nil {
		return records
	}
	return f.finish(f, records, scan)
}
