package files

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/penstock-go/penstock/sdk"
)

// watcher lists the files that look finished.
type watcher struct {
	patterns []string
	quiet    time.Duration
	finder   *finder
	// lenient says that changes to a file that has been taken are passed over.
	lenient bool

	mu sync.Mutex
	// taken has the names that were listed or restored, as they were last seen.
	taken map[string]*sighting
	// targets has their real paths, so that a link made later does not bring a file back.
	targets map[string]bool
	// heldAt is when a listing last began to hold the watermark for files that were settling.
	heldAt time.Time
	// started is when the first listing began.
	started time.Time
}

type sighting struct {
	// split is the edition that was taken. Its content may be unknown, so content is kept beside it.
	split   edition
	content string
	// version is zero until a restored file has been seen.
	version  version
	realPath string
	at       time.Time
	// gone says that a listing has missed the file, so that the next of its name is another.
	gone bool
	// restored says that split is from a checkpoint, and not from a listing.
	restored bool
}

// watchMemory is how long a file that has gone is remembered, as it is by the source.
const watchMemory = time.Hour

type version struct {
	size, modified int64
	object         string
}

func newWatcher(patterns []string, quiet time.Duration, finder *finder) *watcher {
	return &watcher{patterns: patterns, quiet: quiet, finder: finder, taken: map[string]*sighting{}, targets: map[string]bool{}}
}

// resume takes a split of a checkpoint. Of several with one name, the latest is the one that may still be there.
func (w *watcher) resume(split string, _ position) {
	w.mu.Lock()
	defer w.mu.Unlock()
	saved := editionOf(split)
	known := w.taken[saved.name]
	if known == nil || !known.restored || known.split.modified < saved.modified || known.split.modified == saved.modified && saved.content == gone {
		w.taken[saved.name] = &sighting{split: saved, content: saved.content, at: time.Now(), gone: saved.content == gone, restored: true}
	}
}

func (w *watcher) list(ctx context.Context) ([]string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	began := time.Now()
	candidates, err := w.candidates(ctx)
	if err != nil {
		return nil, err
	}
	var splits []string
	settling, took := false, false
	if w.started.IsZero() {
		w.started = began
	}
	for _, file := range candidates {
		before := w.taken[file.name]
		seen, fresh, err := w.look(ctx, file)
		if err := unlessMissing(err); err != nil {
			return nil, err
		}
		settling = settling || fresh
		if seen != nil {
			splits, took = append(splits, seen.split.split()), took || seen != before
		}
	}
	for name, last := range w.taken {
		last.gone = last.at.Before(began)
		if last.gone {
			splits = append(splits, edition{name, gone, last.split.modified}.split())
		}
		// A pattern that names one file would fail if that were unknown and missing.
		if time.Since(last.at) > watchMemory && !slices.ContainsFunc(w.patterns, func(pattern string) bool { return filepath.Clean(pattern) == name }) {
			delete(w.taken, name)
			delete(w.targets, last.realPath)
		}
	}
	// The wait of the first interval is apart from the others, so that one of those can follow it for a file that came just after the start.
	if settling && (began.Sub(w.started) < w.quiet || w.holds(took)) {
		return splits, sdk.ErrMoreSplits
	}
	return splits, nil
}

// look returns a file that is to be listed, or nil and whether that is because it is still settling.
func (w *watcher) look(ctx context.Context, file found) (_ *sighting, settling bool, err error) {
	info := file.info
	if info == nil {
		if info, err = w.finder.stat(ctx, file.name); err != nil {
			return nil, false, err
		}
	}
	if err := refuseUnreadable(file.name); err != nil {
		return nil, false, err
	}
	now, seen := version{info.Size(), info.ModTime().UnixNano(), versionOf(info)}, w.taken[file.name]
	isNew := seen == nil || seen.gone && seen.version != now
	switch {
	case isNew && (seen == nil && w.targets[file.realPath] || info.Size() == 0):
		return nil, false, nil
	case isNew && time.Since(info.ModTime()).Abs() < w.quiet:
		return nil, true, nil
	case isNew || seen.version != now:
		content, err := contentOf(ctx, file.name, info)
		switch {
		case err != nil:
			return nil, false, err
		case isNew:
			seen = &sighting{split: edition{file.name, content, now.modified}}
		case seen.content != "" && seen.content != content && !w.lenient:
			return nil, false, fmt.Errorf("the watched file %s has changed since it was taken, and its new rows would be lost; give them a file with a "+
				"new name and remove this one, and write each file under a name that ends in .tmp until it is complete; %s", file.name, ignoreChangesHint)
		}
		seen.content = content
	}
	seen.version, seen.realPath, seen.at = now, file.realPath, time.Now()
	w.taken[file.name], w.targets[file.realPath] = seen, true
	return seen, false, nil
}

// stillHas reports whether an edition can be read from the file that now has its name. begun says that a part of it has been read.
// If its rows are lost and changes are not to be ignored, there is an error too.
func (w *watcher) stillHas(ctx context.Context, file edition, info fs.FileInfo, begun bool) (bool, error) {
	content, err := contentOf(ctx, file.name, info)
	if err != nil {
		return unlessMissing(err) == nil, unlessMissing(err) // The reader tells of a file that is gone.
	}
	// A file that follows one that has gone is listed as an edition of its own, and would be read twice.
	followed := info.ModTime().UnixNano() != file.modified && w.hasMissed(file)
	switch changed := content != file.content; {
	case w.lenient:
		return !followed && (!changed || !begun), nil // The position means nothing in other bytes.
	case followed || changed:
		return false, fmt.Errorf("the watched file %s was replaced before all its rows were read; put it back as it was, with its "+
			"time of modification, or, %s", file.name, ignoreChangesHint)
	}
	return true, nil
}

// hasMissed reports whether a listing has found an edition gone. It waits for one that is under way.
func (w *watcher) hasMissed(file edition) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	seen := w.taken[file.name]
	return seen != nil && (seen.gone || seen.split != file)
}

const ignoreChangesHint = "to go on without those rows, use fileio.IgnoreChanges (in SQL, 'source.ignore-changes' = 'true')"

// holds reports whether the watermark is to wait for files that are settling. It waits as long as that takes from the
// taking of a file, so files that came together are merged. It then goes on for as long, since in a busy folder one is always settling.
func (w *watcher) holds(took bool) bool {
	if took && time.Since(w.heldAt) >= 2*w.quiet {
		w.heldAt = time.Now()
	}
	return time.Since(w.heldAt) < w.quiet
}

func (w *watcher) candidates(ctx context.Context) ([]found, error) {
	var all []found
	for _, pattern := range w.patterns {
		matches, err := w.finder.match(ctx, pattern)
		// A pattern may name one file, which is free to go once it is taken.
		if _, taken := w.taken[filepath.Clean(pattern)]; taken {
			err = unlessMissing(err)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, matches...)
	}
	return distinct(slices.DeleteFunc(all, func(file found) bool { return isTemporary(file.name) })), nil
}

func isTemporary(name string) bool {
	base := filepath.Base(name)
	switch strings.ToLower(filepath.Ext(base)) {
	case ".tmp", ".temp", ".part", ".partial", ".crdownload", ".swp":
		return true
	}
	return strings.HasPrefix(base, "_") || strings.HasPrefix(base, "~$") || strings.HasSuffix(base, "~")
}
