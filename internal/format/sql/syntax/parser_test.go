package syntax

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func parseText(text string) ([]Statement, error) { return Parse(&Source{Text: text}) }

// outline writes a tree without its places and its empty fields.
func outline(v reflect.Value) string {
	var parts []string
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return outline(v.Elem())
	case reflect.Slice:
		for _, item := range v.Seq2() {
			parts = append(parts, outline(item))
		}
		return "[" + strings.Join(parts, " ") + "]"
	case reflect.Struct:
		switch node := v.Interface().(type) {
		case Ident:
			return node.Name
		case Name:
			return strings.ReplaceAll(strings.Trim(outline(reflect.ValueOf(node.Parts)), "[]"), " ", ".")
		case Literal:
			return map[LiteralKind]string{Null: "null", String: "'", Symbol: "#", Date: "date ", Binary: "x'"}[node.Kind] + node.Text
		case Call:
			if !node.Distinct && node.Filter == nil && node.Over == nil && node.Returning == nil {
				return node.Name + outline(reflect.ValueOf(node.Args))
			}
		}
		for field, value := range v.Fields() {
			if field.Name != "Pos" && !value.IsZero() {
				parts = append(parts, field.Name+":"+outline(value))
			}
		}
		return v.Type().Name() + "{" + strings.Join(parts, " ") + "}"
	default:
		return fmt.Sprint(v)
	}
}

var expressions = map[string]string{
	"a OR b AND NOT c = d OR e":                            "OR[a AND[b NOT[=[c d]]] e]",
	"a - b - c * -d % 2":                                   "-[-[a b] %[*[c -[d]] 2]]",
	"-1.5e3 + .5":                                          "+[-1.5e3 .5]",
	"a + 1 != b IS NOT TRUE":                               "NOT[IS TRUE[<>[+[a 1] b]]]",
	"a NOT BETWEEN 1 AND b + 2 AND c":                      "AND[NOT[BETWEEN[a 1 +[b 2]]] c]",
	"a || b NOT LIKE 'x!%' ESCAPE '!'":                     "NOT[LIKE[||[a b] 'x!% '!]]",
	"a IS NOT DISTINCT FROM NULL":                          "NOT[IS DISTINCT FROM[a null]]",
	"(a, b) IN ((1, 2), ROW(3, 4))":                        "IN[ROW[a b] ROW[1 2] ROW[3 4]]",
	"t.`select`.items[1].sku":                              "Field{Of:ITEM[t.select.items 1] Name:sku}",
	"'it''s'\n' so'":                                       "'it's so",
	`U&'\00e9\\' || E'\t"' || x'4142'`:                     "||[||['é\\ '\t\"] x'AB]",
	"date < DATE '2024-01-02'":                             "<[date date 2024-01-02]",
	"count(*) + left(s, 1) + LOCALTIME":                    "+[+[COUNT[] LEFT[s 1]] LOCALTIME[]]",
	"TRIM(s)":                                              "TRIM[#BOTH '  s]",
	"TRIM(LEADING 'x' FROM s)":                             "TRIM[#LEADING 'x s]",
	"POSITION('a' IN s FROM 2)":                            "POSITION['a s 2]",
	"CEILING(t TO days)":                                   "CEIL[t #DAY]",
	"TIMESTAMPDIFF(SQL_TSI_DAY, a, b)":                     "TIMESTAMPDIFF[#DAY a b]",
	"JSON_VALUE(s, p DEFAULT 1 ON ERROR)":                  "JSON_VALUE[s p #NULL 1]",
	"JSON_QUERY(s, p WITH WRAPPER EMPTY ARRAY ON EMPTY)":   "JSON_QUERY[s p #UNCONDITIONAL #EMPTY ARRAY #NULL]",
	"JSON_OBJECT(KEY 'a' VALUE 1, 'b' : 2 ABSENT ON NULL)": "JSON_OBJECT[#ABSENT 'a 1 'b 2]",
	"INTERVAL '1 02:03:04.5' DAY(2) TO SECOND":             "Interval{Value:93784500}",
	"INTERVAL -'1-2' YEAR TO MONTH":                        "Interval{Months:true Value:-14}",
	"INTERVAL n HOURS":                                     "*[n Interval{Value:3600000}]",
	"CASE a WHEN 1, 2 THEN b END":                          "Case{Operand:a Whens:[When{If:1 Then:b} When{If:2 Then:b}]}",
	"((VALUES 1) + ?)":                                     "+[Subquery{Query:Query{Body:Values{Rows:[[1]]}}} Parameter{}]",
	"SUM(DISTINCT a) FILTER (WHERE b) OVER (ROWS 2 PRECEDING)": "Call{Name:SUM Args:[a] Distinct:true Filter:b " +
		"Over:Window{Frame:Frame{Rows:true Start:Bound{Kind:1 Offset:2} End:Bound{Kind:2}}}}",
}

