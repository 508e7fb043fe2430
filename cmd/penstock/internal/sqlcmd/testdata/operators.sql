-- Each operator in each way that it keeps state, and each aggregate function. The jobs are built in both runtime modes.
CREATE TABLE orders (
  id BIGINT, item STRING, price DECIMAL(10, 2), weight DOUBLE, tags ARRAY<STRING>, ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'orders.json', 'format' = 'json');

CREATE TABLE parcels (id BIGINT, item STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts)
WITH ('connector' = 'filesystem', 'path' = 'parcels.csv', 'format' = 'csv', 'csv.ignore-parse-errors' = 'true');

CREATE TABLE prices (item STRING, price BIGINT, ts TIMESTAMP(3), PRIMARY KEY (item) NOT ENFORCED, WATERMARK FOR ts AS ts - INTERVAL '1' MINUTE)
WITH ('connector' = 'filesystem', 'path' = 'prices.json', 'format' = 'debezium-json');

CREATE TABLE items (item STRING, shelf INT) WITH ('connector' = 'filesystem', 'path' = 'items.csv', 'format' = 'csv');

CREATE TABLE scans (item STRING, n INT, arrived AS PROCTIME()) WITH ('connector' = 'datagen', 'number-of-rows' = '10');

CREATE TABLE to_files (item STRING, n BIGINT) WITH ('connector' = 'filesystem', 'path' = 'out', 'format' = 'csv');
CREATE TABLE to_changes (item STRING, n BIGINT) WITH ('connector' = 'filesystem', 'path' = 'changes', 'format' = 'debezium-json');
CREATE TABLE to_keys (item STRING, n BIGINT, PRIMARY KEY (item) NOT ENFORCED) WITH ('connector' = 'blackhole');

-- Set operations.
SELECT item FROM orders INTERSECT SELECT item FROM parcels;
SELECT item FROM orders INTERSECT ALL SELECT item FROM parcels;
SELECT item FROM orders EXCEPT SELECT item FROM parcels;
SELECT item FROM orders EXCEPT ALL SELECT item FROM prices;
SELECT item FROM orders UNION SELECT item FROM parcels;
SELECT DISTINCT price FROM prices;

-- Joins.
SELECT o.id, p.id FROM orders o JOIN parcels p ON o.item = p.item AND o.id <> p.id;
SELECT o.id, p.price FROM orders o RIGHT JOIN prices p ON o.item = p.item;
SELECT o.id, i.shelf FROM orders o FULL JOIN items i ON o.item = i.item;
SELECT id FROM orders WHERE item IN (SELECT item FROM parcels);
SELECT id FROM orders o WHERE NOT EXISTS (SELECT 1 FROM prices p WHERE p.item = o.item);
SELECT id, (SELECT shelf FROM items i WHERE i.item = o.item) FROM orders o;
SELECT id FROM orders WHERE price > (SELECT AVG(price) FROM orders);
SELECT id FROM orders o WHERE NOT EXISTS (SELECT 1 FROM prices p WHERE p.item = o.item AND p.price <> o.id);
SELECT s.n, i.shelf FROM scans s JOIN items FOR SYSTEM_TIME AS OF s.arrived AS i ON s.item = i.item;
SELECT o.id, p.id FROM orders o FULL JOIN parcels p ON o.item = p.item AND p.ts BETWEEN o.ts - INTERVAL '1' SECOND AND o.ts + INTERVAL '1' HOUR;
SELECT id FROM orders o WHERE NOT EXISTS (SELECT 1 FROM parcels p WHERE p.id = o.id AND p.ts BETWEEN o.ts AND o.ts + INTERVAL '1' HOUR);
SELECT o.id, p.id FROM TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '1' MINUTE) o
JOIN TUMBLE(TABLE parcels, DESCRIPTOR(ts), INTERVAL '1' MINUTE) p ON o.window_start = p.window_start AND o.window_end = p.window_end;

-- Temporal joins, with a table of changes and with a view.
SELECT o.id, p.price FROM orders o LEFT JOIN prices FOR SYSTEM_TIME AS OF o.ts AS p ON o.item = p.item;
CREATE VIEW last_parcels AS SELECT item, id, ts FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY item ORDER BY ts DESC) AS place FROM parcels) WHERE place = 1;
SELECT o.id, p.id FROM orders o JOIN last_parcels FOR SYSTEM_TIME AS OF o.ts AS p ON o.item = p.item;

-- Aggregates, of rows that only append and of rows that change.
SELECT item, COUNT(*), APPROX_COUNT_DISTINCT(id), SUM(price) FILTER (WHERE weight > 1), SUM0(id), AVG(DISTINCT weight), MIN(ts), MAX(price),
  VAR_POP(weight), VAR_SAMP(weight), VARIANCE(id), STDDEV_POP(weight), STDDEV_SAMP(weight), STDDEV(price), PERCENTILE(weight, 0.5)
