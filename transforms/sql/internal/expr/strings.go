package expr

import (
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/penstock-go/penstock/internal/sql/raw"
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
		"BTRIM":                        {trimming(strings.Trim, strings.TrimFunc)},
		"LTRIM":                        {trimming(strings.TrimLeft, strings.TrimLeftFunc)},
		"RTRIM":                        {trimming(strings.TrimRight, strings.TrimRightFunc)},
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

func length(s string) int { return utf8.RuneCountInString(s) }

func left(s string, n int) string { return s[:offsetOf(s, n)] }
func skip(s string, n int) string { return s[offsetOf(s, n):] }

func ofString(fn func(string) string) form {
	return total("s", typeString, unary(func(v row.Value) (row.Value, error) { return made(fn(v.Text())) }))
}

func concat(args []Eval) Eval {
	return func(r row.Row) (row.Value, error) {
		joined := make([]byte, 0, 128)
		for _, arg := range args {
			v, err := arg(r)
			if v.IsNull() {
				return null, err
			}
			if err := checkLength("CONCAT", len(joined)+len(v.Text())); err != nil {
				return null, err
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
	return join(slices.Values(values[1:]), values[0].Text())
}

// join leaves out NULLs. It reads the values twice.
func join(values iter.Seq[row.Value], separator string) (row.Value, error) {
	size := -len(separator)
	for v := range values {
		if !v.IsNull() {
			size += len(separator) + len(v.Text())
		}
	}
	if err := checkLength("joining strings", size); err != nil {
		return null, err
	}
	var out strings.Builder
	out.Grow(max(size, 0))
	before := ""
	for v := range values {
		if !v.IsNull() {
			out.WriteString(before)
			out.WriteString(v.Text())
			before = separator
		}
	}
	return text(out.String())
}

func replace(a operands) (row.Value, error) {
	s, old, with := a.text(0), a.text(1), a.text(2)
	if len(with) > len(old) {
		if growth := times(len(with)-len(old), strings.Count(s, old)); growth > 0 {
			if err := checkLength("REPLACE", len(s)+growth); err != nil {
				return null, err
			}
		}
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
	reversed := make([]byte, 0, len(s))
	for s != "" {
		r, width := utf8.DecodeLastRuneInString(s)
		reversed, s = utf8.AppendRune(reversed, r), s[:len(s)-width]
	}
	return string(reversed)
}

func repeat(a operands) (row.Value, error) {
	if err := checkLength("REPEAT", times(len(a.text(0)), a.int(1))); err != nil {
		return null, err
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
	return made(left(s, from-1) + a.text(1) + skip(skip(s, from-1), n))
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
	if from == 0 || from > length(s)+1 {
		return integer(0)
	}
	start := offsetOf(s, from-1)
	at := nthIndex(s[start:], needle, nth)
	switch index := from + length(s[start:start+max(at, 0)]); {
	case at < 0:
		return integer(0)
	case backward:
		return integer(length(s) + 2 - index - length(needle))
	default:
		return integer(index)
	}
}

// nthIndex returns where the nth occurrence of needle starts, or -1. They may overlap, so it searches as Knuth, Morris and Pratt do.
func nthIndex(s, needle string, nth int) int {
	switch {
	case nth == 1:
		return strings.Index(s, needle)
	case needle == "" && nth <= length(s)+1:
		return offsetOf(s, nth-1)
	case needle == "" || len(needle) > len(s):
		return -1
	}
	// borders[i] is the length of the longest start of needle that also ends needle[1:i+1].
	borders := make([]int32, len(needle))
	extend := func(matched int32, next byte) int32 {
		for matched > 0 && (int(matched) == len(needle) || needle[matched] != next) {
			matched = borders[matched-1]
		}
		if needle[matched] == next {
			matched++
		}
		return matched
	}
	for i := 1; i < len(needle); i++ {
		borders[i] = extend(borders[i-1], needle[i])
	}
	for i, matched := 0, int32(0); i < len(s); i++ {
		matched = extend(matched, s[i])
		if int(matched) == len(needle) {
			nth--
		}
		if nth == 0 {
			return i + 1 - len(needle)
		}
	}
	return -1
}

func bindTrim(c *call) (*Expr, error) {
	return c.Call(map[string]string{"BOTH": "BTRIM", "LEADING": "LTRIM", "TRAILING": "RTRIM"}[c.symbol(0)], c.args[2], c.args[1])
}

func trimming(trim func(s, cutset string) string, trimFunc func(string, func(rune) bool) string) form {
	return total("s|s", typeString, strict(func(a operands) (row.Value, error) {
		cutset := a.textOr(1, " ")
		if len(cutset) <= fewCharacters {
			return text(trim(a.text(0), cutset))
		}
		placeOf := placesIn(cutset)
		return text(trimFunc(a.text(0), func(r rune) bool { return placeOf(r) >= 0 }))
	}))
}

// fewCharacters are searched sooner one by one than by a map.
const fewCharacters = 256

// placesIn returns the function that gives the first place of a character in s, from 0, or -1.
func placesIn(s string) func(rune) int {
	if len(s) <= fewCharacters {
		runes := []rune(s)
		return func(r rune) int { return slices.Index(runes, r) }
	}
	places, place := map[rune]int{}, 0
	for _, r := range s {
		place++
		if places[r] == 0 {
			places[r] = place
		}
	}
	return func(r rune) int { return places[r] - 1 }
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
		if err := checkLength("padding", missing/length(pad)*len(pad)+len(left(s, width))); err != nil {
			return null, err
		}
		return text(attach(left(s, width), left(strings.Repeat(pad, missing/length(pad)+1), missing)))
	}))
}

func translate(a operands) (row.Value, error) {
	if a[0].IsNull() {
		return null, nil
	}
	placeOf, to := placesIn(a.text(1)), []rune(a.text(2))
	return made(strings.Map(func(r rune) rune {
		switch at := placeOf(r); {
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
	if s.Text() == "" {
		return row.ListValue(), nil
	}
	var parts raw.List[row.Value]
	for part := range strings.SplitSeq(s.Text(), separator.Text()) {
		if !parts.Add(row.TextValue(part)) {
			break
		}
	}
	return parts.Value()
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
