package debezium

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/internal/format/rawjson"
)

// field is a schema of Kafka Connect.
type field struct {
	Type, Name, Field string
	Parameters        struct{ Scale, Length json.Number }
	Items             *field
	Fields            []*field

	logical
	members map[string]*field
}

// logical is what a value stands for.
type logical struct {
	// kind is Date, Clock, Timestamp or Duration for a count of units, Number for a decimal, or Bits.
	kind Kind
	unit time.Duration
	// size is a decimal's scale, or the number of bits.
	size int
}

const day = 24 * time.Hour

var logicalTypes = map[string]logical{
	"io.debezium.time.Date":                   {kind: Date, unit: day},
	"io.debezium.time.Time":                   {kind: Clock, unit: time.Millisecond},
	"io.debezium.time.MicroTime":              {kind: Clock, unit: time.Microsecond},
	"io.debezium.time.NanoTime":               {kind: Clock, unit: time.Nanosecond},
	"io.debezium.time.Timestamp":              {kind: Timestamp, unit: time.Millisecond},
	"io.debezium.time.MicroTimestamp":         {kind: Timestamp, unit: time.Microsecond},
	"io.debezium.time.NanoTimestamp":          {kind: Timestamp, unit: time.Nanosecond},
	"io.debezium.time.MicroDuration":          {kind: Duration, unit: time.Microsecond},
	"io.debezium.time.NanoDuration":           {kind: Duration, unit: time.Nanosecond},
	"io.debezium.data.VariableScaleDecimal":   {kind: Number},
	"io.debezium.data.Bits":                   {kind: Bits},
	"org.apache.kafka.connect.data.Date":      {kind: Date, unit: day},
	"org.apache.kafka.connect.data.Time":      {kind: Clock, unit: time.Millisecond},
	"org.apache.kafka.connect.data.Timestamp": {kind: Timestamp, unit: time.Millisecond},
	"org.apache.kafka.connect.data.Decimal":   {kind: Number},
}

// prepare fills in the unexported fields, at every depth.
func (f *field) prepare() {
	if f == nil {
		return
	}
	f.logical, f.members = logicalTypes[f.Name], map[string]*field{}
	f.size, _ = strconv.Atoi(string(f.Parameters.Scale + f.Parameters.Length)) // At most one is given.
	f.Items.prepare()
	for _, member := range f.Fields {
		member.prepare()
		if member != nil {
			f.members[member.Field] = member
		}
	}
}

func (f *field) member(name string) *field {
	if f == nil {
		return nil
	}
	return f.members[name]
}

// schema is the text of an event's schema, and the part of it that describes a row, or nil.
type schema struct {
	text    rawjson.Value
	columns *field
}

// schemas holds those that have been parsed, since every event repeats its own. lastSchema is the last one asked for.
var (
	schemas    = map[rawjson.Value]*schema{}
	schemasMu  sync.Mutex
	lastSchema atomic.Pointer[schema]
)

const maxSchemas = 1024

func columnsOf(text rawjson.Value) (*field, error) {
	schemasMu.Lock()
	defer schemasMu.Unlock()
	known := schemas[text]
	if known == nil {
		var envelope field
		if err := json.Unmarshal([]byte(text), &envelope); err != nil {
			return nil, fmt.Errorf(`the event's "schema" is not one of Kafka Connect: %w`, err)
		}
		envelope.prepare()
		if len(schemas) == maxSchemas {
			clear(schemas)
		}
		known = &schema{rawjson.Value(strings.Clone(string(text))), cmp.Or(envelope.member("after"), envelope.member("before"))}
		schemas[known.text] = known
	}
	lastSchema.Store(known)
	return known.columns, nil
}
