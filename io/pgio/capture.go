package pgio

import (
	"context"
	"fmt"
	"reflect"
	"regexp"
	"sync"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/table"
)

// Slot is a logical replication slot that one job reads. The tables that are captured from it start from one snapshot,
// and a transaction changes them all in one tick.
type Slot struct {
	p                 *sdk.Pipeline
	server            server
	name, publication string
	// pingEvery is how often a quiet log is asked for the time, which closes ticks.
	pingEvery time.Duration
	// requests are complete once the pipeline is built.
	requests []request
	pieces   sdk.PCollection[piece]

	// mu guards what follows, and writes to log.
	mu sync.Mutex
	// safe is the place in the log that a checkpoint holds.
	safe pglogrepl.LSN
	// log is nil unless the log is being read.
	log *logReader
}

// request is one call of [Capture].
type request struct {
	table  tableName
	wanted []wanted
}

type publication string

func (publication) OptionName() string { return "Publication" }

// Publication names the publication of a [Slot], which has the slot's own name by default.
func Publication(name string) sdk.Option { return publication(name) }

var slotName = regexp.MustCompile(`^[a-z0-9_]{1,63}$`)

const slotNameRule = "must be 1 to 63 lower-case letters, digits and underscores"

// slots has those of a pipeline.
type slots map[slotKey]*Slot

type slotKey struct{ dsn, name string }

// NewSlot returns a slot to [Capture] tables from. The job creates the slot and its publication if they are missing when it
// first starts, and never drops them. The server keeps its log for a slot until it is dropped. It takes [Publication].
func NewSlot(p *sdk.Pipeline, dsn, name string, opts ...sdk.Option) *Slot {
	return newSlot(p, server{dsn: dsn}, name, opts)
}

func newSlot(p *sdk.Pipeline, from server, name string, opts []sdk.Option) *Slot {
	published, opts := sdk.TakeOption(opts, publication(name))
	s := &Slot{p: p, server: from, name: name, publication: string(published), pingEvery: min(p.Tick(), maxPingEvery)}
	if !slotName.MatchString(name) {
		p.Errorf("the slot's name is %q, and %s", name, slotNameRule)
	} else if (tableName{name: s.publication}).check() != nil {
		p.Errorf("the publication's name is %.200q, and must have 1 to %d bytes and no NUL", s.publication, maxNameBytes)
	}
	known, key := sdk.PerPipeline[slots](p), slotKey{from.dsn, name}
	if *known == nil {
		*known = slots{}
	}
	if (*known)[key] != nil {
		p.Errorf("the slot %s can have one reader, so call NewSlot once and capture all its tables from the result", name)
	}
	(*known)[key] = s
	// A job without saved state takes a new snapshot, so it misses nothing that an earlier one has acknowledged.
	opts = append(opts, sdk.AcknowledgeEarly())
	s.pieces = sdk.Read(p, sdk.Source[string, logPosition, piece]{
		Splits: func(context.Context) ([]string, error) { return []string{name}, nil },
		Open:   s.open, Commit: s.commit, Unbounded: true, Timed: true,
		// Only the reader knows whether a transaction is under way, so the clock must not move the watermark.
	}, append([]sdk.Option{sdk.Kind("PostgresSlot"), sdk.StateMeaning("the slot " + name), sdk.IdleAfter(-1)}, opts...)...)
	return s
}

// Capture returns a dynamic table that is equal to a table of Postgres: first its snapshot, then each transaction in the tick
// of its commit. The table needs a primary key or another replica identity, and may have more columns than T has fields.
// With sdk.DeadLetters, a row that does not decode goes there, and is left out until an update mends it.
func Capture[T any](slot *Slot, tableName string, opts ...sdk.Option) table.Table[T] {
	p := slot.p
	opts, leave := p.Composite("Capture", opts)
	defer leave()
	changes := capture(slot, reflect.TypeFor[table.Change[T]](), tableNamed(p, tableName), structCodec(p, reflect.TypeFor[T]()), opts)
	return table.FromRetractions(sdk.PCollection[table.Change[T]](changes), sdk.Named("Rows"))
}

// capture returns the changes of a table, as elements of type change: the table.Change of the codec's rows.
func capture(slot *Slot, change reflect.Type, name tableName, rows codec, opts []sdk.Option) graph.Collection {
	slot.requests = append(slot.requests, request{name, rows.wanted})
	changed := graph.Collection(mirror(slot.pieces, len(slot.requests)-1, name))
	return op.ParDo(changed, change, append([]sdk.Option{sdk.Named("Decode")}, opts...), func(*op.Context) (op.DoFn, error) {
		d := &changeDecoder{table: name, rows: rows, layout: mem.LayoutOf(rows.elem), rowAt: change.Field(1).Offset, cells: make([][]byte, len(rows.wanted))}
		return op.DoFn{Process: op.EachElement(d.process)}, nil
	})
}

type changeDecoder struct {
	table tableName
	rows  codec
	// layout is that of a row, and rowAt its offset in a change.
	layout *mem.Layout
	rowAt  uintptr
	// decode is made from the first changes, since a captured table's columns stay as they are.
	decode decoder
	cells  [][]byte
}

func (d *changeDecoder) process(ctx *op.Context, element mem.Pointer, out *op.Outlet) error {
	changes := (*rowChanges)(element)
	if d.decode == nil {
		d.decode = d.rows.decoder(changes.Columns)
	}
	for _, change := range changes.Rows {
		unpack(change.Row, d.cells)
		row, err := d.decode(d.cells)
		if err == nil {
			emitted := out.Push()
			*(*table.Op)(emitted) = change.Op
			d.layout.Copy(mem.Add(emitted, d.rowAt), row)
			out.Inherit()
			continue
		}
		// The delete of such a row has nothing to undo.
		if change.Op == table.Insert {
			letter := sdk.DeadLetter{Record: printCells(changes.Columns, d.cells), Place: d.table.String()}
			if err := sdk.Reject((*sdk.Context)(ctx), letter, err); err != nil {
				return fmt.Errorf("a row of %v: %w", d.table, err)
			}
		}
	}
	return nil
}

// commit only notes the place if no log is open, or the message is lost: each later message repeats it.
func (s *Slot) commit(_ context.Context, _ string, at logPosition) error {
	s.mu.Lock()
	s.safe = max(s.safe, at.LSN)
	s.mu.Unlock()
	s.report(false)
	return nil
}