FROM orders GROUP BY item;
SELECT FIRST_VALUE(item), LAST_VALUE(item), LISTAGG(DISTINCT item, ';'), ARRAY_AGG(id), COLLECT(item), JSON_ARRAYAGG(id), JSON_OBJECTAGG(item VALUE id) FROM orders;
SELECT COUNT(DISTINCT price), SUM(price), MAX(price), LAST_VALUE(item), LISTAGG(item), SINGLE_VALUE(ts) FROM prices;
SELECT item, id, COUNT(*) FROM parcels GROUP BY ROLLUP (item, id);
SELECT item, SQUARES(id) FROM parcels GROUP BY item;

-- Windows.
SELECT item, SUM(price) FROM TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '1' HOUR, INTERVAL '10' MINUTE) GROUP BY item, window_start, window_end;
SELECT COUNT(*) FROM CUMULATE(TABLE orders, DESCRIPTOR(ts), INTERVAL '1' HOUR, INTERVAL '1' DAY) GROUP BY window_start, window_end;
SELECT MAX(price) FROM HOP(TABLE prices, DESCRIPTOR(ts), INTERVAL '1' MINUTE, INTERVAL '5' MINUTE) GROUP BY window_start, window_end;
SELECT item, COUNT(*) FROM parcels GROUP BY item, SESSION(ts, INTERVAL '30' SECOND);
SELECT id, window_start FROM SESSION(TABLE parcels PARTITION BY item, DESCRIPTOR(ts), INTERVAL '1' MINUTE);
SELECT MAX(n) FROM (
  SELECT window_start, window_end, COUNT(*) AS n FROM TUMBLE(TABLE parcels, DESCRIPTOR(ts), INTERVAL '1' MINUTE) GROUP BY item, window_start, window_end
) GROUP BY window_start, window_end;

-- Rankings.
SELECT id, place FROM (SELECT id, ROW_NUMBER() OVER (PARTITION BY item ORDER BY price DESC NULLS FIRST, id) AS place FROM orders) WHERE place <= 3;
SELECT id FROM (SELECT id, ROW_NUMBER() OVER (PARTITION BY item ORDER BY ts) AS place FROM orders) WHERE place = 1;
SELECT id FROM (SELECT id, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY price) AS place
  FROM TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '1' MINUTE)) WHERE place <= 2;
SELECT id FROM (SELECT id, DENSE_RANK() OVER (PARTITION BY item ORDER BY price DESC) AS place FROM orders) WHERE place <= 3;
SELECT item FROM prices ORDER BY price NULLS LAST LIMIT 5;
SELECT id FROM orders ORDER BY ts LIMIT 1;
SELECT id FROM orders LIMIT 10;

-- OVER, as rows come and over whole partitions.
SELECT SUM(price) OVER w, LAG(id, 2, 0) OVER w, ROW_NUMBER() OVER w FROM orders WINDOW w AS (PARTITION BY item ORDER BY ts);
SELECT MAX(price) OVER (PARTITION BY item ORDER BY ts ROWS BETWEEN 3 PRECEDING AND CURRENT ROW) FROM orders;
SELECT LISTAGG(item) OVER (ORDER BY ts RANGE BETWEEN INTERVAL '1' MINUTE PRECEDING AND CURRENT ROW) FROM orders;
SELECT SUM(n) OVER (PARTITION BY item ORDER BY arrived) FROM scans;
SELECT RANK() OVER w, DENSE_RANK() OVER w, PERCENT_RANK() OVER w, CUME_DIST() OVER w, NTILE(4) OVER w, LEAD(item) OVER w FROM prices WINDOW w AS (ORDER BY price);
SELECT SUM(id) OVER (PARTITION BY window_start, window_end) FROM TUMBLE(TABLE parcels, DESCRIPTOR(ts), INTERVAL '1' MINUTE);

-- Operators without state are part of the names of those after them.
SELECT COUNT(*) FROM orders LEFT JOIN UNNEST(tags) WITH ORDINALITY AS t (tag, place) ON tag <> item WHERE id % 2 = 0;
SELECT DISTINCT * FROM (VALUES (1, 'a'), (2, CAST(NULL AS STRING)));

-- An expression that can fail holds back rows that may still change.
SELECT item FROM prices WHERE 100 / price > 1;

-- Inserts.
INSERT INTO to_files SELECT item, id FROM orders ORDER BY ts;
INSERT INTO to_changes SELECT item, COUNT(*) FROM orders GROUP BY item;
INSERT INTO to_keys SELECT item, id FROM orders;
INSERT INTO to_keys SELECT CAST(price AS STRING), price FROM prices;

-- Windows by the clocks of a zone.
SET 'table.local-time-zone' = 'Europe/Berlin';
CREATE TABLE calls (millis BIGINT, ts AS TO_TIMESTAMP_LTZ(millis, 3), WATERMARK FOR ts AS ts)
WITH ('connector' = 'filesystem', 'path' = 'calls.csv', 'format' = 'csv');
SELECT COUNT(*) FROM TUMBLE(TABLE calls, DESCRIPTOR(ts), INTERVAL '1' HOUR) GROUP BY window_start, window_end;
SELECT COUNT(*) FROM TUMBLE(TABLE calls, DESCRIPTOR(ts), INTERVAL '1' DAY) GROUP BY window_start, window_end;
