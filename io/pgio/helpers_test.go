package pgio

import (
	"context"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/penstock-go/penstock/internal/testing/servers/pgtest"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms/table"
)

func TestMain(m *testing.M) { pgtest.Main(m, copyAccounts) }

func newDatabase(t *testing.T, statements string) *pgtest.Database {
	t.Helper()
	t.Parallel()
	db := pgtest.New(t)
	db.Exec(t, statements)
	return db
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want one with %q", err, want)
	}
	if err != nil && strings.Contains(err.Error(), pgtest.Password) {
		t.Errorf("the error shows the password: %v", err)
	}
}

func wantRows(t *testing.T, db *pgtest.Database, query string, want ...string) {
	t.Helper()
	slices.Sort(want)
	if diff := cmp.Diff(want, db.Rows(t, query), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%.2000s", query, diff)
	}
}

type job struct {
	*direct.Job
	t     *testing.T
	crash func()
}

const testTick = 10 * time.Millisecond

func start(t *testing.T, build func(*sdk.Pipeline), opts ...direct.Option) *job {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	started, err := direct.New(append([]direct.Option{direct.BatchInterval(testTick), direct.Parallelism(3)}, opts...)...).Start(ctx, build)
	crash := func() {
		if cancel(); started != nil {
			<-started.Done()
		}
	}
	t.Cleanup(crash)
	must(t, err)
	return &job{started, t, crash}
}

// onDemand takes checkpoints only when asked.
func onDemand(dir string) direct.Option { return direct.Checkpoints(dir, time.Hour) }

func (j *job) until(what string, holds func() bool) {
	j.t.Helper()
	pgtest.Eventually(j.t, what, func() bool {
		select {
		case <-j.Done():
			_, err := j.Wait()
			j.t.Fatalf("waiting for %s, the job has ended with %v", what, err)
		default:
		}
		return holds()
	})
}

func (j *job) stop() {
	j.t.Helper()
	j.Stop()
	if _, err := j.Wait(); err != nil {
		j.t.Fatal(err)
	}
}

func (j *job) fails(want string) {
	j.t.Helper()
	select {
	case <-j.Done():
	case <-time.After(pgtest.Patience):
		j.t.Fatalf("the job has not failed with %q", want)
	}
	_, err := j.Wait()
	wantError(j.t, err, want)
}

// view follows a table of lines such as those of pgtest's Rows.
type view struct {
	changes sdktest.Collector[table.Change[string]]
}

func (v *view) follow(lines table.Table[string]) { v.changes.Collect(table.ToRetractions(lines)) }

func (v *view) rows() (lines []string) {
	counts := map[string]int{}
	for _, change := range v.changes.Values() {
		counts[change.Row] += 2*int(change.Op) + 1
	}
	for line, count := range counts {
		lines = append(lines, slices.Repeat([]string{line}, max(count, -count))...)
	}
	slices.Sort(lines)
	return lines
}

func (j *job) catchUp(v *view, db *pgtest.Database, query string) {
	j.t.Helper()
	want := db.Rows(j.t, query)
	j.until("the rows of "+query, func() bool { return slices.Equal(v.rows(), want) })
}

// proxy stands between a job and its server.
type proxy struct {
	dsn string
	// limit, while positive, counts down the bytes to the client. The connection that passes it is cut, or held if hold is set.
	limit atomic.Int64
	hold  atomic.Bool
	// interrupted counts the times that the limit was passed.
	interrupted atomic.Int64
	// loseCommit makes the next COMMIT reach the server, and its answer not the client.
	loseCommit atomic.Bool
}

func newProxy(t *testing.T, db *pgtest.Database) *proxy {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	p := &proxy{dsn: strings.Replace(db.DSN, db.Server.Addr, listener.Addr().String(), 1)}
	var group sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		group.Wait()
	})
	group.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			group.Go(func() { p.serve(t.Context(), client, db.Server.Addr) })
		}
	})
	return p
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

func (p *proxy) serve(ctx context.Context, client net.Conn, addr string) {
	defer func() { _ = client.Close() }()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = server.Close() })
	var deaf atomic.Bool
	go func() {
		defer cancel()
		_, _ = io.Copy(writerFunc(func(data []byte) (int, error) {
			if strings.Contains(string(data), "commit\x00") && p.loseCommit.CompareAndSwap(true, false) {
				deaf.Store(true)
			}
			return server.Write(data)
		}), client)
	}()
	_, _ = io.Copy(writerFunc(func(data []byte) (int, error) {
		size := int64(len(data))
		if left := p.limit.Add(-size); deaf.Load() || left <= 0 && left+size > 0 {
			if p.interrupted.Add(1); p.hold.Load() {
				<-ctx.Done()
			}
			return 0, io.ErrClosedPipe
		}
		return client.Write(data)
	}), server)
}
