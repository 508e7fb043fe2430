CREATE TABLE a (x INT) WITH ('connector' = 'datagen', 'fields.x.kind' = 'sequence', 'fields.x.start' = '1', 'fields.x.end' = '20');
CREATE TABLE b (y INT) WITH ('connector' = 'datagen', 'fields.y.kind' = 'sequence', 'fields.y.start' = '1', 'fields.y.end' = '20');
CREATE TABLE ab (n INT) WITH ('connector' = 'datagen', 'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '2000000');
CREATE TABLE totals (n BIGINT, total INT) WITH ('connector' = 'print');
INSERT INTO totals SELECT COUNT(*), SUM(n) FROM a, b, ab WHERE MOD(n, 100000) = 0 AND x = n / 100000 AND y = 21 - n / 100000;
