package lower

import (
	"context"
	"encoding/binary"
	"errors"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/sdf"

	"github.com/penstock-go/penstock/sdk/driver"
)

// A stream is read by up to three DoFns. A streamFn divides its splits into shares, once. A readFn reads each
// share, in whichever task the engine gives it to. Where the watermark depends on all shares together, a gateFn
// follows each of them, and runs the steps after the source. A source that is spread has one readFn, which stands for
// all shares and deals its splits out to their gates.
func (b *builder) addStream(scope beam.Scope, fn stageFn, root *driver.Step) (beam.PCollection, part) {
	shares := beam.ParDo(scope, &streamFn{fn}, beam.Impulse(scope))
	if root.Idleness == nil {
		return beam.ParDo(scope, &readFn{stageFn: fn}, shares), whole
	}
	fn.Part = beforeGate
	read := b.addExits(scope, "ReadExit", fn.stageIn(b.job.Graph), beam.ParDo(scope, &readFn{stageFn: fn}, shares))
	fn.Part = afterGate
	return beam.ParDo(scope, newGateFn(fn), read), afterGate
}

// maxShares bounds the table of all shares that each gate keeps.
const maxShares = 256

// assignment is what a readFn is to read. It is the engine's key for that work, and so is in savepoints: these
// fields in big-endian order, a uint32 for each of Gates, and then the entries that the source starts from.
type assignment struct {
	assignmentHead
	// gates has the key of each share's gate.
	gates   []uint32
	entries []byte
}

type assignmentHead struct {
	Index, Shares int64
	First, End    uint64
	KeyGroups     int64
	// Volatile says that the job does not give the engine its state, so that a savepoint of it is not whole.
	Volatile bool
}

// ownGates returns the gates that the reader sends rows to.
func (a *assignment) ownGates(source *driver.Step) []uint32 {
	if source.Needs.Spread {
		return a.gates[a.Index:]
	}
	return a.gates[a.Index:][:1]
}

func (a *assignment) encode() []byte {
	encoded, _ := binary.Append(nil, binary.BigEndian, &a.assignmentHead) // both types have a fixed size
	encoded, _ = binary.Append(encoded, binary.BigEndian, a.gates)
	return append(encoded, a.entries...)
}

var errRowsInFlight = errors.New("the savepoint holds rows that were on their way from it, as one of format version 1 does if the job took no " +
	"checkpoints; restore it with that version and --checkpointing_interval, and take another savepoint")

var errVolatile = errors.New("the savepoint is from a job whose streams all end, and holds none of its state; run the job from the start")

// check refuses an assignment from a savepoint that the job cannot go on from.
func (a *assignment) check(job *description) error {
	switch {
	case a.Volatile && !job.Volatile:
		return errVolatile
	case int(a.KeyGroups) != job.streamGroups():
		return errOtherGroups(int(a.KeyGroups), job.streamGroups())
	}
	return nil
}

// decodeAssignment takes a readFn's element. Its key is negative, which that of a key group's rows never is.
func decodeAssignment(key int64, encoded []byte) (*assignment, error) {
	if key >= 0 {
		return nil, errRowsInFlight
	}
	a := new(assignment)
	n, err := binary.Decode(encoded, binary.BigEndian, &a.assignmentHead)
	if err != nil || a.Index < 0 || a.Index >= a.Shares || a.Shares > maxShares {
		return nil, errDamagedState
	}
	a.gates = make([]uint32, a.Shares)
	m, err := binary.Decode(encoded[n:], binary.BigEndian, a.gates)
	if err != nil {
		return nil, errDamagedState
	}
	a.entries = encoded[n+m:]
	return a, nil
}

// streamFn divides a stream into shares. In format version 1 it was the splittable DoFn that read the whole stream, with the
// source's entries as its restriction. It keeps that name and form, so that such a restriction comes back to it and is shared out.
type streamFn struct{ stageFn }

func (*streamFn) CreateInitialRestriction([]byte) []byte         { return []byte{} }
func (*streamFn) SplitRestriction(_, saved []byte) [][]byte      { return [][]byte{saved} }
func (*streamFn) RestrictionSize(_, _ []byte) float64            { return 1 }
func (*streamFn) CreateTracker(saved []byte) *pollTracker        { return &pollTracker{saved: saved} }
func (*streamFn) WatermarkEstimatorState(e *watermarkNote) int64 { return e.Load() }

func (*streamFn) InitialWatermarkEstimatorState(_ beam.EventTime, _, _ []byte) int64 {
	return int64(driver.MinTime)
}

func (*streamFn) CreateWatermarkEstimator(millis int64) *watermarkNote {
	return newWatermarkNote(millis)
}

func (f *streamFn) ProcessElement(ctx context.Context, note *watermarkNote, tracker *pollTracker, _ []byte, emit emitter) (sdf.ProcessContinuation, error) {
	return sdf.StopProcessing(), inHarness(ctx, &f.Job, func(w *harness, graph *driver.Graph) error {
		source := graph.Steps[f.Root]
		assignments, err := w.divide(&f.Job, source, tracker.saved)
		if err != nil {
			return err
		}
		places := len(assignments)
		if source.Needs.Together {
			places = f.Job.FlinkKeyGroups // The first of that many is always in the first task.
		}
		for i, a := range assignments {
			encoded := a.encode()
			emit(beam.EventTime(note.Load()), f.Job.placeReader(i, places, encoded), encoded)
		}
		tracker.end(nil)
		return nil
	})
}

func (w *harness) divide(job *description, source *driver.Step, saved []byte) ([]*assignment, error) {
	// These operators are never opened, so they need no closing.
	restore := func(share *driver.Share) (driver.Operator, error) {
		env := w.newEnv(job, 0, new(driver.Metrics))
		env.Share = share
		operator := source.New(env)[0]
		return operator, eachLiveEntry(source, [][]byte{saved}, operator.(driver.Stateful).Load)
	}
	whole, err := restore(nil)
	if err != nil {
		return nil, err
	}
	tasks, most := job.Settings.Parallelism, min(job.streamGroups(), maxShares)
	if tasks == 0 {
		tasks = leastStreamGroups
	}
	if !job.SharesStreams || source.Needs.Together || source.Needs.Spread {
		most = 1
	}
	shares, err := whole.(driver.Sharer).Divide(tasks, most)
	if err != nil {
		return nil, err
	}
	gates := make([]uint32, len(shares))
	if source.Needs.Spread {
		gates = make([]uint32, min(tasks, job.streamGroups(), reportsPerPoll))
	}
	for i := range gates {
		gates[i] = job.placeGate(i, len(gates))
	}
	assignments := make([]*assignment, len(shares))
	for i, share := range shares {
		operator, err := restore(&share)
		if err != nil {
			return nil, err
		}
		assignments[i] = &assignment{assignmentHead: assignmentHead{int64(i), int64(len(gates)), share.First, share.End, int64(job.streamGroups()), job.Volatile}, gates: gates}
		if assignments[i].entries, err = appendAllEntries(nil, operator); err != nil {
			return nil, err
		}
	}
	return assignments, nil
}
