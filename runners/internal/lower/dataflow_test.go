package lower

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"

	"github.com/penstock-go/penstock/internal/testing/servers/natstest"
	"github.com/penstock-go/penstock/io/pubsubio"
	"github.com/penstock-go/penstock/io/streams"
	"github.com/penstock-go/penstock/io/textio"
	"github.com/penstock-go/penstock/runners"
	"github.com/penstock-go/penstock/runners/runnertest"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/table"
	"github.com/penstock-go/penstock/transforms/window"
)

// withFaults runs a test without faults, and with several seeds of them. PENSTOCK_TEST_SEEDS asks for more seeds.
func withFaults(t *testing.T, test func(t *testing.T, seed uint64, faults int)) {
	t.Run("no faults", func(t *testing.T) { test(t, 0, 0) })
	seeds, _ := strconv.Atoi(os.Getenv("PENSTOCK_TEST_SEEDS"))
	for seed := range uint64(max(seeds, 3)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { test(t, seed, 4+3*int(seed%3)) })
	}
}

func TestSuiteUnderDataflowsContract(t *testing.T) {
	withFaults(t, func(t *testing.T, seed uint64, faults int) {
		runnertest.Run(t, func(t *testing.T, launch runners.Launch) sdk.Runner {
			return modelRunner{t, seed, faults, Options{Settings: launch.Settings, KeyGroups: []int{0, 3, 1}[seed%3]}}
		})
	})
}

func TestAJobThatResumesRefusesATruncationOfRowsThatItMayNotKnow(t *testing.T) {
	build := func(p *sdk.Pipeline) {
		events := transforms.Create(p, table.Debezium[int]{Op: "t", Millis: 1})
		table.DebeziumUpserts(events, func(n int) int { return n })
	}
	for _, resumes := range []bool{false, true} {
		engine := Dataflow()
		engine.Resumes = resumes
		job, err := NewJob(build, engine, Options{})
		if err != nil {
			t.Fatal(err)
		}
		m, err := modelOf(t, 0, 0, job, build)
		if err == nil {
			err = m.runUntil(func() bool { return false })
		}
		if (err != nil) != resumes || resumes && !strings.Contains(err.Error(), "TRUNCATE") {
			t.Errorf("where resumes is %t, the error is %v", resumes, err)
		}
	}
}

// journal collects lines from any goroutine.
type journal struct {
	mu    sync.Mutex
	lines []string
}

func (j *journal) add(lines ...string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, lines...)
}

func (j *journal) sorted() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Sorted(slices.Values(j.lines))
}

func (j *journal) want(t *testing.T, lines ...string) {
	t.Helper()
	if diff := cmp.Diff(slices.Sorted(slices.Values(lines)), j.sorted()); diff != "" {
		t.Errorf("the lines differ (-want +got):\n%s", diff)
	}
}

// ledger is an exactly-once sink.
type ledger struct {
	journal
	mark  string
	until sdk.Time
}

func (l *ledger) write(lines sdk.PCollection[string], progress bool) {
	sdk.WriteOrdered(lines, sdk.OrderedSink[string]{Progress: progress, Commit: func(_ context.Context, turn sdk.Turn, rows []string) error {
		if mark, repeated := turn.Mark(l.mark); !repeated {
			l.mark, l.until = mark, turn.Until
			l.add(rows...)
		}
		return nil
	}})
}

func messages(p *sdk.Pipeline) sdk.PCollection[string] {
	text := func(data []byte) (string, error) { return string(data), nil }
	return pubsubio.Read(p, pubsubio.Subscription{Project: "p", Name: "s"}, text, pubsubio.TimeAttribute("at", time.Minute))
}

func (m *model) send(at driver.Time, texts ...string) {
	m.t.Helper()
	records := make([][]byte, len(texts))
	for i, text := range texts {
		var err error
		if records[i], err = proto.Marshal(&pubsubpb.PubsubMessage{Data: []byte(text), Attributes: map[string]string{"at": fmt.Sprint(int64(at))}}); err != nil {
			m.t.Fatal(err)
		}
	}
	m.publish(at, records...)
}

// start is a whole minute.
const start = driver.Time(1_700_000_040_000)

func linesOfFiles(t *testing.T, pattern string) *journal {
	paths, _ := filepath.Glob(pattern)
	lines := new(journal)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		lines.add(strings.Fields(string(text))...)
	}
	return lines
}

