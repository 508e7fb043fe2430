package sql

import (
	"fmt"
	"strings"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/internal/gotype"
)

// RegisterFunc lets queries call fn by a name, in any case of letters, in place of any built-in function of that name.
// fn must be pure and safe for concurrent use, and its error fails the run. A NULL for a parameter that is
// no pointer makes the result NULL without a call. A type that SQL does not have is a mistake of the next script.
func RegisterFunc[A, R any](s *Session, name string, fn func(A) (R, error)) {
	f, err := gotype.Scalar1(strings.ToUpper(name), fn)
	s.addScalar(name, f, err)
}

// RegisterFunc2 is [RegisterFunc] for a function of two arguments.
func RegisterFunc2[A, B, R any](s *Session, name string, fn func(A, B) (R, error)) {
	f, err := gotype.Scalar2(strings.ToUpper(name), fn)
	s.addScalar(name, f, err)
}

// RegisterFunc3 is [RegisterFunc] for a function of three arguments. For more, take a struct, and pass a ROW.
func RegisterFunc3[A, B, C, R any](s *Session, name string, fn func(A, B, C) (R, error)) {
	f, err := gotype.Scalar3(strings.ToUpper(name), fn)
	s.addScalar(name, f, err)
}

// RegisterAggregate lets queries use a combiner as an aggregate function of one argument, which may be a ROW. It is given
// NULLs only if V is a pointer, and its result for no rows is NULL. Over rows that can be deleted it should have
// Subtract, or else all values are kept and folded again in each tick.
func RegisterAggregate[V, A, R any](s *Session, name string, combiner sdk.Combiner[V, A, R]) {
	if f, err := gotype.Aggregate(strings.ToUpper(name), combiner); s.canAdd(name, err) {
		s.catalog.Aggregates[strings.ToUpper(name)] = f.Bind
	}
}

func (s *Session) addScalar(name string, f *gotype.Function, err error) {
	if s.canAdd(name, err) {
		s.catalog.Scalars[strings.ToUpper(name)] = f.Bind
	}
}

func (s *Session) canAdd(name string, err error) bool {
	if upper := strings.ToUpper(name); err == nil && (s.catalog.Scalars[upper] != nil || s.catalog.Aggregates[upper] != nil) {
		err = fmt.Errorf("the function %s is registered twice", upper)
	}
	if err != nil {
		s.mistakes = append(s.mistakes, err)
	}
	return err == nil
}
