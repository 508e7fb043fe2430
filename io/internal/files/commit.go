package files

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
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
	// folderPrefix is that of the first partition column, if there is one.
	folderPrefix string
	// appended says that this is one run of an output that appends.
	appended bool
	// container, if set, applies innerCompression itself.
	container        Container
	innerCompression string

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
	// name starts with folder.
	folder, name, draft, header string
	sources                     []stretch
}

func shardNames(shards []*shard) (names []string) {
	for _, s := range shards {
		names = append(names, s.name)
	}
	return names
}

type stretch struct {
	piece string
	chunk
}

// add joins chunks that follow each other, since each source is a request to a store.
func (s *shard) add(next stretch) {
	if n := len(s.sources) - 1; n >= 0 && s.sources[n].piece == next.piece && s.sources[n].Offset+s.sources[n].Length == next.Offset {
		s.sources[n].Length += next.Length
	} else {
		s.sources = append(s.sources, next)
	}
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
		if err := o.system.Remove(ctx, o.path(r.Piece)); err != nil {
			return err
		}
	}
	return nil
}

func (o *output) commitBounded(ctx context.Context, part sdk.Part, receipts []receipt) error {
	shards := o.plan(part, "", receipts)
	err := o.writeShards(ctx, shards, func() error {
		names, byLabel, err := o.list(ctx)
		if err != nil {
			return err
		}
		if err := o.removeStale(ctx, shards, allOf(byLabel)); err != nil {
			return err
		}
		return o.unmark(ctx, names, shards)
	})
	if errors.Is(err, fs.ErrNotExist) {
		if _, byLabel, err := o.list(ctx); err != nil {
			return err
		} else if held, err := o.holds(ctx, allOf(byLabel), shards, receipts); held || err != nil {
			return err
		}
	}
	return err
}

// writeShards calls makeRoom once all the drafts are complete, and then renames them.
func (o *output) writeShards(ctx context.Context, shards []*shard, makeRoom func() error) error {
	err := forEach(ctx, runtime.GOMAXPROCS(0), shards, o.writeDraft)
	if err == nil {
		err = makeRoom()
	}
	if err == nil {
		err = o.publish(ctx, shards)
	}
	if err != nil {
		for _, s := range shards {
			_ = o.system.Remove(ctx, o.path(s.draft)) // What is left is hidden, and discard tries again.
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
	// Each set of files has the sources of each of its shards.
	type set struct{ folder, label, header string }
	var sets []set
	sources := map[set][][]stretch{}
	sourcesOf := func(window sdk.Window, folder, header string) [][]stretch {
		part.Window = window
		key := set{folder, o.label(part) + layoutLabel(slices.Index(headers, header)) + extra, header}
		if sources[key] == nil {
			sets, sources[key] = append(sets, key), make([][]stretch, o.Shards)
		}
		return sources[key]
	}
	for _, r := range receipts {
		for i, c := range r.Chunks {
			// A run that is restored may have fewer shards than the one that wrote the piece.
			to := &sourcesOf(c.Window, r.setOf(i).folder, r.Header)[c.Shard%o.Shards]
			*to = append(*to, stretch{r.Piece, c})
		}
	}
	if len(sets) == 0 && o.folderPrefix == "" {
		sourcesOf(part.Window, "", string(o.header))
	}
	var all []*shard
	for _, key := range sets {
		files := o.roll(sources[key], key.header)
		for i, file := range files {
			s := &shard{folder: key.folder, name: key.folder + o.shardName(key.label, i, len(files)), draft: fmt.Sprintf("%s.%d", drafts, len(all)), header: key.header}
			for _, next := range file {
				s.add(next)
			}
			all = append(all, s)
		}
	}
	return all
}

// maxRequests bounds the files that are published or removed at once.
const maxRequests = 16

// forEach calls do for several items at a time, and for no more after an error.
func forEach[T any](ctx context.Context, limit int, items []T, do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	for _, item := range items {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return do(ctx, item)
		})
	}
	return group.Wait()
}

// removeStale removes the files that shards replace, so that old and new rows are never seen together.
// A lone shard replaces its namesake in one step.
func (o *output) removeStale(ctx context.Context, shards []*shard, stale []string) error {
	stale = slices.DeleteFunc(stale, func(name string) bool { return len(shards) == 1 && name == shards[0].name })
	err := forEach(ctx, maxRequests, stale, func(ctx context.Context, name string) error { return o.system.Remove(ctx, o.path(name)) })
	if err != nil {
		return err
	}
	o.removeEmptyFolders(stale)
	return nil
}

// publish renames the shards of each folder in order, as a reader of changes needs them.
func (o *output) publish(ctx context.Context, shards []*shard) error {
	byFolder, above := map[string][]*shard{}, map[string]bool{}
	for _, s := range shards {
		byFolder[s.folder] = append(byFolder[s.folder], s)
		for dir := path.Clean(s.folder); dir != "."; above[dir] = true {
			dir = path.Dir(dir)
		}
	}
	folders := slices.Sorted(maps.Keys(byFolder))
	if err := errors.Join(o.checkFoldersApart(folders), o.mark(ctx, shards)); err != nil {
		return err
	}
	err := forEach(ctx, maxRequests, folders, func(ctx context.Context, folder string) error {
		for _, s := range byFolder[folder] {
			if err := o.system.Rename(ctx, o.path(s.draft), o.path(s.name)); err != nil {
				return err
			}
		}
		return o.system.SyncDir(o.path(folder))
	})
	if err != nil {
		return err
	}
	return forEach(ctx, maxRequests, slices.Collect(maps.Keys(above)), func(_ context.Context, dir string) error { return o.system.SyncDir(o.path(dir)) })
}

// list returns all the names in the output's folders and, by label, those of its shards.
func (o *output) list(ctx context.Context) (names []string, byLabel map[string][]string, _ error) {
	names, err := o.listAll(ctx)
	pattern, failed := o.shardPattern()
	if err := errors.Join(err, failed); err != nil {
		return nil, nil, err
	}
	byLabel = map[string][]string{}
	for _, name := range names {
		if match := pattern.FindStringSubmatch(path.Base(name)); match != nil {
			byLabel[match[1]] = append(byLabel[match[1]], name)
		}
	}
	return names, byLabel, nil
}

func allOf(byLabel map[string][]string) []string {
	return slices.Concat(slices.Collect(maps.Values(byLabel))...)
}

// earlierShards returns what a part of a stream replaces. It keeps other parts, since it may be carrying on the run that wrote them.
func (o *output) earlierShards(ctx context.Context, part sdk.Part) (_ []string, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.earlier == nil {
		_, o.earlier, err = o.list(ctx)
	}
	label, dated := o.label(part), o.labelWith(dateLabel, part)
	if label == dated {
		return o.earlier[label], err
	}
	return slices.Concat(o.earlier[label], o.earlier[dated]), err
}

func (o *output) discard(ctx context.Context, runID string) error {
	names, err := o.system.List(ctx, o.dir)
	manifests, failed := o.ofRun(runID).manifestsAmong(names)
	err = errors.Join(err, failed)
	for _, name := range manifests {
		err = errors.Join(err, o.system.Remove(ctx, o.path(name)))
	}
	for _, name := range names {
		if strings.HasPrefix(name, o.piecePrefix(runID)) {
			err = errors.Join(err, o.system.Remove(ctx, o.path(name)))
		}
	}
	return err
}