func countsOf(counts sdk.PCollection[sdk.KV[string, int64]]) sdk.PCollection[string] {
	return transforms.Map(counts, func(count sdk.KV[string, int64]) string { return fmt.Sprint(count.Key, "=", count.Value) })
}

func countEachMinute(words sdk.PCollection[string]) sdk.PCollection[string] {
	return countsOf(transforms.CountPerElement(window.Into(words, window.Fixed(time.Minute))))
}

func TestALateMessageChangesNothingThatIsCommitted(t *testing.T) {
	withFaults(t, func(t *testing.T, seed uint64, faults int) {
		dir := t.TempDir()
		m := newModel(t, seed, faults, Options{}, func(p *sdk.Pipeline) {
			words := messages(p)
			textio.Write(words, filepath.Join(dir, "words"))
			textio.Write(countEachMinute(words), filepath.Join(dir, "counts"))
		})
		m.send(start+1000, "a", "a", "b")
		m.advance(start + 61_000)
		linesOfFiles(t, filepath.Join(dir, "words*")).want(t, "a", "a", "b")
		m.send(start+50_000, "a", "z")
		m.advance(start + 200_000)
		linesOfFiles(t, filepath.Join(dir, "words*")).want(t, "a", "a", "a", "b", "z")
		linesOfFiles(t, filepath.Join(dir, "counts*")).want(t, "a=2", "b=1")
		m.advance(driver.Done)
		if last := m.nodes[len(m.nodes)-1]; last.out != endOfTime {
			t.Errorf("after a drain the watermark stays at %v", driver.Time(last.out))
		}
	})
}

func TestPublishingGoesOnThroughMovesRetriesAndLateMessages(t *testing.T) {
	withFaults(t, func(t *testing.T, seed uint64, faults int) {
		broker := natstest.Start(t).URL
		m := newModel(t, seed, faults, Options{KeyGroups: 2}, func(p *sdk.Pipeline) {
			words := messages(p)
			streams.Publish(words, broker, "words")
			streams.PublishTable(table.FromStream(words), broker, "rows")
		})
		var want []string
		for i := range driver.Time(20) {
			word := fmt.Sprint("w", int(i))
			m.send(start+i*1000-i%3*5000, word)
			m.advance(start + (i+1)*1000)
			want = append(want, fmt.Sprintf(`{"value":%q}`, word))
		}
		m.advance(driver.Done)
		for _, name := range []string{"words", "rows"} {
			var got journal
			err := streams.Tail(t.Context(), broker, name, func(records []streams.Raw) error {
				for _, r := range records {
					got.add(string(r.Value))
				}
				return nil
			}, streams.From(streams.Beginning()))
			if err != nil {
				t.Fatal(err)
			}
			got.want(t, want...)
		}
	})
}

func TestASinkHearsOfProgressThroughLostCommits(t *testing.T) {
	withFaults(t, func(t *testing.T, seed uint64, faults int) {
		var sink ledger
		m := newModel(t, seed, faults, Options{KeyGroups: 1}, func(p *sdk.Pipeline) { sink.write(messages(p), true) })
		m.advance(start - 1000)
		for now := start; now < start+100_000; now += 1000 {
			if m.advance(now); sink.until != now {
				t.Fatalf("the watermark is %v, and the sink has heard of %v", now, sink.until)
			}
		}
	})
}

func TestCountsAreExactThroughFaults(t *testing.T) {
	withFaults(t, func(t *testing.T, seed uint64, faults int) {
		var sink ledger
		m := newModel(t, seed, faults, Options{KeyGroups: 4}, func(p *sdk.Pipeline) { sink.write(countEachMinute(messages(p)), false) })
		var want []string
		for minute := range driver.Time(5) {
			counts := map[string]int{}
			for second := range driver.Time(60) {
				now, word := start+(minute*60+second)*1000, fmt.Sprint(m.random.IntN(20))
				counts[word]++
				m.send(now, word)
				m.advance(now)
			}
			for word, count := range counts {
				want = append(want, fmt.Sprint(word, "=", count))
			}
		}
		m.advance(start + 301_000)
		sink.want(t, want...)
	})
}

