package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/internal/testing/programtest"
)

// Each folder has a script whose best plan is not its first, and the checkpoint of a run of it that commit b03da72 was killed in.
func TestCheckpointsOfFirstPlansResume(t *testing.T) {
	for name, want := range map[string]string{"bounded": "+I[20, 21000000]\n", "stream": "+I[60, 1830]\n"} {
		recorded, state := filepath.Join("testdata", "first-plans", name), t.TempDir()
		if err := os.CopyFS(state, os.DirFS(filepath.Join(recorded, "state"))); err != nil {
			t.Fatal(err)
		}
		if got := programtest.Output(t, "", "sql", filepath.Join(recorded, "script.sql"), "--checkpoint_dir", state); !strings.HasSuffix(got, want) {
			t.Errorf("the %s job gives\n%swant it to end in %q", name, got, want)
		}
	}
}
