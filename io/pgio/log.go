package pgio

import (
	"context"
	"encoding/binary"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/penstock-go/penstock/sdk"
)

const (
	// readFor is how long one fetch listens to the log.
	readFor      = 10 * time.Millisecond
	maxPingEvery = 100 * time.Millisecond
	// reportEvery keeps the server from hanging up while the job is too busy to read.
	reportEvery = time.Second
	// checkEvery is how often the catalog is compared with the snapshot's.
	checkEvery = 2 * time.Second
	// writeTimeout is how long the server may leave our reports unread, as while it decodes a large transaction.
	writeTimeout = 5 * time.Minute
)

// logReader reads the stream of pgoutput.
type logReader struct {
	slot    *Slot
	out     *outbox
	conn    *pgconn.PgConn
	catalog *pgx.Conn
	decoder *logDecoder
	// confirmed is where the slot was when it was opened.
	confirmed pglogrepl.LSN
	stop      context.CancelFunc

	// backlogEnd is where the log ended when it was opened, or 0 once the server has been there. sent is how far it had come at its last keepalive.
	backlogEnd, sent pglogrepl.LSN
	// quiet says that no data has come since the last ping.
	quiet                       bool
	lastPing, lastCheck, waited time.Time
	silentRounds                int
}

func (s *Slot) openLog(ctx context.Context, out *outbox) (_ *logReader, err error) {
	r := &logReader{slot: s, out: out, decoder: &logDecoder{out: out, layouts: map[uint32][]layout{}}, lastCheck: time.Now()}
	if r.catalog, err = s.server.connect(ctx); err != nil {
		return nil, err
	}
	if r.conn, err = s.server.connectToLog(ctx); err != nil {
		hangUp(r.catalog.PgConn())
		return nil, err
	}
	if err := r.start(ctx); err != nil {
		hangUp(r.conn)
		hangUp(r.catalog.PgConn())
		return nil, err
	}
	s.setLog(r)
	ctx, r.stop = context.WithCancel(ctx)
	go s.reportUntilDone(ctx)
	return r, nil
}

func (r *logReader) start(ctx context.Context) error {
	s, at := r.slot, r.out.at
	system, err := pglogrepl.IdentifySystem(ctx, r.conn)
	if err != nil {
		return err
	}
	r.backlogEnd = system.XLogPos
	if system.SystemID != at.System || system.XLogPos < at.LSN {
		return errors.New("the server is not the one that the job has read from, or has gone back to a backup; " + startAfresh)
	}
	if r.out.tables, err = s.checkTables(ctx, r.catalog, at.Shapes); err != nil {
		return err
	}
	if _, err := s.checkSlot(ctx, r.catalog, at.LSN); err != nil {
		return err
	}
	// The command takes no parameters, and its strings have no escapes but the doubled quote.
	names := "publication_names '" + strings.ReplaceAll(quote(s.publication), "'", "''") + "'"
	options := pglogrepl.StartReplicationOptions{Mode: pglogrepl.LogicalReplication, PluginArgs: []string{"proto_version '1'", names}}
	if err := pglogrepl.StartReplication(ctx, r.conn, quote(s.name), at.LSN, options); err != nil {
		return err
	}
	// Postgres skips ahead to a slot in silence, and only now can nobody else move it.
	r.confirmed, err = s.checkSlot(ctx, r.catalog, at.LSN)
	return err
}

func (s *Slot) setLog(r *logReader) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log = r
}

func (s *Slot) reportUntilDone(ctx context.Context) {
	ticker := time.NewTicker(reportEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			s.report(false)
		case <-ctx.Done():
			return
		}
	}
}

// report tells the server how far the job is safe. It may run beside a read, which is where a broken connection shows.
func (s *Slot) report(ping bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.log; r != nil {
		_ = r.conn.Conn().SetWriteDeadline(time.Now().Add(writeTimeout))
		if _, err := r.conn.Conn().Write(statusUpdate(max(s.safe, r.confirmed), ping)); err != nil {
			_ = r.conn.Conn().Close()
		}
	}
}

// statusUpdate encodes the message itself, because pglogrepl sends it through a buffer that a failing read also uses.
func statusUpdate(safe pglogrepl.LSN, ping bool) []byte {
	const postgresEpoch = 946_684_800_000_000
	body := []byte{pglogrepl.StandbyStatusUpdateByteID}
	// These are what has been written, flushed and applied, and the clock.
	for _, field := range []uint64{uint64(safe), uint64(safe), uint64(safe), uint64(time.Now().UnixMicro() - postgresEpoch)} {
		body = binary.BigEndian.AppendUint64(body, field)
	}
	body = append(body, 0)
	if ping {
		body[len(body)-1] = 1
	}
	message, _ := (&pgproto3.CopyData{Data: body}).Encode(nil) // Only a huge message fails.
	return message
}

