package driver

// Slot is a key for spreading work: slots 0 to n-1 fall evenly on the workers even when n is
// small, which hashed keys do not.
type Slot int

// Worker returns which of that many workers the direct runner gives the slot to.
func (s Slot) Worker(workers int) int { return Owner(s.Hash(), workers) }

// Hash returns that of [Step.Hash]. Multiples of the golden ratio are the most evenly spread sequence on a circle.
func (s Slot) Hash() uint32 { return uint32(s) * 0x9e3779b9 }
