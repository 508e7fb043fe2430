package pgio

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/penstock-go/penstock/internal/testing/programtest"
	"github.com/penstock-go/penstock/internal/testing/servers/pgtest"
	"github.com/penstock-go/penstock/runners"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/table"
)

// copyAccounts is the program that is killed. It keeps a copy of a table, and a journal of its changes.
func copyAccounts() {
	dsn := flag.String("dsn", "", "")
	runners.Main(func(p *sdk.Pipeline) {
		type account struct{ ID, Balance int }
		type entry struct{ ID, Balance, Weight int }
		accounts := Capture[account](NewSlot(p, *dsn, "copier"), "accounts")
		Upsert(table.ToUpserts(table.WithKey(accounts, func(a account) int { return a.ID })), *dsn, "copy")
		Append(transforms.Map(table.ToRetractions(accounts), func(c table.Change[account]) entry {
			return entry{c.Row.ID, c.Row.Balance, 2*int(c.Op) + 1}
		}), *dsn, "journal")
	})
}

func TestKillsAndServerCrashesLoseNothingAndDoubleNothing(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	db, state := server.Database(t), t.TempDir()
	db.Exec(t, `CREATE TABLE accounts (id serial PRIMARY KEY, balance int); INSERT INTO accounts (balance) SELECT 0 FROM generate_series(1, 50);
		CREATE TABLE copy (id int PRIMARY KEY, balance int); CREATE TABLE journal (id int, balance int, weight int)`)
	var printed strings.Builder
	launch := func() *exec.Cmd {
		cmd := programtest.Command(t, "--dsn", db.DSN, "--checkpoint_dir", state, "--checkpoint_interval=50ms", "--batch_interval=5ms")
		cmd.Stderr = &printed
		must(t, cmd.Start())
		return cmd
	}
	transfers := 0
	// Each transfer closes an account and opens another, so the copy can never catch up by overwriting what it has missed.
	transferUntilMoreIsWritten := func() {
		goal := len(db.Rows(t, "TABLE journal")) + 120
		pgtest.Eventually(t, "more output", func() bool {
			for range 3 {
				transfers++
				db.Exec(t, fmt.Sprintf(`UPDATE accounts SET balance = balance + %d WHERE id = (SELECT max(id) FROM accounts);
					WITH closed AS (DELETE FROM accounts WHERE id = (SELECT min(id) FROM accounts) RETURNING balance)
					INSERT INTO accounts (balance) SELECT balance - %[1]d FROM closed`, transfers))
			}
			wantRows(t, db, `SELECT sum(balance), count(*) FROM copy HAVING sum(balance) <> 0 OR count(*) NOT IN (0, 50)
				UNION ALL SELECT sum(balance * weight), sum(weight) FROM journal HAVING sum(balance * weight) <> 0 OR sum(weight) <> 50`)
			return len(db.Rows(t, "TABLE journal")) > goal
		})
	}
	kill := func(cmd *exec.Cmd) {
		must(t, cmd.Process.Signal(os.Kill))
		if err := cmd.Wait(); err == nil || !strings.Contains(err.Error(), "killed") {
			t.Fatalf("the job has ended with %v: %s", err, &printed)
		}
	}
	cmd := launch()
	crash, shutDown := server.Crash, func() { server.Stop(t) }
	for _, fault := range []struct {
		job    bool
		server func()
	}{{true, nil}, {false, crash}, {true, crash}, {false, shutDown}, {true, nil}} {
		if transferUntilMoreIsWritten(); fault.server != nil {
			fault.server()
		}
		if fault.job {
			kill(cmd)
			cmd = launch()
		}
		if fault.server != nil {
			server.Restart(t)
		}
	}
	transferUntilMoreIsWritten()
	want := db.Rows(t, "SELECT *, 1 FROM accounts")
	db.Await(t, "SELECT *, 1 FROM copy", want...)
	db.Await(t, "SELECT id, balance, sum(weight) FROM journal GROUP BY 1, 2 HAVING sum(weight) <> 0", want...)
	wantRows(t, db, "SELECT * FROM journal GROUP BY 1, 2, 3 HAVING count(*) > 1")
	must(t, cmd.Process.Signal(syscall.SIGTERM))
	if err := cmd.Wait(); err != nil || !strings.Contains(printed.String(), "retrying") || strings.Contains(printed.String(), pgtest.Password) {
		t.Errorf("the job has ended with %v, and must have logged retries and no password: %s", err, &printed)
	}
}
