package files

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/penstock-go/penstock/io/internal/untyped"
	"github.com/penstock-go/penstock/sdk"
)

// maxReplayedOpen bounds the files that are read at once. Where more cover the same time, the rows of the first wait in state.
const maxReplayedOpen = 64

// allFiles is the split that reads the files one after the other. Any other split is one file, named by a hash.
const allFiles = 0

// replayer makes the splits of a replay.
type replayer struct {
	*input
	patterns []string

	mu sync.Mutex
	// inTurn says that there is one split, allFiles. That is so without event times to merge the files by, and for a job
	// that began in format version 1, whose position means that all earlier files have been read.
	inTurn bool
	listed map[int]split
	// begun has the positions of a checkpoint.
	begun map[int]position
	// removed counts those whose files have gone, so that the others keep their ranks.
	removed int64
}

func (in *input) replay(patterns []string, timed bool) sdk.Source[int, position, untyped.Record] {
	stored := !slices.ContainsFunc(patterns, isPipe)
	r := &replayer{input: in, patterns: patterns, inTurn: !timed || !stored, begun: map[int]position{}}
	return sdk.Source[int, position, untyped.Record]{
		Unbounded: true, Finite: true, Stored: stored, Pace: in.pace(), MaxOpen: maxReplayedOpen,
		Splits: r.list, Open: r.openFiles, Resume: r.resume,
		// Only files that one task reads can be kept level in time.
		ShareBy: func(int) int { return allFiles },
	}
}

// isPipe reports whether a pattern names what can be read only once, and may be live.
func isPipe(pattern string) bool {
	info, err := os.Stat(pattern)
	return isOfProcess(pattern) || err == nil && !info.IsDir() && !info.Mode().IsRegular()
}

func (r *replayer) resume(id int, at position) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.inTurn, r.begun[id] = r.inTurn || id == allFiles, at
}

func (r *replayer) list(ctx context.Context) ([]int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.inTurn {
		return []int{allFiles}, nil
	}
	files, err := r.wholeFiles(ctx, r.patterns)
	if err != nil {
		return nil, err
	}
	ids := make([]int, len(files))
	r.listed = make(map[int]split, len(files))
	for i, file := range files {
		ids[i] = int(hashOf(file.Name)>>1 | 1)
		if other, taken := r.listed[ids[i]]; taken {
			return nil, fmt.Errorf("the names %s and %s have the same hash; rename one", other.Name, file.Name)
		}
		r.listed[ids[i]] = file
	}
	// A file that has been read is not opened again, so only here can it show that the others are of a later version.
	goneBytes, goneNames := map[edition]string{}, map[string]string{}
	r.removed = 0
	for id, at := range r.begun {
		if _, listed := r.listed[id]; !listed {
			was, _ := parseEdition(at.Version)
			r.removed, goneBytes[was.content()], goneNames[plainName(at.Name)] = r.removed+1, at.Name, at.Name
		} else if _, err := r.peek(ctx, at.Name, at.Version); err != nil {
			return nil, r.advise(err)
		}
	}
	for i, id := range ids {
		if _, begun := r.begun[id]; begun || r.removed == 0 {
			continue
		}
		file, err := r.peek(ctx, files[i].Name, "")
		if err != nil {
			return nil, err
		}
		if was := cmp.Or(goneBytes[file.content()], goneNames[plainName(file.name)]); was != "" && file.size > 0 {
			return nil, fmt.Errorf("%s seems to have been moved to %s, whose rows would be read again; move it back, or %s", was, file.name, startAnewHint)
		}
	}
	return ids, nil
}

func (r *replayer) openFiles(ctx context.Context, id int, from position) (_ sdk.Reader[position, untyped.Record], err error) {
	if id == allFiles {
		var mark bookmark
		if from.Name != "" {
			mark = parseBookmark(from.Name, from.Version)
		}
		all := &serialReader{in: r.input, offset: from.Offset}
		all.sequence, err = r.sequenceAt(ctx, r.patterns, mark)
		return all, r.advise(err)
	}
	r.mu.Lock()
	file, listed := r.listed[id]
	file.Rank += r.removed
	r.mu.Unlock()
	if !listed {
		return nil, r.advise(fmt.Errorf("%s: %w", from.Name, ErrReplaced))
	}
	return r.openSplit(ctx, file, from)
}

// serialReader reads files one after the other.
type serialReader struct {
	*sequence
	in     *input
	offset int64
	// file is nil between files.
	file sdk.Reader[position, untyped.Record]
}

func (r *serialReader) Read(ctx context.Context, fetch *untyped.Fetch) (err error) {
	if len(r.files) == 0 {
		return io.EOF
	}
	if r.file == nil {
		if r.file, err = r.in.openSplit(ctx, r.current(), position{r.name, r.offset, r.version}); err != nil {
			return err
		}
	}
	err = r.file.Read(ctx, fetch)
	at := r.file.Position()
	r.offset, r.version = at.Offset, at.Version
	if !atEnd(err) || !r.next() {
		return err
	}
	r.offset = 0
	return r.Close()
}

func (r *serialReader) Position() position { return position{r.name, r.offset, r.String()} }

func (r *serialReader) Close() (err error) {
	if r.file != nil {
		err, r.file = r.file.Close(), nil
	}
	return err
}
