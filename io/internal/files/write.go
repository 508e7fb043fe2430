package files

import (
	"context"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/sdk"
)

const maxShards = 99999

// Layout says how values become the text of a file.
type Layout[T any] struct {
	// Kind names the step.
	Kind   string
	Suffix string
	// Header starts each file, and is whole lines.
	Header []byte
	// NewEncoder is called for each writer.
	NewEncoder func() Encoder[T]
	// Container is set in a format that is not text.
	Container Container
}

// Encoder appends a value to text, as whole lines.
type Encoder[T any] func(text []byte, v T) ([]byte, error)

// Write writes a collection to files whose names start with prefix, or to standard output.
func Write[T any](in sdk.PCollection[T], prefix string, layout Layout[T], opts []sdk.Option) {
	p := in.Pipeline()
	settings := WriteSettings{Shards: 1, Suffix: layout.Suffix, Interval: time.Minute}
	opts = append(Configure(&settings, opts), sdk.Kind(layout.Kind))
	given, opts := sdk.TakeOptions[*Store](opts)
	partitions, opts := takePartitions[T](p, opts)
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
		sdk.Write(in, standardOutput(layout), append(opts, sdk.InLauncher())...)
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
	newFuncs := func() rowFuncs[T] {
		return rowFuncs[T]{encode: layout.NewEncoder(), folderOf: newFolderFunc(partitions)}
	}
	if err := sdk.PerPipeline[sinks](p).add(out); err != nil {
		p.Errorf("%w", err)
	}
	if !IsURL(prefix) {
		opts = append(opts, sdk.LocalFiles())
	}
	opts = append(opts, sdk.StateMeaning("the output "+out.path(out.base)))
	if !in.Bounded() || graph.Collection(in).Windows().Windowing == nil {
		writeFiles(in, out, newFuncs, opts)
		return
	}
	opts, leave := p.Composite(layout.Kind, opts)
	defer leave()
	writeWindowsAsOne(in, out, newFuncs, opts)
}

// writeWindowsAsOne commits all the windows of bounded input together. Only such a commit knows
// which files under the prefix are left from an earlier run.
func writeWindowsAsOne[T any](in sdk.PCollection[T], out *output, newFuncs func() rowFuncs[T], opts []sdk.Option) {
	type row = sdk.KV[sdk.Window, T]
	rows := sdk.ParDo(in, func(ctx *sdk.Context, v T, out *sdk.Emitter[row]) error {
		out.Emit(row{Key: ctx.Stamp().Window, Value: v})
		return nil
	}, sdk.Named("KeyByWindow"))
	writeFiles(graph.Unwindowed(rows), out, func() rowFuncs[row] {
		inner := newFuncs()
		funcs := rowFuncs[row]{
			encode:   func(text []byte, r row) ([]byte, error) { return inner.encode(text, r.Value) },
			windowOf: func(r *row) sdk.Window { return r.Key },
		}
		if inner.folderOf != nil {
			funcs.folderOf = func(r *row) ([]byte, error) { return inner.folderOf(&r.Value) }
		}
		return funcs
	}, opts)
}

func writeFiles[T any](in sdk.PCollection[T], out *output, newFuncs func() rowFuncs[T], opts []sdk.Option) {
	open := func(ctx context.Context, runID string, part sdk.Part) (sdk.Writer[T, receipt], error) {
		return newPieceWriter(ctx, out, runID, part.Window, newFuncs())
	}
	if out.folderPrefix != "" {
		sdk.Write(in, sdk.Sink[T, receipt]{Open: open, Commit: out.commit, Discard: out.discard, Interval: out.Interval}, opts...)
		return
	}
	sdk.Write(in, sdk.Sink[T, flatReceipt]{
		Open: func(ctx context.Context, runID string, part sdk.Part) (sdk.Writer[T, flatReceipt], error) {
			w, err := open(ctx, runID, part)
			return flatWriter[T]{w}, err
		},
		Commit: func(ctx context.Context, part sdk.Part, flat []flatReceipt) error {
			receipts := make([]receipt, len(flat))
			for i, r := range flat {
				receipts[i] = receipt{Piece: r.Piece, RunID: r.RunID, Header: r.Header, Chunks: r.Chunks, Digest: r.Digest}
			}
			return out.commit(ctx, part, receipts)
		},
		Discard: out.discard, Interval: out.Interval,
	}, opts...)
}

type flatWriter[T any] struct{ sdk.Writer[T, receipt] }

func (w flatWriter[T]) Prepare(ctx context.Context) (flatReceipt, error) {
	r, err := w.Writer.Prepare(ctx)
	return flatReceipt{r.Piece, r.RunID, r.Header, r.Chunks, r.Digest}, err
}

// printing keeps the lines of all the steps in a process apart.
var printing sync.Mutex

type printer[T any] struct {
	encode Encoder[T]
	text   []byte
	// header is shared by a step's printers, and needs printing. The first to write takes it.
	header *[]byte
}

func standardOutput[T any](layout Layout[T]) sdk.Sink[T, struct{}] {
	return sdk.Sink[T, struct{}]{Open: func(context.Context, string, sdk.Part) (sdk.Writer[T, struct{}], error) {
		return &printer[T]{encode: layout.NewEncoder(), header: &layout.Header}, nil
	}}
}

func (p *printer[T]) Write(_ context.Context, rows []T) (err error) {
	p.text = p.text[:0]
	for _, row := range rows {
		if p.text, err = p.encode(p.text, row); err != nil {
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

func (*printer[T]) Prepare(context.Context) (struct{}, error) { return struct{}{}, nil }
func (*printer[T]) Abort()                                    {}
