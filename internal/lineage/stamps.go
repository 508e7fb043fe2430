package lineage

import (
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
)

// stampUses is true for the collections whose stamps a later step reads, and false for those whose stamps are new.
type stampUses map[*driver.Collection]bool

func stampUsesOf(c Collection) stampUses {
	all := sdk.PerPipeline[stampUses](c.Pipeline())
	if *all == nil {
		*all = stampUses{}
	}
	return *all
}

// ReadStamps records that a step goes by the event time or the origin of each element of c.
func ReadStamps(c Collection) {
	uses := stampUsesOf(c)
	for left := []*driver.Collection{c.Edge()}; len(left) > 0; left = left[1:] {
		if _, known := uses[left[0]]; !known {
			uses[left[0]], left = true, append(left, left[0].Producer.Inputs...)
		}
	}
}

// NewStamps records that the step which has just made c keeps no event time or origin of its input.
func NewStamps(c Collection) { stampUsesOf(c)[c.Edge()] = false }

// StampsAreRead returns the function that reports, once the graph is complete, whether the elements of c need event
// times and origins of their own. Any task may call that.
func StampsAreRead(c Collection) func() bool {
	uses, edge := stampUsesOf(c), c.Edge()
	return func() bool { return uses[edge] }
}
