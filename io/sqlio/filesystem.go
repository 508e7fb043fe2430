package sqlio

import (
	"cmp"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/io/fileio"
	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// Filesystem returns the connector "filesystem", for files of the formats csv, json and debezium-json.
func Filesystem() connector.Connector {
	return connector.Connector{Name: "filesystem", Source: fileSource, Sink: fileSink}
}

// format is a table's 'format', with its options.
type format struct {
	reads, writes connector.Changelog
	// lenient sets aside what cannot be parsed, which otherwise fails the job.
	lenient   bool
	newParser func(head []byte, rows *rowBuilder) files.Parser[connector.Record]
	suffix    string
	encode    files.Encoder[connector.Record]
}

type fileTable struct {
	connector.Table
	format
	path            string
	watch, rollover time.Duration
}

func newFileTable(t connector.Table) *fileTable {
	const watchKey, rolloverKey = "source.monitor-interval", "sink.rolling-policy.rollover-interval"
	o := t.Options
	f := &fileTable{Table: t, path: o.Required("path"), watch: o.Duration(watchKey, 0), rollover: o.Duration(rolloverKey, 0)}
	if address, err := url.Parse(f.path); err == nil && address.Scheme == "file" && address.Host == "" {
		f.path = address.Opaque + address.Path
	}
	for _, key := range []string{watchKey, rolloverKey} {
		if o.Duration(key, time.Second) == 0 {
			o.Refuse(key, "must be longer than 0")
		}
	}
	switch {
	case f.path == "":
		o.Refuse("path", "is empty")
	case f.watch > 0 && t.Batch:
		o.Refuse(watchKey, "makes an endless stream, which batch mode cannot read")
	}
	o.Required("format")
	switch o.OneOf("format", "", "csv", "json", "debezium-json") {
	case "csv":
		f.format = csvFormat(t)
	case "json":
		f.format = jsonFormat(t)
	case "debezium-json":
		f.format = debeziumFormat(t)
	}
	return f
}

var fileFacts = map[string]row.Type{
	"file.path": row.Of(row.VarChar), "file.name": row.Of(row.VarChar), "file.size": row.Of(row.BigInt),
	"file.modification-time": {Kind: row.TimestampLTZ, Precision: 3},
}

func factsOf(name string) (map[string]row.Value, error) {
	path, err := filepath.Abs(name)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	return map[string]row.Value{
		"file.path": row.TextValue(path), "file.name": row.TextValue(info.Name()), "file.size": row.IntValue(info.Size()),
		"file.modification-time": row.TimeValue(info.ModTime(), 3),
	}, nil
}

func fileSource(t connector.Table) (connector.Source, error) {
	f := newFileTable(t)
	return connector.Source{Changelog: f.reads, Finite: f.watch == 0 && f.path != files.Standard, Location: f.location(), Metadata: fileFacts, Read: f.read}, nil
}

// location ends with a slash, so that out does not start out2. Of a pattern it has the folders before any wildcard.
func (f *fileTable) location() string {
	fixed := f.path
	if wildcard := strings.IndexAny(fixed, "*?[{"); wildcard >= 0 {
		fixed = filepath.Dir(fixed[:wildcard] + "x")
	}
	if absolute, err := filepath.Abs(fixed); err == nil {
		fixed = absolute
	}
	return "file:" + strings.TrimSuffix(filepath.ToSlash(fixed), "/") + "/"
}

func (f *fileTable) read(p *sdk.Pipeline, scan connector.Scan) sdk.PCollection[connector.Record] {
	opts := slices.Concat(scan.Options, []sdk.Option{sdk.Named("Files")})
	switch {
	case f.watch > 0:
		opts = append(append(opts, scan.StreamOptions...), fileio.Watch(f.watch))
	case scan.Replay:
		opts = append(append(opts, scan.StreamOptions...), fileio.Replay())
	case scan.InOrder:
		opts = append(opts, fileio.SplitBytes(1<<62))
	}
	if f.lenient {
		dead := sdk.NewDeadLetters(p)
		opts = append(opts, dead)
		defer logFirst(dead)
	}
	return files.Read(p, f.path, files.Format[connector.Record]{Kind: "Files", NewParser: func(head []byte) files.Parser[connector.Record] {
		return f.newParser(head, newRowBuilder(f.Table, scan.Columns, f.lenient))
	}}, opts)
}

// logFirst tells why the first few records were set aside. The runner counts them all.
func logFirst(dead *sdk.DeadLetters) {
	const most = 5
	var seen atomic.Int64
	sdk.ParDo(dead.Collection(), func(_ *sdk.Context, letter sdk.DeadLetter, _ *sdk.Emitter[struct{}]) error {
		if seen.Add(1) <= most {
			slog.Warn("a record was skipped, or has NULL for a bad value", "place", letter.Place, "cause", letter.Cause)
		}
		return nil
	}, sdk.Named("Skipped"))
}

func fileSink(t connector.Table) (connector.Sink, error) {
	f := newFileTable(t)
	return connector.Sink{Changelog: f.writes, Ordered: f.writes != connector.Append, Location: f.location(), Write: f.write}, nil
}

func (f *fileTable) write(records sdk.PCollection[connector.Record], finite bool) {
	// A replay of a year would otherwise make a file for each of its minutes.
	const century = 100 * 365 * 24 * time.Hour
	interval := time.Minute
	if finite {
		interval = century
	}
	layout := files.Layout[connector.Record]{
		Kind: "Files", Suffix: f.suffix, NewEncoder: func() files.Encoder[connector.Record] { return f.encode },
	}
	appending := files.Setting[files.WriteSettings]{Name: "Append", Apply: func(s *files.WriteSettings) { s.Append = true }}
	files.Write(records, strings.TrimSuffix(f.path, "/")+"/", layout, []sdk.Option{sdk.Named("Files"), appending, fileio.Interval(cmp.Or(f.rollover, interval))})
}
