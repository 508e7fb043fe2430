package cmdline

import (
	"flag"
	"net/url"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
	"github.com/penstock-go/penstock/sdk/secret"
)

func TestSecretsStayOffTheTerminal(t *testing.T) {
	const dsn, redacted = "postgres://app:hunter2@db/shop", "postgres://app:xxxxx@db/shop"
	for arg, want := range map[string]string{
		"--help":                 `(default "` + redacted + `")`,
		"--login=hunter2":        "-login: a secret is given by reference",
		"--pin_secret=hunter2":   `invalid value "xxxxx" for flag -pin_secret`,
		"--url=" + dsn + "/%zz":  `invalid value "` + redacted + `/%zz" for flag -url`,
		"--url=http://host/%zz":  "invalid URL escape",
		"---db_password=hunter2": "bad flag syntax",
		"--runner=direct":        "cannot reach " + redacted,
	} {
		t.Run(arg, func(t *testing.T) {
			flags := flag.NewFlagSet("", flag.ContinueOnError)
			flags.String("dsn", dsn, "")
			flags.String("db_password", "hunter2", "")
			flags.Int("pin_secret", 0, "")
			flags.Var(new(secret.Value), "login", "")
			flags.Func("url", "", func(text string) error { _, err := url.Parse(text); return err })
			var out strings.Builder
			c := command{flags: flags, stdout: &out, stderr: &out}
			c.main(t.Context(), []string{arg}, func(p *sdk.Pipeline) { p.Errorf("cannot reach %s", dsn) }, nil)
			if got := out.String(); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
				t.Errorf("want %q and no password in:\n%s", want, got)
			}
		})
	}

	graph := &driver.Graph{Steps: []*driver.Step{{Name: "Read", Notes: []string{"from " + dsn}}}}
	for _, plan := range []string{PlanText(graph), planDOT(graph)} {
		if !strings.Contains(plan, redacted) {
			t.Errorf("want %q in:\n%s", redacted, plan)
		}
	}
}
