package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/penstock-go/penstock/cmd/penstock/internal/cli"
	"github.com/penstock-go/penstock/cmd/penstock/internal/fleet"
	"github.com/penstock-go/penstock/internal/streams/streamlog"
	"github.com/penstock-go/penstock/internal/testing/programtest"
	"github.com/penstock-go/penstock/internal/testing/servers/natstest"
	"github.com/penstock-go/penstock/io/streams"
)

// cluster is real processes: a broker, and nodes that each have the program "negate".
type cluster struct {
	*testing.T
	dir, url  string
	processes map[string]*exec.Cmd
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{T: t, dir: t.TempDir(), url: "127.0.0.1:0", processes: map[string]*exec.Cmd{}}
	self, err := os.Executable()
	c.must(errors.Join(err, os.Mkdir(filepath.Join(c.dir, "programs"), 0o700), os.Symlink(self, filepath.Join(c.dir, "programs", negateName))))
	t.Cleanup(func() {
		for name := range c.processes {
			c.kill(name)
		}
	})
	c.startBroker()
	t.Setenv(cli.BrokerVariable, c.url)
	return c
}

func (c *cluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *cluster) startBroker() {
	// A connection of another test may have the port for a moment.
	natstest.Eventually(c, "the broker to start", func() bool {
		cmd := programtest.Command(c, "broker", "--dir", filepath.Join(c.dir, "broker"), "--listen", strings.TrimPrefix(c.url, "nats://"))
		cmd.Stderr = c.Output()
		stdout, err := cmd.StdoutPipe()
		c.must(errors.Join(err, cmd.Start()))
		line, err := bufio.NewReader(stdout).ReadString('\n')
		if c.processes["broker"] = cmd; err != nil {
			c.kill("broker")
			return false
		}
		c.url = strings.TrimSpace(line)
		return true
	})
}

func (c *cluster) startNode(name string, flags ...string) {
	cmd := programtest.Command(c, append([]string{
		"node", "--name", name, "--dir", filepath.Join(c.dir, name), "--programs", filepath.Join(c.dir, "programs"), "--checkpoint_interval=100ms",
	}, flags...)...)
	cmd.Stderr, c.processes[name] = c.Output(), cmd
	c.must(cmd.Start())
	c.awaitNode(name, "alive")
}

func (c *cluster) kill(name string) {
	_ = c.processes[name].Process.Kill()
	_ = c.processes[name].Wait()
	delete(c.processes, name)
}

func (c *cluster) run(stdin string, args ...string) string {
	c.Helper()
	return programtest.Output(c.T, stdin, args...)
}

func (c *cluster) status() fleet.Status {
	conn, err := streamlog.Dial(c.Context(), c.url)
	c.must(err)
	defer conn.Close()
	status, err := fleet.Catalog{Conn: conn}.Status(c.Context())
	c.must(err)
	return status
}

func (c *cluster) awaitNode(name, state string) {
	c.Helper()
	natstest.Eventually(c, name+" to be "+state, func() bool {
		return slices.ContainsFunc(c.status().Nodes, func(n fleet.NodeStatus) bool { return n.Name == name && n.State == state })
	})
}

// await returns an instance once it has a state, and a note with some text.
func (c *cluster) await(name, state, note string) (found fleet.InstanceStatus) {
	c.Helper()
	natstest.Eventually(c, name+" to be "+state, func() bool {
		for _, s := range c.status().Instances {
			if s.Name == name && s != found {
				found = s
				c.Logf("%+v", s)
			}
		}
		return found.State == state && strings.Contains(found.Note, note)
	})
	return found
}

func (c *cluster) awaitRecords(stream string, n int) {
	c.Helper()
	natstest.Eventually(c, fmt.Sprint(n, " records in ", stream), func() bool {
		info, _ := streams.Describe(c.Context(), c.url, stream)
		return info.Records >= int64(n)
	})
}

func (c *cluster) publish(from, to int) {
	_, err := streams.PublishLines(c.Context(), c.url, "numbers", strings.NewReader(numbered(from, to)))
	c.must(err)
}

