package layout

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	module = "github.com/penstock-go/penstock/"
	root   = "../../.."
)

// rule keeps the packages at or below from, other than except, from linking what banned accepts,
// directly or not. Packages of this module go by their path within it. Tests may import anything.
type rule struct {
	says         string
	from, except []string
	banned       func(dependency string) bool
}

func under(roots ...string) func(string) bool {
	return func(path string) bool {
		return slices.ContainsFunc(roots, func(root string) bool { return path == root || strings.HasPrefix(path, root+"/") })
	}
}

// isForeign tells other modules from this one and from the standard library.
func isForeign(path string) bool {
	first, _, _ := strings.Cut(path, "/")
	return strings.Contains(first, ".")
}

var rules = []rule{
	{
		says: "the engine comes first, and knows only the contract with runners", from: []string{"internal/engine"},
		banned: func(path string) bool {
			return !under("sdk/driver", "sdk/secret")(path) && under("sdk", "transforms", "io", "runners", "examples", "cmd")(path) || isForeign(path)
		},
	},
	{
		says: "sdk comes next", from: []string{"sdk"}, except: []string{"sdk/sdktest"},
		banned: under("transforms", "io", "runners", "examples", "cmd"),
	},
	{
		says: "sdktest needs only sdk and the direct runner", from: []string{"sdk/sdktest"},
		banned: func(path string) bool {
			return !under("runners/direct")(path) && under("transforms", "io", "runners", "examples", "cmd")(path)
		},
	},
	{says: "transforms come before connectors", from: []string{"transforms"}, banned: under("io", "runners", "examples", "cmd")},
	{says: "connectors come before programs", from: []string{"io"}, banned: under("examples", "cmd")},
	{
		says: "runners know only the kernel", from: []string{"runners"}, except: []string{"runners/runnertest", "runners/internal/beamtest"},
		banned: under("transforms", "io", "examples", "cmd"),
	},
	{
		says: "sdk links only the standard library", from: []string{"sdk"}, except: []string{"sdk/sdktest", "sdk/coder/protocoder"},
		banned: isForeign,
	},
	{
		says:   "the core links no Beam, gRPC or cloud client",
		from:   []string{"sdk", "transforms", "runners", "io/textio", "io/csvio", "io/jsonio", "io/fileio", "io/sqlio", "io/parquetio", "io/kafkaio", "io/pgio"},
		except: []string{"runners/portable", "runners/flink", "runners/dataflow", "runners/internal", "runners/runnertest"},
		banned: under("github.com/apache/beam", "google.golang.org/grpc", "google.golang.org/api", "cloud.google.com", "gocloud.dev",
			"github.com/aws", "github.com/Azure"),
	},
	{
		says: "a client is linked only by its connector", from: []string{"sdk", "transforms", "runners", "io"},
		except: []string{"io/parquetio", "io/kafkaio", "io/pgio"},
		banned: under("github.com/parquet-go", "github.com/twmb/franz-go", "github.com/jackc"),
	},
	{
		says: "a client of shared streams links no server", from: []string{"io"}, except: []string{"io/streams/broker"},
		banned: under("github.com/nats-io/nats-server"),
	},
}

func (r rule) covers(path string) bool { return under(r.from...)(path) && !under(r.except...)(path) }

// dependencies returns all that each package of the module links.
func dependencies(t *testing.T) map[string][]string {
	// The cache of test results knows only the files that this process has looked at.
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".git" {
			return fs.SkipDir
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	var stderr bytes.Buffer
	list := exec.CommandContext(t.Context(), "go", "list", "-e", "-json=ImportPath,Deps", "./...")
	list.Dir, list.Stderr = root, &stderr
	output, err := list.Output()
	if err != nil {
		t.Fatalf("go list: %v\n%s", err, &stderr)
	}
	linked := map[string][]string{}
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		var listed struct {
			ImportPath string
			Deps       []string
		}
		if err := decoder.Decode(&listed); err != nil {
			t.Fatal(err)
		}
		path := strings.TrimPrefix(listed.ImportPath, module)
		for _, dependency := range listed.Deps {
			// The standard library has an io of its own.
			if within, ours := strings.CutPrefix(dependency, module); ours || isForeign(dependency) {
				linked[path] = append(linked[path], within)
			}
		}
	}
	return linked
}

func TestImportsRunOneWay(t *testing.T) {
	linked := dependencies(t)
	for _, r := range rules {
		covered, matched := false, false
		for path, dependencies := range linked {
			at := slices.IndexFunc(dependencies, r.banned)
			covered, matched = covered || r.covers(path), matched || at >= 0 || r.banned(path)
			if at >= 0 && r.covers(path) {
				t.Errorf("%s, but %s links %s", r.says, path, dependencies[at])
			}
		}
		if !covered || !matched {
			t.Errorf("the rule that %s checks nothing: it covers a package: %t; what it bans exists: %t", r.says, covered, matched)
		}
	}
}

func TestOnlyMemImportsUnsafeInTheEngine(t *testing.T) {
	list := exec.CommandContext(t.Context(), "go", "list", "-f", `{{range .Imports}}{{if eq . "unsafe"}}{{$.ImportPath}}{{end}}{{end}}`, "./internal/engine/...", "./sdk/...")
	list.Dir = root
	output, err := list.Output()
	if got := strings.Fields(string(output)); err != nil || !slices.Equal(got, []string{module + "internal/engine/mem"}) {
		t.Errorf("unsafe is imported by %v, with the error %v", got, err)
	}
}
