package pgio

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/testing/servers/pgtest"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
)

func upTo(n int) (numbers []int) {
	for i := range n {
		numbers = append(numbers, i+1)
	}
	return numbers
}

func TestRangesOfAnyKeyHaveEachRowOnce(t *testing.T) {
	db := newDatabase(t, "CREATE TABLE t AS SELECT i FROM generate_series(1, 300) i")
	for _, key := range []string{
		"i", "nullif(i % 7, 0)", "NULL::int", "1", "(i - 150)::int8 * 61489146912365172", "md5(i::text)", "nullif(md5(i::text)::uuid, md5('1')::uuid)",
		"to_timestamp(i * 1e5)", "round(i % 5, i % 3)", "CASE WHEN i > 200 THEN 'NaN' ELSE i / 7.0 END::float8", "repeat('''', i % 3)",
	} {
		for _, count := range []int{1, 5} {
			type numbered struct{ I int }
			sdktest.Run(t, func(p *sdk.Pipeline) {
				rows := Read[numbered](p, db.DSN, `SELECT i, `+key+` AS "the ""key""" FROM t WHERE i > $1 -- all`, Params("0"), Ranges(`the "key"`, count))
				sdktest.Equal(rows, mapped(upTo(300), func(i int) numbered { return numbered{i} })...)
			})
		}
	}
}

func TestRangesCutTheQuery(t *testing.T) {
	db := newDatabase(t, "CREATE TABLE t AS SELECT i, lpad(i::text, 3, '0') AS s FROM generate_series(0, 100) i")
	for key, want := range map[string][]string{"i": {"25", "50", "75"}, "s": {"025", "050", "075"}} {
		q := &query{server: server{dsn: db.DSN}, text: "TABLE t", ranges: ranges{key, 4}}
		splits, err := q.split(t.Context())
		must(t, err)
		if got := mapped(splits[2:], func(r keyRange) string { return *r.From }); !slices.Equal(got, want) {
			t.Errorf("the ranges of %s meet at %q, want %q", key, got, want)
		}
	}
}

const wideRows = "CREATE TABLE t AS SELECT i, round(i / 10, i % 3) AS k, repeat('x', 200) AS filler FROM generate_series(1, 10000) i"

func TestInterruptedReadGoesOn(t *testing.T) {
	db := newDatabase(t, wideRows)
	for _, opts := range [][]sdk.Option{nil, {Ranges("k", 2)}} {
		proxy := newProxy(t, db)
		proxy.limit.Store(800_000)
		type numbered struct{ I int }
		var got sdktest.Collector[numbered]
		sdktest.Run(t, func(p *sdk.Pipeline) { got.Collect(Read[numbered](p, proxy.dsn, "SELECT * FROM t;", opts...)) }, direct.BatchSize(7), direct.RetryFor(pgtest.Patience))
		numbers := mapped(got.Values(), func(n numbered) int { return n.I })
		if slices.Sort(numbers); !slices.Equal(numbers, upTo(10000)) || proxy.interrupted.Load() != 1 {
			t.Errorf("with %v, %d interruptions give %d rows, and not each once", opts, proxy.interrupted.Load(), len(numbers))
		}
	}
}

func TestInterruptedReadOfOtherRowsFails(t *testing.T) {
	db := newDatabase(t, wideRows)
	proxy := newProxy(t, db)
	proxy.limit.Store(800_000)
	wantError(t, sdktest.RunError(t, func(p *sdk.Pipeline) {
		Read[struct{ I int }](p, proxy.dsn, "SELECT * FROM t ORDER BY random()")
	}, direct.RetryFor(pgtest.Patience)), "other rows than it did")
}

type Stamps struct{ At, Naive, Day time.Time }

type everything struct {
	Stamps
	UserID int64
	Name   string `db:"Odd \"name\""`
	Note   *string
	Maybe  sql.NullInt32
	Price  string
	Ratio  float64
	Ok     bool
	Raw    []byte
	Tags   []string
	Doc    map[string]int
	Mood   string
	Left   string `db:"-"`
}

const everythingTable = `CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE DOMAIN positive AS bigint CHECK (VALUE > 0);
	CREATE SCHEMA "a.b"; CREATE TABLE "a.b"."x""; DROP TABLE y; --" (user_id positive PRIMARY KEY, "Odd ""name""" varchar(40), note text, maybe int,
	price numeric(30, 2), ratio float8, ok bool, raw bytea, tags text[] NOT NULL, doc jsonb, mood mood, at timestamptz, naive timestamp, day date, more int DEFAULT 7)`

const everythingName = `"a.b"."x""; DROP TABLE y; --"`

