package source

import (
	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Native is an option that names a transform of Apache Beam which reads the same stream as the source. An engine that
// implements the transform, as Dataflow does for Pub/Sub, runs it in place of the source's own functions.
type Native struct {
	driver.Native
	// Decode adds what one output of the transform holds to fetch. at is the timestamp that the engine gave it.
	Decode func(record []byte, at driver.Time, fetch *Fetch) error
}

// OptionName implements [graph.Option].
func (*Native) OptionName() string { return "Native" }

func (s *spec) describeNative() *driver.Native {
	if s.native == nil {
		return nil
	}
	native := s.native.Native
	if s.eventTime != nil && native.Refusal == "" {
		native.Refusal = "the engine makes the watermark, and cannot take event time from a field"
	}
	return &native
}

func (s *streamSubtask) Take(record []byte, at driver.Time) (err error) {
	defer s.ctx.Conclude(&err)
	at = batch.ClampTime(at)
	stamp, fetch := driver.Times{Event: at, Due: at}, s.spec.newFetch(s.ctx)
	if err := s.spec.native.Decode(record, at, &fetch); err != nil {
		return err
	}
	fetch.rows.Stamps().Times = batch.Pad(fetch.rows.Stamps().Times, fetch.rows.Len(), stamp)
	s.ctx.EnterStamp(stamp, batch.Unframed)
	fetch.emit(s.ctx, at)
	return nil
}
