package parquetio

import (
	"errors"
	"fmt"
	"math/big"
	"unicode/utf8"
	"unsafe"

	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

var errNotNull = errors.New("it is declared NOT NULL, and has no value")

func (a *assembler) bindColumns(n *node, columns []row.Column) (fillers []filler) {
	for _, column := range columns {
		if child, err := n.child(column.Name); err != nil {
			a.refuse(err)
		} else {
			fillers = append(fillers, a.bindType(child, column.Type))
		}
	}
	return fillers
}

// bindType returns the filler of a row.Value.
func (a *assembler) bindType(n *node, t row.Type) filler {
	var fill filler
	before := len(a.columns)
	switch {
	case n.Class == records && t.Kind == row.Struct:
		fillers, fields := a.bindColumns(n, t.Fields), make(row.Row, len(t.Fields))
		fill = func(into unsafe.Pointer) {
			clear(fields)
			for i, fill := range fillers {
				fill(unsafe.Pointer(&fields[i]))
			}
			*(*row.Value)(into) = row.ListValue(fields...)
		}
	case n.repeats() && t.Kind == row.Array:
		item := a.bindType(n.Children[0], *t.Elem)
		var list raw.List[row.Value]
		fill = a.gather(a.spanOf(n, before), list.Value, func(v *[2]row.Value) {
			item(unsafe.Pointer(&v[0]))
			list.Add(v[0])
		})
	case n.Class == mappings && (t.Kind == row.Map || t.Kind == row.Multiset):
		key, value := a.bindType(n.Children[0].Children[0], *t.Key), a.bindType(n.Children[0].Children[1], *t.Elem)
		var entries raw.Map[row.Value]
		fill = a.gather(a.spanOf(n, before), entries.Value, func(v *[2]row.Value) {
			key(unsafe.Pointer(&v[0]))
			value(unsafe.Pointer(&v[1]))
			entries.Add(v[0], v[1])
		})
	default:
		fill = a.bindLeaf(n, t, converterOf(n, t))
	}
	if t.NotNull {
		return a.spanOf(n, before).passingNulls(fill, errNotNull)
	}
	return a.spanOf(n, before).passingNulls(fill, nil)
}

// gather reads the items of a list or a map. add is given NULLs to read an item into.
func (a *assembler) gather(s span, join func() (row.Value, error), add func(*[2]row.Value)) filler {
	item := new([2]row.Value)
	return func(into unsafe.Pointer) {
		for more := s.first(); more; more = s.more() {
			add(item)
			clear(item[:])
		}
		var err error
		if *(*row.Value)(into), err = join(); err != nil {
			a.spoil(s.node, err)
		}
	}
}

// converterOf returns nil if a leaf does not fit t.
func converterOf(n *node, t row.Type) setter {
	switch {
	case t.Kind == row.Boolean && n.Class == booleans:
		return always(func(v []byte) row.Value { return row.BoolValue(v[0] != 0) })
	case t.Kind.IsInteger() && n.isWhole():
		return setting(func(v []byte) (row.Value, error) {
			x, err := n.signedOf(v, t.Kind.Bits())
			return row.IntValue(x), err
		})
	case t.Kind == row.Float && n.fitsFloat(32) || t.Kind == row.Double && n.fitsFloat(64):
		return setting(func(v []byte) (row.Value, error) {
			x, err := n.float(v)
			return row.FloatValue(x), err
		})
	case t.Kind == row.Decimal && n.is(decimals, signed, unsigned) && n.Scale <= t.Scale:
		return setting(decimalConverter(n, t))
	case t.Kind.IsString() && n.is(texts, blobs, uuids):
		return setting(func(v []byte) (row.Value, error) {
			if text := n.text(v); utf8.ValidString(text) {
				return row.TextValue(text), nil
			}
			return row.Value{}, errors.New("the text is not UTF-8; declare the column as BYTES")
		})
	case t.Kind.IsBytes() && n.is(texts, blobs, uuids):
		return always(func(v []byte) row.Value { return row.TextValue(string(v)) })
	case t.Kind == row.Date && n.Class == dates:
		return always(func(v []byte) row.Value { return row.IntValue(n.instant(v).Unix() / secondsPerDay) })
	case t.Kind == row.Time && n.Class == clocks:
		step := pow10(3 - min(t.Precision, 3)).Int64()
		return always(func(v []byte) row.Value { return row.IntValue(n.sinceMidnight(v).Milliseconds() / step * step) })
	case t.Kind.IsTimestamp() && n.is(timestamps, dates):
		return always(func(v []byte) row.Value { return row.TimeValue(n.instant(v), t.Precision) })
	}
	return nil
}

func pow10(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

func decimalConverter(n *node, t row.Type) func([]byte) (row.Value, error) {
	factor, limit := pow10(t.Scale-n.Scale), pow10(t.Precision)
	small := pow10(min(t.Precision, maxInt64Digits)).Int64()
	return func(v []byte) (row.Value, error) {
		if x, fits := n.integer(v); fits && n.Scale == t.Scale && -small < x && x < small {
			return row.DecimalValue(x, t.Scale), nil
		}
		digits := n.bigInteger(v)
		if digits.Mul(digits, factor).CmpAbs(limit) >= 0 {
			return row.Value{}, fmt.Errorf("%s does not fit %v", n.text(v), t)
		}
		return row.BigDecimalValue(digits, t.Scale), nil
	}
}
