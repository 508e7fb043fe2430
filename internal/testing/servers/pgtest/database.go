package pgtest

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

const pollPause = 20 * time.Millisecond

// Database is one test's database. Each call makes its own connection, so it works after a restart.
type Database struct {
	// Name is unique in the server, and will do as the name of a replication slot.
	Name string
	// DSN is a URL that holds the password.
	DSN    string
	Server *Server
}

// New returns an empty database in the [Shared] server.
func New(t testing.TB) *Database {
	t.Helper()
	return Shared(t).Database(t)
}

// Connect returns a connection that lasts until the test ends.
func (d *Database) Connect(t testing.TB) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), d.DSN)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func (d *Database) with(use func(context.Context, *pgx.Conn) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	conn, err := pgx.Connect(ctx, d.DSN)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	return use(ctx, conn)
}

// Try runs a statement or, without arguments, several in one transaction.
func (d *Database) Try(statement string, args ...any) error {
	return d.with(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, statement, args...)
		return err
	})
}

// Exec is [Database.Try] for statements that must succeed.
func (d *Database) Exec(t testing.TB, statement string, args ...any) {
	t.Helper()
	must(t, d.Try(statement, args...))
}

// Rows returns the rows of a query, sorted, each as text such as "1|a|NULL".
func (d *Database) Rows(t testing.TB, query string) (lines []string) {
	t.Helper()
	must(t, d.with(func(ctx context.Context, conn *pgx.Conn) error {
		result := conn.PgConn().ExecParams(ctx, query, nil, nil, nil, nil)
		for result.NextRow() {
			cells := make([]string, len(result.Values()))
			for i, cell := range result.Values() {
				cells[i] = string(cell)
				if cell == nil {
					cells[i] = "NULL"
				}
			}
			lines = append(lines, strings.Join(cells, "|"))
		}
		_, err := result.Close()
		return err
	}))
	slices.Sort(lines)
	return lines
}

// Await waits until a query gives these [Database.Rows], in any order.
func (d *Database) Await(t testing.TB, query string, want ...string) {
	t.Helper()
	want = slices.Sorted(slices.Values(want))
	for deadline := time.Now().Add(Patience); ; time.Sleep(pollPause) {
		got := d.Rows(t, query)
		if slices.Equal(got, want) {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s gives %q, want %q", query, got, want)
		}
	}
}

// Eventually waits until a condition holds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(pollPause) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}
