package files

import (
	"io/fs"
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/mem"
)

// Format says how the text of a file becomes values.
type Format struct {
	// Kind names the step.
	Kind string
	// Elem is the type of the values.
	Elem reflect.Type
	// NewParser is called for each split, with the first bytes of the file's first line that is not blank.
	NewParser func(file *Origin, head []byte) (Parser, error)
	// NewColumns, if set, makes what the parsers add to in place of values.
	NewColumns func() Columns
	// Concurrent says that a record's values depend only on its text and on the last record that Top was given, and that parsing has
	// no side effect. Several parsers may then read one file at once, and be given text that turns out to be no record.
	Concurrent bool
	// OpenRows takes the place of NewParser in a format that is not text.
	OpenRows func(file File) (Rows, error)
	// describe and whole do so in a format that has one value for each file.
	describe func(into mem.Pointer, name string, info fs.FileInfo)
	whole    func(into mem.Pointer, name string, data []byte)
	// LimitOption names the option that sets MaxRecordBytes, if that is not the one of package fileio.
	LimitOption string
}

// Framer finds the ends of records that may span lines. It keeps no state from one record to the next.
type Framer interface {
	// End is given the next bytes of a record. It returns how many of them complete the record, or -1
	// if it goes on. A record is never empty.
	End(data []byte) int
}

// LineFramer is a Framer whose records are mostly lines, which can be found faster.
type LineFramer interface {
	Framer
	// Special returns the quote and the escape, or 0 for none. A record that starts a line without them is that line.
	Special() (quote, escape byte)
}

// Parser turns the records of one file into values.
type Parser struct {
	// Framer is nil if each line is a record.
	Framer Framer
	// Top, if set, is given records from the top of the file, in every split, for as long as it
	// answers AboveHeader. Its errors fail the run.
	Top func(record []byte) (Role, error)
	// Parse adds the values of the batch's records, of which each may have any number, and notes their faults.
	Parse func(batch *Batch)
}

// Role is what a record at the top of a file is.
type Role int8

// The roles.
const (
	AboveHeader Role = iota
	Header
	FirstRow
)

// Record is the text of one row or JSON value.
type Record struct {
	// Text has no line ending at its end. It is valid only while the batch is parsed.
	Text []byte
	// Fault, if the parser sets it, rejects the record. Any values that it has are still kept.
	Fault error
	// Offset is where the record starts in its file. With the file's Rank it orders all the records of an input.
	Offset int64
	line   int64
	// Plain says that a [LineFramer] has found no quote or escape in it.
	Plain bool
	// Last says that the end of the file is what ends the record.
	Last bool
}

// TextOf returns the text from the first of a batch's records to the end of the last. Each lies in it as it does in the file.
func TextOf(records []Record) []byte {
	first, last := &records[0], &records[len(records)-1]
	return first.Text[:int(last.Offset-first.Offset)+len(last.Text)]
}

// Origin is the file that records come from.
type Origin struct {
	File string
	Rank int64
	// Info is nil for standard input.
	Info fs.FileInfo
}

// Problem is a fault of a record that says more than its cause.
type Problem struct {
	Cause error
	// Offset is where in the record's text the value starts.
	Offset int
	// WholeFile says that the file is not of the expected shape, so dead letters are no remedy.
	WholeFile bool
}

func (p *Problem) Error() string { return p.Cause.Error() }
func (p *Problem) Unwrap() error { return p.Cause }
