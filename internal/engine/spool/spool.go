// Package spool is an external merge sort, for rows that an operator has to put in order, or set aside, within one call.
//
// A [Spool] keeps its rows in memory until that is short. It then sorts them, and writes them to its file as a run of blocks.
// Reading merges the runs, in several passes if they are many. Where the runner cannot spill, all stays in memory.
// A failure of the disk ends the operator's call by [op.Context.Must].
package spool

import (
	"fmt"
	"iter"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/sdk/driver"
)

const (
	blockBytes = 16 << 10
	// mergedBytes bounds the blocks, one of each run, that are read at once. They take up to ten times that when decoded.
	mergedBytes = 1 << 20
)

// Spool takes rows, and gives them back once, in order. It is for one goroutine.
type Spool struct {
	ctx       *op.Context
	order     Order
	rows      *batch.Batch
	shortages Shortages

	// file is nil while nothing is on disk.
	file    driver.DiskFile
	written int64
	runs    []run
	sizer   Sizer
	buffer  []byte
}

// A run is blocks whose rows are in order.
type run struct {
	blocks []block
	// widest is the size of the largest block.
	widest int
}

type block struct {
	start      int64
	size, rows int
}

// New returns an empty spool.
func New(ctx *op.Context, typ *codec.Type, order Order) *Spool {
	return &Spool{ctx: ctx, order: order, rows: batch.New(typ), shortages: ShortagesFrom(ctx)}
}

// Add adds a shallow copy of a row, whose Stamps may be nil.
func (s *Spool) Add(r Row) {
	r.AppendTo(s.rows)
	if s.shortages.New() {
		s.spill()
	}
}

// AddAll adds shallow copies of the rows of a batch.
func (s *Spool) AddAll(rows *batch.Batch) {
	s.rows.Append(rows)
	if s.shortages.New() {
		s.spill()
	}
}

// All yields the rows in order, and then removes the file. The rows stay valid, and may be changed. It is the spool's last call.
func (s *Spool) All() iter.Seq[Row] {
	return func(yield func(Row) bool) {
		defer s.Close()
		for r := s.Read(); r.More() && yield(r.Row); {
			r.Next()
		}
	}
}

// Close removes the file, if there is one.
func (s *Spool) Close() {
	if s.file != nil {
		s.ctx.Fail(s.file.Close())
		s.file = nil
	}
}

// Read is [Spool.All] for a caller that takes the rows one by one, and closes the spool itself.
func (s *Spool) Read() *Reader {
	if s.file == nil {
		return s.inMemory()
	}
	s.spill()
	for mergeable(s.runs) < len(s.runs) {
		var longer []run
		for rest := s.runs; len(rest) > 0; {
			n := mergeable(rest)
			longer, rest = append(longer, s.write(run{}, s.merge(rest[:n]))), rest[n:]
		}
		s.runs = longer
	}
	return s.merge(s.runs)
}

// mergeable returns how many of the first runs can be read at once.
func mergeable(runs []run) (n int) {
	for bytes := 0; n < len(runs) && (n < 2 || bytes+max(runs[n].widest, blockBytes) <= mergedBytes); n++ {
		bytes += max(runs[n].widest, blockBytes)
	}
	return n
}

// inMemory takes the rows that are not on disk.
func (s *Spool) inMemory() *Reader {
	rows := s.rows
	s.rows = batch.New(rows.Type())
	values, stamps := rows.Values(), rows.Stamps()
	r := &Reader{spool: s, rows: rows, sorted: s.order.Sort(rows.Len(), func(i int) Row { return Row{values.At(i), stamps, i} })}
	r.Next()
	return r
}

func (s *Spool) spill() {
	if s.rows.Len() == 0 {
		return
	}
	if s.file == nil {
		file, err := s.ctx.Env().Spill.NewFile()
		s.must(err)
		s.file = file
	}
	if s.order.Compare != nil || len(s.runs) == 0 {
		s.runs = append(s.runs, run{})
	}
	last := &s.runs[len(s.runs)-1]
	*last = s.write(*last, s.inMemory())
}

// write adds rows to a run.
func (s *Spool) write(to run, from *Reader) run {
	rows := batch.New(s.rows.Type())
	for from.More() {
		for rows.Reset(); from.More() && rows.Len() < s.sizer.Rows(); from.Next() {
			from.Row.AppendTo(rows)
		}
		encoded, err := rows.Encode(s.buffer[:0])
		s.ctx.Must(err)
		_, err = s.file.Write(encoded)
		s.must(err)
		s.sizer.Note(rows.Len(), len(encoded))
		to = run{append(to.blocks, block{s.written, len(encoded), rows.Len()}), max(to.widest, len(encoded))}
		s.buffer, s.written = encoded, s.written+int64(len(encoded))
	}
	return to
}

func (s *Spool) must(err error) {
	if err != nil {
		s.ctx.Must(fmt.Errorf("spilling to disk: %w", err))
	}
}

// Sizer says how many rows to encode together for a block of some kilobytes, by the size of those before. The zero value is ready for use.
type Sizer struct{ more int }

// Rows returns the number for the next block.
func (s *Sizer) Rows() int { return s.more + 1 }

// Note takes the size of a block that has been encoded.
func (s *Sizer) Note(rows, bytes int) { s.more = min(2*s.Rows(), rows*blockBytes/max(bytes, rows, 1)) }

// Shortages tells one holder of memory when to give it up.
type Shortages struct {
	ctx      *op.Context
	answered uint64
}

// ShortagesFrom counts from now on.
func ShortagesFrom(ctx *op.Context) Shortages {
	s := Shortages{ctx: ctx}
	s.New()
	return s
}

// New reports whether memory has run short since the last call.
func (s *Shortages) New() bool { return s.ctx.Env().Spill != nil && s.ctx.ShortSince(&s.answered) }
