// Package memo lets a build function make the same choices as an earlier build of the same job.
//
// A transform whose steps depend on more than the program, as SQL's do on the sizes of files, takes that from a note. A runner
// keeps the notes with the job's state and sends them to its workers, so that each later build has the same steps. It
// also tells which steps that state has, for the choices of which an earlier release has left no note.
package memo

import (
	"strings"

	"github.com/penstock-go/penstock/sdk"
)

// Past is what is known of the earlier builds of a job.
type Past struct {
	Notes map[string]string
	// Saved reports whether the state that the job resumes from has a step within a scope. It is nil if there is no state.
	Saved func(scope string) bool
	// Forgets says that the job's state is saved without its notes, and can hold no side input.
	Forgets bool
}

// Memo is for one build. Its zero value knows of no earlier one.
type Memo struct {
	// Recall, if set, is called when the past is first asked for, which most builds never do.
	Recall func() Past
	// Notes are those that the build has used.
	Notes map[string]string

	past Past
}

type attached struct{ memo *Memo }

// Attach returns build with m as its pipeline's memo.
func (m *Memo) Attach(build func(*sdk.Pipeline)) func(*sdk.Pipeline) {
	return func(p *sdk.Pipeline) {
		sdk.PerPipeline[attached](p).memo = m
		build(p)
	}
}

// Of returns the memo of a pipeline.
func Of(p *sdk.Pipeline) *Memo {
	a := sdk.PerPipeline[attached](p)
	if a.memo == nil {
		a.memo = new(Memo)
	}
	return a.memo
}

func (m *Memo) recall() *Past {
	if m.Recall != nil {
		m.past, m.Recall = m.Recall(), nil
	}
	return &m.past
}

// Note returns the note under a key. If no build has made it yet, it is what find returns.
func (m *Memo) Note(key string, find func() string) string {
	if note, ok := m.Notes[key]; ok {
		return note
	}
	note, ok := m.recall().Notes[key]
	if !ok {
		note = find()
	}
	if m.Notes == nil {
		m.Notes = map[string]string{}
	}
	m.Notes[key] = note
	return note
}

// Saved reports whether the job resumes from state that has a step within a scope. Workers are not told, so the answer belongs in a note.
func (m *Memo) Saved(scope string) bool {
	saved := m.recall().Saved
	return saved != nil && saved(scope)
}

// Forgets returns [Past.Forgets]. The answer belongs in a note too.
func (m *Memo) Forgets() bool { return m.recall().Forgets }

// Within returns the [Past.Saved] of state that has the named steps. A scope's name may have a count after it, as in "Join (2)".
func Within(steps []string) func(scope string) bool {
	scopes := map[string]bool{}
	for _, step := range steps {
		for scope := range strings.SplitSeq(step, "/") {
			scopes[scope] = true
			if count := strings.LastIndex(scope, " ("); count >= 0 && strings.HasSuffix(scope, ")") {
				scopes[scope[:count]] = true
			}
		}
	}
	return func(scope string) bool { return scopes[scope] }
}
