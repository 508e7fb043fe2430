package sqlformat

import (
	"strconv"
	"time"

	"github.com/penstock-go/penstock/internal/format/usual"
	"github.com/penstock-go/penstock/io/internal/format"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// usualReader reads the commonest spellings of one column's values as the words of a vector. It gives what
// [rowBuilder.scalar] would, and leaves all other text to that.
type usualReader struct {
	// kind is Null if all text is left, and BigInt for any integer.
	kind row.Kind
	// An integer is from -most-1 to most.
	most             int64
	precision, scale int
	timestamps       usual.Timestamps
}

func (b *rowBuilder) usualReaders() []usualReader {
	readers := make([]usualReader, len(b.Columns))
	for i, column := range b.Columns {
		t, r := column.Type, &readers[i]
		*r = usualReader{kind: t.Kind, precision: t.Precision, scale: t.Scale}
		switch {
		case t.Kind.IsInteger():
			r.kind, r.most = row.BigInt, 1<<(t.Kind.Bits()-1)-1
		case t.Kind.IsNumber() && b.notation != format.Notation{}, b.layouts[t.Kind] != nil:
			r.kind = row.Null
		}
	}
	return readers
}

// readAll reads the first texts, as long as they are usual, and returns their number.
func (r *usualReader) readAll(words []int64, texts []string) int {
	words = words[:len(texts)]
	isInteger, isTimestamp := r.kind == row.BigInt, r.kind.IsTimestamp() && r.precision >= 3
	for i, text := range texts {
		// The commonest values are spared a call.
		var word int64
		var ok bool
		if isInteger {
			word, ok = usual.Digits(text)
			ok = ok && word <= r.most
		} else if isTimestamp {
			word, ok = r.timestamps.Read(text)
		}
		if !ok {
			if word, ok = r.read(text); !ok {
				return i
			}
		}
		words[i] = word
	}
	return len(texts)
}

func (r *usualReader) read(text string) (word int64, ok bool) {
	switch r.kind {
	case row.BigInt:
		word, ok = usual.Integer(text)
		return word, ok && word <= r.most && word >= -r.most-1
	case row.Timestamp, row.TimestampLTZ:
		if n := len(text); n > len(time.DateTime) && text[n-1] == 'Z' {
			text = text[:n-1]
		}
		word, ok = r.timestamps.Read(text)
		return word, ok && (r.precision >= 3 || word%1000 == 0)
	case row.Date:
		return usual.Date(text)
	case row.Decimal:
		return usual.Decimal(text, r.precision, r.scale)
	case row.Double:
		f, ok := usual.Float(text)
		if !ok && text != "" {
			var err error
			f, err = strconv.ParseFloat(text, 64)
			ok = err == nil
		}
		return row.FloatValue(f).Int(), ok
	case row.Boolean:
		if text == "true" {
			return 1, true
		}
		return 0, text == "false"
	}
	return 0, false
}
