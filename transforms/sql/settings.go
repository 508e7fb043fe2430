package sql

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/penstock-go/penstock/internal/format/javatime"
	"github.com/penstock-go/penstock/internal/format/sql/syntax"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/internal/lower"
)

// settings are what SET has chosen.
type settings struct {
	lower.Settings
	zone        *time.Location
	parallelism int
	notices     []string
	// letterTable has no name unless jobs write what they set aside to a table.
	letterTable syntax.Ident
}

// tuning are Flink's settings, or with a final dot its families of them, that cannot change a result and have no counterpart.
var tuning = []string{
	"pipeline.name", "pipeline.operator-chaining", "pipeline.operator-chaining.enabled", "pipeline.object-reuse", "pipeline.auto-watermark-interval",
	"sql-client.", "table.dml-sync", "table.display.", "table.dynamic-table-options.enabled", "table.exec.mini-batch.", "table.exec.sink.upsert-materialize",
	"table.exec.source.cdc-events-duplicate", "table.optimizer.", "state.backend", "state.backend.", "restart-strategy", "restart-strategy.",
}

func parseSettings(given map[string]syntax.Option) (settings, error) {
	values := map[string]string{}
	for key, option := range given {
		values[key] = option.Value
	}
	o := connector.NewOptions(values)
	s := settings{zone: zoneOf(o, "table.local-time-zone")}
	s.Batch = o.OneOf("execution.runtime-mode", "streaming", "streaming", "batch") == "batch"
	s.IdleAfter = o.Duration("table.exec.source.idle-timeout", 0)
	s.DropLateRows = o.OneOf("table.exec.late-rows", "fail", "fail", "drop") == "drop"
	s.SkipFailedRows = o.OneOf("table.exec.failed-rows", "fail", "fail", "skip") == "skip"
	s.letterTable = syntax.Ident{Pos: given[letterTableKey].Pos, Name: o.String(letterTableKey, "")}
	for _, key := range []string{"parallelism.default", "table.exec.resource.default-parallelism"} {
		if n := o.Int(key, -1); n > 0 && n <= maxParallelism {
			s.parallelism = int(n)
		} else if n != -1 {
			o.Refuse(key, "must be from 1 to %d", maxParallelism)
		}
	}
	if o.Duration("table.exec.state.ttl", 0) != 0 {
		o.Refuse("table.exec.state.ttl", "is not supported, since state that expires by the clock makes results wrong; use windows or an interval join")
	}
	if bad, ok := errors.AsType[*connector.OptionError](o.Err()); ok {
		return s, syntax.Errorf(given[bad.Key], "%w", bad)
	}
	known := o.Asked()
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if slices.ContainsFunc(tuning, func(t string) bool { return key == t || strings.HasSuffix(t, ".") && strings.HasPrefix(key, t) }) {
			s.notices = append(s.notices, "the setting '"+key+"' has no effect")
		} else if strings.HasPrefix(key, "execution.checkpointing.") {
			return s, syntax.Errorf(given[key], "the setting '%s' is not supported; checkpoints are the runner's, with --checkpoint_dir and --checkpoint_interval", key)
		} else if !slices.Contains(known, key) {
			refusal := syntax.Unsupported(given[key], "the setting '"+key+"'")
			refusal.Suggestion = syntax.Closest(key, append(known, tuning...))
			return s, refusal
		}
	}
	return s, nil
}

const (
	maxParallelism = 1 << 15
	letterTableKey = "table.exec.dead-letter-table"
)

// zoneOf takes the name of a zone, or an offset such as GMT+08:00. It returns nil for UTC.
func zoneOf(o *connector.Options, key string) *time.Location {
	name := o.String(key, "UTC")
	if name == "UTC" {
		return nil
	}
	zone, err := javatime.Zone(name)
	if err != nil {
		o.Refuse(key, "is '%s', and must be a time zone such as 'UTC', 'Europe/Berlin' or 'GMT+08:00'", name)
	}
	return zone
}

// change applies an edit to the settings, unless that makes them wrong.
func (s *Session) change(edit func(given map[string]syntax.Option)) error {
	given := maps.Clone(s.given)
	edit(given)
	parsed, err := parseSettings(given)
	if err == nil {
		s.given, s.settings, s.catalog.Batch, s.catalog.Env.Zone = given, parsed, parsed.Batch, parsed.zone
		s.catalog.WritesLetters = parsed.letterTable.Name != ""
	}
	return err
}
