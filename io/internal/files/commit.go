package files

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/penstock-go/penstock/sdk"
)

// output is the files of one sink.
type output struct {
	WriteSettings
	system    fileSystem
	dir, base string
	header    []byte
	bounded   bool

	mu sync.Mutex
	// earlier holds, by label, the shards that a stream found at its first commit. Listing the folder
	// at each commit would take ever longer.
	earlier map[string][]string
	// manifests is nil until a stream's first commit, and then oldest first.
	manifests []keptManifest
	// runs holds, by run, the outputs of one that appends.
	runs map[string]*output
}

// shard is a file of the output, and where its rows are.
type shard struct {
	name, draft, header string
	sources             []source
}

type source struct {
	piece string
	chunk
}

// commit writes every shard as a hidden draft, renames the drafts, and only then removes the pieces.
// So after a crash either all the pieces or all the shards are there.
func (o *output) commit(ctx context.Context, part sdk.Part, receipts []receipt) error {
	if o.Append {
		return o.ofRun(firstRun(receipts)).commit(ctx, part, receipts)
	}
	commit := o.commitStream
	if o.bounded {
		commit = o.commitBounded
	}
	if err := commit(ctx, part, receipts); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("rows that were prepared are missing; every worker must see the same folder %s, and a job that goes back to a savepoint needs a new one: %w", o.dir, err)
	} else if err != nil {
		return err
	}
	for _, r := range receipts {
		if err := o.system.Remove(o.path(r.Piece)); err != nil {
			return err
		}
	}
	return nil
}

func (o *output) commitBounded(ctx context.Context, part sdk.Part, receipts []receipt) error {
	shards := o.plan(part, "", receipts)
	err := o.writeShards(ctx, shards, func() error { return o.removeStale(part, shards, nil) })
	if errors.Is(err, fs.ErrNotExist) && o.holds(shards, receipts) {
		return nil
	}
	return err
}

// writeShards calls makeRoom once all the drafts are complete, and then renames them.
func (o *output) writeShards(ctx context.Context, shards []*shard, makeRoom func() error) error {
	err := o.writeDrafts(ctx, shards)
	if err == nil {
		err = makeRoom()
	}
	if err == nil {
		err = o.publish(shards)
	}
	if err != nil {
		for _, s := range shards {
			_ = o.system.Remove(o.path(s.draft)) // What is left is hidden, and discard tries again.
		}
	}
	return err
}

func (o *output) plan(part sdk.Part, extra string, receipts []receipt) []*shard {
	drafts := o.newPieceName("empty")
	if len(receipts) > 0 {
		drafts = receipts[0].Piece + rand.Text()[:8]
	}
	// After an upgrade a part can have rows with other columns, which get files of their own.
	var headers []string
	for _, r := range receipts {
		headers = append(headers, r.Header)
	}
	slices.Sort(headers)
	headers = slices.Compact(headers)
	var all []*shard
	byLabel := map[string][]*shard{}
	shardsOf := func(window sdk.Window, header string) []*shard {
		part.Window = window
		label := o.label(part) + layoutLabel(slices.Index(headers, header)) + extra
		if byLabel[label] == nil {
			for i := range o.Shards {
				all = append(all, &shard{name: o.shardName(label, i), draft: fmt.Sprintf("%s.%d", drafts, len(all)), header: header})
			}
			byLabel[label] = all[len(all)-o.Shards:]
		}
		return byLabel[label]
	}
	for _, r := range receipts {
		for _, c := range r.Chunks {
			// A run that is restored may have fewer shards than the one that wrote the piece.
			s := shardsOf(c.Window, r.Header)[c.Shard%o.Shards]
			s.sources = append(s.sources, source{r.Piece, c})
		}
	}
	if len(all) == 0 {
		shardsOf(part.Window, string(o.header))
	}
	return all
}

func (o *output) label(part sdk.Part) string {
	if o.bounded && part.Window.IsGlobal() {
		return ""
	}
	return label(part)
}

