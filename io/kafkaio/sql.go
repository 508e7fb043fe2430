package kafkaio

import (
	"slices"
	"strings"

	"github.com/penstock-go/penstock/io/internal/format/sqlformat"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// Connectors returns the SQL connectors "kafka" and "upsert-kafka", which take Flink's options.
func Connectors() []connector.Connector {
	named := func(name string, upserts bool) connector.Connector {
		return connector.Connector{
			Name:   name,
			Source: func(t connector.Table) (connector.Source, error) { return newSQLTable(t, upserts).source(), nil },
			Sink:   func(t connector.Table) (connector.Sink, error) { return newSQLTable(t, upserts).sink(), nil },
		}
	}
	return []connector.Connector{named("kafka", false), named("upsert-kafka", true)}
}

type sqlTable struct {
	connector.Table
	upserts    bool
	topic      Topic
	key, value half
	reading    readSettings
	writing    []sdk.Option
}

// half is the key or the value of a table's records.
type half struct {
	sqlformat.Format
	// columns has the table's number for each column of the format.
	columns []int
}

func newSQLTable(t connector.Table, upserts bool) *sqlTable {
	s := &sqlTable{Table: t, upserts: upserts, topic: topicOf(t.Options)}
	s.reading = scanOptions(t.Options, upserts)
	s.declareKey()
	s.declareValue()
	s.writing = sinkOptions(t.Options, upserts || s.value.Writes != connector.Append)
	return s
}

func (s *sqlTable) declareKey() {
	o := s.Options
	if s.upserts {
		s.key.columns = s.Key
		if len(s.Key) == 0 {
			o.Refuse("connector", "is 'upsert-kafka', which needs a PRIMARY KEY")
		}
	} else {
		for _, name := range items(o.String("key.fields", ""), ";") {
			at := slices.IndexFunc(s.Columns, func(c row.Column) bool { return c.Name == name })
			if at < 0 || slices.Contains(s.key.columns, at) {
				o.Refuse("key.fields", "has %q, and must name stored columns, each once, with semicolons between them", name)
				continue
			}
			s.key.columns = append(s.key.columns, at)
		}
	}
	prefix := o.String("key.fields-prefix", "")
	if _, given := o.Lookup("key.format"); len(s.key.columns) == 0 {
		if given || prefix != "" {
			o.Refuse("key.fields", "is required with 'key.format' or 'key.fields-prefix'")
			sqlformat.Message(s.Table, "key.format") // Its own options are not what is wrong.
		}
		return
	}
	held := s.narrowed(s.key.columns)
	for i, column := range held.Columns {
		var found bool
		if held.Columns[i].Name, found = strings.CutPrefix(column.Name, prefix); !found {
			o.Refuse("key.fields-prefix", "is '%s', and the key's column %q does not start with it", prefix, column.Name)
		}
	}
	s.key.Format = sqlformat.Message(held, "key.format")
	if s.key.Writes != connector.Append {
		o.Refuse("key.format", "must be a format of rows, and not of changes")
	}
}

func (s *sqlTable) declareValue() {
	o, option := s.Options, "value.format"
	if _, long := o.Lookup(option); !long && !s.upserts {
		option = "format"
	}
	all := o.OneOf("value.fields-include", "ALL", "ALL", "EXCEPT_KEY") == "ALL"
	if all && o.String("key.fields-prefix", "") != "" {
		o.Refuse("key.fields-prefix", "needs 'value.fields-include' = 'EXCEPT_KEY'")
	}
	for column := range s.Columns {
		if all || !slices.Contains(s.key.columns, column) {
			s.value.columns = append(s.value.columns, column)
		}
	}
	held := s.narrowed(s.value.columns)
	held.Metadata = s.Metadata
	for _, column := range s.Key {
		held.Key = append(held.Key, slices.Index(s.value.columns, column))
	}
	s.value.Format = sqlformat.Message(held, option)
	switch changes := s.value.Writes != connector.Append; {
	case s.upserts && changes:
		o.Refuse(option, "must be a format of rows, and not of changes")
	case s.upserts || len(s.Key) == 0:
	case !changes:
		o.Refuse(option, "only appends, which cannot keep a PRIMARY KEY unique; use the connector 'upsert-kafka'")
	case slices.Contains(held.Key, -1):
		o.Refuse("value.fields-include", "must leave the PRIMARY KEY in a format of changes")
	}
}

// narrowed returns the table with only some columns, and no key.
func (s *sqlTable) narrowed(columns []int) connector.Table {
	t := connector.Table{Name: s.Name, Options: s.Options, Batch: s.Batch}
	for _, column := range columns {
		t.Columns = append(t.Columns, s.Columns[column])
	}
	return t
}

// location is that of the topic, or of the whole cluster for several.
func (s *sqlTable) location() string {
	cluster := "kafka://" + s.topic.Brokers + "/"
	if names := s.topic.names(); len(names) == 1 {
		return cluster + names[0] + "/"
	}
	return cluster
}
