package expr

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// jsonPath finds values in a document that encoding/json has decoded, with its numbers kept as text.
type jsonPath struct {
	lax   bool
	steps []jsonStep
	// many says that the path can find several values, and so gives them as an array.
	many bool
}

// A jsonStep appends what it finds in one value.
type jsonStep func(found []any, in any) []any

var (
	pathStart = regexp.MustCompile(`^\s*(?i:(lax|strict)\s+)?\$`)
	pathStep  = regexp.MustCompile(`^(\.\.)?(?:\.?\[\s*(?:'([^']*)'|"([^"]*)"|(\*|-?\d+(?:\s*,\s*-?\d+)*|-?\d*:-?\d*))\s*]|\.?([^.\[\s]+))`)
)

func compilePath(text string) (p jsonPath, _ error) {
	start := pathStart.FindStringSubmatch(text)
	if start == nil {
		return p, fmt.Errorf("the JSON path %.80q does not start with $", text)
	}
	p.lax = strings.EqualFold(start[1], "lax")
	for rest := strings.TrimSpace(text[len(start[0]):]); rest != ""; {
		parts := pathStep.FindStringSubmatch(rest)
		if parts == nil || strings.Contains(parts[5], "(") && parts[5] != "length()" {
			return p, fmt.Errorf("the JSON path %.80q is malformed at %.20q, or has a filter or a function, which are not supported", text, rest)
		}
		if parts[1] != "" {
			p.steps = append(p.steps, descendants)
		}
		selector, name := parts[4], parts[2]+parts[3]+parts[5]
		switch {
		case selector == "*" || parts[5] == "*":
			p.steps = append(p.steps, children)
		case selector != "":
			p.steps = append(p.steps, elements(selector))
		case parts[5] == "length()":
			p.steps = append(p.steps, func(found []any, in any) []any {
				return append(found, json.Number(strconv.Itoa(len(children(nil, in)))))
			})
		default:
			p.steps = append(p.steps, member(name))
		}
		p.many = p.many || parts[1] != "" || parts[5] == "*" || strings.ContainsAny(selector, "*,:")
		rest = rest[len(parts[0]):]
	}
	return p, nil
}

// find returns nil for a value that is missing or null.
func (p jsonPath) find(document any) any {
	found := []any{document}
	for _, step := range p.steps {
		next := []any{}
		for _, in := range found {
			next = step(next, in)
		}
		found = next
	}
	switch {
	case p.many:
		return found
	case len(found) == 0:
		return nil
	}
	return found[0]
}

func member(name string) jsonStep {
	return func(found []any, in any) []any {
		object, _ := in.(map[string]any)
		if v, ok := object[name]; ok {
			return append(found, v)
		}
		return found
	}
}

func children(found []any, in any) []any {
	object, _ := in.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(object)) {
		found = append(found, object[key])
	}
	array, _ := in.([]any)
	return append(found, array...)
}

func descendants(found []any, in any) []any {
	found = append(found, in)
	for _, child := range children(nil, in) {
		found = descendants(found, child)
	}
	return found
}

// elements takes indexes with commas between them, or a range. Negative ones count from the end.
func elements(selector string) jsonStep {
	index := func(text string, absent, length int) int {
		switch n, err := strconv.Atoi(strings.TrimSpace(text)); {
		case err != nil:
			return absent
		case n < 0:
			return n + length
		default:
			return n
		}
	}
	from, to, isRange := strings.Cut(selector, ":")
	return func(found []any, in any) []any {
		array, _ := in.([]any)
		n := len(array)
		if isRange {
			end := min(max(index(to, n, n), 0), n)
			return append(found, array[min(max(index(from, 0, n), 0), end):end]...)
		}
		for text := range strings.SplitSeq(selector, ",") {
			if i := index(text, n, n); 0 <= i && i < n {
				found = append(found, array[i])
			}
		}
		return found
	}
}
