// Package sqlio has the connectors that come with SQL: filesystem, datagen, print and blackhole. Their
// options are Flink's, and docs/sql.md lists them.
package sqlio

import (
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/connector"
)

// Connectors returns all the connectors of this package, for sql.NewSession.
func Connectors() []connector.Connector {
	return []connector.Connector{Filesystem(), Datagen(), Print(), Blackhole()}
}

// Blackhole returns the connector "blackhole", which takes every change of every column and keeps nothing.
func Blackhole() connector.Connector {
	discard := func(*sdk.Context, connector.Record, *sdk.Emitter[struct{}]) error { return nil }
	return connector.Connector{Name: "blackhole", Sink: func(t connector.Table) (connector.Sink, error) {
		return connector.Sink{Changelog: changelogOf(t), Write: func(records sdk.PCollection[connector.Record], _ bool) {
			sdk.ParDo(records, discard, sdk.Named("Discard"))
		}}, nil
	}}
}

// changelogOf is for a table that can take or give either kind.
func changelogOf(t connector.Table) connector.Changelog {
	if len(t.Key) > 0 {
		return connector.Upsert
	}
	return connector.Retract
}
