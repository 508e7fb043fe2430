package pgio

import (
	"errors"
	"reflect"
	"strconv"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

type cdcTable struct {
	connector.Table
	server            server
	name              tableName
	slot, publication string
}

func cdcSource(t connector.Table) (connector.Source, error) {
	o := t.Options
	port := o.Int("port", 5432)
	if port < 1 || port > 65535 {
		o.Refuse("port", "must be from 1 to 65535")
	}
	s := settings{"host": o.Required("hostname"), "port": strconv.FormatInt(port, 10), "user": o.Required("username"), "dbname": o.Required("database-name")}
	for _, name := range []string{"sslmode", "sslrootcert", "sslcert", "sslkey"} {
		s[name] = o.String("debezium.database."+name, "")
	}
	c := &cdcTable{
		Table: t, server: server{s.dsn(), o.String("password", "")},
		name: tableName{o.Required("schema-name"), o.Required("table-name")}, slot: o.Required("slot.name"),
	}
	c.publication = o.String("debezium.publication.name", c.slot)
	o.OneOf("decoding.plugin.name", "", "pgoutput")
	o.OneOf("scan.startup.mode", "", "initial")
	// Either gives the same table.
	o.OneOf("changelog-mode", "", "all", "upsert")
	if !slotName.MatchString(c.slot) {
		o.Refuse("slot.name", "is '%s', and %s", c.slot, slotNameRule)
	}
	if err := c.name.check(); err != nil {
		o.Refuse("table-name", "is not valid: %v", err)
	}
	if t.Batch {
		return connector.Source{}, errors.New("'postgres-cdc' makes an endless stream, which batch mode cannot read; use the connector 'jdbc'")
	}
	return connector.Source{Changelog: connector.Retract, Read: c.read}, checkTypes(t.Columns)
}

func (c *cdcTable) read(p *sdk.Pipeline, scan connector.Scan) sdk.PCollection[connector.Record] {
	if scan.Replay {
		p.Errorf("the table %q cannot have a WATERMARK, since the time of a captured change is that of its commit", c.Name)
	}
	slot := (*sdk.PerPipeline[slots](p))[slotKey{c.server.dsn, c.slot}]
	if slot == nil {
		slot = newSlot(p, c.server, c.slot, []sdk.Option{Publication(c.publication), sdk.Named("Slot")})
	}
	if slot.publication != c.publication {
		p.Errorf("the tables that share the slot %s must have one publication, and have %q and %q", c.slot, slot.publication, c.publication)
	}
	changes := capture(slot, reflect.TypeFor[table.Change[row.Row]](), c.name, rowCodec(pick(c.Columns, scan.Columns)), nil)
	return transforms.Map(sdk.PCollection[table.Change[row.Row]](changes), func(change table.Change[row.Row]) connector.Record {
		return connector.Record{Op: change.Op, Row: change.Row}
	})
}
