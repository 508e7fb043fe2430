package expr

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/penstock-go/penstock/transforms/sql/row"
)

func stringLibrary() library {
	return library{
		"||":                           {total("ss", typeString, concat), total("xx", typeBytes, concat)},
		"CONCAT":                       {total("s+", typeString, concat)},
		"CONCAT_WS":                    {partial("s+", typeString, variadic(concatWithSeparator))},
		"CHAR_LENGTH,CHARACTER_LENGTH": {total("s", typeInt, unary(func(v row.Value) (row.Value, error) { return integer(length(v.Text())) }))},
		"UPPER":                        {ofString(mapCase(strings.ToUpper, cases.Upper))},
		"LOWER":                        {ofString(mapCase(strings.ToLower, cases.Lower))},
		"INITCAP":                      {ofString(initCap)},
		"REVERSE":                      {ofString(reverse)},
		"REPEAT":                       {total("si", typeString, strict(repeat))},
		"ASCII":                        {total("s", typeInt, unary(firstByte))},
		"CHR":                          {total("i", typeString, unary(character))},
		"SUBSTRING,SUBSTR":             {partial("si|i", typeString, strict(substring))},
		"LEFT":                         {total("si", typeString, strict(func(a operands) (row.Value, error) { return text(left(a.text(0), a.int(1))) }))},
		"RIGHT":                        {total("si", typeString, strict(right))},
		"OVERLAY":                      {total("ssi|i", typeString, strict(overlay))},
		"POSITION,LOCATE":              {total("ss|i", typeInt, strict(position))},
		"INSTR":                        {total("ss|ii", typeInt, strict(instr))},
		"TRIM":                         {{"kss", bindTrim}},
		"BTRIM":                        {trimming(strings.Trim)},
		"LTRIM":                        {trimming(strings.TrimLeft)},
		"RTRIM":                        {trimming(strings.TrimRight)},
		"LPAD":                         {padding(func(s, pad string) string { return pad + s })},
		"RPAD":                         {padding(func(s, pad string) string { return s + pad })},
		"REPLACE":                      {total("sss", typeString, strict(replace))},
		"TRANSLATE":                    {partial("sss", typeString, lenient(translate))},
		"STARTSWITH":                   {affix("ss", strings.HasPrefix), affix("xx", strings.HasPrefix)},
		"ENDSWITH":                     {affix("ss", strings.HasSuffix), affix("xx", strings.HasSuffix)},
		"ELT":                          {partial("is+", typeString, variadic(nth)), partial("ix+", typeBytes, variadic(nth))},
		"SPLIT_INDEX":                  {partial("ssi", typeString, strict(splitIndex))},
		"SPLIT":                        {total("ss", row.ArrayOf(typeString), binary(split))},
		"PRINTF":                       {{"s|*+", bindPrintf}},
		"IS_DIGIT":                     {textTest(func(s string) bool { return consistsOf(s, unicode.IsDigit) })},
		"IS_ALPHA":                     {textTest(func(s string) bool { return consistsOf(s, unicode.IsLetter) })},
		"IS_DECIMAL":                   {textTest(func(s string) bool { _, err := parseJavaFloat(s, &typeDouble); return err == nil })},
	}
}

// maxMadeLength limits the strings whose length an argument dictates.
const maxMadeLength = 1 << 28

var errTooLong = fmt.Errorf("the string would be longer than %d bytes", maxMadeLength)

func length(s string) int { return utf8.RuneCountInString(s) }

func left(s string, n int) string { return s[:offsetOf(s, n)] }
func skip(s string, n int) string { return s[offsetOf(s, n):] }

func ofString(fn func(string) string) form {
	return total("s", typeString, unary(func(v row.Value) (row.Value, error) { return text(fn(v.Text())) }))
}

