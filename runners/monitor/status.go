package monitor

import (
	"context"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/secret"
)

// report is what the page shows. It may change from release to release.
type report struct {
	Name, State        string
	Seconds            float64
	Workers            int
	Findings           []finding
	Steps              []stepReport
	CheckpointInterval time.Duration
	Checkpoints        []direct.CheckpointStatus
	// Charts has the history of each group of steps that was asked for.
	Charts []chart
}

type stepReport struct {
	Name, Kind, Place, Type string
	Notes                   []string
	Inputs                  []int
	// Rate is elements a second, and Load the share of the workers' time. Lag is in seconds, or negative.
	Rate, Load, Lag            float64
	Emitted, Late, Dead, State int64
	Spilled                    bool
	Watermark                  string
	Splits                     []splitReport
	SplitCount                 int
}

type splitReport struct {
	Name, Watermark, State string
	Quiet                  float64
}

// chart has a value for each second. A group's rate and lag are those of its last step that has one.
type chart struct{ Rate, Load, Lag, State []float32 }

// smoothing is the number of looks that a step's figures are the mean of.
const smoothing = 3

func between(before, after look, id, workers int) (rate, load float64) {
	seconds := after.at.Sub(before.at).Seconds()
	if seconds <= 0 {
		return 0, 0
	}
	busy := (after.steps[id].busy - before.steps[id].busy).Seconds()
	return float64(after.steps[id].emitted-before.steps[id].emitted) / seconds, math.Min(math.Max(busy/seconds/float64(workers), 0), 1)
}

func (v *view) report(groups [][2]int) report {
	v.mu.Lock()
	defer v.mu.Unlock()
	before, now := v.looks[max(len(v.looks)-1-smoothing, 0)], v.looks[len(v.looks)-1]
	state, failure := v.state(v.last)
	r := report{
		Name: v.name, State: state, Seconds: now.at.Sub(v.began).Seconds(), Workers: v.last.Workers,
		CheckpointInterval: v.last.CheckpointInterval, Checkpoints: v.last.Checkpoints,
	}
	for id, step := range v.graph.Steps {
		seen, status := now.steps[id], v.last.Steps[id]
		s := stepReport{
			Name: secret.Redact(step.Name), Kind: string(step.Kind), Place: step.Place, Inputs: []int{}, Lag: seen.lag.Seconds(),
			Emitted: seen.emitted, Late: seen.late, Dead: seen.dead, State: seen.state, Spilled: status.State.Spilled,
			Watermark: status.Watermark.String(), Splits: splitsOf(status), SplitCount: status.SplitCount,
		}
		s.Rate, s.Load = between(before, now, id, r.Workers)
		if len(step.Outputs) > 0 {
			s.Type = step.Outputs[0].Type
		}
		for _, note := range step.Notes {
			s.Notes = append(s.Notes, secret.Redact(note))
		}
		for _, in := range step.Inputs {
			s.Inputs = append(s.Inputs, in.Producer.ID)
		}
		for _, side := range step.Views {
			s.Inputs = append(s.Inputs, side.Of.Producer.ID)
		}
		r.Steps = append(r.Steps, s)
	}
	for _, group := range groups {
		r.Charts = append(r.Charts, v.chart(group[0], group[1], r.Steps))
	}
	r.Findings = (&diagnosis{v, &r, before, now}).findings(failure)
	return r
}

func splitsOf(status direct.StepStatus) (splits []splitReport) {
	for _, split := range status.Splits {
		s := splitReport{Name: splitName(split.Name), Watermark: split.Watermark.String(), Quiet: split.Quiet.Seconds()}
		switch {
		case !split.Open:
			s.State = "not open"
		case split.Idle:
			s.State = "idle"
		case split.CaughtUp:
			s.State = "caught up"
		default:
			s.State = "reading"
		}
		splits = append(splits, s)
	}
	return splits
}

func splitName(name string) string {
	if runes := []rune(secret.Redact(name)); len(runes) > 200 {
		return string(runes[:200]) + "…"
	}
	return secret.Redact(name)
}

// chart needs mu.
func (v *view) chart(first, last int, steps []stepReport) (c chart) {
	speaker := last
	for speaker > first && steps[speaker].Emitted == 0 {
		speaker--
	}
	for i := 1; i < len(v.looks); i++ {
		var load float64
		var state int64
		for id := first; id <= last; id++ {
			_, own := between(v.looks[i-1], v.looks[i], id, v.last.Workers)
			load, state = load+own, state+v.looks[i].steps[id].state
		}
		rate, _ := between(v.looks[i-1], v.looks[i], speaker, 1)
		c.Rate, c.Load, c.State = append(c.Rate, float32(rate)), append(c.Load, float32(min(load, 1))), append(c.State, float32(state))
		c.Lag = append(c.Lag, float32(v.looks[i].steps[last].lag.Seconds()))
	}
	return c
}

// serveStatus takes groups of steps as "charts=0-2,3-3".
func (v *view) serveStatus(w http.ResponseWriter, r *http.Request) {
	var groups [][2]int
	steps := 0
	for group := range strings.FieldsFuncSeq(r.URL.Query().Get("charts"), func(c rune) bool { return c == ',' }) {
		from, to, _ := strings.Cut(group, "-")
		first, badFirst := strconv.Atoi(from)
		last, badLast := strconv.Atoi(to)
		steps += last - first + 1
		if badFirst != nil || badLast != nil || first < 0 || first > last || last >= len(v.graph.Steps) || steps > 2*len(v.graph.Steps) {
			refuse(w, http.StatusBadRequest, "%.40q is no range of the job's steps, or one too many", group)
			return
		}
		groups = append(groups, [2]int{first, last})
	}
	answer(w, http.StatusOK, v.report(groups))
}

const (
	samples   = 10
	sampleFor = 3 * time.Second
)

type sampleReport struct{ Text, Time, Window string }

func (v *view) serveSample(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), sampleFor)
	defer cancel()
	taken, err := v.job.Sample(ctx, r.URL.Query().Get("step"), samples)
	if err != nil {
		refuse(w, http.StatusNotFound, "%v", err)
		return
	}
	reports := make([]sampleReport, len(taken))
	for i, sample := range taken {
		reports[i].Text = secret.Redact(sample.Text)
		if sample.Stamp.Time > sdk.MinTime {
			reports[i].Time = sample.Stamp.Time.String()
		}
		if !sample.Stamp.Window.IsGlobal() {
			reports[i].Window = sample.Stamp.Window.String()
		}
	}
	answer(w, http.StatusOK, reports)
}