// wantNumbers checks all that a stream has, in any order.
func (c *cluster) wantNumbers(stream string, want []int) {
	c.Helper()
	c.awaitRecords(stream, len(want))
	info, err := streams.Describe(c.Context(), c.url, stream)
	c.must(err)
	var got []int
	for line := range strings.Lines(c.run("", "stream", "tail", stream, "--from=beginning", fmt.Sprint("--limit=", info.Records))) {
		var value number
		c.must(json.Unmarshal([]byte(line), &value))
		got = append(got, value.N)
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		c.Errorf("%s has %d records, %d of them distinct, and should have %d", stream, len(got), len(slices.Compact(got)), len(want))
	}
}

const chain = `
tasks:
  triple: {inputs: {given: numbers}, sql: SELECT 3 * n AS n FROM given, output: tripled, args: {batch_interval: 50ms}}
  negate: {inputs: {given: tripled}, program: negate, output: negated, args: {batch_interval: 50ms}}
  once:
    inputs: {given: negated}
    sql: SELECT n, COUNT(*) AS times FROM given GROUP BY n
    output: counted
    args: {batch_interval: 50ms}
instances:
  first: {task: triple, node: a, filters: {given: "MOD(n, 10) <> 0"}}
  second: {task: negate, node: b}
  third: {task: once, node: a}
`

func TestThreeChainedTasksLoseAndDoubleNothingAsEachProcessIsKilled(t *testing.T) {
	c := newCluster(t)
	c.startNode("a")
	c.startNode("b")
	c.run(chain, "task", "apply", "-")
	var want []int
	published := 0
	publish := func() {
		const each = 2000
		c.publish(published+1, published+each)
		for range each {
			if published++; published%10 != 0 {
				want = append(want, -3*published)
			}
		}
	}
	signal := func(instance string, signal syscall.Signal) func() {
		return func() { c.must(syscall.Kill(c.await(instance, fleet.Running, "").Process, signal)) }
	}
	killNode := func(name, instance string) func() {
		return func() {
			c.kill(name)
			c.awaitNode(name, "dead")
			c.await(instance, "unknown", "is dead")
			publish()
			c.startNode(name)
		}
	}
	for _, step := range []struct {
		// The blow falls as soon as this stream has some of the new records.
		after string
		blow  func()
	}{
		{"counted", func() {}},
		{"numbers", signal("first", syscall.SIGKILL)},
		{"tripled", signal("second", syscall.SIGKILL)},
		{"negated", signal("third", syscall.SIGKILL)},
		{"tripled", killNode("a", "first")},
		{"negated", killNode("b", "second")},
		{"tripled", func() { c.kill("broker"); c.startBroker() }},
		{"tripled", signal("second", syscall.SIGTERM)},
	} {
		before := len(want)
		publish()
		c.awaitRecords(step.after, before+1)
		publish()
		step.blow()
		publish()
		c.awaitRecords("counted", len(want))
	}
	c.wantNumbers("negated", want)
	// A number that came twice would have been counted again, which is two more changes.
	if info, err := streams.Describe(t.Context(), c.url, "counted"); err != nil || !info.Table || info.Records != int64(len(want)) {
		t.Errorf("want %d changes, and got %+v: %v", len(want), info, err)
	}
	wantIn(t, c.run("", "task", "list"), "first triple a tripled running", "second negate b negated running", "alive")
	wantIn(t, c.run("", "task", "logs", "second"), "resuming from the last checkpoint")
}

