package files

import (
	"context"
	"fmt"
	"hash/fnv"
	"os"
	"slices"
	"sync"

	"github.com/penstock-go/penstock/sdk"
)

// maxReplayedOpen bounds the files that are read at once. Where more cover the same time, the rows of the first wait in state.
const maxReplayedOpen = 64

// allFiles is the split that reads the files one after the other. Any other split is one file, named by a hash.
const allFiles = 0

// replayer makes the splits of a replay.
type replayer[T any] struct {
	*input[T]
	patterns []string

	mu sync.Mutex
	// inTurn says that there is one split, allFiles. That is so without event times to merge the files by, and for a job
	// that began in format version 1, whose position means that all earlier files have been read.
	inTurn bool
	listed map[int]split
}

func (in *input[T]) replay(patterns []string, timed bool) sdk.Source[int, position, T] {
	stored := !slices.ContainsFunc(patterns, isPipe)
	r := &replayer[T]{input: in, patterns: patterns, inTurn: !timed || !stored}
	return sdk.Source[int, position, T]{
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

func (r *replayer[T]) resume(id int, _ position) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.inTurn = r.inTurn || id == allFiles
}

func (r *replayer[T]) list(ctx context.Context) ([]int, error) {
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
		hash := fnv.New64a()
		_, _ = hash.Write([]byte(file.Name)) // It never fails.
		ids[i] = int(hash.Sum64()>>1 | 1)
		if other, taken := r.listed[ids[i]]; taken {
			return nil, fmt.Errorf("the names %s and %s have the same hash; rename one", other.Name, file.Name)
		}
		r.listed[ids[i]] = file
	}
	return ids, nil
}

func (r *replayer[T]) openFiles(ctx context.Context, id int, from position) (sdk.Reader[position, T], error) {
	if id == allFiles {
		files, err := r.wholeFiles(ctx, r.patterns)
		if err != nil {
			return nil, err
		}
		return r.newReader(files, from)
	}
	r.mu.Lock()
	file, listed := r.listed[id]
	r.mu.Unlock()
	if !listed {
		return nil, errGone(from)
	}
	return r.newReader([]split{file}, from)
}
