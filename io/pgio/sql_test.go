package pgio

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/internal/testing/servers/pgtest"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/table"
)

func jdbc(db *pgtest.Database, name, columns, more string) string {
	return fmt.Sprintf(`CREATE TABLE %s (%s) WITH ('connector' = 'jdbc', 'url' = 'jdbc:postgresql://%s/%s?ssl=true&sslrootcert=%s',
		'username' = '%s', 'password' = '%s', 'table-name' = 'public.%[1]s' %[8]s);`, name, columns, db.Server.Addr, db.Name, db.Server.Certificate(), pgtest.User, pgtest.Password, more)
}

func cdc(db *pgtest.Database, name, columns, more string) string {
	host, port, _ := strings.Cut(db.Server.Addr, ":")
	return fmt.Sprintf(`CREATE TABLE %s (%s) WITH ('connector' = 'postgres-cdc', 'hostname' = '%s', 'port' = '%s', 'username' = '%s', 'password' = '%s',
		'database-name' = '%s', 'schema-name' = 'public', 'table-name' = '%[1]s', 'slot.name' = '%[7]s' %[8]s);`, name, columns, host, port, pgtest.User, pgtest.Password, db.Name, more)
}

func script(text string) func(*sdk.Pipeline) {
	return func(p *sdk.Pipeline) { sql.NewSession(Connectors()...).Exec(p, text) }
}

func TestSQLCopiesEachType(t *testing.T) {
	db := newDatabase(t, `CREATE TABLE source (id int PRIMARY KEY, ok bool, small int2, price numeric(30, 2), f float4, d float8, s text, bits bytea,
			born date, alarm time(3), naive timestamp, zoned timestamptz, words text[], moments timestamptz[], doc jsonb);
		CREATE TABLE appended (LIKE source); CREATE TABLE upserted (LIKE source INCLUDING ALL);
		INSERT INTO source VALUES (1, true, -3, 1234567890123456789012345678.9, 0.1, 1e-300, E'a\t\\"é', '\x00ff', '1969-12-31', '23:59:58.125',
			'2020-02-29 01:02:03.456789', '2020-02-29 01:02:03.456789+05:30', '{"NULL",NULL,"","a\"b"}', '{2020-01-01}', '{"a": [1]}');
		INSERT INTO source (id, f, d, s, bits, words) VALUES (2, 'NaN', '-Infinity', '', '', '{}'); INSERT INTO source VALUES (3)`)
	const columns = `id INT, ok BOOLEAN, small SMALLINT, price DECIMAL(30, 2), f FLOAT, d DOUBLE, s STRING, bits BYTES, born DATE, alarm TIME(3),
		naive TIMESTAMP(6), zoned TIMESTAMP_LTZ(6), words ARRAY<STRING>, moments ARRAY<TIMESTAMP_LTZ(6)>, doc STRING`
	sdktest.Run(t, script(jdbc(db, "source", columns, "")+
		jdbc(db, "appended", columns, ", 'driver' = 'org.postgresql.Driver'")+
		jdbc(db, "upserted", columns+", PRIMARY KEY (id) NOT ENFORCED", "")+
		"INSERT INTO appended SELECT * FROM source; INSERT INTO upserted SELECT * FROM source"))
	wantRows(t, db, "TABLE appended", db.Rows(t, "TABLE source")...)
	wantRows(t, db, "TABLE upserted", db.Rows(t, "TABLE source")...)
}

func TestSQLTakesPasswordsByReference(t *testing.T) {
	db := pgtest.New(t)
	db.Exec(t, "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1); CREATE TABLE u (LIKE t INCLUDING ALL)")
	t.Setenv("PGIO_TEST_PASSWORD", pgtest.Password)
	declared := strings.ReplaceAll(cdc(db, "t", "id INT", "")+jdbc(db, "u", "id INT, PRIMARY KEY (id) NOT ENFORCED", ""), pgtest.Password, "env:PGIO_TEST_PASSWORD")
	start(t, script(declared+"INSERT INTO u SELECT * FROM t")).until("the row", func() bool { return len(db.Rows(t, "TABLE u")) == 1 })
}

func TestSQLPartitionsKeepNull(t *testing.T) {
	db := newDatabase(t, "CREATE TABLE t AS SELECT nullif(i, 1) AS k, i FROM generate_series(1, 10) i")
	for query, want := range map[string]int64{"SELECT COUNT(*) FROM t": 7, "SELECT COUNT(DISTINCT i) FROM t": 7, "SELECT COUNT(k) FROM t": 6} {
		sdktest.Run(t, func(p *sdk.Pipeline) {
			declared := jdbc(db, "t", "k INT, i INT", `, 'scan.partition.column' = 'k', 'scan.partition.num' = '3',
				'scan.partition.lower-bound' = '3', 'scan.partition.upper-bound' = '8'`)
			sdktest.Equal(table.ToFinal(sql.Query[int64](p, sql.NewSession(Connectors()...), declared+query)), want)
		})
	}
}