func concat(args []Eval) Eval {
	return func(r row.Row) (row.Value, error) {
		joined := make([]byte, 0, 128)
		for _, arg := range args {
			v, err := arg(r)
			if v.IsNull() {
				return null, err
			}
			if len(joined)+len(v.Text()) > maxMadeLength {
				return null, fmt.Errorf("CONCAT: %w", errTooLong)
			}
			joined = append(joined, v.Text()...)
		}
		return text(string(joined))
	}
}

func concatWithSeparator(values row.Row) (row.Value, error) {
	if values[0].IsNull() {
		return null, nil
	}
	return join(values[1:], values[0].Text())
}

// join leaves out NULLs.
func join(values row.Row, separator string) (row.Value, error) {
	texts, size := make([]string, 0, 8), -len(separator)
	for _, v := range values {
		if !v.IsNull() {
			size += len(separator) + len(v.Text())
			if size > maxMadeLength {
				return null, fmt.Errorf("joining strings: %w", errTooLong)
			}
			texts = append(texts, v.Text())
		}
	}
	return text(strings.Join(texts, separator))
}

func replace(a operands) (row.Value, error) {
	s, old, with := a.text(0), a.text(1), a.text(2)
	if growth := len(with) - len(old); growth > 0 && strings.Count(s, old) > max(maxMadeLength-len(s), 0)/growth {
		return null, fmt.Errorf("REPLACE: %w", errTooLong)
	}
	return text(strings.ReplaceAll(s, old, with))
}

// mapCase pays for Unicode's full rules, by which ß becomes SS, only beyond ASCII.
func mapCase(ascii func(string) string, full func(language.Tag, ...cases.Option) cases.Caser) func(string) string {
	return func(s string) string {
		if length(s) == len(s) {
			return ascii(s)
		}
		return full(language.Und).String(s)
	}
}

// initCap knows only ASCII's letters and digits as parts of words.
func initCap(s string) string {
	inWord := false
	return strings.Map(func(r rune) rune {
		continues := inWord
		inWord = r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r))
		switch {
		case !inWord:
			return r
		case continues:
			return unicode.ToLower(r)
		}
		return unicode.ToUpper(r)
	}, s)
}

func reverse(s string) string {
	runes := []rune(s)
	slices.Reverse(runes)
	return string(runes)
}

func repeat(a operands) (row.Value, error) {
	if a.int(1) > maxMadeLength/max(len(a.text(0)), 1) {
		return null, fmt.Errorf("REPEAT: %w", errTooLong)
	}
	return text(strings.Repeat(a.text(0), max(a.int(1), 0)))
}

func firstByte(v row.Value) (row.Value, error) {
	if v.Text() == "" {
		return integer(0)
	}
	return integer(int(int8(v.Text()[0])))
}

func character(v row.Value) (row.Value, error) {
	if v.Int() < 0 {
		return text("")
	}
	return text(string(rune(v.Int() % 256)))
}

func substring(a operands) (row.Value, error) {
	s, from, n := a.text(0), a.int(1), a.intOr(2, math.MaxInt)
	if n < 0 {
		return null, nil
	}
	if from < 0 {
		from += length(s) + 1
		if from <= 0 {
			return text("")
		}
	}
	return text(left(skip(s, from-1), n))
}

func right(a operands) (row.Value, error) {
	return text(skip(a.text(0), length(a.text(0))-max(a.int(1), 0)))
}

// overlay drops the rest of the string for a length that is not positive, as Flink does.
func overlay(a operands) (row.Value, error) {
	s, from, n := a.text(0), a.int(2), a.intOr(3, length(a.text(1)))
	switch {
	case from <= 0 || from > length(s):
		return a[0], nil
	case n <= 0:
		n = len(s)
	}
	return text(left(s, from-1) + a.text(1) + skip(skip(s, from-1), n))
}

func position(a operands) (row.Value, error) {
	s := a.text(1)
	start := offsetOf(s, max(a.intOr(2, 1), 1)-1)
	switch at := strings.Index(s[start:], a.text(0)); {
	case a.text(0) == "":
		return integer(1)
	case at >= 0:
		return integer(length(s[:start+at]) + 1)
	}
	return integer(0)
}

