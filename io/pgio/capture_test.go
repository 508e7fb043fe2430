package pgio

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/penstock-go/penstock/internal/testing/servers/pgtest"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/table"
)

type item struct {
	ID, N int
	Body  *string
}

func (i item) line() string {
	if i.Body == nil {
		return fmt.Sprintf("%d|%d|NULL", i.ID, i.N)
	}
	return fmt.Sprintf("%d|%d|%s", i.ID, i.N, *i.Body)
}

const (
	itemsTable = "CREATE TABLE items (id int PRIMARY KEY, n int NOT NULL DEFAULT 0, body text, unread text);"
	allItems   = "SELECT id, n, body FROM items"
	// largeBody is 10 KB that do not compress, so Postgres keeps them out of line.
	largeBody = "(SELECT string_agg(md5(random()::text), '') FROM generate_series(1, 320))"
)

func captureItems(dsn, slot string, into *view) func(*sdk.Pipeline) {
	return func(p *sdk.Pipeline) {
		into.follow(table.Map(Capture[item](NewSlot(p, dsn, slot), "items"), item.line))
	}
}

func TestCaptureFollowsRandomChanges(t *testing.T) {
	t.Parallel()
	for name, definition := range map[string]string{
		"primary key": itemsTable,
		"full":        itemsTable + "ALTER TABLE items REPLICA IDENTITY FULL",
		"index":       "CREATE TABLE items (unread text, body text, n int NOT NULL, id int NOT NULL); CREATE UNIQUE INDEX i ON items (id) INCLUDE (n); ALTER TABLE items REPLICA IDENTITY USING INDEX i",
		"no key":      "CREATE TABLE items (id int, n int, body text, unread text); ALTER TABLE items REPLICA IDENTITY FULL",
	} {
		t.Run(name, func(t *testing.T) {
			db, random := newDatabase(t, definition), rand.New(rand.NewPCG(1, 2))
			conn := db.Connect(t)
			change := func() {
				var statements []string
				for range 1 + random.IntN(8) {
					id, other := random.IntN(8), random.IntN(8)
					choices := []string{
						fmt.Sprintf("INSERT INTO items (id, n, body) VALUES (%d, 0, %s) ON CONFLICT DO NOTHING", id, largeBody),
						fmt.Sprintf("INSERT INTO items (id, n, body) VALUES (%d, 0, ''), (%d, 0, NULL) ON CONFLICT DO NOTHING", id, other),
						fmt.Sprintf("UPDATE items SET n = n + 1 WHERE id >= %d", id),
						fmt.Sprintf("UPDATE items SET unread = 'x' WHERE id = %d", id),
						fmt.Sprintf("UPDATE items SET id = %d WHERE id = %d AND NOT EXISTS (SELECT FROM items WHERE id = %[1]d)", id, other),
						fmt.Sprintf("DELETE FROM items WHERE ctid = (SELECT min(ctid) FROM items WHERE id = %d)", id),
						"SAVEPOINT s; DELETE FROM items; ROLLBACK TO s",
					}
					if statements = append(statements, choices[random.IntN(len(choices))]); random.IntN(40) == 0 {
						statements = append(statements, "TRUNCATE items")
					}
				}
				_, err := conn.Exec(t.Context(), "BEGIN;"+strings.Join(statements, ";")+";COMMIT")
				must(t, err)
			}
			var got view
			change()
			j := start(t, captureItems(db.DSN, db.Name, &got))
			for range 8 {
				for range 8 {
					change()
				}
				j.catchUp(&got, db, allItems)
			}
		})
	}
}

// This is the pitfall of a capture that loses an unchanged TOAST column.
func TestLargeValueSurvivesUpdatesOfOtherColumns(t *testing.T) {
	db := newDatabase(t, itemsTable+"INSERT INTO items VALUES (1, 0, "+largeBody+")")
	var got view
	state := t.TempDir()
	j := start(t, captureItems(db.DSN, db.Name, &got), onDemand(state))
	j.catchUp(&got, db, allItems)
	db.Exec(t, "INSERT INTO items VALUES (2, 0, "+largeBody+"); UPDATE items SET n = 1")
	j.catchUp(&got, db, allItems)
	j.stop()
	db.Exec(t, "UPDATE items SET id = id + 10")
	start(t, captureItems(db.DSN, db.Name, &got), onDemand(state)).catchUp(&got, db, allItems)
}

