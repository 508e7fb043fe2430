// Package streamcmd is the command "penstock stream".
package streamcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/penstock-go/penstock/cmd/penstock/internal/cli"
	"github.com/penstock-go/penstock/internal/cli/cmdline"
	"github.com/penstock-go/penstock/io/streams"
	"github.com/penstock-go/penstock/sdk"
)

// Run runs the command with the arguments that follow its name.
var Run = cli.Dispatch("penstock stream",
	cli.Verb{Name: "list", Summary: "list the streams", Run: list},
	cli.Verb{Name: "describe", Summary: "show a stream's columns, publisher, subscribers and retention", Run: describe},
	cli.Verb{Name: "publish", Summary: "publish JSON Lines from standard input", Run: publish},
	cli.Verb{Name: "tail", Summary: "print a stream's values as JSON Lines", Run: cli.UntilSignal(tail)},
	cli.Verb{Name: "delete", Summary: "remove a stream and its records", Run: remove},
)

func list(ctx context.Context, c *cmdline.Command, _ io.Reader, args []string) error {
	flags := cli.NewFlags("stream list [PATTERN] [flags]")
	broker := flags.Broker()
	patterns, err := flags.Parse(c.Stdout, args, 0, 1)
	if err != nil {
		return err
	}
	all, err := streams.List(ctx, *broker, append(patterns, "*")[0])
	if err != nil {
		return err
	}
	rows := [][]string{{"NAME", "KIND", "RECORDS", "SIZE", "PUBLISHER", "SUBSCRIBERS"}}
	for _, s := range all {
		rows = append(rows, []string{s.Name, kindOf(s), fmt.Sprint(s.Records), size(s.Bytes), stateOf(s), fmt.Sprint(len(s.Subscribers))})
	}
	return cli.PrintColumns(c.Stdout, rows)
}

func size(bytes int64) string { return humanize.Bytes(uint64(bytes)) }

func kindOf(s streams.Info) string {
	if s.Table {
		return "table"
	}
	return "stream"
}

func stateOf(s streams.Info) string {
	switch {
	case s.Running:
		return "running"
	case s.Finished:
		return "finished"
	}
	return "not running"
}

func describe(ctx context.Context, c *cmdline.Command, _ io.Reader, args []string) error {
	flags := cli.NewFlags("stream describe NAME [flags]")
	broker := flags.Broker()
	names, err := flags.Parse(c.Stdout, args, 1, 1)
	if err != nil {
		return err
	}
	s, err := streams.Describe(ctx, *broker, names[0])
	if err != nil {
		return err
	}
	retention, watermark := s.RetentionAge.String(), ""
	if s.RetentionBytes > 0 {
		retention += ", up to " + size(s.RetentionBytes)
	}
	if s.Watermark > sdk.MinTime {
		watermark = s.Watermark.String()
	}
	rows := [][]string{
		{kindOf(s), s.Name}, {"records", fmt.Sprint(s.Records)}, {"size", size(s.Bytes)}, {"watermark", watermark},
		{"retention", retention}, {"publisher", s.Publisher + ", " + stateOf(s)},
	}
	for _, subscriber := range s.Subscribers {
		rows = append(rows, []string{"subscriber", fmt.Sprintf("%s, %d messages behind", subscriber.Name, subscriber.Unread)})
	}
	for _, column := range s.Columns {
		rows = append(rows, []string{"column", column.Name + " " + column.Type.String()})
	}
	return cli.PrintColumns(c.Stdout, rows)
}

func publish(ctx context.Context, c *cmdline.Command, stdin io.Reader, args []string) error {
	flags := cli.NewFlags("stream publish NAME [flags]\n\nPublishes each line of standard input, which is JSON. It stops at a bad line, having published all before it.")
	broker := flags.Broker()
	age := flags.Duration("retention", 0, "how long the broker keeps the records (default: as before, or 168h)")
	var bytes uint64
	flags.Func("retention_bytes", "`size` that the broker keeps at most, such as 10GB", func(text string) (err error) {
		if bytes, err = humanize.ParseBytes(text); err != nil {
			return errors.New("it must be a size such as 512MB or 4GiB")
		}
		return nil
	})
	keys := flags.String("keys", "", "routing `keys` of every record, with commas between them")
	names, err := flags.Parse(c.Stdout, args, 1, 1)
	if err != nil {
		return err
	}
	opts := []sdk.Option{streams.Retention(*age, int64(bytes))}
	if each := strings.Split(*keys, ","); *keys != "" {
		opts = append(opts, streams.RoutingKeys(func([]byte) []string { return each }))
	}
	published, err := streams.PublishLines(ctx, *broker, names[0], stdin, opts...)
	if err != nil && published > 0 {
		return fmt.Errorf("%w (records published before that: %d)", err, published)
	}
	return err
}

func remove(ctx context.Context, c *cmdline.Command, _ io.Reader, args []string) error {
	flags := cli.NewFlags("stream delete NAME [flags]\n\nRemoves a stream whose publisher is not running. Its subscribers fail.")
	broker := flags.Broker()
	names, err := flags.Parse(c.Stdout, args, 1, 1)
	if err != nil {
		return err
	}
	return streams.Delete(ctx, *broker, names[0])
}
