//go:build unix

package endurance

import (
	"fmt"
	"time"

	"github.com/penstock-go/penstock/io/fileio"
	"github.com/penstock-go/penstock/io/textio"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/table"
)

// reports has each kind of state that SQL keeps. The checkpoints in testdata are of these queries, so they must stay.
func reports(numbers sdk.PCollection[int]) {
	type order struct {
		ID, Customer, Amount int64
		At                   time.Time
	}
	type line struct{ A, B int64 }
	orders := transforms.Map(transforms.Filter(numbers, func(n int) bool { return n%37 == 0 }), func(n int) order {
		return order{int64(n), int64(mix(n) % 8), int64(mix(n) % 100), time.UnixMilli(int64(n))}
	})
	p, session := numbers.Pipeline(), sql.NewSession()
	sql.RegisterStream(session, "orders", orders, sql.TimeColumn("at"))
	for _, query := range [][2]string{
		{"distinct", "SELECT customer AS a, COUNT(DISTINCT amount) + MAX(amount) + SUM(amount) AS b FROM orders GROUP BY customer"},
		{"join", "SELECT o.id AS a, p.id AS b FROM orders o JOIN orders p ON o.amount = p.amount AND o.id < p.id"},
		{"near", "SELECT o.id AS a, p.id AS b FROM orders o JOIN orders p ON o.amount = p.amount AND p.at BETWEEN o.at AND o.at + INTERVAL '2' SECOND"},
		{"top", "SELECT id AS a, n AS b FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY customer ORDER BY amount DESC) AS n FROM orders) WHERE n <= 3"},
		{"hop", "SELECT customer AS a, COUNT(*) AS b FROM HOP(TABLE orders, DESCRIPTOR(at), INTERVAL '1' SECOND, INTERVAL '3' SECOND) GROUP BY customer, window_start, window_end"},
		{"session", "SELECT customer AS a, COUNT(*) AS b FROM orders GROUP BY customer, SESSION(at, INTERVAL '1' SECOND)"},
		{"over", "SELECT id AS a, SUM(amount) OVER (PARTITION BY customer ORDER BY at ROWS BETWEEN 2 PRECEDING AND CURRENT ROW) AS b FROM orders"},
	} {
		leave := p.Scope(query[0])
		changes := table.ToRetractions(sql.Query[line](p, session, query[1]), sdk.Named("Changes"))
		textio.Write(transforms.Map(changes, func(c table.Change[line]) string { return fmt.Sprint(c) }), "out/"+query[0], fileio.Interval(4*time.Second), sdk.Named("Write"))
		leave()
	}
}
