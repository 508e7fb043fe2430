package files

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/io/internal/filetest"
	"github.com/penstock-go/penstock/io/internal/untyped"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
)

func TestAReplayGoesOnFromEachPosition(t *testing.T) {
	dir := t.TempDir()
	filetest.Save(t, dir, "1", "title\r\na\r\n\r\nb")
	filetest.Save(t, dir, "2.gz", filetest.Gzip("title\nc\rd\n"))
	filetest.Save(t, dir, "3", filetest.UTF16("title\né\nf\n"))
	in := &input{ReadSettings: ReadSettings{SkipLines: 1, MaxRecordBytes: 100}, finder: finder{sinks: new(sinks)}}
	in.Elem = reflect.TypeFor[string]()
	in.NewParser = func(*Origin, []byte) (Parser, error) {
		return Parser{Parse: func(batch *Batch) {
			for _, r := range batch.Records {
				Add(batch, string(r.Text))
			}
		}}, nil
	}
	source := in.replay([]string{dir}, false)
	open := source.Open
	source.Open = func(_ context.Context, _ int, from position) (sdk.Reader[position, untyped.Record], error) {
		return &forgetful[position, untyped.Record]{at: from, open: func(ctx context.Context, from position) (sdk.Reader[position, untyped.Record], error) {
			return open(ctx, allFiles, from)
		}}, nil
	}
	sdktest.Run(t, func(p *sdk.Pipeline) {
		sdktest.Equal(sdk.PCollection[string](untyped.Read(p, in.Elem, source, nil)), "a", "", "b", "c", "d", "é", "f")
	}, direct.BatchSize(1))
}

// forgetful opens a new reader for each record, as if it had been restored.
type forgetful[P, T any] struct {
	open func(context.Context, P) (sdk.Reader[P, T], error)
	at   P
}

func (f *forgetful[P, T]) Read(ctx context.Context, fetch *sdk.Fetch[T]) error {
	r, err := f.open(ctx, f.at)
	if err != nil {
		return err
	}
	for err == nil && !fetch.Full() {
		err = r.Read(ctx, fetch)
	}
	f.at = r.Position()
	if closing := r.Close(); closing != nil {
		return closing
	}
	return err
}

func (f *forgetful[P, T]) Position() P  { return f.at }
func (f *forgetful[P, T]) Close() error { return nil }

var errCrash = errors.New("crash")

// crashing refuses every change after a number of them.
type crashing struct {
	local
	left atomic.Int64
}

func (c *crashing) try(change func() error) error {
	if c.left.Add(-1) < 0 {
		return errCrash
	}
	return change()
}

func (c *crashing) Create(ctx context.Context, name string) (file syncedFile, err error) {
	err = c.try(func() error { file, err = c.local.Create(ctx, name); return err })
	return file, err
}

func (c *crashing) Rename(ctx context.Context, from, to string) error {
	return c.try(func() error { return c.local.Rename(ctx, from, to) })
}

func (c *crashing) Remove(ctx context.Context, name string) error {
	return c.try(func() error { return c.local.Remove(ctx, name) })
}

func prepared(t *testing.T, dir string, shares ...[]string) (*output, []receipt) {
	out := &output{WriteSettings: WriteSettings{Shards: 2, Suffix: ".txt"}, system: local{}, dir: dir, base: "out", bounded: true}
	var receipts []receipt
	for _, rows := range shares {
		w, err := newPieceWriter(t.Context(), out, "run", sdk.GlobalWindow(), rowFuncs{encode: appendLine})
		if err != nil {
			t.Fatal(err)
		}
		written := w.Write(viewOf(rows))
		r, err := w.Prepare(t.Context())
		if err := errors.Join(written, err); err != nil {
			t.Fatal(err)
		}
		receipts = append(receipts, r)
	}
	return out, receipts
}

func appendLine(text []byte, row mem.Pointer) ([]byte, error) {
	return append(text, *(*string)(row)+"\n"...), nil
}

func viewOf(rows []string) mem.View {
	return mem.LayoutOf(reflect.TypeFor[string]()).View((*mem.Slice)(mem.Pointer(&rows)))
}

var whole = sdk.Part{Window: sdk.GlobalWindow(), Until: sdk.MaxTime}

func visibleRows(t *testing.T, dir string) []string {
	contents := filetest.Contents(t, dir)
	maps.DeleteFunc(contents, func(name, _ string) bool { return name[0] == '.' })
	return slices.Sorted(strings.FieldsSeq(strings.Join(slices.Collect(maps.Values(contents)), "")))
}

