SELECT id, name FROM people ORDER BY id
SELECT count(*), sum(id * 2) FROM people
SELECT vault.people.name, people.id FROM vault.people ORDER BY id
SELECT p.name, tags.size0 FROM people p PREWHERE id > 1 WHERE id < 3 OR id = 0
SELECT * EXCEPT (email, ssn, salary, home) FROM people ORDER BY id
SELECT COLUMNS('^(id|name)$') FROM people ORDER BY id
SELECT id FROM (SELECT * FROM people) ORDER BY id
SELECT count() FROM people JOIN people USING id
SELECT p.name, c.email AS mail FROM people AS p JOIN contacts AS c ON p.id = c.id
SELECT c.* FROM visits AS v JOIN contacts AS c USING id
SELECT email FROM contacts WHERE id IN (SELECT id FROM people)
SELECT name AS ssn, 'salary', 'cards' AS cards FROM people ORDER BY ssn
SELECT tag FROM people ARRAY JOIN tags AS tag WHERE id = 1
SELECT (SELECT max(id) FROM people) / (SELECT count(*) FROM people)
WITH cards AS (SELECT 5 AS id) SELECT cards.id, 5 IN cards AS found FROM cards
WITH people AS (SELECT 'mine' AS ssn) SELECT ssn FROM people
WITH p AS (SELECT id FROM people), [1, 2] AS wanted SELECT id FROM p WHERE id IN wanted ORDER BY id
WITH RECURSIVE t AS (SELECT 1 AS n UNION ALL SELECT n + 1 FROM t WHERE n < 3) SELECT sum(n) FROM t
SELECT 1 IN open_ids, 1 IN vault.open_ids
SELECT count() FROM visit_view
SELECT count() FROM visit_by_id(wanted = 1)
SELECT dictGet('contact_dict', 'name', 1) AS name
SELECT sum(number) FROM numbers(4) AS n, system.one
SELECT * FROM values('a UInt8', 1)
SELECT count() FROM people SETTINGS max_threads = 1 FORMAT JSON
DESCRIBE visits
DESCRIBE (SELECT name FROM people)
EXISTS TABLE visits
EXISTS TABLE nowhere
SHOW CREATE TABLE visits
SHOW COLUMNS FROM visits
SHOW TABLES LIKE 'visit%'
EXPLAIN ESTIMATE SELECT name FROM visits
SELECT count(), sum(id) FROM ((WITH people AS (SELECT toUInt64(7) AS id) SELECT id FROM people) UNION ALL (SELECT id FROM people))
SELECT count(), sum(id) FROM (((WITH people AS (SELECT toUInt64(7) AS id) SELECT id FROM people)) INTERSECT SELECT id FROM people)
SELECT count(), sum(id) FROM ((WITH people AS (SELECT toUInt64(7) AS id) SELECT id FROM people UNION ALL SELECT toUInt64(0) AS id) UNION ALL SELECT id FROM people)
SELECT count(), sum(id) FROM (SELECT toUInt64(0) AS id UNION ALL WITH people AS (SELECT toUInt64(7) AS id) SELECT id FROM people UNION ALL SELECT id FROM people)
SELECT count(), sum(id) FROM ((SELECT toUInt64(0) AS id UNION ALL WITH people AS (SELECT toUInt64(7) AS id) SELECT id FROM people) UNION ALL SELECT id FROM people)
(WITH mine AS (SELECT 1 AS n) SELECT n FROM mine) UNION ALL (SELECT n FROM mine) -- since 26.7
SELECT id, (SELECT [max(email)] FROM contacts) AS mail FROM people ORDER BY id
WITH (x, y) -> x * 2 + y AS twice_plus SELECT twice_plus(id, 1) FROM people ORDER BY id
WITH unused AS (SELECT name FROM cards) SELECT count() FROM visits
SELECT *, intDiv(100, (SELECT max(id) FROM people)) AS share FROM open_ids ORDER BY id
SELECT * FROM (SELECT id, doubled, place.city FROM purchases FINAL) ORDER BY id
SELECT id FROM people WHERE (id, name, 1) IN (SELECT id, name, 1 FROM contacts)
SELECT toString(tuple(COLUMNS('^(id|name)$'))) FROM (SELECT * FROM people) ORDER BY 1
WITH (SELECT groupArray(name) FROM people) AS _names SELECT id AS _id FROM people WHERE has(_names, name) ORDER BY _id
SELECT time_zone FROM system.time_zones WHERE time_zone = 'Europe/Oslo'
