package parquetio

import (
	"errors"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/io/internal/format/sqlformat"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// Format returns the option with which sqlio.Connectors takes 'format' = 'parquet'. docs/sql.md describes it.
func Format() sdk.Option { return sqlformat.Plugin{Name: "parquet", Declare: declare} }

var compressions = map[string]string{"SNAPPY": "", "GZIP": files.Gzip, "ZSTD": files.Zstd, "UNCOMPRESSED": uncompressed}

func declare(t connector.Table) sqlformat.Format {
	compression := compressions[t.Options.OneOf("parquet.compression", "SNAPPY", "SNAPPY", "GZIP", "ZSTD", "UNCOMPRESSED")]
	t.Options.OneOf("parquet.utc-timezone", "", "true")
	t.Options.OneOf("parquet.write.int64.timestamp", "", "true")
	return sqlformat.Format{
		OpenRows: func(file files.File, wanted []int, given sqlformat.Given) (files.Rows, error) {
			return openRecords(file, t.Columns, wanted, given)
		},
		Layout:       func() (files.Layout, error) { return recordLayout(t.Columns) },
		WriteOptions: []sdk.Option{files.Setting[files.WriteSettings]{Name: "Compression", Apply: func(s *files.WriteSettings) { s.Compression = compression }}},
	}
}

func openRecords(file files.File, columns []row.Column, wanted []int, given sqlformat.Given) (files.Rows, error) {
	a, err := newAssembler(file)
	if err != nil {
		return nil, err
	}
	var read []row.Column
	var slots []int
	for slot, number := range wanted {
		if number >= len(columns) {
			continue
		}
		if _, err := a.root.child(columns[number].Name); !errors.Is(err, errNoColumn) || given.Folders[number] == nil {
			read, slots = append(read, columns[number]), append(slots, slot)
		} else if given.Row[slot], err = sqlformat.FolderValue(&columns[number], given.Folders[number]); err != nil {
			return nil, err
		} else if given.Row[slot].IsNull() && columns[number].Type.NotNull {
			return nil, fmt.Errorf("column %q is NOT NULL, and the file is in the folder of NULL", columns[number].Name)
		}
	}
	fillers := a.bindColumns(a.root, read)
	return &rows{assembler: a, elem: reflect.TypeFor[connector.Record](), assemble: func(into unsafe.Pointer) {
		r := append(make(row.Row, 0, len(given.Row)), given.Row...)
		for i, fill := range fillers {
			fill(unsafe.Pointer(&r[slots[i]]))
		}
		(*connector.Record)(into).Row = r
	}}, a.misfit
}

func recordLayout(columns []row.Column) (files.Layout, error) {
	root := &node{}
	shred, err := shapeColumns(root, columns)
	return newLayout("Files", reflect.TypeFor[connector.Record](), root.settle(), func(w *shredWriter, r unsafe.Pointer) { shred(w, (*connector.Record)(r).Row, 0) }), err
}
