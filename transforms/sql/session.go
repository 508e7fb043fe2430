package sql

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/penstock-go/penstock/internal/format/sql/syntax"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/internal/agg"
	"github.com/penstock-go/penstock/transforms/sql/internal/bind"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/gotype"
)

// Error is a mistake at a place in a script. It prints the line and the column, the text there, and the name that was likely meant.
// For an editor it has the parts too: the fields Cause and Suggestion, and the method Place, which returns the line and the column.
type Error = syntax.Error

// Session holds tables, views, functions and settings. It is for one goroutine. One that has tables of a pipeline
// must be made anew in each call of the build function.
type Session struct {
	catalog  bind.Catalog
	settings settings
	// given has the last SET of each key.
	given map[string]syntax.Option
	// mistakes are those in registering, which the next script reports.
	mistakes []error
}

// NewSession returns a session with no tables, in streaming mode, in which CREATE TABLE can use the given connectors.
func NewSession(connectors ...connector.Connector) *Session {
	s := &Session{given: map[string]syntax.Option{}, catalog: bind.Catalog{
		Connectors: map[string]connector.Connector{},
		Scalars:    map[string]func(expr.Env, []*expr.Expr) (*expr.Expr, error){},
		Aggregates: map[string]func(expr.Env, bool, []*expr.Expr) (*agg.Function, error){},
	}}
	for _, c := range connectors {
		if _, taken := s.catalog.Connectors[c.Name]; taken {
			s.mistakes = append(s.mistakes, fmt.Errorf("two connectors are called %q", c.Name))
		}
		s.catalog.Connectors[c.Name] = c
	}
	return s
}

// Param is the value of a question mark.
type Param struct {
	value *expr.Expr
	err   error
}

// Arg returns v as the value of a question mark. It is bound as a constant of its type, and never read as SQL.
// A nil pointer is NULL.
func Arg[T any](v T) Param {
	value, err := gotype.Literal(v)
	return Param{value, err}
}

// Prepare reads a script. It applies each CREATE, DROP and SET to the session, and returns jobs for the other statements,
// to be run in order. Consecutive INSERTs are one job, unless one reads a table that another writes. params are
// for the script's question marks, in order.
//
// A mistake in the script is an [*Error]. The session keeps what the statements before that did to it.
func (s *Session) Prepare(script string, params ...Param) ([]*Job, error) {
	if err := errors.Join(s.mistakes...); err != nil {
		return nil, err
	}
	statements, err := syntax.Parse(&syntax.Source{Text: script})
	if err != nil {
		return nil, err
	}
	p := &planner{Session: s, params: new(bind.Params)}
	for i, param := range params {
		if param.value == nil {
			return nil, fmt.Errorf("parameter %d: %w", i+1, cmp.Or(param.err, errZeroParam))
		}
		p.params.Values = append(p.params.Values, param.value)
	}
	for _, statement := range statements {
		if err := p.add(statement); err != nil {
			return nil, err
		}
	}
	if err := p.endInserts(); err != nil {
		return nil, err
	}
	if p.params.Used < len(params) {
		return nil, fmt.Errorf("%d parameters are given, and the script uses %d", len(params), p.params.Used)
	}
	return p.jobs, nil
}

var errZeroParam = errors.New("it is the zero Param; use sql.Arg")

// Exec applies a script to the session, and adds its INSERTs to p, where they all run at once. The script must
// have no SELECT: see [Query]. Mistakes are reported to p.
func (s *Session) Exec(p *sdk.Pipeline, script string, params ...Param) {
	jobs, err := s.Prepare(script, params...)
	if err != nil {
		p.Errorf("%w", err)
	}
	for _, job := range jobs {
		job.Build(p)
	}
}
