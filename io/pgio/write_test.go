package pgio

import (
	"context"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/testing/servers/pgtest"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms/table"
)

func TestValuesComeBackAsTheyWereWritten(t *testing.T) {
	db := newDatabase(t, everythingTable)
	db.Exec(t, "ALTER DATABASE "+db.Name+" SET DateStyle = 'German'; ALTER DATABASE "+db.Name+" SET TimeZone = 'Asia/Kolkata'")
	db.Exec(t, "CREATE VIEW seen AS TABLE "+everythingName)
	want, written := someOfEverything(), someOfEverything()
	written[0].Naive = written[0].Naive.In(time.FixedZone("", 3600))
	for name, write := range map[string]func(*sdk.Pipeline){
		"append": func(p *sdk.Pipeline) { Append(sdk.Create(p, written), db.DSN, everythingName) },
		"view":   func(p *sdk.Pipeline) { Append(sdk.Create(p, written), db.DSN, "seen") },
		"upsert": func(p *sdk.Pipeline) {
			keyed := table.WithKey(table.FromStream(sdk.Create(p, written)), func(e everything) int64 { return e.UserID })
			Upsert(table.ToUpserts(keyed), db.DSN, everythingName)
		},
	} {
		t.Log(name)
		db.Exec(t, "TRUNCATE "+everythingName)
		sdktest.Run(t, write)
		wantRows(t, db, "SELECT note, raw IS NULL, doc, more FROM "+everythingName, `|f|{"a": 1}|7`, "NULL|t|NULL|7")
		sdktest.Run(t, func(p *sdk.Pipeline) {
			sdktest.Equal(Read[everything](p, db.DSN, "TABLE "+everythingName), want...)
		})
	}
}

func TestAppendWritesWhereverInsertDoes(t *testing.T) {
	const plain = "CREATE TABLE base (id int GENERATED ALWAYS AS IDENTITY, s varchar(3), more int DEFAULT 7);"
	for name, statements := range map[string]string{
		"view": "CREATE VIEW t AS SELECT id, s FROM base WHERE id > 0 WITH CHECK OPTION",
		"trigger": `CREATE VIEW t AS SELECT DISTINCT id, s FROM base;
			CREATE FUNCTION put() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO base OVERRIDING SYSTEM VALUE VALUES (NEW.id, NEW.s); RETURN NEW; END';
			CREATE TRIGGER put INSTEAD OF INSERT ON t FOR EACH ROW EXECUTE FUNCTION put()`,
		"rule": `CREATE TABLE t (id int, s text);
			CREATE RULE put AS ON INSERT TO t DO INSTEAD INSERT INTO base (id, s) OVERRIDING SYSTEM VALUE VALUES (NEW.id, NEW.s)`,
		"row security": `ALTER TABLE base RENAME TO t; CREATE VIEW base AS TABLE t;
			ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY positive ON t WITH CHECK (id > 0)`,
		"foreign": `ALTER TABLE base ALTER id DROP IDENTITY; CREATE EXTENSION postgres_fdw;
			CREATE SERVER self FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '$host', port '$port', dbname '$name');
			CREATE USER MAPPING FOR PUBLIC SERVER self OPTIONS (user '$user', password '$password', password_required 'false');
			CREATE FOREIGN TABLE t (id int, s text) SERVER self OPTIONS (table_name 'base')`,
	} {
		t.Run(name, func(t *testing.T) {
			db := newDatabase(t, plain)
			host, port, _ := strings.Cut(db.Server.Addr, ":")
			db.Exec(t, strings.NewReplacer("$host", host, "$port", port, "$name", db.Name, "$user", pgtest.User, "$password", pgtest.Password).Replace(statements+`;
				CREATE ROLE $name LOGIN PASSWORD '$password'; GRANT CREATE ON SCHEMA public TO $name; GRANT INSERT ON t, base TO $name`))
			type row struct {
				ID int
				S  *string
			}
			appendRows := func(rows ...row) func(*sdk.Pipeline) {
				return func(p *sdk.Pipeline) {
					Append(sdk.Create(p, rows), strings.Replace(db.DSN, pgtest.User+":", db.Name+":", 1), "t")
				}
			}
			sdktest.Run(t, appendRows(row{1, new(`"\'`)}, row{2, nil}))
			sdktest.Run(t, script(strings.Replace(jdbc(db, "t", "id INT, s STRING", ""), "'"+pgtest.User+"',", "'"+db.Name+"',", 1)+"INSERT INTO t VALUES (3, 'sql')"))
			wantError(t, sdktest.RunError(t, appendRows(row{4, nil}, row{5, new("long")})), "too long")
			if name == "row security" {
				wantError(t, sdktest.RunError(t, appendRows(row{-1, nil})), "violates row-level security policy")
			}
			wantRows(t, db, "TABLE base", `1|"\'|7`, "2|NULL|7", "3|sql|7")
		})
	}
}

