package source

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/sdk/driver"
)

// hashSpace is the end of the last share.
const hashSpace = 1 << 63

// splitHash decides which share a split is in. Shares are saved as ranges of it, so it must never change.
func (s *spec) splitHash(split mem.Pointer) (uint64, error) {
	if s.ShareBy != nil {
		split = s.ShareBy(split)
	}
	id, err := s.splits.AppendCanonical(nil, split)
	sum := sha256.Sum256(id)
	return binary.BigEndian.Uint64(sum[:]) % hashSpace, err
}

// owns reports whether the stream is to read a split. The hash is 0 if it reads all.
func (s *stream) owns(split mem.Pointer) (_ bool, hash uint64, err error) {
	if s.share == nil {
		return true, 0, nil
	}
	hash, err = s.spec.splitHash(split)
	return s.share.First <= hash && hash < s.share.End, hash, err
}

// divideHashes returns n shares. Their borders are evenly spaced, and then moved as little as it takes to give
// each an equal part of the hashes.
func divideHashes(hashes []uint64, n int) []driver.Share {
	shares := make([]driver.Share, n)
	for i := range shares {
		shares[i].End, shares[i].Of = hashSpace, int64(n)
		if i == 0 {
			continue
		}
		border, below := hashSpace/uint64(n)*uint64(i), i*len(hashes)/n
		if below > 0 {
			border = max(border, hashes[below-1]+1)
		}
		if below < len(hashes) {
			border = min(border, hashes[below])
		}
		shares[i-1].End, shares[i].First = border, border
	}
	return shares
}

func (s *streamSubtask) Divide(tasks, most int) (_ []driver.Share, err error) {
	defer s.ctx.Conclude(&err)
	listing, cancel := context.WithCancel(s.ctx.Context)
	defer cancel()
	if _, err := s.list(listing); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var hashes []uint64
	for _, split := range s.unopened {
		hash, err := s.spec.splitHash(split.split)
		if err != nil {
			return nil, err
		}
		hashes = append(hashes, hash)
	}
	slices.Sort(hashes)
	hashes = slices.Compact(hashes)
	n := max(len(hashes), 1)
	if s.spec.Rediscover > 0 {
		n = max(n, tasks)
	}
	if s.spec.MaxOpen > 0 {
		n = min(n, s.spec.MaxOpen)
		if s.spec.Rediscover > 0 {
			hashes = nil // These splits end, and say nothing about those that follow them.
		}
	}
	if s.spec.comeAndGo() && s.spec.eventTime != nil && s.spec.judged {
		// Only other splits can show that one has the wrong time, and a share may have no other.
		n = 1
	}
	return divideHashes(hashes, min(n, most)), nil
}

func (s *streamSubtask) Emitting() uint64 { return s.emitting + s.emitting>>listedBits }

func (s *streamSubtask) Standing() driver.Standing {
	s.mu.Lock()
	defer s.mu.Unlock()
	standing := s.standing(s.clock.Now())
	standing.Listing, standing.ListedAt = s.listing, s.listedAt
	if s.listed && s.spec.Rediscover <= 0 {
		standing.ListedAt = driver.MaxTime
	}
	return standing
}
