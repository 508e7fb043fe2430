package flink_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-go/penstock/internal/testing/servers/kafkatest"
	"github.com/penstock-go/penstock/internal/testing/servers/natstest"
	"github.com/penstock-go/penstock/internal/testing/servers/pgtest"
	"github.com/penstock-go/penstock/internal/testing/servers/pubsubtest"
	"github.com/penstock-go/penstock/io/jsonio"
	"github.com/penstock-go/penstock/io/kafkaio"
	"github.com/penstock-go/penstock/io/pgio"
	"github.com/penstock-go/penstock/io/pubsubio"
	"github.com/penstock-go/penstock/io/streams"
	"github.com/penstock-go/penstock/runners/flink"
	"github.com/penstock-go/penstock/runners/flink/internal/flinktest"
	"github.com/penstock-go/penstock/runners/internal/beamtest"
	"github.com/penstock-go/penstock/runners/portable"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/table"
	"github.com/penstock-go/penstock/transforms/window"
)

// places tells a worker where the test's servers are.
type places struct {
	// Workers is a folder in which each worker leaves a file named after its process.
	Workers          string
	Server, From, To string
}

func define(name string, build func(*sdk.Pipeline, places)) func(places) beamtest.Program {
	program := beamtest.Define(name, func(p *sdk.Pipeline, arg string) {
		var at places
		if err := json.Unmarshal([]byte(arg), &at); err != nil {
			p.Errorf("%w", err)
		}
		build(p, at)
	})
	return func(at places) beamtest.Program {
		arg, _ := json.Marshal(at)
		return program(string(arg))
	}
}

// noted passes elements on, and tells which process has seen them.
func noted[T any](in sdk.PCollection[T], at places) sdk.PCollection[T] {
	return transforms.TryMap(in, func(v T) (T, error) {
		return v, os.WriteFile(filepath.Join(at.Workers, strconv.Itoa(os.Getpid())), nil, 0o600)
	})
}

// startWithCheckpoints returns a job, and a function that kills the workers that have been noted.
func startWithCheckpoints(t *testing.T, program func(places) beamtest.Program, at places) (*beamtest.Job, func()) {
	at.Workers = t.TempDir()
	opts := flink.Options{Version: version, CheckpointInterval: time.Second, CheckpointDir: t.TempDir()}
	return beamtest.Start(t, with(opts).Runner(portable.Process, program(at)), program(at).Build), func() {
		files, err := os.ReadDir(at.Workers)
		if err != nil || len(files) == 0 {
			t.Fatalf("there is no worker to kill: %v", err)
		}
		pid, _ := strconv.Atoi(files[0].Name())
		if worker, err := os.FindProcess(pid); err != nil || worker.Kill() != nil {
			t.Fatalf("the worker %d is gone", pid)
		}
	}
}

func asText(data []byte) (string, error) { return string(data), nil }

var countKafka = define("count kafka", func(p *sdk.Pipeline, at places) {
	pages := kafkaio.Read(p, kafkaio.Topic{Brokers: at.Server, Name: at.From}, asText, kafkaio.RecordTime(0))
	counts := transforms.CountPerElement(window.Into(noted(pages, at), window.Fixed(time.Hour)))
	lines := sdk.ParDo(counts, func(ctx *sdk.Context, count sdk.KV[string, int64], out *sdk.Emitter[string]) error {
		out.Emit(fmt.Sprint(ctx.Window().Start.UTC().Hour(), " ", count.Key, " ", count.Value))
		return nil
	})
	kafkaio.Write(lines, kafkaio.Topic{Brokers: at.Server, Name: at.To}, func(line string) ([]byte, error) { return []byte(line), nil }, kafkaio.ExactlyOnce("counts"))
})

