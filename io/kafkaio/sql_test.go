package kafkaio

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-go/penstock/internal/testing/servers/kafkatest"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/table"
)

const bounded = ", 'scan.bounded.mode' = 'latest-offset'"

func declare(c *cluster, name, columns string, q kafkatest.Topic, options string) string {
	if !strings.Contains(options, "'connector'") {
		options += ", 'connector' = 'kafka'"
	}
	return fmt.Sprintf("CREATE TABLE %s (%s) WITH ('properties.bootstrap.servers' = '%s', 'topic' = '%s', %s);", name, columns, c.Brokers, q.Name, options)
}

// script runs statements, and then gives the final rows of a query of one column, v, if there is one.
func script(statements, query string) texts {
	type result struct{ V string }
	return func(p *sdk.Pipeline) sdk.PCollection[string] {
		session := sql.NewSession(Connectors()...)
		if session.Exec(p, statements); query == "" {
			return sdk.Empty[string](p)
		}
		return transforms.Map(table.ToFinal(sql.Query[result](p, session, query)), func(r result) string { return r.V })
	}
}

func runScript(t *testing.T, statements, query string) []string {
	t.Helper()
	return start(t, script(statements, query)).all()
}

func TestSQLKeysAndMetadataBothWays(t *testing.T) {
	kafkatest.Each(t, func(t *testing.T, c *cluster) {
		q := c.Topic(t, 1)
		tables := declare(c, "t", "n INT, k_id INT, headers MAP<STRING, BYTES> METADATA, ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp', `offset` BIGINT METADATA VIRTUAL, "+
			"topic STRING METADATA VIRTUAL, p INT METADATA FROM 'partition' VIRTUAL, kind STRING METADATA FROM 'timestamp-type' VIRTUAL, epoch INT METADATA FROM 'leader-epoch' VIRTUAL", q,
			"'value.format' = 'json', 'key.format' = 'json', 'key.fields' = 'k_id', 'key.fields-prefix' = 'k_', 'value.fields-include' = 'EXCEPT_KEY'"+bounded)
		runScript(t, tables+"INSERT INTO t VALUES (1, 7, MAP['h', CAST('x' AS BYTES)], TO_TIMESTAMP_LTZ(5000, 3))", "")
		got := q.Committed(t)
		if wantSame(t, "records", pairs(got), `{"id":7}={"n":1}`); got[0].Timestamp.Unix() != 5 || fmt.Sprintf("%s", got[0].Headers) != "[{h x}]" {
			t.Errorf("got %+v", got[0])
		}
		q.Produce(t, tombstone("{}"), &kgo.Record{Value: []byte(`{"n":2}`), Timestamp: time.Unix(6, 0)})
		wantSame(t, "rows", runScript(t, tables, "SELECT CONCAT_WS(' ', CAST(n AS STRING), CAST(k_id AS STRING), CAST(headers['h'] AS STRING), CAST(SECOND(ts) AS STRING), "+
			"CAST(`offset` AS STRING), topic, CAST(p AS STRING), kind, CAST(epoch >= 0 AS STRING)) AS v FROM t"),
			"1 7 x 5 0 "+q.Name+" 0 CreateTime TRUE", "2 6 2 "+q.Name+" 0 CreateTime TRUE")
	})
}

