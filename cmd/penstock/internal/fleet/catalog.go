package fleet

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/penstock-go/penstock/internal/streams/streamlog"
)

// The keys of the catalog.
const (
	PlanKey  = "tasks"
	nodesKey = "nodes"
)

func runKey(instance string) string { return "runs." + instance }

// Catalog is the tasks and nodes of one broker.
type Catalog struct{ *streamlog.Conn }

// update changes a value, again and again if others come between.
func update[T any](ctx context.Context, c Catalog, key string, change func(*T) error) error {
	for {
		value, revision, err := streamlog.Get[T](ctx, c.Conn, key)
		if err == nil {
			err = change(&value)
		}
		if err != nil {
			return err
		}
		if _, err := streamlog.Put(ctx, c.Conn, key, value, revision); !streamlog.IsConflict(err) {
			return err
		}
	}
}

// Plan returns what should run.
func (c Catalog) Plan(ctx context.Context) (Plan, error) {
	plan, _, err := streamlog.Get[Plan](ctx, c.Conn, PlanKey)
	return plan, err
}

// ChangePlan stores the changed plan, unless it has a mistake.
func (c Catalog) ChangePlan(ctx context.Context, change func(*Plan) error) error {
	return update(ctx, c, PlanKey, func(p *Plan) error {
		if p.Tasks == nil {
			*p = Plan{map[string]Task{}, map[string]Instance{}}
		}
		if err := change(p); err != nil {
			return err
		}
		if text, _ := json.Marshal(p); len(text) > maxPlan {
			return fmt.Errorf("all tasks and instances would take %d bytes, and the limit is %d", len(text), maxPlan)
		}
		return p.Check()
	})
}

// Node is the entry of one that has registered.
type Node struct {
	// ID belongs to the node's folder, and Token to its process.
	ID, Token string
	Address   string
}

// Nodes returns them by name.
func (c Catalog) Nodes(ctx context.Context) (map[string]Node, error) {
	nodes, _, err := streamlog.Get[map[string]Node](ctx, c.Conn, nodesKey)
	return nodes, err
}

// Register enters a node that has announced its token. It takes the place of dead ones with its name, address or folder.
func (c Catalog) Register(ctx context.Context, name string, node Node) error {
	return update(ctx, c, nodesKey, func(nodes *map[string]Node) error {
		if *nodes == nil {
			*nodes = map[string]Node{}
		}
		for otherName, other := range *nodes {
			if other.Token == node.Token || otherName != name && other.Address != node.Address && other.ID != node.ID {
				continue
			}
			if alive, err := c.Alive(ctx, other.Token); err != nil {
				return err
			} else if alive {
				return fmt.Errorf("the node %q is running at %s, and no two may share a name, an address or a copy of one folder", otherName, other.Address)
			}
			delete(*nodes, otherName)
		}
		(*nodes)[name] = node
		return nil
	})
}

// Run is what the catalog knows of an instance's process.
type Run struct {
	// Holder is the ID of the one node that may run the instance, or empty. Only that node lets go, once the process
	// has ended, unless somebody forces it.
	Holder string
	// Node and NodeID are of the node that has held the instance last, and Folder is where its checkpoints are.
	Node, NodeID, Folder string
	Generation           string
	// Stay counts the nodes that the generation has had in turn, which tells its latest checkpoints from older copies.
	Stay int

	// Order is the digest of what the rest is about.
	Order    string
	State    string
	Process  int
	Restarts int
	Failure  string
}

// The states of a [Run].
const (
	Waiting  = "waiting"
	Running  = "running"
	Failed   = "failed"
	Finished = "finished"
)

// Run returns the zero value for an instance that has never been started.
func (c Catalog) Run(ctx context.Context, instance string) (Run, error) {
	run, _, err := streamlog.Get[Run](ctx, c.Conn, runKey(instance))
	return run, err
}

// ChangeRun stores a changed run.
func (c Catalog) ChangeRun(ctx context.Context, instance string, change func(*Run) error) error {
	return update(ctx, c, runKey(instance), change)
}

// Living returns the node that has an ID, if it is alive.
func (c Catalog) Living(ctx context.Context, id string) (node Node, alive bool, err error) {
	nodes, err := c.Nodes(ctx)
	for _, node := range nodes {
		if node.ID == id {
			alive, err = c.Alive(ctx, node.Token)
			return node, alive, err
		}
	}
	return node, false, err
}

// LogSubject is where a node answers the name of an instance with the end of its log.
func LogSubject(node Node) string { return "penstock.logs." + node.Token }
