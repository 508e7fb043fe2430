package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/cmd/penstock/internal/cli"
	"github.com/penstock-go/penstock/internal/testing/programtest"
	"github.com/penstock-go/penstock/internal/testing/servers/natstest"
)

func numbered(from, to int) string {
	var lines strings.Builder
	for n := from; n <= to; n++ {
		fmt.Fprintf(&lines, "{\"n\":%d}\n", n)
	}
	return lines.String()
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

func TestStreamCommands(t *testing.T) {
	url := natstest.Start(t).URL
	programtest.Output(t, numbered(1, 10), "stream", "publish", "numbers", "--broker", url)
	if got := programtest.Output(t, "", "stream", "tail", "numbers", "--broker", url, "--from", "beginning", "--where", "n > 5", "--limit", "3"); got != numbered(6, 8) {
		t.Errorf("the tail is %q", got)
	}
	t.Setenv(cli.BrokerVariable, "")
	programtest.Fails(t, "--broker or $PENSTOCK_BROKER", "", "stream", "list")
	t.Setenv(cli.BrokerVariable, url)
	programtest.Fails(t, "(records published before that: 1)", "{\"n\":11,\"s\":\"\u009b2J\"}\nn=12\n", "stream", "publish", "numbers", "--keys=odd")
	if got := programtest.Output(t, "", "stream", "tail", "numbers", "--from=beginning", "--keys=odd", "--limit=1"); got != `{"n":11,"s":"\u009b2J"}`+"\n" {
		t.Errorf("the tail is %q", got)
	}
	wantIn(t, programtest.Output(t, "", "stream", "list"), "numbers stream 11 ")
	wantIn(t, programtest.Output(t, "", "stream", "describe", "numbers"), "records 11", "retention 168h", "column n BIGINT", "column s STRING")
	programtest.Output(t, "", "stream", "delete", "numbers")
	programtest.Fails(t, "there is no such stream", "", "stream", "describe", "numbers")
}

func TestSQLSharesATableOnPrism(t *testing.T) {
	const shared = "CREATE TABLE shared (n INT) WITH ('connector' = 'stream'); CREATE TABLE total (n INT) WITH ('connector' = 'stream', 'changelog-mode' = 'retract');"
	url := natstest.Start(t).URL
	for _, insert := range []string{"INSERT INTO shared SELECT n FROM numbers", "INSERT INTO total SELECT SUM(n) FROM shared"} {
		wantOutput(t, "", "-e", tables+shared+insert, "--runner=prism", "--environment_type=PROCESS", "--broker", url)
	}
	if got, want := programtest.Output(t, "", "stream", "tail", "total", "--broker", url), `{"op":"+","at":"1970-01-01 00:00:04.999","row":{"n":10}}`+"\n"; got != want {
		t.Errorf("the table is %q, want %q", got, want)
	}
}
