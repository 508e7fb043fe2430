package jobserver

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// LoopbackConfig returns the Flink settings that put every port of a job
// manager or task manager on loopback, at a number that the system picks.
func LoopbackConfig() map[string]string {
	const loopback = "127.0.0.1"
	return map[string]string{
		"jobmanager.bind-host":   loopback,
		"jobmanager.rpc.address": loopback,
		"jobmanager.rpc.port":    "0",
		"rest.address":           loopback,
		"rest.bind-address":      loopback,
		"rest.bind-port":         "0",
		"taskmanager.bind-host":  loopback,
		"taskmanager.host":       loopback,
	}
}

// writeFlinkConfig writes config.yaml into dir. From weakest to strongest, its
// settings are the embedded cluster's defaults, Defaults, ConfDir's and Config.
func writeFlinkConfig(dir string, opts StartOptions) error {
	settings := map[string]any{}
	set := func(from map[string]string) {
		for key, value := range from {
			settings[key] = value
		}
	}
	if opts.FlinkMaster == "" {
		set(LoopbackConfig())
		// Flink's 64 MB is too little for the shuffles of a batch job with several groupings.
		set(map[string]string{"taskmanager.memory.network.min": "256m", "taskmanager.memory.network.max": "256m"})
	}
	set(opts.Defaults)
	if opts.ConfDir != "" {
		users, err := readFlinkConfig(opts.ConfDir)
		if err != nil {
			return fmt.Errorf("read the Flink configuration: %w", err)
		}
		maps.Copy(settings, users)
	}
	set(opts.Config)
	text, err := yaml.Marshal(settings)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "config.yaml"), text, 0o600)
}

// DefaultParallelism returns that of the configuration in a folder, or 0 if it has none or there is no folder.
func DefaultParallelism(confDir string) (int, error) {
	if confDir == "" {
		return 0, nil
	}
	settings, err := readFlinkConfig(confDir)
	if err != nil {
		return 0, fmt.Errorf("read the Flink configuration: %w", err)
	}
	parallelism, _ := strconv.Atoi(fmt.Sprint(settings["parallelism.default"])) // Flink judges any other value
	return parallelism, nil
}

func readFlinkConfig(dir string) (map[string]any, error) {
	for _, name := range []string{"config.yaml", "flink-conf.yaml"} { // the second is Flink 1's name
		path := filepath.Join(dir, name)
		text, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		var nested map[string]any
		if err := yaml.Unmarshal(text, &nested); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		flat := map[string]any{}
		flatten(flat, "", nested)
		return flat, nil
	}
	return nil, fmt.Errorf("there is no config.yaml in %s", dir)
}

// flatten joins nested keys with dots, as Flink does, so that both spellings of a key override each other.
func flatten(into map[string]any, prefix string, nested map[string]any) {
	for key, value := range nested {
		if inner, ok := value.(map[string]any); ok {
			flatten(into, prefix+key+".", inner)
		} else {
			into[prefix+key] = value
		}
	}
}
