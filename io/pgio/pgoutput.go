package pgio

import (
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pglogrepl"
)

// logDecoder turns the messages of pgoutput into edits. Postgres sends each transaction whole, after its commit.
type logDecoder struct {
	out *outbox
	// layouts has those of each table in the log, by OID: none if it is not captured.
	layouts map[uint32][]layout
	// seen counts the edits of the present transaction, which after a restart are passed over up to the position.
	seen   uint64
	packed []byte
}

// layout has the places of a request's columns among those that the log has for its table.
type layout struct {
	request  int
	row, key []int
}

func (d *logDecoder) take(data []byte) error {
	message, err := pglogrepl.Parse(data)
	if err != nil {
		return err
	}
	switch m := message.(type) {
	case *pglogrepl.BeginMessage:
		return d.begin(m)
	case *pglogrepl.CommitMessage:
		d.out.complete(m.TransactionEndLSN)
	case *pglogrepl.RelationMessage:
		return d.learn(m)
	case *pglogrepl.InsertMessage:
		return d.add(inserted, m.RelationID, nil, m.Tuple)
	case *pglogrepl.UpdateMessage:
		return d.add(updated, m.RelationID, m.OldTuple, m.NewTuple)
	case *pglogrepl.DeleteMessage:
		return d.add(deleted, m.RelationID, m.OldTuple, nil)
	case *pglogrepl.TruncateMessage:
		for _, oid := range m.RelationIDs {
			err = errors.Join(err, d.add(truncated, oid, nil, nil))
		}
	}
	return err
}

func (d *logDecoder) begin(m *pglogrepl.BeginMessage) error {
	switch at := &d.out.at; at.Partial {
	case 0:
		at.Partial = m.FinalLSN
		d.out.reach(m.CommitTime)
	case m.FinalLSN:
	default:
		return fmt.Errorf("the log goes on with the transaction at %v, and the job was reading that at %v; %s", m.FinalLSN, at.Partial, startAfresh)
	}
	d.seen = 0
	return nil
}

// learn takes a table's columns, which come before its first change and after each change to them.
func (d *logDecoder) learn(m *pglogrepl.RelationMessage) error {
	var layouts []layout
	for request, c := range d.out.tables {
		if c.oid != m.RelationID {
			continue
		}
		row, rowErr := placesInLog(c.row, m)
		key, keyErr := placesInLog(c.key, m)
		err := rowErr
		if err == nil {
			err = keyErr
		}
		if err == nil && !identifies(key, m) {
			err = errors.New("its primary key or replica identity is not the same")
		}
		if err != nil {
			return fmt.Errorf("the table %v has changed since the snapshot: %w; %s", c.name, err, startAfresh)
		}
		layouts = append(layouts, layout{request, row, key})
	}
	d.layouts[m.RelationID] = layouts
	return nil
}

func placesInLog(columns []column, m *pglogrepl.RelationMessage) (places []int, _ error) {
	for _, c := range columns {
		place := slices.IndexFunc(m.Columns, func(sent *pglogrepl.RelationMessageColumn) bool { return sent.Name == c.Name })
		if place < 0 {
			return nil, fmt.Errorf("the column %q is gone, or is not published", c.Name)
		}
		if sent := m.Columns[place]; textForm(sent.DataType, sent.TypeModifier) != textForm(c.Declared, c.Modifier) {
			return nil, fmt.Errorf("the column %q has another type", c.Name)
		}
		places = append(places, place)
	}
	return places, nil
}

// identifies reports whether the log will give the old key whenever it changes.
func identifies(key []int, m *pglogrepl.RelationMessage) bool {
	const inIdentity = 1
	return !slices.ContainsFunc(key, func(place int) bool { return m.Columns[place].Flags&inIdentity == 0 })
}

func (d *logDecoder) add(kind editKind, oid uint32, before, after *pglogrepl.TupleData) error {
	layouts, known := d.layouts[oid]
	if !known {
		return fmt.Errorf("the log has a change of the table with the OID %d, and not its columns", oid)
	}
	if len(layouts) == 0 {
		return nil
	}
	d.seen++
	if d.seen <= d.out.at.Edits {
		return nil
	}
	d.out.at.Edits++
	if before == nil {
		// An update has no old key if that is the same.
		before = after
	} else if after != nil {
		for i, old := range before.Columns {
			if after.Columns[i].DataType == pglogrepl.TupleDataTypeToast && old.DataType == pglogrepl.TupleDataTypeText {
				after.Columns[i] = old
			}
		}
	}
	for _, l := range layouts {
		e := edit{Kind: kind, Key: d.pack(after, l.key), Row: d.pack(after, l.row)}
		if kind != inserted {
			e.OldKey = d.pack(before, l.key)
		}
		d.out.add(l.request, e)
	}
	return nil
}

func (d *logDecoder) pack(tuple *pglogrepl.TupleData, places []int) string {
	if tuple == nil {
		return ""
	}
	d.packed = d.packed[:0]
	for _, place := range places {
		if cell := tuple.Columns[place]; cell.DataType == pglogrepl.TupleDataTypeToast {
			d.packed = append(d.packed, unchangedCell)
		} else {
			d.packed = pack(d.packed, cell.Data)
		}
	}
	return string(d.packed)
}
