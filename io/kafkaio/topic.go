// Package kafkaio reads and writes Apache Kafka topics, in Go and in SQL, on every runner.
//
// A read keeps its offsets in the job's checkpoints, and has a watermark for each partition. A write is
// at least once, or with [ExactlyOnce] in transactions. Topics must exist.
package kafkaio

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/penstock-go/penstock/sdk/secret"
)

// Topic says where records are, and how to get in.
type Topic struct {
	// Brokers has the host:port of one or more brokers, with commas between them.
	Brokers string
	// Name is the topic. A read takes several, with commas between them.
	Name string
	// Pattern takes the place of Name in a read: a regular expression that matches the whole of each name.
	Pattern string
	// TLS, if set, encrypts the connections.
	TLS *TLS
	// SASL, if it has a User, logs in.
	SASL SASL
}

// TLS holds texts in PEM, such as secret.File("ca.pem"). The zero value trusts the system's authorities.
type TLS struct {
	// CA has the certificates to trust in place of the system's.
	CA secret.Value
	// Certificate and Key identify the client, for brokers that ask.
	Certificate, Key secret.Value
}

// SASL is a login.
type SASL struct {
	// Mechanism is PLAIN, which is the default, SCRAM-SHA-256 or SCRAM-SHA-512.
	Mechanism string
	User      string
	Password  secret.Value
}

const clientID = "penstock"

var topicName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)

// items splits a list, and drops the space around its items and the empty ones.
func items(list, separator string) []string {
	var found []string
	for item := range strings.SplitSeq(list, separator) {
		item = strings.TrimSpace(item)
		if item != "" {
			found = append(found, item)
		}
	}
	return found
}

func (t Topic) names() []string {
	return slices.Compact(slices.Sorted(slices.Values(items(t.Name, ","))))
}

func (t Topic) pattern() (*regexp.Regexp, error) {
	if _, err := regexp.Compile(t.Pattern); err != nil {
		return nil, err
	}
	return regexp.Compile(`^(?:` + t.Pattern + `)$`)
}

func (t Topic) label() string { return strings.Join(t.names(), ",") + t.Pattern }

// check finds the faults that show without a connection or a secret.
func (t Topic) check() error {
	switch {
	case len(items(t.Brokers, ",")) == 0:
		return errors.New("no Kafka brokers are given")
	case (len(t.names()) == 0) == (t.Pattern == ""):
		return errors.New("a Kafka topic needs either a name or a pattern")
	case t.TLS != nil && t.TLS.Certificate.IsZero() != t.TLS.Key.IsZero():
		return errors.New("a TLS certificate and its key must be given together")
	case t.SASL != SASL{} && (t.SASL.User == "" || t.SASL.Password.IsZero()):
		return errors.New("a SASL login needs a user and a password")
	}
	for _, name := range t.names() {
		if !topicName.MatchString(name) {
			return fmt.Errorf("%q cannot name a Kafka topic, which has up to 249 letters, digits, dots, hyphens and underscores", name)
		}
	}
	if _, err := t.pattern(); err != nil {
		return fmt.Errorf("the pattern of topics: %w", err)
	}
	_, err := t.SASL.mechanism("")
	return err
}

func (s SASL) mechanism(password string) (sasl.Mechanism, error) {
	switch strings.ToUpper(s.Mechanism) {
	case "", "PLAIN":
		return plain.Auth{User: s.User, Pass: password}.AsMechanism(), nil
	case "SCRAM-SHA-256":
		return scram.Auth{User: s.User, Pass: password}.AsSha256Mechanism(), nil
	case "SCRAM-SHA-512":
		return scram.Auth{User: s.User, Pass: password}.AsSha512Mechanism(), nil
	}
	return nil, fmt.Errorf("the SASL mechanism is %q, and must be PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512", s.Mechanism)
}

func (t *TLS) config() (*tls.Config, error) {
	ca, errCA := t.CA.Resolve()
	certificate, errCertificate := t.Certificate.Resolve()
	key, errKey := t.Key.Resolve()
	if err := errors.Join(errCA, errCertificate, errKey); err != nil {
		return nil, err
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if ca != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(ca)) {
			return nil, fmt.Errorf("the TLS authority %v has no certificate in PEM", t.CA)
		}
	}
	if certificate != "" {
		pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
		if err != nil {
			return nil, fmt.Errorf("the TLS certificate %v with the key %v: %w", t.Certificate, t.Key, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// connect resolves the secrets and returns a client, which dials at its first request.
func (t Topic) connect(extra ...kgo.Opt) (_ *kgo.Client, err error) {
	opts := []kgo.Opt{
		kgo.SeedBrokers(items(t.Brokers, ",")...), kgo.ClientID(clientID), kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(metadataAge), kgo.RetryTimeout(requestRetryFor),
	}
	var config *tls.Config
	if t.TLS != nil {
		if config, err = t.TLS.config(); err != nil {
			return nil, err
		}
	}
	opts = append(opts, kgo.Dialer(dialer(config)))
	if t.SASL.User != "" {
		password, err := t.SASL.Password.Resolve()
		if err != nil {
			return nil, err
		}
		mechanism, err := t.SASL.mechanism(password)
		if err != nil {
			return nil, err
		}
		opts = append(opts, kgo.SASL(mechanism))
	}
	return kgo.NewClient(append(opts, extra...)...)
}
