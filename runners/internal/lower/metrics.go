package lower

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/coder"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/metrics"
	pipepb "github.com/apache/beam/sdks/v2/go/pkg/beam/model/pipeline_v1"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
)

// MetricNamespace, followed by a step's name, is the namespace of the step's metrics in Beam.
const MetricNamespace = "penstock:"

// StepOfNamespace returns the step that a namespace of Beam's metrics stands for.
func StepOfNamespace(namespace string) (step string, ok bool) {
	return strings.CutPrefix(namespace, MetricNamespace)
}

// publishMetrics moves what operators have counted to the metrics of the bundle.
func publishMetrics(ctx context.Context, from *driver.Metrics) {
	counted := from.Drain()
	if w, ok := ctx.Value(harnessKey{}).(*harness); ok {
		w.setAside.Add(slog.Default(), counted)
	}
	for _, m := range counted {
		namespace := MetricNamespace + m.Step
		switch m.Kind {
		case driver.Counter:
			metrics.NewCounter(namespace, m.Name).Inc(ctx, m.Value)
		case driver.Gauge:
			metrics.NewGauge(namespace, m.Name).Set(ctx, m.Value)
		case driver.Distribution:
			publishDistribution(ctx, metrics.NewDistribution(namespace, m.Name), m)
		}
	}
}

// publishDistribution gives Beam, which takes single values only, some with m's count, sum and extremes.
func publishDistribution(ctx context.Context, to *metrics.Distribution, m driver.Metric) {
	for sum, left := m.Value, m.Count; left > 0; left-- {
		v := sum / left
		switch m.Count - left {
		case 0:
			v = m.Min
		case 1:
			v = m.Max
		}
		to.Update(ctx, v)
		sum -= v
	}
}

// Metrics returns the steps' metrics among those that a job service reports.
func Metrics(infos []*pipepb.MonitoringInfo) ([]sdk.Metric, error) {
	var values []sdk.Metric
	for _, info := range infos {
		step, ours := StepOfNamespace(info.GetLabels()["NAMESPACE"])
		if !ours {
			continue
		}
		m := sdk.Metric{Step: step, Name: info.GetLabels()["NAME"]}
		var fields []*int64
		switch info.GetType() {
		case "beam:metrics:sum_int64:v1":
			m.Kind, fields = driver.Counter, []*int64{&m.Value}
		case "beam:metrics:distribution_int64:v1":
			m.Kind, fields = driver.Distribution, []*int64{&m.Count, &m.Value, &m.Min, &m.Max}
		case "beam:metrics:latest_int64:v1":
			m.Kind, fields = driver.Gauge, []*int64{new(int64), &m.Value} // after the time of the reading
		default:
			continue
		}
		payload := bytes.NewReader(info.GetPayload())
		for _, field := range fields {
			var err error
			if *field, err = coder.DecodeVarInt(payload); err != nil {
				return nil, fmt.Errorf("decoding the metric %s of step %s: %w", m.Name, step, err)
			}
		}
		values = append(values, m)
	}
	return driver.MergeMetrics(values), nil
}