func TestSQLStartupAndBoundedModes(t *testing.T) {
	kafkatest.Each(t, func(t *testing.T, c *cluster) {
		q := c.Topic(t, 2)
		q.Produce(t, dated(0, 1), dated(0, 2), dated(0, 3), dated(1, 4))
		read := func(options string) *job {
			return start(t, script("SET 'execution.runtime-mode' = 'batch';"+declare(c, "t", "v STRING", q, "'format' = 'raw', "+options), "SELECT v FROM t"))
		}
		group := "'properties.group.id' = '" + q.Name + "'"
		for options, want := range map[string]string{
			"'scan.startup.mode' = 'earliest-offset'" + bounded: "1 2 3 4",
			"'scan.startup.mode' = 'latest-offset'" + bounded:   "",
			"'scan.startup.mode' = 'timestamp', 'scan.startup.timestamp-millis' = '2000', 'scan.bounded.mode' = 'timestamp', 'scan.bounded.timestamp-millis' = '4000'": "2 3",
			"'scan.startup.mode' = 'specific-offsets', 'scan.startup.specific-offsets' = 'partition:0,offset:2'" + bounded:                                             "3 4",
			"'scan.bounded.mode' = 'specific-offsets', 'scan.bounded.specific-offsets' = 'partition:0,offset:1;partition:1,offset:1'":                                  "1 4",
			group + ", 'properties.auto.offset.reset' = 'earliest'" + bounded:                                                                                          "1 2 3 4",
			group + ", 'properties.auto.offset.reset' = 'latest'" + bounded:                                                                                            "",
		} {
			wantSame(t, options, read(options).all(), strings.Fields(want)...)
		}
		read(group+bounded).fails("has no offset", "properties.auto.offset.reset")
	})
}

func TestSQLWindowsExactlyOnce(t *testing.T) {
	kafkatest.Each(t, func(t *testing.T, c *cluster) {
		in, out := c.Topic(t, 1), c.Topic(t, 2)
		in.ProduceText(t, 0, "2020-01-01 00:10:00", "2020-01-01 00:20:00", "2020-01-01 01:00:00", "2020-01-01 02:00:00")
		start(t, script(declare(c, "i", "t TIMESTAMP(3), WATERMARK FOR t AS t", in, "'format' = 'csv'")+
			declare(c, "o", "h BIGINT, n BIGINT", out, "'format' = 'json', 'sink.delivery-guarantee' = 'exactly-once', 'sink.transactional-id-prefix' = '"+out.Name+"'")+
			"INSERT INTO o SELECT HOUR(window_start), COUNT(*) FROM TABLE(TUMBLE(TABLE i, DESCRIPTOR(t), INTERVAL '1' HOUR)) GROUP BY window_start, window_end", ""))
		wantSame(t, "counts", out.Await(t, 2), `{"h":0,"n":2}`, `{"h":1,"n":1}`)
		if !out.Committed(t)[0].Attrs.IsTransactional() {
			t.Error("the records are in no transaction")
		}
	})
}

func TestSQLUpsertsWithTombstonesBothWays(t *testing.T) {
	kafkatest.Each(t, func(t *testing.T, c *cluster) {
		in, out := c.Topic(t, 1), c.Topic(t, 3)
		const upserts = "'connector' = 'upsert-kafka', 'key.format' = 'raw', 'value.format' = 'json'"
		j := start(t, script(declare(c, "people", "name STRING, city STRING, PRIMARY KEY (name) NOT ENFORCED", in, upserts)+
			declare(c, "cities", "city STRING, n BIGINT, PRIMARY KEY (city) NOT ENFORCED", out, upserts+", 'value.fields-include' = 'EXCEPT_KEY'")+
			"INSERT INTO cities SELECT city, COUNT(*) FROM people GROUP BY city", ""))
		await := func(want map[string]string) {
			j.until(fmt.Sprint(want), func() bool { return maps.Equal(lastValues(out.Committed(t)), want) })
		}
		in.Produce(t, keyed("ann", `{"city":"Oslo"}`), keyed("bob", `{"city":"Oslo"}`), keyed("cy", `{"city":""}`))
		await(map[string]string{"Oslo": `{"n":2}`, "": `{"n":1}`})
		in.Produce(t, tombstone("cy"), keyed("bob", `{"city":"Rome"}`), tombstone("ann"), keyed("ann", `{"city":"Oslo"}`))
		await(map[string]string{"Oslo": `{"n":1}`, "Rome": `{"n":1}`})
		in.ProduceText(t, 0, `{"name":"dee"}`)
		j.fails(in.Name+"/0@7", "the key")
	})
}

