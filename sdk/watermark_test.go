package sdk_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/window"
)

// These tests run live streams on synctest's clock, where a sleep takes no real time and ends only
// when the job has nothing left to do.

// inBubble runs test with one worker, and with more workers than there are partitions.
func inBubble(t *testing.T, test func(t *testing.T, start func(func(*sdk.Pipeline)) *direct.Job)) {
	for _, workers := range []int{1, 4} {
		t.Run(fmt.Sprint(workers, " workers"), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				test(t, func(build func(*sdk.Pipeline)) *direct.Job {
					job, err := direct.New(direct.Parallelism(workers), direct.BatchSize(2), direct.Checked()).Start(t.Context(), build)
					must(t, err)
					t.Cleanup(func() {
						if _, err := job.Wait(); !errors.Is(err, context.Canceled) {
							t.Errorf("the job ended with: %v", err)
						}
					})
					return job
				})
			})
		})
	}
}

// slack covers the pauses between polls.
const slack = 100 * time.Millisecond

func expectWatermark(t *testing.T, job *direct.Job, low, high sdk.Time) {
	t.Helper()
	if got := job.Watermark(); got < low || got > high {
		t.Fatalf("the watermark is %d, want %d to %d", got, low, high)
	}
}

func TestNeverWrittenPartitionHoldsTheWatermarkForAMinute(t *testing.T) {
	inBubble(t, func(t *testing.T, start func(func(*sdk.Pipeline)) *direct.Job) {
		l := &topic{live: true}
		l.write(1, 1000, 5000, 25_000)
		var counts sdktest.Collector[int64]
		job := start(func(p *sdk.Pipeline) {
			counts.Collect(transforms.Count(window.Into(sdk.Read(p, l.source(true), byRecordTime(0)), window.Fixed(10*time.Second))))
		})
		time.Sleep(time.Minute - slack)
		expectWatermark(t, job, sdk.MinTime, sdk.MinTime)
		time.Sleep(2 * slack)
		if got := counts.Stamped(); len(got) != 1 || got[0].Value != 2 || got[0].Stamp.Window != (sdk.Window{End: 10_000}) {
			t.Errorf("got %v, want 2 in the first window", got)
		}
	})
}

func TestBacklogOrNoIdlenessHoldsTheWatermark(t *testing.T) {
	inBubble(t, func(t *testing.T, start func(func(*sdk.Pipeline)) *direct.Job) {
		stuck, quiet := &topic{live: true, stuck: map[int]bool{0: true}}, &topic{live: true}
		stuck.write(1, 9000)
		quiet.write(0, 40)
		quiet.write(1, 9000)
		first := start(func(p *sdk.Pipeline) { sdk.Read(p, stuck.source(true), byRecordTime(0)) })
		second := start(func(p *sdk.Pipeline) { sdk.Read(p, quiet.source(true), byRecordTime(0), sdk.IdleAfter(-1)) })
		time.Sleep(10 * time.Second)
		expectWatermark(t, first, sdk.MinTime, sdk.MinTime)
		expectWatermark(t, second, 40, 40)
	})
}

func TestFinishedAndIdleInputsLeaveTheWatermarkFinite(t *testing.T) {
	inBubble(t, func(t *testing.T, start func(func(*sdk.Pipeline)) *direct.Job) {
		history, l := new(topic), &topic{live: true}
		history.write(0, 5)
		l.write(0, 1000)
		var got sdktest.Collector[record]
		job := start(func(p *sdk.Pipeline) {
			got.Collect(transforms.Reshuffle(sdk.Flatten(
				sdk.Read(p, history.source(false), byRecordTime(0)),
				sdk.Read(p, l.source(true), byRecordTime(0), sdk.IdleAfter(2*time.Second)))))
		})
		time.Sleep(5 * time.Second)
		expectWatermark(t, job, sdk.Time(4000).Add(-slack), 4000)

		l.write(0, 2000, 6000)
		time.Sleep(slack)
		rows := got.Stamped()
		slices.SortFunc(rows, func(a, b sdktest.Stamped[record]) int { return int(a.Value.At - b.Value.At) })
		if len(rows) != 4 || rows[3].Stamp.Due != 6000 || rows[2].Stamp.Due.Add(slack) < 4000 || rows[2].Stamp.Due.Add(-slack) > 4000 {
			t.Errorf("want the current row on time and the old one due at the watermark, got %v", rows)
		}
		expectWatermark(t, job, 6000, 6000)
	})
}

func TestQuietStreamCanFollowTheClock(t *testing.T) {
	inBubble(t, func(t *testing.T, start func(func(*sdk.Pipeline)) *direct.Job) {
		l := &topic{live: true}
		l.write(0)
		job := start(func(p *sdk.Pipeline) { sdk.Read(p, l.source(true), byRecordTime(time.Minute), sdk.IdleToClock()) })
		time.Sleep(5 * time.Second)
		want := sdk.TimeOf(time.Now().Add(-time.Minute))
		expectWatermark(t, job, want.Add(-slack), want)
	})
}

func TestSplitsFoundLateAreReadAndCommitted(t *testing.T) {
	inBubble(t, func(t *testing.T, start func(func(*sdk.Pipeline)) *direct.Job) {
		l := &topic{live: true, committed: map[int]int{}}
		source := l.source(true)
		source.Rediscover, source.Commit = time.Second, l.commit
		var got sdktest.Collector[record]
		job := start(func(p *sdk.Pipeline) { got.Collect(sdk.Read(p, source, byRecordTime(0), sdk.IdleAfter(time.Hour))) })
		for split, times := range [][]sdk.Time{{100}, {50, 300}} {
			time.Sleep(3 * time.Second)
			l.write(split, times...)
		}
		time.Sleep(3 * time.Second)
		expectWatermark(t, job, 100, 100)
		l.mu.Lock()
		defer l.mu.Unlock()
		want := []sdktest.Stamped[record]{at(record{0, 0, 100}, 100, 100), at(record{1, 0, 50}, 50, 100), at(record{1, 1, 300}, 300, 300)}
		if !slices.Equal(got.Stamped(), want) || l.committed[0] != 1 || l.committed[1] != 2 {
			t.Errorf("got %v and commits at %v, want %v", got.Stamped(), l.committed, want)
		}
	})
}

