package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/internal/testing/programtest"
)

func TestMain(m *testing.M) { programtest.Main(m, main) }

func TestTheCommandOfTheREADME(t *testing.T) {
	got := slices.Sorted(strings.Lines(programtest.Output(t, "to be or not to be\n")))
	if want := []string{"be: 2\n", "not: 1\n", "or: 1\n", "to: 2\n"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
