package plan

import (
	"encoding/binary"
	"math/big"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/index"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// Inequality is a part of a join's condition that compares a value of the left row with one of the right.
type Inequality struct {
	// Sides each read the columns of their own input, from 0.
	Sides [2]*expr.Expr
	// Op is <, <=, >, >= or <>.
	Op string
}

var mirrored = map[string]string{"<": ">", "<=": ">=", ">": "<", ">=": "<=", "<>": "<>"}

func isExact(e *expr.Expr) bool { return e.Type.Kind.IsInteger() || e.Type.Kind == row.Decimal }

// InequalityOf reports whether a condition is an inequality.
func InequalityOf(cond *expr.Expr, leftWidth int) (q Inequality, ok bool) {
	if mirrored[cond.Op] == "" {
		return q, false
	}
	op, left, right := cond.Op, cond.Args[0], cond.Args[1]
	if Side(left, leftWidth) == 1 {
		op, left, right = mirrored[op], right, left
	}
	if Side(left, leftWidth) != 0 || Side(right, leftWidth) != 1 || !SameValues(left.Type, right.Type) && (!isExact(left) || !isExact(right)) {
		return q, false
	}
	return Inequality{[2]*expr.Expr{left, Shift(right, -leftWidth)}, op}, true
}

// Strict reports whether equal values fail the inequality.
func (q Inequality) Strict() bool { return q.Op != "<=" && q.Op != ">=" }

// Encoder returns the function that appends the value of a side's row, which must not fail, and reports false if that is NULL. Of two
// rows that meet the inequality the left has the lesser bytes, or with rightFirst the right. Checkpoints hold those bytes.
func (q Inequality) Encoder(side int, rightFirst bool) func(dst []byte, r row.Row) ([]byte, bool) {
	eval, key := q.Sides[side].Compile(), SortKey{Descending: q.Op[0] == '>' != rightFirst}
	var factor *big.Int
	if own, other := q.Sides[side].Type, q.Sides[1-side].Type; !SameValues(own, other) {
		factor = new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(other.Scale-own.Scale, 0))), nil)
	}
	return func(dst []byte, r row.Row) ([]byte, bool) {
		v, _ := eval(r) // It cannot fail.
		if v.IsNull() {
			return dst, false
		}
		if factor != nil {
			v = scaled(v, factor)
		}
		return key.Append(dst, v), true
	}
}

// scaled returns a text that sorts as the digits of an exact number do once they are multiplied. No type of SQL could hold every such product.
func scaled(v row.Value, factor *big.Int) row.Value {
	n := v.BigUnscaled()
	digits := n.Mul(n, factor).Bytes()
	for i := 0; n.Sign() < 0 && i < len(digits); i++ {
		digits[i] = ^digits[i]
	}
	return row.TextValue(string(append(binary.BigEndian.AppendUint16(nil, uint16(1<<15+n.Sign()*len(digits))), digits...)))
}

// Band is up to two inequalities of a join's condition, by which an index can find the rows that may be partners.
type Band []Inequality

// BandOf takes a condition without its equalities. It reports false if that is true, or can fail: an index would then decide whether the job does.
func BandOf(cond *expr.Expr, leftWidth int) (band Band, ok bool) {
	if cond.IsTrue() || !Movable(cond) {
		return nil, false
	}
	for _, part := range cond.Conjuncts() {
		if q, ok := InequalityOf(part, leftWidth); ok && q.Op != "<>" {
			band = append(band, q)
		}
	}
	// Two that bound one value from both ends leave the fewest rows.
	for i, first := range band {
		for _, second := range band[i+1:] {
			if first.Op[0] != second.Op[0] && (first.Sides[0].String() == second.Sides[0].String() || first.Sides[1].String() == second.Sides[1].String()) {
				return Band{first, second}, true
			}
		}
	}
	return slices.Clip(band[:min(len(band), 2)]), true
}

// Indexable returns the part of a join's further condition by which an index may leave pairs out, and a form of the whole that
// computes the other parts only for the pairs that meet that one. A semi-join or an anti-join has no such part if any can fail,
// since an index also lets it stop at the first partner.
func Indexable(kind JoinKind, cond *expr.Expr, leftWidth int) (part, whole *expr.Expr) {
	part = expr.And(slices.DeleteFunc(cond.Conjuncts(), func(e *expr.Expr) bool { return !Movable(e) })...)
	if band, _ := BandOf(part, leftWidth); len(band) == 0 || kind.Sieves() || Movable(cond) {
		return cond, cond
	}
	holds, err := expr.Env{}.Call("IS TRUE", part)
	if err != nil {
		return cond, cond // The condition is too large to grow.
	}
	return part, expr.And(holds, expr.And(slices.DeleteFunc(cond.Conjuncts(), Movable)...))
}

// Ranger returns the function that gives a side's row a range, for one task. The ranges of two rows meet if the band holds for them.
// The first inequality is between the left Low and the right High, and the second between the other two.
func (b Band) Ranger(side int) func(row.Row) index.Range {
	encoders := make([]func([]byte, row.Row) ([]byte, bool), len(b))
	for i, q := range b {
		encoders[i] = q.Encoder(side, i == 1)
	}
	var bound []byte
	return func(r row.Row) index.Range {
		bounds := index.Range{High: "\xfe"}
		for i, encode := range encoders {
			var known bool
			bound, known = encode(bound[:0], r)
			switch {
			case !known:
				return index.Range{Low: "\xff"}
			case i != side:
				bounds.High = string(bound)
			case b[i].Strict():
				bounds.Low = string(bound) + "\x00"
			default:
				bounds.Low = string(bound)
			}
		}
		return bounds
	}
}
