package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// life is a store's life: an import, small and large commits, flushes, compactions, a restart and an export.
type life struct {
	rounds    []round
	savepoint []byte // of the first round
	returned  atomic.Int64
}

func newLife(t *testing.T, seed uint64) *life {
	l := &life{rounds: script(seed, 80, 5, 200, 40, 120, 0, 50, 10)}
	disk := vfs.NewMem()
	check(t, filled(t, disk, l.rounds[:1]).Export("/first"))
	l.savepoint = readFile(t, disk, "/first")
	return l
}

func (l *life) newDisk(t *testing.T) *vfs.MemFS {
	disk := vfs.NewCrashableMem()
	writeFile(t, disk, "/first", l.savepoint)
	l.returned.Store(0)
	return disk
}

func (l *life) run(disk vfs.FS) error {
	for _, until := range []int64{5, int64(len(l.rounds))} {
		s, err := Open(testDir, small(disk))
		if err != nil {
			return err
		}
		if err := cmp.Or(l.commitUntil(s, until), s.Close()); err != nil {
			return err
		}
	}
	return nil
}

func (l *life) commitUntil(s *Store, until int64) (err error) {
	for next := l.returned.Load(); next < until; next = l.returned.Add(1) {
		if next == 0 {
			err = s.Import("/first", unedited)
		} else {
			err = l.rounds[next].commit(s)
		}
		if err != nil {
			return err
		}
	}
	if until < int64(len(l.rounds)) {
		return nil
	}
	return s.Export("/last")
}

// recovers checks that a disk holds a commit from the last that returned to the one under way, and takes the next.
func (l *life) recovers(t *testing.T, disk vfs.FS, returned, underWay int64) {
	t.Helper()
	s, err := Open(testDir, small(disk))
	check(t, err)
	defer func() { check(t, s.Close()) }()
	got, err := contents(s)
	check(t, err)
	found := int64(1 + slices.IndexFunc(l.rounds, func(r round) bool { return r.after.equal(got) }))
	if found < returned || found > underWay || found == 0 && !got.equal(state{}) {
		t.Fatalf("recovered %v after %d commits had returned", got, returned)
	}
	if found < int64(len(l.rounds)) {
		check(t, l.rounds[found].commit(s))
		wantState(t, s, l.rounds[found].after)
	}
	if _, err := disk.Stat("/last"); err == nil {
		imported := open(t, "/imported", small(disk))
		check(t, imported.Import("/last", unedited))
		wantState(t, imported, l.rounds[len(l.rounds)-1].after)
	}
}

func crash(disk *vfs.MemFS, random *rand.Rand) *vfs.MemFS {
	return disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * random.IntN(3), RNG: random})
}

func TestACrashAtEveryOperation(t *testing.T) {
	t.Parallel()
	l := newLife(t, 1)
	disk, random := l.newDisk(t), rand.New(rand.NewPCG(1, 0))
	type moment struct {
		disk               *vfs.MemFS
		returned, underWay int64
	}
	moments := make(chan moment)
	var mu sync.Mutex
	var err error
	go func() {
		defer close(moments)
		err = l.run(errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
				mu.Lock()
				defer mu.Unlock()
				returned := l.returned.Load()
				moments <- moment{crash(disk, random), returned, l.returned.Load() + 1}
			}
			return nil
		})))
	}()
	again := rand.New(rand.NewPCG(1, 1))
	for m := range moments {
		if again.IntN(2) == 0 { // the recovery fails, and the machine crashes again
			_, err := load(errorfs.Wrap(m.disk, errorfs.ErrInjected.If(errorfs.OnIndex(again.Int32N(150)))))
			if errors.Is(err, ErrDamaged) {
				t.Fatal(err)
			}
			m.disk = crash(m.disk, again)
		}
		l.recovers(t, m.disk, m.returned, m.underWay)
	}
	check(t, err)
	if _, err := disk.CrashClone(vfs.CrashCloneCfg{}).Stat("/last"); err != nil {
		t.Fatalf("the savepoint is not durable: %v", err)
	}
}

func TestAFaultAtEveryOperation(t *testing.T) {
	t.Parallel()
	l := newLife(t, 2)
	random := rand.New(rand.NewPCG(2, 0))
	for at, reached := int64(1), true; reached; at++ {
		// One operation fails, or the disk is full from then on.
		full := random.IntN(2) == 0
		fault := map[bool]error{false: syscall.EIO, true: syscall.ENOSPC}[full]
		disk := l.newDisk(t)
		var count atomic.Int64
		err := l.run(errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if n := count.Add(1); n == at || n > at && full && op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
				return fault
			}
			return nil
		})))
		reached = count.Load() >= at
		if err != nil && (!errors.Is(err, fault) || errors.Is(err, ErrDamaged)) {
			t.Fatalf("%v at operation %d gave: %v", fault, at, err)
		}
		if random.IntN(2) == 0 {
			disk = crash(disk, random)
		}
		t.Run(fmt.Sprint(at), func(t *testing.T) { l.recovers(t, disk, l.returned.Load(), l.returned.Load()+1) })
	}
}

// A disk with room for the log but not for tables is where Pebble would retry and stall for ever.
func TestFailingFlushesAndCompactionsEndTheCommits(t *testing.T) {
	for tables := range int64(8) {
		var created atomic.Int64
		disk := vfs.NewMem()
		s := open(t, testDir, small(errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind == errorfs.OpCreate && filepath.Ext(op.Path) == ".sst" && created.Add(1) > tables {
				return syscall.ENOSPC
			}
			return nil
		}))))
		r := script(3, 500)[0]
		var err error
		for err == nil {
			err = r.commit(s)
		}
		wantError(t, err, testDir, syscall.ENOSPC.Error(), "run the job again")
		wantError(t, s.Close(), syscall.ENOSPC.Error())
		wantState(t, open(t, testDir, small(disk)), r.after)
	}
}
