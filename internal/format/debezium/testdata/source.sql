-- Debezium takes its snapshot after the first part. It saves no offset for the third, and is restarted after it.
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TABLE kinds (
  id int PRIMARY KEY, small smallint, big bigint, price numeric(12,2), wide numeric(38,10), free numeric, cash money,
  single real, twice double precision, flag boolean, words text, code char(4), data bytea,
  day date, clock time, clock3 time(3), zoned timetz, at0 timestamp(0), at3 timestamp(3), at6 timestamp, instant timestamptz,
  span interval, uid uuid, doc json, docb jsonb, feeling mood, host inet, one bit(1), bits bit(10),
  ints int[], texts text[], days date[], prices numeric(6,2)[], frees numeric[], ats timestamp[]);
CREATE TABLE pages (id int PRIMARY KEY, hits int, body text, data bytea, ints int[], texts text[], doc jsonb, uids uuid[], days date[]);
ALTER TABLE pages ALTER body SET STORAGE EXTERNAL, ALTER data SET STORAGE EXTERNAL, ALTER ints SET STORAGE EXTERNAL,
  ALTER texts SET STORAGE EXTERNAL, ALTER doc SET STORAGE EXTERNAL, ALTER uids SET STORAGE EXTERNAL, ALTER days SET STORAGE EXTERNAL;
CREATE TABLE items (id int PRIMARY KEY, n int NOT NULL, name text NOT NULL);
CREATE TABLE notes (n int, name text);
ALTER TABLE notes REPLICA IDENTITY FULL;
CREATE TABLE edges (id int PRIMARY KEY, price numeric(12,2), free numeric, twice double precision, day date, at6 timestamp, at3 timestamp(3), instant timestamptz, clock time);
CREATE PROCEDURE add_kinds(k int) LANGUAGE sql AS $$
INSERT INTO kinds VALUES
  (k, 32767, 9223372036854775807, 1234.56, 1234567890123456789012345678.0123456789, 3.14159, 12.34, 1.5, 0.1, true, E'héllo "x"\n', 'ab', '\x00ff10',
   '2024-03-15', '08:30:00.123456', '08:30:00.25', '08:30:00+02', '2024-03-01 08:30:00', '2024-03-01 08:30:00.25', '2024-03-01 08:30:00.123456', '2024-03-01 08:30:00.123456+02',
   '3 days 04:05:06.789', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '{"a": [1, 2]}', '{"b": null}', 'glad', '192.0.2.1', '1', '1000000011',
   '{1,NULL,3}', '{a,"b c"}', '{2024-03-15,1969-12-31}', '{1.50,-2.25}', '{1.5,100}', '{"2024-03-01 08:30:00.123456"}'),
  (k + 1, -32768, -1, -26583.12, -0.0000000001, -100, -0.01, -0.25, 1e300, false, '', '', '',
   '1969-12-31', '00:00', '23:59:59.999', '23:00:00-05', '1970-01-01', '1969-12-31 23:59:59.999', '1900-01-01 00:00:00.000001', '1960-01-01 00:00+00',
   '-00:00:01', '00000000-0000-0000-0000-000000000000', '7', '"x"', 'sad', '2001:db8::1', '0', '0000000000',
   '{}', '{}', '{}', '{}', '{}', '{}');
INSERT INTO kinds (id) VALUES (k + 2);
INSERT INTO edges VALUES (k, 'NaN', 'NaN', 'NaN', 'infinity', 'infinity', 'infinity', 'infinity', '24:00'),
  (k + 1, 0, 0, '-Infinity', '-infinity', '-infinity', '-infinity', '-infinity', '00:00'),
  (k + 2, 0, 0, 'Infinity', '9999-12-31', '9999-12-31 23:59:59.999999', '0001-01-01', '9999-12-31 23:59:59+00', '00:00')
$$;
CREATE PROCEDURE add_page(k int) LANGUAGE sql AS $$
INSERT INTO pages VALUES (k, 0, repeat('text ' || k, 400), convert_to(repeat('data ' || k, 400), 'UTF8'), array_fill(k, '{600}'),
  array_fill('t' || k, '{300}'), to_jsonb(repeat('doc ' || k, 500)), array_fill('a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid, '{140}'), array_fill('2024-03-15'::date, '{600}'))
$$;
CALL add_kinds(1);
CALL add_page(1);
INSERT INTO items VALUES (1, 1, 'a'), (2, 2, 'b'), (3, 3, 'c');
INSERT INTO notes VALUES (1, 'a'), (1, 'a'), (2, 'b');
-- part
CALL add_kinds(11);
CALL add_page(2);
CALL add_page(3);
UPDATE pages SET hits = 1;
UPDATE items SET n = 10 WHERE id = 1;
UPDATE notes SET n = 3 WHERE n = 2;
-- part
UPDATE kinds SET price = price + 1 WHERE id = 1;
UPDATE kinds SET id = 22 WHERE id = 2;
DELETE FROM kinds WHERE id = 3;
UPDATE pages SET hits = 2, body = 'short' WHERE id = 1;
UPDATE pages SET hits = 3 WHERE id = 1;
UPDATE pages SET id = 12 WHERE id = 2;
UPDATE pages SET id = 22, hits = 4 WHERE id = 12;
DELETE FROM pages WHERE id = 3;
INSERT INTO items VALUES (4, 4, 'd');
BEGIN;
TRUNCATE items, notes;
INSERT INTO items VALUES (2, 20, 'again'), (5, 5, 'e'), (6, 6, 'f');
COMMIT;
UPDATE items SET id = 7 WHERE id = 6;
DELETE FROM items WHERE id = 5;
COPY notes FROM PROGRAM 'printf "4\td\n4\td\n4\td\n5\te\n6\tf\n"';
UPDATE notes SET name = 'g' WHERE n = 5;
DELETE FROM notes WHERE n = 6;
-- part
UPDATE pages SET hits = 5 WHERE id = 22;
UPDATE items SET n = 21 WHERE id = 2;
INSERT INTO notes VALUES (7, 'h');
