package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"hash/crc32"
	"math/rand/v2"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/sdk"
)

const (
	// maxHeldBytes is how much text a writer holds before it writes that out. With partitions it holds more.
	maxHeldBytes            = 1 << 20
	maxHeldPartitionedBytes = 4 << 20
	// maxUnsortedPlaces is how many chunks the text that is held may add to a piece. With more partitions it goes through [spills].
	maxUnsortedPlaces = 16
)

// receipt describes a piece: a hidden file of rows that are not yet committed.
type receipt struct {
	// Piece is a base name.
	Piece string
	RunID string
	// Header is that of the program that wrote the rows.
	Header string
	Chunks []chunk
	Digest digest
	// Folders has the partition of each chunk, with a slash after it, or is empty.
	Folders []string
}

// flatReceipt is a receipt as an output without partitions saves it. Flink restores a state only into the type that saved it.
type flatReceipt struct {
	Piece, RunID, Header string
	Chunks               []chunk
	Digest               digest
}

func (r *receipt) setOf(chunk int) fileSet {
	if len(r.Folders) == 0 {
		return fileSet{window: r.Chunks[chunk].Window}
	}
	return fileSet{r.Chunks[chunk].Window, r.Folders[chunk]}
}

// chunk is a stretch of a piece that holds whole rows of one shard.
type chunk struct {
	Window         sdk.Window
	Shard          int
	Offset, Length int64
}

// digest sums the checksums of lines, so it does not depend on their order or on how they are shared
// among files.
type digest struct {
	Sum uint64
	// Line is the checksum of an unfinished line.
	Line uint32
}

func (d *digest) Write(text []byte) (int, error) {
	for line := range bytes.Lines(text) {
		d.Line = crc32.Update(d.Line, crc32.IEEETable, line)
		if line[len(line)-1] == '\n' {
			d.Sum, d.Line = d.Sum+1<<32+uint64(d.Line), 0
		}
	}
	return len(text), nil
}

// fileSet is the rows that are shared among one set of shards.
type fileSet struct {
	window sdk.Window
	folder string
}

// dealer deals the rows of a set to its shards in turn.
type dealer struct {
	shards map[int]*place
	next   int
}

// place is a shard of a set, and the text that a writer holds for it.
type place struct {
	fileSet
	shard, number int
	text          []byte
	// cuts are where blocks of the text start, but for the first, and last is the last of them.
	cuts []int
	last int
}

// rowFuncs are what a writer asks of its rows. Only encode must be set.
type rowFuncs struct {
	encode   Encoder
	windowOf func(row mem.Pointer) sdk.Window
	folderOf folderFunc
}

type pieceWriter struct {
	*output
	rowFuncs
	// ctx is for Abort, which is given none.
	ctx context.Context
	// window is that of all rows, unless there is a windowOf.
	window sdk.Window

	file     syncedFile
	buffered *bufio.Writer
	size     int64
	receipt  receipt
	spills   spills

	dealers map[fileSet]*dealer
	// places are in order of number, and held has the numbers of those with text.
	places    []*place
	held      []int
	heldBytes int
}

func newPieceWriter(ctx context.Context, out *output, runID string, window sdk.Window, funcs rowFuncs) (*pieceWriter, error) {
	piece := out.newPieceName(runID)
	file, err := out.system.Create(ctx, out.path(piece))
	if err != nil {
		return nil, err
	}
	return &pieceWriter{
		output: out, rowFuncs: funcs, ctx: ctx, window: window, spills: spills{output: out, runID: runID},
		file: file, buffered: bufio.NewWriter(file), receipt: receipt{Piece: piece, RunID: runID, Header: string(out.header)}, dealers: map[fileSet]*dealer{},
	}, nil
}

