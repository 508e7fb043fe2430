CREATE TABLE sample (
  yes BOOLEAN, ti TINYINT, si SMALLINT, i INT, neg INT, zero INT, b BIGINT, f FLOAT, d DOUBLE,
  m DECIMAL(10, 2), mneg DECIMAL(5, 3), wide DECIMAL(38, 10), s STRING, u STRING, e STRING, num STRING, v VARCHAR(10),
  dt DATE, tm TIME, ts TIMESTAMP(3), ts9 TIMESTAMP(9), early TIMESTAMP(3), ni INT, ns STRING, nb BOOLEAN,
  a ARRAY<INT>, sa ARRAY<STRING>, na ARRAY<INT>, mp MAP<STRING, INT>, r ROW<x INT, y STRING>, j STRING
) WITH ('connector' = 'filesystem', 'format' = 'json', 'path' = 'sample.json');

CREATE TABLE many (
  k INT, ti TINYINT, i INT, b BIGINT, f FLOAT, d DOUBLE, m DECIMAL(10, 2), wide DECIMAL(38, 10), s STRING, dt DATE, yes BOOLEAN, ni INT
) WITH ('connector' = 'filesystem', 'format' = 'json', 'path' = 'many.json');
