package sqltest

import (
	"cmp"
	"crypto/sha256"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/internal/testing/nexmark"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
)

var nexmarkDir = flag.String("nexmark.dir", "", "folder to keep the generated events in")

// writeAuctions makes two minutes of events around a midnight, out of order by up to three seconds. No two
// bids share a time or a price, since the queries leave such ties open.
func writeAuctions(t *testing.T, dir string) {
	const events, step = 12_000, 10
	random := rand.New(rand.NewPCG(7, 11))
	var people, auctions, bids strings.Builder
	lastPerson, lastAuction := 0, 0
	near := func(last, spread int) int { return max(last+2-random.IntN(spread), 1) }
	times := make([]int, events)
	for i := range times {
		times[i] = i * step
		if other := i - random.IntN(150); i%150 == 0 && other >= 0 {
			times[i], times[other] = times[other], times[i]
		}
	}
	for i, at := range times {
		switch kind := random.IntN(30); {
		case kind == 0:
			lastPerson++
			state := []string{"CA", "NV", "OR", "UT", "ID"}[random.IntN(5)]
			fmt.Fprintf(&people, "%d,Person %d,p%d@mail.test,0000,Town %d,%s,%s,x\n", lastPerson, lastPerson, lastPerson, i%7, state, timestamp(at))
		case kind < 4:
			lastAuction++
			fmt.Fprintf(&auctions, "%d,lot %d,used,10,20,%s,%s,%d,%d,y\n",
				lastAuction, i, timestamp(at), timestamp(at+random.IntN(4000)), near(lastPerson, 30), 9+random.IntN(4))
		default:
			price := random.IntN([]int{1, 80, 8000}[random.IntN(3)])*events + i
			fmt.Fprintf(&bids, "%d,%d,%d,shop,/lot/%d,%s,z%d\n", near(lastAuction, 25), near(lastPerson, 150), price, i%90, timestamp(at), i)
		}
	}
	writeData(t, dir, "person.csv", &people)
	writeData(t, dir, "auction.csv", &auctions)
	writeData(t, dir, "bid.csv", &bids)
}

func TestNexmark(t *testing.T) {
	dir := cmp.Or(*nexmarkDir, t.TempDir())
	writeAuctions(t, dir)
	digests := strings.Split(strings.TrimSpace(readScript(t, "nexmark/digests.txt")), "\n")
	if len(digests) != 12 {
		t.Fatalf("there are %d digests", len(digests))
	}
	for _, digest := range digests {
		name, want, _ := strings.Cut(digest, " ")
		t.Run(name, func(t *testing.T) {
			script, err := nexmark.Script(name)
			must(t, err)
			insert, err := prepare(dir, script)
			must(t, err)
			_, err = direct.Run(t.Context(), insert.Build)
			must(t, err)

			query, err := prepare(dir, strings.Replace(script, "INSERT INTO sink", "", 1))
			must(t, err)
			var result sdktest.Collector[string]
			_, err = direct.Run(t.Context(), func(p *sdk.Pipeline) { result.Collect(finalLines(p, query)) }, direct.Parallelism(2))
			must(t, err)
			lines := sorted(result.Values())
			if got := fmt.Sprintf("%d %x", len(lines), sha256.Sum256([]byte(strings.Join(lines, "")))); got != want {
				t.Errorf("the lines and their digest are %s, and Flink's are %s", got, want)
			}
		})
	}
}
