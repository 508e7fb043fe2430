package pgio

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/penstock-go/penstock/internal/remote/stall"
)

// A healthy statement may be silent for hours, so no deadline can tell it from a dead connection. When a connection
// has been silent for a round, a second one asks the server what its session is doing. If twice in a row the server
// does not answer, or says that the session is waiting for us, the first connection is given up.
const (
	roundsPerLimit = 2
	// logRounds is how often a statement that is still running is logged.
	logRounds = 30
	// writeBytes is how much is written between two signs of progress.
	writeBytes = 64 << 10
)

// watchedConn is a connection to the server that fails when the server stops answering.
type watchedConn struct {
	net.Conn
	// ctx has the job's values and never ends.
	ctx   context.Context
	round time.Duration
	watch *stall.Watch
	// session is nil during the login, which has its own deadline.
	session atomic.Pointer[session]
	failure atomic.Pointer[error]
	// doubted is the last round at which the session was not found at work.
	doubted atomic.Int64
}

// watchConnections makes config's connections watched ones. It wraps AfterConnect in the deadline of the login.
func watchConnections(ctx context.Context, config *pgconn.Config) {
	ctx = context.WithoutCancel(ctx)
	plain := config.Copy()
	plain.AfterConnect = nil
	dial, prepare, timeout := config.DialFunc, config.AfterConnect, config.ConnectTimeout
	config.DialFunc = func(dialing context.Context, network, addr string) (net.Conn, error) {
		conn, err := dial(dialing, network, addr)
		if err != nil {
			return nil, err
		}
		c := &watchedConn{Conn: conn, ctx: ctx, round: stall.Limit(ctx) / roundsPerLimit}
		c.watch = stall.Start(c.round, c.silent)
		return c, nil
	}
	config.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		if err := prepare(ctx, conn); err != nil {
			return err
		}
		s, err := identify(ctx, conn, plain)
		watched(conn).session.Store(s)
		return err
	}
}

func watched(conn *pgconn.PgConn) *watchedConn {
	if secure, ok := conn.Conn().(*tls.Conn); ok {
		return secure.NetConn().(*watchedConn)
	}
	return conn.Conn().(*watchedConn)
}

func (c *watchedConn) Read(into []byte) (int, error) {
	c.watch.Enter()
	defer c.watch.Leave()
	n, err := c.Conn.Read(into)
	return n, c.explain(err)
}

func (c *watchedConn) Write(data []byte) (written int, _ error) {
	c.watch.Enter()
	defer c.watch.Leave()
	for part := range slices.Chunk(data, writeBytes) {
		n, err := c.Conn.Write(part)
		written += n
		if err != nil {
			return written, c.explain(err)
		}
		c.watch.Progress()
	}
	return written, nil
}

func (c *watchedConn) Close() error {
	c.watch.Stop()
	return c.Conn.Close()
}

func (c *watchedConn) explain(err error) error {
	if failure := c.failure.Load(); err != nil && failure != nil {
		return *failure
	}
	return err
}

// silent judges a wait that has lasted for some rounds. It closes the connection, and returns false, if that is dead.
func (c *watchedConn) silent(rounds int) (alive bool) {
	s, lasted := c.session.Load(), time.Duration(rounds)*c.round
	if s == nil {
		return true
	}
	ctx, cancel := context.WithTimeout(c.ctx, c.round)
	defer cancel()
	if rounds < roundsPerLimit || !stall.Stopping(c.ctx) {
		doubted := rounds > 1 && c.doubted.Load() == int64(rounds-1)
		if doing, working := s.examine(ctx, doubted); working {
			c.doubted.Store(0)
			if rounds%logRounds == roundsPerLimit {
				slog.Warn("Postgres is still working on a statement", "server", c.RemoteAddr(), "pid", s.pid, "for", lasted, "doing", doing)
			}
			return true
		}
		if !doubted {
			c.doubted.Store(int64(rounds))
			return true
		}
	}
	slog.Warn("Postgres is not answering, so the connection is given up", "server", c.RemoteAddr(), "pid", s.pid, "for", lasted)
	c.failure.Store(new(stall.Silence("Postgres", lasted)))
	_ = c.Conn.Close() // This ends the wait, which reports the failure.
	return false
}

// session is the server's side of a connection. Its fields are the server's own texts.
type session struct {
	// config leads to the same address, without a watch.
	config *pgconn.Config
	// A later session may have the same pid, and so may one on another server behind the same address.
	pid, seenAt, serverStart, standby string
}

func identify(ctx context.Context, conn *pgconn.PgConn, plain *pgconn.Config) (*session, error) {
	results, err := conn.Exec(ctx, "SELECT pg_backend_pid(), now(), pg_postmaster_start_time(), pg_is_in_recovery()").ReadAll()
	if err != nil {
		return nil, err
	}
	if len(results) != 1 || len(results[0].Rows) != 1 || len(results[0].Rows[0]) != 4 {
		return nil, errors.New("the server has not said which session this is")
	}
	cells, config, addr := results[0].Rows[0], plain.Copy(), conn.Conn().RemoteAddr()
	delete(config.RuntimeParams, "replication")
	config.DialFunc = func(ctx context.Context, _, _ string) (net.Conn, error) {
		return plain.DialFunc(ctx, addr.Network(), addr.String())
	}
	return &session{config, string(cells[0]), string(cells[1]), string(cells[2]), string(cells[3])}, nil
}

// examineSession gives what a session is doing, or NULL if it is gone or waits for its client. With $5 it ends one that
// waits, which would otherwise keep its locks or its slot from the next connection. Among standbys behind one
// address, the question may reach another server, which cannot tell.
const examineSession = `SELECT CASE
		WHEN pg_postmaster_start_time() <> $3 THEN CASE WHEN $4 OR pg_is_in_recovery() THEN 'unknown' END
		WHEN a.pid IS NULL THEN NULL
		WHEN a.state NOT LIKE 'idle%' AND a.wait_event_type IS DISTINCT FROM 'Client'
			THEN coalesce('waiting for ' || a.wait_event_type || ' ' || a.wait_event, 'running')
		WHEN $5 THEN CASE WHEN pg_terminate_backend(a.pid) THEN NULL END
	END FROM (SELECT) one LEFT JOIN pg_stat_activity a ON a.pid = $1 AND a.backend_start <= $2 AND a.usename = session_user`

// examine reports whether the server is working on the session's statement. If it is not and end is set, it ends the session.
func (s *session) examine(ctx context.Context, end bool) (doing string, working bool) {
	conn, err := pgconn.ConnectConfig(ctx, s.config)
	if err != nil {
		// A server that turns us away, as for too many connections, is alive.
		return "unknown", errors.As(err, new(*pgconn.PgError))
	}
	defer hangUp(conn)
	args := cellsOf([]string{s.pid, s.seenAt, s.serverStart, s.standby, strconv.FormatBool(end)})
	result := conn.ExecParams(ctx, examineSession, args, nil, nil, nil).Read()
	if result.Err != nil || len(result.Rows) != 1 {
		return "unknown", errors.As(result.Err, new(*pgconn.PgError))
	}
	return string(result.Rows[0][0]), result.Rows[0][0] != nil
}
