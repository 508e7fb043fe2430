package expr

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

func regexpLibrary() library {
	return library{
		"REGEXP":             {searching("ss", typeBoolean, func(re *pattern, a operands) row.Value { return row.BoolValue(re.MatchString(a.text(0))) })},
		"REGEXP_COUNT":       {withRegexp("ss", typeInt, countMatches)},
		"REGEXP_INSTR":       {searching("ss", typeInt, matchPosition)},
		"REGEXP_REPLACE":     {withRegexp("sss", typeString, replaceMatches)},
		"REGEXP_SUBSTR":      {searching("ss", typeString, extractMatch)},
		"REGEXP_EXTRACT":     {searching("ss|i", typeString, extractMatch)},
		"REGEXP_EXTRACT_ALL": {withRegexp("ss|i", row.ArrayOf(typeString), extractMatches)},
		"STR_TO_MAP":         {{"s", bindStringToMap}, {"sss", bindStringToMap}},
	}
}

// javaSyntax finds what Java spells in another way than Go, and what must be stepped over to find that.
var javaSyntax = regexp.MustCompile(`\\[pP]\{\w+}|\\u[[:xdigit:]]{4}|\\Q.*?\\E|\\.|[][]|&&`)

var posixClasses = strings.Fields("Lower Upper ASCII Alpha Digit Alnum Punct Graph Print Blank Cntrl XDigit Space")

// compileRegexp takes time in proportion to the text for any pattern, and so has no look-around or back-references.
func compileRegexp(source string) (*pattern, error) {
	inClass, nests := false, false
	class := func(members string) string {
		if inClass {
			return members
		}
		return "[" + members + "]"
	}
	re, err := newPattern(javaSyntax.ReplaceAllStringFunc(source, func(token string) string {
		switch start := left(token, 3); {
		case token == `\h`:
			return class(`\t\p{Zs}`)
		case start == `\p{` || start == `\P{`:
			name := token[3 : len(token)-1]
			if !slices.Contains(posixClasses, name) {
				return start + strings.TrimPrefix(name, "Is") + "}"
			} else if start == `\P{` {
				name = "^" + name
			}
			return class("[:" + strings.ToLower(name) + ":]")
		case len(token) > 2 && token[1] == 'u':
			return `\x{` + token[2:] + `}`
		}
		nests = nests || inClass && (token == "[" || token == "&&")
		inClass = token == "[" || inClass && token != "]"
		return token
	}))
	if nests {
		err = errors.New("a class is nested in another, or intersected with one")
	}
	if err != nil {
		return nil, fmt.Errorf("the pattern %.80q is malformed or not supported, as look-around and back-references are not: %w", source, err)
	}
	return re, nil
}

// searching is [withRegexp] for a function that cannot fail.
func searching(params string, t row.Type, fn func(*pattern, operands) row.Value) form {
	return withRegexp(params, t, func(re *pattern, a operands) (row.Value, error) { return fn(re, a), nil })
}

// withRegexp is a function of a string, a pattern and perhaps more.
func withRegexp(params string, t row.Type, fn func(*pattern, operands) (row.Value, error)) form {
	return form{params, func(c *call) (*Expr, error) {
		compile, err := checked(c, 1, compileRegexp)
		if err != nil {
			return nil, err
		}
		return c.partial(t, strict(func(a operands) (row.Value, error) {
			re, err := compile(a.text(1))
			if err != nil {
				return null, err
			}
			return fn(re, a)
		}))
	}}
}

func countMatches(re *pattern, a operands) (row.Value, error) {
	n := int64(0)
	err := re.allAsInJava(a.text(0), 0, func(_, _ extent) bool {
		n++
		return true
	})
	if err != nil {
		return null, fmt.Errorf("REGEXP_COUNT: %w", err)
	}
	return row.IntValue(n), nil
}

