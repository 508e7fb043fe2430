package cmdline

import (
	"errors"
	"flag"
	"io"
	"log/slog"
)

// logFlags set up log/slog, which is left as the program has it unless one is given.
type logFlags struct {
	level  *slog.Level
	format string
}

func (l *logFlags) define(flags *flag.FlagSet) {
	flags.Func("log_level", "least `level` to log: debug, info, warn or error (default info)", func(text string) error {
		l.level = new(slog.Level)
		return l.level.UnmarshalText([]byte(text))
	})
	flags.Func("log_format", "log a record a line, as `json` or text (default: as package log does)", func(text string) error {
		l.format = text
		if text != "json" && text != "text" {
			return errors.New("it must be json or text")
		}
		return nil
	})
}

func (l logFlags) apply(out io.Writer) {
	opts := new(slog.HandlerOptions)
	if l.level != nil {
		opts.Level = *l.level
	}
	switch {
	case l.format == "json":
		slog.SetDefault(slog.New(slog.NewJSONHandler(out, opts)))
	case l.format == "text":
		slog.SetDefault(slog.New(slog.NewTextHandler(out, opts)))
	case l.level != nil:
		slog.SetLogLoggerLevel(*l.level)
	}
}
