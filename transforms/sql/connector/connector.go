// Package connector is the contract between SQL and the systems that its tables are kept in. It is for
// the authors of connectors; packages sqlio, kafkaio, pgio, pubsubio and streams have those that come with Penstock.
package connector

import (
	"context"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

// Connector serves the tables whose option 'connector' is its Name.
//
// Source and Sink are called when a statement reads or writes such a table. They check its options and
// columns and touch nothing outside the process. Each must take from [Table.Options] every option that
// it accepts, also those that only the other has a use for, because the rest are refused.
type Connector struct {
	Name string
	// Source is nil if the tables cannot be read.
	Source func(t Table) (Source, error)
	// Sink is nil if the tables cannot be written.
	Sink func(t Table) (Sink, error)
	// Partitioned says that the tables may have PARTITIONED BY, which is otherwise refused.
	Partitioned bool
}

// Table is what a CREATE TABLE statement tells a connector.
type Table struct {
	Name string
	// Columns are those that the system stores, in order. Computed columns are not among them.
	Columns []row.Column
	// Metadata are the METADATA columns. They are numbered after Columns. A sink is not told of VIRTUAL ones.
	Metadata []Metadata
	// Key has the numbers of the PRIMARY KEY's columns, if there is one.
	Key []int
	// PartitionBy has the numbers of the columns of PARTITIONED BY, in its order.
	PartitionBy []int
	Options     *Options
	// Batch says that the job runs in batch mode, in which every source must be bounded.
	Batch bool
}

// Metadata is a column that holds a fact about a record, such as its offset.
type Metadata struct {
	// Key names the fact.
	Key string
	// Type is the one that the table declares. Values are cast between it and the connector's own.
	Type row.Type
}

// Changelog is a way to tell how a table changes.
type Changelog int8

const (
	// Append has only inserts.
	Append Changelog = iota
	// Retract has inserts and deletes of whole rows.
	Retract
	// Upsert has the new row of a key, or the key's deletion.
	Upsert
)

// String returns "append", "retract" or "upsert".
func (c Changelog) String() string { return [...]string{"append", "retract", "upsert"}[c] }

// Record is one change to a table. Its zero Op is table.Insert.
type Record struct {
	Op table.Op
	// Row is never changed once it has been handed over. In an upsert's delete, a source needs to fill in only the
	// key's columns, and those of the event time if it has them. It may be cut from a larger block, so clone one that is kept for long.
	Row row.Row
	// Version, and then Sequence, order the upserts of a key, as in table.Upsert. A sink's Version is the
	// last millisecond of the tick.
	Version, Sequence int64
}

// Source says how a table is read.
type Source struct {
	// Changelog is the kind of the records. Upsert needs a [Table.Key].
	Changelog Changelog
	// Finite says that the input is all there, as a file is, and so ends as soon as it has been read.
	Finite bool
	// Cheap says that the table is files of columns, or the like: it gives the same rows each time, and reading some columns again
	// costs less than holding them. A bounded job may then read it once for each use.
	Cheap bool
	// Watermarked says that the records come with watermarks, which a table can take with SOURCE_WATERMARK().
	Watermarked bool
	// Location, if set, says where the rows are. A job waits for an earlier INSERT whose [Sink.Location] starts it, or starts with it.
	Location string
	// Metadata has the type of each fact that the source can give. Others are refused.
	Metadata map[string]row.Type
	// Estimate, if set, says quickly how large a finite table is. It is called while a job is planned, and only the job's speed depends on it.
	Estimate func(ctx context.Context) (Statistics, error)
	// Read adds the steps that read the table, within a scope of their own. It reports mistakes with p.Errorf.
	Read func(p *sdk.Pipeline, scan Scan) sdk.PCollection[Record]
}

// Statistics are estimates of a table's size and values.
type Statistics struct {
	Rows int64
	// Columns is empty, or has an entry for each of [Table.Columns].
	Columns []ColumnStatistics
}

// ColumnStatistics are estimates of a column's values. What is not known is 0 or NULL.
type ColumnStatistics struct {
	Distinct int64
	Min, Max row.Value
}

// Scan is what a job asks of a source.
type Scan struct {
	// Columns has the numbers of the columns that each row is to have, in rising order. It may be empty.
	// The others need not be parsed. In an upsert source it includes the key.
	Columns []int
	// Replay says that the job is streaming and the table has a WATERMARK, so input that ends, such as a
	// file, is to be replayed as a stream. Otherwise such input is bounded.
	Replay bool
	// InOrder says that the query depends on the order of arrival, so what has an order, such as a file, is to be read by one task.
	InOrder bool
	// Partitions are conditions that every row of use to the job meets. The source may leave out a partition that fails one.
	Partitions []Condition
	// Filters are met by every row of use to the job, so the source may leave out any row that fails one. The job tests the rest again.
	Filters []Filter
	// Options are for sdk.Read. If the table has a WATERMARK other than SOURCE_WATERMARK(), they hold an
	// sdk.EventTime of a Record, in batch mode too.
	Options []sdk.Option
	// StreamOptions are further options for sdk.Read, for a source that is a stream.
	StreamOptions []sdk.Option
	// Check, if set, returns an error for a record that would fail the job, since it has no event time. A source that
	// passes over bad records should treat such a one as bad. It may be called concurrently.
	Check func(Record) error
	// Unreadable, if set, is to be called with the records that the table's options say to pass over or to read in part.
	Unreadable func(sdk.PCollection[sdk.DeadLetter])
}

// Condition is a test of some of the columns in [Table.PartitionBy].
type Condition struct {
	Columns []int
	// Holds is given a row of all the table's columns, of which it reads only Columns. It is safe for concurrent use.
	Holds func(row.Row) bool
}

// Filter compares a column with constants of the column's type, by row.Compare. A NULL in the column fails it.
type Filter struct {
	// Column is among [Table.Columns].
	Column int
	Op     Comparison
	// Values has one constant, or for [Equal] any number, of which the column must equal one. None is NULL.
	Values []row.Value
}

// Comparison is the operator of a [Filter], as SQL writes it.
type Comparison string

// The comparisons.
const (
	Equal          Comparison = "="
	Less           Comparison = "<"
	LessOrEqual    Comparison = "<="
	Greater        Comparison = ">"
	GreaterOrEqual Comparison = ">="
)

// Sink says how a table is written.
type Sink struct {
	// Changelog is the kind of the records. Append refuses a query whose rows can be updated, except in
	// batch mode, and Upsert needs a [Table.Key].
	Changelog Changelog
	// Ordered asks that one task put out all the records, by tick and then by row. Otherwise the records of
	// each key are in order on one task, and those of a query that only appends are in no order.
	Ordered bool
	// Location, if set, says where the rows go: see [Source.Location].
	Location string
	// Metadata has the type of each fact that the sink can take. Others are refused.
	Metadata map[string]row.Type
	// Write adds the steps that write the records, within a scope of their own. Their rows have all the table's Columns
	// and then its Metadata, and their event time is the last millisecond of their tick. If the query only appends and the sink
	// is not Ordered, it is the row's own.
	Write func(records sdk.PCollection[Record], insert Insert)
}

// Insert is what a job tells a sink.
type Insert struct {
	// Finite says that the records come only from sources that are [Source.Finite], so nobody waits for a part of them.
	Finite bool
}
