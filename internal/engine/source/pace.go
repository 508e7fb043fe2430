package source

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/internal/remote/backoff"
)

// pacer keeps the readers of a stream to a number of records a second between them.
type pacer struct {
	perSecond float64
	began     time.Time
	taken     atomic.Int64
}

// wait returns once a record is due, with how many are, up to most. They count as taken.
func (p *pacer) wait(ctx context.Context, most int) (int, error) {
	next := float64(p.taken.Add(1) - 1)
	for {
		early := next/p.perSecond - time.Since(p.began).Seconds()
		if early <= 0 {
			break
		}
		if err := backoff.Sleep(ctx, time.Duration(min(early, time.Hour.Seconds())*float64(time.Second))); err != nil {
			return 0, err
		}
	}
	more := int(min(max(time.Since(p.began).Seconds()*p.perSecond-float64(p.taken.Load()-1), 0), float64(most-1)))
	p.taken.Add(int64(more))
	return 1 + more, nil
}