func TestSQLUpsertsWithoutAGuaranteeDoNotWaitForACheckpoint(t *testing.T) {
	t.Parallel()
	c := kafkatest.Fake(t)
	in, out := c.Topic(t, 1), c.Topic(t, 1)
	in.ProduceText(t, 0, "a")
	j := start(t, script(declare(c, "i", "page STRING", in, "'format' = 'raw'")+
		declare(c, "o", "page STRING, n BIGINT, PRIMARY KEY (page) NOT ENFORCED", out,
			"'connector' = 'upsert-kafka', 'key.format' = 'raw', 'value.format' = 'json', 'sink.delivery-guarantee' = 'none'")+
		"INSERT INTO o SELECT page, COUNT(*) FROM i GROUP BY page", ""), onDemand(t.TempDir()))
	j.until("output", func() bool { return len(out.Committed(t)) > 0 })
	wantSame(t, "records", pairs(out.Committed(t)), `a={"page":"a","n":1}`)
}

func TestSQLDebeziumBothWays(t *testing.T) {
	kafkatest.Each(t, func(t *testing.T, c *cluster) {
		in, out := c.Topic(t, 1), c.Topic(t, 3)
		change := func(second int64, event string) *kgo.Record {
			return &kgo.Record{Value: []byte(event), Timestamp: time.Unix(second, 0)}
		}
		in.Produce(t, change(1, `{"op":"c","after":{"id":1,"v":"a"}}`), change(2, `{"op":"c","after":{"id":2,"v":"b"}}`),
			change(3, `{"op":"u","after":{"id":1,"v":"c"}}`), change(4, `{"op":"d","before":{"id":2}}`), tombstone("2"))
		const columns, format = "id INT, v STRING, PRIMARY KEY (id) NOT ENFORCED", "'format' = 'debezium-json'" + bounded
		tables := declare(c, "i", columns+", t TIMESTAMP_LTZ(3) METADATA FROM 'timestamp', WATERMARK FOR t AS t", in, format) + declare(c, "o", columns, out, format)
		runScript(t, tables+"INSERT INTO o SELECT id, v FROM i", "")
		if got := out.Committed(t); len(got) != 5 || got[4].Offset != 4 {
			t.Errorf("got %q, want five changes in one partition", pairs(got))
		}
		wantSame(t, "rows", runScript(t, tables, "SELECT v FROM o"), "c")
	})
}

func TestSQLDebeziumAcrossPartitions(t *testing.T) {
	kafkatest.Each(t, func(t *testing.T, c *cluster) {
		q := c.Topic(t, 2)
		change := func(partition int32, op, after string, lsn int) *kgo.Record {
			event := fmt.Sprintf(`{"op":%q,"after":%s,"source":{"lsn":%d,"ts_ms":%[3]d000,"table":"items"}}`, op, after, lsn)
			// The partitions' clocks are at odds with the log.
			return &kgo.Record{Partition: partition, Value: []byte(event), Timestamp: time.Unix(int64(partition)+1, 0)}
		}
		q.Produce(t, change(0, "c", `{"id":1,"v":"a"}`, 1), change(0, "c", `{"id":2,"v":"b"}`, 4), change(1, "t", "null", 2),
			change(0, "u", `{"id":2,"v":"__debezium_unavailable_value"}`, 5))
		tables := declare(c, "i", "id INT, name STRING METADATA FROM 'value.source.table' VIRTUAL, v STRING, n BIGINT METADATA FROM 'offset' VIRTUAL, "+
			"t TIMESTAMP_LTZ(3) METADATA FROM 'value.source.timestamp' VIRTUAL, WATERMARK FOR t AS t, PRIMARY KEY (id) NOT ENFORCED", q, "'format' = 'debezium-json'"+bounded)
		wantSame(t, "rows", runScript(t, "SET 'execution.runtime-mode' = 'batch';"+tables, "SELECT v || name || CAST(n AS STRING) || CAST(SECOND(t) AS STRING) AS v FROM i"), "bitems25")
	})
}

