package streamlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/penstock-go/penstock/internal/remote/backoff"
)

// DefaultAge is the retention of a stream that has been given none.
const DefaultAge = 7 * 24 * time.Hour

// Claim makes the caller the one publisher of a stream, unless a living one has another token. The stream's
// retention stays as it is where the given one is zero.
func (c *Conn) Claim(ctx context.Context, name, token string, table bool, retention Retention) (*Publisher, error) {
	if err := c.Announce(token); err != nil {
		return nil, err
	}
	p := &Publisher{Log: Log{Name: name, conn: c}, SnapshotAfter: snapshotAfter}
	if err := p.awaitVacancy(ctx, token); err != nil {
		return nil, err
	}
	if _, err := c.js.Stream(ctx, logName(name)); errors.Is(err, jetstream.ErrStreamNotFound) {
		p.Entry = Entry{} // A deletion may have been cut short.
	} else if err != nil {
		return nil, c.Failure(err, "looking up the stream %q", name)
	}
	if p.Life != "" && p.Table != table {
		return nil, fmt.Errorf("%q holds %s, and cannot take %s; delete it, or use another name", name, kindOf(p.Table), kindOf(table))
	}
	p.Table, p.Publisher, p.Token = table, Self(), token
	former := p.Retention.Bytes
	p.Retention = Retention{cmp.Or(retention.Age, p.Retention.Age, DefaultAge), cmp.Or(retention.Bytes, former)}
	if err := p.save(ctx); err != nil {
		return nil, err
	}
	err := p.open(ctx)
	if retention.Bytes > former && errors.Is(err, errNoRoom) {
		p.Retention.Bytes = former // The next publisher would inherit the refused size.
		return nil, cmp.Or(p.save(ctx), fmt.Errorf("the broker has no room to reserve %d bytes for the stream %q; give the stream a "+
			"smaller retention in bytes, or the broker more disk", retention.Bytes, name))
	}
	return p, err
}

// errNoRoom is JetStream's "insufficient storage resources available". It reserves all of a stream's limit at once.
var errNoRoom = &jetstream.APIError{ErrorCode: 10047}

func kindOf(table bool) string {
	if table {
		return "a table's changes"
	}
	return "a stream's records"
}

// awaitVacancy gives a publisher that is shutting down a moment to go.
func (p *Publisher) awaitVacancy(ctx context.Context, token string) (err error) {
	const tries, apart = 20, 100 * time.Millisecond
	for range tries {
		p.Entry, p.revision, err = Get[Entry](ctx, p.conn, entryKey(p.Name))
		if err != nil || p.revision == 0 || p.Token == token {
			return err
		}
		if alive, err := p.conn.Alive(ctx, p.Token); err != nil || !alive {
			return err
		}
		if err := backoff.Sleep(ctx, apart); err != nil {
			return err
		}
	}
	return fmt.Errorf("the stream %q is being published by %s, and has one publisher at a time", p.Name, p.Publisher)
}

func (p *Publisher) open(ctx context.Context) (err error) {
	config := jetstream.StreamConfig{Name: logName(p.Name), Subjects: []string{subject(p.Name)}, Replicas: p.conn.replicas}
	if existing, err := p.conn.js.Stream(ctx, config.Name); err == nil {
		config = existing.CachedInfo().Config // Keep what an operator has set.
	}
	// A table is trimmed by its publisher, at snapshots.
	if !p.Table {
		config.MaxAge, config.MaxBytes = p.Retention.Age, cmp.Or(p.Retention.Bytes, -1)
		config.Duplicates = time.Second // It is not used, and must not exceed the age.
	}
	if p.stream, err = p.conn.js.CreateOrUpdateStream(ctx, config); err != nil {
		return p.conn.Failure(err, "setting up the stream %q", p.Name)
	}
	if p.head, err = p.Head(ctx); err != nil {
		return err
	}
	p.next, p.fenced, p.mark = p.State().LastSeq+1, p.Life == "", p.Turn.After
	p.unfinished = p.next < p.Turn.End
	if p.unfinished {
		p.mark = p.Turn.Before
	}
	return nil
}

func (p *Publisher) save(ctx context.Context) (err error) {
	p.revision, err = Put(ctx, p.conn, entryKey(p.Name), p.Entry, p.revision)
	return err
}