func (o *output) writeDrafts(ctx context.Context, shards []*shard) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, s := range shards {
		group.Go(func() error { return o.writeDraft(ctx, s) })
	}
	return group.Wait()
}

func (o *output) writeDraft(ctx context.Context, s *shard) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	file, err := o.system.Create(o.path(s.draft))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	buffered := bufio.NewWriterSize(file, scanBufferBytes)
	text, err := compress(buffered, o.Compression)
	if err != nil {
		return err
	}
	_, err = io.WriteString(text, s.header)
	buffer := make([]byte, scanBufferBytes)
	for i := 0; i < len(s.sources) && err == nil; i++ {
		err = errors.Join(ctx.Err(), o.copyChunk(text, s.sources[i], buffer))
	}
	if err := errors.Join(err, text.Close()); err != nil {
		return err
	}
	return errors.Join(buffered.Flush(), file.Sync())
}

func (o *output) copyChunk(to io.Writer, from source, buffer []byte) error {
	piece, err := o.system.Open(o.path(from.piece))
	if err != nil {
		return err
	}
	defer piece.Close() //nolint:errcheck // It was only read.
	if _, err := piece.Seek(from.Offset, io.SeekStart); err != nil {
		return err
	}
	n, err := io.CopyBuffer(to, io.LimitReader(piece, from.Length), buffer)
	if err == nil && n < from.Length {
		err = fmt.Errorf("%s is cut short", o.path(from.piece))
	}
	return err
}

// removeStale removes an earlier run's shards and those named by also, so that old and new rows are
// never seen together. A lone shard replaces its namesake in one step.
func (o *output) removeStale(part sdk.Part, shards []*shard, also []string) error {
	stale, err := o.staleShards(part)
	if err != nil {
		return err
	}
	for _, name := range slices.Concat(stale, also) {
		if name == shards[0].name {
			continue
		}
		if err := o.system.Remove(o.path(name)); err != nil {
			return err
		}
	}
	return nil
}

func (o *output) publish(shards []*shard) error {
	for _, s := range shards {
		if err := o.system.Rename(o.path(s.draft), o.path(s.name)); err != nil {
			return err
		}
	}
	return o.system.SyncDir(o.dir)
}

// staleShards returns what a part replaces: all the shards under the prefix if the input is bounded.
// A stream keeps other parts, since it may be carrying on the run that wrote them.
func (o *output) staleShards(part sdk.Part) ([]string, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.bounded || o.earlier == nil {
		names, err := o.system.List(o.dir)
		if err != nil {
			return nil, err
		}
		pattern, err := o.shardPattern()
		if err != nil {
			return nil, err
		}
		names = slices.DeleteFunc(names, func(name string) bool { return !pattern.MatchString(name) })
		if o.bounded {
			return names, nil
		}
		o.earlier = map[string][]string{}
		for _, name := range names {
			label := pattern.FindStringSubmatch(name)[1]
			o.earlier[label] = append(o.earlier[label], name)
		}
	}
	return o.earlier[label(part)], nil
}

// holds reports whether the shards exist with just the rows of the receipts. That tells a repeated
// commit from one whose pieces are lost while an earlier run's files have the same names.
func (o *output) holds(shards []*shard, receipts []receipt) bool {
	var want, got digest
	for _, r := range receipts {
		want.Sum += r.Digest.Sum
	}
	for _, s := range shards {
		_, _ = want.Write([]byte(s.header))
		if err := copyPlain(o.system, o.path(s.name), func(plain io.Reader) error {
			_, err := io.Copy(&got, plain)
			return err
		}); err != nil {
			return false
		}
	}
	return got == want
}

func (o *output) discard(_ context.Context, runID string) error {
	names, err := o.system.List(o.dir)
	manifests, failed := o.ofRun(runID).manifestsAmong(names)
	err = errors.Join(err, failed)
	for _, name := range manifests {
		err = errors.Join(err, o.system.Remove(o.path(name)))
	}
	for _, name := range names {
		if strings.HasPrefix(name, o.piecePrefix(runID)) {
			err = errors.Join(err, o.system.Remove(o.path(name)))
		}
	}
	return err
}
