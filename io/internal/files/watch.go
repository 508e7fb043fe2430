package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/penstock-go/penstock/io/internal/untyped"
	"github.com/penstock-go/penstock/sdk"
)

// maxWatchedOpen bounds the files of a watched folder that are read at once.
const maxWatchedOpen = 8

// watchMemory is how long a file that has gone is remembered, as it is by the source.
const watchMemory = time.Hour

// watcher lists the files that look finished, each once, whatever names it goes through.
type watcher struct {
	patterns []string
	quiet    time.Duration
	finder   *finder
	// lenient says that changes to a file that has been taken are passed over.
	lenient bool
	// These are the methods of the input, which knows the format.
	sampleOf     func(ctx context.Context, file trace, like sample) (sample, error)
	noRowsBefore func(ctx context.Context, name string, end int64) bool

	mu sync.Mutex
	// taken has the files that were listed or restored, by their splits.
	taken map[string]*sighting
	// heldAt is when a listing last began to hold the watermark for files that were settling.
	heldAt time.Time
	// started is when the first listing began, and listed says that there has been one since the last resume.
	started time.Time
	listed  bool
}

func (in *input) newWatcher(patterns []string) *watcher {
	return &watcher{
		patterns: patterns, quiet: *in.Watch, finder: &in.finder, lenient: in.IgnoreChanges,
		sampleOf: in.sampleOf, noRowsBefore: in.noRowsBefore, taken: map[string]*sighting{},
	}
}

func (in *input) watch(patterns []string) sdk.Source[string, position, untyped.Record] {
	w, maxOpen := in.newWatcher(patterns), maxWatchedOpen
	if in.InOrder {
		maxOpen = 1
	}
	open := func(ctx context.Context, file trace, from position) (sdk.Reader[position, untyped.Record], error) {
		if file.gone {
			return nil, in.advise(fmt.Errorf("%s: %w", file.name, ErrReplaced))
		}
		return in.openSplit(ctx, split{Name: file.name, End: endOfFile, Rank: file.rank, Version: file.edition.String()}, from)
	}
	return sdk.Source[string, position, untyped.Record]{
		Unbounded: true, Rediscover: *in.Watch, MaxOpen: maxOpen, Splits: w.list, Resume: w.resume,
		// Only a task that knows of every file can tell that one has been renamed.
		Spread: maxOpen > 1,
		Open: func(ctx context.Context, split string, from position) (sdk.Reader[position, untyped.Record], error) {
			file := w.latest(split)
			if file.split != split { // It is a note.
				return noRows{}, nil
			}
			reader, err := open(ctx, file, from)
			if !file.gone && errors.Is(err, ErrReplaced) {
				// It may have been moved since the last listing.
				if _, err := w.list(ctx); err != nil && !errors.Is(err, sdk.ErrMoreSplits) {
					return nil, err
				}
				reader, err = open(ctx, w.latest(split), from)
			}
			if in.passesOver(err) {
				return noRows{}, nil
			}
			return reader, err
		},
	}
}

// noRowsBefore reports whether a file has at most a header or skipped lines before the end of a [sample].
func (in *input) noRowsBefore(ctx context.Context, name string, end int64) bool {
	if in.binary {
		return end == 0
	}
	c, err := in.openCursor(ctx, split{Name: name, End: end})
	if err != nil {
		return false
	}
	defer c.Close() //nolint:errcheck // It was only read.
	_, err = c.next()
	return atEnd(err)
}

// latest returns what is known of the file of a split. It waits for a listing that is under way.
func (w *watcher) latest(split string) trace {
	w.mu.Lock()
	defer w.mu.Unlock()
	if s := w.taken[split]; s != nil {
		return s.trace
	}
	was := parseTrace(split)
	return trace{name: was.name, split: was.split, gone: true}
}

// resume takes a split of a checkpoint. The checkpoint counts, and not what this process has listed before.
func (w *watcher) resume(split string, _ position) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.listed {
		maps.DeleteFunc(w.taken, func(_ string, s *sighting) bool { return !s.restored })
		w.listed = false
	}
	saved := &sighting{trace: parseTrace(split), at: time.Now(), restored: true}
	if known := w.taken[saved.split]; known == nil || known.serial < saved.serial {
		w.taken[saved.split] = saved
	}
}

