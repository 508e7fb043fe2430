package direct_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/google/go-cmp/cmp"

	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
)

type pair = sdk.KV[int, int]

func keyBy(in sdk.PCollection[int], keys int) sdk.PCollection[pair] {
	return sdk.ParDo(in, func(_ *sdk.Context, n int, out *sdk.Emitter[pair]) error {
		out.Emit(pair{Key: n % keys, Value: n})
		return nil
	})
}

func sums(in sdk.PCollection[pair], opts ...sdk.Option) sdk.PCollection[string] {
	return sdk.Group(in, func(_ *sdk.Context, key int, values iter.Seq[int], out *sdk.Emitter[string]) error {
		sum := 0
		for v := range values {
			sum += v
		}
		out.Emit(fmt.Sprint("group ", key, " ", sum))
		return nil
	}, opts...)
}

// everything has each kind of state that a checkpoint holds.
func (w *world) everything(stream bool) func(*sdk.Pipeline) {
	return func(p *sdk.Pipeline) {
		groups := sums(keyBy(sdk.Flatten(w.numbers(p, 3, false), sdk.Create(p, upTo(200))), 7))
		w.write(groups, "groups")
		side := sdk.NewView(groups, func(all []string) (int, error) { return len(strings.Join(all, "")), nil })
		slow := sdk.ParDoAsync(w.numbers(p, 2, stream), func(_ context.Context, n int) (int, error) { return n, nil }, 3)
		seen := sdk.NewSortedMap[int, int](p, "seen")
		w.write(sdk.Keyed(keyBy(slow, 11), func(ctx *sdk.Context, key *sdk.Key[int, int], n int, out *sdk.Emitter[string]) error {
			*key.State() += n
			seen.Of(ctx).Put(n, n)
			key.SetTimer(0, sdk.Time(n/50*50+60))
			out.Emit(fmt.Sprint("row ", n, " ", *key.State(), " ", side.Get(ctx)))
			return nil
		}, func(ctx *sdk.Context, key *sdk.Key[int, int], _ sdk.Timer, out *sdk.Emitter[string]) error {
			out.Emit(fmt.Sprint("timer ", key.Key(), " ", seen.Of(ctx).Len()))
			return nil
		}, seen, side, sdk.InDueOrder()), "rows")
	}
}

func undisturbed(t *testing.T, total int, stream bool) []string {
	t.Helper()
	w := newWorld(total)
	if _, err := direct.Run(t.Context(), w.everything(stream)); err != nil || len(w.output()) < 2*total {
		t.Fatalf("%d rows, %v", len(w.output()), err)
	}
	return w.output()
}

func (w *world) mustHave(t *testing.T, want []string) {
	t.Helper()
	if got := w.output(); !slices.Equal(got, want) {
		t.Fatalf("the output (-want +got):\n%s", cmp.Diff(want, got))
	}
	if len(w.drafts) > 0 {
		t.Fatalf("%d drafts are left", len(w.drafts))
	}
}

var errCrash = errors.New("crash")

// Each life of the job ends in a failed call of its source or sink, a stop, or a fault of the disk, after
// which the disk has lost some of what was not synced.
func TestFailuresAndDiskFaultsLoseAndDoubleNothing(t *testing.T) {
	const total = 400
	wants := []([]string){undisturbed(t, total, false), undisturbed(t, total, true)}
	endings := map[string]int{}
	for seed := range uint64(30) {
		random, stream := rand.New(rand.NewPCG(seed, 0)), seed%3 > 0
		w, disk := newWorld(total), vfs.NewCrashableMem()
		for life, ending := 0, ""; ending != "finished"; life++ {
			ending = w.live(t, random, disk, life, stream)
			endings[ending]++
			disk = disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: random.IntN(3) * 50, RNG: random})
		}
		w.mustHave(t, wants[min(seed%3, 1)])
		if stream && !cmp.Equal(w.acknowledged, map[int]int{0: total, 1: total}) {
			t.Errorf("seed %d: acknowledged %v, want all", seed, w.acknowledged)
		}
	}
	if len(endings) != 5 {
		t.Errorf("not every ending has come up: %v", endings)
	}
}