func TestCapturedValuesAreThoseOfAQuery(t *testing.T) {
	db := newDatabase(t, everythingTable)
	rows := someOfEverything()
	var got sdktest.Collector[table.Change[everything]]
	write := func(row everything) {
		sdktest.Run(t, func(p *sdk.Pipeline) { Append(sdk.Create(p, []everything{row}), db.DSN, everythingName) })
	}
	write(rows[1])
	j := start(t, func(p *sdk.Pipeline) {
		got.Collect(table.ToRetractions(Capture[everything](NewSlot(p, db.DSN, db.Name, Publication(`it's "odd", too`)), everythingName)))
	})
	j.until("the snapshot", func() bool { return len(got.Values()) == 1 })
	write(rows[0])
	j.until("the insert", func() bool { return len(got.Values()) == 2 })
	want := []table.Change[everything]{{Row: rows[1]}, {Row: rows[0]}}
	if diff := cmp.Diff(want, got.Values()); diff != "" {
		t.Error(diff)
	}
}

// This is the pitfall of impossible intermediate results, with the two sides of a transfer in two tables.
func TestTransactionsAndTheSnapshotAreWholeAcrossTables(t *testing.T) {
	db := newDatabase(t, `CREATE TABLE credits (id int PRIMARY KEY, n int); CREATE TABLE debits (id int PRIMARY KEY, n int);
		INSERT INTO credits SELECT i, 1 FROM generate_series(0, 1199) i; INSERT INTO debits TABLE credits`)
	type side struct{ ID, N int }
	var totals sdktest.Collector[table.Change[table.Pair[int, int]]]
	j := start(t, func(p *sdk.Pipeline) {
		slot := NewSlot(p, db.DSN, db.Name)
		byID := func(name string) table.Table[sdk.KV[int, side]] {
			return table.KeyBy(Capture[side](slot, name), func(s side) int { return s.ID })
		}
		joined := table.Values(table.Join(byID("credits"), byID("debits")))
		type both = transforms.Joined[side, side]
		sums := table.And(table.Sum(func(b both) int { return b.Left.N }), table.Sum(func(b both) int { return b.Right.N }))
		totals.Collect(table.ToRetractions(table.Total(joined, sums)))
	}, direct.BatchInterval(time.Millisecond))
	conn, total := db.Connect(t), 1200
	transfer := func(accounts int) {
		_, err := conn.Exec(t.Context(), fmt.Sprintf("UPDATE credits SET n = n + 1 WHERE id < %d; UPDATE debits SET n = n + 1 WHERE id < %[1]d", accounts))
		must(t, err)
		total += accounts
	}
	j.until("many ticks", func() bool {
		for range 10 {
			transfer(1)
		}
		return len(totals.Values()) > 20
	})
	for range 3 {
		transfer(1200)
	}
	j.until("the last total", func() bool {
		return slices.Contains(totals.Values(), table.Change[table.Pair[int, int]]{Row: table.Pair[int, int]{First: total, Second: total}})
	})
	for _, change := range totals.Values() {
		if sums := change.Row; sums.First != sums.Second || sums.First > 0 && sums.First < 1200 {
			t.Fatalf("the database never had the sums %v", sums)
		}
	}
}

func TestBacklogHasTheTimesOfItsCommits(t *testing.T) {
	db := newDatabase(t, itemsTable+"INSERT INTO items VALUES (0)")
	var got view
	state := t.TempDir()
	j := start(t, captureItems(db.DSN, db.Name, &got), onDemand(state))
	j.catchUp(&got, db, allItems)
	j.stop()
	var before, after [3]sdk.Time
	for i := range before {
		before[i] = sdk.TimeOf(time.Now())
		db.Exec(t, "INSERT INTO items VALUES ($1)", i+1)
		after[i] = sdk.TimeOf(time.Now()).Add(testTick)
		pgtest.Eventually(t, "a later tick", func() bool { return sdk.TimeOf(time.Now()) > after[i].Add(testTick) })
	}
	start(t, captureItems(db.DSN, db.Name, &got), onDemand(state)).catchUp(&got, db, allItems)
	for i, change := range got.changes.Stamped()[1:] {
		if change.Stamp.Time < before[i] || change.Stamp.Time > after[i] {
			t.Errorf("%v has the time %v, and was committed between %v and %v", change.Value, change.Stamp.Time, before[i], after[i])
		}
	}
}

