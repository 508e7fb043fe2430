package sqlformat

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/internal/engine/fault"
	"github.com/penstock-go/penstock/internal/format/arena"
	"github.com/penstock-go/penstock/internal/format/naming"
	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/internal/sql/vector"
	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/io/internal/format"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// rowBuilder makes the rows of one file, or of messages. A value that cannot be read becomes NULL and leaves a
// fault, so that a lenient format can keep the rest of the row.
type rowBuilder struct {
	declaration
	lenient, exactKeys bool
	// notation and layouts are set only for CSV.
	notation format.Notation
	layouts  timeLayouts
	// wanted has the numbers of a row's columns, and slots has each stored column's place in a row, or -1.
	wanted, slots []int
	// notNull has the wanted columns that are NOT NULL.
	notNull []int
	// blank is a row with only what is known of the file. For messages, folders is nil.
	blank   row.Row
	rank    int64
	folders []*files.Folder
	// unfit says, for each column, why its folder's value does not fit. That is a fault only where
	// the file has no value of its own: ts=2024-03-01-10 may well hold files with a column ts.
	unfit []error

	// tags are those of a row's values. check, which may be nil, finds the rows that the job cannot use, and is given them in scratch.
	tags    []raw.Tag
	check   func(connector.Record) error
	scratch row.Row

	// texts has the strings of the rows, unless apart says that each needs memory of its own, since Go code may keep it.
	texts arena.Strings
	apart bool

	// column is the one being read, and fault the record's first.
	column *row.Column
	fault  error
}

func newRowBuilder(f *Format, wanted []int, given Given, rank int64) *rowBuilder {
	b := &rowBuilder{
		declaration: f.declared, lenient: f.Lenient, exactKeys: f.ExactKeys, wanted: wanted,
		blank: given.Row, rank: rank, folders: given.Folders, unfit: make([]error, len(f.declared.Columns)),
	}
	for column := range b.Columns {
		slot := slices.Index(wanted, column)
		b.slots = append(b.slots, slot)
		if slot >= 0 && b.Columns[column].Type.NotNull {
			b.notNull = append(b.notNull, column)
		}
		if slot >= 0 && b.folders != nil && b.folders[column] != nil {
			b.blank[slot], b.unfit[column] = FolderValue(&b.Columns[column], b.folders[column])
		}
	}
	for slot, column := range wanted {
		tag := raw.Value(b.blank[slot]).IsNull
		if b.isColumn(column) {
			tag = vector.TagOf(b.Columns[column].Type)
		}
		b.tags = append(b.tags, tag)
	}
	return b
}

func (b *rowBuilder) isColumn(number int) bool { return number >= 0 && number < len(b.Columns) }

func namesOf(columns []row.Column) *naming.Names {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	return naming.NewNames(names)
}

func (b *rowBuilder) newRow() row.Row { return append(make(row.Row, 0, len(b.blank)), b.blank...) }

// keep copies a string out of the text that is being read.
func (b *rowBuilder) keep(text string) string {
	if b.apart {
		return strings.Clone(text)
	}
	return b.texts.Clone(text)
}

// spoil notes why a value of the current column cannot be read, and returns the NULL to put in its place.
func (b *rowBuilder) spoil(cause error) row.Value {
	if b.fault == nil {
		b.fault = fmt.Errorf("column %q: %w", b.column.Name, cause)
	}
	return row.Value{}
}

// nestedValue takes the results of a [raw.List] or a [raw.Map].
func (b *rowBuilder) nestedValue(v row.Value, tooLarge error) row.Value {
	if tooLarge == nil {
		return v
	}
	if b.lenient {
		// A NULL in its place would make the result depend on the memory.
		fault.Fail(fmt.Errorf("column %q: %w", b.column.Name, tooLarge))
	}
	return b.spoil(tooLarge)
}

// checkNulls refuses a row that has NULL where the table promises none.
func (b *rowBuilder) checkNulls(r row.Row, keyOnly bool) error {
	for _, column := range b.notNull {
		if r[b.slots[column]].IsNull() && (!keyOnly || slices.Contains(b.Key, column)) {
			return errors.Join(b.fault, fmt.Errorf("column %q is NOT NULL, and has no value", b.Columns[column].Name))
		}
	}
	return nil
}

// checkRow returns why the job cannot use a record. A strict format's row would fail the job anyway, so there only the
// likely ones are checked, to name their lines.
func (b *rowBuilder) checkRow(made connector.Record) error {
	if b.check == nil || !b.lenient && !slices.ContainsFunc(made.Row, row.Value.IsNull) {
		return nil
	}
	return b.check(made)
}

// mayRefuse reports whether checkNulls or checkRow may refuse any of some rows.
func (b *rowBuilder) mayRefuse(rows *Vectors) bool {
	hasNulls := func(v vector.Vector) bool { return len(v.Nulls) > 0 }
	return b.check != nil && (b.lenient || slices.ContainsFunc(rows.columns, hasNulls)) ||
		slices.ContainsFunc(b.notNull, func(column int) bool { return hasNulls(rows.columns[b.slots[column]]) })
}
