package saved

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
)

// part is an encoded argument of [hash]. The encodings delimit themselves, so two lists of parts never give the same bytes.
type part string

// hash returns the first 16 hexadecimal digits of the SHA-256 of a list of parts.
func hash(parts ...part) string { return digest(string(list("[]interface {}", parts)), 8) }

// digest returns so many bytes of the SHA-256 of s, in hexadecimal.
func digest(s string, bytes int) string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:bytes])
}

func text(s string) part                { return part(strconv.Quote(s)) }
func boolean(b bool) part               { return part(strconv.FormatBool(b)) }
func integer[N int | int64](n N) part   { return part(decimal(n)) }
func decimal[N int | int64](n N) string { return strconv.FormatInt(int64(n), 10) }

// list encodes items after a tag that tells their kind.
func list(tag part, items []part) part {
	if len(items) == 0 {
		return tag + "(nil)"
	}
	return tag + "{" + part(joined(items, func(p part) string { return string(p) })) + "}"
}

func texts(items []string) part { return list("[]string", plan.Map(items, text)) }
func integers(items []int) part { return list("[]int", plan.Map(items, integer)) }

// joined encodes each item, with a comma and a space between them.
func joined[T any](items []T, encode func(T) string) string {
	var out strings.Builder
	for i, item := range items {
		if i > 0 {
			out.WriteString(", ")
		}
		out.WriteString(encode(item))
	}
	return out.String()
}

func onlyIf(holds bool, s string) string {
	if holds {
		return s
	}
	return ""
}

func either(holds bool, yes, no string) string { return onlyIf(holds, yes) + onlyIf(!holds, no) }
