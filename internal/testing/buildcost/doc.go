// Package buildcost has no code. Its test limits the functions that the compiler emits for a user's step, and its benchmark
// times the rebuilding of programs after an edit. Go spends about a millisecond on each function, so the first decides the second.
package buildcost
