package pgio

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/internal/testing/servers/pgtest"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms/table"
)

func TestTheRightsThatTheManualListsAreEnough(t *testing.T) {
	db := newDatabase(t, itemsTable+"CREATE TABLE copy (LIKE items INCLUDING ALL); INSERT INTO items VALUES (1, 0, 'a'), (2, 0, 'b')")
	db.Exec(t, fmt.Sprintf(`CREATE ROLE %s LOGIN REPLICATION PASSWORD '%s'; REVOKE CREATE ON SCHEMA public FROM PUBLIC;
		GRANT SELECT ON items TO %[1]s; CREATE PUBLICATION %[1]s FOR TABLE items;
		CREATE TABLE penstock_marks (sink text PRIMARY KEY, mark text NOT NULL);
		GRANT SELECT, INSERT, UPDATE ON penstock_marks TO %[1]s; GRANT SELECT, INSERT, UPDATE, DELETE ON copy TO %[1]s`, db.Name, pgtest.Password))
	dsn := strings.NewReplacer(pgtest.User+":", db.Name+":", "sslmode=disable", "sslmode=verify-full&sslrootcert="+db.Server.Certificate()).Replace(db.DSN)
	j := start(t, func(p *sdk.Pipeline) {
		items := Capture[item](NewSlot(p, dsn, db.Name), "items")
		Upsert(table.ToUpserts(table.WithKey(items, func(i item) int { return i.ID })), dsn, "copy")
	})
	for _, change := range []string{"SELECT", "DELETE FROM items WHERE id = 1; UPDATE items SET body = repeat('x', 100000)"} {
		db.Exec(t, change)
		want := db.Rows(t, "TABLE items")
		j.until("the copy after "+change, func() bool { return slices.Equal(db.Rows(t, "TABLE copy"), want) })
	}
}

func TestCaptureNeedsALogicalLog(t *testing.T) {
	t.Parallel()
	db := pgtest.Start(t, "wal_level=replica").Database(t)
	db.Exec(t, itemsTable)
	wantError(t, sdktest.RunError(t, captureItems(db.DSN, db.Name, new(view))), "set it to logical")
}
