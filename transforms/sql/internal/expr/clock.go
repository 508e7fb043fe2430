package expr

import (
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/internal/format/javatime"
	"github.com/penstock-go/penstock/transforms/sql/internal/decimal"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

func clockLibrary() library {
	return library{
		"CURRENT_TIMESTAMP,NOW,CURRENT_ROW_TIMESTAMP": {now(typeInstant)},

		"LOCALTIMESTAMP":         {now(typeTimestamp)},
		"CURRENT_DATE":           {now(typeDate)},
		"CURRENT_TIME,LOCALTIME": {now(typeTime)},
		"DATE_FORMAT":            {{"ds", bindFormatTime}, patterned("ss", typeString, reformatTime)},
		"FROM_UNIXTIME":          {patterned("n|s", typeString, formatSeconds)},
		"TO_DATE":                {parsing(typeDate), patterned("ss", typeDate, parseByPattern(typeDate))},
		"TO_TIMESTAMP":           {parsing(typeTimestamp), patterned("ss", typeTimestamp, parseByPattern(typeTimestamp))},
		"TO_TIMESTAMP_LTZ":       {{"n|i", bindFromEpoch}, patterned("s|ss", typeInstant, parseInstant)},
		"CONVERT_TZ":             {{"sss", bindConvertZone}},
		"UNIX_TIMESTAMP": {patterned("s|s", typeBigInt, parseSeconds), {"", func(c *call) (*Expr, error) {
			return c.changing(typeBigInt, strict(func(operands) (row.Value, error) { return row.IntValue(time.Now().Unix()), nil }))
		}}},
	}
}

func now(t row.Type) form {
	return form{"", func(c *call) (*Expr, error) {
		convert := c.conversion(typeInstant, t)
		return c.changing(t, strict(func(operands) (row.Value, error) { return convert(row.IntValue(time.Now().UnixMilli())) }))
	}}
}

const usualPattern = "yyyy-MM-dd HH:mm:ss"

var usualLayout, _ = javatime.Compile(usualPattern)

// A timeFunction gets the layout of its second argument, or the usual one.
type timeFunction func(l javatime.Layout, a operands) (row.Value, error)

func patterned(params string, t row.Type, bind func(*call) (timeFunction, error)) form {
	return form{params, func(c *call) (*Expr, error) {
		compile, err := checked(c, 1, javatime.Compile)
		if err != nil {
			return nil, err
		}
		fn, err := bind(c)
		if err != nil {
			return nil, err
		}
		return c.partial(t, strict(func(a operands) (row.Value, error) {
			layout, err := compile(a.textOr(1, usualPattern))
			if err != nil {
				return null, err
			}
			return fn(layout, a)
		}))
	}}
}

// bindFormatTime keeps the last text, since rows in order of time mostly have the same day or hour as the one before.
func bindFormatTime(c *call) (*Expr, error) {
	pattern, isWallClock := c.args[1], c.kindOf(0) == row.Timestamp
	e, err := patterned("ds", typeString, formatTime).bind(c)
	if err != nil || !isWallClock || !pattern.IsLiteral() || pattern.Value.IsNull() || e.Op != c.name {
		return e, err
	}
	layout, _ := javatime.Compile(pattern.Value.Text())
	if layout.Resolution() < time.Minute {
		return e, nil
	}
	type span struct {
		first, end int64
		text       row.Value
	}
	var last atomic.Pointer[span]
	return c.partial(typeString, func(args []Eval) Eval {
		return unary(func(v row.Value) (row.Value, error) {
			s := last.Load()
			if s == nil || v.Int() < s.first || v.Int() >= s.end {
				first := v.Time().Truncate(layout.Resolution())
				s = &span{first.UnixMilli(), first.Add(layout.Resolution()).UnixMilli(), row.TextValue(layout.Format(first))}
				last.Store(s)
			}
			return s.text, nil
		})(args[:1])
	})
}

func formatTime(c *call) (timeFunction, error) {
	read := c.clockReader(c.kindOf(0))
	if zone := c.zone(); c.kindOf(0) == row.TimestampLTZ {
		read = func(v row.Value) time.Time { return v.Time().In(zone) }
	}
	return func(l javatime.Layout, a operands) (row.Value, error) { return text(l.Format(read(a[0]))) }, nil
}

func reformatTime(*call) (timeFunction, error) {
	return func(l javatime.Layout, a operands) (row.Value, error) {
		if p, ok := usualLayout.Parse(a.text(0)); ok {
			return text(l.Format(p.Wall))
		}
		return null, nil
	}, nil
}

func formatSeconds(c *call) (timeFunction, error) {
	c.args[0] = c.widen(c.args[0], typeBigInt)
	return func(l javatime.Layout, a operands) (row.Value, error) {
		return text(l.Format(time.Unix(a[0].Int(), 0).In(c.zone())))
	}, nil
}

// parsing is TRY_CAST by another name.
func parsing(t row.Type) form {
	return form{"s", func(c *call) (*Expr, error) { return c.TryCast(c.args[0], t) }}
}

// parseByPattern reads a text that does not fit the pattern as a cast does, as Flink does.
func parseByPattern(t row.Type) func(*call) (timeFunction, error) {
	return func(c *call) (timeFunction, error) {
		write, cast := c.clockWriter(t), trying(c.fromString(t))
		return func(l javatime.Layout, a operands) (row.Value, error) {
			if p, ok := l.Parse(a.text(0)); ok && p.Rest == "" {
				return write(p.Wall), nil
			}
			return cast(a[0])
		}, nil
	}
}

// instantIn places a time that was read, in its own zone if it has one.
func instantIn(p javatime.Parsed, zone *time.Location) time.Time {
	if p.Zone != nil {
		zone = p.Zone
	}
	return instantOf(p.Wall, zone)
}

func parseInstant(c *call) (timeFunction, error) {
	findZone, err := checked(c, 2, javatime.Zone)
	plain := trying(c.fromString(typeTimestamp))
	return func(l javatime.Layout, a operands) (row.Value, error) {
		if a[1].IsNull() {
			return plain(a[0])
		}
		zone, err := findZone(a.textOr(2, "UTC"))
		if p, ok := l.Parse(a.text(0)); err == nil && ok && p.Rest == "" {
			return row.TimeValue(instantIn(p, zone), typeInstant.Precision), nil
		}
		return null, err
	}, err
}

func parseSeconds(c *call) (timeFunction, error) {
	return func(l javatime.Layout, a operands) (row.Value, error) {
		if p, ok := l.Parse(a.text(0)); ok {
			return row.IntValue(instantIn(p, c.zone()).Unix()), nil
		}
		return row.IntValue(math.MinInt64), nil
	}, nil
}

// The milliseconds of the years 0 to 9999.
const (
	firstMillis = -62_167_219_200_000
	lastMillis  = 253_402_300_799_999
)

func bindFromEpoch(c *call) (*Expr, error) {
	k := c.kindOf(0)
	return c.partial(typeInstant, strict(func(a operands) (row.Value, error) {
		var millis float64
		if k.IsFloat() {
			millis = a[0].Float()
		} else {
			millis = math.Trunc(decimal.Float(a[0]))
		}
		switch precision := a.intOr(1, 3); precision {
		case 0:
			millis *= millisPerSecond
		case 3:
		default:
			return null, fmt.Errorf("the precision of TO_TIMESTAMP_LTZ must be 0 or 3, not %d", precision)
		}
		if firstMillis <= millis && millis <= lastMillis {
			return row.IntValue(int64(millis)), nil
		}
		return null, nil
	}))
}

func bindConvertZone(c *call) (*Expr, error) {
	findFrom, err := checked(c, 1, javatime.Zone)
	if err != nil {
		return nil, err
	}
	findTo, err := checked(c, 2, javatime.Zone)
	if err != nil {
		return nil, err
	}
	return c.partial(typeString, strict(func(a operands) (row.Value, error) {
		from, err := findFrom(a.text(1))
		if err != nil {
			return null, err
		}
		to, err := findTo(a.text(2))
		if p, ok := usualLayout.Parse(a.text(0)); ok && err == nil {
			return text(usualLayout.Format(instantOf(p.Wall, from).In(to)))
		}
		return null, err
	}))
}