func (w *watcher) list(ctx context.Context) (splits []string, _ error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	began := time.Now()
	w.started, w.listed = cmp.Or(w.started, began), true
	all, err := w.candidates(ctx, began)
	if err != nil {
		return nil, err
	}
	for _, s := range w.taken {
		s.present = false
	}
	unknown, err := w.recognize(ctx, slices.Clone(all))
	if err != nil {
		return nil, err
	}
	took := len(unknown) > 0 && w.take(all)
	settling := false
	for _, c := range all {
		settling = settling || c.settling && c.trace.size > 0 && (c.is == nil || c.is.stamp != c.trace.stamp)
		if c.is != nil {
			c.is.at, splits = began, append(splits, c.is.split)
		}
	}
	// The rows of a file that is missed may be in one that is settling, which can only be looked into later.
	awaited := slices.ContainsFunc(unknown, func(c *candidate) bool { return c.settling && c.trace.size > 0 })
	for split, s := range w.taken {
		if s.present {
			s.missed = time.Time{}
		} else {
			s.missed = cmp.Or(s.missed, began)
		}
		if !s.present && !s.gone && (!awaited || began.Sub(s.missed) >= 2*w.quiet) {
			s.gone, s.serial = true, s.serial+1
		}
		// A pattern that names one file would fail if that were unknown and missing.
		named := func(pattern string) bool { return filepath.Clean(pattern) == s.name }
		if began.Sub(s.at) > watchMemory && (!slices.ContainsFunc(w.patterns, named) || slices.ContainsFunc(all, func(c *candidate) bool { return c.name == s.name })) {
			delete(w.taken, split)
		} else if s.serial > 0 {
			splits = append(splits, s.String())
		}
	}
	// The wait of the first interval is apart from the others, so that one of those can follow it for a file that came just after the start.
	if settling && (began.Sub(w.started) < w.quiet || w.holds(took)) {
		return splits, sdk.ErrMoreSplits
	}
	return splits, nil
}

// take takes the candidates that are new and finished, and reports whether there were any. A file's rank is its time of
// modification. Files of the same time count on from there, in the order of the list and after those that have gone.
func (w *watcher) take(all []*candidate) (took bool) {
	ranks, births := map[int64]int64{}, map[uint64]*sighting{}
	for _, s := range w.taken {
		if !s.present {
			ranks[s.modified] = max(ranks[s.modified], s.rank-s.modified+1)
		}
		if s.birth != 0 {
			births[s.birth] = s
		}
	}
	for _, c := range all {
		// A second link to a file is not another file.
		if former := births[c.trace.birth]; c.is == nil && !c.settling && (former == nil || !former.present) {
			if former != nil { // It has been overwritten, so what it had cannot come back.
				former.birth, former.serial = 0, former.serial+1
			}
			c.trace.rank = c.trace.modified + ranks[c.trace.modified]
			c.trace.split = c.trace.String()
			c.is, took = &sighting{trace: c.trace, present: true}, true
			w.taken[c.is.split] = c.is
			if c.is.birth != 0 {
				births[c.is.birth] = c.is
			}
		}
		if c.is != nil {
			ranks[c.is.modified] = max(ranks[c.is.modified], c.is.rank-c.is.modified+1)
		}
	}
	return took
}

// holds reports whether the watermark is to wait for files that are settling. It waits as long as that takes from the
// taking of a file, so files that came together are merged. It then goes on for as long, since in a busy folder one is always settling.
func (w *watcher) holds(took bool) bool {
	if took && time.Since(w.heldAt) >= 2*w.quiet {
		w.heldAt = time.Now()
	}
	return time.Since(w.heldAt) < w.quiet
}

func (w *watcher) candidates(ctx context.Context, now time.Time) (all []*candidate, _ error) {
	var files []found
	for _, pattern := range w.patterns {
		matches, err := w.finder.match(ctx, pattern, false)
		// A pattern may name one file, which is free to go once it is taken.
		was := func(split string) bool {
			return slices.Contains([]string{w.taken[split].name, parseTrace(split).name}, filepath.Clean(pattern))
		}
		if err != nil && (!errors.Is(err, fs.ErrNotExist) || !slices.ContainsFunc(slices.Collect(maps.Keys(w.taken)), was)) {
			return nil, err
		}
		files = append(files, matches...)
	}
	for _, file := range distinct(slices.DeleteFunc(files, func(file found) bool { return isTemporary(file.name) })) {
		if file.info == nil {
			if _, err := w.finder.stat(ctx, file.name); unlessMissing(err) != nil {
				return nil, err
			}
			continue
		}
		if err := w.finder.refuse(file.name); err != nil {
			return nil, err
		}
		size, modified := file.info.Size(), file.info.ModTime()
		all = append(all, &candidate{
			found: file, settling: size == 0 || now.Sub(modified).Abs() < w.quiet,
			trace: trace{name: file.name, edition: edition{size: size, stamp: stampOf(file.info)}, modified: modified.UnixNano()},
		})
	}
	return all, nil
}

func isTemporary(name string) bool {
	base := filepath.Base(name)
	switch strings.ToLower(filepath.Ext(base)) {
	case ".tmp", ".temp", ".part", ".partial", ".crdownload", ".swp":
		return true
	}
	return strings.HasPrefix(base, "~$") || strings.HasSuffix(base, "~")
}
