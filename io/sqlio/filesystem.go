package sqlio

import (
	"cmp"
	"errors"
	"math"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/format/naming"
	"github.com/penstock-go/penstock/io/fileio"
	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/io/internal/format/sqlformat"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// Filesystem returns the connector "filesystem", for local files of the formats csv, json and debezium-json.
// The options gcsio.Store and s3io.Store add gs:// and s3:// paths, and parquetio.Format adds that format.
func Filesystem(opts ...sdk.Option) connector.Connector {
	return connector.Connector{
		Name:        "filesystem",
		Source:      func(t connector.Table) (connector.Source, error) { return newFileTable(t, opts).source() },
		Sink:        func(t connector.Table) (connector.Sink, error) { return newFileTable(t, opts).sink() },
		Partitioned: true,
	}
}

type fileTable struct {
	connector.Table
	sqlformat.Format
	path            string
	watch, rollover time.Duration
	fileBytes       int64
	ignoreChanges   bool
	names           *naming.Names
	// stored has the numbers of the columns that the files hold.
	stored []int
	// stores are given to each step.
	stores []sdk.Option
}

func newFileTable(t connector.Table, opts []sdk.Option) *fileTable {
	const watchKey, rolloverKey = "source.monitor-interval", "sink.rolling-policy.rollover-interval"
	o := t.Options
	f := &fileTable{Table: t, path: o.Required("path"), watch: o.Duration(watchKey, 0), rollover: o.Duration(rolloverKey, 0)}
	f.ignoreChanges = o.Bool("source.ignore-changes", false)
	f.fileBytes = o.Bytes("sink.rolling-policy.file-size", 128<<20)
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
	plugins, stores := sdk.TakeOptions[sqlformat.Plugin](opts)
	f.stores = stores
	if err := files.CheckStore(f.path, stores); err != nil {
		o.Refuse("path", "cannot be used: %v", err)
	}
	var names []string
	for _, column := range t.Columns {
		names = append(names, column.Name)
	}
	f.names, f.Format = naming.NewNames(names), sqlformat.File(f.inFiles(), plugins...)
	return f
}

var fileFacts = map[string]row.Type{
	"file.path": row.Of(row.VarChar), "file.name": row.Of(row.VarChar), "file.size": row.Of(row.BigInt),
	"file.modification-time": {Kind: row.TimestampLTZ, Precision: 3},
}

func factsOf(origin *files.Origin) (_ map[string]row.Value, err error) {
	path, info := origin.File, origin.Info
	if info == nil {
		return nil, errors.New("standard input has no metadata")
	}
	if !files.IsURL(path) {
		if path, err = filepath.Abs(path); err != nil {
			return nil, err
		}
	}
	return map[string]row.Value{
		"file.path": row.TextValue(path), "file.name": row.TextValue(info.Name()), "file.size": row.IntValue(info.Size()),
		"file.modification-time": row.TimeValue(info.ModTime(), 3),
	}, nil
}

// given returns what the metadata and the folders of a file say of the wanted columns.
func (f *fileTable) given(wanted []int, origin *files.Origin) (given sqlformat.Given, _ error) {
	given.Row = make(row.Row, len(wanted))
	for slot, column := range wanted {
		if column >= len(f.Columns) && strings.HasPrefix(f.Metadata[column-len(f.Columns)].Key, "file.") {
			facts, err := factsOf(origin)
			if err != nil {
				return given, err
			}
			given.Row[slot] = facts[f.Metadata[column-len(f.Columns)].Key]
		}
	}
	folders := f.foldersOf(origin.File)
	for _, number := range f.stored {
		given.Folders = append(given.Folders, folders[number])
	}
	for _, number := range f.PartitionBy {
		value, err := partitionValue(&f.Columns[number], folders[number])
		if slot := slices.Index(wanted, number); err != nil && (slot >= 0 || folders[number] == nil) {
			return given, err
		} else if slot >= 0 {
			given.Row[slot] = value
		}
	}
	return given, nil
}

func (f *fileTable) source() (connector.Source, error) {
	source := connector.Source{Changelog: f.Reads, Finite: f.watch == 0 && f.path != files.Standard, Location: f.location(), Metadata: f.WithMetadata(fileFacts), Read: f.read}
	switch {
	case !source.Finite:
	case f.Describe != nil:
		// A second scan would count and set aside each unreadable row again.
		source.Estimate, source.Cheap = f.estimateByFooters, !f.Lenient
	default:
		source.Estimate = f.estimateByLines
	}
	return source, f.checkPartitions()
}

// root is the path or, of a pattern, the folders before any wildcard.
func (f *fileTable) root() string {
	if wildcard := strings.IndexAny(f.path, "*?[{"); wildcard >= 0 {
		return f.path[:strings.LastIndexAny(f.path[:wildcard], "/"+string(filepath.Separator))+1]
	}
	return f.path
}

// location ends with a slash, so that out does not start out2.
func (f *fileTable) location() string {
	fixed := f.root()
	if files.IsURL(fixed) {
		return strings.TrimSuffix(fixed, "/") + "/"
	}
	if absolute, err := filepath.Abs(fixed); err == nil {
		fixed = absolute
	}
	return "file:" + strings.TrimSuffix(filepath.ToSlash(fixed), "/") + "/"
}

func (f *fileTable) read(p *sdk.Pipeline, scan connector.Scan) sdk.PCollection[connector.Record] {
	opts := slices.Concat(scan.Options, f.stores, []sdk.Option{sdk.Named("Files")})
	switch {
	case f.watch > 0:
		opts = append(append(opts, scan.StreamOptions...), fileio.Watch(f.watch))
		if f.ignoreChanges {
			opts = append(opts, fileio.IgnoreChanges())
		}
	case scan.Replay:
		opts = append(append(opts, scan.StreamOptions...), fileio.Replay())
	case scan.InOrder:
		opts = append(opts, fileio.SplitBytes(1<<62))
	}
	if scan.Partitions != nil {
		opts = append(opts, files.Setting[files.ReadSettings]{Name: "Keeps", Apply: func(s *files.ReadSettings) { s.Keeps = f.keeps(scan.Partitions) }})
	}
	if f.Lenient {
		dead := sdk.NewDeadLetters(p)
		opts = append(opts, dead)
		defer sqlformat.SetAside(scan, dead)
	}
	wanted := scan.Columns
	scan.Columns, scan.Filters = f.wantedInFiles(wanted), f.filtersInFiles(scan.Filters)
	reading, more := f.Reading(scan, func(origin *files.Origin) (sqlformat.Given, error) { return f.given(wanted, origin) })
	return f.Finish(sdk.PCollection[connector.Record](files.Read(p, f.path, reading, append(opts, more...))), scan)
}

func (f *fileTable) sink() (connector.Sink, error) {
	return connector.Sink{Changelog: f.Writes, Ordered: f.Writes != connector.Append, Location: f.location(), Write: f.write}, f.checkPartitions()
}

func (f *fileTable) write(records sdk.PCollection[connector.Record], insert connector.Insert) {
	// A replay of a year would otherwise make a file for each of its minutes.
	interval := time.Minute
	if insert.Finite {
		interval = math.MaxInt64
	}
	layout, err := f.Writing()
	if err != nil {
		records.Pipeline().Errorf("%w", err)
		return
	}
	appending := files.Setting[files.WriteSettings]{Name: "Append", Apply: func(s *files.WriteSettings) { s.Append, s.FileBytes = true, f.fileBytes }}
	opts := []sdk.Option{sdk.Named("Files"), appending, fileio.Interval(cmp.Or(f.rollover, interval))}
	files.Write(graph.Collection(records), strings.TrimSuffix(f.path, "/")+"/", f.withoutPartitions(layout), slices.Concat(opts, f.WriteOptions, f.stores, f.partitionOptions()))
}
