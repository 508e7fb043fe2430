package pgio

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/io/internal/lasting"
	"github.com/penstock-go/penstock/sdk"
)

type interval time.Duration

func (interval) OptionName() string { return "Interval" }

// Interval sets the event time between the transactions of [Append] or [Upsert]. It is rounded up to whole ticks, and is one by default.
func Interval(d time.Duration) sdk.Option { return interval(d) }

type sinkID string

func (sinkID) OptionName() string { return "SinkID" }

// SinkID names the row of penstock_marks in which [Append] or [Upsert] notes what it has written. The default is the
// table's name. Jobs that write to one table should each have their own, and keep it.
func SinkID(id string) sdk.Option { return sinkID(id) }

const marksTable = "penstock_marks"

// A writer puts rows in a table, within the transaction that conn is in.
type writer func(ctx context.Context, conn *pgx.Conn, into relation, rows mem.View) error

func writeInTransactions[T any](in sdk.PCollection[T], to server, name tableName, write writer, kind string, opts []sdk.Option) {
	every, opts := sdk.TakeOption(opts, interval(0))
	id, opts := sdk.TakeOption(opts, sinkID(name.name))
	commit, layout := newCommit(to, name, id, write), mem.LayoutOf(reflect.TypeFor[T]())
	sdk.WriteOrdered(in, sdk.OrderedSink[T]{
		Interval: time.Duration(every),
		// A job with no rows then still finds out that its table is missing.
		Progress: in.Bounded(),
		Commit: func(ctx context.Context, turn sdk.Turn, rows []T) error {
			return commit(ctx, turn, layout.View((*mem.Slice)(mem.Pointer(&rows))))
		},
	}, append([]sdk.Option{sdk.Kind(kind)}, opts...)...)
}

// newCommit returns the function that writes a turn in one transaction.
func newCommit(to server, name tableName, id sinkID, write writer) func(context.Context, sdk.Turn, mem.View) error {
	pools := lasting.New(to.pool, (*pgxpool.Pool).Close)
	commit := func(ctx context.Context, pool *pgxpool.Pool, turn sdk.Turn, rows mem.View) error {
		return pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{BeginQuery: beginWriting}, func(tx pgx.Tx) error {
			into, err := describe(ctx, tx.Conn(), name)
			if err != nil || rows.Len() == 0 {
				return err
			}
			repeated, err := markTurn(ctx, tx, tableName{into.name.schema, marksTable}, string(id), turn)
			if err != nil || repeated {
				return err
			}
			return write(ctx, tx.Conn(), into, rows)
		})
	}
	return func(ctx context.Context, turn sdk.Turn, rows mem.View) error {
		// A pool keeps an old password, and its connections to a server that has become read-only, so a failure replaces it.
		return failure("writing to "+name.String(), pools.Use(ctx, func(pool *pgxpool.Pool) error { return commit(ctx, pool, turn, rows) }))
	}
}

// A commit that the server could still lose in a crash would never be repeated. A transaction whose connection has been
// given up must not keep the sink's mark locked.
const beginWriting = `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '1min';
	SELECT set_config('synchronous_commit', 'local', true) WHERE current_setting('synchronous_commit') = 'off'`

// markTurn locks the sink's mark, so that a transaction of a task that has died is over before the turn is judged.
func markTurn(ctx context.Context, tx pgx.Tx, marks tableName, id string, turn sdk.Turn) (repeated bool, err error) {
	if err := createMarks(ctx, tx, marks); err != nil {
		return false, fmt.Errorf("creating %v: %w", marks, err)
	}
	var stored string
	lock := fmt.Sprintf("INSERT INTO %v AS m (sink, mark) VALUES ($1, '') ON CONFLICT (sink) DO UPDATE SET mark = m.mark RETURNING mark", marks)
	if err := tx.QueryRow(ctx, lock, id).Scan(&stored); err != nil {
		return false, err
	}
	mark, repeated := turn.Mark(stored)
	_, err = tx.Exec(ctx, fmt.Sprintf("UPDATE %v SET mark = $2 WHERE sink = $1", marks), id, mark)
	return repeated, err
}

// createMarks looks first, since even IF NOT EXISTS needs the right to create.
func createMarks(ctx context.Context, tx pgx.Tx, marks tableName) error {
	var exists bool
	if err := tx.QueryRow(ctx, "SELECT to_regclass($1) IS NOT NULL", marks.String()).Scan(&exists); err != nil || exists {
		return err
	}
	// Two sinks that create it at once would collide in the catalog.
	if _, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock(hashtext($1))", marks.String()); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, fmt.Sprintf("CREATE TABLE IF NOT EXISTS %v (sink text PRIMARY KEY, mark text NOT NULL)", marks))
	return err
}
