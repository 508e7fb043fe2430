package expr

import (
	"regexp"
	"regexp/syntax"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/penstock-go/penstock/internal/sql/raw"
)

// Package regexp finds each match in linear time, but starts afresh for the next, so that finding all those of `a*b|a` reads the
// rest of the text each time. A search here backtracks through the same program. It remembers the choices that have led
// nowhere from one match to the next, and so makes each choice at most once for each place in the text.

// pattern is a regular expression that can also find all its matches in linear time.
type pattern struct {
	*regexp.Regexp
	prog *syntax.Prog
	// prefix starts every match.
	prefix string
	// choices numbers the instructions that branch, and width is the bytes that a bit for each takes.
	choices []int
	width   int
	// empty is the match of the empty text, if that is also a match anywhere else.
	empty []int
}

func newPattern(source string) (*pattern, error) {
	re, err := regexp.Compile(source)
	if err != nil {
		return nil, err
	}
	p := &pattern{Regexp: re}
	tree, err := syntax.Parse(source, syntax.Perl)
	if err == nil {
		p.prog, err = syntax.Compile(tree.Simplify())
	}
	if err != nil {
		return nil, err
	}
	p.prefix, _ = p.prog.Prefix()
	count := 0
	for _, inst := range p.prog.Inst {
		p.choices = append(p.choices, count)
		if inst.Op == syntax.InstAlt || inst.Op == syntax.InstAltMatch {
			count++
		}
	}
	p.width = (count + 7) / 8
	if !strings.ContainsAny(strings.ReplaceAll(source, "[^", ""), "^$") {
		p.empty = re.FindStringSubmatchIndex("")
	}
	return p, nil
}

// An extent is the place of a match or a group in a text. It starts at -1 for a group that took no part.
type extent struct{ start, end int }

// all calls visit with the matches that regexp's FindAll finds, and one group of each, until it reports false.
func (p *pattern) all(text string, group int, visit func(match, group extent) bool) error {
	s := searches.Get().(*search)
	*s = search{pattern: p, text: text, slot: uint32(2 * group), tried: s.tried[:0], stack: s.stack[:0]}
	defer s.release()
	for from, lastEnd := 0, -1; from <= len(text); {
		match, found := s.next(from)
		if !found {
			break
		}
		if group == 0 {
			s.group = [2]int{match.start, match.end}
		}
		if (match.end > from || match.start != lastEnd) && !visit(match, extent{s.group[0], s.group[1]}) {
			break
		}
		if match.end == from {
			from += s.widthAt(from)
		} else {
			from = match.end
		}
		lastEnd = match.end
	}
	return s.err
}

// allAsInJava also has the empty match right after another, which Java counts and Go does not.
func (p *pattern) allAsInJava(text string, group int, visit func(match, group extent) bool) error {
	if p.empty == nil {
		return p.all(text, group, visit)
	}
	// after is the end of the last match, unless that was empty.
	after, more := -1, true
	visitEmpty := func() bool {
		if p.empty[2*group] < 0 {
			return visit(extent{after, after}, extent{-1, -1})
		}
		return visit(extent{after, after}, extent{after, after})
	}
	err := p.all(text, group, func(match, group extent) bool {
		more = (after < 0 || after == match.start || visitEmpty()) && visit(match, group)
		after = -1
		if match.end > match.start {
			after = match.end
		}
		return more
	})
	if more && after >= 0 {
		visitEmpty()
	}
	return err
}

// search is the state of one pass over a text.
type search struct {
	*pattern
	text string
	// slot is the program's number for the start of the wanted group.
	slot  uint32
	group [2]int
	// tried has the bits of the choices that have been made at each place from base on.
	tried []byte
	base  int
	stack []fallback
	err   error
}

// A fallback is where to go on if a choice fails: at an instruction, and at each place from at+more down to at. For an
// instruction that captures, at is the group's bound to put back.
type fallback struct {
	pc       uint32
	restores bool
	at, more int
}

const fallbackBytes = 24

var searches = sync.Pool{New: func() any { return new(search) }}

func (s *search) release() {
	if cap(s.tried)+fallbackBytes*cap(s.stack) < 1<<16 {
		s.pattern, s.text = nil, ""
		searches.Put(s)
	}
}

