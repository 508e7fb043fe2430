package agg

import (
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// User is a user's aggregate function of one argument. Its states are encoded, and "" is that of no rows.
type User struct {
	Name          string
	Param, Result row.Type
	// Schema describes the encoding of states.
	Schema string

	Add   func(state string, v row.Value, times int64) string
	Merge func(state, other string) string
	// Subtract may be nil.
	Subtract func(state, other string) string
	Value    func(state string) row.Value
}

// Bind checks a call. The function is given NULLs only if its parameter is nullable. Its result for no rows is NULL.
func (u *User) Bind(env expr.Env, distinct bool, args []*expr.Expr) (*Function, error) {
	args, err := env.AssignAll(u.Name, []row.Type{u.Param}, args)
	if err != nil {
		return nil, err
	}
	f := fold{add: u.add, merge: u.merge, result: u.result, invertible: u.Subtract != nil, keepsNulls: !u.Param.NotNull}
	return &Function{Name: u.Name, User: u, Distinct: distinct, Args: args, Type: u.Result.WithNull(true), fold: f}, nil
}

// add keeps deleted rows apart until a result is read, when all that they cancel has been added.
func (u *User) add(c *cell, v row.Value, weight int64) {
	if weight > 0 {
		c.Value = row.TextValue(u.Add(c.Value.Text(), v, weight))
	} else {
		c.more().Removed = u.Add(c.more().Removed, v, -weight)
	}
}

func (u *User) merge(c, other *cell) {
	c.Value = row.TextValue(u.Merge(c.Value.Text(), other.Value.Text()))
	if other.More != nil {
		c.more().Removed = u.Merge(c.more().Removed, other.More.Removed)
	}
}

func (u *User) result(c *cell) row.Value {
	if c.More != nil {
		c.Value, c.More = row.TextValue(u.Subtract(c.Value.Text(), c.More.Removed)), nil
	}
	return u.Value(c.Value.Text())
}