func someOfEverything() []everything {
	at, empty := time.Date(1969, 7, 20, 20, 17, 40, 123456000, time.UTC), ""
	return []everything{
		{
			Stamps{at, at, at.Truncate(24 * time.Hour)}, 1, "a\tb\n\\N \\. \"é\" '); --", &empty, sql.NullInt32{Int32: -1, Valid: true},
			"1234567890123456789012345678.90", 0.1 + 1e-17, true, []byte{0, '\\', 0xff}, []string{"NULL", "", `{"a,\`}, map[string]int{"a": 1}, "glad", "",
		},
		{Stamps: Stamps{at, at, at.Truncate(24 * time.Hour)}, UserID: 2, Name: "NULL", Price: "0.00", Tags: []string{"x"}, Mood: "sad"},
	}
}

func TestRowsThatDoNotDecodeAreDeadLetters(t *testing.T) {
	db := newDatabase(t, "CREATE TABLE t (n int); INSERT INTO t VALUES (1), (NULL), (300)")
	var letters sdktest.Collector[sdk.DeadLetter]
	sdktest.Run(t, func(p *sdk.Pipeline) {
		dead := sdk.NewDeadLetters(p)
		sdktest.Equal(Read[int8](p, db.DSN, "TABLE t", dead), 1)
		letters.Collect(dead.Collection())
	})
	got := mapped(letters.Values(), func(l sdk.DeadLetter) string { return l.Place + " " + l.Record })
	if slices.Sort(got); !slices.Equal(got, []string{`the query's row 2 n=NULL`, `the query's row 3 n="300"`}) {
		t.Errorf("the dead letters are %q", got)
	}
	wantError(t, sdktest.RunError(t, func(p *sdk.Pipeline) { Read[int8](p, db.DSN, "TABLE t") }), `row 2: column "n"`)
}

func TestReadRefuses(t *testing.T) {
	db := newDatabase(t, "CREATE TABLE t (a int, b int); INSERT INTO t VALUES (1, 0)")
	for want, build := range map[string]func(*sdk.Pipeline){
		`no column matches "C"`:    func(p *sdk.Pipeline) { Read[struct{ C int }](p, db.DSN, "TABLE t") },
		"several columns match":    func(p *sdk.Pipeline) { Read[struct{ A int }](p, db.DSN, "SELECT a, a FROM t") },
		"needs exactly one column": func(p *sdk.Pipeline) { Read[int](p, db.DSN, "TABLE t") },
		"read-only transaction":    func(p *sdk.Pipeline) { Read[int](p, db.DSN, "DELETE FROM t RETURNING a") },
		"division by zero":         func(p *sdk.Pipeline) { Read[int](p, db.DSN, "SELECT a / b FROM t") },
		"pgio.Params gives 0":      func(p *sdk.Pipeline) { Read[int](p, db.DSN, "SELECT $1::int") },
		"Ranges needs a column":    func(p *sdk.Pipeline) { Read[int](p, db.DSN, "TABLE t", Ranges("a", 0)) },
		"the query is empty":       func(p *sdk.Pipeline) { Read[int](p, db.DSN, " ;") },
	} {
		wantError(t, sdktest.RunError(t, build), want)
	}
}

func TestConnectionStrings(t *testing.T) {
	db := pgtest.New(t)
	t.Setenv("PGIO_TEST_PASSWORD", pgtest.Password)
	changed := func(old, new string) string { return strings.Replace(db.DSN, old, new, 1) }
	verified := changed("sslmode=disable", "sslmode=verify-full&sslrootcert="+db.Server.Certificate())
	sdktest.Run(t, func(p *sdk.Pipeline) {
		const query = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
		sdktest.Equal(Read[bool](p, verified, query), true)
		sdktest.Equal(Read[bool](p, changed(pgtest.Password, "{env:PGIO_TEST_PASSWORD}"), query), false)
	})
	host, port, _ := strings.Cut(db.Server.Addr, ":")
	for dsn, want := range map[string]string{
		changed("disable", "verify-full"):                                          "certificate",
		changed("disable", "verify-full&sslrootcert="+t.TempDir()+"/none"):         "a file that the connection string names",
		changed(pgtest.Password, pgtest.Password+"x"):                              "password authentication failed",
		changed(pgtest.Password, "{env:PGIO_TEST_UNSET}"):                          "PGIO_TEST_UNSET",
		changed(pgtest.Password, pgtest.Password+"%zz"):                            "not valid",
		changed("disable", "sometimes"):                                            "not valid",
		"postgres://" + db.Server.Addr + "/" + pgtest.Password + "@" + host + "/x": "not valid",
		fmt.Sprintf("host=%s port=%s password='%s", host, port, pgtest.Password):   "not valid",
	} {
		// None of these is worth a retry.
		wantError(t, sdktest.RunError(t, func(p *sdk.Pipeline) { Read[int](p, dsn, "SELECT 1") }, direct.RetryFor(time.Hour)), want)
	}
}

func TestNoPartOfAPasswordIsTakenForAHost(t *testing.T) {
	for password, valid := range map[string]bool{"se@same": false, "se@sa/me": false, "12/same": false, "se%40same": true} {
		if _, err := (server{dsn: "postgres://app:" + password + "@127.0.0.1/shop?application_name=a@b"}).config(t.Context()); (err == nil) != valid {
			t.Errorf("with the password %s the error is %v", password, err)
		}
	}
}

func FuzzTableNamesSurviveQuoting(f *testing.F) {
	for _, seed := range []string{"a", "a.b", `"a.b"."c""d"`, `a"b`, "", "a.b.c", `"a`, ".a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if name, err := parseTableName(text); err == nil {
			if again, err := parseTableName(name.String()); err != nil || again != name {
				t.Errorf("%q is %#v, and quoted it is %#v, %v", text, name, again, err)
			}
		}
	})
}
