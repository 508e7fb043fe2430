// Package fileio holds the options that textio, csvio, jsonio and parquetio share.
//
// A reader's pattern is a file, a folder (all the files below it), a glob with *, ?, [a-z], {a,b}
// and **, or "-" for standard input. Folders and wildcards pass over names that start with . or _
// and over linked folders, and must not match the pipeline's own output. Files whose names end in .gz
// or .zst are decompressed; .bz2, .xz, .zip, .lz4 and .7z are refused. Readers also take [sdk.EventTime],
// [sdk.DeadLetters] and [sdk.Named], and for a stream [sdk.IdleAfter].
//
// A writer's prefix starts the names of its files, as in "out/counts-00000-of-00001.txt", or is "-"
// for standard output. The files of a window or of a stretch of a stream have its times after the
// prefix. A file appears only when it is complete and synced.
//
// A pattern or prefix may start with gs:// or s3:// if the step is given gcsio.Store or s3io.Store.
package fileio

import (
	"reflect"
	"strconv"
	"time"

	"golang.org/x/text/encoding"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/sdk"
)

func reading(name string, apply func(*files.ReadSettings)) sdk.Option {
	return files.Setting[files.ReadSettings]{Name: name, Apply: apply}
}

func writing(name string, apply func(*files.WriteSettings)) sdk.Option {
	return files.Setting[files.WriteSettings]{Name: name, Apply: apply}
}

// Also gives a reader further patterns. A file that matches several is read once.
func Also(patterns ...string) sdk.Option {
	return reading("Also", func(s *files.ReadSettings) { s.Also = append(s.Also, patterns...) })
}

// Encoding says how files without a byte order mark are encoded, such as charmap.Windows1252 from
// golang.org/x/text. The default is UTF-8.
func Encoding(e encoding.Encoding) sdk.Option {
	return reading("Encoding", func(s *files.ReadSettings) { s.Encoding = e })
}

// SkipLines passes over the first n lines of each file, such as a title above a header.
func SkipLines(n int) sdk.Option {
	return reading("SkipLines", func(s *files.ReadSettings) { s.SkipLines = n })
}

// MaxRecordBytes limits the size of a record; the default is 64 MiB. A longer one fails the run, with
// or without dead letters, as soon as that much of it has been read.
func MaxRecordBytes(n int) sdk.Option {
	return reading("MaxRecordBytes", func(s *files.ReadSettings) { s.MaxRecordBytes = n })
}

// SplitBytes sets the size of the parts of a file that are read in parallel; the default is 8 MiB.
// A file that is compressed, has a byte order mark or is given an [Encoding] is read as one part.
func SplitBytes(n int64) sdk.Option {
	return reading("SplitBytes", func(s *files.ReadSettings) { s.SplitBytes = n })
}

// Replay reads the files as a stream that ends. With [sdk.EventTime] they are merged by time, and no row is
// late: see [sdk.DropLateRows]. Otherwise they come in order of pattern and name, part-2 before part-10. With the pattern "-" it reads standard input as a live stream.
func Replay() sdk.Option {
	return reading("Replay", func(s *files.ReadSettings) { s.Replay = true })
}

// ReplayAt is [Replay] at a steady pace.
func ReplayAt(recordsPerSecond float64) sdk.Option {
	return reading("ReplayAt", func(s *files.ReadSettings) { s.Replay, s.Pace = true, &recordsPerSecond })
}

// Watch reads the files as an endless stream, and looks for new ones at an interval. It takes a file
// once, even if that is renamed, when it is not empty and has not changed for that interval. Other bytes under an old name are a new
// file, but one that starts with its old rows, as if it grows, fails the run. It passes over temporary names: ~$*, *~, *.tmp, *.temp, *.part, *.partial, *.crdownload and *.swp.
func Watch(interval time.Duration) sdk.Option {
	return reading("Watch", func(s *files.ReadSettings) { s.Watch = &interval })
}

// IgnoreChanges makes [Watch] go on if a file has rows that were taken before and may have others, as when it grows, or is
// removed or replaced before all of it is read. The rows that it has not read are then lost.
func IgnoreChanges() sdk.Option {
	return reading("IgnoreChanges", func(s *files.ReadSettings) { s.IgnoreChanges = true })
}

// Shards sets the number of files for the output, or for each window or stretch of it. The default is 1.
func Shards(n int) sdk.Option {
	return writing("Shards", func(s *files.WriteSettings) { s.Shards = n })
}

// MaxFileBytes adds shards until each has at most n bytes before compression. They are of about equal size, and only a row
// of over half the limit can take one beyond it. Parquet counts the plain size of its values, so its files come out smaller. The default, 0, is no limit.
func MaxFileBytes(n int64) sdk.Option {
	return writing("MaxFileBytes", func(s *files.WriteSettings) { s.FileBytes = n })
}

// PartitionBy puts each row in a folder that is named after a column and the row's value, as Hive, Spark and DuckDB
// do: the prefix "out/orders" gives "out/day=2024-03-01/orders-00000-of-00001.csv". Each further PartitionBy adds a level.
// A nil value is NULL, and one that is too long for a folder's name fails the run. value is called concurrently.
//
// Rows are written whole. A bounded run replaces all the partitions of an earlier one, also those for which it has no rows.
func PartitionBy[T any, V string | *string | int | int64](column string, value func(T) V) sdk.Option {
	return files.Partition{Column: column, Elem: reflect.TypeFor[T](), Append: func(text []byte, row mem.Pointer) ([]byte, bool) {
		switch v := any(value(*(*T)(row))).(type) {
		case string:
			return append(text, v...), false
		case int:
			return strconv.AppendInt(text, int64(v), 10), false
		case int64:
			return strconv.AppendInt(text, v, 10), false
		case *string:
			if v != nil {
				return append(text, *v...), false
			}
		}
		return text, true
	}}
}

// Suffix ends the names of files, in place of .txt, .csv, .jsonl or .parquet.
func Suffix(suffix string) sdk.Option {
	return writing("Suffix", func(s *files.WriteSettings) { s.Suffix = suffix })
}

// Gzip compresses the files, and adds .gz to their names.
func Gzip() sdk.Option {
	return writing("Gzip", func(s *files.WriteSettings) { s.Compression = files.Gzip })
}

// Zstd compresses the files, and adds .zst to their names.
func Zstd() sdk.Option {
	return writing("Zstd", func(s *files.WriteSettings) { s.Compression = files.Zstd })
}

// Interval sets the stretch of due time that a file covers in a stream without windows, and for the
// early and late rows of a window. The default is a minute.
func Interval(d time.Duration) sdk.Option {
	return writing("Interval", func(s *files.WriteSettings) { s.Interval = d })
}
