package jsontext

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/penstock-go/penstock/internal/format/naming"
	"github.com/penstock-go/penstock/internal/format/rawjson"
	"github.com/penstock-go/penstock/io/internal/format"
)

// Keys finds the columns that the keys of objects name.
type Keys struct {
	*naming.Names
	// written has each name as a key with its colon.
	written []string
}

// NewKeys returns the finder of columns with these names.
func NewKeys(names *naming.Names) Keys {
	k := Keys{Names: names}
	for _, name := range names.List {
		key, _ := json.Marshal(name) // A string never fails.
		k.written = append(k.written, string(key)+":")
	}
	return k
}

// Next passes a key, and returns it with its column or -1. It is quickest if that is the likely one.
func (k *Keys) Next(s *rawjson.Scanner, likely int) (key string, column int, match naming.Match) {
	if likely < len(k.written) && s.KeyIs(k.written[likely]) {
		return k.List[likely], likely, naming.Exact
	}
	key = s.Key()
	column, match = k.FindKey(key, likely)
	return key, column, match
}

// NoKeyMatches is the error for an object that has keys, of which none names a column, and so would give an empty row.
func NoKeyMatches(first string, columns *naming.Names, remedies *format.Remedies) error {
	return fmt.Errorf("no key of the object, such as %s, names one of the columns %.200s; %s", format.Quote(first), fmt.Sprintf("%q", columns.List), remedies.Missing)
}

// ErrByColumn is for the form that pandas writes by default.
var ErrByColumn = errors.New("the object seems to hold a whole table, column by column; have pandas write it with orient='records'")

// IsColumn reports whether a value is as pandas writes a column, by the numbers of its rows.
func IsColumn(value rawjson.Value) bool { return strings.HasPrefix(string(value), `{"0":`) }
