package sql_test

import (
	"context"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/table"
)

func Example() {
	type visit struct {
		URL    string
		Millis int64
		At     time.Time
	}
	type slowSite struct {
		Site    string
		Minute  time.Time
		Slowest int64
	}
	noon := time.Date(2025, 3, 1, 12, 0, 0, 0, time.UTC)
	_, err := direct.Run(context.Background(), func(p *sdk.Pipeline) {
		visits := transforms.Create(p,
			visit{"example.com/cart", 120, noon},
			visit{"example.com/pay", 950, noon.Add(20 * time.Second)},
			visit{"example.org/", 80, noon.Add(30 * time.Second)})

		session := sql.NewSession()
		sql.RegisterStream(session, "visits", visits, sql.TimeColumn("at"))
		sql.RegisterFunc(session, "site", func(url string) (string, error) {
			site, _, _ := strings.Cut(url, "/")
			return site, nil
		})
		slow := sql.Query[slowSite](p, session, `
			SELECT site(url) AS site, window_start AS minute, MAX(millis) AS slowest
			FROM TUMBLE(TABLE visits, DESCRIPTOR(at), INTERVAL '1' MINUTE)
			GROUP BY site(url), window_start, window_end
			HAVING MAX(millis) > ?`, sql.Arg(500))

		transforms.Map(table.ToAppend(slow), func(s slowSite) bool {
			fmt.Println(s.Site, s.Minute.Format(time.TimeOnly), s.Slowest)
			return true
		})
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: example.com 12:00:00 950
}
