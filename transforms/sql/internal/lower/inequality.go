package lower

import (
	"encoding/binary"

	"github.com/penstock-go/penstock/internal/engine/index"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

// indexing returns the options that let a join find partners by the inequalities in its further condition.
func indexing(kind plan.JoinKind, rest *expr.Expr, leftWidth int) []sdk.Option {
	band, ok := plan.BandOf(rest, leftWidth)
	// Even with no inequality, an index lets the search for a first partner stop early.
	if !ok || len(band) == 0 && !kind.Sieves() {
		return nil
	}
	return []sdk.Option{relation.Within(func() (rangeOf [2]func(mem.Pointer) index.Range) {
		var r row.Row
		for side := range rangeOf {
			ranger := band.Ranger(side)
			rangeOf[side] = func(value mem.Pointer) index.Range {
				r = (*packed)(value).AppendTo(r[:0])
				return ranger(r)
			}
		}
		return rangeOf
	})}
}

// threshold is a semi-join or an anti-join whose further condition is one inequality.
func (l *Lowerer) threshold(n *plan.Node, j plan.Join, sides [2]rows) rows {
	equal, rest := plan.SplitCond(j.Cond, n.Width())
	q, _ := plan.InequalityOf(rest, n.Width())
	// The left values that start with a right one are equal to it, and end before that with a further 0xff.
	gapOf := func(least, greatest string) relation.Gap {
		switch {
		case q.Op == "<>" && least == greatest:
			return relation.Gap{Start: least, End: least + "\xff"}
		case q.Op == "<>":
			return relation.Gap{}
		case q.Strict():
			return relation.Gap{Start: greatest, End: relation.Partnerless}
		}
		return relation.Gap{Start: greatest + "\xff", End: relation.Partnerless}
	}
	kept := relation.Threshold(l.compared(sides[0], equal, q, 0), l.compared(sides[1], equal, q, 1), gapOf, j.Kind == plan.Semi, nil)
	return reshape(table.Table[comparedPair](kept), n.Width(), func(dst row.Row, p comparedPair) row.Row { return ranked(p.Value).row().AppendTo(dst) })
}

type comparedPair = sdk.KV[row.Key, string]

// compared returns, under the join's keys, the left rows each [ranked] by its side of an inequality, or the values of the right side.
func (l *Lowerer) compared(t rows, equal []plan.Equality, q plan.Inequality, side int) relation.Table {
	return relation.Table(table.FlatMapWith(t, func(emit func(comparedPair)) func(row.Row) error {
		p := new(packer)
		keyOf, encode := joinKey(equal, side, p), q.Encoder(side, false)
		return func(r row.Row) error {
			key, matches, err := keyOf(r)
			var known bool
			p.bytes, known = encode(p.bytes[:0], r)
			if err != nil || side == 1 && (!matches || !known) {
				return err
			}
			if !known {
				p.bytes = append(p.bytes, relation.Partnerless...)
			}
			if length := len(p.bytes); side == 0 {
				p.add(r)
				p.bytes = binary.BigEndian.AppendUint32(p.bytes, uint32(length))
			}
			emit(comparedPair{Key: key, Value: string(p.cut())})
			return nil
		}
	}, skipping(l, plainRows(l.current.Inputs[side].Columns), sdk.Named([]string{"LeftKey", "RightKey"}[side]))...))
}
