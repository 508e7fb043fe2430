package pgtest

import "testing"

func TestCommittedRowsOutliveACrash(t *testing.T) {
	server := Start(t)
	db := server.Database(t)
	db.Exec(t, "CREATE TABLE t (id int, name text); INSERT INTO t VALUES (1, NULL), (2, '')")
	server.Crash()
	if db.Try("SELECT 1") == nil {
		t.Error("the server answers after its crash")
	}
	server.Restart(t)
	db.Await(t, "SELECT *, current_setting('wal_level') FROM t", "1|NULL|logical", "2||logical")
}