func (w *world) live(t *testing.T, random *rand.Rand, disk vfs.FS, life int, stream bool) (ending string) {
	t.Helper()
	var calls, operations atomic.Int64
	var job atomic.Pointer[direct.Job]
	kind, when := random.IntN(4), int64(1+random.IntN(100+20*life))
	w.fault = func(string) error {
		switch due := calls.Add(1) >= when; {
		case due && kind == 0:
			return errCrash
		case due && kind == 1 && job.Load() != nil:
			job.Load().Stop()
		}
		return nil
	}
	faulty := errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		switch due := op.Kind.ReadOrWrite() == errorfs.OpIsWrite && operations.Add(1) >= when; {
		case due && kind == 2 && op.Kind == errorfs.OpFileWrite:
			return syscall.ENOSPC
		case due && kind == 3 && (op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData):
			return syscall.EIO
		}
		return nil
	}))
	opts := []direct.Option{
		direct.OnDisk(faulty), direct.Checkpoints("/job", 100*time.Microsecond),
		direct.Parallelism(1 + random.IntN(4)), direct.BatchSize(1 + random.IntN(12)),
	}
	if random.IntN(2) == 0 {
		opts = append(opts, direct.Checked())
	}
	started, err := direct.New(opts...).Start(t.Context(), w.everything(stream))
	result := new(sdk.Result)
	if err == nil {
		job.Store(started)
		result, err = started.Wait()
	}
	for _, cause := range []error{syscall.ENOSPC, syscall.EIO} {
		if errors.Is(err, cause) && strings.Contains(err.Error(), "/job") {
			return cause.Error()
		}
	}
	switch {
	case errors.Is(err, errCrash):
		return "failed"
	case err != nil:
		t.Fatal(err)
	case result.Stopped:
		return "stopped"
	}
	return "finished"
}

func TestAFinishedJobDoesNothing(t *testing.T) {
	for _, stream := range []bool{false, true} {
		w, keep := newWorld(50), direct.Checkpoints(t.TempDir(), 0)
		for range 2 {
			if _, err := direct.Run(t.Context(), w.everything(stream), keep); err != nil {
				t.Fatal(err)
			}
			w.fault = func(call string) error {
				if call != "Discard" && call != "Acknowledge" {
					t.Errorf("a finished job calls %s", call)
				}
				return nil
			}
		}
		w.mustHave(t, undisturbed(t, 50, stream))
	}
}

// tens counts the numbers in each stretch of ten milliseconds.
func (w *world) tens(p *sdk.Pipeline) {
	w.write(sdk.Keyed(keyBy(w.numbers(p, 1, true), 1), func(_ *sdk.Context, key *sdk.Key[int, int], n int, _ *sdk.Emitter[string]) error {
		*key.State()++
		key.SetTimer(0, sdk.Time(n/10*10+9))
		return nil
	}, func(ctx *sdk.Context, key *sdk.Key[int, int], _ sdk.Timer, out *sdk.Emitter[string]) error {
		out.Emit(fmt.Sprint(int64(ctx.Time()), " ", *key.State(), " ", ctx.Draining()))
		key.Clear()
		return nil
	}, sdk.InDueOrder()), "tens")
}

