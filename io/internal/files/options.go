package files

import (
	"cmp"
	"reflect"
	"time"

	"golang.org/x/text/encoding"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/sdk"
)

// Setting is an option that changes settings of type S.
type Setting[S any] struct {
	Name  string
	Apply func(*S)
}

// OptionName implements sdk.Option.
func (s Setting[S]) OptionName() string { return s.Name }

// Configure applies the options that are for settings, and returns the rest.
func Configure[S any](settings *S, opts []sdk.Option) []sdk.Option {
	own, rest := sdk.TakeOptions[Setting[S]](opts)
	for _, setting := range own {
		setting.Apply(settings)
	}
	return rest
}

// FileName is the option by which each value of a reader learns the name of its file.
type FileName struct {
	// Elem is the type of the values that Set takes.
	Elem reflect.Type
	Set  func(v mem.Pointer, name string)
}

// OptionName implements sdk.Option.
func (FileName) OptionName() string { return "FileName" }

// ReadSettings are set by the options of package fileio, which describes them.
type ReadSettings struct {
	Also           []string
	Encoding       encoding.Encoding
	SkipLines      int
	MaxRecordBytes int
	SplitBytes     int64
	Replay         bool
	Pace           *float64
	Watch          *time.Duration
	IgnoreChanges  bool
	// InOrder reads a watched folder one file at a time.
	InOrder bool
	// Keeps, if set, leaves out files and whole folders.
	Keeps keepFunc
}

func (s *ReadSettings) pace() float64 { return *cmp.Or(s.Pace, new(0.0)) }

func readSettings(p *sdk.Pipeline, opts []sdk.Option) (ReadSettings, []sdk.Option) {
	s := ReadSettings{MaxRecordBytes: 64 << 20, SplitBytes: 8 << 20}
	opts = Configure(&s, opts)
	switch {
	case s.SkipLines < 0:
		p.Errorf("SkipLines is %d, and must not be negative", s.SkipLines)
	case s.MaxRecordBytes < 1:
		p.Errorf("MaxRecordBytes is %d, and must be positive", s.MaxRecordBytes)
	case s.SplitBytes < 1:
		p.Errorf("SplitBytes is %d, and must be positive", s.SplitBytes)
	case s.Pace != nil && !(*s.Pace > 0):
		p.Errorf("the pace is %v records a second, and must be positive", *s.Pace)
	case s.Watch != nil && *s.Watch <= 0:
		p.Errorf("the interval of Watch is %v, and must be positive", *s.Watch)
	case s.Watch == nil && s.IgnoreChanges:
		p.Errorf("IgnoreChanges is for Watch")
	case s.Watch != nil && s.Replay:
		p.Errorf("Watch does not go with Replay or ReplayAt")
	}
	return s, opts
}

// WriteSettings are set by the options of package fileio, which describes them.
type WriteSettings struct {
	Shards      int
	Suffix      string
	Compression string
	Interval    time.Duration
	// FileBytes is 0 if files have no limit.
	FileBytes int64
	// Append gives each run files of its own, so that it replaces none.
	Append bool
}
