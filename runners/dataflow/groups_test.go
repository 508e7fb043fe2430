package dataflow

import (
	"testing"

	df "google.golang.org/api/dataflow/v1b3"

	"github.com/penstock-go/penstock/runners/internal/lower"
)

// unrecordedJob is a running job as the releases before the record of key groups described it.
func unrecordedJob(shown ...object) *df.Job {
	return &df.Job{Id: "old", Name: "clicks", ClientRequestId: "earlier", Environment: &df.Environment{SdkPipelineOptions: rawJSON(object{"display_data": shown})}}
}

// submitStream returns the key groups that the submitted job records.
func submitStream(t *testing.T, fake *fakeGoogle, adjust func(*Options)) (keyGroups, error) {
	t.Helper()
	o := fake.options()
	o.JobName, o.Async = "clicks", true
	adjust(&o)
	if _, err := New(o).Run(t.Context(), (&pipeline{streaming: true}).build); err != nil {
		return keyGroups{}, err
	}
	shown, err := shownOptions(fake.job.Environment)
	if err != nil {
		t.Fatal(err)
	}
	return recordedGroups(shown)
}

func TestANewStreamHasKeyGroupsForItsWorkers(t *testing.T) {
	for _, test := range []struct {
		workers Workers
		tasks   int
	}{
		{Workers{}, autoscaledTasks},
		{Workers{Count: 2}, autoscaledTasks},
		{Workers{Count: 2, Autoscaling: "NONE"}, 4},
		{Workers{Count: 100}, 200},
		{Workers{Count: 1, Max: 8}, 16},
		{Workers{Max: 4, MachineType: "n2-standard-8"}, 32},
		{Workers{Max: 4, MachineType: "n2-standard-8", Threads: 2}, 8},
		{Workers{Max: 500, MachineType: "n2-custom-6-16384"}, 3000},
	} {
		got, err := submitStream(t, newFakeGoogle(t, stateRunning), func(o *Options) {
			test.workers.Binary = o.Workers.Binary
			o.Workers = test.workers
		})
		want := lower.Options{DefaultGroups: lower.DefaultKeyGroups(test.tasks)}
		if opts := got.addTo(lower.Options{}); err != nil || opts.DefaultGroups != want.DefaultGroups || opts.KeyGroups != 0 {
			t.Errorf("%+v gives %+v and the error %v, want %+v", test.workers, opts, err, want)
		}
	}
}

func TestAnUpdateKeepsTheKeyGroups(t *testing.T) {
	submitted := func(groups int) *df.Job {
		fake := newFakeGoogle(t, stateRunning)
		if _, err := submitStream(t, fake, func(o *Options) { o.KeyGroups, o.Workers.Max = groups, 20 }); err != nil {
			t.Fatal(err)
		}
		return fake.job
	}
	byDefault := keyGroups{count: lower.DefaultKeyGroups(20 * usualCores)}
	for name, test := range map[string]struct {
		running *df.Job
		flag    int
		want    keyGroups
		refusal string
	}{
		"default":               {running: submitted(0), want: byDefault},
		"default, repeated":     {running: submitted(0), flag: byDefault.count, want: byDefault},
		"given":                 {running: submitted(40), want: keyGroups{40, true}},
		"given, changed":        {running: submitted(40), flag: 41, refusal: "in 40; leave the flag out"},
		"unrecorded":            {running: unrecordedJob(), want: keyGroups{count: 16}},
		"unrecorded, with flag": {running: unrecordedJob(), flag: 64, want: keyGroups{64, true}},
		"in the args":           {running: unrecordedJob(object{"key": "args", "value": "--in=a --key_groups=32"}), want: keyGroups{32, true}},
		"not described yet":     {running: &df.Job{Id: "old", Name: "clicks"}, refusal: "once it is running"},
	} {
		t.Run(name, func(t *testing.T) {
			fake := newFakeGoogle(t, stateRunning)
			fake.active = []*df.Job{test.running}
			got, err := submitStream(t, fake, func(o *Options) { o.Update, o.KeyGroups, o.Workers.Max = true, test.flag, 1000 })
			if test.refusal == "" {
				if err != nil || got != test.want {
					t.Errorf("got %+v and the error %v, want %+v", got, err, test.want)
				}
				return
			}
			wantError(t, err, test.refusal)
			if len(fake.objects) > 0 {
				t.Error("files were staged for an update that is refused")
			}
		})
	}
}
