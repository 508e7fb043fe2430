// Package growth has the benchmark that finds work which grows faster than a job's input and output.
//
// It runs each SQL operator over N rows and over ten times as many, and fails if the CPU time grows more than 13 times,
// or where the output grows more than ten times, 1.3 times as much as that. Run it with
//
//	go test ./internal/testing/growth -run '^$' -bench . -benchtime 1x
package growth
