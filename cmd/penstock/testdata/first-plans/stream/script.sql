CREATE TABLE a (x INT) WITH ('connector' = 'datagen', 'rows-per-second' = '100', 'fields.x.kind' = 'sequence', 'fields.x.start' = '1', 'fields.x.end' = '60');
CREATE TABLE b LIKE a;
CREATE TABLE ab LIKE a;
CREATE TABLE totals (n BIGINT, total INT) WITH ('connector' = 'print');
INSERT INTO totals SELECT COUNT(*), SUM(a.x) FROM a, b, ab WHERE a.x = ab.x AND b.x = 61 - ab.x;
