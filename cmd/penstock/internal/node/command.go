// Package node is the command "penstock node", which runs the task instances that the catalog gives it.
package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/penstock-go/penstock/cmd/penstock/internal/cli"
	"github.com/penstock-go/penstock/cmd/penstock/internal/sqlcmd"
	"github.com/penstock-go/penstock/internal/cli/cmdline"
	"github.com/penstock-go/penstock/internal/streams/streamlog"
)

type settings struct {
	broker, name, address string
	dir, programs         string
	allowed               []string
	checkpointInterval    time.Duration
}

// Run runs a node until ctx ends, and then stops its instances.
func Run(ctx context.Context, c *cmdline.Command, _ io.Reader, args []string) error {
	var s settings
	flags := cli.NewFlags("node --name NAME --dir FOLDER [flags]\n\nStarts, stops and restarts the task instances that name this node.")
	broker := flags.Broker()
	flags.StringVar(&s.name, "name", "", "the node's `name`, which no other has")
	flags.StringVar(&s.address, "address", "", "where the node is, as `text` that no other has (default: the host's name and the folder)")
	flags.StringVar(&s.dir, "dir", "", "`folder` for the checkpoints and logs of the instances")
	flags.StringVar(&s.programs, "programs", "", "`folder` of the programs that tasks may run (default: none)")
	flags.DurationVar(&s.checkpointInterval, "checkpoint_interval", time.Second, "time between an instance's checkpoints, which is also how long its output waits")
	flags.Func("allow", "`connectors` that SQL tasks may use besides streams, with commas between them", func(text string) error {
		for name := range strings.SplitSeq(text, ",") {
			s.allowed = append(s.allowed, name)
			if !slices.Contains(sqlcmd.ConnectorNames(), name) {
				return fmt.Errorf("there is no connector %q; there are %s", name, strings.Join(sqlcmd.ConnectorNames(), ", "))
			}
		}
		return nil
	})
	if _, err := flags.Parse(c.Stdout, args, 0, 0); err != nil {
		return err
	}
	s.broker = *broker
	if err := s.complete(); err != nil {
		return cmdline.UsageError("%w", err)
	}
	return serve(ctx, s)
}

func (s *settings) complete() (err error) {
	if s.name == "" || s.dir == "" {
		return errors.New("--name and --dir are needed")
	}
	if s.checkpointInterval <= 0 {
		return errors.New("--checkpoint_interval must be positive")
	}
	if s.dir, err = filepath.Abs(s.dir); err != nil {
		return err
	}
	if s.programs != "" {
		if _, err := os.ReadDir(s.programs); err != nil {
			return fmt.Errorf("--programs: %w", err)
		}
		if s.programs, err = filepath.Abs(s.programs); err != nil {
			return err
		}
	}
	if s.address == "" {
		s.address, err = os.Hostname()
		s.address += ":" + s.dir
	}
	return errors.Join(err, streamlog.CheckName(s.name))
}