func TestNilSliceIsEmptyWhereNullIsRefused(t *testing.T) {
	db := newDatabase(t, "CREATE TABLE t (a int[] NOT NULL, b int[], c bytea NOT NULL)")
	type slices struct {
		A, B []int
		C    []byte
	}
	sdktest.Run(t, func(p *sdk.Pipeline) { Append(sdk.Create(p, []slices{{}}), db.DSN, "t") })
	wantRows(t, db, "TABLE t", `{}|NULL|\x`)
}

func TestConnectionsAreReplacedAfterAFailure(t *testing.T) {
	db := newDatabase(t, "CREATE TABLE t (n int)")
	// A connection keeps this setting for life, as one to a former primary stays read-only.
	db.Exec(t, "ALTER DATABASE "+db.Name+" SET default_transaction_read_only = on")
	commit := newCommit(server{dsn: db.DSN}, tableName{name: "t"}, "id", func(ctx context.Context, conn *pgx.Conn, _ relation, rows mem.View) error {
		_, err := conn.Exec(ctx, "INSERT INTO t VALUES ($1)", *(*int)(rows.At(0)))
		return err
	})
	wantError(t, commit(t.Context(), sdk.Turn{}, viewOf([]int{1})), "read-only")
	db.Exec(t, "BEGIN READ WRITE; ALTER DATABASE "+db.Name+" RESET default_transaction_read_only; COMMIT")
	must(t, commit(t.Context(), sdk.Turn{}, viewOf([]int{1})))
	wantRows(t, db, "TABLE t", "1")
}

type textUpsert = table.Upsert[int, string]

// This is the pitfall of a sink that fails on replay or on repeated keys.
func TestOneBatchWithRepeatedKeysAppliedTwice(t *testing.T) {
	db := newDatabase(t, "CREATE TABLE t (id int PRIMARY KEY, v text)")
	batch := []textUpsert{
		{Op: table.Insert, Key: 1, Row: "a", Version: 1}, {Op: table.Update, Key: 1, Row: "b", Version: 2},
		{Op: table.Insert, Key: 2, Row: "c", Version: 3}, {Op: table.Delete, Key: 2, Version: 4},
	}
	for range 2 {
		sdktest.Run(t, func(p *sdk.Pipeline) { Upsert(sdk.Create(p, batch), db.DSN, "t") })
		wantRows(t, db, "TABLE t", "1|b")
	}
}

func TestUpsertsMatchAMap(t *testing.T) {
	db := newDatabase(t, `CREATE TABLE t (a int, b text, v text, PRIMARY KEY (b, a))`)
	type key struct {
		A int
		B string
	}
	conn, model := db.Connect(t), map[key]string{}
	into, err := describe(t.Context(), conn, tableName{name: "t"})
	must(t, err)
	var sink upserter
	sdktest.Run(t, func(p *sdk.Pipeline) {
		sink = newUpserter(reflect.TypeFor[table.Upsert[key, string]](), structCodec(p, reflect.TypeFor[key]()), structCodec(p, reflect.TypeFor[string]()))
	})
	text := rapid.StringOfN(rapid.RuneFrom([]rune("\\\"{,\t N")), 0, 2, -1)
	upserts := rapid.SliceOfN(rapid.Custom(func(r *rapid.T) table.Upsert[key, string] {
		return table.Upsert[key, string]{Op: table.Op(rapid.IntRange(-1, 1).Draw(r, "op")), Key: key{rapid.IntRange(0, 1).Draw(r, "a"), text.Draw(r, "b")}, Row: text.Draw(r, "v")}
	}), 1, 60)
	for seed := range 25 {
		batch := upserts.Example(seed)
		for _, u := range batch {
			if model[u.Key] = u.Row; u.Op == table.Delete {
				delete(model, u.Key)
			}
		}
		must(t, sink.write(t.Context(), conn, into, viewOf(batch)))
		var want []string
		for k, v := range model {
			want = append(want, fmt.Sprintf("%d|%s|%s", k.A, k.B, v))
		}
		wantRows(t, db, "TABLE t", want...)
	}
}

