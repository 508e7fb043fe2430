package kafkaio

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/secret"
	"github.com/penstock-go/penstock/transforms/sql/connector"
)

const skipLostKey = "scan.skip-lost-records"

func topicOf(o *connector.Options) Topic {
	t := Topic{
		Brokers: o.Required("properties.bootstrap.servers"),
		Name:    strings.ReplaceAll(o.String("topic", ""), ";", ","), Pattern: o.String("topic-pattern", ""),
	}
	protocol := o.OneOf("properties.security.protocol", "PLAINTEXT", "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
	// An option that the protocol has no use for is refused, or the user would believe in a protection that is not there.
	if trust, identity := pemFile(o, "truststore"), pemFile(o, "keystore"); strings.HasSuffix(protocol, "SSL") {
		t.TLS = &TLS{CA: trust, Certificate: identity, Key: identity}
	} else if !trust.IsZero() || !identity.IsZero() {
		o.Refuse("properties.security.protocol", "must be 'SSL' or 'SASL_SSL' with a truststore or a keystore")
	}
	mechanism := o.OneOf("properties.sasl.mechanism", "", "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
	if _, given := o.Lookup(jaasKey); strings.HasPrefix(protocol, "SASL") {
		t.SASL = loginOf(o, mechanism)
	} else if given || mechanism != "" {
		o.Refuse("properties.security.protocol", "must be 'SASL_SSL' or 'SASL_PLAINTEXT' with the options of SASL")
	}
	if err := t.check(); err != nil {
		key := "topic"
		if len(items(t.Brokers, ",")) == 0 {
			key = "properties.bootstrap.servers"
		} else if t.Pattern != "" {
			key = "topic-pattern"
		}
		o.Refuse(key, "is wrong: %v", err)
	}
	return t
}

func pemFile(o *connector.Options, store string) (file secret.Value) {
	o.OneOf("properties.ssl."+store+".type", "PEM", "PEM")
	if path := o.String("properties.ssl."+store+".location", ""); path != "" {
		file = secret.File(path)
	}
	return file
}

const jaasKey = "properties.sasl.jaas.config"

var (
	jaasSetting = regexp.MustCompile(`(\w+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;"']+))`)
	jaasEscape  = regexp.MustCompile(`\\(.)`)
	reference   = regexp.MustCompile(`^\{((?:env|file):.*)\}$`)
)

// loginOf reads Java's form of a login: LoginModule required username="…" password="…";
func loginOf(o *connector.Options, mechanism string) SASL {
	settings := map[string]string{}
	for _, match := range jaasSetting.FindAllStringSubmatch(o.Required(jaasKey), -1) {
		settings[match[1]] = jaasEscape.ReplaceAllString(match[2]+match[3]+match[4], "$1")
	}
	if len(settings) != 2 || settings["username"] == "" || settings["password"] == "" {
		o.Refuse(jaasKey, "must have a username and a password, and no other setting")
	}
	login := SASL{Mechanism: mechanism, User: settings["username"], Password: secret.Literal(settings["password"])}
	if match := reference.FindStringSubmatch(settings["password"]); match != nil {
		if err := login.Password.Set(match[1]); err != nil {
			o.Refuse(jaasKey, "is wrong: %v", err)
		}
	}
	return login
}

func clientOptions(o *connector.Options) []kgo.Opt {
	return []kgo.Opt{kgo.ClientID(o.String("properties.client.id", clientID))}
}

func scanOptions(o *connector.Options, upserts bool) readSettings {
	s := readSettings{
		group: o.String("properties.group.id", ""), client: clientOptions(o), skipLost: o.Bool(skipLostKey, false),
		autoCommit:       o.Bool("properties.enable.auto.commit", false),
		discover:         o.Duration("scan.topic-partition-discovery.interval", defaultDiscovery),
		dirty:            o.OneOf("properties.isolation.level", "", "read_committed", "read_uncommitted") == "read_uncommitted",
		uncommittedStart: map[string]offsetKind{"earliest": earliest, "latest": latest}[o.OneOf("properties.auto.offset.reset", "", "earliest", "latest", "none")],
	}
	// A table of upserts is wrong unless it is read from the beginning.
	s.from = Earliest()
	if !upserts {
		fallback := "earliest-offset"
		if s.group != "" {
			fallback = "group-offsets"
		}
		s.from = offsetOption(o, "scan.startup.", fallback, "earliest-offset", s.group)
	}
	s.until = offsetOption(o, "scan.bounded.", "unbounded", "unbounded", s.group)
	return s
}

// offsetOption reads a mode and its argument. own is the mode that only this end of a read has.
func offsetOption(o *connector.Options, prefix, fallback, own, group string) (offset Offset) {
	mode := o.OneOf(prefix+"mode", fallback, own, "latest-offset", "group-offsets", "timestamp", "specific-offsets")
	millisKey, offsetsKey := prefix+"timestamp-millis", prefix+"specific-offsets"
	for _, argument := range [][2]string{{millisKey, "timestamp"}, {offsetsKey, "specific-offsets"}} {
		if _, given := o.Lookup(argument[0]); given && mode != argument[1] {
			o.Refuse(argument[0], "needs '%smode' = '%s'", prefix, argument[1])
		} else if mode == argument[1] {
			o.Required(argument[0])
		}
	}
	switch mode {
	case "earliest-offset":
		return Earliest()
	case "latest-offset":
		return Latest()
	case "group-offsets":
		if group == "" {
			o.Refuse(prefix+"mode", "is 'group-offsets', which needs 'properties.group.id'")
		}
		return Committed()
	case "timestamp":
		return AtTime(time.UnixMilli(o.Int(millisKey, 0)))
	case "specific-offsets":
		offsets, ok := parseOffsets(o.String(offsetsKey, ""))
		if !ok {
			o.Refuse(offsetsKey, "must be like 'partition:0,offset:42;partition:1,offset:300', with each partition once")
		}
		return AtOffsets(offsets)
	}
	return offset
}

var specificOffset = regexp.MustCompile(`^partition\s*:\s*(\d+)\s*,\s*offset\s*:\s*(\d+)$`)

func parseOffsets(text string) (map[int32]int64, bool) {
	offsets := map[int32]int64{}
	for _, item := range items(text, ";") {
		match := specificOffset.FindStringSubmatch(item)
		if match == nil {
			return nil, false
		}
		partition, errPartition := strconv.ParseInt(match[1], 10, 32)
		offset, errOffset := strconv.ParseInt(match[2], 10, 64)
		if _, repeated := offsets[int32(partition)]; repeated || errPartition != nil || errOffset != nil {
			return nil, false
		}
		offsets[int32(partition)] = offset
	}
	return offsets, len(offsets) > 0
}

func sinkOptions(o *connector.Options, changes bool) []sdk.Option {
	number := func(key string, fallback, least, most int64) int64 {
		n := o.Int(key, fallback)
		if n < least || n > most {
			o.Refuse(key, "must be from %d to %d", least, most)
		}
		return n
	}
	millis := func(key string, fallback, least, most time.Duration) time.Duration {
		return time.Duration(number(key, fallback.Milliseconds(), least.Milliseconds(), most.Milliseconds())) * time.Millisecond
	}
	codec := map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}[o.OneOf("properties.compression.type", "snappy", "none", "gzip", "snappy", "lz4", "zstd")]
	guarantee := o.OneOf("sink.delivery-guarantee", "", "none", "at-least-once", "exactly-once")
	settings := writeSettings{
		transactional:      guarantee == "exactly-once",
		changes:            changes && guarantee != "none",
		id:                 o.String("sink.transactional-id-prefix", ""),
		maxBytes:           int(number("properties.max.request.size", defaultMessageBytes, minMessageBytes, maxMessageBytes)),
		transactionTimeout: millis("properties.transaction.timeout.ms", defaultTransactionTimeout, time.Second, 24*time.Hour),
		client: append(clientOptions(o), kgo.ProducerBatchCompression(codec),
			kgo.ProducerLinger(millis("properties.linger.ms", 10*time.Millisecond, 0, time.Minute))),
	}
	o.OneOf("sink.partitioner", "", "default")
	if settings.transactional && settings.id == "" {
		o.Refuse("sink.delivery-guarantee", "is 'exactly-once', which needs a 'sink.transactional-id-prefix'")
	}
	return []sdk.Option{writeOption{"Table", func(to *writeSettings) { *to = settings }}}
}
