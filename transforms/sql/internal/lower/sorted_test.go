package lower

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

func TestRowsAreSortedWhateverTheMemory(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	all := make([]row.Row, 20_000)
	for i := range all {
		// The texts end around the length of a prefix.
		text := strings.Repeat("a", random.IntN(28)) + []string{"", "\x00", "b"}[random.IntN(3)]
		all[i] = row.Row{row.TextValue(text), row.FloatValue(float64(random.IntN(9) - 4)), row.IntValue(random.Int64N(2000) - 1000)}
		if random.IntN(9) == 0 {
			all[i][random.IntN(3)] = row.Value{}
		}
	}
	text, number := expr.Column(0, row.Of(row.VarChar)), expr.Column(1, row.Of(row.Double))
	for i, order := range [][]plan.SortKey{
		nil,
		{{Column: text, Descending: true}},
		{{Column: number, Descending: true, NullsFirst: true}, {Column: text}},
	} {
		want := slices.SortedFunc(slices.Values(all), func(a, b row.Row) int { return cmp.Or(plan.Compare(order)(a, b), a.Compare(b)) })
		for _, runner := range []*direct.Runner{direct.New(), direct.New(direct.Checked())} {
			var got []row.Row
			_, err := runner.Run(t.Context(), func(p *sdk.Pipeline) {
				sdk.ParDo(SortedAtEnd(sdk.Create(p, all), order, 3), func(_ *sdk.Context, r row.Row, _ *sdk.Emitter[int]) error {
					got = append(got, r)
					return nil
				})
			})
			if err != nil || !slices.EqualFunc(got, want, slices.Equal) {
				t.Errorf("order %d gives %d rows that are not the sorted ones, and the error %v", i, len(got), err)
			}
		}
	}
}