func TestTurnsLargerThanAStatement(t *testing.T) {
	db := newDatabase(t, "CREATE TABLE a (v text); CREATE TABLE u (id int PRIMARY KEY, v text)")
	long := strings.Repeat("x", statementBytes/2)
	sdktest.Run(t, func(p *sdk.Pipeline) {
		Append(sdk.Create(p, mapped(upTo(5), func(int) string { return long })), db.DSN, "a")
		Upsert(sdk.Create(p, mapped(upTo(5), func(i int) textUpsert { return textUpsert{Key: i, Row: long} })), db.DSN, "u")
	})
	want := fmt.Sprintf("5|%d", 5*len(long))
	wantRows(t, db, "SELECT count(*), sum(length(v)) FROM a UNION ALL SELECT count(*), sum(length(v)) FROM u", want, want)
}

func TestCommitWhoseAnswerIsLostIsNotDoubled(t *testing.T) {
	db := newDatabase(t, "CREATE TABLE t (n int)")
	proxy := newProxy(t, db)
	proxy.loseCommit.Store(true)
	sdktest.Run(t, func(p *sdk.Pipeline) { Append(sdk.Create(p, upTo(3)), proxy.dsn, "t", SinkID("mine")) }, direct.RetryFor(pgtest.Patience))
	wantRows(t, db, "TABLE t", "1", "2", "3")
	wantRows(t, db, "SELECT sink FROM penstock_marks", "mine")
	if proxy.interrupted.Load() != 1 {
		t.Error("no answer was lost")
	}
}

func TestSinksRefuseAndWriteNothing(t *testing.T) {
	db := newDatabase(t, `CREATE TABLE t (id int PRIMARY KEY, v varchar(2)); CREATE TABLE wide (id int PRIMARY KEY, v text, w text);
		CREATE TABLE keyless (id int, v text);
		CREATE DOMAIN short AS varchar(3); CREATE DOMAIN code AS short; CREATE TABLE coded (id int PRIMARY KEY, v code)`)
	upsert := func(into string, rows ...string) func(*sdk.Pipeline) {
		return func(p *sdk.Pipeline) {
			Upsert(sdk.Create(p, mapped(rows, func(v string) textUpsert { return textUpsert{Key: len(v), Row: v} })), db.DSN, into)
		}
	}
	type pair struct {
		ID int
		V  string
	}
	for want, build := range map[string]func(*sdk.Pipeline){
		"too long":                               upsert("t", "a", "abc"),
		"too long for type character varying(3)": upsert("coded", "abcd"),
		"invalid byte sequence":                  upsert("t", "a", "\x00b"),
		`there is no table "T"`:                  upsert("T"),
		"beside the key":                         upsert("wide", "a"),
		"for the primary key":                    upsert("keyless", "a"),
		"must be name or schema.name":            upsert("a.b.c"),
		"1 to 63 bytes":                          upsert(strings.Repeat("t", 64)),
		`column "id": a key is NULL`:             func(p *sdk.Pipeline) { Upsert(sdk.Create(p, []table.Upsert[*int, string]{{}}), db.DSN, "t") },
		"Key (id)=(1) already exists":            func(p *sdk.Pipeline) { Append(sdk.Create(p, []pair{{1, "a"}, {1, "b"}}), db.DSN, "t") },
		"greater than maximum value":             func(p *sdk.Pipeline) { Append(sdk.Create(p, []pair{{1 << 40, "a"}}), db.DSN, "t") },
		`no column matches "Missing";`:           func(p *sdk.Pipeline) { Append(sdk.Create(p, []struct{ Missing int }{{}}), db.DSN, "t") },
	} {
		wantError(t, sdktest.RunError(t, build), want)
	}
	wantRows(t, db, "TABLE t")
}

func viewOf[T any](rows []T) mem.View {
	return mem.LayoutOf(reflect.TypeFor[T]()).View((*mem.Slice)(mem.Pointer(&rows)))
}
