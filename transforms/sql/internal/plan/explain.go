package plan

import (
	"fmt"
	"slices"
	"strings"
)

// Signature is the same for two nodes with the same inputs exactly when they compute the same.
func (n *Node) Signature() string {
	types := Map(n.Columns, func(c Column) string { return c.Type.String() })
	signature := fmt.Sprint(n.Op.describe(nil), types)
	if scan, ok := n.Op.(Scan); ok {
		// A hint gives a table other options, some of which are no part of its identity.
		signature += fmt.Sprintf("%s %q", scan.Table.Identity, scan.Table.Options)
	}
	return signature
}

// Explain writes a tree for each root, under its title. A node that several others read is written once, with a number.
func Explain(titles []string, roots []*Node) string {
	var text strings.Builder
	uses, numbers := Uses(roots...), map[*Node]int{}
	var write func(n *Node, depth int)
	write = func(n *Node, depth int) {
		text.WriteString(strings.Repeat("  ", depth))
		if number, seen := numbers[n]; seen {
			fmt.Fprintf(&text, "(the same as #%d)\n", number)
			return
		}
		if uses[n] > 1 {
			numbers[n] = len(numbers) + 1
			fmt.Fprintf(&text, "#%d ", numbers[n])
		}
		fmt.Fprintf(&text, "%s  [%s]\n", n, strings.Join(n.traits(), "; "))
		for _, in := range n.Inputs {
			write(in, depth+1)
		}
	}
	for i, root := range roots {
		fmt.Fprintln(&text, titles[i])
		write(root, 1)
	}
	return text.String()
}

// String tells the node's operator.
func (n *Node) String() string { return n.Op.describe(n.inputNames()) }

// inputNames marks a name that an earlier input has too.
func (n *Node) inputNames() []string {
	names := []string{}
	for _, in := range n.Inputs {
		earlier := names
		for _, name := range in.Names() {
			names = append(names, name+onlyIf(slices.Contains(earlier, name), "'"))
		}
	}
	return names
}

func (n *Node) traits() []string {
	traits := []string{onlyIf(n.AppendOnly, "append-only") + onlyIf(!n.AppendOnly, "updating")}
	if len(n.Keys) > 0 {
		names := Map(n.Keys[0], func(c int) string { return n.Columns[c].Name })
		traits = append(traits, onlyIf(len(names) > 0, "key "+strings.Join(names, ", "))+onlyIf(len(names) == 0, "at most one row"))
	}
	if _, isJoin := n.Op.(Join); isJoin {
		if interval := IntervalOf(n); interval != nil && interval.Windows {
			traits = append(traits, "within windows")
		} else if interval != nil {
			traits = append(traits, fmt.Sprintf("within %d to %d ms", interval.Lower, interval.Upper))
		}
	}
	return traits
}
