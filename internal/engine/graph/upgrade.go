package graph

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/wire"
	"github.com/penstock-go/penstock/sdk/driver"
)

// The roles that types have in saved state. They are part of its format.
const (
	// KeyRole is a type that identifies, and so cannot change: a Keyed step's key, or a stream's split.
	KeyRole      = "key"
	ValueRole    = "element"
	StateRole    = "state"
	SplitRole    = "split"
	PositionRole = "position"
)

// MapKeyRole is the role of the keys of a sorted map.
func MapKeyRole(name string) string { return "key of the map " + name }

// MapValueRole is the role of the values of a sorted map.
func MapValueRole(name string) string { return "value of the map " + name }

// Migrations rewrite encoded values, by role.
type Migrations map[string]*codec.Migration

// Move takes a value off r, and appends it in today's encoding.
func (m Migrations) Move(dst []byte, r *wire.Reader, role string) []byte {
	if m[role] == nil {
		r.Fail(fmt.Errorf("it has a saved %s, for which the step has no place", role))
	}
	r.Read(func(src []byte) (rest []byte, err error) {
		dst, rest, err = m[role].Append(dst, src)
		return rest, err
	})
	return dst
}

// Rewriter returns the key and value of an entry in today's encodings, and leaves errors in its readers.
type Rewriter func(m Migrations, key, value *wire.Reader) (newKey, newValue []byte)

// Saves declares the types in a step's saved entries, and how to find them there.
func (b *Builder) Saves(types map[string]*codec.Type, rewrite Rewriter) {
	step := b.Step
	step.State.Types = map[string]string{}
	for role, typ := range types {
		step.State.Types[role] = typ.Schema()
	}
	step.Upgrade = func(from map[string]string) (*driver.Upgrade, error) { return newUpgrade(from, types, rewrite) }
}

func newUpgrade(from map[string]string, types map[string]*codec.Type, rewrite Rewriter) (*driver.Upgrade, error) {
	upgrade, all, keysShrink := new(driver.Upgrade), Migrations{}, false
	for _, role := range slices.Sorted(maps.Keys(from)) {
		typ := types[role]
		if typ == nil {
			continue
		}
		if role == KeyRole && from[role] != typ.Schema() {
			return nil, fmt.Errorf("its key was a %s and is a %s, so no key would find what it had", from[role], typ.Schema())
		}
		migration, err := typ.MigrationFrom(from[role])
		if err != nil {
			return nil, fmt.Errorf("its %s: %w", role, err)
		}
		all[role] = migration
		for _, field := range migration.Removed() {
			upgrade.Removed = append(upgrade.Removed, role+": "+field)
			keysShrink = keysShrink || strings.HasPrefix(role, MapKeyRole(""))
		}
	}
	var owner uint32
	seen := map[[sha256.Size]byte]bool{}
	upgrade.Rewrite = func(entry driver.Entry) (driver.Entry, error) {
		key, value := &wire.Reader{Rest: entry.Key}, &wire.Reader{Rest: entry.Value}
		entry.Key, entry.Value = rewrite(all, key, value)
		if err := errors.Join(key.End(), value.End()); err != nil || !keysShrink {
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

// upgradeBlocks is [driver.Collection.Upgrade].
func upgradeBlocks(rows *codec.Type, schema string) (*driver.Upgrade, error) {
	return newUpgrade(map[string]string{ValueRole: schema}, map[string]*codec.Type{ValueRole: rows}, rewriteBlock)
}

func rewriteBlock(m Migrations, key, value *wire.Reader) (newKey, newValue []byte) {
	var stamps driver.Stamps
	var rows [][]byte
	value.Resume(batch.DecodeBlock(value.Rest, &stamps, 0, func(src []byte) ([]byte, error) {
		row, rest, err := m[ValueRole].Append(nil, src)
		rows = append(rows, row)
		return rest, err
	}))
	if value.Err == nil {
		newValue, value.Err = batch.EncodeBlock(nil, &stamps, len(rows), func(dst []byte, row int) ([]byte, error) { return append(dst, rows[row]...), nil })
	}
	return key.All(), newValue
}
