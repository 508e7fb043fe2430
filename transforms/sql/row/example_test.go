package row_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

func Example() {
	price := row.DecimalOf(6, 2)
	value, err := price.Parse("2.499")
	if err != nil {
		log.Fatal(err)
	}
	columns := []row.Column{{Name: "item", Type: row.Of(row.VarChar)}, {Name: "price", Type: price}}
	fmt.Printf("%s\n", row.AppendJSON(nil, columns, row.Row{row.TextValue("tea"), value}))
	// Output: {"item":"tea","price":2.50}
}

func ExampleRow() {
	jobs, err := sql.NewSession().Prepare(`SELECT * FROM (VALUES ('tea', 2), ('jam', NULL)) AS stock (item, amount)`)
	if err != nil {
		log.Fatal(err)
	}
	query := jobs[0]
	var lines sdktest.Collector[string]
	_, err = direct.Run(context.Background(), func(p *sdk.Pipeline) {
		columns := query.Columns()
		lines.Collect(transforms.Map(table.ToFinal(query.Table(p)), func(r row.Row) string { return describe(columns, r) }))
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(strings.Join(lines.Values(), "\n"))
	// Unordered output:
	// item is TEA, amount is 2
	// item is JAM, amount is unknown
}

func describe(columns []row.Column, r row.Row) string {
	var parts []string
	for i, column := range columns {
		switch v := r[i]; {
		case v.IsNull():
			parts = append(parts, column.Name+" is unknown")
		case column.Type.Kind.IsString():
			parts = append(parts, column.Name+" is "+strings.ToUpper(v.Text()))
		default:
			parts = append(parts, column.Name+" is "+column.Type.Format(v))
		}
	}
	return strings.Join(parts, ", ")
}
