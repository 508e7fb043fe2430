package flink

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/twmb/murmur3"

	"github.com/penstock-go/penstock/internal/memo"
	"github.com/penstock-go/penstock/runners/internal/jobapi"
	"github.com/penstock-go/penstock/runners/internal/lower"
	"github.com/penstock-go/penstock/sdk"
)

// metadata is the file that describes a savepoint, or nil if the launcher cannot read it, as with one in an object
// store. In every version it has, for each operator, an ID of 16 bytes, the parallelism and the maximum parallelism.
type metadata []byte

var metadataMagic = []byte{0x49, 0x60, 0x67, 0x2d}

func localPath(location string) string {
	return filepath.FromSlash(strings.TrimPrefix(strings.TrimPrefix(location, "file:"), "//"))
}

func (o *Options) readMetadata() (metadata, error) {
	if o.Savepoint == "" {
		return nil, nil
	}
	if o.SavepointMetadata != "" {
		saved, err := os.ReadFile(o.SavepointMetadata)
		if err == nil && !bytes.HasPrefix(saved, metadataMagic) {
			err = errors.New("it is not the file _metadata of a savepoint")
		}
		if err != nil {
			return nil, fmt.Errorf("--savepoint_metadata: %w", err)
		}
		return saved, nil
	}
	path := localPath(o.Savepoint)
	if filepath.Base(path) != "_metadata" {
		path = filepath.Join(path, "_metadata")
	}
	saved, err := os.ReadFile(path)
	if err != nil && o.embedded() && !isURI(o.Savepoint) {
		return nil, fmt.Errorf("--savepoint_path must name a savepoint, or the folder JOB/chk-N of a kept checkpoint: %w", err)
	}
	return saved, nil
}

// after returns what follows the ID that Flink hashes from a name, or nil.
func (m metadata) after(name []byte) []byte {
	low, high := murmur3.Sum128(name)
	_, rest, _ := bytes.Cut(m, binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, low), high))
	return rest
}

// maxParallelism returns that of the job which took the savepoint, or 0 if that had none of these sources in this environment.
func (m metadata) maxParallelism(job *jobapi.Job, environmentURN string) int {
	for _, input := range job.SourceInputs() {
		if rest := m.after([]byte(input + "/" + environmentURN + ":0")); len(rest) >= 8 {
			return int(binary.BigEndian.Uint32(rest[4:]))
		}
	}
	return 0
}

// keyedSteps returns the names of those of a job's keyed steps that the savepoint has.
func (m metadata) keyedSteps(job *jobapi.Job) (names []string) {
	for _, step := range job.Graph.Steps {
		if m.after([]byte(lower.KeyedInput(step)+"/"+job.EnvironmentURN()+":0")) != nil {
			names = append(names, step.Name)
		}
	}
	return names
}

// newJob builds the pipeline. If that asks which steps the savepoint has, it is built twice, since the savepoint has only hashes
// of their names: the first build is told that it has all, and gives the names to look for.
func (o *launch) newJob(build func(*sdk.Pipeline)) (*jobapi.Job, error) {
	engine, asked := o.engine(), false
	engine.Past.Forgets = o.CheckpointInterval > 0 || o.Savepoint != ""
	if o.Savepoint != "" {
		engine.Past.Saved = func(string) bool {
			asked = true
			return true
		}
	}
	job, err := jobapi.NewJob(build, engine, jobapi.Options(o.Options.Options))
	switch {
	case err != nil:
		return nil, err
	case !job.Streaming() && engine.Past.Forgets && job.Notes() != nil:
		// A bounded job takes no checkpoints after all.
		return jobapi.NewJob(build, o.engine(), jobapi.Options(o.Options.Options))
	case !asked:
		return job, nil
	}
	saved, err := o.readMetadata()
	if err != nil {
		return nil, err
	}
	if saved == nil {
		return nil, errors.New("a query of this job has two plans, and only the savepoint can tell which of them it has the state of; " +
			"copy its file _metadata here, and name that with --savepoint_metadata")
	}
	engine.Past.Saved = memo.Within(saved.keyedSteps(job))
	return jobapi.NewJob(build, engine, jobapi.Options(o.Options.Options))
}

// checkDroppedState refuses to let Flink drop state if that of the sources could go with it. They would then be started
// a second time, and give every row twice.
func (o *launch) checkDroppedState(job *jobapi.Job, tasks int, saved metadata) error {
	const risk = "--allow_non_restored_state could start the sources again and double their rows, "
	switch {
	case o.Savepoint == "" || !o.AllowNonRestoredState:
		return nil
	case saved == nil:
		return errors.New(risk + "unless the launcher can check the savepoint; copy its file _metadata here, and name that with --savepoint_metadata")
	case tasks == 0 && saved.hasChainedImpulse():
		return errors.New(risk + "since the savepoint can be restored at parallelism 1 only; pass --parallelism=1")
	}
	for _, kind := range []string{jobapi.Process, jobapi.External, jobapi.Docker} {
		if urn := jobapi.EnvironmentURN(kind); urn != job.EnvironmentURN() && saved.maxParallelism(job, urn) > 0 {
			return fmt.Errorf("%sand drop all state, since the savepoint is from another kind of workers; pass --environment_type=%s", risk, kind)
		}
	}
	return nil
}

// Beam gives the impulses that start a job no names, so Flink hashes their IDs from their numbers, once more if they
// are chained to the next operator. That happens at parallelism 1 only, so such a job could never have another.
func (m metadata) hasChainedImpulse() bool { return m.after(make([]byte, 8)) != nil }

// chooseChaining turns chaining off at parallelism 1, where a restore will be able to tell that from the savepoint.
func (o *launch) chooseChaining(job *jobapi.Job, tasks int, saved metadata) error {
	_, unseen := os.Stat(localPath(o.CheckpointDir))
	switch {
	case saved.hasChainedImpulse() && tasks > 1:
		return errors.New("the savepoint is from a job at parallelism 1 whose operators were chained, and Flink can restore it at no other; " +
			"pass --parallelism=1, or start the job anew")
	case tasks > 1:
	case o.Savepoint != "":
		o.unchained = saved != nil && !saved.hasChainedImpulse()
	case o.embedded() || unseen == nil:
		o.unchained = true
	case tasks == 1 && o.CheckpointInterval > 0:
		_, _ = fmt.Fprintln(job.Options.Log, "The job has parallelism 1, and its checkpoints are not in a folder that the launcher sees, "+
			"so it can be restored at no other. Start it with --parallelism=2 or more if it is to grow.")
	}
	return nil
}
