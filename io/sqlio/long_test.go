package sqlio

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

// Rare values give a vector a part in mid-batch, and bad records move the rows after them. The file is long enough to be read ahead.
func TestALongFileWithRareValuesAndBadRecords(t *testing.T) {
	const columns = "n INT NOT NULL, s STRING, d DECIMAL(30, 1), t TIMESTAMP(3), WATERMARK FOR t AS t"
	type spelling struct{ csv, json, want string }
	t.Chdir(t.TempDir())
	for _, rarity := range []int{7, 3000} {
		random := rand.New(rand.NewPCG(1, uint64(rarity)))
		draw := func(usual spelling, rare ...spelling) spelling {
			if random.IntN(rarity) == 0 {
				return rare[random.IntN(len(rare))]
			}
			return usual
		}
		var csv, json, rows []string
		var setAside int64
		for i := range 12_000 {
			number, wide := fmt.Sprint(i), strings.Repeat("9", 25)+".5"
			n := draw(spelling{number, number, number}, spelling{"", "null", ""})
			s := draw(spelling{"s" + number, `"s` + number + `"`, `"s` + number + `"`}, spelling{"\"\n1,a,2,2024-01-01\n\"", `"\n1,a,2,2024-01-01\n"`, `"\n1,a,2,2024-01-01\n"`})
			d := draw(spelling{"-1.5", "-1.5", "-1.5"}, spelling{wide, wide, wide}, spelling{"", "null", "null"}, spelling{"x", `"x"`, ""})
			at := draw(spelling{"2024-01-01 00:00:00", `"2024-01-01T00:00:00Z"`, "known"}, spelling{"", "null", ""})
			csv = append(csv, strings.Join([]string{n.csv, s.csv, d.csv, at.csv}, ","))
			json = append(json, fmt.Sprintf(draw(spelling{json: `{"n":%s,"s":%s,"d":%s,"t":%s}`}, spelling{json: `{"T" : %[4]s, "x":[],"d":%[3]s,"s":%[2]s,"n":%[1]s}`}).json, n.json, s.json, d.json, at.json))
			if n.want == "" || d.want == "" || at.want == "" {
				setAside++
			}
			if n.want != "" && at.want != "" {
				rows = append(rows, fmt.Sprintf("[%s,%s,%s]", n.want, s.want, cmp.Or(d.want, "null")))
			}
		}
		slices.Sort(rows)
		for format, lines := range map[string][]string{"csv": csv, "json": json} {
			writeFile(t, "in", strings.Join(lines, "\r\n"))
			got, err := run(t, fileTableOf(columns, format, "in", ", '"+format+".ignore-parse-errors' = 'true'")+"SELECT n, s, d FROM t")
			if want := strings.Join(rows, ""); err != nil || got != (outcome{want, setAside}) {
				t.Errorf("%s, one in %d: got %d bytes of rows, %d set aside and %v; want %d and %d", format, rarity, len(got.rows), got.setAside, err, len(want), setAside)
			}
		}
	}
}

func TestLargeValuesOfOneBatchNeedNotFitInMemoryTogether(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "in", strings.Repeat("a\n", 600))
	runtime.GC()
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(96 << 20))
	const large = "REPEAT(s, 250000)"
	for _, script := range []string{
		fileTableOf("s STRING", "csv", "in", "") + "SELECT CHAR_LENGTH(MAX(" + large + ")) FROM t",
		fileTableOf("s STRING, large AS "+large, "csv", "in", "") + "SELECT MAX(CHAR_LENGTH(large)) FROM t",
	} {
		if got, err := run(t, "SET 'execution.runtime-mode' = 'batch';"+script); err != nil || got.rows != "[250000]" {
			t.Errorf("%s: got %q and %v", script, got.rows, err)
		}
	}
}
