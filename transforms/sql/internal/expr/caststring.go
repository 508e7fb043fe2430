package expr

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/penstock-go/penstock/transforms/sql/row"
)

// fromString reads what Flink's casts read, which is not quite what a connector does.
func (env Env) fromString(to row.Type) conversion {
	parse := func(s string, t *row.Type) (row.Value, error) { return t.Parse(s) }
	switch k := to.Kind; {
	case k.IsInteger():
		parse = parseWhole
	case k.IsFloat():
		parse = parseJavaFloat
	case k == row.Decimal:
		parse = parseDecimal
	case k == row.Date:
		parse = parseDay
	case k == row.Timestamp:
		parse = parseTimestamp
	case k == row.TimestampLTZ:
		local := row.Type{Kind: row.Timestamp, Precision: to.Precision}
		return then(env.fromString(local), env.timeConversion(local, to))
	}
	return func(v row.Value) (row.Value, error) { return parse(v.Text(), &to) }
}

func invalid(s string, t *row.Type) (row.Value, error) {
	return null, fmt.Errorf("%.80q is not a valid %v", s, t.WithNull(true))
}

// parseWhole drops a fraction.
func parseWhole(s string, t *row.Type) (row.Value, error) {
	whole, fraction, found := strings.Cut(strings.TrimSpace(s), ".")
	switch {
	case !found || strings.Trim(fraction, "0123456789") != "":
		return t.Parse(s)
	case strings.Trim(whole, "+-") == "" && fraction != "":
		whole += "0"
	}
	return t.Parse(whole)
}

var javaFloat = regexp.MustCompile(`^\s*(?:(NaN|[-+]?Infinity)|([-+\d.eE]+)[dDfF]?)\s*$`)

func parseJavaFloat(s string, t *row.Type) (row.Value, error) {
	if strings.Trim(s, "-.0123456789") == "" {
		return t.Parse(s)
	}
	if parts := javaFloat.FindStringSubmatch(s); parts != nil {
		return t.Parse(parts[1] + parts[2])
	}
	return invalid(s, t)
}

// parseDecimal gives NULL for an overflow.
func parseDecimal(s string, t *row.Type) (row.Value, error) {
	v, err := t.Parse(s)
	if errors.Is(err, row.ErrRange) {
		return null, nil
	}
	return v, err
}

// parseDay drops a time, and supplies a first month and day.
func parseDay(s string, t *row.Type) (row.Value, error) {
	day, _, _ := strings.Cut(strings.TrimSpace(s), " ")
	if v, err := t.Parse(day + strings.Repeat("-1", max(2-strings.Count(day, "-"), 0))); err == nil {
		return v, nil
	}
	return invalid(s, t)
}

func parseTimestamp(s string, t *row.Type) (row.Value, error) {
	if strings.Contains(s, "T") || strings.Count(s, ":") == 1 {
		return invalid(s, t)
	}
	return t.Parse(s)
}
