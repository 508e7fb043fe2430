package lineage

import (
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Stamps says which elements need an event time and an origin of their own.
type Stamps int

// Each includes those before it.
const (
	NoStamps Stamps = iota
	// FirstStamps are those of the first among equal elements.
	FirstStamps
	AllStamps
)

// stampUses has what later steps read of each collection, and what some steps keep of their inputs.
type stampUses struct{ read, kept map[*driver.Collection]Stamps }

func stampUsesOf(c graph.Collection) *stampUses {
	all := graph.Shared[stampUses](c.Pipeline())
	if all.read == nil {
		*all = stampUses{map[*driver.Collection]Stamps{}, map[*driver.Collection]Stamps{}}
	}
	return all
}

func (u *stampUses) add(edge *driver.Collection, read Stamps) {
	if read <= u.read[edge] {
		return
	}
	u.read[edge] = read
	if kept, limited := u.kept[edge]; limited {
		read = min(read, kept)
	}
	for _, in := range edge.Producer.Inputs {
		u.add(in, read)
	}
}

// ReadStamps records that a step goes by the event time or the origin of each element of c.
func ReadStamps(c graph.Collection) { stampUsesOf(c).add(c.Edge(), AllStamps) }

// KeepsOnly records that the step which has just made c passes on only some of its input's stamps.
func KeepsOnly(c graph.Collection, kept Stamps) { stampUsesOf(c).kept[c.Edge()] = kept }

// StampsRead returns the function that tells, once the graph is complete, what later steps read of c. Any task may call that.
func StampsRead(c graph.Collection) func() Stamps {
	uses, edge := stampUsesOf(c), c.Edge()
	return func() Stamps { return uses.read[edge] }
}
