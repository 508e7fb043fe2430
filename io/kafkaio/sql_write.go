package kafkaio

import (
	"errors"
	"slices"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

func (s *sqlTable) sink() connector.Sink {
	if len(s.topic.names()) != 1 {
		s.Options.Refuse("topic", "must name one topic in a table that is written")
	}
	sink := connector.Sink{
		Changelog: s.value.Writes, Ordered: s.value.Writes == connector.Retract, Location: s.location(),
		Metadata: map[string]row.Type{headersFact: facts[headersFact].Type, timestampFact: facts[timestampFact].Type},
	}
	if s.upserts {
		sink.Changelog = connector.Upsert
	}
	// Without a key to keep them together, a row's insert and delete could be read in the wrong order.
	onePartition := writeOption{"Table", func(w *writeSettings) { w.onePartition = sink.Ordered && s.key.columns == nil }}
	sink.Write = func(records sdk.PCollection[connector.Record], _ connector.Insert) {
		write(records, s.topic, append(slices.Clip(s.writing), onePartition, sdk.Named("Kafka")), s.encode)
	}
	return sink
}

func (s *sqlTable) encode(r connector.Record) (record outgoing, err error) {
	if s.upserts || s.value.Writes == connector.Retract {
		record.Version = r.Version
		if r.Op != table.Delete {
			record.Sequence = 1 // Within a tick, a row goes before its successor comes.
		}
	}
	for i, fact := range s.Metadata {
		switch value := r.Row[len(s.Columns)+i]; {
		case value.IsNull():
		case fact.Key == timestampFact:
			record.Millis, record.Dated = value.Time().UnixMilli(), true
		default:
			if record.Headers, err = headersIn(value); err != nil {
				return record, err
			}
		}
	}
	if s.key.columns != nil {
		if record.Key, err = s.key.encode(r); err != nil {
			return record, err
		}
		record.Keyed = record.Key != nil
	}
	if !s.upserts || r.Op != table.Delete {
		record.Value, err = s.value.encode(r)
	}
	record.Tombstone = record.Value == nil
	return record, err
}

// encode returns nil only for a NULL in the format raw.
func (h *half) encode(r connector.Record) ([]byte, error) {
	held := make(row.Row, len(h.columns))
	for i, column := range h.columns {
		held[i] = r.Row[column]
	}
	return h.Append(make([]byte, 0, 16*len(held)), connector.Record{Op: r.Op, Row: held})
}

func headersIn(entries row.Value) (headers []Header, _ error) {
	for name, value := range entries.Entries() {
		if name.IsNull() {
			return nil, errors.New("the name of a header is NULL")
		}
		header := Header{Key: name.Text()}
		if !value.IsNull() {
			header.Value = []byte(value.Text())
		}
		headers = append(headers, header)
	}
	return headers, nil
}
