//go:build !amd64 || purego

package marks

func find(places []int, text []byte, base int, set *Set) (found, searched int) {
	return findPortably(places, text, base, set)
}
