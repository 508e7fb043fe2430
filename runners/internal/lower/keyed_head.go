package lower

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/sdk/driver"
)

// head is the value cell of a key group. It is saved as its fields, big-endian and in this order. A new field goes
// at the end, where a head that was saved without it has zeros.
type head struct {
	// Token is new with each write, so a parked operator that has it matches the engine's state.
	Token     uint64
	KeyGroups int64
	// Schema is the step's schemaOf.
	Schema uint32
	// Watermark is the one that the operator has reached.
	Watermark driver.Time
	// Hold is where a timer keeps the output watermark, or Done.
	Hold driver.Time
	// Records and Bytes measure the log, and WholeBytes its last fresh start.
	Records, Bytes, WholeBytes int64

	// Behind is how far the operator has paused before the watermark that the engine has told of.
	Behind driver.Time
	// InOtherLog says which bag is the log.
	InOtherLog bool
	// Commits counts the records in the bag of commits.
	Commits int64
}

// shortestHead is the size of a head that ends with WholeBytes.
const shortestHead = 60

// target returns the greatest watermark that the engine has told of.
func (h *head) target() driver.Time { return h.Watermark + h.Behind }

// schemaOf returns the checksum by which a step knows its own saved state. It is the CRC-32 of the text
// "{map[ROLE:TYPE ROLE:TYPE] [MEANING MEANING]}", with the roles in order. Savepoints hold it, so that text
// must stay as it is whatever becomes of [driver.StateFormat].
func schemaOf(format driver.StateFormat) uint32 {
	var types []string
	for _, role := range slices.Sorted(maps.Keys(format.Types)) {
		types = append(types, role+":"+format.Types[role])
	}
	return crc32.ChecksumIEEE([]byte("{map[" + strings.Join(types, " ") + "] [" + strings.Join(format.Meaning, " ") + "]}"))
}

// readHead decodes a saved head and checks that the step can use its state. A group without state has an empty one.
func (t *task) readHead(saved []byte) (head, error) {
	fresh := head{KeyGroups: int64(t.job.groups(t.root)), Schema: schemaOf(t.root.State), Watermark: driver.MinTime, Hold: driver.Done}
	if len(saved) == 0 {
		return fresh, nil
	}
	var h head
	padded := make([]byte, binary.Size(&h))
	copy(padded, saved)
	_, err := binary.Decode(padded, binary.BigEndian, &h)
	switch {
	case err != nil || len(saved) < shortestHead:
		return h, errDamagedState
	case len(saved) > len(padded):
		return h, errLaterState
	case h.KeyGroups != fresh.KeyGroups:
		return h, errOtherGroups(int(h.KeyGroups), int(fresh.KeyGroups))
	case h.Schema != fresh.Schema:
		return h, fmt.Errorf("its state was saved with other types or windows than it has now; change them back, or rename the step and %s to start it empty",
			cmp.Or(t.job.DropState, "have the engine drop the old state"))
	}
	return h, nil
}

func errOtherGroups(saved, now int) error {
	return fmt.Errorf("its state was saved in %d key groups, and the job has %d; pass --key_groups=%[1]d", saved, now)
}

// save writes what has changed in a key group, and sets the version that the engine then has.
func (f *keyedViewsFn) save(t *task, r *rootOperator) error {
	g := r.group
	written, err := f.saveLog(t, r)
	if err != nil {
		return err
	}
	if err := f.saveCommits(g); err != nil {
		return t.errWriting(err)
	}
	if !written && !g.dirty && g.head == g.stored {
		return nil
	}
	g.Token = rand.Uint64()
	g.stored, g.dirty = g.head, false
	if r.version, err = binary.Append(nil, binary.BigEndian, &g.head); err == nil {
		err = f.Head.Write(g.cells, r.version)
	}
	return t.errWriting(err)
}

func (t *task) errWriting(err error) error {
	if err == nil {
		return nil
	}
	return t.root.Wrap(fmt.Errorf("writing its state: %w", err))
}
