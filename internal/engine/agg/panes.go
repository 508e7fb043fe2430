package agg

import (
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/state"
	"github.com/penstock-go/penstock/internal/engine/windowing"
	"github.com/penstock-go/penstock/sdk/driver"
)

// The tags of a pane's timers.
const (
	passTag = iota
	expireTag
)

// firePanes keeps a pane for each key and window.
func firePanes(accs graph.Collection, rules firing, opts []graph.Option) graph.Collection {
	if !rules.Ordered {
		// A late row waits only for the pane on time, since the watermark of a quiet stream may never pass its due time.
		opts = append(opts, state.HoldUntil(func(_ driver.Time, w driver.Window) driver.Time { return windowing.LastOnTime(w) }))
	}
	return state.Keyed(accs, rules.saved.Type(), rules.out, opts, func(ctx *op.Context, key *state.Store) (state.Fn, error) {
		task := panes{rules.inTask(ctx, key)}
		return state.Fn{Process: task.process, OnTimer: task.onTimer}, nil
	})
}

// panes fires windows that do not merge, in one task.
type panes struct{ *firing }

func (f panes) process(acc mem.Pointer) error {
	window, due := f.ctx.Window(), f.ctx.Due()
	end := windowing.LastOnTime(window)
	// A late row must not get into the pane on time just because it has overtaken the watermark.
	late := due > end
	if late && f.key.Hold() {
		return nil
	}
	p := f.paneAt(f.key.State(), window, due)
	if late {
		f.passFirst(p)
	}
	if p.fresh() {
		if !late {
			f.key.SetTimer(passTag, end)
		}
		if expiry := f.Expiry(window); late || expiry > end {
			f.key.SetTimer(expireTag, expiry)
		}
	}
	now := f.now()
	f.add(&p, acc)
	f.consider(&p)
	f.setClock(&p, now)
	return nil
}

// passFirst does the work of the timer for a window's end, for a late row that has been released just before it.
func (f panes) passFirst(p pane) {
	if end, set := f.key.Timer(passTag); set {
		f.key.ClearTimer(passTag)
		p.due = end
		f.pass(&p)
	}
}

func (f panes) onTimer(timer state.Timer) error {
	p, now := f.paneAt(f.key.State(), f.ctx.Window(), f.ctx.Due()), f.now()
	switch {
	case timer.Clock:
		f.consider(&p)
	case timer.Tag == passTag:
		f.pass(&p)
	default:
		f.expire(&p)
	}
	f.setClock(&p, now)
	return nil
}

func (f panes) setClock(p *pane, now driver.Time) {
	if len(f.delays) == 0 {
		return
	}
	if next, ok := f.wakeAt(p.progress, now); ok {
		f.key.SetClockTimer(0, next.UTC())
	} else {
		f.key.ClearClockTimer(0)
	}
}