// One key group gets more than a commit can hold, as state and as rows that wait. It keeps that through rewrites of its
// log, and then gives it all up at one time, to a sink that commits in order.
func TestEveryCommitIsBounded(t *testing.T) {
	const keys, rowBytes = 3200, 64 << 10
	type keyState = sdk.Key[string, string]
	keep := func(_ *sdk.Context, key *keyState, row string, _ *sdk.Emitter[string]) error {
		*key.State() = row
		key.SetTimer(0, start+keys*10)
		return nil
	}
	giveUp := func(_ *sdk.Context, key *keyState, _ sdk.Timer, out *sdk.Emitter[string]) error {
		out.Emit(*key.State())
		return nil
	}
	byKey := func(rows sdk.PCollection[string]) sdk.PCollection[sdk.KV[string, string]] {
		return transforms.KeyBy(rows, func(row string) string { return row[:8] })
	}
	for name, step := range map[string]func(rows sdk.PCollection[string]) sdk.PCollection[string]{
		"timers": func(rows sdk.PCollection[string]) sdk.PCollection[string] {
			return sdk.Keyed(byKey(rows), keep, giveUp)
		},
		"a window's expiry": func(rows sdk.PCollection[string]) sdk.PCollection[string] {
			return sdk.Keyed(byKey(window.Into(rows, window.Fixed(time.Minute))), func(_ *sdk.Context, key *keyState, row string, _ *sdk.Emitter[string]) error {
				*key.State() = row
				key.SetTimer(0, sdk.MaxTime)
				return nil
			}, giveUp)
		},
		"waiting rows": func(rows sdk.PCollection[string]) sdk.PCollection[string] {
			together := sdk.ParDo(rows, func(ctx *sdk.Context, row string, out *sdk.Emitter[string]) error {
				out.EmitStamped(row, sdk.Stamp{Time: ctx.Time(), Due: start + keys*10, Window: sdk.GlobalWindow()})
				return nil
			})
			return sdk.Keyed(byKey(together), keep, giveUp, sdk.InDueOrder())
		},
		"an ordered sink": func(rows sdk.PCollection[string]) sdk.PCollection[string] { return rows },
	} {
		t.Run(name, func(t *testing.T) {
			var sink ledger
			m := newModel(t, 1, 40, Options{KeyGroups: 1}, func(p *sdk.Pipeline) {
				rows := step(messages(p))
				if name != "an ordered sink" {
					// The rows cross an exchange whole, and are one tick, which would not fit in the sink's commit.
					rows = transforms.Map(transforms.Reshuffle(rows), func(row string) string { return fmt.Sprint(row[:8], len(row)) })
				}
				sink.write(rows, false)
			})
			padding := strings.Repeat("x", rowBytes-8)
			for first := 0; first < keys; first += 32 {
				var rows []string
				for key := first; key < first+32; key++ {
					rows = append(rows, fmt.Sprintf("%08d", key)+padding)
				}
				m.send(start+driver.Time(first*10), rows...)
			}
			m.advance(start + 120_000)
			got := sink.sorted()
			for key, row := range got {
				if name := fmt.Sprintf("%08d", key); row != name+padding && row != fmt.Sprint(name, rowBytes) {
					t.Fatalf("row %d starts with %q", key, row[:min(len(row), 20)])
				}
			}
			if len(got) != keys || m.largestCommit > 4*commitBytes {
				t.Errorf("there are %d of %d rows, and the largest commit has %d MB", len(got), keys, m.largestCommit>>20)
			}
		})
	}
}

func TestADrainCommitsWhatAPauseHasLeft(t *testing.T) {
	padding := strings.Repeat("x", 64<<10)
	for _, count := range []int{128, 384, 640} {
		var sink ledger
		m := newModel(t, 1, 0, Options{KeyGroups: 1}, func(p *sdk.Pipeline) { sink.write(messages(p), false) })
		for first := 0; first < count; first += 32 {
			m.send(start+driver.Time(first*100), slices.Repeat([]string{padding}, 32)...)
		}
		if m.advance(driver.Done); len(sink.lines) != count {
			t.Errorf("the sink has got %d of %d rows", len(sink.lines), count)
		}
	}
}

