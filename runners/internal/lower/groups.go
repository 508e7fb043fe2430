package lower

// DefaultKeyGroups returns the number of key groups for a stream that has that many tasks for each step. A stream
// pays several calls of the engine for each group in each bundle, so a small job has few.
func DefaultKeyGroups(tasks int) int {
	switch {
	case tasks <= defaultStreamGroups:
		return defaultStreamGroups
	case tasks <= 128:
		return 250
	case tasks <= 1000:
		return 2000
	}
	return 16000
}
