package direct_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
)

// world is what outlives a run: input that can be read again, and output with two-phase commits.
type world struct {
	mu sync.Mutex
	// available is how much of each split can be read, and total where they end.
	available, total int
	acknowledged     map[int]int

	drafts    map[string]draft
	drafted   int
	published map[string][]string
	// fault, if set, may fail a call, which it is told the name of.
	fault func(call string) error
	// reached gets the position of a reader that has read all that is available.
	reached chan int
}

type draft struct {
	runID string
	rows  []string
}

func newWorld(total int) *world {
	return &world{
		available: total, total: total, reached: make(chan int, 1<<10),
		acknowledged: map[int]int{}, drafts: map[string]draft{}, published: map[string][]string{},
	}
}

func (w *world) do(call string, change func() error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.fault != nil {
		if err := w.fault(call); err != nil {
			return err
		}
	}
	return change()
}

func nothing() error { return nil }

func (w *world) output() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(w.published))...)))
}

// numbers has 0 to total-1 in each split, each number at its own millisecond.
func (w *world) numbers(p *sdk.Pipeline, splits int, stream bool, opts ...sdk.Option) sdk.PCollection[int] {
	source := sdk.Source[int, int, int]{
		Unbounded: stream, Finite: stream, Timed: stream,
		Splits: func(context.Context) ([]int, error) { return upTo(splits), w.do("Splits", nothing) },
		Open: func(_ context.Context, _, from int) (sdk.Reader[int, int], error) {
			return &numberReader{w, from, stream}, w.do("Open", nothing)
		},
	}
	if stream {
		source.Commit = func(_ context.Context, split, position int) error {
			return w.do("Acknowledge", func() error { w.acknowledged[split] = position; return nil })
		}
	}
	return sdk.Read(p, source, opts...)
}

func upTo(n int) (all []int) {
	for i := range n {
		all = append(all, i)
	}
	return all
}

type numberReader struct {
	*world
	next   int
	stream bool
}

func (r *numberReader) Read(ctx context.Context, fetch *sdk.Fetch[int]) error {
	if r.next == r.total {
		return io.EOF
	}
	if r.next >= r.available {
		r.reached <- r.next
		<-ctx.Done()
		return ctx.Err()
	}
	for ; r.next < r.available && !fetch.Full(); r.next++ {
		if r.stream {
			fetch.AddAt(r.next, sdk.Time(r.next))
			fetch.Advance(sdk.Time(r.next))
		} else {
			fetch.Add(r.next)
		}
	}
	return r.do("Read", nothing)
}

func (r *numberReader) Position() int { return r.next }
func (*numberReader) Close() error    { return nil }

// write publishes each part once. A repeated commit must name the very same drafts.
func (w *world) write(in sdk.PCollection[string], name string) {
	sdk.Write(in, sdk.Sink[string, string]{
		Interval: 10 * time.Millisecond,
		Open: func(_ context.Context, runID string, _ sdk.Part) (sdk.Writer[string, string], error) {
			return &draftWriter{world: w, draft: draft{runID: name + runID}}, nil
		},
		Commit: func(_ context.Context, part sdk.Part, receipts []string) error {
			return w.do("Commit", func() error { return w.publish(fmt.Sprint(name, int64(part.Until)), receipts) })
		},
		Discard: func(_ context.Context, runID string) error {
			return w.do("Discard", func() error {
				maps.DeleteFunc(w.drafts, func(_ string, d draft) bool { return d.runID == name+runID })
				return nil
			})
		},
	}, sdk.Named(name))
}

func (w *world) publish(part string, receipts []string) error {
	_, repeated := w.published[part]
	rows := []string{}
	for _, receipt := range receipts {
		d, waiting := w.drafts[receipt]
		if waiting == repeated {
			return fmt.Errorf("the part %s has been published: %t; its draft %s is waiting: %t", part, repeated, receipt, waiting)
		}
		rows = append(rows, d.rows...)
		delete(w.drafts, receipt)
	}
	if !repeated {
		w.published[part] = rows
	}
	return nil
}

type draftWriter struct {
	*world
	draft
}

func (d *draftWriter) Write(_ context.Context, rows []string) error {
	d.rows = append(d.rows, rows...)
	return d.do("Write", nothing)
}

func (d *draftWriter) Prepare(context.Context) (receipt string, err error) {
	err = d.do("Prepare", func() error {
		d.drafted++
		receipt = fmt.Sprint("draft ", d.drafted)
		d.drafts[receipt] = d.draft
		return nil
	})
	return receipt, err
}

func (*draftWriter) Abort() {}

// stopAt runs a pipeline until its one split has given so many numbers, and ends it as end does.
func (w *world) stopAt(t *testing.T, available int, end func(*direct.Job), build func(*sdk.Pipeline), opts ...direct.Option) *direct.Job {
	t.Helper()
	w.available = available
	defer func() { w.available = w.total }()
	job, err := direct.New(opts...).Start(t.Context(), build)
	if err != nil {
		t.Fatal(err)
	}
	select {
	case <-w.reached:
	case <-job.Done():
	}
	// A round follows each checkpoint and takes one fetch, and at most three are waiting.
	for range 4 {
		err = errors.Join(err, job.Checkpoint(t.Context()))
	}
	end(job)
	if _, failure := job.Wait(); failure != nil || err != nil {
		t.Fatal(failure, err)
	}
	return job
}
