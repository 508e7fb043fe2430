package graph

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/sdk/driver"
)

type scope struct {
	parent *scope
	path   string
	taken  map[string]bool
	counts map[string]int
	// kind is what the scope is counted by in its parent, or empty if it was given a name.
	kind string
	// meaning has the StateMeaning options of the scope and of those around it.
	meaning []string
	// stateful lists the unnamed scopes in this one that save something, once the graph is complete.
	stateful []string
}

func newScope(parent *scope, path string) *scope {
	return &scope{parent: parent, path: path, taken: map[string]bool{}, counts: map[string]int{}}
}

// Composite opens the scope of a transform made of several steps. The scope is named by a [Named]
// or [Kind] among opts, or else by kind. It also takes [StateMeaning], and returns the other options.
func (p *Pipeline) Composite(kind string, opts []Option) (rest []Option, leave func()) {
	name, countedAs, rest := p.claimName(kind, opts)
	outer := p.scope
	p.scope = newScope(outer, name)
	p.scope.kind, p.scope.meaning = countedAs, outer.meaning
	meanings, rest := TakeOptions[StateMeaning](rest)
	for _, text := range meanings {
		p.scope.meaning = append(slices.Clip(p.scope.meaning), string(text))
	}
	return rest, func() { p.scope = outer }
}

// claimName returns a full name that is new in the pipeline, the kind that it is counted by if any, and
// the options that do not concern it.
func (p *Pipeline) claimName(kind string, opts []Option) (_, countedAs string, _ []Option) {
	given, opts := TakeOptions[Named](opts)
	kinds, opts := TakeOptions[Kind](opts)
	if len(kinds) > 0 {
		kind = string(kinds[0])
	}
	s := p.scope
	name := kind
	if len(given) > 0 {
		name = string(given[0])
		if name == "" || strings.ContainsAny(name, "/#") {
			p.Errorf("the name %q must not be empty or hold / or #", name)
		} else if s.taken[name] {
			p.Errorf("the name %q is taken in this scope; state and metrics need each step to have its own", name)
		}
	} else {
		countedAs = kind
		s.counts[kind]++
		if n := s.counts[kind]; n > 1 || s.taken[kind] {
			s.counts[kind] = max(n, 2)
			name = fmt.Sprintf("%s#%d", kind, s.counts[kind])
		}
	}
	s.taken[name] = true
	if s.path != "" {
		name = s.path + "/" + name
	}
	return name, countedAs, opts
}

// describeSiblings sets [driver.Step.Siblings].
func (p *Pipeline) describeSiblings() {
	listed := map[*scope]bool{}
	for i, step := range p.graph.Steps {
		for s := p.stepScopes[i]; s.parent != nil && step.Kind != driver.ParDo && step.Kind != driver.Flatten; s = s.parent {
			if s.kind != "" && !listed[s] {
				listed[s], s.parent.stateful = true, append(s.parent.stateful, s.kind)
			}
		}
	}
	digests := map[*scope]uint32{}
	for i, step := range p.graph.Steps {
		for s := p.stepScopes[i]; s.parent != nil; s = s.parent {
			count := s.parent.counts[s.kind]
			if s.kind == "" || count < 2 {
				continue
			}
			if digests[s.parent] == 0 {
				digests[s.parent] = crc32.ChecksumIEEE([]byte(strings.Join(s.parent.stateful, "/")))
			}
			step.Siblings += fmt.Sprintf("%d:%08x;", count, digests[s.parent])
		}
	}
}
