package streams

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/penstock-go/penstock/internal/streams/streamlog"
	"github.com/penstock-go/penstock/io/internal/format/sqlformat"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// PublishLines publishes JSON Lines without a pipeline, as they come, each with the clock for its event time. It
// returns how many the broker has taken. At a bad line it stops, having published all before it.
//
// A new stream takes its columns from the lines, and gains those that later lines have. In one that a pipeline has
// made, the lines must fit, and get the time of its watermark. A value that is no object is the column "value". The stream stays open afterwards.
// PublishLines takes [Retention], and [RoutingKeys] of a []byte.
func PublishLines(ctx context.Context, broker, name string, in io.Reader, opts ...sdk.Option) (published int64, err error) {
	limit, opts := sdk.TakeOption(opts, retention{})
	keysOf, opts := sdk.TakeOption(opts, routingKeys[[]byte](nil))
	if err := checkPublication(name, streamlog.Schema{}, limit); err != nil {
		return 0, err
	} else if len(opts) > 0 {
		return 0, errors.New("publishing lines takes only the options Retention and RoutingKeys of a []byte")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	w := newWriter(broker, name, streamlog.Schema{Inferred: true}, limit)
	if err := w.claim(ctx, w.id); err != nil {
		return 0, err
	}
	defer w.release()
	if w.publisher.Life != "" {
		w.schema = w.publisher.Schema
	}
	head, err := w.publisher.Head(ctx)
	if err != nil {
		return 0, err
	}
	byArrival := w.schema.Inferred
	lines := make(chan line, turnLines)
	go scanLines(ctx, in, newLineChecker(w.schema), lines)
	for turns, ended := 0, false; !ended; turns++ {
		var records []streamlog.Record
		var bad error
		records, ended, bad = gather(ctx, lines, w, keysOf)
		if len(records) > 0 {
			turn := streamlog.Turn{Mark: markOf(w.id, turns), Until: records[0].Due, ByArrival: true, Records: records}
			if !byArrival {
				joinAt(head, &turn)
			}
			if err := driver.DefaultRetry().Do(ctx, "publishing to "+name, func() error { return w.write(ctx, turn) }); err != nil {
				return published, err
			}
		}
		published += int64(len(records))
		if bad != nil {
			return published, bad
		}
	}
	return published, nil
}

// joinAt puts a turn into a pipeline's stream where that stands, since the clock may be years ahead of its events.
func joinAt(head streamlog.Header, turn *streamlog.Turn) {
	turn.ByArrival, turn.Until = false, head.Watermark
	if head.Finished() {
		turn.Until = sdk.MaxTime
	}
	for i := range turn.Records {
		turn.Records[i].Due, turn.Records[i].Time = head.Watermark, head.Watermark
	}
}

// markOf keeps the marks of the pipelines that have published to the stream, which may yet resume.
func markOf(token string, turn int) func(string) (string, bool) {
	const prefix = "lines:"
	own := fmt.Sprint(prefix, token, ":", turn)
	return func(stored string) (string, bool) {
		marks := strings.FieldsFunc(stored, func(r rune) bool { return r == ',' })
		repeated := slices.Contains(marks, own)
		marks = slices.DeleteFunc(marks, func(mark string) bool { return strings.HasPrefix(mark, prefix) })
		return strings.Join(append(marks, own), ","), repeated
	}
}

// A turn takes the lines at hand, up to these.
const (
	turnLines = 4096
	turnBytes = 4 << 20
)

// line is a good one, or the reason to stop. columns is set if it has changed them.
type line struct {
	value   []byte
	columns []row.Column
	err     error
}

// gather waits for a line, and takes those behind it.
func gather(ctx context.Context, lines <-chan line, w *writer, keysOf routingKeys[[]byte]) (records []streamlog.Record, ended bool, err error) {
	var now sdk.Time
	for size := 0; size < turnBytes && (len(records) == 0 || len(lines) > 0); {
		select {
		case <-ctx.Done():
			return nil, true, ctx.Err()
		case next, more := <-lines:
			if !more || next.err != nil {
				return records, true, next.err
			}
			if len(records) == 0 {
				now = sdk.TimeOf(time.Now())
			}
			record := streamlog.Record{Due: now, Time: now, Value: next.value}
			if keysOf != nil {
				record.Keys = keysOf(next.value)
			}
			if err := checkSize(&record); err != nil {
				return records, true, err
			}
			if next.columns != nil {
				w.schema.Columns, w.declared = next.columns, false
			}
			records, size = append(records, record), size+record.Size()
		}
	}
	return records, false, nil
}

func scanLines(ctx context.Context, in io.Reader, check func([]byte) line, lines chan<- line) {
	defer close(lines)
	send := func(number int, next line) bool {
		if next.err != nil {
			next.err = fmt.Errorf("line %d: %w", number, next.err)
		}
		select {
		case lines <- next:
			return next.err == nil
		case <-ctx.Done():
			return false
		}
	}
	scanner, number := bufio.NewScanner(transform.NewReader(in, unicode.BOMOverride(encoding.Nop.NewDecoder()))), 1
	scanner.Buffer(make([]byte, 64<<10), streamlog.MaxRecord+1)
	for ; scanner.Scan(); number++ {
		// Files that were joined have a byte order mark at the start of each.
		if text := bytes.TrimSpace(bytes.TrimPrefix(scanner.Bytes(), []byte("\ufeff"))); len(text) > 0 && !send(number, check(text)) {
			return
		}
	}
	if err := scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
		send(number, line{err: fmt.Errorf("it is longer than %d bytes", streamlog.MaxRecord)})
	} else if err != nil {
		send(number, line{err: err})
	}
}

