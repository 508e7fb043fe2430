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
	bytes := e.bytes[:0]
	e.ends, e.keys = Resize(e.ends, n), Resize(e.keys, n)
	for i := range e.ends {
		bytes = AppendKey(bytes, columns, i, e.Exact)
		e.ends[i] = len(bytes)
	}
	e.bytes = bytes
	all, start := mem.Borrow(bytes), 0
	for i, end := range e.ends {
		e.keys[i], start = row.Key(all[start:end]), end
	}
	return e.keys
}

// AppendKey appends the row.Key of row i of some vectors. exact is as for an [Encoder].
func AppendKey(dst []byte, columns []*Vector, i int, exact bool) []byte {
	for _, v := range columns {
		switch {
		case v.Plain() && v.Tag != raw.Float && !v.IsNull(i):
			at := len(dst)
			dst = slices.Grow(dst, raw.MaxWordKey)
			dst = dst[:at+raw.PutWordKey((*[raw.MaxWordKey]byte)(dst[at:at+raw.MaxWordKey]), v.Tag, v.Words[i])]
		case exact:
			dst = raw.AppendExactKey(dst, raw.Value(v.Value(i)))
		default:
			dst = raw.AppendKey(dst, v.Value(i))
		}
	}
	return dst
}

// Cut sets the columns of b from start to before end to the first values of each row's key, and leaves the rest of each in keys.
func (b *Batch) Cut(start, end int, keys []string) {
	for column := start; column < end; column++ {
		tag := raw.Null
		for i := 0; i < len(keys) && tag == raw.Null; i++ {
			tag = raw.FirstTag(keys[i])
		}
		v := b.Make(column, tag)
		for i := 0; i < len(keys); i++ {
			if v.Plain() && tag != raw.Null {
				if i += raw.CutWords(v.Words[i:], tag, keys[i:]); i == len(keys) {
					break
				}
			}
			var value raw.Value
			value, keys[i] = raw.Cut(keys[i])
			if value.IsNull == tag && isText(tag) {
				v.Texts[i] = value.Text
			} else {
				v.Set(i, row.Value(value))
			}
		}
	}
}
