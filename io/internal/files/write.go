package files

import (
	"context"
	"os"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/sink"
	"github.com/penstock-go/penstock/sdk"
)

const maxShards = 99999

// Layout says how values become the text of a file.
type Layout struct {
	// Kind names the step.
	Kind   string
	Suffix string
	// Header starts each file, and is whole lines.
	Header []byte
	// NewEncoder is called for each writer.
	NewEncoder func() Encoder
	// Container is set in a format that is not text.
	Container Container
}

// Encoder appends a value, which it must not change, to text as whole lines.
type Encoder func(text []byte, v mem.Pointer) ([]byte, error)

// Write writes a collection to files whose names start with prefix, or to standard output.
func Write(in graph.Collection, prefix string, layout Layout, opts []sdk.Option) {
	p := (*sdk.Pipeline)(in.Pipeline())
	settings := WriteSettings{Shards: 1, Suffix: layout.Suffix, Interval: time.Minute}
	opts = append(Configure(&settings, opts), sdk.Kind(layout.Kind))
	given, opts := sdk.TakeOptions[*Store](opts)
	partitions, opts := takePartitions(p, in.Elem(), opts)
	system, err := stores(given).systemOf(prefix)
	switch {
	case err != nil:
		p.Errorf("%w", err)
	case prefix == "":
		p.Errorf("the prefix of the output is empty; give the start of a file name, or - for standard output")
	case settings.Shards < 1 || settings.Shards > maxShards:
		p.Errorf("Shards is %d, and must be from 1 to %d", settings.Shards, maxShards)
	case strings.ContainsAny(settings.Suffix, `/\`):
		p.Errorf("the suffix %q must not name a folder", settings.Suffix)
	case compressionOf(settings.Suffix) != "":
		p.Errorf("the suffix %q is that of a compressed file; fileio.Gzip and fileio.Zstd compress, and add their own", settings.Suffix)
	case prefix == Standard && (len(partitions) > 0 || settings.FileBytes != 0):
		p.Errorf("PartitionBy and MaxFileBytes are for files, and not for standard output")
	case settings.FileBytes < 0:
		p.Errorf("MaxFileBytes is %d, and must not be negative", settings.FileBytes)
	case prefix == Standard && layout.Container != nil:
		p.Errorf("this format is written to files, and not to standard output")
	case prefix == Standard && settings.Compression != "":
		p.Errorf("standard output is not compressed; pipe it to a compressor")
	}
	if prefix == Standard {
		sink.Write(in, standardOutput(layout), append(opts, sdk.InLauncher()))
		return
	}
	out := &output{WriteSettings: settings, system: system, header: layout.Header, container: layout.Container, bounded: in.Bounded()}
	if out.container != nil {
		out.innerCompression, out.Compression = out.Compression, ""
	}
	out.dir, out.base = splitPrefix(prefix)
	if len(partitions) > 0 {
		out.folderPrefix = folderPrefix(partitions[0].Column)
	}
	newFuncs := func() rowFuncs {
		return rowFuncs{encode: layout.NewEncoder(), folderOf: newFolderFunc(partitions)}
	}
	if err := sdk.PerPipeline[sinks](p).add(out); err != nil {
		p.Errorf("%w", err)
	}
	if !IsURL(prefix) {
		opts = append(opts, sdk.LocalFiles())
	}
	opts = append(opts, sdk.StateMeaning("the output "+out.path(out.base)))
	if !in.Bounded() || in.Windows().Windowing == nil {
		writeFiles(in, out, newFuncs, opts)
		return
	}
	opts, leave := p.Composite(layout.Kind, opts)
	defer leave()
	writeWindowsAsOne(in, out, newFuncs, opts)
}

// writeWindowsAsOne commits all the windows of bounded input together. Only such a commit knows
// which files under the prefix are left from an earlier run.
func writeWindowsAsOne(in graph.Collection, out *output, newFuncs func() rowFuncs, opts []sdk.Option) {
	pair := mem.PairOf(reflect.TypeFor[sdk.Window](), in.Elem())
	valueAt := pair.Field(1).Offset
	pairs := op.EachBatch(in, pair, []sdk.Option{sdk.Named("KeyByWindow")}, func(_ *op.Context, rows *batch.Batch, out *op.Outlet) error {
		pairs := out.OneEach(rows.Len()).Values()
		for i := range pairs.Len() {
			*(*sdk.Window)(pairs.At(i)) = rows.Stamps().FrameAt(i).Window
		}
		rows.Type().Layout().CopyEach(pairs.Field(valueAt), rows.Values())
		return nil
	})
	writeFiles(pairs.Unwindowed(), out, func() rowFuncs {
		inner := newFuncs()
		funcs := rowFuncs{
			encode:   func(text []byte, pair mem.Pointer) ([]byte, error) { return inner.encode(text, mem.Add(pair, valueAt)) },
			windowOf: func(pair mem.Pointer) sdk.Window { return *(*sdk.Window)(pair) },
		}
		if inner.folderOf != nil {
			funcs.folderOf = func(pair mem.Pointer) ([]byte, error) { return inner.folderOf(mem.Add(pair, valueAt)) }
		}
		return funcs
	}, opts)
}

func writeFiles(in graph.Collection, out *output, newFuncs func() rowFuncs, opts []sdk.Option) {
	if out.folderPrefix != "" {
		same := func(r receipt) receipt { return r }
		sink.Write(in, fileSink(out, newFuncs, same, same), opts)
		return
	}
	flatten := func(r receipt) flatReceipt { return flatReceipt{r.Piece, r.RunID, r.Header, r.Chunks, r.Digest} }
	restore := func(r flatReceipt) receipt { return receipt{r.Piece, r.RunID, r.Header, r.Chunks, r.Digest, nil} }
	sink.Write(in, fileSink(out, newFuncs, flatten, restore), opts)
}

// fileSink returns the sink of an output whose receipts are saved as values of type R.
func fileSink[R any](out *output, newFuncs func() rowFuncs, save func(receipt) R, restore func(R) receipt) sink.Sink {
	open := func(ctx context.Context, runID string, part sink.Part) (*sink.Writer, error) {
		w, err := newPieceWriter(ctx, out, runID, part.Window, newFuncs())
		if err != nil {
			return nil, err
		}
		return &sink.Writer{
			Write: func(_ context.Context, rows *batch.Batch, start, end int) error {
				return w.Write(rows.Values().Range(start, end))
			},
			Prepare: func(ctx context.Context, saved mem.Pointer) error {
				r, err := w.Prepare(ctx)
				*(*R)(saved) = save(r)
				return err
			},
			Abort: w.Abort,
		}, nil
	}
	commit := func(ctx context.Context, part sink.Part, saved *mem.Slice) error {
		receipts := make([]receipt, saved.Len())
		for i, r := range *(*[]R)(mem.Pointer(saved)) {
			receipts[i] = restore(r)
		}
		return out.commit(ctx, sdk.Part(part), receipts)
	}
	return sink.Sink{Receipt: reflect.TypeFor[R](), Open: open, Commit: commit, Discard: out.discard, Interval: out.Interval}
}

// printing keeps the lines of all the steps in a process apart.
var printing sync.Mutex

type printer struct {
	encode Encoder
	text   []byte
	// header is shared by a step's printers, and needs printing. The first to write takes it.
	header *[]byte
}

func standardOutput(layout Layout) sink.Sink {
	return sink.Sink{Receipt: reflect.TypeFor[struct{}](), Open: func(context.Context, string, sink.Part) (*sink.Writer, error) {
		p := &printer{encode: layout.NewEncoder(), header: &layout.Header}
		return &sink.Writer{Write: p.write, Prepare: func(context.Context, mem.Pointer) error { return nil }, Abort: func() {}}, nil
	}}
}

func (p *printer) write(_ context.Context, rows *batch.Batch, start, end int) (err error) {
	p.text = p.text[:0]
	for i := start; i < end; i++ {
		if p.text, err = p.encode(p.text, rows.Values().At(i)); err != nil {
			return err
		}
	}
	printing.Lock()
	defer printing.Unlock()
	if len(*p.header) > 0 {
		if _, err := os.Stdout.Write(*p.header); err != nil {
			return err
		}
		*p.header = nil
	}
	_, err = os.Stdout.Write(p.text)
	return err
}
