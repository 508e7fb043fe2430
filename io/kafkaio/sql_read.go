package kafkaio

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-go/penstock/io/internal/format/sqlformat"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

// fact is a kind of metadata column.
type fact struct {
	row.Type
	of func(*kgo.Record) row.Value
}

const headersFact, timestampFact = "headers", "timestamp"

var facts = map[string]fact{
	"topic":       {row.Of(row.VarChar), func(r *kgo.Record) row.Value { return row.TextValue(r.Topic) }},
	"partition":   {row.Of(row.Int), func(r *kgo.Record) row.Value { return row.IntValue(int64(r.Partition)) }},
	"offset":      {row.Of(row.BigInt), func(r *kgo.Record) row.Value { return row.IntValue(r.Offset) }},
	timestampFact: {row.Type{Kind: row.TimestampLTZ, Precision: 3}, func(r *kgo.Record) row.Value { return row.TimeValue(r.Timestamp, 3) }},
	headersFact:   {row.MapOf(row.Of(row.VarChar), row.Of(row.VarBinary)), headersOf},
	"timestamp-type": {row.Of(row.VarChar), func(r *kgo.Record) row.Value {
		return row.TextValue([...]string{"NoTimestampType", "CreateTime", "LogAppendTime"}[r.Attrs.TimestampType()+1])
	}},
	"leader-epoch": {row.Of(row.Int), func(r *kgo.Record) row.Value {
		if r.LeaderEpoch < 0 {
			return row.Value{}
		}
		return row.IntValue(int64(r.LeaderEpoch))
	}},
}

func headersOf(r *kgo.Record) row.Value {
	entries := make([]row.Entry, len(r.Headers))
	for i, header := range r.Headers {
		entries[i].Key = row.TextValue(strings.ToValidUTF8(header.Key, "\uFFFD"))
		if header.Value != nil {
			entries[i].Value = row.TextValue(string(header.Value))
		}
	}
	return row.MapValue(entries...)
}

func (s *sqlTable) source() connector.Source {
	source := connector.Source{Changelog: s.value.Reads, Finite: s.reading.ends(), Metadata: s.value.WithMetadata(map[string]row.Type{}), Read: s.read}
	for key, fact := range facts {
		source.Metadata[key] = fact.Type
	}
	if s.upserts {
		source.Changelog = connector.Upsert
	}
	if source.Finite {
		source.Location = s.location()
	} else if s.Batch {
		s.Options.Refuse("scan.bounded.mode", "is required in batch mode, such as 'latest-offset'")
	}
	return source
}

func (s *sqlTable) read(p *sdk.Pipeline, scan connector.Scan) sdk.PCollection[connector.Record] {
	settings := s.reading
	settings.replay = settings.ends() && scan.Replay
	opts := append(slices.Clip(scan.Options), readOption{"Table", func(to *readSettings) { *to = settings }}, sdk.Named("Kafka"))
	if settings.isStream() {
		opts = append(opts, scan.StreamOptions...)
	}
	if settings.isStream() && settings.autoCommit {
		opts = append(opts, sdk.AcknowledgeEarly())
	}
	if s.key.Lenient || s.value.Lenient {
		dead := sdk.NewDeadLetters(p)
		opts = append(opts, dead)
		defer sqlformat.SetAside(scan, dead)
	}
	records := sdk.PCollection[connector.Record](read(p, reflect.TypeFor[connector.Record](), s.topic, opts, func() decoder { return s.newRowDecoder(scan).decode }))
	inValue := scan
	inValue.Columns = s.inValue(scan.Columns)
	return s.value.Finish(records, inValue)
}

// inValue numbers the wanted columns as the value's format does.
func (s *sqlTable) inValue(wanted []int) []int {
	numbers := make([]int, len(wanted))
	for at, column := range wanted {
		numbers[at] = slices.Index(s.value.columns, column)
		if column >= len(s.Columns) {
			numbers[at] = len(s.value.columns) + column - len(s.Columns)
		}
	}
	return numbers
}

// rowDecoder makes the rows of one partition.
type rowDecoder struct {
	*sqlTable
	wanted                 []int
	decodeKey, decodeValue func([]connector.Record, []byte) ([]connector.Record, error)
	// fromKey has the places in a row that the key fills, and metadata those of facts.
	fromKey       []int
	metadata      []placedFact
	keys, records []connector.Record
	// check, if set, finds the rows to pass over since they have no event time.
	check func(connector.Record) error
	// inVectors says that the records are inserts whose versions nothing reads. If the value alone makes their rows, addValue is set.
	inVectors bool
	addValue  func(*sqlformat.Vectors, []byte) error
}

