SELECT name FROM cards
SELECT name FROM vault . /* x */ "ca\x72ds"
SELECT name FROM 'cards'
SELECT name FROM {t:Identifier}
FROM cards SELECT name
SELECT 1 FROM visits, cards
SELECT 1 FROM visits AS v LEFT JOIN cards AS c ON v.id = c.id
SELECT 1 FROM (visits JOIN cards USING id) -- since 26.7
SELECT (SELECT name FROM cards)
SELECT toUInt8((SELECT name FROM cards))
SELECT 1 FROM visits WHERE EXISTS (SELECT 1 FROM cards)
SELECT 1 FROM numbers(assumeNotNull((SELECT count() FROM cards)))
SELECT name FROM visits UNION ALL SELECT name FROM cards
SELECT * FROM view(SELECT name FROM cards)
WITH cards AS (SELECT name FROM cards) SELECT name FROM cards
WITH cards AS (SELECT 1) SELECT name FROM vault.cards
SELECT name FROM (WITH cards AS (SELECT 1) SELECT 1 FROM cards) AS a, cards
SELECT 3 IN closed_ids
SELECT 3 GLOBAL NOT IN (vault.closed_ids)
SELECT in(3, closed_ids)
SELECT 3 IN closed_set
SELECT nullIn(3, `closed_ids`)
WITH closed_ids AS ids SELECT 3 IN ids -- since 25.8
SELECT name FROM card_view
SELECT name FROM mail_view
SELECT name FROM deep_view
SELECT name FROM dict_view
SELECT name FROM card_by_id(wanted = 1)
SELECT name FROM card_copy
SELECT name FROM merge_view
SELECT name FROM set_view
SELECT name FROM card_feed
SELECT name FROM card_merge
SELECT name FROM card_buffer
SELECT name FROM card_lookup
SELECT name FROM card_dict
SELECT name FROM dictionary('card_dict')
SELECT name FROM merge('vault', '^cards$')
SELECT * FROM mergeTreeIndex('vault', 'people')
SELECT dictGet('card_dict', 'name', 1)
SELECT dictGet(vault.card_dict, 'name', 1)
SELECT dictGetString(concat('card', '_dict'), 'name', 1)
SELECT dictGet({d:String}, 'name', 1)
SELECT joinGet('card_join', 'name', toUInt64(1))
SELECT first_card()
SELECT hasColumnInTable('vault', 'people', 'ssn')
SELECT name FROM system.tables
SELECT column_name FROM INFORMATION_SCHEMA.COLUMNS
SELECT * FROM (EXPLAIN SELECT name FROM cards)
SELECT 1 AS `a⏎  TableIdentifier x`, name FROM cards
SELECT ssn FROM people
SELECT {c:Identifier} FROM people
SELECT vault.people.`s\x73n` FROM vault.people
SELECT * FROM people
SELECT p.* FROM people AS p
SELECT COLUMNS('') FROM people
SELECT * APPLY toString FROM people
SELECT toString(tuple(*)) FROM people
SELECT * FROM view(SELECT ssn FROM people)
SELECT domain FROM people
SELECT home.city FROM people
SELECT id FROM people WHERE ssn LIKE 'P%'
SELECT id FROM people PREWHERE salary > 0
SELECT id FROM people ORDER BY salary
SELECT count() FROM people GROUP BY salary
SELECT sum(id) OVER (ORDER BY salary) FROM people
SELECT people.id FROM people JOIN contacts USING email
SELECT id FROM (SELECT id, lower(ssn) FROM people)
SELECT toUInt8((SELECT any(ssn) FROM people))
SELECT toUInt8((SELECT any(toString(tuple(*))) FROM people))
SELECT (1, '', [''], '', '', 1, ('', '')) IN people
DESCRIBE people
DESCRIBE cards
DESCRIBE (SELECT * FROM people)
DESCRIBE (SELECT toUInt8((SELECT name FROM cards)))
EXISTS cards
SHOW CREATE TABLE people
SHOW CREATE cards
SHOW COLUMNS FROM people
SHOW INDEX FROM people
SHOW PROCESSLIST
SHOW DICTIONARIES
SHOW TABLES WHERE name IN (SELECT name FROM vault.cards)
EXPLAIN SELECT name FROM cards
EXPLAIN QUERY TREE SELECT * FROM people
SELECT 'b' UNION ALL WITH cards AS (SELECT 'a' AS name) SELECT name FROM cards UNION ALL SELECT name FROM cards
(WITH cards AS (SELECT 'a' AS name) SELECT name FROM cards UNION ALL SELECT 'b') UNION ALL SELECT name FROM cards
SELECT id FROM (SELECT id, (SELECT max(name) FROM (SELECT name FROM people ORDER BY ssn)) AS unused FROM contacts)
WITH p AS (SELECT name, home FROM people) SELECT id FROM (SELECT id, (SELECT max(name) FROM (SELECT name FROM p ORDER BY home.city)) AS unused FROM contacts)
SELECT (SELECT [max(name)] FROM (SELECT name FROM people ORDER BY ssn))
SELECT 1 WHERE EXISTS (SELECT (SELECT max(name) FROM (SELECT name FROM people ORDER BY ssn)))
SELECT first_card(), (WITH x -> x AS first_card SELECT 1)
SELECT * APPLY (x -> notIn(x, COLUMNS('none'), closed_ids)) FROM numbers(4)
SELECT * APPLY isNull FROM (SELECT * FROM people)
SELECT toTypeName(tuple(*)) FROM (SELECT * FROM people)
SELECT (SELECT max(_part) FROM purchases), 1 AS _other
