package expr

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/penstock-go/penstock/transforms/sql/internal/decimal"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// directive has a position, flags, a width, a precision and a verb.
var directive = regexp.MustCompile(`%(?:(\d{1,3})\$)?([-+ 0,]*)(\d{0,4})(?:\.(\d{1,2}))?(.?)`)

// bindPrintf gives NULL for a format that does not fit its arguments, as Flink does.
func bindPrintf(c *call) (*Expr, error) {
	return c.partial(typeString, variadic(func(values row.Row) (row.Value, error) {
		next, ok := 0, !values[0].IsNull()
		var tooLong error
		size := 0
		out := directive.ReplaceAllStringFunc(values[0].Text(), func(token string) string {
			if tooLong != nil {
				return ""
			}
			parts := directive.FindStringSubmatch(token)
			flags, precision, verb := parts[2], parts[4], parts[5]
			if verb == "%" || verb == "n" {
				return strings.Replace(verb, "n", "\n", 1)
			}
			index, _ := strconv.Atoi(parts[1])
			if index == 0 {
				next++
				index = next
			}
			if index >= len(values) {
				ok = false
				return ""
			}
			s, fits := formatArgument(values[index], c.typeOf(index), verb, precision)
			ok = ok && fits
			width, _ := strconv.Atoi(parts[3])
			s = applyFlags(s, flags, width)
			size += len(s)
			tooLong = checkLength("PRINTF", size)
			return s
		})
		if !ok || tooLong != nil {
			return null, tooLong
		}
		return text(out)
	}))
}

func formatArgument(v row.Value, t row.Type, verb, precision string) (_ string, ok bool) {
	digits, err := strconv.Atoi(precision)
	if err != nil {
		digits = 6
	}
	switch k := t.Kind; {
	case verb == "b":
		return strconv.FormatBool(!v.IsNull() && (k != row.Boolean || v.Bool())), true
	case v.IsNull() || verb == "s" && k == row.Boolean:
		return strings.ToLower(t.Format(v)), true
	case verb == "s" && precision != "":
		return left(t.Format(v), digits), true
	case verb == "s", verb == "d" && k.IsInteger():
		return t.Format(v), true
	case verb == "S":
		return strings.ToUpper(t.Format(v)), true
	case (verb == "x" || verb == "X" || verb == "o") && k.IsInteger():
		return fmt.Sprintf("%"+verb, uint64(v.Int())&(1<<k.Bits()-1)), true
	case verb == "f" && k.IsFloat():
		return strconv.FormatFloat(roundFloat(v.Float(), digits, decimal.Nearest), 'f', digits, 64), true
	case verb == "e" && k.IsFloat():
		return strconv.FormatFloat(v.Float(), 'e', digits, 64), true
	case verb == "f" && k == row.Decimal && digits <= row.MaxPrecision:
		v = decimal.Size{Precision: row.MaxPrecision, Scale: digits}.Fit(v)
		return t.Format(v), !v.IsNull()
	}
	return "", false
}

func applyFlags(s, flags string, width int) string {
	has := func(flag string) bool { return strings.Contains(flags, flag) }
	sign := ""
	switch {
	case strings.HasPrefix(s, "-"):
		sign, s = "-", s[1:]
	case has("+"):
		sign = "+"
	case has(" "):
		sign = " "
	}
	if has(",") {
		var grouped []byte
		whole := strings.IndexByte(s+".", '.')
		for i := range whole {
			if i > 0 && (whole-i)%3 == 0 {
				grouped = append(grouped, ',')
			}
			grouped = append(grouped, s[i])
		}
		s = string(grouped) + s[whole:]
	}
	missing := max(width-len(sign)-length(s), 0)
	switch {
	case has("-"):
		return sign + s + strings.Repeat(" ", missing)
	case has("0"):
		return sign + strings.Repeat("0", missing) + s
	}
	return strings.Repeat(" ", missing) + sign + s
}
