package connector_test

import (
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/penstock-go/penstock/transforms/sql/connector"
)

func TestDurations(t *testing.T) {
	const refused = -1
	for text, want := range map[string]time.Duration{
		"250": 250 * time.Millisecond, "5ms": 5 * time.Millisecond, " 10 s ": 10 * time.Second, "2 Minutes": 2 * time.Minute, "1d": 24 * time.Hour,
		"": refused, "s": refused, "-1 s": refused, "1.5 h": refused, "3 weeks": refused, "9999999999999 d": refused,
	} {
		o := connector.NewOptions(map[string]string{"wait": text})
		if got := o.Duration("wait", refused); got != want || (o.Err() != nil) != (want == refused) {
			t.Errorf("%q is %v with the error %v, and not %v", text, got, o.Err(), want)
		}
	}
}

func TestOptionsRememberWhatIsAsked(t *testing.T) {
	o := connector.NewOptions(map[string]string{"on": "TRUE", "count": "x", "properties.group.id": "g", "other": ""})
	if !o.Bool("on", false) || o.Int("count", 4) != 4 || o.Required("topic") != "" || !maps.Equal(o.WithPrefix("properties."), map[string]string{"group.id": "g"}) {
		t.Error("a value is wrong")
	}
	if bad, ok := errors.AsType[*connector.OptionError](o.Err()); !ok || bad.Key != "count" {
		t.Errorf("the first fault is %v", o.Err())
	}
	if asked := o.Asked(); !slices.Equal(asked, []string{"count", "on", "properties.group.id", "topic"}) {
		t.Errorf("%q have been asked for", asked)
	}
}