const manyItems = "INSERT INTO items SELECT i, 0, repeat('x', 200) FROM generate_series(1, 6000) i"

// stallIn starts a capture, and returns once it has taken a part of a snapshot or transaction, and can get no more.
func stallIn(t *testing.T, db *pgtest.Database, phase string, got *view, opts ...direct.Option) *job {
	proxy := newProxy(t, db)
	proxy.hold.Store(true)
	var pieces sdktest.Collector[piece]
	build := func(p *sdk.Pipeline) {
		slot := NewSlot(p, proxy.dsn, db.Name)
		got.follow(table.Map(Capture[item](slot, "items"), item.line))
		pieces.Collect(slot.pieces)
	}
	fill := func() {
		proxy.limit.Store(800_000)
		db.Exec(t, manyItems)
	}
	if phase == "snapshot" {
		fill()
	}
	j := start(t, build, opts...)
	if phase == "transaction" {
		j.until("the snapshot", func() bool { return j.Watermark() > sdk.MinTime })
		fill()
	}
	j.until("a part", func() bool {
		return proxy.interrupted.Load() > 0 && slices.ContainsFunc(pieces.Values(), func(p piece) bool { return len(p.Edits) > 0 })
	})
	return j
}

func TestInterruptionsInMidSnapshotAndMidTransaction(t *testing.T) {
	t.Parallel()
	for _, phase := range []string{"snapshot", "transaction"} {
		t.Run("crash in a "+phase, func(t *testing.T) {
			db, state := newDatabase(t, itemsTable), t.TempDir()
			var got view
			j := stallIn(t, db, phase, &got, onDemand(state))
			must(t, j.Checkpoint(t.Context()))
			j.crash()
			db.Exec(t, "DELETE FROM items WHERE id % 3 = 0; UPDATE items SET n = 1 WHERE id % 3 = 1")
			start(t, captureItems(db.DSN, db.Name, &got), onDemand(state)).catchUp(&got, db, allItems)
			if changes := len(got.changes.Values()); phase == "snapshot" && changes != 4000 {
				t.Errorf("a snapshot of 4000 rows has made %d changes", changes)
			}
		})
		t.Run("drain in a "+phase, func(t *testing.T) {
			var got view
			j := stallIn(t, newDatabase(t, itemsTable), phase, &got)
			j.Drain()
			_, err := j.Wait()
			if must(t, err); len(got.rows()) > 0 {
				t.Errorf("%d rows of 6000 are published", len(got.rows()))
			}
		})
	}
	t.Run("lost connections", func(t *testing.T) {
		db := newDatabase(t, itemsTable+manyItems)
		proxy := newProxy(t, db)
		proxy.limit.Store(800_000)
		var got view
		j := start(t, captureItems(proxy.dsn, db.Name, &got))
		j.catchUp(&got, db, allItems)
		proxy.limit.Store(800_000)
		db.Exec(t, "UPDATE items SET id = -id")
		if j.catchUp(&got, db, allItems); proxy.interrupted.Load() != 2 {
			t.Errorf("%d connections were cut, want 2", proxy.interrupted.Load())
		}
	})
}

func TestSlotAdvancesOnlyAfterACheckpointAndWhileTablesAreQuiet(t *testing.T) {
	db := newDatabase(t, itemsTable+"CREATE TABLE other (n int)")
	var got view
	j := start(t, captureItems(db.DSN, db.Name, &got), onDemand(t.TempDir()))
	j.until("the snapshot", func() bool { return j.Watermark() > sdk.MinTime })
	logEnd := func() string { return db.Rows(t, "SELECT pg_current_wal_flush_lsn()")[0] }
	passed := func(place string) bool {
		return db.Rows(t, fmt.Sprintf("SELECT confirmed_flush_lsn > '%s' FROM pg_replication_slots WHERE slot_name = '%s'", place, db.Name))[0] == "t"
	}
	before := logEnd()
	db.Exec(t, "INSERT INTO items VALUES (1)")
	j.catchUp(&got, db, allItems)
	// A watermark that has moved on shows that the server has answered later reports.
	now := sdk.TimeOf(time.Now())
	if j.until("later reports", func() bool { return j.Watermark() > now.Add(2*maxPingEvery) }); passed(before) {
		t.Error("the slot has advanced with no checkpoint")
	}
	before = logEnd()
	db.Exec(t, "INSERT INTO other VALUES (1)")
	j.until("the slot to pass a change of another table", func() bool {
		must(t, j.Checkpoint(t.Context()))
		return passed(before)
	})
}