func TestSQLDebeziumShowsTheLastChangeOfAQuietTopic(t *testing.T) {
	t.Parallel()
	c := kafkatest.Fake(t)
	in, out := c.Topic(t, 2), c.Topic(t, 1)
	const columns = "id STRING, v STRING, PRIMARY KEY (id) NOT ENFORCED"
	j := start(t, script(declare(c, "i", columns, in, "'format' = 'debezium-json'")+
		declare(c, "o", columns, out, "'connector' = 'upsert-kafka', 'key.format' = 'raw', 'value.format' = 'raw', 'value.fields-include' = 'EXCEPT_KEY'")+
		"INSERT INTO o SELECT * FROM i", ""))
	change := func(partition int, op, id, v string, lsn int) {
		in.ProduceText(t, partition, fmt.Sprintf(`{"op":%q,"after":{"id":%q,"v":%q},"source":{"lsn":%d}}`, op, id, v, lsn))
	}
	await := func(want map[string]string) {
		j.until(fmt.Sprint(want), func() bool { return maps.Equal(lastValues(out.Committed(t)), want) })
	}
	change(0, "c", "a", "1", 1)
	await(map[string]string{"a": "1"})
	change(0, "t", "", "", 3)
	await(map[string]string{})
	// The second partition lags behind the truncation.
	change(1, "c", "b", "2", 2)
	change(1, "c", "c", "4", 4)
	await(map[string]string{"c": "4"})
}

func TestSQLSkipsOnlyWhatALenientFormatRefuses(t *testing.T) {
	kafkatest.Each(t, func(t *testing.T, c *cluster) {
		q := c.Topic(t, 1)
		tables := declare(c, "t", "k INT, v STRING", q,
			"'value.format' = 'json', 'value.json.ignore-parse-errors' = 'true', 'key.format' = 'csv', 'key.fields' = 'k', 'value.fields-include' = 'EXCEPT_KEY'"+bounded)
		const query = "SELECT v || CAST(k AS STRING) AS v FROM t"
		q.Produce(t, keyed("1", "{"), keyed("2", `{"v":"a"}`))
		wantSame(t, "rows", runScript(t, tables, query), "a2")
		q.Produce(t, keyed("x", `{"v":"b"}`))
		start(t, script(tables, query)).fails(q.Name+"/0@2", "the key")
	})
}

func TestSQLSkipsARecordWithoutEventTime(t *testing.T) {
	kafkatest.Each(t, func(t *testing.T, c *cluster) {
		q := c.Topic(t, 1)
		tables := declare(c, "t", "v STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts", q, "'format' = 'csv', 'csv.ignore-parse-errors' = 'true'"+bounded)
		q.Produce(t, keyed("1", "a,"), keyed("2", "b,2024-01-02 03:04:05"), keyed("3", "c,soon"))
		wantSame(t, "rows", runScript(t, tables, "SELECT v FROM t"), "b")
	})
}

