package streamcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/penstock-go/penstock/cmd/penstock/internal/cli"
	"github.com/penstock-go/penstock/internal/cli/cmdline"
	"github.com/penstock-go/penstock/internal/cli/plaintext"
	"github.com/penstock-go/penstock/io/streams"
	"github.com/penstock-go/penstock/sdk"
)

const tailUsage = `stream tail NAME [flags]

Prints a stream's values as JSON Lines, until the limit, Ctrl-C, or the end of the publisher's input.
Of a table it prints the rows and then the changes, as {"op":"+","at":"…","row":{…}}.`

var errEnough = errors.New("the limit is reached")

func tail(ctx context.Context, c *cmdline.Command, _ io.Reader, args []string) error {
	flags := cli.NewFlags(tailUsage)
	broker, opts := flags.Broker(), []sdk.Option{streams.From(streams.Now())}
	flags.Func("from", "where to start: `beginning`, now, or a time such as 2026-01-31T12:00:00Z (default now)", func(text string) error {
		start, err := parseStart(text)
		opts = append(opts, streams.From(start))
		return err
	})
	flags.Func("where", "SQL `condition` that a value must meet", func(text string) error {
		opts = append(opts, streams.Where(text))
		return nil
	})
	flags.Func("keys", "routing `keys` of which a record must have one, with commas between them", func(text string) error {
		opts = append(opts, streams.OnlyKeys(strings.Split(text, ",")...))
		return nil
	})
	limit := flags.Uint64("limit", 0, "stop after this many values (default: no limit)")
	names, err := flags.Parse(c.Stdout, args, 1, 1)
	if err != nil {
		return err
	}
	if *limit == 0 {
		*limit = math.MaxUint64
	}
	if _, err := streams.Describe(ctx, *broker, names[0]); errors.Is(err, streams.ErrNotFound) {
		_, _ = fmt.Fprintf(c.Stderr, "%s: there is no stream %q yet; waiting for it\n", c.Name, names[0])
	}
	var text []byte
	err = streams.Tail(ctx, *broker, names[0], func(records []streams.Raw) error {
		text = text[:0]
		for i := 0; i < len(records) && *limit > 0; i++ {
			text = appendLine(text, &records[i])
			*limit--
		}
		if _, err := c.Stdout.Write(text); err != nil || *limit > 0 {
			return err
		}
		return errEnough
	}, opts...)
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

func parseStart(text string) (streams.Start, error) {
	switch text {
	case "beginning":
		return streams.Beginning(), nil
	case "now":
		return streams.Now(), nil
	}
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		err = errors.New("it must be beginning, now, or a time such as 2026-01-31T12:00:00Z")
	}
	return streams.AtTime(at), err
}

func appendLine(text []byte, r *streams.Raw) []byte {
	start := len(text)
	if r.OfTable {
		text = fmt.Appendf(text, `{"op":"%v","at":%s,"row":%s}`, r.Op, cli.AppendTick(nil, r.Time), r.Value)
	} else {
		text = append(text, r.Value...)
	}
	return append(plaintext.EscapeJSON(text, start), '\n')
}
