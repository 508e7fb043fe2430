// Package pgtest gives tests a real Postgres server on loopback, with logical replication.
package pgtest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	programsVariable = "PENSTOCK_TEST_POSTGRES"
	// User is a superuser, who must give Password.
	User     = "penstock"
	Password = "sesame-4711"
	// Patience is how long a test waits for something that should happen.
	Patience = 2 * time.Minute
)

// Server is a Postgres server with its own files.
type Server struct {
	// Addr is the host and port, which a restart keeps.
	Addr string

	programs, folder string
	settings         []string
	process          *exec.Cmd
	exited           chan struct{}
	databases        atomic.Int64
}

var shared struct {
	sync.Once
	server *Server
	err    error
}

func programs(t testing.TB) string {
	folder := os.Getenv(programsVariable)
	if folder == "" {
		t.Skip("set " + programsVariable + " to the folder of Postgres's programs to run this test")
	}
	return folder
}

// Shared returns the server that the tests of this process share, or skips the test. TestMain must call [Main] or [StopShared].
func Shared(t testing.TB) *Server {
	folder := programs(t)
	shared.Do(func() { shared.server, shared.err = newServer(folder, nil) })
	must(t, shared.err)
	return shared.server
}

// Main is a TestMain for tests that use [Shared]. In a process that they start from their own binary it calls program.
func Main(m *testing.M, program func()) {
	const inherited = "PENSTOCK_TEST_POSTGRES_STARTED"
	if os.Getenv(inherited) != "" {
		program()
		return
	}
	if err := os.Setenv(inherited, "1"); err != nil {
		panic(err)
	}
	defer StopShared()
	m.Run()
}

// StopShared stops and removes the server of [Shared], if there is one.
func StopShared() {
	if shared.server != nil {
		shared.server.remove()
	}
}

// Start returns a server for one test, which may crash it, or skips the test. A setting is "name=value".
func Start(t testing.TB, settings ...string) *Server {
	server, err := newServer(programs(t), settings)
	must(t, err)
	t.Cleanup(server.remove)
	return server
}

func newServer(programs string, settings []string) (*Server, error) {
	folder, err := os.MkdirTemp("", "pgtest")
	if err != nil {
		return nil, err
	}
	s := &Server{programs: programs, folder: folder, settings: settings}
	if err = s.initialize(); err == nil {
		err = s.start()
	}
	if err != nil {
		s.remove()
		return nil, err
	}
	return s, nil
}

func (s *Server) initialize() error {
	passwordFile := filepath.Join(s.folder, "password")
	if err := errors.Join(handOver(s.folder), os.WriteFile(passwordFile, []byte(Password), 0o600), handOver(passwordFile)); err != nil {
		return err
	}
	initdb := s.command("initdb", "-D", "data", "-U", User, "--pwfile", passwordFile, "--auth=scram-sha-256", "--no-sync", "-E", "UTF8", "--locale=C")
	if printed, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w: %s", err, printed)
	}
	if err := s.writeCertificate(); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	s.Addr = listener.Addr().String()
	return listener.Close()
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), filepath.Join(s.programs, program), args...)
	cmd.Dir, cmd.SysProcAttr = s.folder, unprivileged()
	return cmd
}

func (s *Server) start() error {
	host, port, _ := net.SplitHostPort(s.Addr)
	args := []string{"-D", "data", "-h", host, "-p", port, "-k", ""}
	for _, setting := range append([]string{
		"wal_level=logical", "max_replication_slots=64", "max_wal_senders=64", "max_connections=200", "shared_buffers=32MB",
		// The machine outlives a crash, so what is written need not reach the disk.
		"fsync=off", "ssl=on", "ssl_cert_file=" + s.Certificate(), "ssl_key_file=" + s.keyFile(),
	}, s.settings...) {
		args = append(args, "-c", setting)
	}
	log, err := os.Create(filepath.Join(s.folder, "log"))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	process, exited := s.command("postgres", args...), make(chan struct{})
	process.Stdout, process.Stderr = log, log
	if err := process.Start(); err != nil {
		return err
	}
	s.process, s.exited = process, exited
	go func() {
		_ = process.Wait()
		close(exited)
	}()
	return s.awaitReady()
}

func (s *Server) awaitReady() error {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	for {
		conn, err := pgconn.Connect(ctx, s.dsn("postgres"))
		if err == nil {
			return conn.Close(ctx)
		}
		select {
		case <-time.After(pollPause):
			continue
		case <-s.exited:
		case <-ctx.Done():
		}
		printed, _ := os.ReadFile(filepath.Join(s.folder, "log"))
		return fmt.Errorf("the server has not started: %w: %s", err, printed)
	}
}

// Crash ends all the server's processes at once, with no checkpoint, so that the next start recovers from the log.
func (s *Server) Crash() {
	if s.process != nil {
		_ = s.process.Process.Signal(immediateShutdown)
		<-s.exited
		s.process = nil
	}
}

// Stop shuts the server down as pg_ctl does by default, which waits for the readers of its log.
func (s *Server) Stop(t testing.TB) {
	t.Helper()
	must(t, s.process.Process.Signal(os.Interrupt))
	select {
	case <-s.exited:
		s.process = nil
	case <-time.After(Patience):
		t.Fatal("the server has not stopped")
	}
}

// Restart starts a server that has crashed or stopped, and waits until it takes connections.
func (s *Server) Restart(t testing.TB) {
	t.Helper()
	must(t, s.start())
}

func (s *Server) remove() {
	s.Crash()
	_ = os.RemoveAll(s.folder)
}

func (s *Server) dsn(database string) string {
	return "postgres://" + User + ":" + Password + "@" + s.Addr + "/" + database + "?sslmode=disable"
}

// Database makes an empty database. Its replication slots are dropped when the test ends.
func (s *Server) Database(t testing.TB) *Database {
	t.Helper()
	name := "test" + strconv.FormatInt(s.databases.Add(1), 10)
	admin := &Database{DSN: s.dsn("postgres")}
	admin.Exec(t, "CREATE DATABASE "+name)
	t.Cleanup(func() {
		// A slot that is still in use goes with the server.
		_ = admin.Try("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE database = $1 AND NOT active", name)
	})
	return &Database{Name: name, DSN: s.dsn(name), Server: s}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
