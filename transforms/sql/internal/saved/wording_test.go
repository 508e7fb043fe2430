package saved

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// eachNode visits the syntax of the files that match a pattern, other than tests.
func eachNode(t *testing.T, pattern string, visit func(n ast.Node, at token.Position)) {
	t.Helper()
	names, _ := filepath.Glob(pattern) // The pattern is well formed.
	if len(names) == 0 {
		t.Fatalf("no file matches %s", pattern)
	}
	files := token.NewFileSet()
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
		file, err := parser.ParseFile(files, name, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for n := range ast.Preorder(file) {
			visit(n, files.Position(n.Pos()))
		}
	}
}

// The records of state show that a name has changed. This shows that one could, before anybody rewords a plan or adds a field.
func TestNamesDoNotFollowWording(t *testing.T) {
	imports := []string{"crypto/sha256", "encoding/base64", "encoding/hex", "math", "slices", "strconv", "strings", "time", "sdk", "agg", "expr", "plan", "syntax", "row"}
	wording := []string{"String", "Format", "Error", "AppendText", "AppendJSON", "MarshalText", "Explain", "Signature", "Names"}
	// These are of types in the standard library: a time.Duration, a time.Location, a time.Time and a strings.Builder.
	standard := []string{"d.String", "zone.String", "t.UTC().Format", "out.String"}
	eachNode(t, "*.go", func(n ast.Node, at token.Position) {
		switch n := n.(type) {
		case *ast.ImportSpec:
			path := strings.Trim(n.Path.Value, `"`)
			if !slices.ContainsFunc(imports, func(known string) bool { return strings.HasSuffix("/"+path, "/"+known) }) {
				t.Errorf("%v: %s may print the layout of a Go type, or words that are meant for people", at, path)
			}
		case *ast.SelectorExpr:
			if slices.Contains(wording, n.Sel.Name) && !slices.Contains(standard, types.ExprString(n)) {
				t.Errorf("%v: %s gives words that are meant for people; spell the encoding out", at, n.Sel.Name)
			}
		}
	})
}

func TestScopesAndMeaningsComeFromHere(t *testing.T) {
	check := func(n ast.Node, at token.Position) {
		call, ok := n.(*ast.CallExpr)
		if !ok {
			return
		}
		method, ok := call.Fun.(*ast.SelectorExpr)
		if !ok || method.Sel.Name != "Scope" && method.Sel.Name != "StateMeaning" {
			return
		}
		if name := types.ExprString(call.Args[len(call.Args)-1]); !strings.HasPrefix(name, "saved.") && !strings.HasPrefix(name, "l.names.") {
			t.Errorf("%v: the argument of %s must come from package saved", at, method.Sel.Name)
		}
	}
	eachNode(t, "../lower/*.go", check)
	eachNode(t, "../../*.go", check)
}
