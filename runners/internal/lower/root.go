package lower

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/penstock-go/penstock/sdk/driver"
)

// rootOperator is an operator of a stage's root. That of a stream outlives the bundle, and may go on in
// another task.
type rootOperator struct {
	driver.Operator
	env *driver.Env
	// woken is signalled by the operator's readers.
	woken  chan struct{}
	opened bool
	// version is what the engine holds for the operator's last saved state.
	version []byte
	// committed is when a source's commits were last taken, and reported when it last told the gates how far it is.
	committed, reported time.Time
	// polls counts how often a source has been polled.
	polls int
	pace  pace
	// busy is when each gate of a spread source should be through with its batches, and resume when its [throttle] lets it go on.
	// charged is the highest cost of a batch that has gone into them.
	busy    [reportsPerPoll]time.Time
	resume  time.Time
	charged time.Duration
	// group is for a Keyed step of a stream.
	group *groupState
}

// newRoot makes an operator for a key group, which the task closes unless it is released or parked.
func (t *task) newRoot(group int) *rootOperator { return t.newSource(group, nil) }

// newSource is newRoot for a share of a stream, whose index takes the place of the group.
func (t *task) newSource(group int, share *driver.Share) *rootOperator {
	r := &rootOperator{env: t.harness.newEnv(t.job, group, new(driver.Metrics)), woken: make(chan struct{}, 1), pace: newPace()}
	r.env.Share = share
	if t.root.Hash == nil {
		r.env.Task = t.index
	}
	r.env.Durable = isStream(t.root) || t.commitsWait() || t.root.Kind == driver.Keyed && !t.root.Bounded() && !t.job.Volatile
	r.env.Wake = func() {
		select {
		case r.woken <- struct{}{}:
		default:
		}
	}
	t.adopt(group, r)
	r.Operator = t.root.New(r.env)[0]
	return r
}

func (t *task) adopt(group int, r *rootOperator) {
	r.env.Outputs = t.outputs
	r.env.View = func(view *driver.View) (driver.ViewValue, error) { return t.harness.view(t.root, view, t.views) }
	if t.job.CommitsBundles && t.root.Kind == driver.Keyed && !t.root.Bounded() {
		r.env.Pause = func(work int) bool { return t.pause(r.group, work) }
	}
	t.roots[group] = r
}

// release closes the operator of a key group.
func (t *task) release(ctx context.Context, group int) error {
	r := t.roots[group]
	delete(t.roots, group)
	err := r.close()
	publishMetrics(ctx, r.env.Metrics)
	return err
}

// park keeps the operator of a key group for a later bundle that starts from this version.
func (t *task) park(ctx context.Context, group int, version []byte) {
	r := t.roots[group]
	delete(t.roots, group)
	publishMetrics(ctx, r.env.Metrics)
	r.version = version
	t.harness.idle.put(idleKey{t.root.ID, group}, r, !t.job.Volatile)
}

// resume returns the parked operator of a key group, if it is at the version that the engine has.
// It is not after a failure, or if the group has been to another worker.
func (t *task) resume(group int, version []byte) (*rootOperator, error) {
	r := t.harness.idle.take(idleKey{t.root.ID, group})
	if r == nil {
		return nil, nil
	}
	if string(r.version) != string(version) {
		return nil, r.close()
	}
	t.adopt(group, r)
	return r, nil
}

func (r *rootOperator) open() error {
	r.opened = true
	return r.Open()
}

func (r *rootOperator) close() error {
	if !r.opened {
		return nil
	}
	return r.Close()
}

// maxIdle is how long a parked operator is kept. The engine does not say when it moves work elsewhere.
const maxIdle = 5 * time.Minute

type idleKey struct{ step, group int }

type idleOperator struct {
	*rootOperator
	expiry *time.Timer
}

// idleOperators holds the parked operators of a harness.
type idleOperators struct {
	mu     sync.Mutex
	parked map[idleKey]*idleOperator
	err    error
}

func (o *idleOperators) put(key idleKey, r *rootOperator, expires bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.parked == nil {
		o.parked = map[idleKey]*idleOperator{}
	}
	o.drop(key)
	idle := &idleOperator{rootOperator: r}
	o.parked[key] = idle
	if !expires {
		return
	}
	idle.expiry = time.AfterFunc(maxIdle, func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		if o.parked[key] == idle {
			o.drop(key)
		}
	})
}

func (o *idleOperators) take(key idleKey) *rootOperator {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.remove(key)
}

// remove needs mu.
func (o *idleOperators) remove(key idleKey) *rootOperator {
	idle := o.parked[key]
	if idle == nil {
		return nil
	}
	if idle.expiry != nil {
		idle.expiry.Stop()
	}
	delete(o.parked, key)
	return idle.rootOperator
}

// drop needs mu.
func (o *idleOperators) drop(key idleKey) {
	if r := o.remove(key); r != nil {
		o.err = errors.Join(o.err, r.close())
	}
}

func (o *idleOperators) close() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	for key := range o.parked {
		o.drop(key)
	}
	return o.err
}
