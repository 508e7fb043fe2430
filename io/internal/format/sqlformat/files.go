package sqlformat

import (
	"bytes"
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// Plugin is an option that adds a format of files, so that only programs that give it link its code.
type Plugin struct {
	// Name is the value of the option 'format', and Declare takes the format's own options.
	Name    string
	Declare func(t connector.Table) Format
}

// OptionName implements sdk.Option.
func (Plugin) OptionName() string { return "Format" }

// File takes the option "format" and that format's own options.
func File(t connector.Table, plugins ...Plugin) Format {
	name := strings.ToLower(strings.TrimSpace(t.Options.Required("format")))
	if at := slices.IndexFunc(plugins, func(p Plugin) bool { return p.Name == name }); at >= 0 {
		return plugins[at].Declare(t)
	} else if name == "parquet" {
		t.Options.Refuse("format", "is 'parquet', which this program lacks: import github.com/penstock-go/penstock/io/parquetio, and give parquetio.Format() to sqlio.Connectors")
	}
	return declare(declaration{Table: t, option: "format", inFile: true})
}

// Given is what the path and the metadata of a file say of its rows.
type Given struct {
	// Row has the wanted values that are not the format's to read. The format may add to it, and rows start as copies of it.
	Row row.Row
	// Folders has, for each of the format's columns, the folder that gives it where the file does not, or nil.
	Folders []*files.Folder
}

var recordType = reflect.TypeFor[connector.Record]()

// Reading returns how files are read, and further options for that.
func (f Format) Reading(scan connector.Scan, givenBy func(*files.Origin) (Given, error)) (files.Format, []sdk.Option) {
	if f.OpenRows != nil {
		return files.Format{Kind: "Files", Elem: recordType, OpenRows: func(file files.File) (files.Rows, error) {
			given, err := givenBy(&file.Origin)
			if err != nil {
				return nil, err
			}
			return f.OpenRows(file, scan, given)
		}}, nil
	}
	reading := files.Format{Kind: "Files", Elem: recordType, LimitOption: "'" + f.declared.prefix + "max-record-bytes'"}
	reading.NewParser = func(file *files.Origin, head []byte) (files.Parser, error) {
		given, err := givenBy(file)
		rows := newRowBuilder(&f, scan.Columns, given, file.Rank)
		rows.check = scan.Check
		return f.newParser(head, rows), err
	}
	if f.inVectors {
		reading.NewColumns = func() files.Columns { return NewVectors() }
	}
	reading.Concurrent = f.Reads == connector.Append
	return reading, []sdk.Option{files.Setting[files.ReadSettings]{Name: "Format", Apply: func(s *files.ReadSettings) {
		s.Encoding, s.SkipLines, s.MaxRecordBytes = f.charset, f.skipLines, cmp.Or(f.maxRecordBytes, s.MaxRecordBytes)
		// Without event time to merge them by, only this keeps the changes of a key in order.
		s.InOrder = f.Reads != connector.Append && !scan.Replay
	}}}
}

// Writing returns how files are written, so that the same table reads them back.
func (f Format) Writing() (files.Layout, error) {
	if f.Layout != nil {
		return f.Layout()
	}
	top := bytes.Repeat([]byte("\n"), f.skipLines)
	if f.header != nil {
		top = append(append(top, f.header...), '\n')
	}
	top, err := f.inCharset(top, 0)
	if newline, _ := f.inCharset([]byte("\n"), 0); len(newline) > 1 {
		err = fmt.Errorf("files cannot be written in UTF-16; drop '%scharset', which gives UTF-8", f.declared.prefix)
	}
	appendLine := func(dst []byte, r mem.Pointer) ([]byte, error) {
		text, err := f.encode(dst, *(*connector.Record)(r))
		if err != nil {
			return text, err
		}
		return f.inCharset(append(text, '\n'), len(dst))
	}
	return files.Layout{Kind: "Files", Suffix: f.Suffix, Header: top, NewEncoder: func() files.Encoder { return appendLine }}, err
}
