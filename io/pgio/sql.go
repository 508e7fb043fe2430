package pgio

import (
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

// Connectors returns the SQL connectors "jdbc", which reads and writes a table of Postgres, and "postgres-cdc", which captures one.
func Connectors() []connector.Connector {
	return []connector.Connector{{Name: "jdbc", Source: jdbcSource, Sink: jdbcSink}, {Name: "postgres-cdc", Source: cdcSource}}
}

// settings are those of a connection, by libpq's names.
type settings map[string]string

var settingEscapes = strings.NewReplacer(`\`, `\\`, `'`, `\'`)

func (s settings) dsn() string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if s[name] != "" {
			pairs = append(pairs, name+"='"+settingEscapes.Replace(s[name])+"'")
		}
	}
	return strings.Join(pairs, " ")
}

// jdbcSettings has libpq's name for each parameter of a JDBC URL.
var jdbcSettings = map[string]string{
	"user": "user", "password": "password", "options": "options", "ApplicationName": "application_name",
	"connectTimeout": "connect_timeout", "currentSchema": "search_path",
	"sslmode": "sslmode", "sslrootcert": "sslrootcert", "sslcert": "sslcert", "sslkey": "sslkey", "sslpassword": "sslpassword",
}

// parseJDBC repeats no value in its refusals, since the URL may hold a password.
func parseJDBC(o *connector.Options) settings {
	text, isPostgres := strings.CutPrefix(o.Required("url"), "jdbc:postgresql://")
	address, err := url.Parse("//" + text)
	if !isPostgres || err != nil || address.User != nil || strings.ContainsAny(address.Host, ",") || strings.Contains(address.Path, "@") || strings.Contains(text, "#") {
		o.Refuse("url", "must be like jdbc:postgresql://host:5432/database?sslmode=verify-full; no other database is supported")
		return settings{}
	}
	s := settings{"host": address.Hostname(), "port": address.Port(), "dbname": strings.TrimPrefix(address.Path, "/")}
	parameters, err := url.ParseQuery(address.RawQuery)
	if err != nil {
		o.Refuse("url", "has a parameter that is not percent-encoded")
	}
	if parameters.Has("ssl") && parameters.Get("ssl") != "false" {
		s["sslmode"] = "verify-full"
	}
	for name := range parameters {
		if setting, known := jdbcSettings[name]; known {
			s[setting] = parameters.Get(name)
		} else if name != "ssl" {
			o.Refuse("url", "has a parameter that is not one of ssl, %s", strings.Join(slices.Sorted(maps.Keys(jdbcSettings)), ", "))
		}
	}
	return s
}

type jdbcTable struct {
	connector.Table
	server   server
	name     tableName
	location string
	ranges   ranges
	// within is a WHERE clause, if the table has bounds.
	within  string
	bounds  params
	writing []sdk.Option
}

func newJDBCTable(t connector.Table) (*jdbcTable, error) {
	o := t.Options
	s := parseJDBC(o)
	s["user"] = o.String("username", s["user"])
	o.OneOf("driver", "", "org.postgresql.Driver")
	name, err := parseTableName(o.Required("table-name"))
	if err != nil {
		o.Refuse("table-name", "is not valid: %v", err)
	}
	j := &jdbcTable{
		Table: t, server: server{s.dsn(), o.String("password", "")}, name: name,
		location: fmt.Sprintf("postgres://%s/%s/%s", s["host"], s["dbname"], quote(name.name)),
		writing:  []sdk.Option{Interval(o.Duration("sink.buffer-flush.interval", 0)), SinkID(o.String("sink.id", name.name)), sdk.Named("Postgres")},
	}
	j.takePartitions()
	return j, checkTypes(t.Columns)
}

func (j *jdbcTable) takePartitions() {
	const columnKey, countKey = "scan.partition.column", "scan.partition.num"
	o := j.Options
	column, count := o.String(columnKey, ""), o.Int(countKey, 1)
	if count < 1 || count > maxRanges {
		o.Refuse(countKey, "must be from 1 to %d", maxRanges)
	}
	j.ranges = ranges{column, int(count)}
	var conditions []string
	for _, bound := range [][2]string{{"scan.partition.lower-bound", ">="}, {"scan.partition.upper-bound", "<="}} {
		if value, given := o.Lookup(bound[0]); given {
			j.bounds = append(j.bounds, value)
			conditions = append(conditions, fmt.Sprintf("%s %s $%d", quote(column), bound[1], len(j.bounds)))
		}
	}
	if conditions != nil {
		j.within = fmt.Sprintf(" WHERE %s OR %s IS NULL", strings.Join(conditions, " AND "), quote(column))
	}
	if column == "" && (count > 1 || conditions != nil) {
		o.Refuse(columnKey, "is required with the other options of 'scan.partition'")
	}
}

func jdbcSource(t connector.Table) (connector.Source, error) {
	j, err := newJDBCTable(t)
	return connector.Source{Finite: true, Location: j.location, Estimate: j.query().estimate, Read: j.read}, err
}

func (j *jdbcTable) query() *query {
	return &query{server: j.server, text: "SELECT * FROM " + j.name.String() + j.within, params: j.bounds, ranges: j.ranges, narrow: true}
}

func (j *jdbcTable) read(p *sdk.Pipeline, scan connector.Scan) sdk.PCollection[connector.Record] {
	rows := rowCodec(pick(j.Columns, scan.Columns))
	records := codec{elem: reflect.TypeFor[connector.Record](), wanted: rows.wanted, decoder: func(columns []column) decoder {
		decode, record := rows.decoder(columns), new(connector.Record)
		return func(cells [][]byte) (mem.Pointer, error) {
			decoded, err := decode(cells)
			if err == nil {
				record.Row = *(*row.Row)(decoded)
			}
			return mem.Pointer(record), err
		}
	}}
	q := j.query()
	q.filters = mapped(scan.Filters, func(f connector.Filter) filter { return filter{f, j.Columns[f.Column]} })
	return sdk.PCollection[connector.Record](read(p, q, records, append(slices.Clip(scan.Options), sdk.Named("Postgres"))))
}

func jdbcSink(t connector.Table) (connector.Sink, error) {
	j, err := newJDBCTable(t)
	if t.Key == nil {
		return connector.Sink{Changelog: connector.Append, Location: j.location, Write: j.append}, err
	}
	return connector.Sink{Changelog: connector.Upsert, Location: j.location, Write: j.upsert}, err
}

func (j *jdbcTable) append(records sdk.PCollection[connector.Record], _ connector.Insert) {
	rows := transforms.Map(records, func(r connector.Record) row.Row { return r.Row })
	appendRows(rows, j.server, j.name, rowCodec(j.Columns), j.writing)
}

func (j *jdbcTable) upsert(records sdk.PCollection[connector.Record], _ connector.Insert) {
	upserts := transforms.Map(records, func(r connector.Record) table.Upsert[row.Row, row.Row] {
		return table.Upsert[row.Row, row.Row]{Op: r.Op, Key: pick(r.Row, j.Key), Row: r.Row, Version: r.Version, Sequence: r.Sequence}
	})
	upsertRows(upserts, j.server, j.name, rowCodec(pick(j.Columns, j.Key)), rowCodec(j.Columns), j.writing)
}
