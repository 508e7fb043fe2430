package sdk_test

import (
	"errors"
	"iter"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/engine/memspill"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
)

type intPair = sdk.KV[int, int]

var errSpillDisk = errors.New("the disk is broken")

// watchedSpill counts its open files, and fails the calls that broken names.
type watchedSpill struct {
	driver.Spill
	broken       string
	opened, open int
}

type watchedFile struct {
	driver.DiskFile
	spill *watchedSpill
}

func (s *watchedSpill) NewFile() (driver.DiskFile, error) {
	if s.broken == "create" {
		return nil, errSpillDisk
	}
	s.opened++
	s.open++
	file, err := s.Spill.NewFile()
	return watchedFile{file, s}, err
}

func (f watchedFile) Write(p []byte) (int, error) {
	if f.spill.broken == "write" {
		return 0, errSpillDisk
	}
	return f.DiskFile.Write(p)
}

func (f watchedFile) ReadAt(p []byte, at int64) (int, error) {
	if f.spill.broken == "read" {
		return 0, errSpillDisk
	}
	return f.DiskFile.ReadAt(p, at)
}

func (f watchedFile) Close() error {
	f.spill.open--
	return f.DiskFile.Close()
}

func batchOfPairs(step *driver.Step, pairs []intPair) driver.Batch {
	rows := step.Inputs[0].NewBatch()
	for _, pair := range pairs {
		sdk.AppendRow(rows, pair, sdk.Stamp{Time: sdk.MinTime, Due: sdk.MinTime, Window: sdk.GlobalWindow()})
	}
	return rows
}

// runGroup gives the batches to the step that build ends with, and returns what it emits.
func runGroup(t rapid.TB, spill *watchedSpill, batches [][]intPair, build func(sdk.PCollection[intPair])) (map[int]int, error) {
	h := newHarness[intPair](t, func(p *sdk.Pipeline) { build(sdk.Empty[intPair](p)) })
	h.env.Spill = spill
	must(t, h.Open())
	var err error
	for _, pairs := range batches {
		if err = h.Process(batchOfPairs(h.step, pairs)); err != nil {
			break
		}
	}
	for range 2 {
		if err == nil {
			_, err = h.Advance(driver.Done)
		}
	}
	if err == nil && spill.open > 0 {
		t.Errorf("the file outlives the input")
	}
	if must(t, h.Close()); spill.open != 0 || spill.opened > 1 {
		t.Errorf("%d of %d files are open", spill.open, spill.opened)
	}
	got := map[int]int{}
	for _, row := range h.emitted {
		if _, twice := got[row.Value.Key]; twice {
			t.Errorf("the key %d comes twice", row.Value.Key)
		}
		got[row.Value.Key] = row.Value.Value
	}
	return got, err
}

func sumOf(values iter.Seq[int]) (sum int) {
	for v := range values {
		sum += v
	}
	return sum
}

// groupWith emits what f makes of each key's values.
func groupWith(f func(iter.Seq[int]) (int, error), opts ...sdk.Option) func(sdk.PCollection[intPair]) {
	return func(in sdk.PCollection[intPair]) {
		sdk.Group(in, func(_ *sdk.Context, key int, values iter.Seq[int], out *sdk.Emitter[intPair]) error {
			result, err := f(values)
			out.Emit(kv(key, result))
			return err
		}, opts...)
	}
}

// sumWithin reads the sequence again while it is being read, and stops one reading early.
func sumWithin(values iter.Seq[int]) (sum int, _ error) {
	for range values {
		sum = sumOf(values)
		break
	}
	return sum + sumOf(values), nil
}

// hugeKey returns n values of the key 0, each 8 bytes long when encoded, and their sum.
func hugeKey(n int) (batches [][]intPair, sum int) {
	pairs := make([]intPair, n)
	for i := range pairs {
		pairs[i].Value = 1<<50 + i
		sum += pairs[i].Value
	}
	return slices.Collect(slices.Chunk(pairs, 1000)), sum
}

