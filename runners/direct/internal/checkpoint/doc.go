// Package checkpoint is the durable store of a job: one opaque manifest and numbered spaces of entries,
// which change together from commit to commit.
//
// After a failure of the disk, or on finding damage, a Store changes nothing more and every call returns
// that failure. The next Open finds the last commit that returned, or the one that was under way.
//
// # Notation
//
// u32 and u64 are big-endian, and uvarint is that of encoding/binary. A sum is a u32: the CRC-32C of
// all bytes of the file before it, earlier sums left out.
//
// # Framed files
//
// Every file of our own is a header, frames and an end, with nothing after it:
//
//	header  magic (8 bytes), format version (u32, 1), sum
//	frame   length of the payload (u64), sum, payload, sum
//	end     0xFFFFFFFFFFFFFFFF (u64), sum
//
// The header keeps this form in every version, so that a newer file is told from a damaged one.
// A payload of records is any number of these, where a later record of a key replaces an earlier:
//
//	space (u32), length of the key (uvarint), key, length of the value (uvarint), and then,
//	unless that length is 0, which deletes the key: hash (u32), value
//
// # A savepoint
//
// A savepoint is a framed file with the magic "PENSSAVE". Its first frame is the manifest. The others
// hold records, without deletions, in the order of space and then key.
//
// # The folder
//
//	LOCK       empty; locked with flock, or LockFileEx on Windows, while the store is open
//	HEAD       framed, magic "PENSHEAD"; one frame: the number of the last commit (u64), 0 for none
//	HEAD.tmp   the next HEAD, until it is renamed
//	staged/ID  a chunk: framed, magic "PENSCHNK"; one frame of records; ID is a random u64 in 16 hex digits
//	pebble/    a Pebble database of format major version 24, with the default order of keys
//
// The version in HEAD is that of the folder. Other names are refused, except lost+found and those that
// start with a dot. The keys of the database, and their values, are:
//
//	0x00 'c'               the number of the last commit (u64), from 1
//	0x00 'm'               the manifest
//	0x00 'o'               empty; only batch 1 writes it
//	0x00 'p'               while a commit is being applied: the count of its chunks (u32), their IDs in
//	                       order (u64 each), and the spaces that it drops (u32 each)
//	0x00 's' number (u64)  empty; each batch, counted from 1, writes its own and deletes the one before
//	0x01 space (u32) key   hash (u32), value
//
// # A commit
//
// A small commit is one synced batch. A large one syncs its chunks, and takes effect with a synced batch
// of 'c', 'm' and 'p'. One batch for each chunk follows, and a last, synced one drops the spaces and
// deletes 'p'. If Open finds 'p', it applies all the chunks again. Either kind ends by replacing HEAD,
// and then the chunks are removed.
//
// # Damage
//
// Pebble takes a damaged end of a log for a write that a crash cut short, and goes on without it. So Open,
// before it writes, demands that 'c' is HEAD's number or one more, which shows a lost end; that 'o' is
// there, which shows a lost start; and that there is one 's' key, which shows a stretch lost between.
// Damage inside a table is found by Pebble's checksums when Scan, Export or a compaction reads it.
package checkpoint
