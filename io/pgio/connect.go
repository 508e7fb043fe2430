package pgio

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/penstock-go/penstock/internal/remote/stall"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/secret"
)

const closeTimeout = time.Second

// textSettings give each value one text, whatever the server's defaults.
const textSettings = `SET client_encoding = 'UTF8'; SET DateStyle = 'ISO'; SET TimeZone = 'UTC'; SET IntervalStyle = 'postgres';
	SET extra_float_digits = 3; SET bytea_output = 'hex'`

// keepAlive has the server end a session whose client is out of reach, and so free its locks, in a minute and not in hours.
const keepAlive = `; SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3`

// server is the way to a database.
type server struct {
	dsn string
	// password, if set, takes the place of the dsn's. Both may hold references to secrets.
	password string
}

// strayAt finds a URL whose password has a slash or an @, so that part of it would be taken for a host or a database, and be printed.
var strayAt = regexp.MustCompile(`^postgres(?:ql)?://[^/@]*[/@][^?]*@`)

var errBadDSN = errors.New("the connection string is not valid (it is not shown, as it may hold a password); it must be like " +
	"postgres://user:password@host:5432/database?sslmode=verify-full, with special characters percent-encoded, or host=… user=… dbname=…")

func (s server) config(ctx context.Context) (*pgxpool.Config, error) {
	dsn, err := secret.Expand(s.dsn)
	if err != nil {
		return nil, err
	}
	config, err := pgxpool.ParseConfig(dsn)
	if file, missing := errors.AsType[*fs.PathError](err); missing {
		return nil, fmt.Errorf("a file that the connection string names: %w", file)
	}
	if err != nil || strayAt.MatchString(dsn) {
		return nil, errBadDSN
	}
	conn := config.ConnConfig
	if s.password != "" {
		if conn.Password, err = secret.Expand(s.password); err != nil {
			return nil, err
		}
	}
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, stall.Limit(ctx))
	conn.RuntimeParams["application_name"] = cmp.Or(conn.RuntimeParams["application_name"], "penstock")
	// A cached statement would not outlive a change to its table.
	conn.DefaultQueryExecMode = pgx.QueryExecModeDescribeExec
	conn.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		return execute(ctx, conn, textSettings+keepAlive)
	}
	watchConnections(ctx, &conn.Config)
	return config, nil
}

func (s server) connect(ctx context.Context) (*pgx.Conn, error) {
	config, err := s.config(ctx)
	if err != nil {
		return nil, err
	}
	return pgx.ConnectConfig(ctx, config.ConnConfig)
}

// connectToLog returns a connection that takes the commands of replication, and queries without parameters.
func (s server) connectToLog(ctx context.Context) (*pgconn.PgConn, error) {
	config, err := s.config(ctx)
	if err != nil {
		return nil, err
	}
	config.ConnConfig.RuntimeParams["replication"] = "database"
	return pgconn.ConnectConfig(ctx, &config.ConnConfig.Config)
}

func (s server) pool(ctx context.Context) (*pgxpool.Pool, error) {
	config, err := s.config(ctx)
	if err != nil {
		return nil, err
	}
	return pgxpool.NewWithConfig(ctx, config)
}

func execute(ctx context.Context, conn *pgconn.PgConn, statements string) error {
	return conn.Exec(ctx, statements).Close()
}

// hangUp reports nothing, since no connection is closed with work that is still to be kept.
func hangUp(conn *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_ = conn.Close(ctx)
}

// passingStates are SQLSTATEs: a lost connection, a conflict of transactions, a lack of disk, memory or connections,
// a slot in use, a lock's timeout, and a server that stops, starts or ends an idle session.
var passingStates = []string{
	"08000", "08001", "08003", "08006", "25P03", "40001", "40P01", "53100", "53200", "53300", "55006", "55P03", "57P01", "57P02", "57P03", "57P05",
}

func mayPass(err error) bool {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return slices.Contains(passingStates, refusal.Code)
	}
	return errors.As(err, new(*net.OpError)) || errors.As(err, new(*net.DNSError)) || pgconn.Timeout(err) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, pgconn.ErrConnClosed) || errors.Is(err, context.DeadlineExceeded)
}

// failure describes an error, and marks it if the work is worth repeating.
func failure(doing string, err error) error {
	if err == nil {
		return nil
	}
	described := fmt.Errorf("%s: %w", doing, err)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		if more := strings.Join(strings.Fields(refusal.Detail+" "+refusal.Where+" "+refusal.Hint), " "); more != "" {
			described = fmt.Errorf("%w: %.500s", described, more)
		}
	}
	if mayPass(err) {
		return sdk.Transient(described)
	}
	return described
}