func TestACommitIsFinishedByItsRepeatAfterACrashAtAnyPoint(t *testing.T) {
	for changes, crashed := int64(0), true; crashed; changes++ {
		dir := t.TempDir()
		filetest.Save(t, dir, "out-00000-of-00003.txt", "old\n")
		filetest.Save(t, dir, "out-00001-of-00002.txt", "old\n")
		out, receipts := prepared(t, dir, []string{"a", "b"}, []string{"c", "d"})
		system := new(crashing)
		system.left.Store(changes)
		out.system = system
		crashed = errors.Is(out.commit(t.Context(), whole, receipts), errCrash)
		if rows := visibleRows(t, dir); slices.Contains(rows, "old") && len(slices.Compact(rows)) > 1 {
			t.Fatalf("after %d changes, old and new rows are seen together: %q", changes, rows)
		}
		out.system = local{}
		if err := errors.Join(out.commit(t.Context(), whole, receipts), out.discard(t.Context(), "run")); err != nil {
			t.Fatalf("after %d changes: %v", changes, err)
		}
		filetest.Same(t, []string{"a", "b", "c", "d"}, visibleRows(t, dir))
		filetest.Same(t, 2, len(filetest.Contents(t, dir)))
	}
}

func TestLostPiecesAreNotTakenForACommitThatWasDone(t *testing.T) {
	dir := t.TempDir()
	filetest.Save(t, dir, "out-00000-of-00002.txt", "x\n")
	filetest.Save(t, dir, "out-00001-of-00002.txt", "y\n")
	out, receipts := prepared(t, dir, []string{"a", "b"})
	filetest.Same(t, nil, out.discard(t.Context(), "run"))
	filetest.Says(t, out.commit(t.Context(), whole, receipts), "every worker must see the same folder")
	filetest.Same(t, []string{"x", "y"}, visibleRows(t, dir))
}

func TestACommitIsFinishedByAnUpgradeThatNamesItsFilesOtherwise(t *testing.T) {
	first := sdk.Part{Window: sdk.GlobalWindow(), Until: sdk.MinTime.Truncate(time.Minute).Add(time.Minute)}
	firstWindow := sdk.Part{Window: sdk.Window{Start: sdk.MinTime.Truncate(time.Minute), End: first.Until}, Timing: sdk.OnTime}
	for name, c := range map[string]struct {
		part    sdk.Part
		bounded bool
		now     WriteSettings
		// renamed turns the names of today into those of format version 1.
		renamed []string
	}{
		"bounded, rolled":     {whole, true, WriteSettings{Shards: 2, FileBytes: 6}, nil},
		"bounded, compressed": {whole, true, WriteSettings{Shards: 1, Compression: ".gz"}, nil},
		"stream, rolled":      {whole, false, WriteSettings{Shards: 2, FileBytes: 6}, nil},
		"before dates":        {first, false, WriteSettings{Shards: 2}, []string{"0-start", "-1407440810T073100.000Z"}},
		"window before dates": {firstWindow, false, WriteSettings{Shards: 2}, []string{"0-start-29504-0-start", "start--1407440810T073100.000Z"}},
	} {
		t.Run(name, func(t *testing.T) {
			for changes, crashed := int64(0), true; crashed; changes++ {
				dir := t.TempDir()
				old, receipts := prepared(t, dir, []string{"a", "b"}, []string{"c", "d"})
				for i := range receipts {
					receipts[i].Header = "#\n"
					for j := range receipts[i].Chunks {
						receipts[i].Chunks[j].Window = c.part.Window
					}
				}
				system := new(crashing)
				system.left.Store(changes)
				old.system, old.bounded, old.Interval = system, c.bounded, time.Minute
				err := old.commit(t.Context(), c.part, receipts)
				if err == nil {
					err = old.discard(t.Context(), "run")
				}
				crashed = errors.Is(err, errCrash)
				for name := range filetest.Contents(t, dir) {
					filetest.Same(t, nil, os.Rename(filepath.Join(dir, name), filepath.Join(dir, strings.NewReplacer(c.renamed...).Replace(name))))
				}
				c.now.Suffix, c.now.Interval = ".txt", time.Minute
				out := &output{WriteSettings: c.now, system: local{}, dir: dir, base: "out", bounded: c.bounded}
				if err := errors.Join(out.commit(t.Context(), c.part, receipts), out.commit(t.Context(), c.part, receipts), out.discard(t.Context(), "run")); err != nil {
					t.Fatalf("after %d changes: %v", changes, err)
				}
				var text strings.Builder
				for name := range filetest.Contents(t, dir) {
					filetest.Same(t, nil, copyPlain(t.Context(), local{}, out.path(name), func(plain io.Reader) error {
						_, err := io.Copy(&text, plain)
						return err
					}))
					if !crashed && c.renamed != nil && !strings.Contains(name, c.renamed[1]) {
						t.Errorf("%s was published before, and lacks %s", name, c.renamed[1])
					}
				}
				filetest.Same(t, []string{"a", "b", "c", "d"}, slices.Sorted(strings.FieldsSeq(strings.ReplaceAll(text.String(), "#", ""))))
			}
		})
	}
}
