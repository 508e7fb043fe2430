package lower

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"sync"

	"github.com/penstock-go/penstock/sdk/driver"
	"github.com/penstock-go/penstock/sdk/secret"
)

// An engine passes on a worker's error as text among its own. This marks ours, in letters that nothing escapes.
var failureMark = regexp.MustCompile(`\[penstock-failure:([\w-]+)\]`)

const (
	// maxCauseBytes keeps a failure within what engines carry in one message.
	maxCauseBytes = 8 << 10
	// keptFailures bounds the errors that a launcher remembers while the engine retries.
	keptFailures = 64
)

type failureNote struct {
	// Serial finds the error itself, if the worker runs in the launcher.
	Serial      int
	Step, Place string
	Cause       string
}

// failureLog holds the last errors of the workers in the launcher's process.
type failureLog struct {
	mu     sync.Mutex
	count  int
	recent [keptFailures]error
}

// add returns a serial that is not 0.
func (l *failureLog) add(err error) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.count++
	l.recent[l.count%keptFailures] = err
	return l.count
}

func (l *failureLog) find(serial int) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if serial <= max(0, l.count-keptFailures) || serial > l.count {
		return nil
	}
	return l.recent[serial%keptFailures]
}

// report returns the error to give Beam for a failure.
func (h *Host) report(err error) error {
	note := failureNote{Cause: err.Error()}
	if step, ok := errors.AsType[*driver.StepError](err); ok {
		note = failureNote{Step: step.Step, Place: step.Place, Cause: step.Err.Error()}
	}
	// The engine writes the cause to its own log.
	note.Cause = secret.Redact(note.Cause)
	if len(note.Cause) > maxCauseBytes {
		note.Cause = note.Cause[:maxCauseBytes] + "..."
	}
	if h.failures != nil {
		note.Serial = h.failures.add(err)
	}
	encoded, _ := json.Marshal(note) // strings and a number always encode
	return fmt.Errorf("[penstock-failure:%s] %w", base64.RawURLEncoding.EncodeToString(encoded), note.err())
}

func (n *failureNote) err() error {
	if n.Step == "" {
		return errors.New(n.Cause)
	}
	return &driver.StepError{Step: n.Step, Place: n.Place, Err: errors.New(n.Cause)}
}

// Failure returns the worker's failure that a text from the engine tells of, or nil if it tells of none.
func (j *Job) Failure(text string) error {
	match := failureMark.FindStringSubmatch(text)
	if match == nil {
		return nil
	}
	var note failureNote
	if encoded, err := base64.RawURLEncoding.DecodeString(match[1]); err != nil || json.Unmarshal(encoded, &note) != nil {
		return nil
	}
	if original := j.failures.find(note.Serial); original != nil {
		return original
	}
	return note.err()
}
