package pubsubio

import (
	"fmt"
	"sync"
	"time"

	pb "cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/penstock-go/penstock/internal/engine/source"
	"github.com/penstock-go/penstock/io/internal/untyped"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
)

const (
	nativeURN = "beam:transform:pubsub_read:v1"
	// nativeRemember is how long Dataflow remembers an id attribute.
	nativeRemember = 10 * time.Minute
)

// The fields of Beam's PubSubReadPayload.
const (
	subscriptionField protowire.Number = iota + 2
	timestampAttributeField
	idAttributeField
	withAttributesField
)

// native offers Dataflow's own reader. That drops duplicates itself, so its records have no mark.
func native(s *settings, newUnpacker func() *unpacker) *source.Native {
	unpackers := sync.Pool{New: func() any { return newUnpacker() }}
	return &source.Native{
		Native: driver.Native{URN: nativeURN, Payload: s.nativePayload(), Refusal: s.nativeRefusal()},
		Decode: func(encoded []byte, at sdk.Time, fetch *source.Fetch) error {
			m, err := s.nativeMessage(encoded, at)
			if err != nil {
				return err
			}
			u := unpackers.Get().(*unpacker)
			defer unpackers.Put(u)
			_, err = u.unpack((*untyped.Fetch)(fetch), m, mark{}, at)
			return err
		},
	}
}

func (s *settings) nativeMessage(encoded []byte, at sdk.Time) (Message, error) {
	var whole pb.PubsubMessage
	if err := proto.Unmarshal(encoded, &whole); err != nil {
		return Message{}, fmt.Errorf("the engine's output for %v is not a message: %w", s.subscription, err)
	}
	m := messageOf(&whole)
	if whole.GetPublishTime() == nil {
		m.Published = at.UTC()
	}
	return m, nil
}

func (s *settings) nativePayload() (payload []byte) {
	text := func(field protowire.Number, value string) {
		if value != "" {
			payload = protowire.AppendString(protowire.AppendTag(payload, field, protowire.BytesType), value)
		}
	}
	text(subscriptionField, s.subscription.String())
	text(timestampAttributeField, s.timeAttribute)
	text(idAttributeField, s.idAttribute)
	return protowire.AppendVarint(protowire.AppendTag(payload, withAttributesField, protowire.VarintType), protowire.EncodeBool(true))
}

func (s *settings) nativeRefusal() string {
	switch {
	case s.byField:
		return "its reader of Pub/Sub cannot take event time from a field; publish the time in an attribute and use TimeAttribute, or use the time of publishing"
	case s.idAttribute != "" && s.remember > nativeRemember:
		return fmt.Sprintf("its reader of Pub/Sub remembers an id attribute for %v, and DeduplicateFor asks for %v", nativeRemember, s.remember)
	case len(s.client) > 0:
		return "its reader of Pub/Sub uses the job's own credentials and endpoint, and cannot take ClientOptions"
	}
	return ""
}
