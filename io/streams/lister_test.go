package streams

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/internal/testing/servers/natstest"
	"github.com/penstock-go/penstock/io/streams/broker"
	"github.com/penstock-go/penstock/sdk/secret"
)

func TestAPatternTakesANewPasswordAfterAFailure(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "password")
	options := broker.Options{Dir: t.TempDir(), Listen: "127.0.0.1:0", User: "app"}
	var list func() error
	for _, password := range []string{"first", "second"} {
		if err := os.WriteFile(file, []byte(password), 0o600); err != nil {
			t.Fatal(err)
		}
		options.Password = secret.Literal(password)
		var running *broker.Broker
		// A connection of another test may have the port for a moment.
		natstest.Eventually(t, "the broker to start", func() bool {
			var err error
			running, err = broker.Start(options)
			return err == nil
		})
		if url := running.URL(); list == nil {
			options.Listen = url[strings.Index(url, "127.0.0.1"):]
			lister := new(latecomers).lister("nats://app:{file:"+file+"}@"+options.Listen, "*")
			list = func() error {
				_, err := lister(t.Context())
				return err
			}
		}
		natstest.Eventually(t, "a listing with the "+password+" password", func() bool { return list() == nil })
		if err := running.Close(); err != nil {
			t.Fatal(err)
		}
	}
}
