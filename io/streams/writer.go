package streams

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/penstock-go/penstock/internal/streams/streamlog"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
)

// writer publishes turns to a stream, which it claims for the turns' job.
//
// A runner may move the task to another worker and back, and leaves the old worker running. So each claim has a
// token of its own that starts with the job's name. A writer takes the stream at once from another claim of its
// job, and checks before each turn that the catalog still has its own token.
type writer struct {
	broker, name string
	// id takes the place of the job's name where there is no pipeline.
	id     string
	schema streamlog.Schema
	limit  retention

	mu sync.Mutex
	// session is nil before the first turn and after a failure.
	*session
}

// session is one claim on a stream.
type session struct {
	job, token string
	conn       *streamlog.Conn
	publisher  *streamlog.Publisher
	// disown keeps the end of the run from closing conn.
	disown func() bool
	// declared says that the stream's schema covers the writer's.
	declared bool
	// inherited says that the claim before was of the same job, and reached is the watermark that it has left.
	inherited bool
	reached   sdk.Time
}

func newWriter(broker, name string, schema streamlog.Schema, limit retention) *writer {
	return &writer{broker: broker, name: name, id: driver.NewRunID(), schema: schema, limit: limit}
}

// entryKey is where the catalog has the stream, as docs/stream-format.md lays down.
func (w *writer) entryKey() string { return "streams." + w.name }

func (w *writer) entry(ctx context.Context) (_ streamlog.Entry, revision uint64, _ error) {
	return streamlog.Get[streamlog.Entry](ctx, w.conn, w.entryKey())
}

// tokenSeparator follows the job's name in a token.
const tokenSeparator = "_"

func (s *session) sharesJob(token string) bool { return strings.HasPrefix(token, s.job+tokenSeparator) }

// claim makes sure of a session that holds the stream for a job. A new session's connection lasts as long as ctx.
func (w *writer) claim(ctx context.Context, job string) error {
	if w.session != nil && w.job == job && w.confirm(ctx) == nil {
		return nil
	}
	w.release()
	conn, err := streamlog.Dial(ctx, w.broker)
	if err != nil {
		return err
	}
	w.session = &session{job: job, token: job + tokenSeparator + driver.NewRunID(), conn: conn, disown: context.AfterFunc(ctx, conn.Close)}
	if err = w.begin(ctx); err != nil {
		w.release()
	}
	return err
}

func (w *writer) begin(ctx context.Context) (err error) {
	if err := w.inherit(ctx); err != nil {
		return err
	}
	if w.publisher, err = w.conn.Claim(ctx, w.name, w.token, w.schema.Table, streamlog.Retention(w.limit)); err != nil {
		// Another worker of the job may have come in between, and the next try takes over from that one.
		if entry, _, _ := w.entry(ctx); entry.Token != w.token && w.sharesJob(entry.Token) {
			return sdk.Transient(err)
		}
		return err
	}
	head, err := w.publisher.Head(ctx)
	if err != nil {
		return err
	}
	w.reached = head.Watermark
	// The claim reads the log's end after it has written the catalog. Had a successor appended in between, this
	// session's frames would pass the check of their numbers, and take the places of the successor's.
	return w.confirm(ctx)
}

// inherit puts the session's token in the place of another of its job, so that the claim does not wait for that one to go.
func (w *writer) inherit(ctx context.Context) error {
	entry, revision, err := w.entry(ctx)
	if err != nil || !w.sharesJob(entry.Token) {
		return err
	}
	// Another job must not find a token that does not answer yet.
	if err := w.conn.Announce(w.token); err != nil {
		return err
	}
	entry.Token, w.inherited = w.token, true
	_, err = streamlog.Put(ctx, w.conn, w.entryKey(), entry, revision)
	return err
}

// confirm fails if the stream has been claimed since, after which all that the session knows of the log is stale.
func (w *writer) confirm(ctx context.Context) error {
	entry, _, err := w.entry(ctx)
	if err == nil && entry.Token != w.token {
		return sdk.Transient(fmt.Errorf("the stream %q has been taken over by %s", w.name, entry.Publisher))
	}
	return err
}

func (w *writer) release() {
	if w.session != nil {
		w.disown()
		w.conn.Close()
	}
	w.session = nil
}

// hasPassed reports whether a turn only repeats progress that the job has published. The stored mark may lack such a
// turn, and its frame would then land amid those of a later turn that was cut short, or reopen a finished stream.
func (s *session) hasPassed(turn streamlog.Turn) bool {
	log := &s.publisher.Log
	begun := log.Life != "" && (!log.Table || log.Life == turn.Job)
	return s.inherited && begun && len(turn.Records) == 0 && turn.Until <= s.reached
}

func (w *writer) write(ctx context.Context, turn streamlog.Turn) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.claim(ctx, cmp.Or(turn.Job, w.id)); err != nil || w.hasPassed(turn) {
		return err
	}
	if !w.declared || turn.First {
		schema, err := evolve(&w.publisher.Log, w.schema, turn.Job)
		if err != nil {
			w.release()
			return err
		}
		turn.Schema = &schema
	}
	err := w.publisher.Write(ctx, turn)
	if err != nil {
		w.release()
	} else if turn.Schema != nil {
		// A turn that had been written already has declared nothing.
		w.declared = w.publisher.Has(*turn.Schema)
	}
	return err
}
