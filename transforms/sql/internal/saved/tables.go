package saved

import (
	"slices"
	"strings"
	"time"

	"github.com/penstock-go/penstock/internal/format/sql/syntax"
)

// remedies end the names of the options that a user adds when a job has refused its input. They are no part of a table's
// identity, so that the job then resumes. An option that a release has hashed, such as ignore-parse-errors, cannot join
// them, since the jobs that have it would lose their state.
var remedies = []string{
	"skip-lines", "max-record-bytes", "optional-columns", "ragged", "ignore-empty-rows", "trim-spaces", "decimal-comma",
	"thousands-separator", "date-format", "time-format", "timestamp-format", "ignore-changes",
}

// Table returns the identity of a table that CREATE TABLE has made. key has the stored columns of its primary key,
// and zone is the session's.
func Table(name string, options []syntax.Option, key []int, zone *time.Location, partitionBy []string) string {
	var hashed []string
	for _, o := range options {
		if !slices.Contains(remedies, o.Key[strings.LastIndexByte(o.Key, '.')+1:]) {
			hashed = append(hashed, hash(text(o.Key), text(o.Value)))
		}
	}
	slices.Sort(hashed)
	identity := hash(text(name), texts(hashed), integers(key), text(zoneName(zone)))
	if len(partitionBy) > 0 {
		return hash(text(identity), texts(partitionBy))
	}
	return identity
}

// GoTable returns the identity of a table that the program has registered.
func GoTable(name string, appendOnly bool) string { return hash(text(name), boolean(appendOnly)) }

// LetterTable returns the identity of the table of the rows that a job sets aside.
func LetterTable() string { return hash(text("dead letters")) }
