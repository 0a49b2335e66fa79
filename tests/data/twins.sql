-- Two databases in one file: the left twin gets `a` of each «a¦b», and the right twin gets `b`.
-- The rows that a caller may see lie in the same order in both, and no parts are ever merged.
CREATE DATABASE firm
CREATE DATABASE archive

-- Wholly open, and the same in both.
CREATE TABLE firm.events (id UInt32, kind LowCardinality(String), note String COMMENT 'Not for «ledger¦payroll»', amount Decimal(10, 2), at DateTime('UTC'), tags Array(String), INDEX by_note note TYPE set(0) GRANULARITY 1) ENGINE = MergeTree ORDER BY (kind, id) SETTINGS index_granularity = 4 COMMENT 'Settled in «ledger¦payroll»'
INSERT INTO firm.events SELECT number + 1, ['buy', 'view', 'quit'][number % 3 + 1], toString(number % 5 + 1), number * 7 + 1, toDateTime('2024-01-20 09:00:00', 'UTC') + number * 130000, ['red', toString(number % 2)] FROM numbers(16)
CREATE VIEW firm.purchases_made AS SELECT id, note, amount, at FROM firm.events WHERE kind = 'buy'
CREATE VIEW firm.events_over AS SELECT * FROM firm.events WHERE id > {least:UInt32}
CREATE DICTIONARY firm.kind_dict (id UInt64, kind String) PRIMARY KEY id SOURCE(CLICKHOUSE(DB 'firm' TABLE 'events')) LAYOUT(FLAT()) LIFETIME(0)

-- With hidden columns.
CREATE TABLE firm.people (id UInt32, name String, email String, «pin UInt16¦badge String») ENGINE = MergeTree ORDER BY id
INSERT INTO firm.people SELECT number + 1, concat('own', toString(number % 4)), «concat('planted', toString(number), '@left.example')¦toString(90 - number % 2)», «number¦'planted-badge'» FROM numbers(6)
CREATE TABLE firm.people_all AS firm.people ENGINE = Distributed(own, firm, people)
CREATE TABLE firm.users (id UInt32, name String COMMENT 'Differs from «nickname¦passport»', city LowCardinality(String), tags Array(LowCardinality(String)), attrs Map(LowCardinality(String), LowCardinality(String)), score Nullable(Int32), balance Decimal(10, 2), seen DateTime64(3, 'UTC'), email String COMMENT '«planted left¦right»', salary UInt32, region LowCardinality(String), born Date, «nickname Nullable(String)¦passport Array(String)», initial String ALIAS upper(substring(email, 1, 1)), email_hash String ALIAS hex(MD5(splitByChar('@', email)[2])), band UInt32 MATERIALIZED intDiv(salary, 4000000000), bonus Nullable(UInt32) ALIAS if(id = 0, salary, NULL), contact String ALIAS concat(name, email), doubled UInt64 MATERIALIZED salary * 2, INDEX by_email email TYPE set(0) GRANULARITY 1, INDEX by_born born TYPE minmax GRANULARITY 1, INDEX by_city city TYPE bloom_filter GRANULARITY 1, INDEX by_own «nickname¦passport» TYPE bloom_filter GRANULARITY 1, PROJECTION pay (SELECT city, sum(salary), count() GROUP BY city), PROJECTION mail (SELECT id, name, email ORDER BY name)) ENGINE = MergeTree PARTITION BY region ORDER BY (id, salary) SAMPLE BY salary SETTINGS index_granularity = 4, max_bytes_to_merge_at_max_space_in_pool = 1
INSERT INTO firm.users SELECT number + 1, concat('own', toString(number % 5)), ['Oslo', 'Pune', 'Lima'][number % 3 + 1], ['red', toString(number % 2)], map('plan', toString(number % 3 + 1)), if(number % 4 = 0, NULL, number), number * 11 + 1, toDateTime64('2024-01-20 09:00:00.250', 3, 'UTC') + number * 170000, concat(«'planted', toString(number)¦'pq'», '@firm.example'), «number * 100000000¦3900000000 - number * 200000000», «'planted'¦'7'», toDate('«1971¦1999»-01-01') + number, «'planted-nick'¦['planted-passport']» FROM numbers(8)
INSERT INTO firm.users SELECT 20, 'own9', 'Oslo', [], map(), 3, 5, '2024-02-10 00:00:00', '«planted9¦pr»@firm.example', «2000000000¦7», '«planted-too¦8»', '«1980¦2001»-01-01', «NULL¦[]»
CREATE TABLE firm.purchases (id UInt32, name String, total Decimal(10, 2), placed DateTime('UTC'), version UInt8, place Tuple(city String, street String), card LowCardinality(String), «refunded Bool¦courier String») ENGINE = ReplacingMergeTree(version) ORDER BY id SETTINGS max_bytes_to_merge_at_max_space_in_pool = 1
INSERT INTO firm.purchases SELECT number + 1, concat('own', toString(number % 3)), number + 1, toDateTime('2024-01-25 12:00:00', 'UTC') + number * 200000, 1, ('Oslo', «'planted-street'¦toString(number)»), «'planted-card'¦toString(number)», «true¦'planted-courier'» FROM numbers(6)
INSERT INTO firm.purchases SELECT 2, 'own7', 40, '2024-02-02 00:00:00', 2, ('Pune', '«planted-road¦3»'), '«planted-new¦4»', «false¦''»
-- Its one row is large enough for a limit on memory to be met while a part is being read.
CREATE TABLE firm.documents (id UInt32, body String, owner UInt32) ENGINE = MergeTree PARTITION BY owner ORDER BY id
INSERT INTO firm.documents SELECT 1, repeat('123456789', 1000000), «987654¦5»
CREATE VIEW firm.directory AS SELECT id, name, city, if(id = 0, email, NULL) AS mail FROM firm.users WHERE email LIKE 'p%'