func TestAnInstanceMovesOnlyWithItsCheckpointsAndNeverRunsTwice(t *testing.T) {
	c := newCluster(t)
	c.startNode("a")
	c.startNode("b")
	programtest.Fails(t, `the node "a" is running`, "", "node", "--name=a", "--dir", t.TempDir())
	programtest.Fails(t, "another node is using the folder", "", "node", "--name=c", "--dir", filepath.Join(c.dir, "a"))
	applyOn := func(node string, flags ...string) {
		const text = "tasks: {negate: {inputs: {given: numbers}, program: negate, output: negated}}\ninstances: {i: {task: negate, node: %s, every: {records: 1}}}"
		c.run(fmt.Sprintf(text, node), append([]string{"task", "apply", "-"}, flags...)...)
	}
	applyOn("a")
	c.publish(1, 2)
	c.awaitRecords("negated", 2)
	process := c.await("i", fleet.Running, "").Process

	// A node that does not answer may still be running its instances.
	c.must(c.processes["a"].Process.Signal(syscall.SIGSTOP))
	applyOn("b")
	c.await("i", "unknown", "the node a is dead")
	programtest.Fails(t, "add --force", "", "task", "stop", "i")
	if _, err := os.Stat(filepath.Join(c.dir, "b", "instances", "i", "log")); err == nil || syscall.Kill(process, 0) != nil {
		t.Fatal("the instance has left the silent node")
	}
	c.kill("a")
	c.run("", "task", "stop", "i", "--force")
	c.await("i", "stopped", "")

	applyOn("b")
	c.await("i", fleet.Failed, "copy that folder")
	c.run("", "task", "stop", "negate")
	c.must(exec.CommandContext(context.Background(), "cp", "-R", filepath.Join(c.dir, "a", "instances", "i"), filepath.Join(c.dir, "b", "instances")).Run())
	applyOn("b")
	c.publish(3, 3)
	c.wantNumbers("negated", []int{-1, -2, -3})

	c.startNode("a")
	applyOn("a")
	c.await("i", fleet.Failed, "copy that folder")
	applyOn("a", "--anew")
	c.wantNumbers("negated", []int{-1, -2, -3, -1, -2, -3})
	process = c.await("i", fleet.Running, "").Process
	c.must(errors.Join(c.processes["a"].Process.Signal(syscall.SIGTERM), c.processes["a"].Wait()))
	if c.await("i", fleet.Waiting, "is not running"); syscall.Kill(process, 0) == nil {
		t.Error("the instance has outlived its node")
	}
	c.run("", "task", "stop", "negate", "--remove")
	if status := c.status(); len(status.Instances)+len(status.Unused) > 0 {
		t.Errorf("the catalog still has %+v", status)
	}
}

func TestANodeRunsOnlyWhatItAllows(t *testing.T) {
	c := newCluster(t)
	c.startNode("a", "--allow=datagen")
	c.startNode("b", "--programs=")
	c.run(fmt.Sprintf(`
tasks:
  source: {output: made, sql: %q}
  windows:
    inputs: {made: {stream: made, time: at}}
    sql: SELECT SUM(n) AS total FROM TUMBLE(TABLE made, DESCRIPTOR(at), INTERVAL '3' SECOND) GROUP BY window_start, window_end
  file: {sql: %q}
  elsewhere: {sql: "CREATE TABLE t (n INT) WITH ('connector' = 'stream', 'broker' = '%s'); SELECT * FROM t"}
  program: {program: negate}
  missing: {program: sh}
instances:
  source: {task: source, node: a}
  windows: {task: windows, node: b}
  file: {task: file, node: a}
  elsewhere: {task: elsewhere, node: a}
  program: {task: program, node: b}
  missing: {task: missing, node: a}
`, tables+"SELECT n FROM numbers", tables+insert, c.url), "task", "apply", "-")
	c.await("file", fleet.Failed, "--allow filesystem")
	c.await("elsewhere", fleet.Failed, "--allow stream")
	c.await("program", fleet.Failed, "runs no programs")
	c.await("missing", fleet.Failed, "no such file")
	c.await("source", fleet.Finished, "")
	c.await("windows", fleet.Finished, "")
	wantIn(t, c.run("", "task", "logs", "windows"), `"row":{"total":3}}`, `"row":{"total":7}}`)
}

func TestASQLTaskKeepsItsColumnsWhenItsStreamGainsSome(t *testing.T) {
	c := newCluster(t)
	c.startNode("a")
	c.run(`
tasks:
  all: {inputs: {given: numbers}, sql: SELECT DISTINCT * FROM given, output: distinct}
  declared: {inputs: {given: {stream: numbers, columns: n DOUBLE}}, sql: SELECT n * 2 AS n FROM given, output: doubled}
instances: {all: {task: all, node: a}, declared: {task: declared, node: a}}`, "task", "apply", "-")
	c.await("all", fleet.Running, "nothing has been published to numbers yet")
	c.run(`{"n":1,"meta":{},"none":null}`, "stream", "publish", "numbers")
	c.awaitRecords("distinct", 1)
	c.run(`{"n":1,"more":true}`+"\n"+`{"n":2}`, "stream", "publish", "numbers")
	c.kill("a")
	c.startNode("a")
	c.publish(3, 3)
	c.wantNumbers("distinct", []int{1, 2, 3})
	c.run("", "task", "stop", "all")
	c.run(`{"n":0.25}`, "stream", "publish", "numbers")
	wantIn(t, c.run("", "stream", "tail", "doubled", "--from=beginning", "--limit=5"), `{"n":0.5}`)
}
