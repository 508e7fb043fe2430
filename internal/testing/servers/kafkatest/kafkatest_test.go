package kafkatest_test

import (
	"slices"
	"testing"

	"github.com/penstock-go/penstock/internal/testing/servers/kafkatest"
)

func TestRecordsOutliveARestart(t *testing.T) {
	kafkatest.EachAlone(t, func(t *testing.T, c *kafkatest.Cluster) {
		topic := c.Topic(t, 2)
		topic.ProduceText(t, 1, "a", "b")
		c.Stop()
		c.Start(t)
		topic.ProduceText(t, 1, "c")
		if got := topic.Await(t, 3); !slices.Equal(got, []string{"a", "b", "c"}) {
			t.Errorf("got %q", got)
		}
	})
}
