// Package sqlformat has the formats of SQL tables that files and messages share: json, csv, raw and debezium-json.
package sqlformat

import (
	"log/slog"
	"strings"
	"sync/atomic"

	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/io/internal/format"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// Format is a table's format, with its options. If those have a fault it is not to be used.
type Format struct {
	Reads, Writes connector.Changelog
	// Lenient sets aside what cannot be parsed, which otherwise fails the job.
	Lenient bool
	// Suffix ends the names of files.
	Suffix string
	// ExactKeys makes JSON's keys match only the columns of just their names, and lets an object match none.
	ExactKeys bool
	// OpenRows, Describe and Layout are set only by a [Plugin], whose files are not text. The scan numbers columns as
	// [Format.NewDecoder] does.
	OpenRows func(file files.File, scan connector.Scan, given Given) (files.Rows, error)
	// Describe returns the statistics of each stretch of a file's rows.
	Describe func(file files.File) ([]connector.Statistics, error)
	Layout   func() (files.Layout, error)
	// WriteOptions go with the layout.
	WriteOptions []sdk.Option

	textOptions
	declared declaration
	// header is the line that starts each written file, if there is one.
	header []byte
	// metadata are the facts that the format fills in, and finish is for [Format.Finish]. Both may be nil.
	metadata map[string]row.Type
	finish   func(Format, sdk.PCollection[connector.Record], connector.Scan) sdk.PCollection[connector.Record]
	// inVectors says that the parsers add to [Vectors], and not records.
	inVectors bool
	// newParser is given no head for messages.
	newParser func(head []byte, rows *rowBuilder) files.Parser
	encode    func(text []byte, record connector.Record) ([]byte, error)
}

// declaration is what a format is made from.
type declaration struct {
	connector.Table
	// option names the format, and prefix starts the format's own options, as in "value.json.".
	option, prefix string
	inFile         bool
	remedies       *format.Remedies
}

// Message takes the format that an option names ("format", "key.format", "value.format") and that format's
// own options, with Flink's prefixes. t.Columns are the columns that a message holds, and t.Key counts among them.
func Message(t connector.Table, option string) Format {
	return declare(declaration{Table: t, option: option})
}

func declare(d declaration) (f Format) {
	d.Options.Required(d.option)
	name := d.Options.OneOf(d.option, "", "csv", "json", "debezium-json", "raw")
	d.prefix = strings.TrimSuffix(d.option, "format") + name + "."
	d.remedies = d.newRemedies(name == "csv")
	switch name {
	case "csv":
		f = csvFormat(d)
	case "json":
		f = jsonFormat(d)
	case "debezium-json":
		f = debeziumFormat(d)
	case "raw":
		f = rawFormat(d)
	}
	f.declared = d
	if name != "raw" {
		f.textOptions = d.newTextOptions()
	}
	return f
}

// NewDecoder returns a function, for one goroutine, that appends the records of a message. They share no memory with it.
//
// Rows have len(wanted) values; a number of wanted that is not a column of the table leaves NULL for the caller to fill.
// With Lenient it may give both records and an error. A nil message, and one of white space in JSON, has no records,
// except that in raw it is a NULL. Debezium's records have the Sequence 0, 1 and so on within their message, and
// need the table's key to be wanted. Their rows have one more value, which [Format.Finish] takes off.
func (f Format) NewDecoder(wanted []int) func(dst []connector.Record, message []byte) ([]connector.Record, error) {
	parse, batch := f.newMessageParser(wanted, true)
	rows := new(Vectors)
	batch.Columns = rows
	return func(dst []connector.Record, message []byte) ([]connector.Record, error) {
		rows.Truncate(0)
		err := parse(message)
		for i := range rows.Len() {
			dst = append(dst, connector.Record{Row: rows.Row(nil, i)})
		}
		return append(dst, files.Values[connector.Record](batch)...), err
	}
}

// NewVectorDecoder is [Format.NewDecoder] for a reader that collects vectors. It returns nil if the format gives only records.
func (f Format) NewVectorDecoder(wanted []int) func(dst *Vectors, message []byte) error {
	if !f.inVectors {
		return nil
	}
	parse, batch := f.newMessageParser(wanted, false)
	return func(dst *Vectors, message []byte) error {
		batch.Columns = dst
		return parse(message)
	}
}

func (f Format) newMessageParser(wanted []int, apart bool) (parse func(message []byte) error, _ *files.Batch) {
	rows := newRowBuilder(&f, wanted, Given{Row: make(row.Row, len(wanted))}, 0)
	rows.apart = apart
	parser, batch := f.newParser(nil, rows), files.NewBatch(recordType)
	return func(message []byte) (err error) {
		batch.Reset()
		if f.charset != nil && message != nil {
			if message, err = f.charset.NewDecoder().Bytes(message); err != nil {
				return err
			}
		}
		batch.Records = append(batch.Records, files.Record{Text: message})
		parser.Parse(batch)
		return batch.Records[0].Fault
	}, batch
}

// Append appends one message. The row starts with the table's columns. In raw, a NULL gives a nil result.
func (f Format) Append(dst []byte, r connector.Record) ([]byte, error) {
	text, err := f.encode(dst, r)
	if err != nil || text == nil {
		return text, err
	}
	return f.inCharset(text, len(dst))
}

// ChangelogOf is for a table that can take or give either kind.
func ChangelogOf(t connector.Table) connector.Changelog {
	if len(t.Key) > 0 {
		return connector.Upsert
	}
	return connector.Retract
}

// SetAside hands a source's dead letters to the job, and logs the causes of the first few. The runner counts them all.
func SetAside(scan connector.Scan, dead *sdk.DeadLetters) {
	if scan.Unreadable != nil {
		scan.Unreadable(dead.Collection())
	}
	const most = 5
	var seen atomic.Int64
	sdk.ParDo(dead.Collection(), func(_ *sdk.Context, letter sdk.DeadLetter, _ *sdk.Emitter[struct{}]) error {
		if seen.Add(1) <= most {
			slog.Warn("a record was skipped, or has NULL for a bad value", "place", letter.Place, "cause", letter.Cause)
		}
		return nil
	}, sdk.Named("Skipped"))
}
