package lower

import (
	"encoding/binary"
	"hash/crc32"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/sdk/driver"
)

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("the error is %v, want one with %q", err, text)
	}
}

func appendVarint(n int64) []byte { return binary.AppendUvarint(nil, uint64(n)) }

var someFormat = driver.StateFormat{Types: map[string]string{"value": "int64", "key": "string"}, Meaning: []string{"fixed windows", "a batch interval of 2s"}}

func TestTheSchemaHasItsDeclaredForm(t *testing.T) {
	for text, format := range map[string]driver.StateFormat{
		"{map[] []}": {},
		"{map[key:string value:int64] [fixed windows a batch interval of 2s]}": someFormat,
	} {
		if schemaOf(format) != crc32.ChecksumIEEE([]byte(text)) {
			t.Errorf("the checksum of %+v is not that of %s", format, text)
		}
	}
}

func TestAHeadIsCheckedAgainstItsStep(t *testing.T) {
	saved := head{KeyGroups: 16, Schema: schemaOf(someFormat), Watermark: 5, Hold: driver.Done, Records: 2}
	encoded, err := binary.Append(nil, binary.BigEndian, &saved)
	if err != nil {
		t.Fatal(err)
	}
	stream := []*driver.Collection{{}}
	step := func(format driver.StateFormat, groups int) *task {
		return &task{stage: &stage{root: &driver.Step{State: format, Inputs: stream}}, job: &description{KeyGroups: groups, Habits: Dataflow().Habits}}
	}
	for _, size := range []int{shortestHead, len(encoded)} {
		if got, err := step(someFormat, 0).readHead(encoded[:size]); err != nil || got != saved {
			t.Errorf("a head of %d bytes is %+v, with %v", size, got, err)
		}
	}
	_, err = step(someFormat, 0).readHead(encoded[:shortestHead-1])
	wantError(t, err, "damaged")
	_, err = step(someFormat, 0).readHead(append(encoded, 0))
	wantError(t, err, "a later release")
	_, err = step(someFormat, 32).readHead(encoded)
	wantError(t, err, "pass --key_groups=16")
	_, err = step(driver.StateFormat{}, 0).readHead(encoded)
	wantError(t, err, "--transform_name_mapping")
}
