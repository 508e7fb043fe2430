package runnertest_test

import (
	"context"
	"testing"
	"time"

	"github.com/penstock-go/penstock/runners"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/runners/runnertest"
	"github.com/penstock-go/penstock/sdk"
)

func TestDirect(t *testing.T) {
	for name, opts := range map[string][]direct.Option{
		"one worker":    {direct.Parallelism(1)},
		"three workers": {direct.Parallelism(3), direct.BatchSize(7)},
		"checked":       {direct.Parallelism(2), direct.BatchSize(50), direct.Checked()},
	} {
		t.Run(name, func(t *testing.T) {
			runnertest.Run(t, func(_ *testing.T, launch runners.Launch) sdk.Runner {
				return direct.New(append(opts, direct.BatchInterval(launch.Settings.BatchInterval))...)
			})
		})
	}
}

// resuming stops a job again and again, and resumes it with another number of workers.
type resuming struct{ opts []direct.Option }

func (r resuming) Run(ctx context.Context, build func(*sdk.Pipeline)) (*sdk.Result, error) {
	all := new(sdk.Result)
	for life := 0; ; life++ {
		job, err := direct.New(append(r.opts, direct.Parallelism(1+life%3))...).Start(ctx, build)
		if err != nil {
			return nil, err
		}
		// Each life is longer, so that the job ends.
		for i := 0; i <= life && job.Checkpoint(ctx) == nil; i++ {
		}
		job.Stop()
		result, err := job.Wait()
		if all.Metrics = append(all.Metrics, result.Metrics...); !result.Stopped {
			return all, err
		}
	}
}

func TestDirectResumed(t *testing.T) {
	runnertest.Run(t, func(t *testing.T, launch runners.Launch) sdk.Runner {
		return resuming{[]direct.Option{direct.Checkpoints(t.TempDir(), time.Hour), direct.BatchSize(20), direct.BatchInterval(launch.Settings.BatchInterval)}}
	})
}