func matchPosition(re *pattern, a operands) row.Value {
	if match := re.FindStringIndex(a.text(0)); match != nil {
		return row.IntValue(int64(length(a.text(0)[:match[0]]) + 1))
	}
	return row.IntValue(0)
}

// smallGrowth is the most that a replacement may add to a text without being measured first.
const smallGrowth = 1 << 20

// replaceMatches takes the replacement as it is: $1 names no group in Flink.
func replaceMatches(re *pattern, a operands) (row.Value, error) {
	s, with, done := a.text(0), a.text(2), 0
	size := len(s)
	if times(len(with), len(s)+1) > smallGrowth {
		err := re.allAsInJava(s, 0, func(match, _ extent) bool {
			size += len(with) - (match.end - match.start)
			return true
		})
		if err == nil && size > len(s) {
			err = checkLength("REGEXP_REPLACE", size)
		}
		if err != nil {
			return null, err
		}
	}
	var out strings.Builder
	out.Grow(size)
	err := re.allAsInJava(s, 0, func(match, _ extent) bool {
		out.WriteString(s[done:match.start])
		out.WriteString(with)
		done = match.end
		return true
	})
	if err != nil {
		return null, err
	}
	out.WriteString(s[done:])
	if out.Len() > size {
		return made(out.String())
	}
	return text(out.String())
}

func group(s string, match []int, n int) row.Value {
	if n < 0 || n >= len(match)/2 || match[2*n] < 0 {
		return null
	}
	return row.TextValue(s[match[2*n]:match[2*n+1]])
}

func extractMatch(re *pattern, a operands) row.Value {
	return group(a.text(0), re.FindStringSubmatchIndex(a.text(0)), a.intOr(2, 0))
}

func extractMatches(re *pattern, a operands) (row.Value, error) {
	s, n := a.text(0), a.intOr(2, 1)
	if n < 0 || n > re.NumSubexp() {
		return null, nil
	}
	var groups raw.List[row.Value]
	err := re.allAsInJava(s, n, func(_, found extent) bool { return groups.Add(group(s, []int{found.start, found.end}, 0)) })
	if err != nil {
		return null, fmt.Errorf("REGEXP_EXTRACT_ALL: %w", err)
	}
	return groups.Value()
}

func bindStringToMap(c *call) (*Expr, error) {
	if len(c.args) == 1 {
		c.args = append(c.args, String(","), String("="))
	}
	compileInner, err := checked(c, 2, compileRegexp)
	if err != nil {
		return nil, err
	}
	compileOuter, err := checked(c, 1, compileRegexp)
	if err != nil {
		return nil, err
	}
	return c.total(row.MapOf(typeString, typeString), strict(func(a operands) (row.Value, error) {
		outer, err := compileOuter(a.text(1))
		if err != nil {
			return null, err
		}
		inner, err := compileInner(a.text(2))
		if err != nil {
			return null, err
		}
		return stringToMap(a.text(0), outer, inner)
	}))
}

// stringToMap splits as regexp's Split does, and drops the empty pairs at the end.
func stringToMap(s string, outer, inner *pattern) (row.Value, error) {
	var entries raw.Map[row.Value]
	done, afterEmpty := 0, false
	add := func(pair string) bool {
		if pair == "" {
			afterEmpty = true
			return true
		}
		if afterEmpty {
			entries.Add(row.TextValue(""), null)
		}
		afterEmpty = false
		if parts := inner.Split(pair, 2); len(parts) == 2 {
			return entries.Add(row.TextValue(parts[0]), row.TextValue(parts[1]))
		}
		return entries.Add(row.TextValue(pair), null)
	}
	err := outer.all(s, 0, func(match, _ extent) bool {
		pair := s[done:match.start]
		done = match.end
		return match.end == 0 || add(pair)
	})
	if err != nil {
		return null, fmt.Errorf("STR_TO_MAP: %w", err)
	}
	add(s[done:])
	return entries.Value()
}
