// Package oracle tests SQL against others' answers: Apache Flink's, which are kept in testdata, SQLite's, and
// those of package table.
package oracle
