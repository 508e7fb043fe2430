package monitor

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/penstock-go/penstock/internal/cli/plaintext"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
	"github.com/penstock-go/penstock/sdk/secret"
)

const (
	// A client is cut off if it takes more than writeWithin for chunkBytes.
	chunkBytes  = 64 << 10
	writeWithin = 10 * time.Second
	// beatEvery keeps proxies from closing a quiet stream.
	beatEvery = 15 * time.Second
)

// writeInTime cuts off a client that does not read. Behind a wrapper that has no deadlines it cannot.
func writeInTime(w http.ResponseWriter, chunk []byte) error {
	control := http.NewResponseController(w)
	_ = control.SetWriteDeadline(time.Now().Add(writeWithin))
	defer control.SetWriteDeadline(time.Time{}) //nolint:errcheck // See above.
	_, err := w.Write(chunk)
	return errors.Join(err, control.Flush())
}

// eventStream writes server-sent events. After an error it writes nothing.
type eventStream struct {
	mu   sync.Mutex
	w    http.ResponseWriter
	text []byte
	err  error
}

func (s *eventStream) flush() {
	if s.err == nil {
		s.err = writeInTime(s.w, s.text)
	}
	s.text = s.text[:0]
}

func (s *eventStream) say(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.text = append(s.text, text...)
	s.flush()
}

func (s *eventStream) appendRows(field string, rows driver.JSONRows) error {
	s.text = append(s.text, `,"`+field+`":[`...)
	separator := ""
	for row, err := range rows {
		if err != nil || s.err != nil {
			return errors.Join(err, s.err)
		}
		start := len(s.text)
		s.text, separator = plaintext.EscapeJSON(append(append(s.text, separator...), row...), start), ","
		if len(s.text) >= chunkBytes {
			s.flush()
		}
	}
	s.text = append(s.text, ']')
	return nil
}

// send gives a whole tick as one event, so that no client sees a part of one.
func (s *eventStream) send(update driver.TableUpdate) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if update.Fresh {
		s.text = appendTick(append(s.text, "event: snapshot\ndata: {\"at\":"...), update.At())
		err = s.appendRows("rows", update.From(0))
	} else {
		s.text = appendTick(append(s.text, "event: changes\ndata: {\"at\":"...), update.At())
		err = errors.Join(s.appendRows("deleted", update.Deleted), s.appendRows("inserted", update.Inserted))
	}
	if err != nil {
		// Of an event's names the last counts, so no client takes what has been sent of it for a tick.
		s.text = append(s.text[:0], "\nevent: incomplete\n\n"...)
		return err
	}
	s.text = append(s.text, "}\n\n"...)
	s.flush()
	return s.err
}

func (v *view) serveEvents(w http.ResponseWriter, r *http.Request) {
	table := v.table(w, r.PathValue("name"))
	if table == nil {
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	if r.Method == http.MethodHead {
		return
	}
	stream := &eventStream{w: w}
	ctx, cancel := context.WithCancel(r.Context())
	var beats sync.WaitGroup
	defer beats.Wait()
	defer cancel()
	beats.Go(func() {
		for ended := v.ended.Done(); ctx.Err() == nil; {
			select {
			case <-time.After(beatEvery):
				stream.say(":\n\n")
			case <-ended:
				// A final table ends its watch by itself, once all has been sent.
				if rows, _ := table.Read(); rows[0].At() < sdk.MaxTime {
					cancel()
				}
				ended = nil
			case <-ctx.Done():
			}
		}
	})
	for update, err := range table.Watch(ctx) {
		if err == nil {
			err = stream.send(update)
		}
		if errors.Is(err, context.Canceled) {
			err = errors.New("the job has ended before the table was final")
		}
		if err != nil {
			reason, _ := json.Marshal(map[string]string{"error": secret.Redact(err.Error())})
			stream.say("event: failure\ndata: " + string(plaintext.EscapeJSON(reason, 0)) + "\n\n")
			return
		}
	}
	stream.say("event: end\ndata: {}\n\n")
}
