// Command apirecord writes the API of each public package to a folder, for .ci/api. The files are those of
// "apidiff -w" without places in the source, so they are the same on every machine and only change with the types.
package main

import (
	"bytes"
	"errors"
	"go/token"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/packages"
)

const module = "github.com/penstock-go/penstock/"

var private = regexp.MustCompile(`^(benchmarks|cmd|docs|examples)(/|$)|(^|/)internal(/|$)`)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: apirecord FOLDER")
	}
	if err := record(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func record(dir string) error {
	all, err := packages.Load(&packages.Config{Mode: packages.NeedName}, module+"...")
	if err != nil {
		return err
	}
	var paths []string
	for _, p := range all {
		if !private.MatchString(strings.TrimPrefix(p.PkgPath, module)) {
			paths = append(paths, p.PkgPath)
		}
	}
	public, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes}, paths...)
	if err != nil {
		return err
	}
	if packages.PrintErrors(public) > 0 {
		return errors.New("the public packages do not compile")
	}
	for _, p := range public {
		data := bytes.NewBufferString(p.PkgPath + "\n")
		if err := gcexportdata.Write(data, token.NewFileSet(), p.Types); err != nil {
			return err
		}
		name := strings.ReplaceAll(strings.TrimPrefix(p.PkgPath, module), "/", ".") + ".api"
		if err := os.WriteFile(filepath.Join(dir, name), data.Bytes(), 0o644); err != nil {
			return err
		}
	}
	return nil
}
