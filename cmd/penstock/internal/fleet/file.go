package fleet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/penstock-go/penstock/sdk/driver"
)

// maxPlan limits a file, and the whole plan as the catalog has it.
const maxPlan = 512 << 10

// UnmarshalYAML takes a stream's name for an input that has nothing else.
func (in *Input) UnmarshalYAML(decode func(any) error) error {
	if decode(&in.Stream) == nil {
		return nil
	}
	type input Input
	return decode((*input)(in))
}

var goType = regexp.MustCompile(`(in type|into) [\w.\[\]]*fleet\.(\w+)`)

// ReadPlan reads a file of YAML or JSON. Its parts may be in several documents.
func ReadPlan(file io.Reader) (Plan, error) {
	whole := Plan{map[string]Task{}, map[string]Instance{}}
	text, err := io.ReadAll(io.LimitReader(file, maxPlan+1))
	if err != nil {
		return whole, err
	} else if len(text) > maxPlan {
		return whole, fmt.Errorf("it is longer than %d bytes", maxPlan)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for decoder.KnownFields(true); ; {
		var part Plan
		if err := decoder.Decode(&part); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return whole, errors.New(strings.NewReplacer("yaml: unmarshal errors:\n  ", "", "yaml: ", "").Replace(goType.ReplaceAllString(err.Error(), "$1 $2")))
		}
		if err := errors.Join(addOnce(whole.Tasks, part.Tasks), addOnce(whole.Instances, part.Instances)); err != nil {
			return whole, err
		}
	}
	if len(whole.Tasks)+len(whole.Instances) == 0 {
		return whole, errors.New("it has no tasks and no instances")
	}
	return whole, nil
}

func addOnce[V any](all, more map[string]V) error {
	for _, name := range sorted(more) {
		if _, twice := all[name]; twice {
			return fmt.Errorf("%q is defined twice", name)
		}
	}
	maps.Copy(all, more)
	return nil
}

// Apply adds the tasks and instances of a file, in place of those with the same names. With anew, the file's instances
// leave their checkpoints behind.
func (p *Plan) Apply(file Plan, anew bool) {
	maps.Copy(p.Tasks, file.Tasks)
	for name, instance := range file.Instances {
		instance.Generation = p.Instances[name].Generation
		if anew || instance.Generation == "" {
			instance.Generation = driver.NewRunID()
		}
		p.Instances[name] = instance
	}
}
