package fileio

import (
	"io/fs"
	"time"

	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/sdk"
)

// Info describes a file.
type Info struct {
	// Name is the file's path or URL, and starts as the pattern does.
	Name string
	// Size counts the bytes that are stored, which may be compressed.
	Size     int64
	Modified time.Time
}

// Match lists the files that a reader of the pattern would read. It takes [Also], [Replay], [Watch] and stores.
func Match(p *sdk.Pipeline, pattern string, opts ...sdk.Option) sdk.PCollection[Info] {
	return sdk.PCollection[Info](files.Read(p, pattern, files.Described("MatchFiles", func(name string, info fs.FileInfo) Info {
		return Info{name, info.Size(), info.ModTime().UTC()}
	}), opts))
}

// File is a file with all its bytes.
type File struct {
	Name string
	Data []byte
}

func wholeFiles() files.Format {
	return files.Whole("ReadFiles", func(name string, data []byte) File { return File{name, data} })
}

// ReadFiles reads each file that matches a pattern as one element. Gzip and zstd are decompressed, and any other file comes as it is.
// One that is damaged, or holds more than [MaxRecordBytes], fails the run or gives a dead letter with its name.
func ReadFiles(p *sdk.Pipeline, pattern string, opts ...sdk.Option) sdk.PCollection[File] {
	return sdk.PCollection[File](files.Read(p, pattern, wholeFiles(), opts))
}

// ReadEachFile is [ReadFiles] for a collection of names or patterns, such as those that [Match] gives.
func ReadEachFile(patterns sdk.PCollection[string], opts ...sdk.Option) sdk.PCollection[File] {
	return sdk.PCollection[File](files.ReadEach(patterns, wholeFiles(), opts))
}
