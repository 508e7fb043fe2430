//go:build linux

package main

import (
	_ "embed"
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"

	"github.com/penstock-go/penstock/benchmarks/internal/measure"
)

const duckVersion = "1.5.5"

//go:embed peer.py
var peerScript string

// peer is the path of a Python that has DuckDB.
type peer string

// installPeer puts DuckDB and its generator of TPC-H in the user's cache, unless they are there.
func installPeer() (peer, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	home := filepath.Join(cache, "penstock", "duckdb-"+duckVersion)
	python := filepath.Join(home, "bin", "python")
	if _, _, err = measure.Execute("", nil, "python3", "-m", "venv", home); err == nil {
		_, _, err = measure.Execute("", nil, python, "-m", "pip", "install", "-q", "duckdb=="+duckVersion, "duckdb-extension-tpch=="+duckVersion)
	}
	return peer(python), err
}

// answer is what a statement has given and cost. Starting DuckDB is not in that.
type answer struct {
	Rows [][]string
	CPU  float64
}

func (p peer) ask(dir, prepare, statement string, runs int) (a answer, err error) {
	printed, _, err := measure.Execute(dir, nil, string(p), "-c", peerScript, prepare, statement, strconv.Itoa(runs))
	if err != nil {
		return a, err
	}
	return a, json.Unmarshal(printed, &a)
}