func TestSQLKeepsAJoinOfCapturedTablesCurrent(t *testing.T) {
	db := newDatabase(t, `CREATE TABLE people (id int PRIMARY KEY, name text, boss int); CREATE TABLE orders (id int PRIMARY KEY, person int, amount numeric);
		CREATE TABLE totals (boss text PRIMARY KEY, amount numeric(20, 2));
		INSERT INTO people VALUES (1, 'Ann', 1), (2, 'Bo', 1), (3, 'Cy', 2); INSERT INTO orders VALUES (1, 2, 1.5), (2, 3, 2), (3, 3, 2)`)
	const query = "SELECT b.name, SUM(o.amount) FROM orders o JOIN people p ON o.person = p.id JOIN people b ON p.boss = b.id GROUP BY b.name"
	j := start(t, script(cdc(db, "people", "id INT, name STRING, boss INT, PRIMARY KEY (id) NOT ENFORCED", ", 'decoding.plugin.name' = 'pgoutput'")+
		cdc(db, "orders", "id INT, person INT, amount DECIMAL(10, 2)", "")+
		jdbc(db, "totals", "boss STRING, amount DECIMAL(20, 2), PRIMARY KEY (boss) NOT ENFORCED", "")+"INSERT INTO totals "+query))
	for _, change := range []string{"SELECT", "UPDATE people SET name = 'Al' WHERE id = 1; DELETE FROM orders WHERE id = 3", "UPDATE people SET boss = 3", "TRUNCATE orders"} {
		db.Exec(t, change)
		want := db.Rows(t, strings.Replace(query, "SUM(o.amount)", "SUM(o.amount)::numeric(20, 2)", 1))
		j.until("the totals after "+change, func() bool { return slices.Equal(db.Rows(t, "TABLE totals"), want) })
	}
	wantRows(t, db, "SELECT count(*) FROM pg_replication_slots WHERE database = current_database()", "1")
}

// This is the pitfall of a sink whose key is not the one that its rows were shuffled by.
func TestSQLRowThatMovesBetweenJoinKeysStaysInTheSink(t *testing.T) {
	db := newDatabase(t, `CREATE TABLE customers (id int PRIMARY KEY, name text); CREATE TABLE orders (id int PRIMARY KEY, customer int);
		CREATE TABLE named (id int PRIMARY KEY, name text);
		INSERT INTO customers SELECT i, 'c' || i FROM generate_series(0, 9) i; INSERT INTO orders SELECT i, i % 10 FROM generate_series(1, 30) i`)
	const query = "SELECT o.id, c.name FROM orders o JOIN customers c ON o.customer = c.id"
	j := start(t, script(cdc(db, "customers", "id INT, name STRING", "")+cdc(db, "orders", "id INT, customer INT", "")+
		jdbc(db, "named", "id INT, name STRING, PRIMARY KEY (id) NOT ENFORCED", "")+"INSERT INTO named "+query))
	for range 4 {
		want := db.Rows(t, query)
		j.until("the joined rows", func() bool { return slices.Equal(db.Rows(t, "TABLE named"), want) })
		db.Exec(t, "UPDATE orders SET customer = (customer + 3) % 10")
	}
}

func TestSQLRefuses(t *testing.T) {
	db := newDatabase(t, "CREATE TABLE t AS SELECT NULL::int AS n")
	plain := jdbc(db, "t", "n INT", "")
	for want, declared := range map[string]string{
		"no other database":          strings.Replace(plain, "jdbc:postgresql", "jdbc:mysql", 1),
		"must be like jdbc":          strings.Replace(plain, "://", "://u:"+pgtest.Password+"@", 1),
		"is not one of ssl":          strings.Replace(plain, "ssl=true", "fast=true&password="+pgtest.Password, 1),
		"lookup.cache":               jdbc(db, "t", "n INT", ", 'lookup.cache' = 'PARTIAL'"),
		"is required with the other": jdbc(db, "t", "n INT", ", 'scan.partition.num' = '2'"),
		"do not take":                jdbc(db, "t", "n MAP<INT, INT>", ""),
		"declared NOT NULL":          jdbc(db, "t", "n INT NOT NULL", ""),
		"one of 'pgoutput'":          cdc(db, "t", "n INT", ", 'decoding.plugin.name' = 'decoderbufs'"),
		"cannot have a WATERMARK":    cdc(db, "t", "n TIMESTAMP(3), WATERMARK FOR n AS n", ""),
		"batch mode cannot read":     "SET 'execution.runtime-mode' = 'batch';" + cdc(db, "t", "n INT", ""),
	} {
		err := sdktest.RunError(t, func(p *sdk.Pipeline) {
			sql.Query[*string](p, sql.NewSession(Connectors()...), declared+"SELECT CAST(n AS STRING) FROM t")
		})
		wantError(t, err, want)
	}
}
