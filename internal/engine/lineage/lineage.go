// Package lineage lets the transforms of a graph tell each other what they do to time. A join tells the steps after it
// how long to wait for its rows, windows tell the batches before them where to end, and a join learns whether its rows need stamps.
package lineage
