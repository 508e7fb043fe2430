package streams

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/penstock-go/penstock/internal/streams/streamlog"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// ErrNotFound is wrapped by the error for a name that nothing has been published under.
var ErrNotFound = errors.New("there is no such stream")

// Info is what the catalog knows of a stream.
type Info struct {
	Name string
	// Table says that it holds the changes of a table.
	Table   bool
	Columns []row.Column
	// Records counts all that have been published, and Bytes is the size of those that are kept.
	Records, Bytes int64
	// Watermark is sdk.MinTime if there is none yet.
	Watermark sdk.Time
	// RetentionBytes is 0 for no limit.
	RetentionAge   time.Duration
	RetentionBytes int64
	// Publisher is the last process to have published. It may be Running, or have Finished its input, or neither.
	Publisher         string
	Running, Finished bool
	// Subscribers has one that has crashed for up to half a minute more.
	Subscribers []Subscriber
}

// Subscriber is a process that reads a stream.
type Subscriber struct {
	Name string
	// Unread counts the messages, of one or more records or a watermark, that the broker has yet to send it.
	Unread uint64
}

// List describes the streams that a pattern matches, in order of name. "*" matches all.
func List(ctx context.Context, broker, pattern string) (all []Info, err error) {
	if err := streamlog.CheckPattern(pattern); err != nil {
		return nil, err
	}
	conn, err := streamlog.Dial(ctx, broker)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	names, err := conn.Names(ctx, pattern)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if info, err := describe(ctx, conn, name); err == nil {
			all = append(all, info)
		} else if !errors.Is(err, ErrNotFound) {
			return nil, err
		}
	}
	return all, nil
}

// Describe is [List] for one stream.
func Describe(ctx context.Context, broker, name string) (Info, error) {
	conn, err := dialFor(ctx, broker, name)
	if err != nil {
		return Info{}, err
	}
	defer conn.Close()
	return describe(ctx, conn, name)
}

func dialFor(ctx context.Context, broker, name string) (*streamlog.Conn, error) {
	if err := streamlog.CheckName(name); err != nil {
		return nil, err
	}
	return streamlog.Dial(ctx, broker)
}

func describe(ctx context.Context, conn *streamlog.Conn, name string) (info Info, err error) {
	log, err := conn.Lookup(ctx, name)
	if err != nil {
		return info, err
	} else if log == nil {
		return info, fmt.Errorf("%q: %w", name, ErrNotFound)
	}
	head, headErr := log.Head(ctx)
	running, aliveErr := conn.Alive(ctx, log.Token)
	subscribers, listErr := log.Subscribers(ctx)
	info = Info{
		Name: name, Table: log.Table, Columns: log.Columns, Records: head.Offset, Bytes: int64(log.State().Bytes), Watermark: head.Watermark,
		RetentionAge: log.Retention.Age, RetentionBytes: log.Retention.Bytes, Publisher: log.Publisher, Running: running, Finished: head.Finished(),
	}
	for _, s := range subscribers {
		info.Subscribers = append(info.Subscribers, Subscriber(s))
	}
	return info, errors.Join(headErr, aliveErr, listErr)
}

// Delete removes a stream with all its records, and so fails its subscribers. It refuses while the publisher runs.
func Delete(ctx context.Context, broker, name string) error {
	conn, err := dialFor(ctx, broker, name)
	if err != nil {
		return err
	}
	defer conn.Close()
	info, err := describe(ctx, conn, name)
	if err == nil && info.Running {
		err = fmt.Errorf("the stream %q is being published by %s; stop that first", name, info.Publisher)
	}
	if err != nil {
		return err
	}
	return conn.Delete(ctx, name)
}
