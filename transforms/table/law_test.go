package table_test

import (
	"math/rand/v2"
	"testing"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/testing/proptest"
	"github.com/penstock-go/penstock/internal/testing/tabletest"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
)

func TestMain(m *testing.M) { proptest.Main(m) }

func TestEveryTickIsTheBatchQuery(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		query := tabletest.Draw(random.IntN, rapid.IntRange(1, 12).Draw(t, "operators"))
		proptest.Run(t, func(p *sdk.Pipeline) { query.Build(p, true) }, direct.BatchInterval(tabletest.Tick))
	})
}

// Rare paths of one operator, such as the split of a session, need more draws of it than short queries give.
func TestEveryFamilyInOneQuery(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		query := tabletest.DrawEach(rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 1)).IntN)
		proptest.Run(t, func(p *sdk.Pipeline) { query.Build(p, false) }, direct.BatchInterval(tabletest.Tick))
	})
}
