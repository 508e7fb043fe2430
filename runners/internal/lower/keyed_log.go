package lower

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/state"

	"github.com/penstock-go/penstock/sdk/driver"
)

// A key group's log is a bag of records. Each is its number, since a bag keeps no order, and then entries.
const (
	recordNumberSize = 8
	// recordBytes is the size at which a record is cut.
	recordBytes = 1 << 20
	// The log is written afresh when it exceeds twice the last such size by slackBytes.
	slackBytes = 64 << 10
)

// rewrite is a copy of a group's live entries on its way to the other bag, a piece with each bundle. Changes go
// to both meanwhile, so the log stays whole, and the rewrite can be given up at any time.
type rewrite struct {
	// left are the records that have not been written: first the copy, and then the changes since.
	left [][]byte
	// records and bytes measure the new log as it will be, and wholeBytes the copy.
	records, bytes, wholeBytes int64
}

func (f *keyedViewsFn) bags(g *groupState) (log, other *state.Bag[[]byte]) {
	if g.InOtherLog {
		return &f.OtherLog, &f.Log
	}
	return &f.Log, &f.OtherLog
}

func (f *keyedViewsFn) loadLog(t *task, r *rootOperator) error {
	g := r.group
	if g.Records == 0 {
		return nil
	}
	log, _ := f.bags(g)
	records, err := readRecords(log, g.cells, g.Records)
	if err != nil {
		return t.root.Wrap(err)
	}
	return eachLiveEntry(t.root, records, func(entry driver.Entry) error {
		g.measure(entry)
		return r.Operator.(driver.Stateful).Load(entry)
	})
}

func (g *groupState) measure(entry driver.Entry) {
	if len(entry.Value) > 0 {
		g.entries, g.entryBytes = g.entries+1, g.entryBytes+int64(len(entry.Key)+len(entry.Value))
	}
}

// readRecords returns those of a bag in order, without their numbers.
func readRecords(bag *state.Bag[[]byte], cells state.Provider, count int64) ([][]byte, error) {
	records, _, err := bag.Read(cells)
	if err != nil {
		return nil, fmt.Errorf("reading its state: %w", err)
	}
	if int64(len(records)) != count {
		return nil, errDamagedState
	}
	slices.SortFunc(records, bytes.Compare)
	for i, record := range records {
		var numbered bool
		if records[i], numbered = bytes.CutPrefix(record, recordNumber(int64(i))); !numbered {
			return nil, errDamagedState
		}
	}
	return records, nil
}

func recordNumber(n int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }

// saveRecords returns an operator's changed entries, or all, as records that are numbered from first, and their size.
func saveRecords(r *rootOperator, all bool, first int64) (records [][]byte, size int64, err error) {
	err = r.Operator.(driver.Stateful).Save(all, func(entry driver.Entry) error {
		if len(records) == 0 || len(records[len(records)-1]) >= recordBytes {
			records = append(records, recordNumber(first+int64(len(records))))
		}
		r.group.measure(entry)
		records[len(records)-1] = appendEntry(records[len(records)-1], entry)
		return nil
	})
	for _, record := range records {
		size += int64(len(record))
	}
	return records, size, err
}

func addRecords(bag *state.Bag[[]byte], cells state.Provider, records [][]byte) error {
	for _, record := range records {
		if err := bag.Add(cells, record); err != nil {
			return err
		}
	}
	return nil
}

// saveLog adds the bundle's changes to the log, and goes on with writing it afresh if it has grown enough.
func (f *keyedViewsFn) saveLog(t *task, r *rootOperator) (written bool, _ error) {
	g := r.group
	changes, size, err := saveRecords(r, false, g.Records)
	if err != nil {
		return false, err
	}
	log, other := f.bags(g)
	if err := addRecords(log, g.cells, changes); err != nil {
		return false, t.errWriting(err)
	}
	g.Records, g.Bytes = g.Records+int64(len(changes)), g.Bytes+size

	switch limit := t.job.MaxLogBytes; {
	case g.rewrite != nil:
		for _, record := range changes {
			g.rewrite.left = append(g.rewrite.left, slices.Concat(recordNumber(g.rewrite.records), record[recordNumberSize:]))
			g.rewrite.records++
		}
		g.rewrite.bytes += size
	case g.Bytes > 2*g.WholeBytes+slackBytes || limit > 0 && g.Bytes > limit:
		if g.rewrite, err = startRewrite(t, r); err != nil {
			return false, err
		}
		// A rewrite that was given up has left its records.
		if err := other.Clear(g.cells); err != nil {
			return false, t.errWriting(err)
		}
	default:
		return len(changes) > 0, nil
	}
	return true, t.errWriting(f.continueRewrite(t, g, size))
}

func startRewrite(t *task, r *rootOperator) (*rewrite, error) {
	all, size, err := saveRecords(r, true, 0)
	if limit := t.job.MaxLogBytes / 4 * 3; err == nil && limit > 0 && size > limit {
		err = t.root.Wrap(fmt.Errorf("one of its key groups has %d MB of state, and the engine could not restore much more; "+
			"start the job anew with more --key_groups than %d, or keep less for a key", size>>20, r.group.KeyGroups))
	}
	return &rewrite{left: all, records: int64(len(all)), bytes: size, wholeBytes: size}, err
}

// continueRewrite writes the next piece, and with the last one makes the other bag the log. A piece is larger than
// the changes of all but the largest bundles, so that the rewrite catches up.
func (f *keyedViewsFn) continueRewrite(t *task, g *groupState, changed int64) error {
	log, other := f.bags(g)
	w, piece := g.rewrite, len(g.rewrite.left)
	if t.job.CommitsBundles {
		piece = 0
		for room := commitBytes/2 + min(changed, 2*commitBytes); room > 0 && piece < len(w.left); piece++ {
			room -= int64(len(w.left[piece]))
		}
	}
	if err := addRecords(other, g.cells, w.left[:piece]); err != nil {
		return err
	}
	clear(w.left[:piece])
	w.left = w.left[piece:]
	if len(w.left) > 0 {
		return nil
	}
	g.InOtherLog, g.Records, g.Bytes, g.WholeBytes, g.rewrite = !g.InOtherLog, w.records, w.bytes, w.wholeBytes, nil
	return log.Clear(g.cells)
}
