package pubsubio

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"google.golang.org/api/option"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/io/internal/format/sqlformat"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// Connectors returns the SQL connector "pubsub", which reads a table's 'subscription' and writes to its 'topic'.
func Connectors() []connector.Connector {
	return []connector.Connector{{Name: "pubsub", Source: tableSource, Sink: tableSink}}
}

// The keys of metadata columns.
const (
	idFact         = "message-id"
	publishedFact  = "publish-time"
	attributesFact = "attributes"
	orderingFact   = "ordering-key"
)

var (
	varchar       = row.Of(row.VarChar)
	writableFacts = map[string]row.Type{attributesFact: row.MapOf(varchar, varchar), orderingFact: varchar}
	readableFacts = map[string]row.Type{
		attributesFact: writableFacts[attributesFact], orderingFact: varchar,
		idFact: varchar, publishedFact: {Kind: row.TimestampLTZ, Precision: 3},
	}
)

type sqlTable struct {
	connector.Table
	format       sqlformat.Format
	subscription Subscription
	topic        Topic
	// client is for both ways.
	client, reading []sdk.Option
}

// newSQLTable takes all the options, of which that named needed must be given.
func newSQLTable(t connector.Table, needed string) *sqlTable {
	o := t.Options
	name := func(key string) string {
		value, given := o.Lookup(key)
		if given && !shortName.MatchString(value) {
			o.Refuse(key, "is '%s', and %s", value, shortNameRule)
		}
		return value
	}
	count := func(key string, fallback, most int64) int {
		n := o.Int(key, fallback)
		if n < 1 || n > most {
			o.Refuse(key, "must be from 1 to %d", most)
		}
		return int(n)
	}
	o.Required("project")
	o.Required(needed)
	s := &sqlTable{
		Table: t, format: sqlformat.Message(t, "format"),
		subscription: Subscription{name("project"), name("subscription")}, topic: Topic{name("project"), name("topic")},
	}
	if endpoint := o.String("endpoint", ""); endpoint != "" {
		s.client = append(s.client, ClientOptions(option.WithEndpoint(endpoint)))
	}
	remember, settle := o.Duration("scan.deduplicate-for", defaultRemember), o.Duration("scan.settle", defaultSettle)
	if settle == 0 || settle > maxSettle {
		o.Refuse("scan.settle", "must be from 1 ms to %v min", maxSettle.Minutes())
	}
	s.reading = []sdk.Option{
		DeduplicateFor(remember), Settle(settle), Streams(count("scan.streams", 1, maxStreams)),
		MaxUnacknowledged(count("scan.max-unacknowledged", defaultMaxUnacked, math.MaxInt32)),
	}
	if o.Bool("scan.acknowledge-early", false) {
		s.reading = append(s.reading, sdk.AcknowledgeEarly())
	}
	if attribute, given := o.Lookup("scan.id-attribute"); given {
		if attribute == "" || remember == 0 {
			o.Refuse("scan.id-attribute", "needs the name of an attribute, and a 'scan.deduplicate-for' above 0")
		}
		s.reading = append(s.reading, IDAttribute(attribute))
	}
	return s
}

func tableSource(t connector.Table) (connector.Source, error) {
	s := newSQLTable(t, "subscription")
	if t.Batch {
		t.Options.Refuse("subscription", "makes an endless stream, which batch mode cannot read")
	}
	return connector.Source{Changelog: s.format.Reads, Metadata: s.format.WithMetadata(readableFacts), Read: s.read}, nil
}

func (s *sqlTable) read(p *sdk.Pipeline, scan connector.Scan) sdk.PCollection[connector.Record] {
	opts := slices.Concat(scan.Options, scan.StreamOptions, s.client, s.reading, []sdk.Option{sdk.Named("PubSub")})
	if !scan.Replay {
		opts = append(opts, ArrivalTime())
	}
	if s.format.Lenient {
		dead := sdk.NewDeadLetters(p)
		opts = append(opts, dead)
		defer sqlformat.SetAside(scan, dead)
	}
	records := read(p, reflect.TypeFor[record[connector.Record]](), s.subscription, func() decoder { return s.newDecoder(scan) }, opts)
	return s.format.Finish(sdk.PCollection[connector.Record](records), scan)
}

func (s *sqlTable) newDecoder(scan connector.Scan) decoder {
	wanted := scan.Columns
	decode, sequence := s.format.NewDecoder(wanted), int64(0)
	return func(values *mem.Slice, m Message) error {
		records, start := (*[]connector.Record)(mem.Pointer(values)), values.Len()
		dst, err := decode(*records, m.Data)
		for i := start; i < len(dst); i++ {
			// Messages that were published together have one time.
			sequence++
			dst[i].Version, dst[i].Sequence = m.Published.UnixMicro(), sequence
			for at, column := range wanted {
				if column < len(s.Columns) {
					continue
				}
				if key := s.Metadata[column-len(s.Columns)].Key; !strings.HasPrefix(key, "value.") { // Those are the format's.
					dst[i].Row[at] = factOf(m, key)
				}
			}
		}
		if s.format.Lenient && scan.Check != nil {
			usable := slices.DeleteFunc(dst[start:], func(made connector.Record) bool {
				unusable := scan.Check(made)
				err = cmp.Or(err, unusable)
				return unusable != nil
			})
			dst = dst[:start+len(usable)]
		}
		*records = dst
		return err
	}
}

func factOf(m Message, key string) row.Value {
	switch key {
	case idFact:
		return row.TextValue(m.ID)
	case publishedFact:
		return row.TimeValue(m.Published, 3)
	case orderingFact:
		if m.OrderingKey == "" {
			return row.Value{}
		}
		return row.TextValue(m.OrderingKey)
	}
	entries := make([]row.Entry, 0, len(m.Attributes))
	for name, value := range m.Attributes {
		entries = append(entries, row.Entry{Key: row.TextValue(name), Value: row.TextValue(value)})
	}
	return row.MapValue(entries...)
}

func tableSink(t connector.Table) (connector.Sink, error) {
	s := newSQLTable(t, "topic")
	return connector.Sink{
		Changelog: s.format.Writes, Ordered: s.format.Writes != connector.Append, Metadata: writableFacts,
		Write: func(records sdk.PCollection[connector.Record], _ connector.Insert) {
			WriteFunc(records, s.topic, s.encode, append(slices.Clip(s.client), sdk.Named("PubSub"))...)
		},
	}, nil
}

func (s *sqlTable) encode(r connector.Record) (m Message, err error) {
	for i, fact := range s.Metadata {
		switch value := r.Row[len(s.Columns)+i]; {
		case value.IsNull():
		case fact.Key == orderingFact:
			m.OrderingKey = value.Text()
		default:
			if m.Attributes, err = attributesOf(value); err != nil {
				return m, err
			}
		}
	}
	m.Data, err = s.format.Append(nil, r)
	return m, err
}

func attributesOf(entries row.Value) (map[string]string, error) {
	attributes := map[string]string{}
	for name, value := range entries.Entries() {
		if name.IsNull() {
			return nil, errors.New("the name of an attribute is NULL")
		} else if value.IsNull() {
			return nil, fmt.Errorf("the attribute %.40q is NULL, which Pub/Sub cannot hold", name.Text())
		}
		attributes[name.Text()] = value.Text()
	}
	return attributes, nil
}
