// Package layout has no code. Its tests enforce which packages of the module may import which.
package layout
