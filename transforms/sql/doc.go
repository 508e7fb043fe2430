// Package sql runs queries in Flink's dialect of SQL over tables and streams. It compiles them to the operators of
// package table, so they run on every runner and obey the same law: at each tick, a query's result is what it would
// give over the rows due by then.
//
// A [Session] holds the tables, views and functions that queries can name. In a Go pipeline, give it tables with
// [RegisterTable] and [RegisterStream], and get typed tables back with [Query]. A script that makes its own tables
// with CREATE TABLE needs connectors, such as those of package sqlio, and runs by [Session.Exec] or [Session.Prepare].
//
// # Go types
//
// Each exported field of a struct is a column. Its name is its `sql` tag or else its own in snake_case, and the tag
// "-" leaves it out. A pointer is nullable, a slice is an ARRAY, a map a MAP, a struct a ROW, a time.Time a
// TIMESTAMP_LTZ(9) and a time.Duration an INTERVAL.
package sql
