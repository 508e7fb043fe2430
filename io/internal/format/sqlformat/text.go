package sqlformat

import (
	"fmt"
	"math"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"

	"github.com/penstock-go/penstock/io/internal/format"
)

// textOptions say how the bytes of a file or message become records.
type textOptions struct {
	// charset is nil for UTF-8.
	charset                   encoding.Encoding
	skipLines, maxRecordBytes int
}

func (d *declaration) newTextOptions() (t textOptions) {
	o := d.Options
	if name, given := o.Lookup(d.prefix + "charset"); given {
		var err error
		if t.charset, err = htmlindex.Get(name); err != nil || t.charset == encoding.Replacement {
			o.Refuse(d.prefix+"charset", "is not a known encoding, such as UTF-8, windows-1252, ISO-8859-2, Shift_JIS or UTF-16LE")
		}
		if t.charset == unicode.UTF8 {
			t.charset = nil // Its decoder would hide bytes that are not UTF-8.
		}
	}
	if d.inFile {
		for key, to := range map[string]*int{"skip-lines": &t.skipLines, "max-record-bytes": &t.maxRecordBytes} {
			n := o.Int(d.prefix+key, 0)
			*to = int(n)
			if n < 0 || n > math.MaxInt32 {
				o.Refuse(d.prefix+key, "must be from 0 to %d", math.MaxInt32)
			}
		}
	}
	return t
}

// inCharset encodes data[start:] anew.
func (t *textOptions) inCharset(data []byte, start int) ([]byte, error) {
	if t.charset == nil {
		return data, nil
	}
	encoded, err := t.charset.NewEncoder().Bytes(data[start:])
	if err != nil {
		return data, fmt.Errorf("the record %s has a character that the format's 'charset' lacks", format.Quote(string(data[start:])))
	}
	return append(data[:start], encoded...), nil
}
