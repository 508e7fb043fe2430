package sqlio_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/io/sqlio"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

func TestTextIsEstimatedByItsFirstLines(t *testing.T) {
	const rows = 5000
	for format, line := range map[string]string{"csv": "%d,c%d,%d\r\n", "json": `{"id": %d, "colour": "c%d", "batch": %d}` + "\n"} {
		var text strings.Builder
		for i := range rows {
			fmt.Fprintf(&text, line, i, i%7, i/100)
		}
		path := filepath.Join(t.TempDir(), "rows")
		if err := os.WriteFile(path, []byte(text.String()), 0o600); err != nil {
			t.Fatal(err)
		}
		source, err := sqlio.Filesystem().Source(connector.Table{
			Columns: []row.Column{{Name: "id", Type: row.Of(row.Int)}, {Name: "colour", Type: row.Of(row.VarChar)}, {Name: "batch", Type: row.Of(row.Int)}},
			Options: connector.NewOptions(map[string]string{"path": path, "format": format}),
		})
		if err != nil {
			t.Fatal(err)
		}
		got, err := source.Estimate(t.Context())
		// The start of a sorted column says nothing of the rest.
		if err != nil || got.Rows != rows || got.Columns[0].Distinct != 0 || got.Columns[1].Distinct != 7 || got.Columns[2].Distinct != 0 {
			t.Errorf("%s is estimated at %v, with the error %v", format, got, err)
		}
	}
}
