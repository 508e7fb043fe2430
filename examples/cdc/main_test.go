package main

import (
	_ "embed"
	"strings"
	"syscall"
	"testing"

	"github.com/penstock-go/penstock/internal/testing/programtest"
	"github.com/penstock-go/penstock/internal/testing/servers/pgtest"
)

//go:embed schema.sql
var schema string

func TestMain(m *testing.M) { programtest.Main(m, main) }

func TestRevenueFollowsBothTablesAcrossAStop(t *testing.T) {
	db, state := pgtest.Start(t).Database(t), t.TempDir()
	db.Exec(t, schema)
	t.Setenv("DB_PASSWORD", pgtest.Password)
	dsn := strings.Replace(db.DSN, pgtest.Password, "{env:DB_PASSWORD}", 1)
	runWhile := func(changes ...string) {
		var printed strings.Builder
		cmd := programtest.Command(t, "--dsn", dsn, "--checkpoint_dir", state, "--checkpoint_interval=50ms", "--batch_interval=20ms")
		cmd.Stderr = &printed
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		for _, change := range append([]string{"SELECT"}, changes...) {
			db.Exec(t, change)
			db.Await(t, "TABLE revenue", db.Rows(t, "SELECT region, count(*), sum(cents) FROM orders JOIN customers c ON c.id = customer_id GROUP BY region")...)
		}
		if err := cmd.Process.Signal(syscall.SIGTERM); err != nil || cmd.Wait() != nil {
			t.Fatalf("the job has not stopped well: %v: %s", err, &printed)
		}
	}
	runWhile(
		"INSERT INTO customers VALUES (4, 'Dev', 'east'); INSERT INTO orders VALUES (5, 4, 70)",
		"UPDATE customers SET region = 'north' WHERE id = 2",
	)
	db.Exec(t, "DELETE FROM customers WHERE id = 4")
	runWhile("UPDATE orders SET cents = cents * 2 WHERE customer_id = 1", "TRUNCATE orders")
}

func TestNeedsADatabase(t *testing.T) { programtest.Fails(t, "--dsn is needed", "") }