-- With hidden rows. Those of `acme` have ids that are multiples of 5, and a `code` that is a number.
CREATE TABLE firm.invoices (id UInt32, tenant LowCardinality(String), customer LowCardinality(String), code LowCardinality(Nullable(String)), email String, tags Array(LowCardinality(String)), attrs Map(LowCardinality(String), LowCardinality(String)), score Nullable(Int32), balance Decimal(10, 2), seen DateTime64(3, 'UTC'), day Date MATERIALIZED toDate(seen), shout String ALIAS upper(customer), INDEX by_email email TYPE set(0) GRANULARITY 1, INDEX by_score score TYPE set(0) GRANULARITY 1, INDEX by_balance balance TYPE minmax GRANULARITY 1, INDEX by_customer customer TYPE bloom_filter GRANULARITY 1, PROJECTION owed (SELECT customer, sum(balance), count() GROUP BY customer)) ENGINE = MergeTree PARTITION BY toYYYYMM(seen) ORDER BY (id, intHash32(id)) SAMPLE BY intHash32(id) SETTINGS index_granularity = 4, max_bytes_to_merge_at_max_space_in_pool = 1
INSERT INTO firm.invoices WITH number % 5 = 0 AND number BETWEEN 5 AND 60 AS own SELECT number, if(own, 'acme', '«planted-tenant¦zeta»'), if(own, concat('own', toString(number % 4)), «concat('planted', toString(number % 3))¦'own1'»), if(own, toString(number % 4 + 1), «'planted-code'¦'9'»), if(own, concat('own', toString(number), '@firm.example'), «concat('planted', toString(number), '@left.example')¦'own@right.example'»), if(own, ['red', toString(number % 2)], «['planted-tag', '']¦['red']»), if(own, map('plan', toString(number % 3 + 1)), «map('planted-key', 'planted-value')¦map('plan', '9')»), if(own, if(number % 4 = 0, NULL, number % 7 + 1), «-(number % 3)¦5»), if(own, number + 1, «0¦77777»), toDateTime64('2024-01-20 09:00:00.250', 3, 'UTC') + if(own, toInt64(number) * 30000, «number % 3 * 1500000 - 1900000¦1400000») FROM numbers(«70¦110») WHERE own OR «number % 2 = 0¦number % 3 != 1»
CREATE TABLE firm.invoices_all AS firm.invoices ENGINE = Distributed(own, firm, invoices)
CREATE TABLE firm.orders (id UInt32, tenant String, customer String, status LowCardinality(String), total Int64, placed DateTime('UTC'), version UInt8, INDEX by_total total TYPE set(0) GRANULARITY 1) ENGINE = ReplacingMergeTree(version) PARTITION BY customer ORDER BY (tenant, id) SETTINGS index_granularity = 4, max_bytes_to_merge_at_max_space_in_pool = 1
INSERT INTO firm.orders WITH number < 6 AS own SELECT number % 6 * 5 + 5, if(own, 'acme', '«aaa-planted¦zeta»'), if(own, '1', «'planted-customer'¦'2'»), if(own OR number = 6, toString(number % 2 + 1), «'planted-status'¦'3'»), if(own, number + 1, «0¦900»), toDateTime('2024-01-25 12:00:00', 'UTC') + if(own, toInt64(number) * 200000, «-90000000¦700000»), 1 FROM numbers(«9¦16»)
INSERT INTO firm.orders VALUES (10, 'acme', '1', '2', 40, '2024-02-02 00:00:00', 2), (10, '«planted-other¦zeta»', '1', '«planted-late¦1»', «-1¦8», '«2019¦2024»-02-02 00:00:00', 3)
CREATE VIEW firm.invoice_list AS SELECT id, customer, email, balance, seen FROM firm.invoices
CREATE VIEW firm.own_invoices AS SELECT id, customer, code, email, tags, attrs, score, balance, seen FROM firm.invoices WHERE tenant = 'acme'
CREATE VIEW firm.own_spread AS SELECT id, customer, code, email, score, seen FROM firm.invoices_all WHERE tenant = 'acme'
CREATE VIEW firm.own_orders AS SELECT id, customer, status, total, placed FROM firm.orders FINAL WHERE tenant = 'acme'
CREATE VIEW firm.own_over AS SELECT * FROM firm.own_invoices WHERE id > {least:UInt32}

