package expr

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/transforms/sql/row"
)

func regexpLibrary() library {
	return library{
		"REGEXP":             {searching("ss", typeBoolean, func(re *regexp.Regexp, a operands) row.Value { return row.BoolValue(re.MatchString(a.text(0))) })},
		"REGEXP_COUNT":       {searching("ss", typeInt, func(re *regexp.Regexp, a operands) row.Value { return row.IntValue(int64(len(matches(re, a.text(0))))) })},
		"REGEXP_INSTR":       {searching("ss", typeInt, matchPosition)},
		"REGEXP_REPLACE":     {withRegexp("sss", typeString, replaceMatches)},
		"REGEXP_SUBSTR":      {searching("ss", typeString, extractMatch)},
		"REGEXP_EXTRACT":     {searching("ss|i", typeString, extractMatch)},
		"REGEXP_EXTRACT_ALL": {searching("ss|i", row.ArrayOf(typeString), extractMatches)},
		"STR_TO_MAP":         {{"s", bindStringToMap}, {"sss", bindStringToMap}},
	}
}

// javaSyntax finds what Java spells in another way than Go, and what must be stepped over to find that.
var javaSyntax = regexp.MustCompile(`\\[pP]\{\w+}|\\u[[:xdigit:]]{4}|\\Q.*?\\E|\\.|[][]|&&`)

var posixClasses = strings.Fields("Lower Upper ASCII Alpha Digit Alnum Punct Graph Print Blank Cntrl XDigit Space")

// compileRegexp takes time in proportion to the text for any pattern, and so has no look-around or back-references.
func compileRegexp(pattern string) (*regexp.Regexp, error) {
	inClass, nests := false, false
	class := func(members string) string {
		if inClass {
			return members
		}
		return "[" + members + "]"
	}
	re, err := regexp.Compile(javaSyntax.ReplaceAllStringFunc(pattern, func(token string) string {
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
		return nil, fmt.Errorf("the pattern %.80q is malformed or not supported, as look-around and back-references are not: %w", pattern, err)
	}
	return re, nil
}

// searching is [withRegexp] for a function that cannot fail.
func searching(params string, t row.Type, fn func(*regexp.Regexp, operands) row.Value) form {
	return withRegexp(params, t, func(re *regexp.Regexp, a operands) (row.Value, error) { return fn(re, a), nil })
}

// withRegexp is a function of a string, a pattern and perhaps more.
func withRegexp(params string, t row.Type, fn func(*regexp.Regexp, operands) (row.Value, error)) form {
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

// matches includes the empty match right after another, which Java counts and Go does not.
func matches(re *regexp.Regexp, s string) [][]int {
	found := re.FindAllStringSubmatchIndex(s, -1)
	empty := re.FindStringSubmatchIndex("")
	if empty == nil || strings.ContainsAny(strings.ReplaceAll(re.String(), "[^", ""), "^$") {
		return found
	}
	var all [][]int
	for i, match := range found {
		all = append(all, match)
		if end := match[1]; end > match[0] && (i+1 == len(found) || found[i+1][0] > end) {
			after := make([]int, len(empty))
			for group, offset := range empty {
				after[group] = offset + (offset+1)*end // -1 stays, and 0 becomes end
			}
			all = append(all, after)
		}
	}
	return all
}

func matchPosition(re *regexp.Regexp, a operands) row.Value {
	if match := re.FindStringIndex(a.text(0)); match != nil {
		return row.IntValue(int64(length(a.text(0)[:match[0]]) + 1))
	}
	return row.IntValue(0)
}

// replaceMatches takes the replacement as it is: $1 names no group in Flink.
func replaceMatches(re *regexp.Regexp, a operands) (row.Value, error) {
	s, done := a.text(0), 0
	found, size := matches(re, s), len(s)
	for _, match := range found {
		size += len(a.text(2)) - (match[1] - match[0])
	}
	if size > max(maxMadeLength, len(s)) {
		return null, fmt.Errorf("REGEXP_REPLACE: %w", errTooLong)
	}
	var out strings.Builder
	out.Grow(size)
	for _, match := range found {
		out.WriteString(s[done:match[0]])
		out.WriteString(a.text(2))
		done = match[1]
	}
	out.WriteString(s[done:])
	return text(out.String())
}

func group(s string, match []int, n int) row.Value {
	if n < 0 || n >= len(match)/2 || match[2*n] < 0 {
		return null
	}
	return row.TextValue(s[match[2*n]:match[2*n+1]])
}

func extractMatch(re *regexp.Regexp, a operands) row.Value {
	return group(a.text(0), re.FindStringSubmatchIndex(a.text(0)), a.intOr(2, 0))
}

func extractMatches(re *regexp.Regexp, a operands) row.Value {
	n := a.intOr(2, 1)
	if n < 0 || n > re.NumSubexp() {
		return null
	}
	var groups row.Row
	for _, match := range matches(re, a.text(0)) {
		groups = append(groups, group(a.text(0), match, n))
	}
	return row.ListValue(groups...)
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
		pairs := outer.Split(a.text(0), -1)
		for len(pairs) > 0 && pairs[len(pairs)-1] == "" {
			pairs = pairs[:len(pairs)-1]
		}
		entries := make([]row.Entry, len(pairs))
		for i, pair := range pairs {
			entries[i].Key = row.TextValue(pair)
			if pair == "" {
				continue
			}
			if parts := inner.Split(pair, 2); len(parts) == 2 {
				entries[i] = row.Entry{Key: row.TextValue(parts[0]), Value: row.TextValue(parts[1])}
			}
		}
		return row.MapValue(entries...), nil
	}))
}
