package vector

import (
	"slices"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// Encoder makes a row.Key of each row of some vectors. The zero Encoder is ready for use by one task.
type Encoder struct {
	// Exact keeps -0 apart from +0, as raw.AppendExactKey does.
	Exact bool

	bytes []byte
	ends  []int
	keys  []row.Key
}

// Borrow returns the keys of n rows. They and their bytes are valid only until the next call.
func (e *Encoder) Borrow(columns []*Vector, n int) []row.Key {
	e.encode(columns, n)
	return e.cut(mem.Borrow(e.bytes))
}

// Keys is [Encoder.Borrow] for keys that may be kept. They are cut from one allocation.
func (e *Encoder) Keys(columns []*Vector, n int) []row.Key {
	e.encode(columns, n)
	return e.cut(string(e.bytes))
}

func (e *Encoder) encode(columns []*Vector, n int) {
	bytes := e.bytes[:0]
	e.ends = Resize(e.ends, n)
	for i := range e.ends {
		for _, v := range columns {
			switch {
			case v.Plain() && v.Tag != raw.Float && !v.IsNull(i):
				at := len(bytes)
				bytes = slices.Grow(bytes, raw.MaxWordKey)
				bytes = bytes[:at+raw.PutWordKey((*[raw.MaxWordKey]byte)(bytes[at:at+raw.MaxWordKey]), v.Tag, v.Words[i])]
			case e.Exact:
				bytes = raw.AppendExactKey(bytes, raw.Value(v.Value(i)))
			default:
				bytes = raw.AppendKey(bytes, v.Value(i))
			}
		}
		e.ends[i] = len(bytes)
	}
	e.bytes = bytes
}

func (e *Encoder) cut(all string) []row.Key {
	e.keys = Resize(e.keys, len(e.ends))
	start := 0
	for i, end := range e.ends {
		e.keys[i], start = row.Key(all[start:end]), end
	}
	return e.keys
}