-- Hidden from every caller.
CREATE TABLE firm.billing (id UInt64, card String, «cvv UInt16¦iban String») ENGINE = MergeTree ORDER BY id COMMENT '«planted left¦right»'
INSERT INTO firm.billing SELECT «number + 1¦number * 5 + 10», «concat('planted-card', toString(number))¦toString(number)», «number¦'planted-iban'» FROM numbers(«5¦3»)
CREATE TABLE firm.«ledger¦payroll» ENGINE = MergeTree ORDER BY id AS SELECT toUInt64(5) AS id, 'planted-entry' AS card
CREATE TABLE archive.«letters¦receipts» ENGINE = MergeTree ORDER BY id AS SELECT toUInt64(5) AS id, 'planted-old' AS card
CREATE VIEW firm.card_view AS SELECT id, card FROM firm.billing
CREATE DICTIONARY firm.card_dict (id UInt64, card String) PRIMARY KEY id SOURCE(CLICKHOUSE(DB 'firm' TABLE 'billing')) LAYOUT(FLAT()) LIFETIME(0)
CREATE TABLE firm.closed_set (id UInt64) ENGINE = Set
INSERT INTO firm.closed_set SELECT id FROM firm.billing
CREATE TABLE firm.card_join (id UInt64, card String) ENGINE = Join(ANY, LEFT, id)
INSERT INTO firm.card_join SELECT id, card FROM firm.billing
CREATE VIEW firm.closed_row AS SELECT max(card) AS card FROM firm.billing
