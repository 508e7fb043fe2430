package sdk

import (
	"math/bits"
	"slices"
)

type withOrigins bool

func (withOrigins) OptionName() string { return "WithOrigins" }

// WithOrigins makes the sources upstream of a step give each record an [Origin], which the step finds in
// its elements' stamps. An element inherits the origin of the one that it is made from. [InDueOrder] implies it.
func WithOrigins() Option { return withOrigins(true) }

// askForOrigins passes the need for origins upstream, to the sources.
func (p *Pipeline) askForOrigins() {
	for _, step := range slices.Backward(p.graph.Steps) {
		for _, in := range step.Inputs {
			in.Producer.Needs.Origins = in.Producer.Needs.Origins || step.Needs.Origins
		}
	}
}

// splitAt numbers the split that an element with an origin stands for. Splits keep the order of their elements
// while neither part of the origin has over 32 bits, and beyond that have some other fixed order.
func splitAt(element Origin) uint64 { return bits.RotateLeft64(element.Split, 32) + element.Position }

// appendOrigins appends the origins of the n records after last, and moves last to the last of them.
func appendOrigins(dst []Origin, last *Origin, n int) []Origin {
	dst = slices.Grow(dst, n)
	for range n {
		last.Position++
		dst = append(dst, *last)
	}
	return dst
}
