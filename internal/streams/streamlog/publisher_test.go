package streamlog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/penstock-go/penstock/internal/testing/servers/natstest"
	"github.com/penstock-go/penstock/sdk"
)

var errCrash = errors.New("the publisher has died")

// mortal fails a publication before or after the broker has taken it.
type mortal struct {
	jetstream.JetStream
	left *int
}

func (m mortal) Publish(ctx context.Context, subject string, data []byte, opts ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	if *m.left--; *m.left < 0 {
		return nil, errCrash
	}
	ack, err := m.JetStream.Publish(ctx, subject, data, opts...)
	if *m.left--; *m.left < 0 {
		return nil, errCrash
	}
	return ack, err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func dial(t *testing.T, broker *natstest.Broker) *Conn {
	conn, err := Dial(t.Context(), broker.URL)
	must(t, err)
	t.Cleanup(conn.Close)
	return conn
}

// turnOf covers the millisecond n.
func turnOf(n int, table bool, records []Record) Turn {
	return Turn{Job: "job", First: n == 0, Until: sdk.Time(n + 1), Schema: &Schema{Table: table}, Records: records, Mark: func(stored string) (string, bool) {
		last, err := strconv.Atoi(stored)
		return strconv.Itoa(n), err == nil && last >= n
	}}
}

// publishThroughCrashes goes back some turns after each, as a job does to its checkpoint.
func publishThroughCrashes(t *testing.T, broker *natstest.Broker, random *rand.Rand, name string, table bool, turns [][]Record) (crashes int) {
	for next := 0; next < len(turns); {
		conn, left := dial(t, broker), random.IntN(8+2*crashes)
		conn.js = mortal{conn.js, &left}
		p, err := conn.Claim(t.Context(), name, "token", table, Retention{})
		must(t, err)
		for p.SnapshotAfter = 500; err == nil && next < len(turns); {
			if err = p.Write(t.Context(), turnOf(next, table, turns[next])); err == nil {
				next++
			}
		}
		if conn.Close(); errors.Is(err, errCrash) {
			crashes, next = crashes+1, max(0, next-random.IntN(2))
		} else {
			must(t, err)
		}
	}
	return crashes
}

func readAll(t *testing.T, conn *Conn, name string, at Position, each func(*Frame)) error {
	cursor := conn.Cursor(name, at)
	defer cursor.Close()
	for !cursor.CaughtUp {
		if frame, err := cursor.Next(t.Context(), time.Second); err != nil {
			return err
		} else if frame != nil {
			each(frame)
		}
	}
	return nil
}

func TestCrashesLoseAndDoubleNothing(t *testing.T) {
	broker, crashes := natstest.Start(t), 0
	for seed := range uint64(6) {
		random, name := rand.New(rand.NewPCG(seed, 1)), fmt.Sprint("s", seed)
		turns, want := make([][]Record, 12), []string(nil)
		for n := range turns {
			for i := range random.IntN(5) {
				want = append(want, fmt.Sprint(n, ".", i))
				value := want[len(want)-1] + strings.Repeat(" ", random.IntN(2)*frameBytes)
				turns[n] = append(turns[n], Record{Due: sdk.Time(n), Value: []byte(value)})
			}
		}
		crashes += publishThroughCrashes(t, broker, random, name, false, turns)
		var got []string
		watermark := sdk.MinTime
		must(t, readAll(t, dial(t, broker), name, Unborn(sdk.MinTime), func(f *Frame) {
			if f.Offset != int64(len(got)) || f.Watermark < watermark || len(f.Records) > 0 && f.Records[0].Due < watermark {
				t.Errorf("seed %d: after %d records and the watermark %d comes %+v", seed, len(got), watermark, f.Header)
			}
			for _, r := range f.Records {
				got = append(got, strings.TrimSpace(string(r.Value)))
			}
			watermark = f.Watermark
		}))
		if !slices.Equal(got, want) || watermark != sdk.Time(len(turns)) {
			t.Errorf("seed %d: got %q until %d, want %q", seed, got, watermark, want)
		}
	}
	if crashes < 10 {
		t.Errorf("there were only %d crashes", crashes)
	}
}

func TestATableIsTheSameFromEverySnapshot(t *testing.T) {
	broker := natstest.Start(t)
	for seed := range uint64(4) {
		random, name := rand.New(rand.NewPCG(seed, 2)), fmt.Sprint("t", seed)
		turns, states, rows := make([][]Record, 30), []Rows{{}}, Rows{}
		for n := range turns {
			for range random.IntN(6) {
				r := Record{Due: sdk.Time(n), Value: fmt.Append(nil, random.IntN(8))}
				r.Delete = rows[string(r.appendBody(nil, false))] > 0 && random.IntN(2) == 0
				rows.Apply(&r)
				turns[n] = append(turns[n], r)
			}
			states = append(states, maps.Clone(rows))
		}
		publishThroughCrashes(t, broker, random, name, true, turns)
		conn := dial(t, broker)
		log, err := conn.Lookup(t.Context(), name)
		must(t, err)
		if len(log.Snapshots) < 3 {
			t.Fatalf("seed %d: there are %d snapshots", seed, len(log.Snapshots))
		}
		for from := 1; from < len(states); from += 3 {
			got := Rows{}
			must(t, readAll(t, conn, name, log.AsOf(sdk.Time(from)), func(f *Frame) {
				for i := range f.Records {
					got.Apply(&f.Records[i])
				}
				if f.Whole() && !maps.Equal(got, states[f.Watermark]) {
					t.Errorf("seed %d: read from %d, the table at %d is %v, want %v", seed, from, f.Watermark, got, states[f.Watermark])
				}
			}))
			if !maps.Equal(got, rows) {
				t.Errorf("seed %d: read from %d, the table ends as %v, want %v", seed, from, got, rows)
			}
		}
	}
}

func TestRetentionKeepsATablesRowsAndFailsWhoIsBehind(t *testing.T) {
	broker := natstest.Start(t)
	conn := dial(t, broker)
	for _, table := range []bool{false, true} {
		name, value := fmt.Sprint(table), []byte(strings.Repeat("1", 1000))
		p, err := conn.Claim(t.Context(), name, name, table, Retention{Bytes: 10_000})
		must(t, err)
		p.SnapshotAfter = 3000
		must(t, p.Write(t.Context(), turnOf(0, table, []Record{{Value: []byte("0")}})))
		early := Position{Life: p.Life, Next: p.next, Offset: 1}
		for n := 1; n <= 40; n++ {
			must(t, p.Write(t.Context(), turnOf(n, table, []Record{{Due: sdk.Time(n), Delete: table && n%2 == 0, Value: value}})))
		}
		if err := readAll(t, conn, name, early, func(*Frame) {}); err == nil || !strings.Contains(err.Error(), "fallen behind the stream's retention") {
			t.Errorf("a subscriber that is behind gets %v", err)
		}
		log, err := conn.Lookup(t.Context(), name)
		if must(t, err); log.State().Bytes > 15_000 {
			t.Errorf("the log has %d bytes", log.State().Bytes)
		}
		if rows := (Rows{}); table {
			must(t, readAll(t, conn, name, Unborn(sdk.MinTime), func(f *Frame) {
				for i := range f.Records {
					rows.Apply(&f.Records[i])
				}
			}))
			if got := rows.Records(0); len(got) != 1 || string(got[0].Value) != "0" {
				t.Errorf("the table has %d rows, want only its first", len(got))
			}
		}
	}
}

func TestAStreamHasOnePublisher(t *testing.T) {
	broker := natstest.Start(t)
	first, second := dial(t, broker), dial(t, broker)
	old, err := first.Claim(t.Context(), "s", "first", false, Retention{})
	must(t, err)
	must(t, old.Write(t.Context(), turnOf(0, false, nil)))
	if _, err := second.Claim(t.Context(), "s", "second", false, Retention{}); err == nil || !strings.Contains(err.Error(), "one publisher at a time") {
		t.Errorf("the second gets %v", err)
	}

	// The first no longer answers, and yet goes on writing.
	first.Close()
	old.conn = dial(t, broker)
	_, err = second.Claim(t.Context(), "s", "second", false, Retention{})
	must(t, err)
	if err := old.Write(t.Context(), turnOf(1, false, []Record{{Value: []byte("1")}})); !IsConflict(err) {
		t.Errorf("the first gets %v", err)
	}
}
