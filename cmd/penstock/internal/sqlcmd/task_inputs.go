package sqlcmd

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/penstock-go/penstock/internal/streams/tasks"
	"github.com/penstock-go/penstock/io/streams"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// shape is the table of an input.
type shape struct {
	// Columns is as in CREATE TABLE.
	Columns string
	Table   bool
}

// shapesOf returns those that the task has started with before, since its checkpoints would not fit a stream's later columns.
func shapesOf(ctx context.Context, task tasks.Assignment) (map[string]shape, error) {
	shapes := map[string]shape{}
	if memo, err := os.ReadFile(task.Memo); err == nil {
		return shapes, json.Unmarshal(memo, &shapes)
	}
	for _, input := range task.Inputs {
		found, err := awaitStreams(ctx, task.Broker, input.Stream)
		if err != nil {
			return nil, fmt.Errorf("the input %q: %w", input.Name, err)
		}
		shapes[input.Name] = shape{cmp.Or(input.Columns, columnsOf(found, input.Time)), slices.ContainsFunc(found, func(s streams.Info) bool { return s.Table })}
	}
	return shapes, nil
}

func remember(task tasks.Assignment, shapes map[string]shape) error {
	memo, err := json.Marshal(shapes)
	if err != nil {
		return err
	}
	return tasks.WriteDurably(task.Memo, memo)
}

func awaitStreams(ctx context.Context, broker, pattern string) ([]streams.Info, error) {
	for told := false; ; told = true {
		if all, err := streams.List(ctx, broker, pattern); err != nil || len(all) > 0 {
			return all, err
		}
		if !told {
			slog.Info("waiting for a stream to be published", "stream", pattern)
		}
		time.Sleep(250 * time.Millisecond)
	}
}

func quote(text, mark string) string { return mark + strings.ReplaceAll(text, mark, mark+mark) + mark }

// columnsOf declares those of any of the streams whose type is known, and one for the event time if none has its name.
func columnsOf(all []streams.Info, timeName string) string {
	var parts, names []string
	for _, stream := range all {
		for _, column := range stream.Columns {
			if isKnown(column.Type) && !slices.Contains(names, column.Name) {
				parts, names = append(parts, quote(column.Name, "`")+" "+column.Type.WithNull(true).String()), append(names, column.Name)
			}
		}
	}
	if at := quote(timeName, "`"); timeName != "" {
		if !slices.Contains(names, timeName) {
			parts = append(parts, at+" TIMESTAMP_LTZ(3) METADATA FROM 'timestamp' VIRTUAL")
		}
		parts = append(parts, "WATERMARK FOR "+at+" AS SOURCE_WATERMARK()")
	}
	return strings.Join(parts, ", ")
}

// isKnown is false where JSON has had only null, [] or {}.
func isKnown(t row.Type) bool {
	return t.Kind != row.Null && (t.Elem == nil || isKnown(*t.Elem)) && (t.Kind != row.Struct || len(t.Fields) > 0) &&
		!slices.ContainsFunc(t.Fields, func(field row.Column) bool { return !isKnown(field.Type) })
}

// declare returns the CREATE TABLE of an input.
func declare(task tasks.Assignment, input tasks.Input, of shape) string {
	var options []string
	for _, option := range [][2]string{
		{"connector", "stream"}, {"stream", input.Stream}, {"changelog-mode", changelogMode(!of.Table)}, {"scan.filter", input.Filter},
		{"scan.startup.mode", input.From}, {"scan.output.count", strconv.Itoa(task.Records)}, {"scan.output.interval", fmt.Sprint(task.Interval.Milliseconds(), " ms")},
	} {
		if option[1] != "" {
			options = append(options, quote(option[0], "'")+" = "+quote(option[1], "'"))
		}
	}
	return fmt.Sprintf("CREATE TABLE %s (%s\n) WITH (%s)", quote(input.Name, "`"), of.Columns, strings.Join(options, ", "))
}
