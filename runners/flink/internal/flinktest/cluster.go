package flinktest

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/runners/flink/internal/jobserver"
	"github.com/penstock-go/penstock/runners/flink/internal/jobserver/jvm"
)

const (
	taskManagers   = 2
	clusterTimeout = 5 * time.Minute

	jobManagerClass  = "org.apache.flink.runtime.entrypoint.StandaloneSessionClusterEntrypoint"
	taskManagerClass = "org.apache.flink.runtime.taskexecutor.TaskManagerRunner"
)

var (
	rpcLine        = regexp.MustCompile(`Actor system started at \S+://flink@\S+:(\d+)`)
	restLine       = regexp.MustCompile(`Rest endpoint listening at (\S+)`)
	registeredLine = regexp.MustCompile(`Successful registration at resource manager`)
)

// taskManagerConfig holds what Flink's start scripts would work out.
var taskManagerConfig = map[string]string{
	"taskmanager.numberOfTaskSlots":              "1",
	"taskmanager.cpu.cores":                      "1",
	"taskmanager.memory.framework.heap.size":     "128m",
	"taskmanager.memory.framework.off-heap.size": "128m",
	"taskmanager.memory.task.heap.size":          "512m",
	"taskmanager.memory.task.off-heap.size":      "128m",
	"taskmanager.memory.managed.size":            "256m",
	"taskmanager.memory.network.min":             "256m",
	"taskmanager.memory.network.max":             "256m",
	"taskmanager.memory.jvm-metaspace.size":      "256m",
	"taskmanager.memory.jvm-overhead.min":        "192m",
	"taskmanager.memory.jvm-overhead.max":        "192m",
}

// Nodes are the processes of a stand-alone Flink cluster.
type Nodes struct {
	// Master is the host:port of the REST API.
	Master string

	java         jvm.Java
	classpath    []string
	config       map[string]string
	taskManagers []*jvm.Process
}

// Cluster is StartCluster for a test that needs only the Master.
func Cluster(t testing.TB) string {
	t.Helper()
	return StartCluster(t).Master
}

// StartCluster starts a cluster for this test: a job manager and two task
// managers with one slot each, in three processes.
func StartCluster(t testing.TB) *Nodes {
	t.Helper()
	// As on a real cluster, Beam's classes arrive with each job.
	classpath := slices.DeleteFunc(slices.Clone(Classpath(t)), func(jar string) bool {
		return strings.HasPrefix(filepath.Base(jar), "org.apache.beam.")
	})
	java, err := jvm.Find(t.Context(), "")
	if err != nil {
		t.Fatal(err)
	}
	n := &Nodes{java: java, classpath: classpath, config: jobserver.LoopbackConfig()}
	// A task manager is given up once two heartbeats cannot be delivered, which by default takes 20 seconds.
	n.config["heartbeat.interval"] = "1s"
	jobManager := startNode(t, java, jvm.Program{Name: "the job manager", Main: jobManagerClass, Classpath: classpath}, n.config)
	n.config["jobmanager.rpc.port"] = awaitLine(t, jobManager, rpcLine)[1]
	maps.Copy(n.config, taskManagerConfig)
	n.AddTaskManagers(t, taskManagers)
	n.Master = awaitLine(t, jobManager, restLine)[1]
	awaitAnswer(t, "http://"+n.Master+"/overview")
	return n
}

// awaitAnswer is needed because the REST API listens before the job manager leads the cluster.
func awaitAnswer(t testing.TB, url string) {
	t.Helper()
	for deadline := time.Now().Add(clusterTimeout); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		response, err := http.Get(url)
		if err != nil {
			t.Fatal(err)
		}
		_ = response.Body.Close()
		if response.StatusCode == http.StatusOK {
			return
		}
	}
	t.Fatalf("%s gives no answer within %v", url, clusterTimeout)
}

// AddTaskManagers starts more of them, and waits until the job manager has their slots.
func (n *Nodes) AddTaskManagers(t testing.TB, count int) {
	t.Helper()
	before := len(n.taskManagers)
	for i := range count {
		program := jvm.Program{Name: fmt.Sprint("task manager ", before+i+1), Main: taskManagerClass, Classpath: n.classpath}
		n.taskManagers = append(n.taskManagers, startNode(t, n.java, program, n.config))
	}
	for _, node := range n.taskManagers[before:] {
		awaitLine(t, node, registeredLine)
	}
}

// KillTaskManager kills a JVM and the workers that it has started, as the loss of a machine does.
// Task managers count from 0, in the order in which they were started.
func (n *Nodes) KillTaskManager(index int) { n.taskManagers[index].Stop() }

func awaitLine(t testing.TB, node *jvm.Process, line *regexp.Regexp) []string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), clusterTimeout)
	defer cancel()
	match, err := node.AwaitLine(ctx, line)
	if err != nil {
		t.Fatal(err)
	}
	return match
}

func startNode(t testing.TB, java jvm.Java, program jvm.Program, config map[string]string) *jvm.Process {
	t.Helper()
	program.Dir = t.TempDir()
	program.Log = filepath.Join(program.Dir, "flink.log")
	program.Args = []string{"--configDir", program.Dir}
	program.Flags = []string{"-Xmx1g"}
	text, err := json.Marshal(config) // JSON is YAML
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(program.Dir, "config.yaml"), text, 0o600); err != nil {
		t.Fatal(err)
	}
	node, err := java.Start(program)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		node.Stop()
		if t.Failed() {
			t.Logf("%s: %s", program.Name, keepLog(program.Log))
		}
	})
	return node
}