// instr finds the nth occurrence from a position, and searches backward from one that is negative.
func instr(a operands) (row.Value, error) {
	s, needle, from, nth := a.text(0), a.text(1), a.intOr(2, 1), a.intOr(3, 1)
	if nth <= 0 {
		return null, fmt.Errorf("the occurrence that INSTR looks for must be positive, not %d", nth)
	}
	backward := from < 0
	if backward {
		s, needle, from = reverse(s), reverse(needle), -from
	}
	index := 0
	for offset := range s + " " {
		index++
		if from > 0 && index >= from && strings.HasPrefix(s[offset:], needle) {
			nth--
			if nth == 0 && backward {
				return integer(length(s) + 2 - index - length(needle))
			} else if nth == 0 {
				return integer(index)
			}
		}
	}
	return integer(0)
}

func bindTrim(c *call) (*Expr, error) {
	return c.Call(map[string]string{"BOTH": "BTRIM", "LEADING": "LTRIM", "TRAILING": "RTRIM"}[c.symbol(0)], c.args[2], c.args[1])
}

func trimming(trim func(s, cutset string) string) form {
	return total("s|s", typeString, strict(func(a operands) (row.Value, error) { return text(trim(a.text(0), a.textOr(1, " "))) }))
}

func padding(attach func(s, pad string) string) form {
	return partial("sis", typeString, strict(func(a operands) (row.Value, error) {
		s, width, pad := a.text(0), a.int(1), a.text(2)
		switch {
		case width < 0 || pad == "":
			return null, nil
		case width > maxMadeLength/utf8.UTFMax:
			return null, fmt.Errorf("padding to %d characters: %w", width, errTooLong)
		}
		missing := max(width-length(s), 0)
		return text(attach(left(s, width), left(strings.Repeat(pad, missing/length(pad)+1), missing)))
	}))
}

func translate(a operands) (row.Value, error) {
	if a[0].IsNull() {
		return null, nil
	}
	from, to := []rune(a.text(1)), []rune(a.text(2))
	return text(strings.Map(func(r rune) rune {
		switch at := slices.Index(from, r); {
		case at < 0:
			return r
		case at < len(to):
			return to[at]
		}
		return -1
	}, a.text(0)))
}

func affix(params string, has func(s, part string) bool) form {
	return total(params, typeBoolean, binary(func(s, part row.Value) (row.Value, error) { return boolean(has(s.Text(), part.Text())) }))
}

func nth(values row.Row) (row.Value, error) {
	if n := values[0].Int(); n >= 1 && n < int64(len(values)) {
		return values[n], nil
	}
	return null, nil
}

func splitIndex(a operands) (row.Value, error) {
	rest, separator, found := a.text(0), a.text(1), a.text(0) != ""
	if separator == "" {
		separator = " "
	}
	for n := a.int(2); n >= 0 && found; n-- {
		var part string
		part, rest, found = strings.Cut(rest, separator)
		if n == 0 {
			return text(part)
		}
	}
	return null, nil
}

func split(s, separator row.Value) (row.Value, error) {
	var parts row.Row
	for part := range strings.SplitSeq(s.Text(), separator.Text()) {
		parts = append(parts, row.TextValue(part))
	}
	if s.Text() == "" {
		parts = nil
	}
	return row.ListValue(parts...), nil
}

func consistsOf(s string, class func(rune) bool) bool {
	return s != "" && strings.TrimLeftFunc(s, class) == ""
}

// textTest is FALSE for NULL.
func textTest(holds func(string) bool) form {
	return form{"*", func(c *call) (*Expr, error) {
		c.args[0] = c.widen(c.args[0], typeString)
		return c.node(typeBoolean.WithNull(false), lenient(func(a operands) (row.Value, error) { return boolean(holds(a.text(0))) }))
	}}
}
