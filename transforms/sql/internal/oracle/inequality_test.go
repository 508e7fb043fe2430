package oracle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// conditions are on a left row l and a right row r, whose y and z are given. All fail if a value that they read is NULL.
var conditions = []struct {
	sql   string
	holds func(ly, lz, ry, rz int64) bool
}{
	{"l.y < r.y", func(ly, _, ry, _ int64) bool { return ly < ry }},
	{"r.y - 2 >= l.y", func(ly, _, ry, _ int64) bool { return ry-2 >= ly }},
	{"l.y - 20 > r.y * -0.5", func(ly, _, ry, _ int64) bool { return 2*ly-40 > -ry }},
	{"l.z * 1e0 >= r.y", func(_, lz, ry, _ int64) bool { return lz >= ry }},
	{"l.z / 400 <> r.z / 499", func(_, lz, _, rz int64) bool { return lz/400 != rz/499 }},
	{"r.y BETWEEN l.y - 1 AND l.y + 1", func(ly, _, ry, _ int64) bool { return ly-1 <= ry && ry <= ly+1 }},
	{"l.y > r.y AND l.y < r.y + r.z / 100", func(ly, _, ry, rz int64) bool { return ly > ry && ly < ry+rz/100 }},
	{"l.y < r.y AND 500 / (r.y - l.y) > 20", func(ly, _, ry, _ int64) bool { return ly < ry && 500/(ry-ly) > 20 }},
	{"l.y < r.y AND l.z <= r.z AND l.z + r.z <> 2", func(ly, lz, ry, rz int64) bool { return ly < ry && lz <= rz && lz+rz != 2 }},
}

func meets(condition int, l, r triple) bool {
	c := conditions[condition]
	for i, value := range [...]*int64{l.Y, l.Z, r.Y, r.Z} {
		if value == nil && strings.Contains(c.sql, [...]string{"l.y", "l.z", "r.y", "r.z"}[i]) {
			return false
		}
	}
	return c.holds(orZero(l.Y), orZero(l.Z), orZero(r.Y), orZero(r.Z))
}

// The sides are the rows of one table whose x is odd and even. They have enough rows for an index.
func TestJoinsByInequalitiesAgreeWithAModelAtEveryTick(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := &generator{T: t}
		kind, condition := g.pick("INNER", "LEFT", "RIGHT", "FULL", "EXISTS", "EXISTS", "NOT EXISTS", "NOT EXISTS"), g.intn(len(conditions))
		query := "WITH l AS (SELECT * FROM t WHERE x % 2 = 1), r AS (SELECT * FROM t WHERE x % 2 = 0) "
		if strings.HasSuffix(kind, "EXISTS") {
			query += "SELECT COUNT(*) AS x, SUM(x) AS y, SUM(z) AS z FROM l WHERE " + kind + " (SELECT * FROM r WHERE " + conditions[condition].sql + ")"
		} else {
			query += "SELECT COUNT(*) AS x, SUM(l.x) AS y, SUM(r.x) AS z FROM l " + kind + " JOIN r ON " + conditions[condition].sql
		}
		g.check(g.pick("updating", "appending", "bounded"), query, func(all []triple) []triple {
			total := triple{X: new(int64)}
			add := func(y, z *int64) {
				*total.X++
				for i, sum := range [...]**int64{&total.Y, &total.Z} {
					if v := [...]*int64{y, z}[i]; v != nil {
						*sum = cmp.Or(*sum, new(int64))
						**sum += *v
					}
				}
			}
			for _, own := range all {
				isLeft, matched := *own.X%2 == 1, false
				for _, other := range all {
					if isLeft && *other.X%2 == 0 && meets(condition, own, other) {
						matched = true
						if !strings.HasSuffix(kind, "EXISTS") {
							add(own.X, other.X)
						}
					}
					matched = matched || !isLeft && *other.X%2 == 1 && meets(condition, other, own)
				}
				switch {
				case isLeft && (matched && kind == "EXISTS" || !matched && kind == "NOT EXISTS"):
					add(own.X, own.Z)
				case isLeft && !matched && (kind == "LEFT" || kind == "FULL"):
					add(own.X, nil)
				case !isLeft && !matched && (kind == "RIGHT" || kind == "FULL"):
					add(nil, own.X)
				}
			}
			return []triple{total}
		})
	})
}

func TestAComparisonWithASubqueryAgreesWithAModelAtEveryTick(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := &generator{T: t}
		op, call := g.pick("<", "<=", ">", ">=", "<>"), g.pick("AVG(z)§", "MAX(z)§", "COUNT(z)§")
		query := "SELECT * FROM t WHERE z " + op + " (SELECT " + strings.TrimSuffix(call, "§") + " FROM t)"
		g.check(g.pick("updating", "appending"), query, func(all []triple) []triple {
			bar := aggregateOf(call, all)
			return slices.DeleteFunc(all, func(r triple) bool {
				return r.Z == nil || bar == nil || !strings.Contains(op, "<=>"[cmp.Compare(*r.Z, *bar)+1:][:1])
			})
		})
	})
}

func TestRankingsOfManyPlacesAgreeWithAModelAtEveryTick(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := &generator{T: t}
		kind, most, last := g.pick("updating", "updating", "appending"), []int{33, 40, 100}[g.intn(3)], g.pick("z", "n AS z")
		w := window{descending: g.intn(2) == 0}
		query := fmt.Sprint("SELECT x, y, ", last, " FROM (SELECT *, ROW_NUMBER() OVER (", w.order(), ") AS n FROM t) WHERE n <= ", most)
		g.check(kind, query, func(all []triple) []triple {
			all = w.sorted(kind, all)[:min(len(all), most)]
			for i := 0; last != "z" && i < len(all); i++ {
				all[i].Z = new(int64(i + 1))
			}
			return all
		})
	})
}