func TestResumingRefusesAGap(t *testing.T) {
	t.Parallel()
	const change = "INSERT INTO items VALUES (2)"
	for name, c := range map[string]struct {
		statements []string
		want       string
	}{
		"dropped slot":  {[]string{"SELECT pg_drop_replication_slot('SLOT')"}, "it is missing"},
		"advanced slot": {[]string{change, "SELECT pg_replication_slot_advance('SLOT', pg_current_wal_flush_lsn())"}, "ahead of the job"},
		"new slot":      {[]string{change, "SELECT pg_drop_replication_slot('SLOT')", "SELECT pg_create_logical_replication_slot('SLOT', 'pgoutput')"}, "ahead of the job"},
		"unpublished":   {[]string{"ALTER PUBLICATION SLOT DROP TABLE items", change, "ALTER PUBLICATION SLOT ADD TABLE items"}, "has changed since the snapshot"},
		"new table":     {[]string{"DROP TABLE items;" + itemsTable + "ALTER PUBLICATION SLOT ADD TABLE items"}, "has changed since the snapshot"},
		"new column":    {[]string{"ALTER TABLE items DROP n; ALTER TABLE items ADD n int DEFAULT 5"}, "has changed since the snapshot"},
		// The catalog looks as it did, so only the log can tell.
		"type and back": {[]string{"ALTER TABLE items ALTER n TYPE numeric", change, "ALTER TABLE items ALTER n TYPE int"}, `the column "n" has another type`},
		"name and back": {[]string{"ALTER TABLE items RENAME n TO m", change, "ALTER TABLE items RENAME m TO n"}, `the column "n" is gone`},
		"key and back":  {[]string{"ALTER TABLE items REPLICA IDENTITY NOTHING", change, "ALTER TABLE items REPLICA IDENTITY DEFAULT"}, "replica identity is not the same"},
	} {
		t.Run(name, func(t *testing.T) {
			db, state := newDatabase(t, itemsTable+"INSERT INTO items VALUES (1)"), t.TempDir()
			var got view
			j := start(t, captureItems(db.DSN, db.Name, &got), onDemand(state))
			j.catchUp(&got, db, allItems)
			j.stop()
			db.Await(t, "SELECT active FROM pg_replication_slots WHERE database = current_database()", "f")
			for _, statement := range c.statements {
				db.Exec(t, strings.ReplaceAll(statement, "SLOT", db.Name))
			}
			start(t, captureItems(db.DSN, db.Name, &got), onDemand(state)).fails(c.want)
			var afresh view
			start(t, captureItems(db.DSN, db.Name, &afresh)).catchUp(&afresh, db, allItems)
		})
	}
}

func TestResumingRefusesAnotherTableOrColumn(t *testing.T) {
	db, state := newDatabase(t, itemsTable+"CREATE TABLE other (LIKE items INCLUDING ALL); INSERT INTO items VALUES (1)"), t.TempDir()
	db.Exec(t, "CREATE PUBLICATION "+db.Name+" FOR TABLE items, other")
	type narrow struct{ ID int }
	named := sdk.Named("Items")
	var got view
	j := start(t, func(p *sdk.Pipeline) {
		got.follow(table.Map(Capture[narrow](NewSlot(p, db.DSN, db.Name), "items", named), func(n narrow) string { return fmt.Sprint(n.ID) }))
	}, onDemand(state))
	j.catchUp(&got, db, "SELECT id FROM items")
	j.stop()
	for _, change := range []func(*Slot) table.Table[narrow]{
		func(slot *Slot) table.Table[narrow] {
			Capture[narrow](slot, "other", sdk.Named("Other"))
			return Capture[narrow](slot, "items", named)
		},
		func(slot *Slot) table.Table[narrow] {
			type retagged struct {
				ID int `db:"n"`
			}
			return table.Map(Capture[retagged](slot, "items", named), func(r retagged) narrow { return narrow(r) })
		},
	} {
		start(t, func(p *sdk.Pipeline) {
			got.follow(table.Map(change(NewSlot(p, db.DSN, db.Name)), func(n narrow) string { return fmt.Sprint(n.ID) }))
		}, onDemand(state)).fails("what is captured has changed")
	}
}

