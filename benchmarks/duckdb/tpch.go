//go:build linux

package main

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// listTables gives the name of each table with its columns, as both engines declare them.
const listTables = `SELECT table_name, string_agg(column_name || ' ' || replace(data_type, 'VARCHAR', 'STRING'), ', ' ORDER BY ordinal_position)
	FROM information_schema.columns GROUP BY table_name`

// byAlias finds the one place where DuckDB's text of the queries groups by an alias, which Flink's dialect lacks.
var byAlias = regexp.MustCompile(`(GROUP BY\s+)supplier_no`)

func (b *benchmark) tpch() (results []comparison, err error) {
	tables, err := b.peer.ask(b.dir, fmt.Sprintf("CALL dbgen(sf = %g); EXPORT DATABASE 'tpch' (FORMAT parquet)", b.scale), listTables, 1)
	if err != nil {
		return nil, err
	}
	declared, views := "SET 'execution.runtime-mode' = 'batch';", ""
	for _, table := range tables.Rows {
		declared += fmt.Sprintf("CREATE TABLE %[1]s (%s) WITH ('connector' = 'filesystem', 'path' = 'tpch/%[1]s.parquet', 'format' = 'parquet');", table[0], table[1])
		views += fmt.Sprintf("CREATE VIEW %[1]s AS FROM 'tpch/%[1]s.parquet';", table[0])
	}
	queries, err := b.peer.ask(b.dir, "", "FROM tpch_queries()", 1)
	if err != nil {
		return nil, err
	}
	for _, numbered := range queries.Rows {
		name, query := "q"+numbered[0], byAlias.ReplaceAllString(numbered[1], "${1}l_suppkey")
		theirs, err := b.peer.ask(b.dir, views, query, b.runs)
		if err != nil {
			return nil, err
		}
		printed, ours, err := b.sql(declared + query)
		if err != nil {
			return nil, err
		}
		if rows, err := csv.NewReader(bytes.NewReader(printed)).ReadAll(); err != nil || len(rows) == 0 || !agree(rows[1:], theirs.Rows) {
			return nil, fmt.Errorf("%s gives %.500q, and on DuckDB %.500q", name, printed, fmt.Sprint(theirs.Rows))
		}
		results = append(results, comparison{name, ours.CPU, theirs.CPU})
	}
	return results, nil
}

// agree compares two results in order. DuckDB divides decimals as floats, and Flink's dialect to six places.
func agree(ours, theirs [][]string) bool {
	return slices.EqualFunc(ours, theirs, func(a, b []string) bool {
		return slices.EqualFunc(a, b, func(our, their string) bool {
			x, ourErr := strconv.ParseFloat(our, 64)
			y, theirErr := strconv.ParseFloat(their, 64)
			// The command puts a quote before a text that a spreadsheet would take for a formula.
			return strings.TrimPrefix(our, "'") == their || ourErr == nil && theirErr == nil && math.Abs(x-y) <= 1e-6+1e-12*math.Abs(y)
		})
	})
}