func TestUndeclaredEventTimeIsArrivalTime(t *testing.T) {
	inBubble(t, func(t *testing.T, start func(func(*sdk.Pipeline)) *direct.Job) {
		l := &topic{live: true}
		l.write(0)
		var got sdktest.Collector[record]
		job := start(func(p *sdk.Pipeline) { got.Collect(sdk.Read(p, l.source(true))) })
		time.Sleep(3 * time.Second)
		written := sdk.TimeOf(time.Now())
		l.write(0, 7)
		time.Sleep(2 * slack)
		expectWatermark(t, job, written.Add(slack), written.Add(2*slack))
		if rows := got.Stamped(); len(rows) != 1 || rows[0].Stamp.Time < written || rows[0].Stamp.Time > written.Add(slack) || rows[0].Stamp.Due != rows[0].Stamp.Time {
			t.Errorf("got %v, want one row at about %v", rows, written)
		}
	})
}

// judged reads a topic into windows, so that its rows can be late.
func judged(l *topic, opts ...sdk.Option) func(*sdk.Pipeline) {
	return func(p *sdk.Pipeline) {
		window.Into(sdk.Read(p, l.source(true), append(opts, byRecordTime(0))...), window.Fixed(10*time.Second))
	}
}

func TestAQuietStreamWaitsAndSaysWhy(t *testing.T) {
	inBubble(t, func(t *testing.T, start func(func(*sdk.Pipeline)) *direct.Job) {
		var log strings.Builder
		defer slog.SetDefault(slog.Default())
		slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
		l := &topic{live: true}
		l.write(0, 1000)
		l.write(1, 5000)
		patient, hasty := start(judged(l)), start(judged(l, sdk.IdleAfter(10*time.Second)))
		time.Sleep(70 * time.Second)
		synctest.Wait()
		expectWatermark(t, patient, 1000, 1000)
		expectWatermark(t, hasty, sdk.Time(65_000).Add(-slack), 65_000)
		if text := log.String(); strings.Count(text, "\n") != 1 || !strings.Contains(text, "split 0") || !strings.Contains(text, "sdk.IdleAfter") {
			t.Errorf("want one line with the split and the way out, got %q", text)
		}
	})
}

func TestAQuietSplitHoldsBusyOnesForAMinute(t *testing.T) {
	inBubble(t, func(t *testing.T, start func(func(*sdk.Pipeline)) *direct.Job) {
		l := &topic{live: true}
		l.write(0, 0)
		l.write(1, 0)
		job := start(judged(l))
		for at := sdk.Time(7000); at < 70_000; at += 7000 {
			expectWatermark(t, job, sdk.MinTime, 0)
			time.Sleep(7 * time.Second)
			l.write(1, at)
		}
		time.Sleep(slack)
		expectWatermark(t, job, 63_000, 63_000)
	})
}

func TestIdlenessCountsFromTheLastSplitThatEnded(t *testing.T) {
	inBubble(t, func(t *testing.T, start func(func(*sdk.Pipeline)) *direct.Job) {
		files := new(topic)
		files.write(0, 1000)
		source := files.source(true)
		source.Rediscover = time.Second
		job := start(func(p *sdk.Pipeline) { sdk.Read(p, source, byRecordTime(0), sdk.IdleAfter(10*time.Second)) })
		time.Sleep(9 * time.Second)
		expectWatermark(t, job, 1000, 1000)
		time.Sleep(3 * time.Second)
		expectWatermark(t, job, sdk.Time(3000).Add(-slack), 3000)
	})
}

func TestALeapCountsOnceItIsConfirmed(t *testing.T) {
	inBubble(t, func(t *testing.T, start func(func(*sdk.Pipeline)) *direct.Job) {
		const later = sdk.Time(2 * time.Hour / time.Millisecond)
		l := &topic{live: true}
		l.write(0, 1000, 2000, later, later+1)
		job, plain := start(judged(l)), start(func(p *sdk.Pipeline) { sdk.Read(p, l.source(true), byRecordTime(0)) })
		time.Sleep(2 * time.Second)
		expectWatermark(t, job, 2000, 2000)
		// Where no row can be late, silence is enough.
		expectWatermark(t, plain, later, later+2000)
		l.write(0, slices.Repeat([]sdk.Time{later + 2}, 14)...)
		time.Sleep(slack)
		expectWatermark(t, job, later+2, later+2)
	})
}

func TestANewPartitionIsNotLate(t *testing.T) {
	inBubble(t, func(t *testing.T, start func(func(*sdk.Pipeline)) *direct.Job) {
		l := &topic{live: true}
		l.write(0, 1000)
		source := l.source(true)
		source.Rediscover = time.Second
		job := start(func(p *sdk.Pipeline) { window.Into(sdk.Read(p, source, byRecordTime(0)), window.Fixed(time.Second)) })
		time.Sleep(2*time.Second + slack)
		l.write(1, 2000)
		l.write(0, 3000)
		time.Sleep(3 * time.Second)
		expectWatermark(t, job, 2000, 2000)
	})
}
