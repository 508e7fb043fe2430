// Package proptest has what property tests of pipelines share: a fixed seed, and runners whose
// settings are drawn at random, since those must never show in results.
package proptest

import (
	"context"
	"flag"
	"os"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
)

// patience turns a run that hangs into a failure.
const patience = 30 * time.Second

// Main is a TestMain that fixes rapid's seed. The flag -rapid.seed=0 draws a new one.
func Main(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// Context ends with the test, or when it has hung.
func Context(t interface{ Cleanup(func()) }) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	return ctx
}

// Runner draws a direct runner. It has a manual clock, unless opts give it another.
func Runner(t *rapid.T, opts ...direct.Option) *direct.Runner {
	drawn := []direct.Option{
		direct.Parallelism(rapid.IntRange(1, 5).Draw(t, "workers")),
		direct.BatchSize(rapid.SampledFrom([]int{1, 2, 3, 16, 1024}).Draw(t, "batch size")),
		direct.WithClock(sdktest.NewClock(sdktest.Epoch())),
	}
	if rapid.Bool().Draw(t, "checked") {
		drawn = append(drawn, direct.Checked())
	}
	return direct.New(append(drawn, opts...)...)
}

// Run runs a pipeline on a drawn [Runner], and ends the test if it or one of its assertions fails.
func Run(t *rapid.T, build func(*sdk.Pipeline), opts ...direct.Option) *sdk.Result {
	t.Helper()
	result, err := sdktest.Check(Context(t), Runner(t, opts...), build)
	if err != nil {
		t.Fatal(err)
	}
	return result
}
