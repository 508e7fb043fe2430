package csvio

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/penstock-go/penstock/internal/format/naming"
	"github.com/penstock-go/penstock/internal/format/spreadsheet"
	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/io/internal/format/csvtext"
	"github.com/penstock-go/penstock/io/internal/format/gotype"
)

// column is a field, and how it is read.
type column struct {
	gotype.Field
	set                          gotype.Setter
	isText, isPointer, omitEmpty bool
}

func fieldsOf(t reflect.Type) ([]gotype.Field, *naming.Names, error) {
	if t.Kind() != reflect.Struct {
		return nil, nil, fmt.Errorf("the rows of a CSV file are structs, and %v is not one", t)
	}
	fields, names := gotype.Fields(t, "csv")
	if len(fields) == 0 {
		return nil, nil, fmt.Errorf("%v has no exported field to be a column", t)
	}
	return fields, names, nil
}

// parser turns the cells of one file into structs.
type parser struct {
	*csvtext.Reader
	*notation
	verbatim bool
	columns  []column
}

func (p *parser) parse(batch *files.Batch) {
	p.Cut(batch.Records, false)
	fromFolders := make([]func(unsafe.Pointer) error, len(p.columns))
	for i, folder := range p.Folders {
		if c := &p.columns[i]; folder != nil {
			fromFolders[i] = p.FromFolder(folder, c.Type, c.omitEmpty || c.isText)
		}
	}
	for record, count := range p.Counts {
		if count == 0 {
			continue
		}
		var err error
		row := batch.Push()
		for i := 0; i < len(p.columns) && err == nil; i++ {
			if p.Places[i] >= 0 {
				err = p.fill(row, &p.columns[i], p.Cells[i][record])
			} else if fromFolders[i] != nil {
				err = fromFolders[i](p.columns[i].In(row))
			}
		}
		batch.Records[record].Fault = err
		if err != nil {
			batch.Pop()
		}
	}
	p.AdviseTop(batch.Records)
}

func (p *parser) fill(row unsafe.Pointer, c *column, cell string) error {
	switch {
	case slices.Contains(p.nulls, cell):
		cell = ""
	case p.verbatim:
	case c.isText && !utf8.ValidString(cell):
		return fmt.Errorf("column %q: %w", c.Name, remedies.NotUTF8())
	default:
		cell = spreadsheet.Unguard(cell)
	}
	if !c.isText {
		cell = strings.TrimSpace(cell)
	}
	if cell == "" && c.omitEmpty {
		return nil
	} else if cell == "" && c.isPointer {
		c.In(row) // This makes any embedded struct, without which a use of the field would panic.
		return nil
	}
	switch err := c.set(c.In(row), cell); {
	case err == nil:
		return nil
	case cell == "":
		return fmt.Errorf("the column %q is empty; if it may be, make its field a pointer or tag it omitempty, and %s", c.Name, remedies.NotData())
	default:
		return fmt.Errorf("column %q: %w", c.Name, err)
	}
}
