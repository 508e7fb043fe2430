package streams

import (
	"errors"
	"fmt"
	"slices"

	"github.com/penstock-go/penstock/internal/streams/streamlog"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// check returns the subscription's conditions, or a mistake in its options.
func (s *subscription) check() (conditions []sql.Condition, err error) {
	for _, text := range s.where {
		condition, err := sql.ParseCondition(text)
		if err != nil {
			return nil, fmt.Errorf("the condition on the stream %q: %w", s.name, err)
		}
		conditions = append(conditions, condition)
	}
	if s.group.records < 0 || s.group.longest < 0 {
		return nil, errors.New("an output interval must not be negative")
	}
	return conditions, streamlog.CheckPattern(s.name)
}

// sieve applies a subscription's routing keys and conditions to one stream, on one goroutine.
type sieve struct {
	keys       []string
	conditions []sql.Condition
	tests      []func(value []byte) (bool, error)
}

// bind is called for each schema that the stream has. The subscriber may want columns that no line has had yet.
func (s *sieve) bind(log *streamlog.Log, wanted []row.Column) error {
	s.tests = nil
	for _, condition := range s.conditions {
		// Records from before a column was added have no value for it.
		columns := nullable(slices.Concat(log.Columns, slices.DeleteFunc(slices.Clone(wanted), func(c row.Column) bool { return indexOf(log.Columns, c.Name) >= 0 })))
		reads, holds, err := condition.Bind(columns)
		if err != nil {
			return fmt.Errorf("the condition does not fit the stream %q, which has the columns %s: %w", log.Name, listColumns(log.Columns), err)
		}
		decode := newDecoder(columns, reads)
		s.tests = append(s.tests, func(value []byte) (bool, error) {
			r, err := decode(value)
			if err != nil {
				return false, err
			}
			return holds(r)
		})
	}
	return nil
}

func (s *sieve) passes(record *streamlog.Record) (bool, error) {
	if s.keys != nil && !slices.ContainsFunc(record.Keys, func(key string) bool { return slices.Contains(s.keys, key) }) {
		return false, nil
	}
	for _, test := range s.tests {
		if holds, err := test(record.Value); !holds {
			return false, err
		}
	}
	return true, nil
}

func nullable(columns []row.Column) []row.Column {
	columns = slices.Clone(columns)
	for i := range columns {
		columns[i].Type.NotNull = false
	}
	return columns
}
