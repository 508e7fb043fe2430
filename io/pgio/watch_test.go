package pgio

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/remote/stall"
	"github.com/penstock-go/penstock/internal/testing/servers/freezetest"
	"github.com/penstock-go/penstock/internal/testing/servers/pgtest"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/table"
)

const testLimit = time.Second

// startImpatient starts a job that gives a silent server only testLimit.
func startImpatient(t *testing.T, build func(*sdk.Pipeline), opts ...direct.Option) *job {
	ctx, cancel := context.WithCancel(stall.WithLimit(t.Context(), testLimit))
	started, err := direct.New(append(opts, direct.BatchInterval(testTick))...).Start(ctx, build)
	must(t, err)
	j := &job{started, t, func() { cancel(); <-started.Done() }}
	t.Cleanup(j.crash)
	return j
}

func behind(network *freezetest.Network, db *pgtest.Database) (dsn string) {
	return strings.Replace(db.DSN, db.Server.Addr, network.To(db.Server.Addr), 1)
}

func TestACopyGoesOnAfterItsConnectionsFreeze(t *testing.T) {
	for _, wholeServer := range []bool{false, true} {
		t.Run(fmt.Sprint("whole server: ", wholeServer), func(t *testing.T) {
			db := newDatabase(t, itemsTable+"CREATE TABLE copied (id int); INSERT INTO items VALUES (1)")
			network := freezetest.New(t)
			dsn := behind(network, db)
			j := startImpatient(t, func(p *sdk.Pipeline) {
				changes := table.ToRetractions(Capture[item](NewSlot(p, dsn, db.Name), "items"))
				Append(transforms.Map(changes, func(c table.Change[item]) int { return c.Row.ID }), dsn, "copied")
			})
			db.Await(t, "SELECT id FROM copied", "1")
			if wholeServer {
				network.Freeze()
			} else {
				// The server is then asked to end the sessions, or the slot would stay in use.
				network.FreezeOpen()
			}
			db.Exec(t, "INSERT INTO items VALUES (2)")
			j.until("a retry", func() bool { return len(j.Status().Retries) > 0 })
			if wholeServer {
				network.Thaw()
				// This stands for the server's own timeout, which takes a minute.
				db.Exec(t, "SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE slot_name = $1", db.Name)
			}
			db.Await(t, "SELECT id FROM copied", "1", "2")
		})
	}
}

func TestALongQueryIsWaitedForAndAFrozenOneIsRunAgain(t *testing.T) {
	db := newDatabase(t, "SELECT")
	network := freezetest.New(t)
	var got sdktest.Collector[int]
	read := func(sleep time.Duration) *job {
		return startImpatient(t, func(p *sdk.Pipeline) {
			got.Collect(Read[int](p, behind(network, db), fmt.Sprintf("SELECT 1 FROM pg_sleep(%v)", sleep.Seconds())))
		})
	}
	j := read(3 * testLimit)
	_, err := j.Wait()
	if retries := j.Status().Retries; err != nil || len(retries) > 0 {
		t.Fatalf("a long query has ended with %v, after the retries %v", err, retries)
	}
	j = read(testLimit)
	db.Await(t, "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'", "1")
	network.FreezeOpen()
	_, err = j.Wait()
	if err != nil || len(j.Status().Retries) == 0 || len(got.Values()) != 2 {
		t.Errorf("the queries have given %v and %v, after the retries %v", got.Values(), err, j.Status().Retries)
	}
}

func TestAStopEndsAJobWhoseWriteIsStuck(t *testing.T) {
	db := newDatabase(t, itemsTable+"CREATE TABLE copied (id int); INSERT INTO items VALUES (1)")
	locker, dir := db.Connect(t), t.TempDir()
	_, err := locker.Exec(t.Context(), "BEGIN; LOCK copied IN SHARE MODE")
	must(t, err)
	build := func(p *sdk.Pipeline) { Append(Read[int](p, db.DSN, "SELECT id FROM items"), db.DSN, "copied") }
	j := startImpatient(t, build, onDemand(dir))
	db.Await(t, "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'", "1")
	j.Stop()
	j.fails("has not answered")
	must(t, locker.Close(t.Context()))
	_, err = startImpatient(t, build, onDemand(dir)).Wait()
	must(t, err)
	wantRows(t, db, "SELECT id FROM copied", "1")
}
