// Sessions finds each user's bursts of clicks in a stream where some clicks come late.
//
//	sessions --input examples/sessions/clicks.txt [--gap 30s] [--disorder 5s] [--lateness 1m]
//
// The input has a "time user" line for each click, and is replayed in the order of its lines. A session
// is printed when the watermark passes its end. A late click prints it again, corrected, and can join two
// sessions into one. A click beyond the allowed lateness is printed as too late.
package main

import (
	"flag"
	"fmt"
	"strings"
	"time"

	"github.com/penstock-go/penstock/io/fileio"
	"github.com/penstock-go/penstock/io/textio"
	"github.com/penstock-go/penstock/runners"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/window"
)

type click struct {
	At   time.Time
	User string
}

func main() {
	input := flag.String("input", "", "file with a line such as '2024-05-01T10:00:00Z ann' for each click")
	gap := flag.Duration("gap", 30*time.Second, "quiet time that ends a session")
	disorder := flag.Duration("disorder", 5*time.Second, "how far the watermark stays behind the latest click")
	lateness := flag.Duration("lateness", time.Minute, "how far behind the watermark a click still counts")
	runners.Main(func(p *sdk.Pipeline) {
		if flag.NArg() > 0 {
			p.Errorf("the argument %q is not a flag; name a file with --input", flag.Arg(0))
		}
		if *input == "" {
			p.Errorf("--input is needed; try examples/sessions/clicks.txt")
			return
		}
		textio.Write(report(replay(p, *input, *disorder), *gap, *lateness), "-")
	})
}

func replay(p *sdk.Pipeline, input string, disorder time.Duration) sdk.PCollection[click] {
	return textio.Parse(p, input, parse, fileio.Replay(), sdk.EventTime(func(c click) time.Time { return c.At }, disorder))
}

func parse(line string) (click, error) {
	fields := strings.Fields(line)
	if len(fields) != 2 {
		return click{}, fmt.Errorf("%.60q is not a time and a user, such as 2024-05-01T10:00:00Z ann", line)
	}
	at, err := time.Parse(time.RFC3339, fields[0])
	return click{at, fields[1]}, err
}

func report(clicks sdk.PCollection[click], gap, lateness time.Duration) sdk.PCollection[string] {
	// With the key known, a late click is judged by its user's sessions.
	byUser := transforms.KeyBy(clicks, func(c click) string { return c.User })
	tooLate := sdk.NewOutput[sdk.KV[string, click]]()
	inSessions := window.Into(byUser, window.Sessions(gap), window.AllowedLateness(lateness), window.Accumulating(), window.LateRows(tooLate))
	counts := transforms.CountPerKey(inSessions)

	sessions := sdk.ParDo(counts, func(ctx *sdk.Context, count sdk.KV[string, int64], out *sdk.Emitter[string]) error {
		out.Emit(fmt.Sprintf("%s %v %v, clicks: %d", count.Key, ctx.Window(), ctx.Pane().Timing, count.Value))
		return nil
	})
	missed := transforms.Map(tooLate.Collection(), func(c sdk.KV[string, click]) string {
		return fmt.Sprintf("%s %v too late", c.Key, sdk.TimeOf(c.Value.At))
	})
	return transforms.Flatten(window.Into(sessions, window.Global()), missed)
}