func TestSchemaChangesWhileRunning(t *testing.T) {
	db := newDatabase(t, itemsTable+"INSERT INTO items VALUES (1)")
	var got view
	j := start(t, captureItems(db.DSN, db.Name, &got))
	j.catchUp(&got, db, allItems)
	for _, harmless := range []string{"ADD more int", "DROP unread", "ALTER n TYPE bigint, ALTER body TYPE varchar(9)", "REPLICA IDENTITY FULL"} {
		db.Exec(t, "ALTER TABLE items "+harmless+"; UPDATE items SET n = n + 1")
		j.catchUp(&got, db, allItems)
	}
	db.Exec(t, "DROP TABLE items")
	j.fails(`there is no table "items"`)
}

func TestCapturedRowThatDoesNotDecodeIsLeftOutUntilMended(t *testing.T) {
	db := newDatabase(t, "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, NULL)")
	var got view
	var letters sdktest.Collector[sdk.DeadLetter]
	j := start(t, func(p *sdk.Pipeline) {
		dead := sdk.NewDeadLetters(p)
		type value struct{ V string }
		got.follow(table.Map(Capture[value](NewSlot(p, db.DSN, db.Name), "t", dead), func(v value) string { return v.V }))
		letters.Collect(dead.Collection())
	})
	const decodable = "SELECT v FROM t WHERE v IS NOT NULL"
	j.catchUp(&got, db, decodable)
	db.Exec(t, "UPDATE t SET v = CASE id WHEN 2 THEN 'b' END")
	j.catchUp(&got, db, decodable)
	records := mapped(letters.Values(), func(l sdk.DeadLetter) string { return l.Place + " " + l.Record })
	if !slices.Equal(records, []string{`"t" v=NULL`, `"t" v=NULL`}) {
		t.Errorf("the dead letters are %q", records)
	}
}

func TestCaptureRefuses(t *testing.T) {
	db := newDatabase(t, itemsTable+`CREATE TABLE keyless (id int); CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE); CREATE VIEW seen AS TABLE items;
		CREATE TABLE parted (id int PRIMARY KEY) PARTITION BY HASH (id); CREATE TABLE computed (k int PRIMARY KEY, id int GENERATED ALWAYS AS (k) STORED);
		CREATE PUBLICATION empty; CREATE PUBLICATION inserts FOR TABLE items WITH (publish = 'insert')`)
	for _, c := range []struct{ table, slot, publication, want string }{
		{"keyless", db.Name, "p", "REPLICA IDENTITY FULL"}, {"deferred", db.Name, "p", "not deferrable"},
		{"seen", db.Name, "p", "ordinary"}, {"parted", db.Name, "p", "each partition"}, {"computed", db.Name, "p", "generated"},
		{"none", db.Name, "p", "there is no table"}, {"items", db.Name, "empty", "ADD TABLE"}, {"items", db.Name, "inserts", "leaves out some changes"},
		{"items", "a b", "p", slotNameRule}, {"items", db.Name, "", "the publication's name"},
	} {
		wantError(t, sdktest.RunError(t, func(p *sdk.Pipeline) {
			Capture[struct{ ID int }](NewSlot(p, db.DSN, c.slot, Publication(c.publication)), c.table)
		}), c.want)
	}
	wantError(t, sdktest.RunError(t, func(p *sdk.Pipeline) {
		NewSlot(p, db.DSN, db.Name)
		NewSlot(p, db.DSN, db.Name)
	}), "call NewSlot once")
	wantRows(t, db, "SELECT slot_name FROM pg_replication_slots WHERE database = current_database() UNION SELECT pubname FROM pg_publication", "empty", "inserts")
}
