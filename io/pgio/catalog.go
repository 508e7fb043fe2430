package pgio

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

const startAfresh = "start the job without its saved state, to take a new snapshot"

// captured is a request as the catalog answers it.
type captured struct {
	relation
	// row has the wanted columns, and key those that tell rows apart.
	row, key []column
}

func (s *Slot) describeTables(ctx context.Context, conn *pgx.Conn) ([]captured, error) {
	if len(s.requests) == 0 {
		return nil, errors.New("no table is captured from it")
	}
	tables := make([]captured, len(s.requests))
	for i, asked := range s.requests {
		var err error
		if tables[i].relation, err = describe(ctx, conn, asked.table); err != nil {
			return nil, err
		}
		if err := tables[i].choose(asked.wanted); err != nil {
			return nil, fmt.Errorf("the table %v: %w", asked.table, err)
		}
	}
	return tables, nil
}

func (c *captured) choose(all []wanted) error {
	if c.kind != "r" || c.persistence != "p" {
		return errors.New("only an ordinary, logged table can be captured; of a partitioned one, capture each partition")
	}
	places, err := findAll(all, c.columns)
	if err != nil {
		return err
	}
	c.row, c.key = pick(c.columns, places), columnsWhere(c.columns, func(c column) bool { return c.InIdentity })
	if len(c.key) == 0 {
		// To publish such a table would also make Postgres refuse its updates.
		c.key = c.row
		if c.identity != "f" {
			return fmt.Errorf("it has no replica identity, so the log cannot tell which row has changed; "+
				"give it a primary key that is not deferrable, or run ALTER TABLE %v REPLICA IDENTITY FULL", c.name)
		}
	}
	if generated := columnsWhere(slices.Concat(c.row, c.key), func(c column) bool { return c.Generated }); len(generated) > 0 {
		return fmt.Errorf("the column %q is generated, so the log does not have it", generated[0].Name)
	}
	return nil
}

// textForm is the same for two types if a change from one to the other leaves the text of the values as it is.
func textForm(oid uint32, modifier int32) string {
	switch oid {
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID:
		return "integer"
	case pgtype.TextOID, pgtype.VarcharOID:
		return "text"
	}
	return fmt.Sprintf("type %d/%d", oid, modifier)
}

// shape describes what must stay as it is for as long as the table is captured.
func (c *captured) shape(membership uint32) string {
	form := func(c column) string {
		return fmt.Sprintf("%q #%d %s", c.Name, c.Number, textForm(c.Declared, c.Modifier))
	}
	return fmt.Sprintf("%v (OID %d, published as %d) with the columns (%s) and the key (%s)", c.name, c.oid, membership, listed(c.row, form), listed(c.key, form))
}

// createPublication does nothing if there is one.
func (s *Slot) createPublication(ctx context.Context, conn *pgx.Conn, tables []captured) error {
	var exists bool
	if err := conn.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_publication WHERE pubname = $1)", s.publication).Scan(&exists); err != nil || exists {
		return err
	}
	var level string
	if err := conn.QueryRow(ctx, "SHOW wal_level").Scan(&level); err != nil {
		return err
	}
	if level != "logical" {
		return fmt.Errorf("the server's wal_level is %s; set it to logical, and restart the server", level)
	}
	names := listed(tables, func(c captured) string { return "ONLY " + c.name.String() })
	if _, err := conn.Exec(ctx, fmt.Sprintf("CREATE PUBLICATION %s FOR TABLE %s", quote(s.publication), names)); err != nil {
		return fmt.Errorf("creating the publication: %w", err)
	}
	return nil
}

// Row filters came with Postgres 15, and to_jsonb finds the column where there is one.
const membershipQuery = `SELECT p.pubinsert AND p.pubupdate AND p.pubdelete AND p.pubtruncate AND to_jsonb(t)->>'rowfilter' IS NULL,
		coalesce((SELECT r.oid FROM pg_publication_rel r WHERE r.prpubid = p.oid AND r.prrelid = $4), p.oid)
	FROM pg_publication p JOIN pg_publication_tables t USING (pubname) WHERE p.pubname = $1 AND t.schemaname = $2 AND t.tablename = $3`