func TestGroupAndFoldSpill(t *testing.T) {
	pair := rapid.Custom(func(t *rapid.T) intPair {
		return kv(rapid.IntRange(-9, 9).Draw(t, "key"), rapid.Int().Draw(t, "value"))
	})
	add := func(sum *int, v int) { *sum += v }
	rapid.Check(t, func(t *rapid.T) {
		batches := rapid.SliceOf(rapid.SliceOfN(pair, 1, 8)).Draw(t, "batches")
		every := rapid.IntRange(1, 6).Draw(t, "every")
		want := map[int]int{}
		for _, p := range slices.Concat(batches...) {
			want[p.Key] += 2 * p.Value
		}
		for _, build := range []func(sdk.PCollection[intPair]){
			groupWith(sumWithin),
			func(in sdk.PCollection[intPair]) {
				sdk.Fold(in, sdk.Combiner[int, int, int]{Add: add, Merge: add, Result: func(sum int) int { return 2 * sum }})
			},
		} {
			spill := &watchedSpill{Spill: memspill.New(every)}
			got, err := runGroup(t, spill, batches, build)
			if err != nil || !maps.Equal(got, want) || spill.opened != min(len(batches)/every, 1) {
				t.Fatalf("got %v, %v with %d files; want %v", got, err, spill.opened, want)
			}
		}
	})
}

func TestGroupOfAHugeKey(t *testing.T) {
	batches, sum := hugeKey(400_000)
	for _, every := range []int{1, 150, 1000} {
		got, err := runGroup(t, &watchedSpill{Spill: memspill.New(every)}, batches, groupWith(sumWithin))
		if err != nil || got[0] != 2*sum {
			t.Errorf("short of memory every %d batches: got %v, %v; want %d", every, got, err, 2*sum)
		}
	}
}

func TestGroupRemovesItsFileOnFailure(t *testing.T) {
	batches, _ := hugeKey(200_000)
	var spill *watchedSpill
	for broken, f := range map[string]func(iter.Seq[int]) (int, error){
		"create": sumWithin,
		"write":  sumWithin,
		"read":   sumWithin,
		"error":  func(iter.Seq[int]) (int, error) { return 0, errSpillDisk },
		"panic":  func(iter.Seq[int]) (int, error) { panic(errSpillDisk) },
		"read within the group": func(values iter.Seq[int]) (int, error) {
			spill.broken = "read"
			return sumWithin(values)
		},
	} {
		spill = &watchedSpill{Spill: memspill.New(20), broken: broken}
		if got, err := runGroup(t, spill, batches, groupWith(f)); !errors.Is(err, errSpillDisk) || len(got) > 0 {
			t.Errorf("%s: got %v, %v", broken, got, err)
		}
	}
}

func TestDeadLetterOfAGroupComesInPieces(t *testing.T) {
	huge, _ := hugeKey(200_000)
	for _, every := range []int{20, 1000} {
		var records []string
		h := newHarness[intPair](t, func(p *sdk.Pipeline) {
			dead := sdk.NewDeadLetters(p)
			groupWith(func(iter.Seq[int]) (int, error) { return 0, errors.New("refused") }, dead)(sdk.Empty[intPair](p))
			sdk.NewView(dead.Collection(), func(all []sdk.DeadLetter) (int, error) { return len(all), nil })
		})
		h.step = h.step.Inputs[0].Producer
		h.Operator = h.step.New(h.env)[0]
		h.env.Spill = memspill.New(every)
		h.env.Outputs = append(h.env.Outputs, func(b driver.Batch) error {
			for _, letter := range sdk.ValuesOf[sdk.DeadLetter](b) {
				records = append(records, letter.Record)
			}
			return nil
		})
		for _, pairs := range append(huge, []intPair{{Key: 1, Value: 7}, {Key: 1, Value: 7}}) {
			must(t, h.Process(batchOfPairs(h.step, pairs)))
		}
		h.advance(driver.Done)
		slices.Sort(records)
		values := strings.Count(strings.Join(records, ""), ",") // One follows the key, and each value but the last.
		if len(records) != 2001 || values != 200_002 || records[2000] != `{"Key":1,"Value":[7,7]}` {
			t.Errorf("got %d values in %d letters", values, len(records))
		}
	}
}
