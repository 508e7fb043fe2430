package dataflow

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"

	df "google.golang.org/api/dataflow/v1b3"

	"github.com/penstock-go/penstock/runners/internal/lower"
)

// keyGroups is a job's number of key groups. Its state is laid out by them, so an update must keep both fields.
type keyGroups struct {
	count int
	// given says that the user has chosen count, which then holds for the bounded steps too.
	given bool
}

const (
	// The names under which a streaming job's description has the number.
	givenGroupsKey, defaultGroupsKey = "key_groups", "default_key_groups"
	// unrecordedGroups was the default of the releases that did not record the number.
	unrecordedGroups = 16

	// usualCores is taken for a machine whose type does not tell.
	usualCores = 2
	// autoscaledTasks is the least that is planned for a job that may grow without a stated limit.
	autoscaledTasks = 128
)

// machineCores finds the cores in a type such as n2-standard-8 or n2-custom-6-16384.
var machineCores = regexp.MustCompile(`(?:standard|highmem|highcpu|megamem|ultramem|custom)-(\d+)`)

// tasks estimates how many threads may come to work on one step.
func (w *Workers) tasks() int {
	const most = 1 << 15 // It keeps the product within an int.
	cores := int64(usualCores)
	if match := machineCores.FindStringSubmatch(w.MachineType); match != nil {
		cores, _ = strconv.ParseInt(match[1], 10, 64) // One that is too large gives the greatest value.
	}
	// Threads beyond the cores add nothing to a step that computes.
	each := min(cores, cmp.Or(w.Threads, cores), most)
	tasks := int(min(cmp.Or(w.Max, w.Count), most) * each)
	if limited := w.Max > 0 || w.Count > 0 && w.Autoscaling == "NONE"; !limited {
		return max(tasks, autoscaledTasks)
	}
	return tasks
}

// newGroups returns the key groups of a job that replaces none.
func (o *Options) newGroups() keyGroups {
	if o.KeyGroups != 0 {
		return keyGroups{count: o.KeyGroups, given: true}
	}
	return keyGroups{count: lower.DefaultKeyGroups(o.Workers.tasks())}
}

func (g keyGroups) addTo(opts lower.Options) lower.Options {
	if g.given {
		opts.KeyGroups = g.count
	} else {
		opts.DefaultGroups = g.count
	}
	return opts
}

// record returns the name and value of the option that [recordedGroups] reads.
func (g keyGroups) record() [2]string {
	if g.given {
		return [2]string{givenGroupsKey, strconv.Itoa(g.count)}
	}
	return [2]string{defaultGroupsKey, strconv.Itoa(g.count)}
}

var groupsArg = regexp.MustCompile(`(?:^| )--?key_groups[= ](\d+)`)

// shownOptions returns those that a job's description lists, or nil if it has none.
func shownOptions(env *df.Environment) (map[string]string, error) {
	if env == nil || len(env.SdkPipelineOptions) == 0 {
		return nil, nil
	}
	var described struct {
		DisplayData []struct {
			Key   string `json:"key"`
			Value any    `json:"value"`
		} `json:"display_data"`
	}
	if err := json.Unmarshal(env.SdkPipelineOptions, &described); err != nil {
		return nil, err
	}
	shown := map[string]string{}
	for _, option := range described.DisplayData {
		shown[option.Key] = fmt.Sprint(option.Value)
	}
	return shown, nil
}

// recordedGroups returns the zero value if the options do not have the number.
func recordedGroups(shown map[string]string) (keyGroups, error) {
	text, given := cmp.Or(shown[givenGroupsKey], shown[defaultGroupsKey]), shown[givenGroupsKey] != ""
	if match := groupsArg.FindStringSubmatch(shown["args"]); text == "" && match != nil {
		text, given = match[1], true
	}
	count, err := strconv.Atoi(cmp.Or(text, "0"))
	return keyGroups{count, given}, err
}

// groupsAfter returns the key groups with which the launch can take over the state of a running job that shows these options.
func (l *launch) groupsAfter(shown map[string]string) (keyGroups, error) {
	running, err := recordedGroups(shown)
	if err != nil {
		return keyGroups{}, fmt.Errorf("reading the key groups of job %s: %w", l.JobName, err)
	}
	switch {
	case running.count > 0 && l.groups.given && l.groups.count != running.count:
		return keyGroups{}, fmt.Errorf("--key_groups is %d, and job %s keeps its state in %d; leave the flag out to update the job, "+
			"or drain it and start a new one without --update", l.groups.count, l.JobName, running.count)
	case running.count > 0:
		return running, nil
	case l.groups.given:
		// Such a job may have been given any number, so a refusal could leave no way to update it.
		l.logf("job %s does not record its key groups; the update fails unless it has %d", l.JobName, l.groups.count)
		return l.groups, nil
	case shown == nil:
		return keyGroups{}, fmt.Errorf("the description of job %s, which has its key groups, is not available; "+
			"update it once it is running, or give its --key_groups", l.JobName)
	}
	l.logf("job %s does not record its key groups, and is taken to have %d; if it was given --key_groups, give the same", l.JobName, unrecordedGroups)
	return keyGroups{count: unrecordedGroups}, nil
}
