package sqlio

import (
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/format/naming"
	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/io/internal/format/sqlformat"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

func (f *fileTable) checkPartitions() error {
	for i, number := range f.PartitionBy {
		column := f.Columns[number]
		switch {
		case f.path == files.Standard:
			return errors.New("PARTITIONED BY needs a folder for its 'path'")
		case len(f.PartitionBy) == len(f.Columns):
			return errors.New("PARTITIONED BY names every column, and must leave one for the files")
		case !sqlformat.FitsFolder(column.Type):
			return fmt.Errorf("the partition column %q is a %v, which cannot name a folder", column.Name, column.Type)
		case f.Reads == connector.Upsert && !slices.Contains(f.Key, number):
			return fmt.Errorf("the partition column %q must be in the PRIMARY KEY, since the changes of a key have no order across folders", column.Name)
		case slices.ContainsFunc(f.PartitionBy[:i], func(other int) bool { return naming.Fold(f.Columns[other].Name) == naming.Fold(column.Name) }):
			return fmt.Errorf("the partition column %q differs from another only in case or underscores", column.Name)
		}
	}
	return nil
}

// inFiles returns the table that the files hold, and sets f.stored. It lacks the partition columns, except that a change event has whole rows.
func (f *fileTable) inFiles() connector.Table {
	t, whole := f.Table, strings.EqualFold(strings.TrimSpace(f.Options.Required("format")), "debezium-json")
	t.Columns = nil
	for number, column := range f.Columns {
		if whole || !slices.Contains(f.PartitionBy, number) {
			t.Columns, f.stored = append(t.Columns, column), append(f.stored, number)
		}
	}
	return t
}

// wantedInFiles numbers columns as the format does. It leaves alone those beyond its own.
func (f *fileTable) wantedInFiles(wanted []int) []int {
	wanted = slices.Clone(wanted)
	for slot, number := range wanted {
		if at := slices.Index(f.stored, number); at >= 0 {
			wanted[slot] = at
		} else if number < len(f.Columns) {
			wanted[slot] = len(f.Columns)
		}
	}
	return wanted
}

// filtersInFiles returns the filters of the format's columns, numbered as it does.
func (f *fileTable) filtersInFiles(filters []connector.Filter) (kept []connector.Filter) {
	for _, filter := range filters {
		if filter.Column = slices.Index(f.stored, filter.Column); filter.Column >= 0 {
			kept = append(kept, filter)
		}
	}
	return kept
}

// withoutPartitions makes a layout of the files' columns take whole rows.
func (f *fileTable) withoutPartitions(layout files.Layout) files.Layout {
	if newEncoder := layout.NewEncoder; len(f.stored) < len(f.Columns) {
		layout.NewEncoder = func() files.Encoder {
			encode, narrow := newEncoder(), make(row.Row, len(f.stored))
			record := new(connector.Record)
			return func(text []byte, whole mem.Pointer) ([]byte, error) {
				*record = *(*connector.Record)(whole)
				for i, number := range f.stored {
					narrow[i] = record.Row[number]
				}
				record.Row = narrow
				return encode(text, mem.Pointer(record))
			}
		}
	}
	return layout
}

func (f *fileTable) partitionOptions() (opts []sdk.Option) {
	for _, number := range f.PartitionBy {
		column := &f.Columns[number]
		opts = append(opts, files.Partition{Column: column.Name, Elem: reflect.TypeFor[connector.Record](), Append: func(text []byte, record mem.Pointer) ([]byte, bool) {
			if v := (*connector.Record)(record).Row[number]; !v.IsNull() {
				return sqlformat.AppendStored(text, &column.Type, v, " "), false
			}
			return text, true
		}})
	}
	return opts
}

// foldersOf returns the folder that gives each column of a file, or of all files in a folder, whose name ends in a slash. The innermost
// counts, except that in a partitioned table it is the outermost below its path, so that a folder settles its column for all that is in it.
func (f *fileTable) foldersOf(name string) []*files.Folder {
	folders := (&files.Origin{File: name}).Folders()
	if f.PartitionBy != nil {
		root := f.root()
		if !files.IsURL(root) {
			root = filepath.Clean(root)
		}
		below := max(len(folders)-len((&files.Origin{File: root + "/"}).Folders()), 0)
		slices.Reverse(folders[:below])
		if strings.HasSuffix(name, "/") {
			folders = folders[:below] // One further in may take the place of any other.
		}
	}
	return files.FoldersFor(f.names, folders)
}

// partitionValue reads the folder of a partition column, which may be nil.
func partitionValue(column *row.Column, folder *files.Folder) (row.Value, error) {
	if folder == nil {
		return row.Value{}, fmt.Errorf("the table is PARTITIONED BY %q, and the file is in no folder such as %s=...; move the file, or take the column out of PARTITIONED BY", column.Name, column.Name)
	}
	value, err := sqlformat.FolderValue(column, folder)
	if err == nil && value.IsNull() && column.Type.NotNull {
		err = fmt.Errorf("the column %q is NOT NULL, and the file is in the folder of NULL", column.Name)
	}
	return value, err
}

// keeps returns the test of whether a file, or a folder with a slash at its end, can have rows that meet the conditions.
// Whatever is wrong with a folder is left for the reader to report.
func (f *fileTable) keeps(conditions []connector.Condition) func(name string) bool {
	return func(name string) bool {
		folders, values := f.foldersOf(name), make(row.Row, len(f.Columns))
		unknown := func(number int) bool {
			value, err := partitionValue(&f.Columns[number], folders[number])
			values[number] = value
			return err != nil
		}
		return !slices.ContainsFunc(conditions, func(c connector.Condition) bool {
			return !slices.ContainsFunc(c.Columns, unknown) && !c.Holds(values)
		})
	}
}
