-- Each table as Postgres prints it in JSON. The types that JSON lacks are spelled so that a plain reader takes them.
SET timezone = 'UTC';
\o kinds.rows.json
SELECT to_jsonb(t) || jsonb_build_object('cash', cash::numeric, 'data', encode(data, 'base64'), 'zoned', (zoned AT TIME ZONE 'UTC')::time,
  'span', 'PT' || extract(epoch FROM span) || 'S', 'doc', doc::text, 'docb', docb::text, 'one', one = '1') FROM kinds t ORDER BY id;
\o pages.rows.json
SELECT to_jsonb(t) || jsonb_build_object('data', translate(encode(data, 'base64'), E'\n', ''), 'doc', doc::text) FROM pages t ORDER BY id;
\o items.rows.json
SELECT to_jsonb(t) FROM items t ORDER BY id;
\o notes.rows.json
SELECT to_jsonb(t) FROM notes t ORDER BY n;
\o edges.rows.json
SELECT to_jsonb(t) || jsonb_build_object('at6', at6::text, 'at3', at3::text) FROM edges t ORDER BY id;
