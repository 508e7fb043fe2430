package pubsubio

import (
	"fmt"
	"testing"

	pb "cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"

	"github.com/penstock-go/penstock/internal/testing/servers/pubsubtest"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql"
)

func declare(s *server, name, columns string, q pubsubtest.Queue, options string) string {
	return fmt.Sprintf(`CREATE TABLE %s (%s) WITH ('connector' = 'pubsub', 'project' = '%s', 'subscription' = '%s', 'topic' = '%[4]s', 'endpoint' = '%s',
		'scan.acknowledge-early' = 'true', %s);`,
		name, columns, pubsubtest.Project, q.Name, s.Addr, options)
}

func startScript(t *testing.T, script string) *job {
	return start(t, func(p *sdk.Pipeline) sdk.PCollection[string] {
		sql.NewSession(Connectors()...).Exec(p, script)
		return sdk.Empty[string](p)
	})
}

func TestSQLMetadataBothWays(t *testing.T) {
	pubsubtest.Each(t, func(t *testing.T, s *server) {
		in, out := s.Queue(t, false), s.Queue(t, false)
		const both = "attributes MAP<STRING, STRING> METADATA, k STRING METADATA FROM 'ordering-key'"
		m := &pb.PubsubMessage{Data: []byte(`{"n":1,"unused":2}`), Attributes: map[string]string{"id": "x"}, OrderingKey: "k"}
		in.PublishText(t, "{")
		in.Publish(t, m, m)
		j := startScript(t, declare(s, "i", "unused INT, n INT, id STRING METADATA FROM 'message-id', t TIMESTAMP_LTZ(3) METADATA FROM 'publish-time', "+both, in,
			"'format' = 'json', 'json.ignore-parse-errors' = 'true', 'scan.id-attribute' = 'id'")+
			declare(s, "o", "n INT, known BOOLEAN, "+both, out, "'format' = 'csv'")+
			"INSERT INTO o SELECT n + 1, id <> '' AND YEAR(t) > 2020, MAP['from', attributes['id']], k || '!' FROM i")
		j.until("a duplicate and a dead letter", func() bool {
			return j.duplicates() == 1 && (&sdk.Result{Metrics: j.Metrics()}).Counter(sdk.MetricDeadLetters) == 1
		})
		if got := out.Receive(t, 1); len(got) != 1 || string(got[0].GetData()) != "2,true" || got[0].GetAttributes()["from"] != "x" || got[0].GetOrderingKey() != "k!" {
			t.Errorf("got %v", got)
		}
	})
}

func TestSQLWindows(t *testing.T) {
	pubsubtest.Each(t, func(t *testing.T, s *server) {
		in, out := s.Queue(t, false), s.Queue(t, false)
		in.PublishText(t, "2020-01-01 00:02:30", "2020-01-01 00:00:10", "soon", "2020-01-01 00:01:00", "2020-01-01 00:00:20")
		startScript(t, declare(s, "i", "t TIMESTAMP(3), WATERMARK FOR t AS t", in, "'format' = 'csv', 'csv.ignore-parse-errors' = 'true', 'scan.settle' = '1 s'")+
			declare(s, "o", "m BIGINT, n BIGINT", out, "'format' = 'json'")+
			"INSERT INTO o SELECT MINUTE(window_start), COUNT(*) FROM TABLE(TUMBLE(TABLE i, DESCRIPTOR(t), INTERVAL '1' MINUTE)) GROUP BY window_start, window_end")
		wantSame(t, "counts", textsOf(out.Receive(t, 2)), []string{`{"m":0,"n":2}`, `{"m":1,"n":1}`})
	})
}

func TestSQLWindowsOfPublishTimeCloseOnAnIdleSubscription(t *testing.T) {
	pubsubtest.Each(t, func(t *testing.T, s *server) {
		in, out := s.Queue(t, false), s.Queue(t, false)
		in.PublishText(t, "/home")
		startScript(t, "SET 'table.exec.source.idle-timeout' = '1 s';"+declare(s, "i", "page STRING, t TIMESTAMP_LTZ(3) METADATA FROM 'publish-time', WATERMARK FOR t AS t", in, "'format' = 'raw', 'scan.settle' = '1 s'")+
			declare(s, "o", "page STRING, n BIGINT", out, "'format' = 'csv'")+
			"INSERT INTO o SELECT page, COUNT(*) FROM TABLE(TUMBLE(TABLE i, DESCRIPTOR(t), INTERVAL '1' SECOND)) GROUP BY page, window_start, window_end")
		wantSame(t, "counts", textsOf(out.Receive(t, 1)), []string{"/home,1"})
	})
}

func TestSQLChangesOfOneMessageAreNoDuplicates(t *testing.T) {
	pubsubtest.Each(t, func(t *testing.T, s *server) {
		in, out := s.Queue(t, false), s.Queue(t, false)
		startScript(t, declare(s, "i", "n INT", in, "'format' = 'debezium-json'")+declare(s, "o", "n INT", out, "'format' = 'debezium-json'")+
			"INSERT INTO o SELECT n FROM i")
		in.PublishText(t, `{"op":"c","after":{"n":1}}`)
		out.Receive(t, 1)
		in.PublishText(t, `{"op":"u","before":{"n":1},"after":{"n":2}}`)
		wantSame(t, "changes", textsOf(out.Receive(t, 2)), []string{`{"before":{"n":1},"after":null,"op":"d"}`, `{"before":null,"after":{"n":2},"op":"c"}`})
	})
}

func TestSQLRefusals(t *testing.T) {
	const reads, read, written = "'project' = 'p', 'subscription' = 's'", "SELECT * FROM t", "INSERT INTO t VALUES (1)"
	for _, c := range []struct{ options, statement, want string }{
		{"'subscription' = 's'", read, "'project' is required"},
		{"'project' = 'p', 'topic' = 't'", read, "'subscription' is required"},
		{reads, written, "'topic' is required"},
		{"'project' = 'p', 'topic' = 'projects/p/topics/t'", written, "must be a short name"},
		{reads + ", 'scan.streams' = '0'", read, "from 1 to 64"},
		{reads + ", 'scan.settle' = '1 h'", read, "from 1 ms to 5 min"},
		{reads + ", 'scan.id-attribute' = ''", read, "needs the name"},
		{reads + ", 'scan.setle' = '1 s'", read, "scan.settle"},
		{reads, "SET 'execution.runtime-mode' = 'batch';" + read, "batch mode cannot read"},
		{reads + ", 'topic' = 't'", "INSERT INTO t SELECT CAST(COUNT(*) AS INT) FROM t", "updat"},
	} {
		_, err := sql.NewSession(Connectors()...).Prepare("CREATE TABLE t (n INT) WITH ('connector' = 'pubsub', 'format' = 'json', " + c.options + ");" + c.statement)
		wantError(t, err, c.want)
	}
}
