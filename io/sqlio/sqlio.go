// Package sqlio has the connectors that come with SQL: filesystem, datagen, print and blackhole. Their
// options are Flink's, and docs/sql.md lists them.
package sqlio

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/io/internal/format/sqlformat"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/connector"
)

// Connectors returns all the connectors of this package, for sql.NewSession. opts are for [Filesystem].
func Connectors(opts ...sdk.Option) []connector.Connector {
	return []connector.Connector{Filesystem(opts...), Datagen(), Print(), Blackhole()}
}

// Blackhole returns the connector "blackhole", which takes every change of every column and keeps nothing.
func Blackhole() connector.Connector {
	discard := func(*op.Context, *batch.Batch, *op.Outlet) error { return nil }
	return connector.Connector{Name: "blackhole", Sink: func(t connector.Table) (connector.Sink, error) {
		return connector.Sink{Changelog: sqlformat.ChangelogOf(t), Write: func(records sdk.PCollection[connector.Record], _ connector.Insert) {
			op.EachBatch(graph.Collection(records), reflect.TypeFor[struct{}](), []sdk.Option{sdk.Named("Discard")}, discard)
		}}, nil
	}}
}
