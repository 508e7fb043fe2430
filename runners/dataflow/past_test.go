package dataflow

import (
	"fmt"
	"testing"

	df "google.golang.org/api/dataflow/v1b3"

	"github.com/penstock-go/penstock/internal/memo"
	"github.com/penstock-go/penstock/sdk"
)

func TestAnUpdateMakesTheChoicesOfTheRunningJob(t *testing.T) {
	// submit returns the job, and the choice that its last build has made.
	submit := func(running *df.Job, fresh string) (_ *df.Job, choice string) {
		fake := newFakeGoogle(t, stateRunning)
		o := fake.options()
		o.JobName, o.Async, o.Update = "clicks", true, running != nil
		if o.Update {
			fake.active = []*df.Job{running}
		}
		_, err := New(o).Run(t.Context(), func(p *sdk.Pipeline) {
			(&pipeline{streaming: true}).build(p)
			choice = memo.Of(p).Note("plan", func() string { return fmt.Sprint(fresh, memo.Of(p).Saved("Join")) })
		})
		if err != nil {
			t.Fatal(err)
		}
		return fake.job, choice
	}
	started, _ := submit(nil, "one ")
	if _, choice := submit(started, "two "); choice != "one false" {
		t.Errorf("the update of a job with notes chooses %q", choice)
	}
	updated, first := submit(unrecordedJob(), "")
	if _, second := submit(updated, ""); first != "true" || second != "true" {
		t.Errorf("the updates of a job without notes are told %s and %s of its steps", first, second)
	}
}
