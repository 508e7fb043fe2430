package timetest

import (
	"context"
	"io"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/testing/proptest"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/window"
)

// folderJob counts in windows the rows of a source whose splits come and go, as watched files do. Unlike
// a real folder, the source tells a test how far each split has been read.
type folderJob struct {
	t     *testing.T
	ctx   context.Context
	state string
	clock *sdktest.Clock
	job   *direct.Job
	// counted has the rows that have reached their windows, and added all rows.
	counted atomic.Int64
	added   int64

	mu    sync.Mutex
	files map[string][]time.Time
	// stalled is a file that does not end.
	stalled string
	reached map[string]place
}

type place struct {
	Row   int
	Ended bool
}

func newFolderJob(t *testing.T) *folderJob {
	return &folderJob{
		t: t, ctx: proptest.Context(t), state: t.TempDir(), clock: sdktest.NewClock(sdktest.Epoch()),
		files: map[string][]time.Time{}, reached: map[string]place{},
	}
}

func (f *folderJob) locked(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
}

type folderReader struct {
	*folderJob
	name string
	at   place
}

func (r *folderReader) Read(_ context.Context, fetch *sdk.Fetch[time.Time]) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	rows := r.files[r.name]
	for ; r.at.Row < len(rows) && !fetch.Full(); r.at.Row++ {
		fetch.Add(rows[r.at.Row])
	}
	switch {
	case r.at.Row < len(rows):
	case r.name == r.stalled:
		fetch.CaughtUp()
	default:
		r.at.Ended = true
		return io.EOF
	}
	return nil
}

func (r *folderReader) Position() place { return r.at }
func (*folderReader) Close() error      { return nil }

func (f *folderJob) start() {
	source := sdk.Source[string, place, time.Time]{
		Unbounded: true, Rediscover: time.Millisecond, MaxOpen: 8,
		Splits: func(context.Context) (names []string, _ error) {
			f.locked(func() { names = slices.Sorted(maps.Keys(f.files)) })
			return names, nil
		},
		Open: func(_ context.Context, name string, from place) (sdk.Reader[place, time.Time], error) {
			return &folderReader{f, name, from}, nil
		},
		Commit: func(_ context.Context, name string, at place) error {
			f.locked(func() { f.reached[name] = at })
			return nil
		},
	}
	var err error
	f.job, err = direct.New(direct.WithClock(f.clock), direct.Checkpoints(f.state, time.Hour)).Start(f.ctx, func(p *sdk.Pipeline) {
		rows := sdk.Read(p, source, sdk.EventTime(time.Time.UTC, 0))
		transforms.Map(transforms.Count(window.Into(rows, window.Fixed(time.Minute))), f.counted.Add)
	})
	if err != nil {
		f.t.Fatal(err)
	}
	f.catchUp()
}

// catchUp returns once a checkpoint has all that there is to read.
func (f *folderJob) catchUp() {
	for behind := true; behind; {
		if err := f.job.Checkpoint(f.ctx); err != nil {
			f.t.Fatal(err)
		}
		behind = false
		f.locked(func() {
			for name, rows := range f.files {
				behind = behind || f.reached[name] != place{len(rows), name != f.stalled}
			}
		})
	}
	f.clock.Advance(0)
}

// add makes a file of n rows, a second apart, and returns its name.
func (f *folderJob) add(first time.Time, n int) (name string) {
	rows := make([]time.Time, n)
	for i := range rows {
		rows[i] = first.Add(time.Duration(i) * time.Second)
	}
	f.locked(func() {
		name = strconv.Itoa(len(f.files))
		f.files[name], f.added = rows, f.added+int64(n)
	})
	return name
}

func (f *folderJob) read(first time.Time, n int) {
	f.add(first, n)
	f.catchUp()
}

func (f *folderJob) end(how func()) {
	how()
	if _, err := f.job.Wait(); err != nil {
		f.t.Fatal(err)
	}
}

func (f *folderJob) restart() {
	f.end(f.job.Stop)
	f.start()
}

func TestAFileWithTheWrongTimeMakesNoOtherLate(t *testing.T) {
	now := sdktest.Epoch()
	past := now.AddDate(-2, 0, 0)
	for name, story := range map[string]func(*folderJob){
		"a restart while the first files are read": func(f *folderJob) {
			f.stalled = f.add(past, 100)
			f.add(past.AddDate(1, 0, 0), 1)
			f.start()
			f.restart()
			f.locked(func() { f.stalled = "" })
			f.catchUp()
			f.read(past.Add(5*time.Minute), 100)
		},
		"a restart when the clock has nearly caught up": func(f *folderJob) {
			f.add(now.Add(-100*time.Second), 100)
			f.add(now.Add(2*time.Hour), 20)
			f.start()
			for i := range 8 {
				if i == 7 {
					f.restart()
				}
				first := f.clock.Now()
				f.clock.Advance(10 * time.Minute)
				f.read(first, 600)
			}
		},
		"a file without rows after a long pause": func(f *folderJob) {
			f.add(now.Add(-100*time.Second), 100)
			f.start()
			f.read(now.Add(2*time.Hour), 1)
			f.clock.Advance(65 * time.Minute)
			f.read(now, 0)
			f.read(now.Add(time.Minute), 100)
		},
		"many rows with the wrong year, at the start and later": func(f *folderJob) {
			f.add(past, 100)
			f.stalled = f.add(past.AddDate(1, 0, 0), 2000)
			f.start()
			f.locked(func() { f.stalled = "" })
			f.catchUp()
			f.read(past.Add(5*time.Minute), 100)
			f.read(past.AddDate(0, 1, 0), 2000)
			f.read(past.Add(10*time.Minute), 100)
		},
		"two rows with the wrong year after a long pause": func(f *folderJob) {
			f.add(past, 100)
			f.start()
			f.clock.Advance(65 * time.Minute)
			f.read(past.AddDate(1, 0, 0), 2)
			f.read(past.Add(5*time.Minute), 100)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFolderJob(t)
			story(f)
			f.end(f.job.Drain)
			if got := f.counted.Load(); got != f.added {
				t.Errorf("%d of %d rows are counted", got, f.added)
			}
		})
	}
}
