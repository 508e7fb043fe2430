package direct

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/penstock-go/penstock/internal/engine/memspill"
	"github.com/penstock-go/penstock/runners/direct/internal/scratch"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
)

const (
	maxParallelism = 1024
	minMemoryLimit = 32 << 20
	// DefaultCheckpointInterval is the time from the end of one checkpoint to the start of the next.
	DefaultCheckpointInterval = 10 * time.Second
)

type config struct {
	settings  sdk.Settings
	batchSize int
	clock     sdk.Clock
	checked   bool
	// spill, if set, makes what takes the place of the temporary folder.
	spill func() driver.Spill

	checkpointDir      string
	checkpointInterval time.Duration
	// checkpointFS is nil for the disk.
	checkpointFS vfs.FS
	savepoint    string
	edits        []edit

	memoryLimit int64
	tempDir     string
	retry       driver.RetryPolicy
}

func newConfig(opts []Option) config {
	c := config{
		batchSize: driver.DefaultBatchSize, clock: driver.SystemClock{},
		retry: driver.DefaultRetry(),
	}
	for _, opt := range opts {
		opt(&c)
	}
	if c.settings.Parallelism == 0 {
		c.settings.Parallelism = min(runtime.GOMAXPROCS(0), maxParallelism)
	}
	if c.memoryLimit == 0 {
		c.memoryLimit = max(scratch.DefaultLimit(), minMemoryLimit)
	}
	if c.checkpointInterval == 0 && c.checkpointDir != "" {
		c.checkpointInterval = DefaultCheckpointInterval
	}
	return c
}

func (c *config) check() error {
	switch n := c.settings.Parallelism; {
	case n < 1 || n > maxParallelism:
		return fmt.Errorf("parallelism is %d, and must be from 1 to %d", n, maxParallelism)
	case c.batchSize < 1:
		return fmt.Errorf("the batch size is %d, and must be at least 1", c.batchSize)
	case c.memoryLimit < minMemoryLimit:
		return fmt.Errorf("the memory limit is %d bytes, and must be at least %d MiB", c.memoryLimit, minMemoryLimit>>20)
	case c.checkpointInterval < 0:
		return fmt.Errorf("the checkpoint interval is %v, and must be positive", c.checkpointInterval)
	case c.checkpointDir == "" && (c.checkpointInterval > 0 || c.savepoint != "" || len(c.edits) > 0):
		return errors.New("a checkpoint interval, a savepoint, and state to drop or move all need a folder for checkpoints: give --checkpoint_dir")
	case slices.ContainsFunc(c.edits, func(e edit) bool { return e.From == "" }):
		return errors.New("the name of a step whose state is to be dropped or moved is empty")
	}
	return nil
}

// Option adjusts the runner.
type Option func(*config)

// Parallelism sets the number of workers, up to 1024. The default, and 0, is GOMAXPROCS.
func Parallelism(workers int) Option { return func(c *config) { c.settings.Parallelism = workers } }

// BatchInterval sets the pipeline's batch interval, which is also its tick. With none, or 0, the tick is [sdk.DefaultTick].
func BatchInterval(d time.Duration) Option { return func(c *config) { c.settings.BatchInterval = d } }

// BatchSize sets how many elements steps pass to each other at once. It changes speed and memory, and
// never results. The default is 1024.
func BatchSize(rows int) Option { return func(c *config) { c.batchSize = rows } }

// WithClock sets the clock of processing time, arrival time and idleness.
func WithClock(clock sdk.Clock) Option { return func(c *config) { c.clock = clock } }

// Checked makes the run do, slowly, what a cluster would, so that what would differ there fails here.
// It encodes and decodes every element between steps, restarts Keyed steps from their saved state,
// spills as if memory kept running short, and fails if an element is changed after it was emitted.
func Checked() Option { return func(c *config) { c.checked, c.spill = true, memspill.Easing } }

// Checkpoints saves the job's progress in a folder, every interval or, for 0, every
// [DefaultCheckpointInterval]. A job resumes from the checkpoint that it finds there, and commits output
// only once a checkpoint covers it. An empty dir means no checkpoints.
func Checkpoints(dir string, interval time.Duration) Option {
	return func(c *config) { c.checkpointDir, c.checkpointInterval = dir, interval }
}

// FromSavepoint starts from a file that [Job.Savepoint] wrote, if the folder of [Checkpoints] is empty.
// Later runs with the same path resume from the folder.
func FromSavepoint(path string) Option { return func(c *config) { c.savepoint = path } }

// DropState lets go of the saved state of a step, or of all the steps in a scope. It acts once: a run
// that is given what the run before it was given changes nothing.
func DropState(name string) Option {
	return func(c *config) { c.edits = append(c.edits, edit{From: name}) }
}

// MoveState gives the saved state of a step or scope to one of another name. Like [DropState] it acts once.
func MoveState(from, to string) Option {
	if to == "" {
		from = ""
	}
	return func(c *config) { c.edits = append(c.edits, edit{from, to}) }
}

// MemoryLimit sets the bytes that the process should keep to, by moving state to temporary files. The whole
// heap counts, not only this job's. The default, and 0, is three quarters of the machine's or cgroup's memory.
// Less than 32 MiB is refused.
func MemoryLimit(bytes int64) Option { return func(c *config) { c.memoryLimit = bytes } }

// TempDir sets the folder for state that exceeds the [MemoryLimit]. The default is [os.TempDir].
func TempDir(dir string) Option { return func(c *config) { c.tempDir = dir } }

// RetryFor sets how long failures that are [sdk.Transient] may follow each other before the job fails. Pauses
// between tries double from 100 ms to 30 s. The default is 10 minutes, and 0 means no retries.
func RetryFor(d time.Duration) Option { return func(c *config) { c.retry.For = d } }