func TestSQLRefusals(t *testing.T) {
	const (
		plain   = "'connector' = 'kafka', 'topic' = 't', 'format' = 'json'"
		upserts = "'connector' = 'upsert-kafka', 'topic' = 't', 'key.format' = 'json', 'value.format' = 'json'"
		key     = ", PRIMARY KEY (n) NOT ENFORCED"
		read    = "SELECT * FROM t"
	)
	for _, c := range []struct{ key, options, statement, want string }{
		{"", "'connector' = 'kafka', 'format' = 'json'", read, "either a name or a pattern"},
		{"", "'connector' = 'kafka', 'topic' = 'a;b', 'format' = 'json'", "INSERT INTO t VALUES (1)", "must name one topic"},
		{"", plain + ", 'scan.startup.mod' = 'x'", read, "scan.startup.mode"},
		{"", plain + ", 'properties.acks' = '0'", read, "properties.acks"},
		{"", plain + ", 'scan.startup.mode' = 'group-offsets'", read, "needs 'properties.group.id'"},
		{"", plain + ", 'scan.startup.mode' = 'timestamp'", read, "'scan.startup.timestamp-millis' is required"},
		{"", plain + ", 'scan.bounded.timestamp-millis' = '1'", read, "needs 'scan.bounded.mode' = 'timestamp'"},
		{"", plain + ", 'scan.startup.mode' = 'specific-offsets', 'scan.startup.specific-offsets' = '0:1'", read, "must be like"},
		{"", plain + ", 'sink.delivery-guarantee' = 'exactly-once'", read, "sink.transactional-id-prefix"},
		{"", plain + ", 'key.format' = 'json'", read, "'key.fields' is required"},
		{"", plain + ", 'key.fields' = 'n'", read, "'key.format' is required"},
		{"", plain + ", 'key.format' = 'json', 'key.fields' = 'm'", read, "must name stored columns"},
		{"", plain + ", 'properties.ssl.truststore.location' = 'ca.pem'", read, "must be 'SSL' or 'SASL_SSL'"},
		{"", plain + ", 'properties.ssl.truststore.type' = 'JKS'", read, "'PEM'"},
		{"", plain + ", 'properties.sasl.mechanism' = 'PLAIN'", read, "with the options of SASL"},
		{"", plain + ", 'properties.security.protocol' = 'SASL_SSL', 'properties.sasl.jaas.config' = 'M required useKeyTab=true;'", read, "a username and a password"},
		{"", plain, "SET 'execution.runtime-mode' = 'batch';" + read, "required in batch mode"},
		{"", plain, "INSERT INTO t SELECT CAST(COUNT(*) AS INT) FROM t", "updat"},
		{key, plain, read, "upsert-kafka"},
		{"", upserts, read, "needs a PRIMARY KEY"},
		{key, upserts + ", 'scan.startup.mode' = 'latest-offset'", read, "scan.startup.mode"},
	} {
		_, err := sql.NewSession(Connectors()...).Prepare("CREATE TABLE t (n INT" + c.key + ") WITH ('properties.bootstrap.servers' = '127.0.0.1:1',\n" + c.options + ");" + c.statement)
		wantError(t, err, c.want)
	}
}

func TestSQLErrorsDoNotShowThePassword(t *testing.T) {
	const password = "wonderland"
	for _, options := range []string{
		`'properties.sasl.jaas.config' = 'M required username="u" password="%s";'`,
		`'properties.security.protocol' = 'SASL_SSL', 'properties.sasl.jaas.config' = 'M required password="%s";'`,
		`'properties.security.protocol' = 'SASL_SSL', 'properties.sasl.jaas.confg' = 'M required username="u" password="%s";'`,
	} {
		_, err := sql.NewSession(Connectors()...).Prepare("CREATE TABLE t (n INT) WITH ('connector' = 'kafka', 'topic' = 't', 'format' = 'json',\n" +
			"'properties.bootstrap.servers' = '127.0.0.1:1',\n" + fmt.Sprintf(options, password) + ");\nSELECT * FROM t")
		if err == nil || strings.Contains(err.Error(), password) {
			t.Errorf("got the error %v, want one without the password", err)
		}
	}
}

func FuzzLogin(f *testing.F) {
	f.Add("alice", `a "b" \ password=c; d`)
	f.Fuzz(func(t *testing.T, user, password string) {
		if user == "" || password == "" || reference.MatchString(password) {
			t.Skip()
		}
		quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace
		o := connector.NewOptions(map[string]string{jaasKey: `Module required username="` + quote(user) + `" password = "` + quote(password) + `";`})
		login := loginOf(o, "")
		if got, _ := login.Password.Resolve(); o.Err() != nil || login.User != user || got != password {
			t.Errorf("got %q and %q: %v", login.User, got, o.Err())
		}
	})
}

func FuzzOffsets(f *testing.F) {
	f.Add("partition:0,offset:42; partition : 1, offset:300")
	f.Fuzz(func(t *testing.T, text string) {
		offsets, ok := parseOffsets(text)
		settings := readSettings{from: AtOffsets(offsets)}
		if ok && (len(offsets) != strings.Count(text, "partition") || settings.check(Topic{Name: "t"}) != nil) {
			t.Errorf("%q gives %v", text, offsets)
		}
	})
}
