package lineage

import (
	"time"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/sdk/driver"
)

// lags has the lag of each collection that has been asked about, or has been added to.
type lags map[*driver.Collection]time.Duration

func lagsOf(c graph.Collection) lags {
	all := graph.Shared[lags](c.Pipeline())
	if *all == nil {
		*all = lags{}
	}
	return *all
}

func (l lags) of(edge *driver.Collection) time.Duration {
	lag, known := l[edge]
	if !known {
		for _, in := range edge.Producer.Inputs {
			lag = max(lag, l.of(in))
		}
		l[edge] = lag
	}
	return lag
}

// Lag returns how long after a time in its value an element can be due, though it was on time at its source.
func Lag(c graph.Collection) time.Duration { return lagsOf(c).of(c.Edge()) }

// AddLag records that the step which has just made c can hold an element for d.
func AddLag(c graph.Collection, d time.Duration) {
	if !c.Edge().Bounded {
		lagsOf(c)[c.Edge()] = Lag(c) + d
	}
}
