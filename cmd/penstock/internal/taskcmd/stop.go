package taskcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/penstock-go/penstock/cmd/penstock/internal/cli"
	"github.com/penstock-go/penstock/cmd/penstock/internal/fleet"
	"github.com/penstock-go/penstock/internal/cli/cmdline"
)

const (
	patience  = 30 * time.Second
	lookEvery = 100 * time.Millisecond
)

func stop(ctx context.Context, c *cmdline.Command, _ io.Reader, args []string) error {
	flags := cli.NewFlags("task stop NAME [flags]\n\nStops all the instances of a task, or else the instance of that name, and waits for that. Applying it again resumes it.")
	remove := flags.Bool("remove", false, "also take it out of the catalog, so that applying it again starts it anew")
	onlyInstance := flags.Bool("instance", false, "take NAME for an instance, even if a task has it too")
	force := flags.Bool("force", false, "take it from a dead node; you vouch that its process has ended")
	return connect(ctx, c, flags, args, 1, func(catalog fleet.Catalog, args []string) error {
		var instances []string
		var isTask bool
		err := catalog.ChangePlan(ctx, func(plan *fleet.Plan) (err error) {
			instances, isTask, err = markStopped(plan, args[0], *onlyInstance)
			return err
		})
		if err != nil {
			return err
		}
		for _, name := range instances {
			err = errors.Join(err, awaitRelease(ctx, catalog, name, *force))
		}
		if err != nil || !*remove {
			return err
		}
		return catalog.ChangePlan(ctx, func(plan *fleet.Plan) error {
			for _, name := range instances {
				delete(plan.Instances, name)
			}
			if isTask {
				delete(plan.Tasks, args[0])
			}
			return nil
		})
	})
}

func markStopped(plan *fleet.Plan, name string, onlyInstance bool) (stopped []string, isTask bool, err error) {
	_, isTask = plan.Tasks[name]
	isTask = isTask && !onlyInstance
	if _, isInstance := plan.Instances[name]; !isTask && !isInstance {
		return nil, false, fmt.Errorf("there is no such instance or task as %q", name)
	}
	for each, instance := range plan.Instances {
		if isTask && instance.Task == name || !isTask && each == name {
			instance.Stopped = true
			plan.Instances[each], stopped = instance, append(stopped, each)
		}
	}
	return stopped, isTask, nil
}

func awaitRelease(ctx context.Context, catalog fleet.Catalog, name string, force bool) error {
	for ; ; time.Sleep(lookEvery) {
		run, err := catalog.Run(ctx, name)
		if err != nil || run.Holder == "" {
			return err
		}
		switch _, alive, err := catalog.Living(ctx, run.Holder); {
		case err != nil:
			return err
		case !alive && !force:
			return fmt.Errorf("%q is held by the node %q, which is dead or cut off, and stops it when it is back; if the process has surely ended, add --force", name, run.Node)
		case !alive:
			return catalog.ChangeRun(ctx, name, func(now *fleet.Run) error {
				if now.Holder == run.Holder {
					now.Holder, now.State, now.Process = "", fleet.Waiting, 0
				}
				return nil
			})
		}
		if plan, err := catalog.Plan(ctx); err != nil {
			return err
		} else if instance, listed := plan.Instances[name]; listed && !instance.Stopped {
			return fmt.Errorf("%q has been applied again in the meantime", name)
		}
	}
}