// joinItems takes the items of a mixed array for text.
func joinItems(a, b row.Type) (row.Type, error) {
	both, err := widenType("", a, b)
	if err != nil && !errors.Is(err, errTooWide) {
		return row.Of(row.VarChar), nil
	}
	return both, err
}

// newLineChecker returns a function that fits each line to a schema, or widens an inferred one.
func newLineChecker(schema streamlog.Schema) func([]byte) line {
	decode := newDecoder(schema.Columns, allOf(schema.Columns))
	var last row.Type
	return func(text []byte) (next line) {
		var t row.Type
		if t, next.value, next.err = sqlformat.TypeOfJSON(text, joinItems); next.err != nil {
			if len(text) == 1 && bytes.ContainsAny(text, "[{") {
				next.err = fmt.Errorf("%w; each line must be a whole value, as jq -c prints them", next.err)
			}
			return next
		}
		if t.Kind != row.Struct {
			t = row.StructOf(row.Column{Name: bareColumn, Type: t})
		}
		switch {
		case identical(t, last):
		case countFields(t) > maxFields:
			next.err = errTooWide
		case schema.Inferred:
			next.columns, next.err = widen("", schema.Columns, t.Fields)
			if countFields(row.StructOf(next.columns...)) > maxFields {
				next.err = errTooWide
			}
			schema.Columns = next.columns
		default:
			next.err = fitLine(t.Fields, schema.Columns)
		}
		last = t
		if next.err == nil && !schema.Inferred {
			_, next.err = decode(next.value)
		}
		return next
	}
}

// identical is for the types of lines, which have only kinds and names.
func identical(a, b row.Type) bool {
	return a.Kind == b.Kind && (a.Elem == nil || identical(*a.Elem, *b.Elem)) &&
		slices.EqualFunc(a.Fields, b.Fields, func(a, b row.Column) bool { return a.Name == b.Name && identical(a.Type, b.Type) })
}

func fitLine(fields, columns []row.Column) error {
	for _, field := range fields {
		if indexOf(columns, field.Name) < 0 {
			return fmt.Errorf("the stream has no column %q; it has %s", field.Name, listColumns(columns))
		}
	}
	_, err := fit(streamlog.Schema{Columns: fields, Inferred: true}, columns)
	return err
}