func TestKafkaToWindowedCountsToKafkaAroundAKilledWorker(t *testing.T) {
	flinktest.Require(t)
	cluster := kafkatest.Real(t)
	views, counts := cluster.Topic(t, 2), cluster.Topic(t, 2)
	var want []string
	// An hour has a view of /a for each of its number, in each partition, and two of /b.
	produce := func(hours ...int) {
		var records []*kgo.Record
		for _, hour := range hours {
			for partition := range int32(2) {
				for _, page := range append(slices.Repeat([]string{"/a"}, hour), "/b") {
					records = append(records, &kgo.Record{Partition: partition, Timestamp: time.Unix(int64(3600*hour), 0), Value: []byte(page)})
				}
			}
			want = append(want, fmt.Sprint(hour, " /a ", 2*hour), fmt.Sprint(hour, " /b 2"))
		}
		views.Produce(t, records...)
	}
	produce(1, 2, 3)
	job, kill := startWithCheckpoints(t, countKafka, places{Server: cluster.Brokers, From: views.Name, To: counts.Name})
	job.Await(t, "the first counts are there", func() bool { return len(counts.Texts(t)) >= 4 })
	produce(4, 5)
	kill()
	produce(6, 7, 8)
	want = want[:len(want)-2] // The last hour stays open.
	job.Await(t, "the counts after the kill are there", func() bool { return len(counts.Texts(t)) >= len(want) })
	if got := slices.Sorted(slices.Values(counts.Texts(t))); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

type payment struct {
	Account string
	Cents   int64
}

// Payments go from a subscription to a table, whose changes are captured and summed into another.
var sumPayments = define("sum payments", func(p *sdk.Pipeline, at places) {
	from := pubsubio.Subscription{Project: pubsubtest.Project, Name: at.From}
	pgio.Append(noted(pubsubio.Read(p, from, jsonio.Decode[payment], pubsubio.Settle(time.Second)), at), at.Server, "payments")
	type balance struct{ Cents int64 }
	sums := table.Aggregate(pgio.Capture[payment](pgio.NewSlot(p, at.Server, at.To), "payments"), func(p payment) string { return p.Account },
		table.Finish(table.Sum(func(p payment) int64 { return p.Cents }), func(cents int64) balance { return balance{cents} }))
	pgio.Upsert(table.ToUpserts(sums), at.Server, "balances")
})

func TestPubSubToPostgresAndItsChangesAroundAKilledWorker(t *testing.T) {
	flinktest.Require(t)
	db, server := pgtest.Start(t).Database(t), pubsubtest.Fake(t)
	db.Exec(t, `CREATE TABLE payments (id serial PRIMARY KEY, account text, cents bigint);
		CREATE TABLE balances (account text PRIMARY KEY, cents bigint)`)
	t.Setenv(pubsubtest.HostVariable, server.Addr)
	t.Setenv("DB_PASSWORD", pgtest.Password)
	queue, paid := server.Queue(t, false), 0
	pay := func() {
		queue.PublishText(t, slices.Repeat([]string{`{"Account":"a","Cents":1}`, `{"Account":"b","Cents":2}`}, 50)...)
		paid += 50
	}
	dsn := strings.Replace(db.DSN, pgtest.Password, "{env:DB_PASSWORD}", 1)
	job, kill := startWithCheckpoints(t, sumPayments, places{Server: dsn, From: queue.Name, To: db.Name})
	check := func() {
		job.Await(t, "the payments are summed", func() bool {
			return len(db.Rows(t, fmt.Sprint("SELECT sum(cents) FROM balances HAVING sum(cents) >= ", 3*paid))) > 0
		})
		if got, want := db.Rows(t, "TABLE balances"), []string{fmt.Sprint("a|", paid), fmt.Sprint("b|", 2*paid)}; !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
	pay()
	check()
	pay()
	kill()
	pay()
	check()
}

var countShared = define("count shared", func(p *sdk.Pipeline, at places) {
	numbers := table.FromStream(noted(streams.Subscribe[int](p, at.Server, at.From), at))
	streams.PublishTable(table.Aggregate(numbers, func(n int) int { return n }, table.Count[int]()), at.Server, at.To)
})

func TestSharedStreamToSharedTableAroundAKilledWorker(t *testing.T) {
	flinktest.Require(t)
	broker, published := natstest.Start(t).URL, int64(0)
	publish := func() {
		var lines strings.Builder
		for n := range int64(100) {
			fmt.Fprintln(&lines, published+n)
		}
		n, err := streams.PublishLines(t.Context(), broker, "numbers", strings.NewReader(lines.String()))
		if published += n; err != nil {
			t.Fatal(err)
		}
	}
	job, kill := startWithCheckpoints(t, countShared, places{Server: broker, From: "numbers", To: "counts"})
	check := func() {
		var counts streams.Info
		job.Await(t, "the counts are there", func() bool {
			counts, _ = streams.Describe(t.Context(), broker, "counts")
			return counts.Records >= published
		})
		// A number that came twice would have been counted again, which is two more changes.
		if counts.Records != published {
			t.Fatalf("%d numbers have made %d changes", published, counts.Records)
		}
	}
	publish()
	check()
	publish()
	kill()
	publish()
	check()
	quietSince := sdk.TimeOf(time.Now())
	job.Await(t, "the table's watermark has moved on without a change", func() bool {
		counts, _ := streams.Describe(t.Context(), broker, "counts")
		return counts.Watermark > quietSince
	})
}
