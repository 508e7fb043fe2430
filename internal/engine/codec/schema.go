package codec

import (
	"fmt"
	"strings"
)

// A schema accumulates the text of [Type.Schema].
type schema struct {
	strings.Builder
	labels map[*recursion]int
}

func (s *schema) describe(c *codec) {
	if r := c.recursion; r != nil {
		if label, ok := s.labels[r]; ok {
			fmt.Fprintf(&s.Builder, "#%d", label)
			return
		}
		s.labels[r] = len(s.labels) + 1
		fmt.Fprintf(&s.Builder, "#%d=", s.labels[r])
		c = r.target
	}
	c.describe(s)
}

// described returns a describe function that writes text and then each part.
func described(text string, parts ...*codec) func(*schema) {
	return func(s *schema) {
		s.WriteString(text)
		for _, part := range parts {
			s.describe(part)
		}
	}
}
