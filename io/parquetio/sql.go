package parquetio

import (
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
		OpenRows: func(file files.File, scan connector.Scan, given sqlformat.Given) (files.Rows, error) {
			return openVectors(file, t.Columns, scan, given)
		},
		Describe:     func(file files.File) ([]connector.Statistics, error) { return describe(file, t.Columns) },
		Layout:       func() (files.Layout, error) { return recordLayout(t.Columns) },
		WriteOptions: []sdk.Option{files.Setting[files.WriteSettings]{Name: "Compression", Apply: func(s *files.WriteSettings) { s.Compression = compression }}},
	}
}

func recordLayout(columns []row.Column) (files.Layout, error) {
	root := &node{}
	shred, err := shapeColumns(root, columns)
	return newLayout("Files", reflect.TypeFor[connector.Record](), root.settle(), func(w *shredWriter, r unsafe.Pointer) { shred(w, (*connector.Record)(r).Row, 0) }), err
}
