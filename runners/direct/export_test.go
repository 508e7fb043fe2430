package direct

import (
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/penstock-go/penstock/sdk/driver"
)

// OnDisk puts the checkpoints in a file system of the test's own.
func OnDisk(disk vfs.FS) Option { return func(c *config) { c.checkpointFS = disk } }

// SpillTo lets the test say when memory is short.
func SpillTo(spill driver.Spill) Option {
	return func(c *config) { c.spill = func() driver.Spill { return spill } }
}
