package nexmark

import (
	"fmt"
	"hash/maphash"
	"strings"
)

// AsQuery turns a script's INSERT into a SELECT of the same rows.
func AsQuery(script string) string { return strings.Replace(script, "INSERT INTO sink", "", 1) }

var digestSeed = maphash.MakeSeed()

// Digest stands for rows in any order, so that large results can be compared without keeping them.
// Two digests that one process has made are equal if they have the same rows, each as often. The zero value has none.
type Digest struct {
	Rows int64
	sum  uint64
}

// Add takes in one row.
func (d *Digest) Add(row []byte) {
	d.Rows++
	d.sum += maphash.Bytes(digestSeed, row)
}

func (d Digest) String() string { return fmt.Sprintf("%d rows with the digest %016x", d.Rows, d.sum) }
