package expr

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/penstock-go/penstock/transforms/sql/row"
)

func likeLibrary() library {
	return library{"LIKE": {matching(`\`, compileLike)}, "SIMILAR": {matching("", compileSimilar)}}
}

type matcher func(string) bool

func matching(escape string, compile func(pattern, escape string) (matcher, error)) form {
	return form{"ss|s", func(c *call) (*Expr, error) {
		escape := escape
		if len(c.args) == 3 {
			escape = c.args[2].Value.Text()
			if length(escape) != 1 {
				return nil, fmt.Errorf("ESCAPE takes one constant character, not %v", c.args[2])
			}
		}
		compiled, err := checked(c, 1, func(pattern string) (matcher, error) { return compile(pattern, escape) })
		if err != nil {
			return nil, err
		}
		return c.total(typeBoolean, binary(func(s, pattern row.Value) (row.Value, error) {
			matches, err := compiled(pattern.Text())
			if err != nil {
				return null, err
			}
			return boolean(matches(s.Text()))
		}))
	}}
}

// compileLike needs a regular expression only for a pattern with an underscore.
func compileLike(pattern, escape string) (matcher, error) {
	var source, part strings.Builder
	var parts []string
	plain := true
	for rest := []rune(pattern); len(rest) > 0; rest = rest[1:] {
		switch r := rest[0]; {
		case string(r) == escape && len(rest) > 1 && strings.ContainsRune("%_"+escape, rest[1]):
			rest = rest[1:]
		case r == '%':
			parts = append(parts, part.String())
			part.Reset()
			source.WriteString(".*")
			continue
		case r == '_':
			plain = false
			source.WriteString(".")
			continue
		}
		part.WriteRune(rest[0])
		source.WriteString(regexp.QuoteMeta(string(rest[0])))
	}
	if !plain {
		return wholeMatcher(pattern, source.String())
	}
	last := part.String()
	if len(parts) == 0 {
		return func(s string) bool { return s == last }, nil
	}
	return func(s string) bool {
		s, found := strings.CutPrefix(s, parts[0])
		for i := 1; found && i < len(parts); i++ {
			_, s, found = strings.Cut(s, parts[i])
		}
		return found && strings.HasSuffix(s, last)
	}, nil
}

func wholeMatcher(pattern, source string) (matcher, error) {
	re, err := regexp.Compile(`(?s)^(?:` + source + `)$`)
	if err != nil {
		return nil, fmt.Errorf("the pattern %.80q: %w", pattern, err)
	}
	return re.MatchString, nil
}

var namedClass = regexp.MustCompile(`^\[:\w+:]`)

func compileSimilar(pattern, escape string) (matcher, error) {
	var source strings.Builder
	inClass := false
	for rest := pattern; rest != ""; {
		token := left(rest, 1)
		if name := namedClass.FindString(rest); inClass && name != "" {
			source.WriteString(strings.Replace(strings.ToLower(name), "whitespace", "space", 1))
			rest = rest[len(name):]
			continue
		}
		rest = rest[len(token):]
		switch {
		case token == escape && rest != "":
			source.WriteString(regexp.QuoteMeta(left(rest, 1)))
			rest = skip(rest, 1)
		case token == "%" && !inClass:
			source.WriteString(".*")
		case token == "_" && !inClass:
			source.WriteString(".")
		case token == `\` || token == "$":
			source.WriteString(`\` + token)
		default:
			inClass = token == "[" || inClass && token != "]"
			source.WriteString(token)
		}
	}
	return wholeMatcher(pattern, source.String())
}
