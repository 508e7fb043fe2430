package expr

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/penstock-go/penstock/internal/sql/raw"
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
				object, _ := in.(map[string]any)
				array, _ := in.([]any)
				return append(found, json.Number(strconv.Itoa(len(object)+len(array))))
			})
		default:
			p.steps = append(p.steps, member(name))
		}
		p.many = p.many || parts[1] != "" || parts[5] == "*" || strings.ContainsAny(selector, "*,:")
		rest = rest[len(parts[0]):]
	}
	return p, nil
}

// A step of a path may find maxFound values more than the document has bytes. Each .. or list of indexes can multiply them.
const maxFound = 1 << 23

// errTooMany, like a lack of memory, fails the job whatever ON ERROR says.
var errTooMany = fmt.Errorf("the path finds over %d values, most of them many times; use fewer .. in it", maxFound)

// find returns nil for a value that is missing or null. size is that of the document's text.
func (p jsonPath) find(document any, size int) (any, error) {
	const anyBytes = 16
	found := []any{document}
	for _, step := range p.steps {
		next, room := []any{}, 0
		for _, in := range found {
			next = step(next, in)
			if len(next) > maxFound+size {
				return nil, errTooMany
			}
			if cap(next) > room {
				room = cap(next)
				if err := raw.CheckWork(2 * anyBytes * room); err != nil {
					return nil, err
				}
			}
		}
		found = next
	}
	switch {
	case p.many:
		return found, nil
	case len(found) == 0:
		return nil, nil
	}
	return found[0], nil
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
	if len(object) > 0 {
		for _, key := range slices.Sorted(maps.Keys(object)) {
			found = append(found, object[key])
		}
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

// spendOnJSON returns what is left of a budget after the least bytes that a value's text has, and stops counting below 0.
func spendOnJSON(v any, budget int) int {
	switch v := v.(type) {
	case string:
		budget -= len(v)
	case json.Number:
		budget -= len(v) - 1
	case []any:
		for i := 0; i < len(v) && budget >= 0; i++ {
			budget = spendOnJSON(v[i], budget)
		}
	case map[string]any:
		for key, value := range v {
			budget = spendOnJSON(value, budget-len(key)-len(`"":`))
			if budget < 0 {
				break
			}
		}
	}
	return budget - 2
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
