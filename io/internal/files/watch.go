package files

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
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

	mu sync.Mutex
	// taken has the names that were listed, as they were last seen.
	taken map[string]sighting
	// targets has their real paths, so that a link made later does not bring a file back.
	targets map[string]bool
	// heldAt is when a listing last began to hold the watermark for files that were settling.
	heldAt time.Time
}

type sighting struct {
	version
	realPath string
	at       time.Time
}

// watchMemory is how long a file that has gone is remembered, as it is by the source.
const watchMemory = time.Hour

type version struct {
	size, modified int64
	object         string
}

func newWatcher(patterns []string, quiet time.Duration, finder *finder) *watcher {
	return &watcher{patterns: patterns, quiet: quiet, finder: finder, taken: map[string]sighting{}, targets: map[string]bool{}}
}

func (w *watcher) list(ctx context.Context) ([]string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	candidates, err := w.candidates(ctx)
	if err != nil {
		return nil, err
	}
	var finished []string
	settling := false
	for _, file := range candidates {
		info, err := file.info, error(nil)
		if info == nil {
			info, err = w.finder.stat(ctx, file.name)
		}
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err := errors.Join(err, refuseUnreadable(file.name)); err != nil {
			return nil, err
		}
		now := version{info.Size(), info.ModTime().UnixNano(), versionOf(info)}
		switch before, listed := w.taken[file.name]; {
		case !listed && (w.targets[file.realPath] || info.Size() == 0):
			continue
		case !listed && time.Since(info.ModTime()).Abs() < w.quiet:
			settling = true
			continue
		case !listed:
			w.targets[file.realPath] = true
		case before.version != now:
			slog.Warn("a watched file changed after it was taken, and is not read again; write each file under a temporary name and rename it to a new one", "file", file.name)
		}
		w.taken[file.name], finished = sighting{now, file.realPath, time.Now()}, append(finished, file.name)
	}
	for name, last := range w.taken {
		// A pattern that names one file would fail if that were unknown and missing.
		if time.Since(last.at) > watchMemory && !slices.ContainsFunc(w.patterns, func(pattern string) bool { return filepath.Clean(pattern) == name }) {
			delete(w.taken, name)
			delete(w.targets, last.realPath)
		}
	}
	if settling && w.holds() {
		return finished, sdk.ErrMoreSplits
	}
	return finished, nil
}

// holds reports whether the watermark is to wait for files that are settling. It waits as long as that takes, so files that
// came together are merged. It then goes on for as long, since in a busy folder there is always such a file.
func (w *watcher) holds() bool {
	if time.Since(w.heldAt) >= 2*w.quiet {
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
