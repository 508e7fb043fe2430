package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/internal/testing/programtest"
)

func TestMain(m *testing.M) { programtest.Main(m, main) }

func TestChanges(t *testing.T) {
	for _, c := range []struct{ name, input, args, want string }{
		{"retract", "", "--input=events.csv --mode=retract", "+(A,1)|+(B,1)|-(A,1)|+(A,2)|"},
		{"upsert", "", "--input=events.csv --mode=upsert", "+(A,1)|+(B,1)|*(A,2)|"},
		{"windows", "-1,C\n1,A\n2,B\n4.9996,A\n5,A\n", "--window=5s", "+(C,1) [-5,0)|+(A,2) [0,5)|+(B,1) [0,5)|+(A,1) [5,10)|"},
		{"one tick is one change", "1,B\n1.2,A\n1.7,B\n", "", "+(A,1)|+(B,2)|"},
		{"a shorter tick", "1,B\n1.2,A\n1.7,B\n", "--mode=upsert --batch_interval=100ms", "+(B,1)|+(A,1)|*(B,2)|"},
		{"a late line counts when it comes", "1,A\n9,B\n2,A\n", "--mode=upsert", "+(A,1)|*(A,2)|+(B,1)|"},
		{"a late line in an open window", "4,A\n1,A\n", "--window=5s", "+(A,2) [0,5)|"},
		{"as a spreadsheet saves it", "\ufeff1, A\r\n\r\n2,\"A\"\r\n,\r\n", "--mode=upsert", "+(A,1)|*(A,2)|"},
		{"a key stays on its line", "1,\"a\n\x1b\"\n", "", `+("a\n\x1b",1)|`},
		{"no lines", "", "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := programtest.Output(t, c.input, strings.Fields("--input=- --parallelism=3 "+c.args)...)
			if got = strings.ReplaceAll(got, "\n", "|"); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestManyKeysComeInTickOrder(t *testing.T) {
	var input, want strings.Builder
	counts := map[int]int{}
	for second := range 3000 {
		key := second * second % 101
		fmt.Fprintf(&input, "%d,%d\n", second, key)
		if counts[key] > 0 {
			fmt.Fprintf(&want, "-(%d,%d)\n", key, counts[key])
		}
		counts[key]++
		fmt.Fprintf(&want, "+(%d,%d)\n", key, counts[key])
	}
	if got := programtest.Output(t, input.String(), "--input=-", "--parallelism=4"); got != want.String() {
		t.Errorf("the changes are not those of the lines, one by one:\n%.500s", got)
	}
}

func TestLineThatMissesItsWindowIsNamed(t *testing.T) {
	got := programtest.Run(t, "1,A\n9,B\n2.5,A\n", "--input=-", "--window=5s")
	if got.Status != 0 || got.Stdout != "+(A,1) [0,5)\n+(B,1) [5,10)\n" || !strings.Contains(got.Stderr, "the line 2.5,A is not counted") {
		t.Errorf("got %+v", got)
	}
}

func TestMistakes(t *testing.T) {
	programtest.Fails(t, "--input is needed", "")
	programtest.Fails(t, `"more.csv" is not a flag`, "", "--input=events.csv", "more.csv")
	programtest.Fails(t, "must be retract or upsert", "", "--input=events.csv", "--mode=redo")
	programtest.Fails(t, "-5s", "", "--input=events.csv", "--window=-5s")
	for _, line := range []string{"soon,A", "NaN,A", "1e300,A", ",A", "2", "2,A,B"} {
		programtest.Fails(t, ":2: ", "1,A\n"+line+"\n", "--input=-")
	}
}
