package kafkaio

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/testing/servers/kafkatest"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk/secret"
)

func fileOf(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "secret")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestTLSAndSASL(t *testing.T) {
	kafkatest.EachSecured(t, func(t *testing.T, c *cluster) {
		q, identity := c.Topic(t, 1), kafkatest.Identity()
		certificate, key, topic := secret.Literal(identity.Certificate), secret.Literal(identity.Key), at(c, q)
		topic.TLS = &TLS{CA: certificate, Certificate: certificate, Key: key}
		mechanisms := []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}
		for i, mechanism := range mechanisms {
			topic.SASL = SASL{mechanism, kafkatest.User, secret.File(fileOf(t, kafkatest.Password))}
			start(t, writeText(topic, []string{mechanism})).all()
			wantSame(t, mechanism, start(t, readText(topic, Until(Latest()))).all(), mechanisms[:i+1]...)
		}

		const guess = "wonderland"
		wrong := topic
		wrong.SASL.Password = secret.Literal(guess)
		_, err := start(t, readText(wrong), direct.RetryFor(time.Millisecond)).Wait()
		if wantError(t, err, "looking up the Kafka topic"); strings.Contains(fmt.Sprint(err), guess) {
			t.Errorf("the password is in %v", err)
		}
		if c.Fake == nil { // The fake only hangs up.
			start(t, writeText(wrong, []string{"a"})).fails("SASL_AUTHENTICATION_FAILED")
		}
		topic.TLS = &TLS{Certificate: certificate, Key: key}
		start(t, readText(topic)).fails("certificate")

		got := runScript(t, declare(c, "t", "v STRING", q, fmt.Sprintf(`'format' = 'raw', 'scan.bounded.mode' = 'latest-offset',
			'properties.security.protocol' = 'SASL_SSL', 'properties.sasl.mechanism' = 'SCRAM-SHA-512',
			'properties.sasl.jaas.config' = 'org.apache.kafka.common.security.scram.ScramLoginModule required username="%s" password="{file:%s}";',
			'properties.ssl.truststore.type' = 'PEM', 'properties.ssl.truststore.location' = '%s', 'properties.ssl.keystore.location' = '%s'`,
			kafkatest.User, fileOf(t, kafkatest.Password), fileOf(t, identity.Certificate), fileOf(t, identity.Key+identity.Certificate))), "SELECT v FROM t")
		wantSame(t, "in SQL", got, mechanisms...)
	})
}
