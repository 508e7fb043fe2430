package driver

import "cmp"

// Times are the two times of an element.
type Times struct {
	// Event is when the element happened.
	Event Time
	// Due is what watermarks bound: Event, or later if the element came behind the watermark.
	Due Time
}

// Frame is the window and pane of an element.
type Frame struct {
	Window Window
	Pane   Pane
}

// Origin is the place in its source of the record that an element comes from. It orders the elements
// that tie in time. The zero Origin is that of an element which has none, such as the result of an aggregate.
type Origin struct {
	// Split rises with the order of the source's splits, and Position with that of a split's records.
	Split, Position uint64
}

// Compare orders origins by split and then by position.
func (o Origin) Compare(other Origin) int {
	if o.Split != other.Split {
		return cmp.Compare(o.Split, other.Split)
	}
	return cmp.Compare(o.Position, other.Position)
}

// Stamps are the columns that travel beside the values of a batch. Each is either as long as the
// batch or empty, which stands for MinTime, for the global window and for no origin.
type Stamps struct {
	Times   []Times
	Frames  []Frame
	Origins []Origin
}

// TimesAt returns the times of a row.
func (s *Stamps) TimesAt(row int) Times {
	if len(s.Times) == 0 {
		return Times{MinTime, MinTime}
	}
	return s.Times[row]
}

// FrameAt returns the window and pane of a row.
func (s *Stamps) FrameAt(row int) Frame {
	if len(s.Frames) == 0 {
		return Frame{Window: GlobalWindow()}
	}
	return s.Frames[row]
}

// OriginAt returns the origin of a row.
func (s *Stamps) OriginAt(row int) Origin {
	if len(s.Origins) == 0 {
		return Origin{}
	}
	return s.Origins[row]
}

// EarliestDue returns the least due time of a batch that has rows.
func (s *Stamps) EarliestDue() Time {
	earliest := s.TimesAt(0).Due
	for _, times := range s.Times {
		earliest = min(earliest, times.Due)
	}
	return earliest
}

// Batch is a run of elements of one collection. A batch passed to a function is valid only during
// the call and must not be changed by it; to keep rows, copy them to a [Collection.NewBatch].
// Methods that take another batch need one of the same element type.
type Batch interface {
	Len() int
	Stamps() *Stamps
	// Append adds all rows of another batch.
	Append(from Batch)
	// Gather adds the given rows of another batch.
	Gather(from Batch, rows []int32)
	// Encode appends the rows, with their stamps, to dst as one block.
	Encode(dst []byte) ([]byte, error)
	// Decode adds the rows of the block at the start of src, or none if it fails. It keeps no
	// reference to src.
	Decode(src []byte) (rest []byte, err error)
	// Format returns a row as package fmt prints it.
	Format(row int) string
	// Reset empties the batch and keeps its memory.
	Reset()
}

// Stamp is all that travels with an element beside its value.
type Stamp struct {
	// Time is the event time.
	Time Time
	// Due is Time, or the watermark of its source if the element came behind that. Lateness is
	// judged by Due, so it depends on the data alone.
	Due    Time
	Window Window
	Pane   Pane
	Origin Origin
}
