package raw_test

import (
	"errors"
	"runtime/debug"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/sql/raw"
	_ "github.com/penstock-go/penstock/internal/testing/proptest"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

func TestBuildersMakeWhatPackageRowDoes(t *testing.T) {
	var list raw.List[row.Value]
	var made raw.Map[row.Value]
	rapid.Check(t, func(t *rapid.T) {
		var items row.Row
		var entries []row.Entry
		for i, key := range rapid.SliceOf(rapid.SampledFrom([]row.Value{{}, row.TextValue(""), row.TextValue("a"), row.TextValue("a\x00"), row.TextValue("ab")})).Draw(t, "keys") {
			items, entries = append(items, key), append(entries, row.Entry{Key: key, Value: row.IntValue(int64(-i))})
			list.Add(key)
			made.Add(key, entries[i].Value)
		}
		if got, err := list.Value(); err != nil || got != row.ListValue(items...) {
			t.Fatalf("the list is %v, with the error %v", got, err)
		}
		if got, err := made.Value(); err != nil || got != row.MapValue(entries...) {
			t.Fatalf("the map is %v, with the error %v", got, err)
		}
	})
}

func TestValuesThatDoNotFitAreRefused(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(64e6))
	var list raw.List[row.Value]
	for list.Add(row.IntValue(1)) {
	}
	if _, err := list.Value(); !errors.Is(err, raw.ErrTooLarge) || !strings.Contains(err.Error(), "8 MB") || !strings.Contains(err.Error(), "--memory_limit") {
		t.Errorf("the error of a list is %v", err)
	}
	var entries raw.Map[row.Value]
	for entries.Add(row.Value{}, row.Value{}) {
	}
	if _, err := entries.Value(); !errors.Is(err, raw.ErrTooLarge) {
		t.Errorf("the error of a map is %v", err)
	}
	var held [][]byte
	for raw.CheckSize(1e6) == nil {
		if held = append(held, make([]byte, 1e6)); len(held) > 80 {
			t.Fatal("values that fill the memory together are not refused")
		}
	}
	if len(held) < 32 {
		t.Errorf("only %d values of 1 MB fit in 64 MB", len(held))
	}
}