type placedFact struct {
	at int
	of func(*kgo.Record) row.Value
}

func (s *sqlTable) newRowDecoder(scan connector.Scan) *rowDecoder {
	wanted := scan.Columns
	d := &rowDecoder{sqlTable: s, wanted: wanted}
	if s.key.Lenient || s.value.Lenient {
		d.check = scan.Check
	}
	inKey, inValue := make([]int, len(wanted)), s.inValue(wanted)
	for at, column := range wanted {
		inKey[at] = slices.Index(s.key.columns, column)
		switch {
		case column >= len(s.Columns):
			if fact, own := facts[s.Metadata[column-len(s.Columns)].Key]; own { // Any other is the format's.
				d.metadata = append(d.metadata, placedFact{at, fact.of})
			}
		case inKey[at] >= 0 && (s.upserts || inValue[at] < 0): // An upsert's key must be that of its tombstone.
			inValue[at], d.fromKey = -1, append(d.fromKey, at)
		default:
			inKey[at] = -1
		}
	}
	d.decodeValue = s.value.NewDecoder(inValue)
	if d.fromKey != nil {
		d.decodeKey = s.key.NewDecoder(inKey)
	}
	d.inVectors = !s.upserts && s.value.Reads == connector.Append && len(s.Key) == 0 && !s.reading.recordTime
	if d.inVectors && d.fromKey == nil && d.metadata == nil && d.check == nil {
		d.addValue = s.value.NewVectorDecoder(inValue)
	}
	return d
}

// sequenceBits leaves room below the offset for the changes of one record.
const sequenceBits = 16

func (d *rowDecoder) decode(record *kgo.Record, version int64, out *output) (err error) {
	if d.addValue != nil {
		if err := d.addValue(vectorsOf(out), record.Value); err != nil {
			return setAside(out, d.value.Lenient, record.Value, err)
		}
		return nil
	}
	rejected := false
	if d.upserts && record.Value == nil {
		d.records = append(d.records[:0], connector.Record{Op: table.Delete, Row: make(row.Row, len(d.wanted))})
	} else if d.records, err = d.decodeValue(d.records[:0], record.Value); err != nil {
		if err := setAside(out, d.value.Lenient, record.Value, err); err != nil {
			return err
		}
		rejected = true
	}
	if len(d.records) == 0 {
		return nil
	}
	key, err := d.keyOf(record)
	if err != nil {
		if err := setAside(out, d.key.Lenient, record.Key, fmt.Errorf("the key: %w", err)); err != nil || key == nil {
			return err
		}
	}
	for i, made := range d.records {
		if key != nil {
			for _, at := range d.fromKey {
				made.Row[at] = key[at]
			}
		}
		for _, fact := range d.metadata {
			made.Row[fact.at] = fact.of(record)
		}
		made.Version, made.Sequence = version, record.Offset<<sequenceBits|int64(min(i, 1<<sequenceBits-1))
		if d.check == nil {
			d.add(out, made)
		} else if err := d.check(made); err == nil {
			d.add(out, made)
		} else if !rejected {
			rejected = true
			if err := out.reject(record.Value, err); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *rowDecoder) add(out *output, made connector.Record) {
	if d.inVectors {
		vectorsOf(out).Add(made.Row)
	} else {
		add(out, made)
	}
}

func vectorsOf(out *output) *sqlformat.Vectors {
	if out.columns == nil {
		out.columns = sqlformat.NewVectors()
	}
	return out.columns.(*sqlformat.Vectors)
}

// keyOf returns the row of a record's key, or nil for one of NULLs. A lenient format may give both a row and an error.
func (d *rowDecoder) keyOf(record *kgo.Record) (_ row.Row, err error) {
	if d.decodeKey == nil {
		return nil, nil
	}
	d.keys, err = d.decodeKey(d.keys[:0], record.Key)
	switch {
	case len(d.keys) == 1:
		return d.keys[0].Row, err
	case len(d.keys) > 1:
		return nil, errors.New("it holds several rows")
	case err == nil && (d.upserts || slices.ContainsFunc(d.fromKey, func(at int) bool { return d.Columns[d.wanted[at]].Type.NotNull })):
		return nil, errors.New("the record has none, and its columns are NOT NULL")
	}
	return nil, err
}

// setAside rejects a record if the format that refused it is lenient. The step has dead letters if either format is.
func setAside(out *output, lenient bool, data []byte, cause error) error {
	if !lenient {
		return fmt.Errorf("%s: %w", out.place(), cause)
	}
	return out.reject(data, cause)
}
