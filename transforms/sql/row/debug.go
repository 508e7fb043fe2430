package row

import (
	"fmt"
	"strconv"
	"time"

	"github.com/penstock-go/penstock/internal/sql/raw"
)

// String shows a value whose type is not at hand, as in a sample of a step's rows. Times and booleans are numbers.
func (v Value) String() string {
	switch v.tag() {
	case raw.Null:
		return "NULL"
	case raw.Int:
		return strconv.FormatInt(v.Int(), 10)
	case raw.Float:
		return fmt.Sprint(v.Float())
	case raw.Text:
		return strconv.Quote(v.Text())
	case raw.Nested:
		return fmt.Sprint(v.Items())
	}
	return string(DecimalOf(MaxPrecision, v.Scale()).AppendText(nil, v, time.UTC))
}

// String shows the key's values.
func (k Key) String() string { return fmt.Sprint(k.AppendTo(nil)) }
