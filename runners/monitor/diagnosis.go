package monitor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
	"github.com/penstock-go/penstock/sdk/secret"
)

// finding answers "why is nothing coming out?" or "which step is slow?".
type finding struct {
	Level level
	// Step is an ID, or noStep.
	Step int
	Text string
}

type level int

const (
	trouble level = iota
	warning
	remark
)

const (
	noStep = -1
	// patience is how long something may stand still before that is worth a word.
	patience    = 3 * time.Second
	recentRetry = time.Minute
	maxFindings = 6
	// Above busyShare of their time the workers are the limit, and below idleShare they are not.
	busyShare, idleShare = 0.6, 0.3
)

// diagnosis needs the view's mu.
type diagnosis struct {
	*view
	*report
	before, now look
}

func (d *diagnosis) findings(failure error) (all []finding) {
	add := func(l level, step int, format string, args ...any) {
		all = append(all, finding{l, step, secret.Redact(fmt.Sprintf(format, args...))})
	}
	if cause, ok := errors.AsType[*sdk.StepError](failure); ok {
		add(trouble, d.stepNamed(cause.Step), "%s has failed the job: %v", cause.Step, cause.Err)
	} else if failure != nil {
		add(trouble, noStep, "The job has failed: %v", failure)
	}
	if d.State == running {
		if retries := d.last.Retries; len(retries) > 0 && d.now.at.Sub(retries[len(retries)-1].At) < recentRetry {
			last := retries[len(retries)-1]
			add(trouble, d.stepNamed(last.What), "%s was retried %v ago: %s", last.What, rounded(d.now.at.Sub(last.At)), last.Error)
		}
		for _, step := range d.graph.Steps {
			if l, text := d.obstacle(step); text != "" {
				add(l, step.ID, "%s %s", step.Name, text)
			}
		}
	}
	for id, step := range d.Steps {
		if step.Late > 0 {
			add(warning, id, "%s has set aside %s rows that came too late for their windows.", step.Name, humanize.Comma(step.Late))
		}
		if step.Dead > 0 {
			add(warning, id, "%s has sent %s records to dead letters.", step.Name, humanize.Comma(step.Dead))
		}
	}
	slices.SortStableFunc(all, func(a, b finding) int { return cmp.Compare(a.Level, b.Level) })
	if more := len(all) - maxFindings; more > 0 {
		all = all[:maxFindings]
		add(remark, noStep, "There are %d more findings like these.", more)
	}
	if l, step, text := d.limit(); text != "" && d.State == running {
		add(l, step, "%s", text)
	}
	return all
}

func (d *diagnosis) stepNamed(name string) int {
	return slices.IndexFunc(d.graph.Steps, func(s *driver.Step) bool { return s.Name == name })
}

func rounded(d time.Duration) time.Duration { return d.Round(time.Second) }

// obstacle says what keeps a step from giving output, if anything does.
func (d *diagnosis) obstacle(step *driver.Step) (level, string) {
	status, seen := d.last.Steps[step.ID], d.now.steps[step.ID]
	switch {
	case status.InCall >= patience && step.Bounded():
		return warning, fmt.Sprintf("has been in one call for %v.", rounded(status.InCall))
	case status.InCall >= patience:
		return trouble, fmt.Sprintf("has been in one call for %v, and holds up a worker.", rounded(status.InCall))
	case status.InCommit >= patience:
		return trouble, fmt.Sprintf("has been in one commit for %v.", rounded(status.InCommit))
	case status.Saturated:
		return warning, "can take no more, so the sources wait for it."
	case status.Watermark == driver.Done || d.now.at.Sub(d.began) < patience:
		return 0, ""
	case isStream(step):
		return d.sourceObstacle(step)
	}
	var received int64
	for _, in := range step.Inputs {
		received += d.now.steps[in.Producer.ID].emitted
	}
	switch quiet := seen.emitted == d.before.steps[step.ID].emitted; {
	case step.Recommit != nil && received > 0 && d.last.CheckpointInterval > patience && !step.Bounded():
		return remark, fmt.Sprintf("shows its output at checkpoints, which come every %v.", d.last.CheckpointInterval)
	case !quiet || received == 0 || !d.isRead(step):
	case step.Bounded() && seen.state > 0:
		return remark, "gives its results when all its input has been read."
	case status.State.Next > sdk.MinTime && status.State.Next < sdk.MaxTime:
		return remark, fmt.Sprintf("waits for its watermark to pass %v; that is at %v.", status.State.Next, status.Watermark)
	case seen.emitted == 0 && seen.state == 0 && step.Kind == driver.ParDo && len(step.Inputs[0].Producer.Outputs) == 1:
		return warning, fmt.Sprintf("has passed on none of the %s rows that it has been given.", humanize.Comma(received))
	}
	return 0, ""
}

func (d *diagnosis) isRead(step *driver.Step) bool {
	return slices.ContainsFunc(d.Steps[step.ID:], func(s stepReport) bool { return slices.Contains(s.Inputs, step.ID) })
}

func (d *diagnosis) sourceObstacle(step *driver.Step) (level, string) {
	splits, still := d.last.Steps[step.ID].Splits, d.now.at.Sub(d.moved[step.ID])
	patient := step.Idleness != nil && step.Idleness.Patient && still >= patience && d.now.steps[step.ID].emitted > 0
	switch {
	case patient && len(splits) == 0:
		return warning, "waits for a new split, such as a file, so that no row is late; " + driver.IdlenessHint + "."
	case patient && splits[0].CaughtUp:
		return warning, fmt.Sprintf("has waited %v for a later row in its split %s, so that no row is late; %s.", rounded(still), splitName(splits[0].Name), driver.IdlenessHint)
	case len(splits) == 0:
		return remark, "has no split to read at present."
	case still >= patience && !splits[0].Idle && splits[0].Watermark == sdk.MinTime:
		return warning, fmt.Sprintf("has no watermark, since its split %s has given no event time. No window or tick can close.", splitName(splits[0].Name))
	case still >= patience && !splits[0].Idle:
		return warning, fmt.Sprintf("has stood still for %v: its split %s holds the watermark at %v.", rounded(still), splitName(splits[0].Name), splits[0].Watermark)
	case d.now.steps[step.ID].emitted == 0:
		return warning, "has read nothing yet."
	}
	return 0, ""
}

// limit says what bounds the job's speed.
func (d *diagnosis) limit() (level, int, string) {
	slowest, total := 0, 0.0
	for id, step := range d.Steps {
		total += step.Load
		if step.Load > d.Steps[slowest].Load {
			slowest = id
		}
	}
	if total == 0 {
		return 0, 0, ""
	}
	// A step that runs on one worker is the limit when that one is busy.
	busiest := (d.now.steps[slowest].busiest - d.before.steps[slowest].busiest).Seconds() / d.now.at.Sub(d.before.at).Seconds()
	if step := d.Steps[slowest]; total > busyShare || busiest > busyShare {
		return remark, slowest, fmt.Sprintf("%s is the slowest step: it takes %.0f%% of the workers' time, and all steps %.0f%%.", step.Name, 100*step.Load, 100*min(total, 1))
	}
	if total < idleShare && slices.ContainsFunc(d.Steps, func(s stepReport) bool { return s.Rate > 0 }) {
		return remark, noStep, fmt.Sprintf("No step is slow: the workers are busy %.0f%% of the time, so the sources set the pace.", 100*total)
	}
	return 0, 0, ""
}
