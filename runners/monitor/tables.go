package monitor

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
)

const (
	defaultPage, maxPage = 1000, 100_000
	// maxPageBytes ends a page of wide rows early.
	maxPageBytes  = 16 << 20
	maxLargePages = 4
)

// The ticks before and after all others have the least and greatest times that clients can parse.
var (
	firstTick = sdk.TimeOf(time.Time{})
	lastTick  = sdk.TimeOf(time.Date(10000, time.January, 1, 0, 0, 0, 0, time.UTC)) - 1
)

func appendTick(text []byte, at sdk.Time) []byte {
	if at == sdk.MinTime {
		return append(text, "null"...)
	}
	return min(max(at, firstTick), lastTick).UTC().AppendFormat(text, `"2006-01-02T15:04:05.000Z"`)
}

type tableReport struct {
	Name    string          `json:"name"`
	Columns []string        `json:"columns"`
	At      json.RawMessage `json:"at"`
	Count   int             `json:"count"`
}

func (v *view) serveTables(w http.ResponseWriter, _ *http.Request) {
	reports := []tableReport{}
	for _, table := range v.tables {
		rows, _ := table.Read() // One table always has a tick in common with itself.
		reports = append(reports, tableReport{table.Name(), table.Columns(), appendTick(nil, rows[0].At()), rows[0].Len()})
	}
	answer(w, http.StatusOK, map[string][]tableReport{"tables": reports})
}

// table answers the request if it returns nil.
func (v *view) table(w http.ResponseWriter, name string) driver.Table {
	at := slices.IndexFunc(v.tables, func(t driver.Table) bool { return t.Name() == name })
	if at < 0 {
		refuse(w, http.StatusNotFound, "the job exposes no table %.200q", name)
		return nil
	}
	return v.tables[at]
}

// parseQuery answers the request if it returns 0.
func parseQuery(w http.ResponseWriter, r *http.Request, known ...string) (query url.Values, limit int) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	for name := range query {
		if name != "limit" && !slices.Contains(known, name) {
			err = fmt.Errorf("it has %.40q, and may have limit and %q", name, known)
		}
	}
	limit = defaultPage
	if err == nil && query.Has("limit") {
		limit, _ = strconv.Atoi(query.Get("limit"))
		if limit < 1 || limit > maxPage {
			err = fmt.Errorf("limit must be from 1 to %d", maxPage)
		}
	}
	if err != nil {
		refuse(w, http.StatusBadRequest, "the query: %v", err)
		return nil, 0
	}
	return query, limit
}

// awaitTurn bounds the memory of large pages that wait for their clients.
func (v *view) awaitTurn(r *http.Request, limit int) (done func()) {
	if limit <= defaultPage {
		return func() {}
	}
	select {
	case v.largePages <- struct{}{}:
		return func() { <-v.largePages }
	case <-r.Context().Done():
		return func() {}
	}
}

func (v *view) serveTable(w http.ResponseWriter, r *http.Request) {
	table := v.table(w, r.PathValue("name"))
	if table == nil {
		return
	}
	query, limit := parseQuery(w, r, "key", "page", "peek")
	if limit == 0 {
		return
	}
	defer v.awaitTurn(r, limit)()
	latest, _ := table.Read()
	at := place{table: table, rows: latest[0], key: query.Get("key"), byKey: query.Has("key"), peek: query.Has("peek")}
	if query.Has("page") {
		var kept bool
		if at, kept = v.pinned.find(query.Get("page")); !kept || at.table != table {
			refuse(w, http.StatusGone, "that page is unknown or has expired; start from the first again")
			return
		}
	}
	text, status, err := v.appendPage(append(appendTick([]byte(`{"at":`), at.rows.At()), ','), at, limit)
	if err != nil {
		refuse(w, status, "%v", err)
		return
	}
	send(w, http.StatusOK, append(text, '}'))
}

func (v *view) serveSnapshot(w http.ResponseWriter, r *http.Request) {
	query, limit := parseQuery(w, r, "table")
	if limit == 0 {
		return
	}
	var tables []driver.Table
	for _, name := range slices.Compact(slices.Sorted(slices.Values(query["table"]))) {
		tables = append(tables, v.table(w, name))
		if tables[len(tables)-1] == nil {
			return
		}
	}
	if tables == nil {
		refuse(w, http.StatusBadRequest, "name the tables, as in ?table=a&table=b")
		return
	}
	defer v.awaitTurn(r, limit)()
	all, err := tables[0].Read(tables[1:]...)
	if err != nil {
		refuse(w, http.StatusServiceUnavailable, "%v", err)
		return
	}
	text := append(appendTick([]byte(`{"at":`), all[0].At()), `,"tables":{`...)
	for i, table := range tables {
		var status int
		if text, status, err = v.appendPage(fmt.Appendf(text, "%q:{", table.Name()), place{table: table, rows: all[i]}, limit); err != nil {
			refuse(w, status, "%v", err)
			return
		}
		text = append(text, "},"...)
	}
	send(w, http.StatusOK, append(text[:len(text)-1], "}}"...))
}

// appendPage appends the fields "rows" and, if there are more, "next".
func (v *view) appendPage(text []byte, at place, limit int) (_ []byte, status int, err error) {
	rows, passed := at.rows.From(at.skip), at.skip
	if at.byKey {
		if rows, err = at.rows.Find(at.key); err != nil {
			return nil, http.StatusBadRequest, fmt.Errorf("the key %.200q: %w", at.key, err)
		}
		passed = 0
	}
	text = append(text, `"rows":[`...)
	start, taken := len(text), 0
	for row, err := range rows {
		passed++
		switch {
		case passed <= at.skip:
			continue
		case (taken == limit || len(text)-start > maxPageBytes) && at.peek:
			return append(text, `],"more":true`...), 0, nil
		case taken == limit || len(text)-start > maxPageBytes:
			at.skip += taken
			return fmt.Appendf(text, `],"next":%q`, v.pinned.add(at)), 0, nil
		case err != nil:
			return nil, http.StatusInternalServerError, fmt.Errorf("the table %q: %w", at.table.Name(), err)
		case taken > 0:
			text = append(text, ',')
		}
		text, taken = append(text, row...), taken+1
	}
	return append(text, ']'), 0, nil
}
