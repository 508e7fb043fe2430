package driver

// Entry is one piece of saved state. Its slices are valid only during the call that passes it.
type Entry struct {
	// Hash is that of the key that owns the entry, as in Step.Hash.
	Hash uint32
	Key  []byte
	// Value is nil to delete the entry, and otherwise not empty.
	Value []byte
}

// Stateful is an operator whose state is a set of entries: that of a Keyed step or of a source. The
// operators of a source share their state. The first loads and saves it, while none of them is in a call.
type Stateful interface {
	// Save puts the entries changed since the last Save, or else all of them, to replace all before.
	// A later entry replaces an earlier one with its key.
	Save(all bool, put func(Entry) error) error
	// Load takes each live entry once, in any order, before Open. The watermark is the runner's
	// to save, and to give again with Advance after Open.
	Load(Entry) error
}

// StateFormat describes what a step saves. State that was saved with other Types needs [Step.Upgrade],
// and with another Meaning is of no use.
type StateFormat struct {
	// Types are schemas, by the role that each has in the state.
	Types map[string]string
	// Meaning lists the settings, such as windows, that the state was computed with.
	Meaning []string
}

// Upgrade brings entries that an earlier program saved into today's types.
type Upgrade struct {
	// Rewrite takes the entries in the order of their keys, which it may change too.
	Rewrite func(Entry) (Entry, error)
	// Removed names the fields whose values are let go.
	Removed []string
}
