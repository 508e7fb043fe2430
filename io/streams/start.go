package streams

import (
	"context"
	"sync"

	"github.com/penstock-go/penstock/internal/streams/streamlog"
	"github.com/penstock-go/penstock/sdk"
)

// starts places the subscriptions of a pipeline that have one broker and one kind of start. Their tables begin
// as of one time, or else a join of two would at first see one of them empty.
type starts struct {
	patterns []string

	mu      sync.Mutex
	settled bool
	floor   sdk.Time
}

type startsKey struct {
	broker  string
	fromNow bool
}

type pipelineStarts map[startsKey]*starts

func (s Start) tablesFromNow() bool { return s.kind == startUsual || s.kind == startNow }

func (s *subscription) needsCommonStart() bool { return s.asTable && s.start.kind != startAtTime }

func startsOf(p *sdk.Pipeline, s *subscription) *starts {
	if !s.needsCommonStart() {
		return new(starts)
	}
	all, key := sdk.PerPipeline[pipelineStarts](p), startsKey{s.broker, s.start.tablesFromNow()}
	if *all == nil {
		*all = pipelineStarts{}
	}
	if (*all)[key] == nil {
		(*all)[key] = new(starts)
	}
	(*all)[key].patterns = append((*all)[key].patterns, s.name)
	return (*all)[key]
}

func (s *starts) place(ctx context.Context, conn *streamlog.Conn, name string, start Start) (at streamlog.Position, err error) {
	floor := start.at
	if start.kind != startAtTime {
		if floor, err = s.commonFloor(ctx, conn, start.tablesFromNow()); err != nil {
			return at, err
		}
	}
	log, err := conn.Lookup(ctx, name)
	switch {
	case err != nil:
		return at, err
	case log == nil && start.kind == startAtTime:
		return streamlog.Unborn(floor), nil
	case log == nil:
		return streamlog.Unborn(sdk.MinTime), nil
	case log.Table && start.kind == startAtTime:
		return log.AsOf(floor), nil
	case log.Table:
		// A table whose time lies wholly before the others' does not wait for them.
		head, err := log.Head(ctx)
		return log.AsOf(min(floor, head.Watermark)), err
	case start.kind == startNow:
		return log.End(ctx)
	case start.kind == startAtTime:
		return log.Since(ctx, floor)
	}
	return log.Since(ctx, sdk.MinTime)
}

// commonFloor returns the earliest time that all the tables still have, or the latest that all have reached.
func (s *starts) commonFloor(ctx context.Context, conn *streamlog.Conn, latest bool) (sdk.Time, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.settled {
		return s.floor, nil
	}
	kept, reached := sdk.MinTime, sdk.MaxTime
	for _, pattern := range s.patterns {
		names, err := conn.Names(ctx, pattern)
		if err != nil {
			return 0, err
		} else if len(names) == 0 {
			reached = sdk.MinTime
		}
		for _, name := range names {
			log, err := conn.Lookup(ctx, name)
			head := streamlog.Header{Watermark: sdk.MinTime}
			if err == nil && log != nil {
				if !log.Table {
					continue
				}
				kept = max(kept, log.Oldest())
				head, err = log.Head(ctx)
			}
			reached = min(reached, head.Watermark)
			if err != nil {
				return 0, err
			}
		}
	}
	s.settled, s.floor = true, kept
	if latest {
		s.floor = max(kept, reached)
	}
	return s.floor, nil
}
