package parquetio

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/penstock-go/penstock/transforms/sql/row"
)

// The digits of a decimal that each way to store one holds.
const (
	maxInt32Digits = 9
	maxInt64Digits = 18
)

func shapeColumns(n *node, columns []row.Column) (_ shredder[row.Row], err error) {
	n.Class = records
	shredders := make([]shredder[row.Value], len(columns))
	for i, column := range columns {
		n.Children = append(n.Children, &node{Name: column.Name})
		if shredders[i], err = shapeType(n.Children[i], column.Type); err != nil {
			return nil, fmt.Errorf("column %q: %w", column.Name, err)
		}
	}
	if len(columns) == 0 {
		return nil, errors.New("a row needs a field to be written as Parquet")
	}
	return func(w *shredWriter, r row.Row, rep int) {
		for i, shred := range shredders {
			shred(w, r[i], rep)
		}
	}, nil
}

func shapeType(n *node, t row.Type) (shredder[row.Value], error) {
	n.Optional = !t.NotNull
	shred, err := shapeValue(n, t)
	return func(w *shredWriter, v row.Value, rep int) {
		switch {
		case !v.IsNull():
			shred(w, v, rep)
		case n.Optional:
			w.absent(n, rep, n.def-1)
		default:
			w.fail(n, errNotNull)
		}
	}, err
}

func shapeValue(n *node, t row.Type) (shredder[row.Value], error) {
	bits := row.Value.Int
	switch {
	case t.Kind == row.Struct:
		shred, err := shapeColumns(n, t.Fields)
		return func(w *shredWriter, v row.Value, rep int) { shred(w, v.Items(), rep) }, err
	case t.Kind == row.Array:
		shred, err := shapeType(n.makeList(), *t.Elem)
		return func(w *shredWriter, v row.Value, rep int) {
			for _, item := range v.All() {
				shred(w, item, rep)
				rep = n.rep + 1
			}
			w.endList(n, rep)
		}, err
	case t.Kind.IsNested():
		return shapeEntries(n, t)
	case t.Kind.IsString():
		n.Class, n.Kind = texts, parquet.ByteArray
		return func(w *shredWriter, v row.Value, rep int) { w.string(n, rep, v.Text()) }, nil
	case t.Kind.IsBytes():
		n.Class, n.Kind = blobs, parquet.ByteArray
		return func(w *shredWriter, v row.Value, rep int) { writeBytes(w, n, rep, v.Text()) }, nil
	case t.Kind.IsTimestamp():
		n.makeTimestamp([]time.Duration{time.Millisecond, time.Microsecond, time.Nanosecond}[(t.Precision-1)/3], t.Kind == row.TimestampLTZ)
		return func(w *shredWriter, v row.Value, rep int) { w.time(n, rep, v.Time()) }, nil
	case t.Kind == row.Decimal:
		return shapeDecimal(n, t), nil
	case t.Kind.IsInteger():
		n.makeInteger(signed, t.Kind.Bits())
	case t.Kind == row.Date:
		n.Class, n.Kind = dates, parquet.Int32
	case t.Kind == row.Time:
		n.Class, n.Kind, n.Unit = clocks, parquet.Int32, time.Millisecond
	case t.Kind == row.Boolean:
		n.Class, n.Kind = booleans, parquet.Boolean
	case t.Kind == row.Float:
		n.makeFloat(32)
		bits = func(v row.Value) int64 { return int64(math.Float32bits(float32(v.Float()))) }
	case t.Kind == row.Double:
		n.makeFloat(64)
		bits = func(v row.Value) int64 { return int64(math.Float64bits(v.Float())) }
	default:
		return nil, fmt.Errorf("%v cannot be written as Parquet", t)
	}
	return func(w *shredWriter, v row.Value, rep int) { w.bits(n, rep, bits(v)) }, nil
}

func shapeEntries(n *node, t row.Type) (shredder[row.Value], error) {
	keys, values := n.makeMap()
	shredKey, keyErr := shapeType(keys, t.Key.WithNull(false))
	shredValue, valueErr := shapeType(values, *t.Elem)
	return func(w *shredWriter, v row.Value, rep int) {
		for key, value := range v.Entries() {
			shredKey(w, key, rep)
			shredValue(w, value, rep)
			rep = n.rep + 1
		}
		w.endList(n, rep)
	}, errors.Join(keyErr, valueErr)
}

func shapeDecimal(n *node, t row.Type) shredder[row.Value] {
	n.Class, n.Kind, n.Precision, n.Scale = decimals, parquet.Int64, t.Precision, t.Scale
	if t.Precision <= maxInt32Digits {
		n.Kind = parquet.Int32
	}
	if t.Precision <= maxInt64Digits {
		return func(w *shredWriter, v row.Value, rep int) {
			digits, _ := v.Unscaled()
			w.bits(n, rep, digits)
		}
	}
	// The fewest bytes that hold the digits and a sign.
	n.Kind, n.Size = parquet.FixedLenByteArray, pow10(t.Precision).BitLen()/8+1
	modulus := new(big.Int).Lsh(big.NewInt(1), 8*uint(n.Size)) //nolint:gosec // It is at most 16.
	return func(w *shredWriter, v row.Value, rep int) {
		var stored [16]byte
		if digits, fits := v.Unscaled(); fits {
			binary.BigEndian.PutUint64(stored[:], uint64(digits>>63)) //nolint:gosec // These are the bits of the number.
			binary.BigEndian.PutUint64(stored[8:], uint64(digits))    //nolint:gosec // And so are these.
			writeBytes(w, n, rep, stored[len(stored)-n.Size:])
			return
		}
		digits := v.BigUnscaled()
		writeBytes(w, n, rep, digits.Mod(digits, modulus).FillBytes(stored[:n.Size]))
	}
}
