package dataflow

import (
	"encoding/json"

	"github.com/penstock-go/penstock/internal/memo"
)

// notesKey is the name under which a streaming job's description has the notes of its build.
const notesKey = "build_notes"

// pastOf returns what the options that a running job shows say of its build. Dataflow does not tell which steps have state. So a job of
// a release that left no notes is taken to have every step that is asked about, and so are all the jobs that update it in turn.
func pastOf(shown map[string]string) (past memo.Past) {
	if json.Unmarshal([]byte(shown[notesKey]), &past.Notes) != nil {
		past.Saved = func(string) bool { return true }
	}
	return past
}

// notesRecord returns the value of the option that [pastOf] reads.
func notesRecord(past memo.Past, notes map[string]string) string {
	if past.Saved != nil {
		return ""
	}
	text, _ := json.Marshal(notes) // Strings cannot fail to marshal.
	return string(text)
}