func (w *pieceWriter) Write(rows mem.View) (err error) {
	limit, grain := maxHeldBytes, w.grain()
	if w.folderOf != nil {
		limit = maxHeldPartitionedBytes
	}
	var to *place
	for i := range rows.Len() {
		row := rows.At(i)
		if to == nil || w.windowOf != nil || w.folderOf != nil || w.Shards > 1 {
			if to, err = w.deal(row); err != nil {
				return err
			}
		}
		before := len(to.text)
		if to.text, err = w.encode(to.text, row); err != nil {
			return err
		}
		if before == 0 {
			w.held = append(w.held, to.number)
		} else if int64(len(to.text)-to.last) > grain {
			to.cuts, to.last = append(to.cuts, before), before
		}
		w.heldBytes += len(to.text) - before
		if w.heldBytes >= limit {
			if err := w.writeHeld(w.folderOf != nil && len(w.held) > maxUnsortedPlaces); err != nil {
				return err
			}
		}
	}
	return nil
}

// deal returns the place of the next row.
func (w *pieceWriter) deal(row mem.Pointer) (_ *place, err error) {
	if w.windowOf != nil {
		w.window = w.windowOf(row)
	}
	var folder []byte
	if w.folderOf != nil {
		if folder, err = w.folderOf(row); err != nil {
			return nil, err
		}
	}
	d := w.dealers[fileSet{w.window, string(folder)}]
	if d == nil {
		// Many small pieces would otherwise all fill the first shard.
		d = &dealer{shards: map[int]*place{}, next: rand.IntN(w.Shards)} //nolint:gosec // It only spreads rows.
		w.dealers[fileSet{w.window, string(folder)}] = d
	}
	d.next = (d.next + 1) % w.Shards
	to := d.shards[d.next]
	if to == nil {
		to = &place{fileSet: fileSet{w.window, string(folder)}, shard: d.next, number: len(w.places)}
		d.shards[d.next], w.places = to, append(w.places, to)
	}
	return to, nil
}

// writeHeld adds the text that is held to the piece or to the spills. After one spill all text takes that way, to keep its order.
func (w *pieceWriter) writeHeld(sort bool) error {
	if len(w.held) > 0 && (sort || len(w.spills.files) > 0) {
		return w.spills.add(w.ctx, w.release)
	}
	return w.release(w.addBlock)
}

func (w *pieceWriter) release(take blockFunc) error {
	slices.Sort(w.held)
	for _, number := range w.held {
		p, start := w.places[number], 0
		for _, end := range append(p.cuts, len(p.text)) {
			if err := take(number, p.text[start:end]); err != nil {
				return err
			}
			start = end
		}
		_, _ = w.receipt.Digest.Write(p.text)
		p.text, p.cuts, p.last = p.text[:0], nil, 0
		if len(w.places) > 1 {
			p.text = nil // Each might otherwise keep room for all that the writer holds.
		}
	}
	w.held, w.heldBytes = w.held[:0], 0
	return nil
}

func (w *pieceWriter) addBlock(number int, text []byte) error {
	p, chunks, length := w.places[number], w.receipt.Chunks, int64(len(text))
	if n := len(chunks) - 1; n >= 0 && p.fileSet == w.receipt.setOf(n) && p.shard == chunks[n].Shard && chunks[n].Length+length <= w.grain() {
		chunks[n].Length += length
	} else {
		w.receipt.Chunks = append(chunks, chunk{p.window, p.shard, w.size, length})
		if w.folderOf != nil {
			w.receipt.Folders = append(w.receipt.Folders, p.folder)
		}
	}
	w.size += length
	_, err := w.buffered.Write(text)
	return err
}

func (w *pieceWriter) Prepare(ctx context.Context) (receipt, error) {
	err := w.writeHeld(false)
	if err == nil {
		err = w.spills.drain(ctx, 0, w.addBlock)
	}
	if err == nil {
		err = errors.Join(w.buffered.Flush(), w.file.Sync(), w.file.Close(), w.system.SyncDir(w.dir))
	}
	if err != nil {
		w.Abort()
		return receipt{}, err
	}
	return w.receipt, nil
}

// Abort leaves to discard what it cannot remove.
func (w *pieceWriter) Abort() {
	_ = w.spills.remove(w.ctx, 0)
	_ = w.file.Close()
	_ = w.system.Remove(w.ctx, w.path(w.receipt.Piece))
}
