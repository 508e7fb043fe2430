package streams

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/penstock-go/penstock/internal/streams/streamlog"
	"github.com/penstock-go/penstock/io/internal/format/sqlformat"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

// Connectors returns the SQL connector "stream". broker is for the tables that have no option 'broker', and may be empty.
func Connectors(broker string) []connector.Connector {
	return []connector.Connector{{
		Name:   "stream",
		Source: func(t connector.Table) (connector.Source, error) { return newSQLTable(t, broker).source() },
		Sink:   func(t connector.Table) (connector.Sink, error) { return newSQLTable(t, broker).sink() },
	}}
}

// The keys of metadata columns.
const (
	streamFact = "stream"
	keysFact   = "keys"
	timeFact   = "timestamp"
)

var (
	keysType      = row.ArrayOf(row.Of(row.VarChar))
	readableFacts = map[string]row.Type{streamFact: row.Of(row.VarChar), keysFact: keysType, timeFact: {Kind: row.TimestampLTZ, Precision: 3}}
)

type sqlTable struct {
	connector.Table
	broker, stream   string
	isTable, lenient bool
	reading          []sdk.Option
	limit            retention
}

func newSQLTable(t connector.Table, broker string) *sqlTable {
	o, mode := t.Options, "append"
	if t.Key != nil {
		mode = "retract"
	}
	s := &sqlTable{
		Table: t, broker: o.String("broker", broker), stream: o.String("stream", t.Name),
		isTable: o.OneOf("changelog-mode", mode, "append", "retract") == "retract", lenient: o.Bool("scan.ignore-parse-errors", false),
		limit: retention{o.Duration("sink.retention", 0), o.Int("sink.retention-bytes", 0)},
	}
	if s.broker == "" {
		o.Refuse("broker", "is required, unless the command has --broker")
	}
	if err := streamlog.CheckPattern(s.stream); err != nil {
		o.Refuse("stream", "must name a stream: %v", err)
	}
	const millisKey = "scan.startup.timestamp-millis"
	_, hasMillis := o.Lookup(millisKey)
	from := o.OneOf("scan.startup.mode", "", "beginning", "now", "timestamp")
	if hasMillis != (from == "timestamp") {
		o.Refuse(millisKey, "goes with 'scan.startup.mode' = 'timestamp', and each needs the other")
	}
	s.reading = []sdk.Option{
		From(map[string]Start{"beginning": Beginning(), "now": Now(), "timestamp": AtTime(time.UnixMilli(o.Int(millisKey, 0)))}[from]),
		OutputEvery(int(o.Int("scan.output.count", 0)), o.Duration("scan.output.interval", 0)),
	}
	if condition, given := o.Lookup("scan.filter"); given {
		if _, err := sql.ParseCondition(condition); err != nil {
			o.Refuse("scan.filter", "is no condition: %v", err)
		}
		s.reading = append(s.reading, Where(condition))
	}
	if keys, given := o.Lookup("scan.keys"); given {
		s.reading = append(s.reading, OnlyKeys(strings.Split(keys, ";")...))
	}
	return s
}

func (s *sqlTable) source() (connector.Source, error) {
	source := connector.Source{Watermarked: true, Metadata: readableFacts, Read: s.read}
	if s.isTable {
		source.Changelog = connector.Retract
		if slices.ContainsFunc(s.Metadata, func(m connector.Metadata) bool { return m.Key == timeFact }) {
			return source, errors.New("a table's rows have no 'timestamp', since a delete must match its insert")
		}
	}
	if s.Batch {
		return source, errors.New("a shared stream may never end, so batch mode cannot read it")
	}
	return source, nil
}

func (s *sqlTable) read(p *sdk.Pipeline, scan connector.Scan) sdk.PCollection[connector.Record] {
	opts := slices.Concat(scan.Options, scan.StreamOptions, s.reading, []sdk.Option{sdk.Named("Stream")})
	if s.lenient {
		dead := sdk.NewDeadLetters(p)
		opts = append(opts, dead)
		defer sqlformat.SetAside(scan, dead)
	}
	return subscribe(p, s.broker, s.stream, s.isTable, opts, shape[connector.Record]{
		columns: s.Columns, wanted: scan.Columns,
		make: func(stream string, record *streamlog.Record, r row.Row) (connector.Record, bool, error) {
			for at, column := range scan.Columns {
				if column >= len(s.Columns) {
					r[at] = factOf(s.Metadata[column-len(s.Columns)].Key, stream, record)
				}
			}
			made := connector.Record{Op: opOf(record), Row: r}
			if s.lenient && scan.Check != nil {
				return made, true, scan.Check(made)
			}
			return made, true, nil
		},
	})
}

func factOf(key, stream string, record *streamlog.Record) row.Value {
	switch {
	case key == streamFact:
		return row.TextValue(stream)
	case key == timeFact && record.Time == sdk.MinTime:
		return row.Value{}
	case key == timeFact:
		return row.IntValue(int64(record.Time))
	}
	keys := make([]row.Value, len(record.Keys))
	for i, key := range record.Keys {
		keys[i] = row.TextValue(key)
	}
	return row.ListValue(keys...)
}

func (s *sqlTable) sink() (connector.Sink, error) {
	sink := connector.Sink{Metadata: map[string]row.Type{keysFact: keysType}, Write: s.write}
	if s.isTable {
		sink.Changelog = sqlformat.ChangelogOf(s.Table)
	}
	return sink, checkPublication(s.stream, streamlog.Schema{Columns: s.Columns}, s.limit)
}

func (s *sqlTable) write(records sdk.PCollection[connector.Record], _ connector.Insert) {
	if s.isTable && s.Key != nil {
		records = s.retractions(records)
	}
	opts := []sdk.Option{s.limit, sdk.Named("Stream")}
	publish(records, s.broker, s.stream, streamlog.Schema{Table: s.isTable, Columns: s.Columns}, opts, func(r *connector.Record, record *streamlog.Record) row.Row {
		record.Delete = r.Op == table.Delete
		if len(s.Metadata) > 0 {
			for _, key := range r.Row[len(s.Columns)].All() {
				if !key.IsNull() {
					record.Keys = append(record.Keys, key.Text())
				}
			}
		}
		return r.Row
	})
}

// retractions finds the row that each upsert replaces.
func (s *sqlTable) retractions(upserts sdk.PCollection[connector.Record]) sdk.PCollection[connector.Record] {
	type upsert = table.Upsert[row.Key, row.Row]
	rows := table.FromUpserts(transforms.Map(upserts, func(r connector.Record) upsert {
		return upsert{Op: r.Op, Key: r.Row.Key(s.Key), Row: r.Row, Version: r.Version, Sequence: r.Sequence}
	}))
	return transforms.Map(table.ToRetractions(rows), func(c table.Change[sdk.KV[row.Key, row.Row]]) connector.Record {
		return connector.Record{Op: c.Op, Row: c.Row.Value}
	})
}
