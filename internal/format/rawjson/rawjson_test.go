package rawjson

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

func decode(j Value) any {
	switch j[0] {
	case '{':
		object := map[string]any{}
		for name, value := range j.Members() {
			object[name] = decode(value)
		}
		return object
	case '[':
		array := []any{}
		for item := range j.Items() {
			array = append(array, decode(item))
		}
		return array
	case '"':
		return j.Text()
	case 't', 'f':
		return j == "true"
	case 'n':
		return nil
	}
	return json.Number(j)
}

func FuzzAgreesWithEncodingJSON(f *testing.F) {
	for _, text := range []string{
		`{"a" : [1, {"]":"\\"}, [ ], true ,null], "\u0062\"":-1e3,"":{}}`, `"\ud83d\ude00\ud800\u0041\/\t"`, `[NaN,-Infinity]`,
		`[1,]`, `{"a":1,}`, `01`, `1.`, `"\u+123"`, "\"\t\"", `{1:2}`, `[}`, `nul`, "{}\x00", `"\`,
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ToValidUTF8(text, "")
		value, err := Check(text)
		if !json.Valid([]byte(text)) {
			standard := strings.NewReplacer("NaN", "null", "-Infinity", "null", "Infinity", "null").Replace(text)
			if err == nil && !json.Valid([]byte(standard)) || err != nil && err.Error() == "" {
				t.Fatalf("%q gives %v", text, err)
			}
			return
		}
		var want any
		var compact bytes.Buffer
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		if err != nil || decoder.Decode(&want) != nil || json.Compact(&compact, []byte(text)) != nil {
			t.Fatalf("%q gives %v", text, err)
		}
		if got := decode(value); !reflect.DeepEqual(got, want) || value.Compact() != compact.String() {
			t.Errorf("got %v and %s, want %v", got, value.Compact(), want)
		}
	})
}
