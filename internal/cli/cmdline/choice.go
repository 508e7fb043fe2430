package cmdline

import (
	"context"
	"flag"
	"io"

	"github.com/penstock-go/penstock/sdk"
)

// These are the shapes of the types that package runners declares and documents. It imports this package.
type (
	Choice = choice[Launch, Rebuild]
	Launch = struct {
		Settings sdk.Settings
		Args     []string
		Log      io.Writer
	}
	Rebuild = func(args []string) (func(*sdk.Pipeline), error)

	choice[L, R any] = struct {
		Name  string
		Flags func(*flag.FlagSet) func(L) (sdk.Runner, error)
		Serve func(ctx context.Context, args []string, rebuild R) (served bool, err error)
	}
)

// Choices converts values of runners.Choice.
func Choices[C ~choice[L, R], L ~Launch, R ~Rebuild](given ...C) (choices []Choice) {
	for _, each := range given {
		c := choice[L, R](each)
		choices = append(choices, Choice{
			Name: c.Name,
			Flags: func(flags *flag.FlagSet) func(Launch) (sdk.Runner, error) {
				newRunner := c.Flags(flags)
				return func(launch Launch) (sdk.Runner, error) { return newRunner(L(launch)) }
			},
			Serve: func(ctx context.Context, args []string, rebuild Rebuild) (bool, error) {
				if c.Serve == nil {
					return false, nil
				}
				return c.Serve(ctx, args, R(rebuild))
			},
		})
	}
	return choices
}
