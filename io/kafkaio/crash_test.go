package kafkaio

import (
	"flag"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/penstock-go/penstock/internal/testing/programtest"
	"github.com/penstock-go/penstock/internal/testing/servers/kafkatest"
	"github.com/penstock-go/penstock/runners"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/table"
)

const asCopier = "PENSTOCK_TEST_KAFKA_COPIER"

// copyTopic is the program that is killed. It copies a topic to two others, one of them exactly once, and keeps counts in a third.
func copyTopic() {
	brokers, in, once, atLeast := flag.String("brokers", "", ""), flag.String("in", "", ""), flag.String("once", "", ""), flag.String("at_least", "", "")
	counts := flag.String("counts", "", "")
	runners.Main(func(p *sdk.Pipeline) {
		values := Read(p, Topic{Brokers: *brokers, Name: *in}, asText, Group("copier"))
		Write(values, Topic{Brokers: *brokers, Name: *once}, asData, ExactlyOnce("copies"))
		Write(values, Topic{Brokers: *brokers, Name: *atLeast}, asData)
		byLastDigit := table.Aggregate(table.FromStream(values), func(text string) string { return text[len(text)-1:] }, table.Count[string]())
		WriteUpserts(table.ToUpserts(byLastDigit), Topic{Brokers: *brokers, Name: *counts}, asData, func(n int64) ([]byte, error) { return fmt.Append(nil, n), nil })
	})
}

func TestKillsAndABrokerRestartLoseNothingAndDoubleNothing(t *testing.T) {
	kafkatest.EachAlone(t, func(t *testing.T, c *cluster) {
		in, once, atLeast, counts, state := c.Topic(t, 3), c.Topic(t, 2), c.Topic(t, 2), c.Topic(t, 2), t.TempDir()
		var printed programtest.Transcript
		t.Cleanup(func() {
			if t.Failed() {
				t.Log(&printed)
			}
		})
		launch := func() *exec.Cmd {
			cmd := programtest.Command(t, "--brokers", c.Brokers, "--in", in.Name, "--once", once.Name, "--at_least", atLeast.Name, "--counts", counts.Name,
				"--checkpoint_dir", state, "--checkpoint_interval=50ms", "--batch_interval=10ms")
			cmd.Env, cmd.Stderr = append(cmd.Env, asCopier+"=1"), &printed
			must(t, cmd.Start())
			return cmd
		}
		sent := 0
		feed := func() {
			in.ProduceText(t, sent/10%3, numbered(sent, sent+10)...)
			sent += 10
		}
		feedUntilMoreIsWritten := func() {
			before := sent
			kafkatest.Eventually(t, "more output", func() bool {
				feed()
				return len(once.Committed(t)) > before+30
			})
			feed()
		}
		for range 3 {
			cmd := launch()
			feedUntilMoreIsWritten()
			must(t, cmd.Process.Kill())
			wantError(t, cmd.Wait(), "killed")
		}
		cmd := launch()
		feedUntilMoreIsWritten()
		retries := func() int { return strings.Count(printed.String(), "retrying") }
		before := retries()
		c.Stop()
		kafkatest.Eventually(t, "retries", func() bool { return retries() >= before+3 })
		c.Start(t)
		feedUntilMoreIsWritten()
		once.Await(t, sent)
		wantCounts := map[string]string{}
		for digit := range 10 {
			wantCounts[fmt.Sprint(digit)] = fmt.Sprint(sent / 10)
		}
		kafkatest.Eventually(t, "the right counts", func() bool { return maps.Equal(lastValues(counts.Committed(t)), wantCounts) })
		must(t, cmd.Process.Signal(syscall.SIGTERM))
		must(t, cmd.Wait())
		wantSame(t, "exactly once", once.Texts(t), numbered(0, sent)...)
		wantSame(t, "at least once", slices.Compact(slices.Sorted(slices.Values(atLeast.Texts(t)))), numbered(0, sent)...)
	})
}

func TestStopDoesNotHangInAnOutage(t *testing.T) {
	t.Parallel()
	c := kafkatest.Fake(t)
	q := c.Topic(t, 1)
	q.ProduceText(t, 0, "a")
	j := start(t, readText(at(c, q), Group("g")), onDemand(t.TempDir()))
	j.results(1)
	c.Stop()
	wantSame(t, "records", j.stop(), "a")
}
