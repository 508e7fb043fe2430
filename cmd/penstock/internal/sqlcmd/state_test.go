package sqlcmd

import (
	"os"
	"testing"

	"github.com/penstock-go/penstock/internal/testing/staterecord"
	"github.com/penstock-go/penstock/sdk"
)

// The script is only built, so it needs none of its servers.
func TestStateIsSavedAsRecorded(t *testing.T) {
	script, err := os.ReadFile("testdata/state.sql")
	if err != nil {
		t.Fatal(err)
	}
	graph, err := sdk.Build(func(p *sdk.Pipeline) { newSession("nats://127.0.0.1:1").Exec(p, string(script)) }, sdk.Settings{})
	if err != nil {
		t.Fatal(err)
	}
	staterecord.Check(t, "testdata/state.txt", staterecord.Describe(graph))
}
