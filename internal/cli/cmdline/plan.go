package cmdline

import (
	"fmt"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/internal/cli/plaintext"
	"github.com/penstock-go/penstock/sdk/driver"
	"github.com/penstock-go/penstock/sdk/secret"
)

// PlanText describes a graph, with a paragraph for each step. Passwords in it are hidden.
func PlanText(graph *driver.Graph) string {
	var text strings.Builder
	for _, step := range graph.Steps {
		fmt.Fprintf(&text, "%s (%s, %s)\n", step.Name, step.Kind, step.Place)
		for _, in := range step.Inputs {
			fmt.Fprintf(&text, "  reads %s%s\n", edgeName(in), exchangeLabel(step, ", "))
		}
		for _, view := range step.Views {
			fmt.Fprintf(&text, "  reads %s, as a side input\n", edgeName(view.Of))
		}
		for _, out := range step.Outputs {
			fmt.Fprintf(&text, "  gives %s\n", edgeLabel(out))
		}
		for _, note := range step.Notes {
			fmt.Fprintf(&text, "  note: %s\n", note)
		}
	}
	return plaintext.Lines(secret.Redact(text.String()))
}

// planDOT describes a graph in Graphviz's language. Passwords in it are hidden.
func planDOT(graph *driver.Graph) string {
	var text strings.Builder
	text.WriteString("digraph pipeline {\n  node [shape=box, style=rounded];\n")
	for _, step := range graph.Steps {
		lines := append([]string{step.Name, fmt.Sprintf("%s, %s", step.Kind, step.Place)}, step.Notes...)
		fmt.Fprintf(&text, "  s%d [label=%s];\n", step.ID, quoteDOT(strings.Join(lines, "\n")))
		for _, in := range step.Inputs {
			fmt.Fprintf(&text, "  s%d -> s%d [label=%s];\n", in.Producer.ID, step.ID, quoteDOT(edgeLabel(in)+exchangeLabel(step, "\n")))
		}
		for _, view := range step.Views {
			fmt.Fprintf(&text, "  s%d -> s%d [label=%s, style=dashed];\n", view.Of.Producer.ID, step.ID, quoteDOT(edgeLabel(view.Of)))
		}
	}
	text.WriteString("}\n")
	return text.String()
}

var dotEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "&", "&amp;")

func quoteDOT(text string) string {
	return `"` + dotEscapes.Replace(plaintext.Lines(secret.Redact(text))) + `"`
}

func edgeName(c *driver.Collection) string {
	if index := slices.Index(c.Producer.Outputs, c); index > 0 {
		return fmt.Sprintf("output %d of %s", index+1, c.Producer.Name)
	}
	return c.Producer.Name
}

func edgeLabel(c *driver.Collection) string {
	if c.Bounded {
		return c.Type
	}
	return "a stream of " + c.Type
}

func exchangeLabel(step *driver.Step, separator string) string {
	if step.Hash == nil {
		return ""
	}
	return separator + "by key"
}