// shapes checks that every change of the tables is published, and returns their shapes, sorted.
func (s *Slot) shapes(ctx context.Context, conn *pgx.Conn, tables []captured) (shapes []string, _ error) {
	for _, c := range tables {
		var complete bool
		var membership uint32
		switch err := conn.QueryRow(ctx, membershipQuery, s.publication, c.name.schema, c.name.name, c.oid).Scan(&complete, &membership); {
		case errors.Is(err, pgx.ErrNoRows):
			return nil, fmt.Errorf("the publication %s does not have the table %v; run ALTER PUBLICATION %[1]s ADD TABLE %[2]v, and %s", quote(s.publication), c.name, startAfresh)
		case err != nil:
			return nil, err
		case !complete:
			return nil, fmt.Errorf("the publication %s leaves out some changes of %v; it must publish insert, update, delete and truncate, with no WHERE", quote(s.publication), c.name)
		}
		shapes = append(shapes, c.shape(membership))
	}
	slices.Sort(shapes)
	return shapes, nil
}

// checkTables finds what the log is silent about, such as a table that has been dropped.
func (s *Slot) checkTables(ctx context.Context, conn *pgx.Conn, before []string) ([]captured, error) {
	tables, err := s.describeTables(ctx, conn)
	if err != nil {
		return nil, err
	}
	now, err := s.shapes(ctx, conn, tables)
	if err != nil || slices.Equal(now, before) {
		return tables, err
	}
	only := func(these, others []string) []string {
		return slices.DeleteFunc(slices.Clone(these), func(shape string) bool { return slices.Contains(others, shape) })
	}
	return nil, fmt.Errorf("what is captured has changed since the snapshot, from %v to %v; %s", only(before, now), only(now, before), startAfresh)
}

type slotState struct {
	exists, active bool
	confirmed      pglogrepl.LSN
}

const slotQuery = `SELECT active, coalesce(confirmed_flush_lsn, '0/0')::text, coalesce(plugin = 'pgoutput' AND database = current_database(), false),
	coalesce(to_jsonb(s)->>'wal_status' = 'lost', false) FROM pg_replication_slots s WHERE slot_name = $1`

func (s *Slot) state(ctx context.Context, conn *pgx.Conn) (state slotState, err error) {
	var confirmed string
	var fits, lost bool
	switch err := conn.QueryRow(ctx, slotQuery, s.name).Scan(&state.active, &confirmed, &fits, &lost); {
	case errors.Is(err, pgx.ErrNoRows):
		return state, nil
	case err != nil:
		return state, err
	case !fits:
		return state, errors.New("it belongs to another database, or has another plugin than pgoutput; choose another name")
	case lost:
		return state, errors.New("the server has removed log that it needs; drop the slot, and " + startAfresh)
	}
	state.exists = true
	state.confirmed, err = pglogrepl.ParseLSN(confirmed)
	return state, err
}

// checkSlot returns how far the slot has been confirmed, if it still has all that follows a place in the log.
func (s *Slot) checkSlot(ctx context.Context, conn *pgx.Conn, from pglogrepl.LSN) (pglogrepl.LSN, error) {
	state, err := s.state(ctx, conn)
	switch {
	case err != nil:
	case !state.exists:
		err = fmt.Errorf("it is missing, so the changes after %v are lost; %s", from, startAfresh)
	case state.confirmed > from:
		err = fmt.Errorf("it is at %v, ahead of the job at %v, so the changes between are lost: "+
			"it has been read by another job or made anew, or the job has gone back to older state; %s", state.confirmed, from, startAfresh)
	}
	return state.confirmed, err
}
