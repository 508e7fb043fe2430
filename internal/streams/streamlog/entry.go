package streamlog

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// Schema describes a stream's records.
type Schema struct {
	// Table says that they are the changes of a table.
	Table   bool
	Columns []row.Column
	// Inferred says that columns have been guessed from JSON, in which a time is a string and an integer has no width.
	Inferred bool
}

// Has reports whether the entry's schema is s.
func (e *Entry) Has(s Schema) bool {
	return e.Table == s.Table && e.Inferred == s.Inferred && row.StructOf(e.Columns...).String() == row.StructOf(s.Columns...).String()
}

// Retention limits what a log keeps. Bytes is 0 for no limit.
type Retention struct {
	Age   time.Duration
	Bytes int64
}

// Entry is what the catalog holds of a stream.
type Entry struct {
	// Life is new whenever the log starts over. It is empty until the first turn.
	Life string
	Schema
	// SchemaRevision rises with each change of the schema.
	SchemaRevision uint64
	Retention      Retention
	// Publisher is the last to have claimed the stream, and Token what it has announced.
	Publisher, Token string
	// Turn is the last that has been begun, and Records the number of all records once that is written.
	Turn    intent
	Records int64
	// Snapshots are the places where a table can be read from, oldest first. The first in a life is empty.
	Snapshots []snapshot
}

// intent is stored before a turn's frames, since retention may remove those while the publisher is down.
type intent struct {
	// Before and After are the marks without the turn and with it.
	Before, After string
	// The frames are numbered from First up to End, which is not one of them.
	First, End uint64
}

type snapshot struct {
	First, End uint64
	Watermark  sdk.Time
	Records    int64
	Taken      time.Time
	// Bytes is the size of the snapshot, and Changes that of the frames between it and the next.
	Bytes, Changes int64
}

var validName = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)

const maxName = 200

// CheckName refuses what cannot name a stream, a task or a node.
func CheckName(name string) error {
	if len(name) > maxName || !validName.MatchString(name) {
		return fmt.Errorf("%.60q is no valid name, which has up to %d of the characters A-Z, a-z, 0-9, _ and -, and single dots between them", name, maxName)
	}
	return nil
}

// IsPattern reports whether name has a star, which stands for any characters.
func IsPattern(name string) bool { return strings.Contains(name, "*") }

// CheckPattern is [CheckName] for a name that may have stars.
func CheckPattern(pattern string) error {
	if CheckName(strings.ReplaceAll(pattern, "*", "x")) == nil {
		return nil
	}
	return CheckName(pattern)
}

const logPrefix = "penstock~"

func entryKey(name string) string { return "streams." + name }
func subject(name string) string  { return "penstock.log." + name }

// logName has no dots, which JetStream does not allow.
func logName(name string) string { return logPrefix + strings.ReplaceAll(name, ".", "~") }

// Names returns the streams that a pattern matches, in order.
func (c *Conn) Names(ctx context.Context, pattern string) (names []string, err error) {
	logs := c.js.StreamNames(ctx, jetstream.WithStreamListSubject(subject(">")))
	for log := range logs.Name() {
		name := strings.ReplaceAll(strings.TrimPrefix(log, logPrefix), "~", ".")
		if matches, _ := path.Match(pattern, name); matches {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, c.Failure(logs.Err(), "listing the streams")
}

// Log is a stream as it was when it was looked up.
type Log struct {
	Entry
	Name string

	conn   *Conn
	stream jetstream.Stream
}

// Lookup returns nil if nothing has been published under the name.
func (c *Conn) Lookup(ctx context.Context, name string) (*Log, error) {
	entry, _, err := Get[Entry](ctx, c, entryKey(name))
	if err != nil || entry.Life == "" {
		return nil, err
	}
	stream, err := c.js.Stream(ctx, logName(name))
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, c.Failure(err, "looking up the stream %q", name)
	}
	return &Log{entry, name, c, stream}, nil
}

// State returns the log's extent.
func (l *Log) State() jetstream.StreamState { return l.stream.CachedInfo().State }

// frameAt returns nil if the frame is not kept.
func (l *Log) frameAt(ctx context.Context, number uint64) (*Frame, error) {
	if number == 0 {
		return nil, nil
	}
	message, err := l.stream.GetMsg(ctx, number)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, l.conn.Failure(err, "reading the stream %q", l.Name)
	}
	return l.parse(number, message.Data)
}

func (l *Log) parse(number uint64, data []byte) (*Frame, error) {
	frame, err := parseFrame(data)
	if err != nil {
		return nil, fmt.Errorf("message %d of the stream %q: %w", number, l.Name, err)
	}
	frame.number = number
	return frame, nil
}

// Head returns what the last frame says, or else what the catalog knows.
func (l *Log) Head(ctx context.Context) (Header, error) {
	frame, err := l.frameAt(ctx, l.State().LastSeq)
	if frame == nil || frame.life != l.Life {
		return Header{Offset: l.Records, Watermark: sdk.MinTime}, err
	}
	head := frame.Header
	head.Offset = frame.end()
	return head, nil
}

// Subscriber is one that reads a stream, or did until half a minute ago.
type Subscriber struct {
	Name string
	// Unread counts frames.
	Unread uint64
}

// Subscribers lists them.
func (l *Log) Subscribers(ctx context.Context) (all []Subscriber, err error) {
	consumers := l.stream.ListConsumers(ctx)
	for info := range consumers.Info() {
		all = append(all, Subscriber{info.Config.Description, info.NumPending})
	}
	return all, l.conn.Failure(consumers.Err(), "listing the subscribers of %q", l.Name)
}

// Delete removes a stream's records and its entry.
func (c *Conn) Delete(ctx context.Context, name string) error {
	if err := c.js.DeleteStream(ctx, logName(name)); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return c.Failure(err, "deleting the stream %q", name)
	}
	return c.Failure(c.Catalog.Delete(ctx, entryKey(name)), "deleting the stream %q", name)
}
