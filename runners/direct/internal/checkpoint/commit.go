package checkpoint

import (
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/penstock-go/penstock/sdk/driver"
)

// Commit applies the changes in order, then empties the spaces in drop, and replaces the manifest: all of
// it or none, and durably before it returns nil. After an error the next Open may find either.
func (s *Store) Commit(manifest []byte, changes []*Changes, drop []uint32) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.explain(s.guard.Check(s.commit(manifest, changes, drop)))
}

func (s *Store) commit(manifest []byte, changes []*Changes, drop []uint32) error {
	b := new(batch)
	b.set([]byte(commitKey), bigEndian.AppendUint64(nil, s.lastCommit+1))
	b.set([]byte(manifestKey), manifest)
	write := s.commitLarge
	if s.fitOneBatch(changes) {
		write = s.commitSmall
	}
	if err := write(b, changes, drop); err != nil {
		return err
	}
	s.lastCommit++
	if err := s.writeHead(s.lastCommit); err != nil {
		return err
	}
	s.manifest.Store(new(append([]byte{}, manifest...)))
	for _, c := range changes {
		if err := s.removeChunks(c.chunks); err != nil {
			return err
		}
		c.chunks, c.records = nil, nil
	}
	return nil
}

func (s *Store) fitOneBatch(changes []*Changes) bool {
	size := 0
	for _, c := range changes {
		size += len(c.chunks)*s.chunkBytes + len(c.records)
	}
	return size < s.chunkBytes
}

func (s *Store) commitSmall(b *batch, changes []*Changes, drop []uint32) error {
	for _, c := range changes {
		if err := eachRecord(c.records, b.put); err != nil {
			return err
		}
	}
	b.drop(drop)
	return s.apply(b, pebble.Sync)
}

func (s *Store) commitLarge(b *batch, changes []*Changes, drop []uint32) error {
	p := &plan{drop: drop}
	for _, c := range changes {
		if err := c.stage(); err != nil {
			return err
		}
		p.chunks = append(p.chunks, c.chunks...)
	}
	if err := s.syncChunks(p.chunks); err != nil {
		return err
	}
	b.set([]byte(planKey), p.encode())
	if err := s.apply(b, pebble.Sync); err != nil {
		return err
	}
	return s.carryOut(p)
}

// carryOut ends in the same state however much of the plan was carried out before.
func (s *Store) carryOut(p *plan) error {
	for _, id := range p.chunks {
		b := new(batch)
		add := func(records []byte) error { return eachRecord(records, b.put) }
		if err := readFramed(s.disk, s.chunkPath(id), chunkMagic, add); err != nil {
			return fmt.Errorf("%s/%s: %w", stagedName, id, err)
		}
		if err := s.apply(b, pebble.NoSync); err != nil {
			return err
		}
	}
	b := new(batch)
	b.drop(p.drop)
	b.delete([]byte(planKey))
	return s.apply(b, pebble.Sync)
}

// apply writes a batch as the next of the sequence.
func (s *Store) apply(b *batch, opts *pebble.WriteOptions) error {
	if s.lastBatch == 0 {
		b.set([]byte(originKey), nil)
	} else {
		b.delete(sequenceKey(s.lastBatch))
	}
	s.lastBatch++
	b.set(sequenceKey(s.lastBatch), nil)
	if b.err != nil {
		return b.err
	}
	return s.db.Apply(&b.writes, opts)
}

// batch keeps its errors for apply.
type batch struct {
	writes     pebble.Batch
	key, value []byte
	err        error
}

func (b *batch) set(key, value []byte) { b.err = errors.Join(b.err, b.writes.Set(key, value, nil)) }
func (b *batch) delete(key []byte)     { b.err = errors.Join(b.err, b.writes.Delete(key, nil)) }

func (b *batch) put(space uint32, e driver.Entry) error {
	b.key = append(appendSpace(b.key[:0], uint64(space)), e.Key...)
	if e.Value == nil {
		b.delete(b.key)
	} else {
		b.value = append(bigEndian.AppendUint32(b.value[:0], e.Hash), e.Value...)
		b.set(b.key, b.value)
	}
	return b.err
}

func (b *batch) drop(spaces []uint32) {
	for _, space := range spaces {
		first, end := appendSpace(nil, uint64(space)), appendSpace(nil, uint64(space)+1)
		b.err = errors.Join(b.err, b.writes.DeleteRange(first, end, nil))
	}
}