func TestStopLeavesWindowsOpenAndDrainClosesThem(t *testing.T) {
	w, keep := newWorld(100), direct.Checkpoints(t.TempDir(), time.Hour)
	if result, _ := w.stopAt(t, 15, (*direct.Job).Stop, w.tens, keep).Wait(); !result.Stopped || w.acknowledged[0] != 15 {
		t.Errorf("stopped: %t, with %d acknowledged, want true and 15", result.Stopped, w.acknowledged[0])
	}
	w.mustHave(t, []string{"9 10 false"})
	w.stopAt(t, 23, (*direct.Job).Drain, w.tens, keep)
	want := []string{"19 10 false", "29 3 true", "9 10 false"}
	w.mustHave(t, want)
	if result, err := direct.Run(t.Context(), w.tens, keep); err != nil || result.Stopped {
		t.Fatal(result, err)
	}
	w.mustHave(t, want)
}

func TestNothingIsCommittedOrAcknowledgedBeforeACheckpoint(t *testing.T) {
	w := newWorld(100)
	w.available = 55
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	w.fault = func(call string) error {
		if call == "Prepare" && len(w.drafts) == 4 {
			cancel()
		}
		return nil
	}
	_, err := direct.Run(ctx, w.tens, direct.Checkpoints(t.TempDir(), time.Hour))
	if !errors.Is(err, context.Canceled) || len(w.published)+len(w.acknowledged) > 0 {
		t.Errorf("%v, with %v published and %v acknowledged", err, w.published, w.acknowledged)
	}
}

func TestASavepointStartsAJobElsewhere(t *testing.T) {
	w, folder := newWorld(30), t.TempDir()
	running, ended := filepath.Join(folder, "running"), filepath.Join(folder, "ended")
	job := w.stopAt(t, 15, func(job *direct.Job) {
		mustFail(t, job.Savepoint(t.Context(), filepath.Join(folder, "no", "such")), "no")
		mustSucceed(t, job.Savepoint(t.Context(), running))
		_, err := direct.Run(t.Context(), w.tens, direct.Checkpoints(filepath.Join(folder, "first"), 0))
		mustFail(t, err, "first", "another")
		job.Stop()
	}, w.tens, direct.Checkpoints(filepath.Join(folder, "first"), time.Hour))
	mustSucceed(t, job.Savepoint(t.Context(), ended))
	for _, savepoint := range []string{running, ended} {
		w, opts := newWorld(30), []direct.Option{direct.Checkpoints(t.TempDir(), time.Hour), direct.FromSavepoint(savepoint)}
		w.stopAt(t, 25, (*direct.Job).Stop, w.tens, opts...)
		_, err := direct.Run(t.Context(), w.tens, opts...)
		mustSucceed(t, err)
		w.mustHave(t, []string{"19 10 false", "29 10 false"})
	}
	_, err := direct.Run(t.Context(), w.tens, direct.Checkpoints(filepath.Join(folder, "first"), 0), direct.FromSavepoint(ended))
	mustFail(t, err, "did not start from", "empty folder")
}

func TestTransientFailuresAreRetried(t *testing.T) {
	want := undisturbed(t, 40, true)
	for _, failing := range []string{"Splits", "Open", "Read", "Acknowledge", "Write", "Prepare", "Commit", "Discard"} {
		t.Run(failing, func(t *testing.T) {
			t.Parallel()
			run := func(failures int, cause error, opts ...direct.Option) (*world, error) {
				w, calls := newWorld(40), 0
				w.fault = func(call string) error {
					if call == failing {
						if calls++; calls > 1 && calls <= 1+failures {
							return cause
						}
					}
					return nil
				}
				_, err := direct.Run(t.Context(), w.everything(true), append(opts, direct.Checkpoints(t.TempDir(), time.Hour), direct.BatchSize(8))...)
				return w, err
			}
			w, err := run(2, sdk.Transient(errCrash))
			mustSucceed(t, err)
			w.mustHave(t, want)
			_, err = run(1, errCrash)
			mustFail(t, err, "crash")
			_, err = run(1<<30, sdk.Transient(errCrash), direct.RetryFor(time.Millisecond))
			mustFail(t, err, "still failing after 1ms", "crash")
		})
	}
}

func mustSucceed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustFail(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("want %q in the error: %v", part, err)
		}
	}
}