func TestALogIsRewrittenInPieces(t *testing.T) {
	const keys, rowBytes, rounds = 500, 64 << 10, 8
	m := newModel(t, 1, 100, Options{KeyGroups: 1}, func(p *sdk.Pipeline) {
		sdk.Keyed(transforms.KeyBy(messages(p), func(key string) string { return key }),
			func(_ *sdk.Context, key *sdk.Key[string, string], _ string, _ *sdk.Emitter[int]) error {
				*key.State() = strings.Repeat("x", rowBytes)
				return nil
			}, nil)
	})
	copying := false
	for i := range keys * rounds / 10 {
		var batch []string
		for key := range 10 {
			batch = append(batch, fmt.Sprint((10*i+key)%keys))
		}
		m.send(start, batch...)
		bags := m.nodes[len(m.nodes)-1].cells[0].bags
		copying = copying || len(bags["log"]) > 0 && len(bags["other-log"]) > 0
		size := 0
		for _, record := range slices.Concat(bags["log"], bags["other-log"]) {
			size += len(record)
		}
		if size > 4*keys*rowBytes {
			t.Fatalf("%d MB of state take %d MB", keys*rowBytes>>20, size>>20)
		}
	}
	if !copying || m.largestCommit > commitBytes {
		t.Errorf("the log was ever in both bags: %v; the largest commit has %d MB", copying, m.largestCommit>>20)
	}
}

// All keys' timers are ripe at once, as after a stall, and each gives a large row.
func TestProcessingTimeTimersFireInPieces(t *testing.T) {
	const keys, rowBytes = 1500, 64 << 10
	var sink ledger
	in, ripe := new(topic), time.Now().Add(time.Second)
	for key := range sdk.Time(keys) {
		in.add(0, start+key)
	}
	m := newModel(t, 1, 0, Options{KeyGroups: 1}, func(p *sdk.Pipeline) {
		large := sdk.Keyed(transforms.KeyBy(in.read(p, 0, sdk.IdleAfter(0)), func(row string) string { return row }),
			func(_ *sdk.Context, key *sdk.Key[string, string], _ string, _ *sdk.Emitter[string]) error {
				key.SetClockTimer(0, ripe)
				return nil
			},
			func(_ *sdk.Context, key *sdk.Key[string, string], _ sdk.Timer, out *sdk.Emitter[string]) error {
				out.Emit(key.Key() + strings.Repeat(" ", rowBytes))
				return nil
			}, sdk.WithClockTimers())
		sink.write(transforms.Map(transforms.Reshuffle(large), strings.TrimSpace), false)
	})
	m.await(func() bool { return len(sink.lines) >= keys })
	if got := slices.Compact(sink.sorted()); len(got) != keys || len(sink.lines) != keys || m.largestCommit >= keys*rowBytes {
		t.Errorf("%d timers have fired for %d of %d keys, and the largest commit has %d MB", len(sink.lines), len(got), keys, m.largestCommit>>20)
	}
}

func TestASideInputIsFoundAfterAnUpdate(t *testing.T) {
	var seen journal
	use := func(in sdk.PCollection[string], name, rowsName string, values ...string) {
		rows := transforms.AsSlice(sdk.Create(in.Pipeline(), values, sdk.Named(rowsName)))
		sdk.ParDo(in, func(ctx *sdk.Context, _ string, _ *sdk.Emitter[int]) error {
			seen.add(fmt.Sprint(name, rows.Get(ctx)))
			return nil
		}, rows, sdk.Named(name))
	}
	old := newModel(t, 1, 0, Options{}, func(p *sdk.Pipeline) { use(messages(p), "Old", "Rows", "x", "y") })
	old.settle()
	// The engine keeps the side input of the last step, and does not compute it again.
	update := func(build func(*sdk.Pipeline)) *model {
		m := newModel(t, 1, 0, Options{}, build)
		m.settle()
		m.nodes[len(m.nodes)-1].side.kept = old.nodes[len(old.nodes)-1].side.kept
		return m
	}
	update(func(p *sdk.Pipeline) {
		in := messages(p)
		use(in, "New", "NewRows", "n")
		use(in, "Old", "Rows", "changed")
	}).send(start, "m")
	seen.want(t, "New[n]", "Old[x y]")

	renamed := update(func(p *sdk.Pipeline) { use(messages(p), "Old", "Renamed", "x", "y") })
	record, _ := proto.Marshal(&pubsubpb.PubsubMessage{Attributes: map[string]string{"at": "1"}})
	renamed.emit(renamed.external(), []element{{value: record}})
	if err := renamed.runUntil(func() bool { return false }); err == nil || !strings.Contains(err.Error(), "its old name") {
		t.Errorf("with a side input from a renamed step the error is %v", err)
	}
}
