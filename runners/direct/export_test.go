package direct

import "github.com/cockroachdb/pebble/v2/vfs"

// OnDisk puts the checkpoints in a file system of the test's own.
func OnDisk(disk vfs.FS) Option { return func(c *config) { c.checkpointFS = disk } }