func (s *search) widthAt(at int) int {
	_, width := utf8.DecodeRuneInString(s.text[at:])
	return max(width, 1)
}

// next finds the first match from a place on.
func (s *search) next(from int) (match extent, found bool) {
	for start := from; start <= len(s.text) && s.err == nil; start += s.widthAt(start) {
		if s.prefix != "" {
			skipped := strings.Index(s.text[start:], s.prefix)
			if skipped < 0 {
				break
			}
			start += skipped
		}
		if passed := (start - s.base) * s.width; 2*passed >= len(s.tried) {
			s.tried, s.base = s.tried[:copy(s.tried, s.tried[min(passed, len(s.tried)):])], start
		}
		if end, ok := s.matchAt(start); ok {
			// The choices at the end of a match have not failed, and the next may start there.
			clear(s.triedAt(end))
			return extent{start, end}, s.err == nil
		}
	}
	return extent{}, false
}

func (s *search) triedAt(at int) []byte {
	end := (at - s.base + 1) * s.width
	if end > cap(s.tried) && s.err == nil {
		s.err = raw.CheckWork(2 * end)
	}
	if end > len(s.tried) {
		s.tried = append(s.tried, make([]byte, end-len(s.tried))...)
	}
	return s.tried[end-s.width : end]
}

func (s *search) push(f fallback) {
	if last := len(s.stack) - 1; last >= 0 && !f.restores {
		// A loop over characters leaves one at each place.
		if top := &s.stack[last]; top.pc == f.pc && !top.restores && top.at+top.more+1 == f.at {
			top.more++
			return
		}
	}
	if len(s.stack) == cap(s.stack) && s.err == nil {
		s.err = raw.CheckWork(2 * fallbackBytes * len(s.stack))
	}
	s.stack = append(s.stack, f)
}

// matchAt returns the end of the match that starts at a place.
func (s *search) matchAt(start int) (end int, ok bool) {
	s.group, s.stack = [2]int{-1, -1}, s.stack[:0]
	for pc, at := uint32(s.prog.Start), start; ; {
		if end, ok = s.run(pc, at); ok || s.err != nil {
			return end, ok
		}
		for resumed := false; !resumed; {
			if len(s.stack) == 0 {
				return 0, false
			}
			top := &s.stack[len(s.stack)-1]
			pc, at, resumed = top.pc, top.at+top.more, !top.restores
			if top.restores {
				s.group[s.prog.Inst[pc].Arg-s.slot] = at
			}
			top.more--
			if top.more < 0 {
				s.stack = s.stack[:len(s.stack)-1]
			}
		}
	}
}

// run follows the preferred branches until it fails or has a match.
func (s *search) run(pc uint32, at int) (end int, ok bool) {
	for {
		inst := &s.prog.Inst[pc]
		switch inst.Op {
		case syntax.InstMatch:
			return at, true
		case syntax.InstFail:
			return 0, false
		case syntax.InstAlt, syntax.InstAltMatch:
			bits, bit := &s.triedAt(at)[s.choices[pc]/8], byte(1)<<(s.choices[pc]%8)
			if *bits&bit != 0 || s.err != nil {
				return 0, false
			}
			*bits |= bit
			s.push(fallback{pc: inst.Arg, at: at})
		case syntax.InstCapture:
			if bound := inst.Arg - s.slot; bound < 2 {
				s.push(fallback{pc: pc, restores: true, at: s.group[bound]})
				s.group[bound] = at
			}
		case syntax.InstEmptyWidth:
			if !inst.MatchEmptyWidth(runeOrEnd(utf8.DecodeLastRuneInString(s.text[:at])), runeOrEnd(utf8.DecodeRuneInString(s.text[at:]))) {
				return 0, false
			}
		case syntax.InstNop:
		default:
			r, width := utf8.DecodeRuneInString(s.text[at:])
			if width == 0 || !inst.MatchRune(r) {
				return 0, false
			}
			at += width
		}
		pc = inst.Out
	}
}

func runeOrEnd(r rune, width int) rune {
	if width == 0 {
		return -1
	}
	return r
}
