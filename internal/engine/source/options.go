package source

import (
	"reflect"
	"time"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/sdk/driver"
)

const (
	// DefaultIdleAfter is sdk.DefaultIdleAfter.
	DefaultIdleAfter = time.Second
	// MaxFuture is sdk.MaxFuture.
	MaxFuture = 24 * time.Hour
)

// The options of a source, which package sdk describes.
type (
	// EventTime takes each record's time from the record.
	EventTime struct {
		Record   reflect.Type
		Disorder time.Duration
		// Each sets the event time of each record. It is nil if the user has given no function.
		Each func(times []driver.Times, records mem.View)
		// OfColumns, if set, is Each for records that a reader gives as columns. It reports whether it could do that.
		OfColumns func(times []driver.Times, records batch.Columns) bool
		// Func is the user's func(T) time.Time.
		Func any
	}
	// IdleAfter is how long a split may stay quiet and still hold the watermark back.
	IdleAfter time.Duration
	// IdleToClock lets the watermark of an idle stream move up to the clock.
	IdleToClock struct{}
	// AcknowledgeEarly sets [driver.Needs.Early].
	AcknowledgeEarly struct{}
	// RecordType takes the place of [Source.Record], for a connector whose readers add to [Fetch.Rows].
	RecordType struct{ reflect.Type }
)

func (*EventTime) OptionName() string       { return "EventTime" }
func (RecordType) OptionName() string       { return "RecordType" }
func (IdleAfter) OptionName() string        { return "IdleAfter" }
func (IdleToClock) OptionName() string      { return "IdleToClock" }
func (AcknowledgeEarly) OptionName() string { return "AcknowledgeEarly" }

// TakeEventTime returns the option [EventTime], or nil if there is none that suits the records, and the other options.
func TakeEventTime(p *graph.Pipeline, record reflect.Type, opts []graph.Option) (*EventTime, []graph.Option) {
	option, rest := graph.TakeOption(opts, (*EventTime)(nil))
	switch {
	case option == nil || option.Each == nil:
	case option.Record != record:
		p.Errorf("EventTime takes a %v, and the source gives %v", option.Record, record)
	case option.Disorder < 0:
		p.Errorf("the disorder of EventTime is %v, and must not be negative", option.Disorder)
	default:
		return option, rest
	}
	return nil, rest
}

// takeTimeOptions settles how a stream's watermark moves, once it is known what the later steps do about late rows.
func (s *spec) takeTimeOptions(b *op.Builder) {
	idle, opts := graph.TakeOptions[IdleAfter](b.Options)
	toClock, opts := graph.TakeFlag[IdleToClock](opts)
	b.Options, s.idleAfter = opts, DefaultIdleAfter
	if len(idle) > 0 {
		s.idleAfter = time.Duration(idle[len(idle)-1])
	}
	s.idleness = driver.Idleness{Never: s.idleAfter < 0, ToClock: toClock, Disorder: s.disorder}
	b.SettleSource(func(use op.LateUse) bool {
		s.judged = use.Judged && !s.byArrival()
		s.lossless = s.judged && s.Stored && use.LooksAhead()
		if s.judged && len(idle) == 0 && !toClock {
			s.idleAfter, s.idleness.Never, s.idleness.Patient = patience, true, true
		}
		return s.lossless && !use.Expected
	})
}
