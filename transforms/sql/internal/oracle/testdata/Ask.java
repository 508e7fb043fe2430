// Asks Apache Flink for the type and value of each expression in a file, and writes the answers into it.
//
//   java -cp 'FLINK_LIB/*' Ask.java flink/FILE.txt...
//
// Run it in this folder. A line is an expression; then, after tabs, its type and its value as JSON, or
// "refused" if Flink does not plan it, or "fails" if the job fails. Only lines without an answer are asked.
// A line that starts with FROM or SET holds for those below it.
// Expressions run together up to an empty line, and are split up if that fails.

import java.math.BigDecimal;
import java.nio.file.*;
import java.time.*;
import java.time.format.*;
import java.time.temporal.ChronoField;
import java.util.*;
import java.util.stream.*;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.*;
import org.apache.flink.types.Row;

public class Ask {
    static final DateTimeFormatter CLOCK = new DateTimeFormatterBuilder().appendPattern("HH:mm:ss")
            .appendFraction(ChronoField.NANO_OF_SECOND, 3, 9, true).toFormatter();

    final TableEnvironment env;
    final List<String> lines;
    String from;

    Ask(Path file) throws Exception {
        Map<String, String> options = new HashMap<>(Map.of("parallelism.default", "1", "table.local-time-zone", "UTC",
                "restart-strategy.type", "none", "rest.bind-port", "0"));
        for (String key : List.of("rest.address", "rest.bind-address", "jobmanager.rpc.address",
                "jobmanager.bind-host", "taskmanager.bind-host", "taskmanager.host")) {
            options.put(key, "127.0.0.1");
        }
        env = TableEnvironment.create(Configuration.fromMap(options));
        for (String statement : Files.readString(Path.of("tables.sql")).split(";")) {
            if (!statement.isBlank()) env.executeSql(statement);
        }
        lines = new ArrayList<>(Files.readAllLines(file));
    }

    public static void main(String[] args) throws Exception {
        System.setProperty("log4j2.level", "OFF");
        for (String name : args) {
            Ask ask = new Ask(Path.of(name));
            ask.all();
            Files.write(Path.of(name), ask.lines);
        }
        System.exit(0);
    }

    void all() {
        List<Integer> batch = new ArrayList<>();
        for (int i = 0; i < lines.size(); i++) {
            String line = lines.get(i);
            if (line.isEmpty() || line.startsWith("FROM ") || line.startsWith("SET ")) {
                run(batch);
                batch.clear();
            }
            if (line.startsWith("FROM ")) {
                from = line;
            } else if (line.startsWith("SET ")) {
                env.getConfig().set(line.split("'")[1], line.split("'")[3]);
            } else if (!line.isEmpty() && !line.contains("\t")) {
                try {
                    env.sqlQuery(query(List.of(i)));
                    batch.add(i);
                } catch (Exception | AssertionError e) {
                    answer(i, "refused", e);
                }
            }
        }
        run(batch);
    }

    String query(List<Integer> batch) {
        return batch.stream().map(i -> lines.get(i) + " AS c" + i).collect(Collectors.joining(", ", "SELECT ", " " + from));
    }

    void answer(int i, String answer, Throwable why) {
        while (why != null && why.getCause() != null) why = why.getCause();
        if (why != null) System.err.printf("%s: %.160s%n", lines.get(i), why.toString().replace('\n', ' '));
        lines.set(i, lines.get(i) + "\t" + answer);
    }

    void run(List<Integer> batch) {
        if (batch.isEmpty()) return;
        String failure = "refused";
        try {
            TableResult result = env.executeSql(query(batch));
            failure = "fails";
            Row last = null;
            for (var rows = result.collect(); rows.hasNext(); ) last = rows.next();
            for (int at = 0; at < batch.size(); at++) {
                answer(batch.get(at), result.getResolvedSchema().getColumnDataTypes().get(at) + "\t" + json(last.getField(at)), null);
            }
        } catch (Exception | AssertionError e) {
            if (batch.size() == 1) {
                answer(batch.get(0), failure, e);
                return;
            }
            int step = batch.size() > 6 ? (batch.size() + 3) / 4 : 1;
            for (int at = 0; at < batch.size(); at += step) run(batch.subList(at, Math.min(at + step, batch.size())));
        }
    }

    static String json(Object v) {
        if (v == null || v instanceof Boolean) return String.valueOf(v);
        if (v instanceof BigDecimal d) return d.toPlainString();
        if (v instanceof Number n && Double.isFinite(n.doubleValue())) return n.toString();
        if (v instanceof Instant t) return json(LocalDateTime.ofInstant(t, ZoneOffset.UTC));
        if (v instanceof LocalDateTime t) return json(t.toLocalDate() + " " + CLOCK.format(t));
        if (v instanceof LocalTime t) return json(CLOCK.format(t));
        if (v instanceof byte[] b) return json(Base64.getEncoder().encodeToString(b));
        if (v instanceof Row r) {
            return r.getFieldNames(true).stream().map(name -> json(name) + ":" + json(r.getField(name))).collect(Collectors.joining(",", "{", "}"));
        }
        if (v instanceof Map<?, ?> m) {
            return m.entrySet().stream().map(e -> json("" + e.getKey()) + ":" + json(e.getValue())).sorted().collect(Collectors.joining(",", "{", "}"));
        }
        if (v.getClass().isArray()) {
            return IntStream.range(0, java.lang.reflect.Array.getLength(v)).mapToObj(i -> json(java.lang.reflect.Array.get(v, i)))
                    .collect(Collectors.joining(",", "[", "]"));
        }
        return v.toString().chars().mapToObj(c -> c < ' ' ? String.format("\\u%04x", c) : (c == '"' || c == '\\' ? "\\" : "") + (char) c)
                .collect(Collectors.joining("", "\"", "\""));
    }
}