func TestExpressions(t *testing.T) {
	for text, want := range expressions {
		statements, err := parseText("SELECT " + text)
		if err != nil {
			t.Error(err)
			continue
		}
		if got := outline(reflect.ValueOf(statements[0].(*Query).Body.(*Select).Items[0].Expr)); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

var synonyms = [][2]string{
	{"\uFEFF-- a\r\nselect\u00a0a /* b; */ x\rfrom t;;", "SELECT a AS x FROM `t`"},
	{"TABLE default_catalog.default_database.t", "SELECT ALL * FROM t"},
	{"SELECT * FROM a, b INNER JOIN c ON x", "SELECT * FROM (a CROSS JOIN b) JOIN c ON x"},
	{"SELECT 1 FROM t GROUP BY ROLLUP (a, (b, c))", "SELECT 1 FROM t GROUP BY GROUPING SETS ((a, b, c), a, ())"},
	{"SELECT 1 FROM t GROUP BY CUBE (a, b)", "SELECT 1 FROM t GROUP BY GROUPING SETS ((a, b), b, ROLLUP (a))"},
	{"TABLE t ORDER BY a, b DESC LIMIT 1 OFFSET 2", "TABLE t ORDER BY a ASC NULLS FIRST, b DESC NULLS LAST OFFSET 2 ROWS FETCH NEXT ROW ONLY"},
	{"SELECT a <> ALL (TABLE t), a = SOME (TABLE t)", "SELECT a NOT IN (TABLE t), a IN (TABLE t)"},
	{
		"SELECT SUM(a) OVER v, (SELECT 1) FROM t WINDOW w AS (PARTITION BY k), v AS (w ORDER BY o)",
		"SELECT SUM(a) OVER (PARTITION BY k ORDER BY o), (SELECT 1) FROM t",
	},
	{
		"SELECT * FROM TABLE(HOP(TABLE t, DESCRIPTOR(ts), INTERVAL '1' MINUTE, INTERVAL '1' HOUR)) w",
		"SELECT * FROM HOP(DATA => TABLE t, SIZE => INTERVAL '60' MINUTE, SLIDE => INTERVAL 60 SECONDS, TIMECOL => DESCRIPTOR(ts)) AS w",
	},
	{
		"SELECT * FROM SESSION(TABLE t PARTITION BY a, b, DESCRIPTOR(ts), g)",
		"SELECT * FROM SESSION(TABLE t PARTITION BY (a, b), DESCRIPTOR(ts), g)",
	},
	{
		"CREATE TEMPORARY TABLE t (a INTEGER PRIMARY KEY NOT ENFORCED COMMENT 'c', b ROW(x TIMESTAMP(3) WITH LOCAL TIME ZONE ARRAY), m INT METADATA)",
		"CREATE TABLE t (a INT NULL, b ROW<x ARRAY<TIMESTAMP_LTZ(3)>>, m INT METADATA FROM 'm', CONSTRAINT k PRIMARY KEY (a) NOT ENFORCED) WITH ()",
	},
	{"SELECT ARRAY_AGG(a IGNORE NULLS), LAST_VALUE(a) IGNORE NULLS // b", "SELECT ARRAY_AGG(a) FILTER (WHERE a IS NOT NULL), LAST_VALUE(a)"},
	{"SET execution.runtime-mode = batch", "SET 'execution.runtime-mode' = 'batch'"},
	{
		"BEGIN STATEMENT SET; INSERT INTO t /*+ OPTIONS('a'='b') */ (a) VALUES 1; END;",
		"EXECUTE STATEMENT SET BEGIN INSERT INTO t /*+OPTIONS('a'='b')*/ (a) VALUES (1); END",
	},
}

func TestSynonymsGiveOneTree(t *testing.T) {
	for _, pair := range synonyms {
		first, err1 := parseText(pair[0])
		second, err2 := parseText(pair[1])
		if err := errors.Join(err1, err2); err != nil {
			t.Error(err)
		} else if a, b := outline(reflect.ValueOf(first)), outline(reflect.ValueOf(second)); a != b {
			t.Errorf("%s\n%s\n%s", pair[0], a, b)
		}
	}
}

func TestIntersectBindsBeforeUnion(t *testing.T) {
	statements, err := parseText("TABLE a UNION ALL TABLE b INTERSECT TABLE c EXCEPT TABLE d")
	if err != nil {
		t.Fatal(err)
	}
	except := statements[0].(*Query).Body.(*SetOperation)
	union := except.Left.(*SetOperation)
	if except.Op != "EXCEPT" || !union.All || union.Right.(*SetOperation).Op != "INTERSECT" {
		t.Error(outline(reflect.ValueOf(except)))
	}
}

var mistakes = map[string]string{
	"SELECT a,\r\n\té FORM t":                       "line 2, column 9: expected the end of the statement, found \"t\"; did you mean \"FROM\"?\n   é FORM t\n          ^",
	"SELECT LAG(a) IGNORE NULLS":                    "IGNORE NULLS in LAG is not supported",
	"SELCT 1":                                       `did you mean "SELECT"?`,
	"SELECT a, FROM t":                              `column 11: expected an expression, found "FROM"`,
	"SELECT (1":                                     "found the end of the script",
	"SELECT 1 AS order":                             "write it `order`",
	"SELECT 'a":                                     "column 8: this string is never closed",
	`SELECT "a"`:                                    "names in `backticks`",
	"SELECT ‘a’":                                    "plain 'single quotes'",
	"SELECT 'caf\xe9'":                              "not UTF-8",
	"SELECT \x1b[2J":                                "\n  SELECT  [2J",
	"SELECT CAST(a AS STRNG)":                       `unknown type "STRNG"; did you mean "STRING"?`,
	"SELECT INTERVAL '1:60' HOUR TO MINUTE":         "out of range",
	"SELECT INTERVAL '1.5' DAY":                     "not a whole number",
	"SELECT SUM(a) OVER v FROM t WINDOW w AS ()":    `unknown window "v"`,
	"SELECT * FROM HOP(TABLE t, DESCRIPTOR(ts), a)": "HOP lacks its argument SIZE",
	"VALUES (1, 2), (3)":                            "this row has 1 values",
	"CREATE TABLE t (a INT, PRIMARY KEY (a))":       "NOT ENFORCED",
	"UPDATE t SET a = 1":                            "UPDATE is not supported",
	"CREATE TEMPORARY SYSTEM FUNCTION f AS 'F'":     "CREATE FUNCTION is not supported",
	"CREATE TABLE t (a INT) PARTITIONED BY (b INT)": "PARTITIONED BY takes only names",
	"INSERT OVERWRITE t VALUES 1":                   "INSERT OVERWRITE is not supported",
	"SELECT * FROM t MATCH_RECOGNIZE ()":            "MATCH_RECOGNIZE is not supported",
	"SELECT * FROM t, LATERAL TABLE(f(a))":          "the table function f is not supported",
	"SELECT /*+ STATE_TTL('t'='1d') */ 1":           "the hint STATE_TTL is not supported",
	"SELECT * FROM hive.db.t":                       `a catalog or database ("hive") is not supported`,
	"WITH RECURSIVE r AS (TABLE r) TABLE r":         "RECURSIVE is not supported",
}

func TestMistakes(t *testing.T) {
	for text, want := range mistakes {
		if _, err := parseText(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestAbsurdScriptsAreRefused(t *testing.T) {
	const n = 2 * MaxDepth
	many := strings.Repeat
	for _, c := range [][2]string{
		{"SELECT " + many("(", n), "nested"},
		{"SELECT " + many("NOT ", n) + "a", "nested"},
		{"SELECT " + many("- ", n) + "a", "nested"},
		{"SELECT " + many("ARRAY[", n), "nested"},
		{"SELECT " + many("CASE WHEN ", n), "nested"},
		{"SELECT a" + many(" + a", n), "nested"},
		{"SELECT a" + many("[1]", n), "nested"},
		{"SELECT " + many("(", 50) + "a" + many(many(" + a", 50)+")", 50), "nested"},
		{"SELECT CAST(a AS " + many("ARRAY<", n), "nested"},
		{"TABLE t" + many(" UNION TABLE t", n), "nested"},
		{"SELECT * FROM t" + many(", t", n), "nested"},
		{"SELECT " + many("CASE a WHEN 1, 2 THEN ", 40) + "b" + many(" END", 40), "too large"},
		{"SELECT 1 FROM t GROUP BY CUBE (a" + many(", a", 40) + ")", "grouping sets"},
		{"SELECT 1 FROM t GROUP BY a" + many(", ROLLUP (a)", 40), "grouping sets"},
		{many("SELECT a.x FROM v a LEFT JOIN v b ON b.x IN (", 5) + "TABLE v" + many(")", 5), "more than 4 deep"},
		{"SELECT " + many("9", n), "digits"},
		{many(" ", MaxSize+1), "longer than 4 MiB"},
	} {
		if _, err := parseText(c[0]); err == nil || !strings.Contains(err.Error(), c[1]) || len(err.Error()) > 400 {
			t.Errorf("%.60s: %.500v", c[0], err)
		}
	}
	if _, err := parseText("SELECT a IN (1" + many(", (1)", 10*n) + ")" + many(" OR a + 1 = 2", 10*n)); err != nil {
		t.Errorf("a long flat statement: %v", err)
	}
}

func TestComplete(t *testing.T) {
	for text, want := range map[string]bool{
		" -- nothing\n": true, "SELECT 1; -- done": true, "SELECT \"": true,
		"SELECT 1": false, "SELECT ';": false, "SELECT 1 -- ;": false, "SELECT 1; /* ;": false,
		"BEGIN STATEMENT SET; INSERT INTO t SELECT CASE WHEN a THEN 1 END;": false,
		"BEGIN STATEMENT SET; INSERT INTO t VALUES 1; END;":                 true,
	} {
		if Complete(text) != want {
			t.Errorf("Complete(%q) is not %v", text, want)
		}
	}
}

// FuzzParse checks that any text gives a tree or a printable error, and that blanks around it change nothing.
func FuzzParse(f *testing.F) {
	for text := range expressions {
		f.Add("SELECT " + text)
	}
	for text := range mistakes {
		f.Add(text)
	}
	for _, pair := range synonyms {
		f.Add(pair[0] + ";" + pair[1])
	}
	f.Fuzz(func(t *testing.T, text string) {
		statements, err := parseText(text)
		if err != nil {
			if failure, ok := errors.AsType[*Error](err); !ok || !strings.HasPrefix(failure.Error(), "line ") {
				t.Fatalf("an error without a place: %v", err)
			}
			return
		}
		again, err := parseText("/* before */;\n" + text + "\n;")
		if err != nil || outline(reflect.ValueOf(again)) != outline(reflect.ValueOf(statements)) {
			t.Fatalf("padding changed the tree: %v", err)
		}
	})
}
