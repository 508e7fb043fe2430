//go:build linux

package main

import (
	"fmt"
	"math"
	"strings"
)

func geometricMean(results []result) float64 {
	sum := 0.0
	for _, r := range results {
		sum += math.Log(r.flink.CPU / r.ours.CPU)
	}
	return math.Exp(sum / float64(len(results)))
}

func table(results []result) string {
	var text strings.Builder
	text.WriteString("| Script | CPU, Flink | CPU, Penstock | Ratio | Memory, Flink | Memory, Penstock | Ratio | Two cores against one | CPU against a tenth | Memory of a tenth |\n")
	text.WriteString(strings.Repeat("|---", 10) + "|\n")
	for _, r := range results {
		fmt.Fprintf(&text, "| %s | %.1f s | %.2f s | %.1f | %.0f MB | %.0f MB | %.1f | %.2f | %.1f | %.0f MB |\n", r.query,
			r.flink.CPU, r.ours.CPU, r.flink.CPU/r.ours.CPU, r.flink.Memory, r.ours.Memory, r.flink.Memory/r.ours.Memory,
			r.oneCore.Clock/r.ours.Clock, r.ours.CPU/r.ofTenth.CPU, r.ofTenth.Memory)
	}
	fmt.Fprintf(&text, "\nThe geometric mean of the ratios of CPU time is %.1f.\n", geometricMean(results))
	return text.String()
}

// onFlinkTable leaves a script out of the summary if a side has cost no more than starting does, as happens with few events.
func onFlinkTable(results []result) string {
	var text strings.Builder
	text.WriteString("| Script | CPU, Flink's SQL | CPU, Penstock on Flink | Ratio | Clock, Flink's SQL | Clock, Penstock on Flink |\n")
	text.WriteString(strings.Repeat("|---", 6) + "|\n")
	measured, logs, least, leastOf := 0, 0.0, math.Inf(1), ""
	for _, r := range results {
		shown := "too short"
		if ratio := r.flink.CPU / r.onFlink.CPU; r.flink.CPU > 0 && r.onFlink.CPU > 0 {
			shown = fmt.Sprintf("%.2f", ratio)
			measured, logs = measured+1, logs+math.Log(ratio)
			if ratio < least {
				least, leastOf = ratio, r.query
			}
		}
		fmt.Fprintf(&text, "| %s | %.1f s | %.1f s | %s | %.1f s | %.1f s |\n", r.query, r.flink.CPU, r.onFlink.CPU, shown, r.flink.Clock, r.onFlink.Clock)
	}
	if measured > 0 {
		fmt.Fprintf(&text, "\nOver %d of %d scripts, the geometric mean of the ratios of CPU time is %.2f, and the least is %.2f, of %s.\n",
			measured, len(results), math.Exp(logs/float64(measured)), least, leastOf)
	}
	return text.String()
}

// chart draws a pair of bars for each script.
func chart(results []result) string {
	const left, top, span, step, bar = 48, 44, 520, 30, 11
	const theirs, ours = "#9aa7b4", "#0f8a7e"
	longest := 0.0
	for _, r := range results {
		longest = max(longest, r.flink.CPU, r.ours.CPU)
	}
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="640" height="%d" font-family="sans-serif" font-size="11" fill="#17212b">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="%d" y="24" font-size="14">Seconds of CPU: <tspan fill="#5f6e7d">Flink</tspan> and <tspan fill="%s">Penstock</tspan></text>
`, top+step*len(results)+8, left, ours)
	for i, r := range results {
		y := top + step*i
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`, left-8, y+bar+4, r.query)
		for j, seconds := range []float64{r.flink.CPU, r.ours.CPU} {
			width := span * max(seconds, 0) / longest
			fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%.1f" height="%d" fill="%s"/><text x="%.1f" y="%d">%.1f</text>`,
				left, y+j*(bar+1), width, bar, []string{theirs, ours}[j], left+width+4, y+j*(bar+1)+bar-2, seconds)
		}
		svg.WriteString("\n")
	}
	return svg.String() + "</svg>\n"
}
