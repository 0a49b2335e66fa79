SELECT -1::Int8, - 1, -(1), 1 - -1, -id, NOT id = 1, NOT (id) + 1 FROM users ORDER BY id LIMIT 3
SELECT id = 1 IS NULL, id + 1 BETWEEN 2 AND 3 OR id > 4 AND name != '', id > 1 ? 'a' || name || 'b' : '' FROM users ORDER BY id LIMIT 3
SELECT id DIV 2 * 3 MOD 4, (id, name).2, [id, 2][1], (1), (1,), () FROM users ORDER BY id LIMIT 3
SELECT CASE id WHEN 1 THEN 'one' ELSE name END, CASE WHEN id > 1 THEN 2 END FROM users ORDER BY id LIMIT 3
SELECT CAST(id AS Nullable(Decimal(9, 2))), CAST(id, 'String'), id::Float32, '[1, 2]'::Array(UInt8), [0.10, 2]::Array(Decimal(9, 2)) FROM users ORDER BY id LIMIT 3
SELECT substring(name FROM 2 FOR 3), trim(BOTH 'u' FROM name), position('s' IN name), extract(YEAR FROM DATE '2026-03-01') FROM users ORDER BY id LIMIT 3
SELECT TIMESTAMP '2026-03-01 09:30:00' + INTERVAL 1 DAY - INTERVAL '2 hour', dateDiff(day, DATE '2026-01-01', DATE '2026-03-01'), dateAdd(month, 1, DATE '2026-01-31')
SELECT 0x1F, 0b11, 1e3, .5, 1_000, inf, -nan, TRUE, NULL, x'41', $$it's$$, 'a\tb\x00'
SELECT count(DISTINCT kind), sum(id) FILTER (WHERE id < 9), quantileExact(0.5)(id), count(*) FROM events
SELECT id, sum(id) OVER (w ROWS BETWEEN 1 PRECEDING AND CURRENT ROW), rank() OVER w FROM users WINDOW w AS (ORDER BY id) QUALIFY id < 4 ORDER BY id
SELECT kind, id % 2 AS odd, count() FROM events GROUP BY GROUPING SETS ((kind, odd), (kind), ()) ORDER BY ALL
SELECT kind, count() FROM events GROUP BY ROLLUP(kind) HAVING count() > 1 ORDER BY 1 DESC NULLS LAST
SELECT kind, id FROM events ORDER BY kind, id LIMIT 1, 2 BY kind LIMIT 3 OFFSET 1
SELECT DISTINCT ON (kind) kind, id FROM events ORDER BY kind, id
SELECT id, amount FROM events WHERE id < 2 ORDER BY id WITH FILL TO 4 STEP 1 INTERPOLATE (amount AS amount)
SELECT arrayMap((a, b) -> a + b + id, [1], [2]), arrayFilter(x -> x IN (1, 2), [id]) FROM users ORDER BY id LIMIT 3
WITH (x -> x * 2) AS twice, 3 AS three SELECT twice(id + three) FROM users ORDER BY id LIMIT 3
WITH users AS (SELECT id + 1 AS id FROM shop.users), ids AS (SELECT id FROM users) SELECT min(users.id), max(id IN ids) FROM users
WITH RECURSIVE up AS (SELECT toUInt64(min(id)) AS n FROM users UNION ALL SELECT n + 1 FROM up WHERE n < 3) SELECT n FROM up ORDER BY n
SELECT u.name, e.kind FROM users AS u LEFT SEMI JOIN events e ON u.id = e.id ORDER BY 1, 2 LIMIT 3
SELECT id, part FROM users LEFT ARRAY JOIN splitByChar('s', name) AS part ORDER BY 1, 2 LIMIT 3
SELECT COLUMNS(id, name) APPLY toString APPLY (x -> length(x)) FROM users ORDER BY id LIMIT 3
SELECT * REPLACE (id + 1 AS id) FROM (SELECT id, name FROM users) ORDER BY id LIMIT 3
SELECT id FROM users WHERE id = ANY (SELECT id FROM events) AND id <= ALL (SELECT 2) ORDER BY id
SELECT * FROM (SELECT id FROM users INTERSECT SELECT id FROM events EXCEPT (SELECT 1) UNION DISTINCT SELECT 0) ORDER BY id LIMIT 3
FROM users SELECT name ORDER BY id LIMIT 3
SELECT count() FROM users WHERE EXISTS (SELECT * FROM events)
SELECT id FROM users u WHERE EXISTS (SELECT * FROM events e WHERE e.id = u.id + 1) ORDER BY id LIMIT 3 -- needs 25.8
SELECT count() FROM users u WHERE NOT EXISTS (SELECT * FROM events WHERE events.id = u.id * 100) -- needs 25.8
FROM events |> WHERE id < 9 |> AGGREGATE count() AS n GROUP BY kind |> ORDER BY kind -- needs 26.11
FROM users |> SELECT id, name |> EXTEND id * 2 AS twice |> DROP name |> ORDER BY id |> LIMIT 3 -- needs 26.11
SELECT (FROM users |> AGGREGATE max(name)) AS last -- needs 26.11
SELECT id = 1 ? id < 0 OR id > 0 : 5 FROM users ORDER BY id LIMIT 3
WITH users AS (SELECT id + 1 AS id FROM users) FROM users |> WHERE id < 5 |> ORDER BY id -- needs 26.11
