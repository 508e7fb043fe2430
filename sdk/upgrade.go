package sdk

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/sdk/coder"
	"github.com/penstock-go/penstock/sdk/driver"
)

// The roles that types have in saved state. They are part of its format.
const (
	// keyRole is a type that identifies, and so cannot change: a Keyed step's key, or a stream's split.
	keyRole      = "key"
	valueRole    = "element"
	stateRole    = "state"
	splitRole    = "split"
	positionRole = "position"
)

func mapKeyRole(name string) string   { return "key of the map " + name }
func mapValueRole(name string) string { return "value of the map " + name }

// savedType is a coder of any type. It is nil for a type that has none, which fails the build.
type savedType interface {
	Schema() string
	MigrationFrom(schema string) (*coder.Migration, error)
}

func savedTypeOf[T any](c *coder.Coder[T]) savedType {
	if c == nil {
		return nil
	}
	return c
}

// migrations rewrite encoded values, by role.
type migrations map[string]*coder.Migration

// move takes a value off r, and appends it in today's encoding.
func (m migrations) move(dst []byte, r *wireReader, role string) []byte {
	if m[role] == nil {
		r.fail(fmt.Errorf("it has a saved %s, for which the step has no place", role))
	}
	r.read(func(src []byte) (rest []byte, err error) {
		dst, rest, err = m[role].Append(dst, src)
		return rest, err
	})
	return dst
}

// rewriter returns the key and value of an entry in today's encodings, and leaves errors in its readers.
type rewriter func(m migrations, key, value *wireReader) (newKey, newValue []byte)

// saves declares the types in a step's saved entries, and how to find them there.
func (b *stepBuilder) saves(types map[string]savedType, rewrite rewriter) {
	step := b.step
	step.State.Types = map[string]string{}
	for role, typ := range types {
		if typ != nil {
			step.State.Types[role] = typ.Schema()
		}
	}
	step.Upgrade = func(from map[string]string) (*driver.Upgrade, error) { return newUpgrade(from, types, rewrite) }
}

func newUpgrade(from map[string]string, types map[string]savedType, rewrite rewriter) (*driver.Upgrade, error) {
	upgrade, all, keysShrink := new(driver.Upgrade), migrations{}, false
	for _, role := range slices.Sorted(maps.Keys(from)) {
		typ := types[role]
		if typ == nil {
			continue
		}
		if role == keyRole && from[role] != typ.Schema() {
			return nil, fmt.Errorf("its key was a %s and is a %s, so no key would find what it had", from[role], typ.Schema())
		}
		migration, err := typ.MigrationFrom(from[role])
		if err != nil {
			return nil, fmt.Errorf("its %s: %w", role, err)
		}
		all[role] = migration
		for _, field := range migration.Removed() {
			upgrade.Removed = append(upgrade.Removed, role+": "+field)
			keysShrink = keysShrink || strings.HasPrefix(role, mapKeyRole(""))
		}
	}
	var owner uint32
	seen := map[[sha256.Size]byte]bool{}
	upgrade.Rewrite = func(entry driver.Entry) (driver.Entry, error) {
		key, value := &wireReader{rest: entry.Key}, &wireReader{rest: entry.Value}
		entry.Key, entry.Value = rewrite(all, key, value)
		if err := errors.Join(key.end(), value.end()); err != nil || !keysShrink {
			return entry, err
		}
		if entry.Hash != owner {
			owner, seen = entry.Hash, map[[sha256.Size]byte]bool{}
		}
		sum := sha256.Sum256(entry.Key)
		if seen[sum] {
			return entry, fmt.Errorf("two entries of a sorted map differ only in what is removed (%s)", strings.Join(upgrade.Removed, "; "))
		}
		seen[sum] = true
		return entry, nil
	}
	return upgrade, nil
}

// verbatim appends the bytes that read takes off r.
func verbatim(dst []byte, r *wireReader, read func()) []byte {
	before := r.rest
	read()
	return append(dst, before[:len(before)-len(r.rest)]...)
}

// upgradeBlocks is [driver.Collection.Upgrade].
func upgradeBlocks(rows savedType, schema string) (*driver.Upgrade, error) {
	return newUpgrade(map[string]string{valueRole: schema}, map[string]savedType{valueRole: rows}, rewriteBlock)
}

func rewriteBlock(m migrations, key, value *wireReader) (newKey, newValue []byte) {
	var stamps driver.Stamps
	var rows [][]byte
	value.resume(decodeBlock(value.rest, &stamps, 0, func(src []byte) ([]byte, error) {
		row, rest, err := m[valueRole].Append(nil, src)
		rows = append(rows, row)
		return rest, err
	}))
	if value.err == nil {
		newValue, value.err = encodeBlock(nil, &stamps, len(rows), func(dst []byte, row int) ([]byte, error) { return append(dst, rows[row]...), nil })
	}
	return key.all(), newValue
}
