package fleet

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/penstock-go/penstock/internal/streams/tasks"
)

func applied(text string) (Plan, error) {
	plan := Plan{map[string]Task{}, map[string]Instance{}}
	file, err := ReadPlan(strings.NewReader(text))
	if err != nil {
		return plan, err
	}
	plan.Apply(file, false)
	return plan, plan.Check()
}

const twoDocuments = `
tasks:
  big:
    inputs: {orders: shop.orders, clicks: {stream: "web.*", from: now, time: at}}
    program: join
    args: {limit: 5, loud: true}
    output: big.*
---
{"instances": {"eu": {"task": "big", "node": "a", "filters": {"orders": "n > 1"}, "every": {"records": 10, "interval": "2s"}}}}
`

func TestAFileBecomesOrders(t *testing.T) {
	plan, err := applied("\ufeff" + strings.ReplaceAll(twoDocuments, "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	order := plan.Order("eu")
	want := tasks.Assignment{Broker: "b", Output: "big.eu", Records: 10, Interval: 2 * time.Second, Inputs: []tasks.Input{
		{Name: "clicks", Stream: "web.*", From: "now", Time: "at"}, {Name: "orders", Stream: "shop.orders", Filter: "n > 1"},
	}}
	if diff := cmp.Diff(want, order.Assignment("b")) + cmp.Diff([]string{"--limit=5", "--loud=true"}, order.Definition.Flags()); diff != "" {
		t.Error(diff)
	}
	file, _ := ReadPlan(strings.NewReader(twoDocuments))
	for _, anew := range []bool{false, true} {
		if plan.Apply(file, anew); (plan.Order("eu").Digest() != order.Digest()) != anew {
			t.Errorf("applied again with anew %t, the order is %+v", anew, plan.Order("eu"))
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	const task = "tasks: {t: {sql: SELECT 1, inputs: {in: s}, output: out}}\n"
	for text, want := range map[string]string{
		"":                               "no tasks and no instances",
		"tasks:\n  t: {query: x}":        "line 2: field query not found in type Task",
		"tasks: {t: {}}":                 "either sql or a program",
		"tasks: {t: {program: ../sh}}":   "plain name of a file",
		"tasks: {t: {program: /bin/sh}}": "plain name of a file",
		"tasks: {t: {program: p, args: {runner: flink}}}":                 "for the node to give",
		"tasks: {t: {program: p, args: {-runner: flink}}}":                "not the name of a flag",
		"tasks: {t: {program: p, args: {password: hunter2}}}":             "password",
		"tasks: {t: {program: p, inputs: {in: {stream: s, form: now}}}}":  "field form not found",
		"tasks: {t: {program: p, inputs: {in: {stream: s, from: then}}}}": "must be from beginning or now",
		"tasks: {t: {program: p, output: a.*.b}}":                         "no valid name",
		task + "---\n" + task:                                                 "defined twice",
		"instances: {i: {task: t, node: a}}":                                  `there is no task "t"`,
		task + "instances: {i: {task: t}}":                                    "names no node",
		task + "instances: {../i: {task: t, node: a}}":                        "no valid name",
		task + "instances: {i: {task: t, node: a, filters: {other: n > 1}}}":  `filter for "other"`,
		task + "instances: {i: {task: t, node: a, filters: {in: n >}}}":       `the filter for "in"`,
		task + "instances: {i: {task: t, node: a, every: {interval: 5}}}":     "line 2",
		task + "instances: {i: {task: t, node: a}, j: {task: t, node: b}}":    `"i" publishes "out" already`,
		task + "instances: {i: {task: t, node: a, generation: ../elsewhere}}": "field generation not found",
		"tasks: {t: {program: p, inputs: {in: a.*}, output: b}, u: {program: p, inputs: {in: b}, output: a.u}}\ninstances: {i: {task: t, node: a}, j: {task: u, node: a}}": "comes back to its own input",
		`tasks: {t: {sql: "CREATE TABLE t (n INT) WITH ('password' = 'hunter2')"}}`:                                                                                        "holds a password",
		strings.Repeat("#", maxPlan+1): "longer than",
	} {
		if _, err := applied(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.80q gives %v, want %q", text, err, want)
		}
	}
}
