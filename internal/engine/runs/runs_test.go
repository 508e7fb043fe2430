package runs

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"maps"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

var errDisk = errors.New("disk fault")

// file fails its call with the number failAt.
type file struct {
	data          []byte
	calls, failAt int
}

func (f *file) Write(p []byte) (int, error) {
	if f.calls++; f.calls == f.failAt {
		return 0, errDisk
	}
	f.data = append(f.data, p...)
	return len(p), nil
}

func (f *file) ReadAt(p []byte, at int64) (int, error) {
	if f.calls++; f.calls == f.failAt {
		return 0, errDisk
	}
	return bytes.NewReader(f.data).ReadAt(p, at)
}

func (*file) Close() error { return nil }

type groups = map[string][]string

func write(s *Store, table groups) error {
	keys := slices.Sorted(maps.Keys(table))
	slices.Reverse(keys)
	return s.Write(Table{
		Len:       len(keys),
		AppendKey: func(dst []byte, entry int32) ([]byte, error) { return append(dst, keys[entry]...), nil },
		Values: func(entry int32, w *Writer) {
			for _, v := range table[keys[entry]] {
				w.Add(append(binary.AppendUvarint(w.Buffer(), uint64(len(v))), v...), nil)
			}
		},
	})
}

func each(g *Group, visit func([]byte) bool) error {
	return g.Each(func(src []byte) ([]byte, bool) {
		size, n := binary.Uvarint(src)
		return src[n+int(size):], visit(src[n:][:size])
	})
}

// regroup reads each group within a reading of itself.
func regroup(t *rapid.T, s *Store, tables []groups) (groups, error) {
	for _, table := range tables {
		if err := write(s, table); err != nil {
			return nil, err
		}
	}
	got := groups{}
	return got, s.Merge(func(g *Group) error {
		var values []string
		var innerErr error
		err := each(g, func(v []byte) bool {
			seen := 0
			innerErr = each(g, func([]byte) bool { seen++; return seen <= len(values) })
			if values = append(values, string(v)); innerErr == nil && seen != len(values) {
				t.Fatalf("read %d values, want %d", seen, len(values))
			}
			return innerErr == nil
		})
		if err := errors.Join(err, innerErr); err != nil {
			return err
		}
		if got[string(g.Key())] != nil || g.Len() != len(values) || len(g.held) > s.held || len(g.rest) > s.fanIn {
			t.Fatalf("%q came twice, is miscounted or takes too much memory: %+v", g.Key(), g)
		}
		got[string(g.Key())] = slices.Sorted(slices.Values(values))
		return nil
	})
}

func TestMergeMatchesAMapOrReportsTheFault(t *testing.T) {
	keys := rapid.SampledFrom([]string{"", "\x00", "a", "a\x00", "b", "middling 1", "middling 2", "longer than a prefix, 1", "longer than a prefix, 2"})
	tables := rapid.SliceOfN(rapid.MapOf(keys, rapid.SliceOfN(rapid.StringN(0, 30, -1), 0, 6)), 0, 12)
	rapid.Check(t, func(t *rapid.T) {
		tables, want := tables.Draw(t, "tables"), groups{}
		for _, table := range tables {
			for key, values := range table {
				if len(values) > 0 {
					want[key] = slices.Sorted(slices.Values(append(want[key], values...)))
				}
			}
		}
		size := rapid.IntRange(1, 200)
		small := limits{size.Draw(t, "keys"), size.Draw(t, "chunk"), size.Draw(t, "window"), size.Draw(t, "held"), rapid.IntRange(2, 5).Draw(t, "fanIn")}
		sound := new(file)
		got, err := regroup(t, &Store{limits: small, ctx: t.Context(), file: sound}, tables)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
		if sound.calls > 0 {
			faulty := &file{failAt: rapid.IntRange(1, sound.calls).Draw(t, "failAt")}
			if _, err := regroup(t, &Store{limits: small, ctx: t.Context(), file: faulty}, tables); !errors.Is(err, errDisk) {
				t.Fatalf("got %v, want the fault", err)
			}
		}
	})
}

func TestSmallGroupsShareReads(t *testing.T) {
	f, table := new(file), groups{}
	for i := range 20_000 {
		table[strconv.Itoa(i)] = []string{"value"}
	}
	s, values := New(t.Context(), f), 0
	err := errors.Join(write(s, table), write(s, table), s.Merge(func(g *Group) error {
		return each(g, func([]byte) bool { values++; return true })
	}))
	if err != nil || values != 40_000 || f.calls > 40 {
		t.Errorf("%d values in %d calls, error %v", values, f.calls, err)
	}
}

func TestHugeKeyInThousandsOfRunsTakesLittleMemory(t *testing.T) {
	const runs, valueSize = 3000, 16 << 10
	f := &file{data: make([]byte, 0, 2*runs*(valueSize+16))}
	s, table := New(t.Context(), f), groups{"key": {string(make([]byte, valueSize))}}
	for range runs {
		if err := write(s, table); err != nil {
			t.Fatal(err)
		}
	}
	live := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	before, grown, values := live(), 0, 0
	err := s.Merge(func(g *Group) error {
		return each(g, func([]byte) bool {
			if values++; values%1000 == 0 {
				grown = max(grown, live()-before)
			}
			return true
		})
	})
	if err != nil || values != runs || grown > runs*valueSize/4 {
		t.Errorf("%d values in %d bytes, error %v", values, grown, err)
	}
}

func TestEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s, table := New(ctx, new(file)), groups{"key": {"value"}}
	if err := write(s, table); err != nil {
		t.Fatal(err)
	}
	cancel()
	for _, err := range []error{s.Merge(func(*Group) error { return nil }), write(s, table)} {
		if !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	}
}

func FuzzDamagedFile(f *testing.F) {
	f.Add([]byte{1, 2, 2, 'k', 7, 8, 1, 1, 1, 'l', 9})
	f.Fuzz(func(t *testing.T, data []byte) {
		s := &Store{limits: limits{window: 4, held: 2, fanIn: 2}, ctx: t.Context(), file: &file{data: data}, runs: []extent{{0, int64(len(data))}}}
		read := 0
		err := s.Merge(func(g *Group) error {
			return g.Each(func(src []byte) ([]byte, bool) {
				taken := min(len(src), 1)
				read += taken
				return src[taken:], taken > 0
			})
		})
		if err != nil && !errors.Is(err, errDamaged) || read > len(data) {
			t.Errorf("read %d of %d bytes, error %v", read, len(data), err)
		}
	})
}