var errEnded = sdk.Transient(errors.New("the server has ended the stream"))

func (r *logReader) read(ctx context.Context) error {
	if err := r.checkNowAndThen(ctx); err != nil {
		return err
	}
	if err := r.conn.Conn().SetReadDeadline(time.Now().Add(readFor)); err != nil {
		return err
	}
	data := false
	for !r.out.full() {
		// The deadline does for a context, which would cost more than a message does.
		message, err := r.conn.ReceiveMessage(context.Background())
		if pgconn.Timeout(err) {
			return r.pause(data)
		}
		if err != nil {
			return err
		}
		r.waited, r.silentRounds = time.Time{}, 0
		switch message := message.(type) {
		case *pgproto3.CopyData:
			var isData bool
			isData, err = r.take(message.Data)
			data = data || isData
		case *pgproto3.ErrorResponse:
			err = pgconn.ErrorResponseToPgError(message)
		case *pgproto3.CopyDone, *pgproto3.CommandComplete:
			err = errEnded
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *logReader) checkNowAndThen(ctx context.Context) error {
	if time.Since(r.lastCheck) < checkEvery {
		return nil
	}
	_, err := r.slot.checkTables(ctx, r.catalog, r.out.at.Shapes)
	r.lastCheck = time.Now()
	return err
}

// pause ends a fetch whose time is up.
func (r *logReader) pause(hadData bool) error {
	if hadData {
		return nil
	}
	if r.backlogEnd == 0 && r.out.at.Partial == 0 {
		r.out.fetch.CaughtUp()
	}
	if r.waited.IsZero() {
		r.waited = time.Now()
	}
	// The reads are too short for the connection's own watch, so the rounds of silence are counted here.
	if conn := watched(r.conn); time.Since(r.waited) >= time.Duration(r.silentRounds+1)*conn.round {
		r.silentRounds++
		if !conn.silent(r.silentRounds) {
			return *conn.failure.Load()
		}
	}
	if time.Since(r.lastPing) >= r.slot.pingEvery {
		r.lastPing, r.quiet = time.Now(), true
		r.slot.report(true)
	}
	return nil
}

func (r *logReader) take(message []byte) (isData bool, _ error) {
	switch {
	case len(message) == 0:
	case message[0] == pglogrepl.XLogDataByteID:
		data, err := pglogrepl.ParseXLogData(message[1:])
		r.quiet = false
		if err != nil {
			return true, err
		}
		return true, r.decoder.take(data.WALData)
	case message[0] == pglogrepl.PrimaryKeepaliveMessageByteID:
		keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(message[1:])
		if err == nil {
			r.keepAlive(keepalive)
		}
		return false, err
	}
	return false, nil
}

// keepAlive moves the position and the time on while the captured tables are quiet.
func (r *logReader) keepAlive(k pglogrepl.PrimaryKeepaliveMessage) {
	if k.ReplyRequested {
		r.slot.report(false)
	}
	at := &r.out.at
	if at.Partial != 0 {
		return
	}
	// The log may end in half a record, which the server cannot get past yet.
	if stuck := r.quiet && k.ServerWALEnd == r.sent && k.ServerWALEnd >= at.LSN; k.ServerWALEnd >= r.backlogEnd || stuck {
		r.backlogEnd = 0
	}
	at.LSN, r.sent = max(at.LSN, k.ServerWALEnd), k.ServerWALEnd
	if r.quiet && r.backlogEnd == 0 {
		r.out.reach(k.ServerTime)
	}
}

func (r *logReader) close() {
	r.stop()
	// A report that waits for a dead server holds the lock.
	_ = r.conn.Conn().SetWriteDeadline(time.Now().Add(closeTimeout))
	r.slot.setLog(nil)
	r.awaitRelease()
	hangUp(r.conn)
	hangUp(r.catalog.PgConn())
}

// awaitRelease has the server take the last report, which it would not if the connection were cut with data unread.
func (r *logReader) awaitRelease() {
	if r.conn.IsClosed() || r.conn.Conn().SetDeadline(time.Now().Add(closeTimeout)) != nil {
		return
	}
	r.conn.Frontend().Send(&pgproto3.CopyDone{})
	for err := r.conn.Frontend().Flush(); err == nil; {
		var message pgproto3.BackendMessage
		message, err = r.conn.ReceiveMessage(context.Background())
		if _, released := message.(*pgproto3.ReadyForQuery); released {
			return
		}
	}
}
