package runnertest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/io/sqlio"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/table"
)

func init() {
	cases = append(cases, testCase{name: "SQL joins and aggregates files by hash", prepare: prepareSales, build: buildSales})
}

// Shops 0 to 199 are known, and sales go to shops 100 to 399, 10 to each.
func prepareSales(t *testing.T, dir string) {
	var shops, sales strings.Builder
	for shop := range 200 {
		fmt.Fprintf(&shops, "%d,town %d\n", shop, shop/50)
	}
	for sale := range 3000 {
		fmt.Fprintf(&sales, "%d,1.25\n", 100+sale%300)
	}
	for name, text := range map[string]string{"shops.csv": shops.String(), "sales.csv": sales.String()} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// buildSales has a join that its side input settles, and two that go by partitions.
func buildSales(p *sdk.Pipeline, dir string) {
	type total struct{ Line string }
	session := sql.NewSession(sqlio.Connectors()...)
	session.Exec(p, strings.ReplaceAll(`
		SET 'execution.runtime-mode' = 'batch';
		CREATE TABLE shops (id INT, town STRING) WITH ('connector' = 'filesystem', 'path' = 'DIR/shops.csv', 'format' = 'csv');
		CREATE TABLE sales (shop INT, amount DECIMAL(5, 2)) WITH ('connector' = 'filesystem', 'path' = 'DIR/sales.csv', 'format' = 'csv')`, "DIR", dir))
	totals := sql.Query[total](p, session, `
		SELECT town || ': ' || CAST(SUM(amount * 2) AS STRING) AS line FROM sales, shops WHERE shop = id GROUP BY town
		UNION ALL SELECT town || ': ' || CAST(COUNT(*) AS STRING) || ' idle' FROM shops WHERE NOT EXISTS (SELECT * FROM sales WHERE shop = id) GROUP BY town
		UNION ALL SELECT CAST(COUNT(*) AS STRING) || ' in all' FROM shops FULL JOIN sales ON shop = id`)
	sdktest.Equal(table.ToFinal(totals), total{"town 2: 1250.00"}, total{"town 3: 1250.00"}, total{"town 0: 50 idle"}, total{"town 1: 50 idle"}, total{"3100 in all"})
}
