package syntax

// MaxDepth is how deep a tree may be.
const MaxDepth = 1000

// Parse parses the statements of a script. Its error is an [*Error].
func Parse(source *Source) ([]Statement, error) {
	return nil, Unsupported(Pos{Source: source}, "parsing")
}
