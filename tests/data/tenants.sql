CREATE DATABASE shop
CREATE TABLE shop.orders (tenant String, id UInt64, at DateTime, kind String, total UInt64) ENGINE = MergeTree PARTITION BY toYYYYMM(at) ORDER BY id
INSERT INTO shop.orders SELECT 'acme', number, toDateTime('2026-03-01') + number * 10, 'anvil', number % 100 FROM numbers(40000)
INSERT INTO shop.orders SELECT 'zeta', 40000 + number, toDateTime('2026-03-11') + number * 10, 'PLANTED', number % 100 FROM numbers(83400)
INSERT INTO shop.orders VALUES ('42', 900000, '2019-01-01', 'digits', 1), ('o\'b\\ &+%20\né', 900001, '2019-01-01', 'awkward', 1)
OPTIMIZE TABLE shop.orders FINAL
CREATE TABLE shop.latest (tenant String, id UInt64, note String) ENGINE = ReplacingMergeTree ORDER BY id
INSERT INTO shop.latest VALUES ('zeta', 1, 'PLANTED'), ('acme', 2, '7')
CREATE TABLE shop.countries (name String) ENGINE = MergeTree ORDER BY name
INSERT INTO shop.countries VALUES ('Peru')
CREATE VIEW shop.recent AS SELECT * FROM shop.orders
CREATE VIEW shop.as_owner DEFINER = default SQL SECURITY DEFINER AS SELECT * FROM shop.orders
CREATE TABLE shop.buffered AS shop.orders ENGINE = Buffer(shop, orders, 1, 1, 1, 1, 1, 1, 1)
CREATE TABLE shop.merged AS shop.orders ENGINE = Merge(shop, '^orders$')
CREATE MATERIALIZED VIEW shop.feed TO shop.orders AS SELECT name AS tenant FROM shop.countries
CREATE DICTIONARY shop.kinds (id UInt64, kind String) PRIMARY KEY id SOURCE(CLICKHOUSE(DB 'shop' TABLE 'orders')) LAYOUT(HASHED()) LIFETIME(0)
CREATE VIEW shop.sleepy AS SELECT number FROM numbers(6000) WHERE NOT sleepEachRow(0.1) SETTINGS max_block_size = 1
CREATE TABLE shop.by_id (id UInt64, kind String) ENGINE = Join(ANY, LEFT, id)
CREATE TABLE shop.ids (id UInt64) ENGINE = Set
CREATE DATABASE views
CREATE VIEW views.total AS SELECT count() FROM shop.orders SETTINGS max_threads = 1
CREATE VIEW views.named AS SELECT * FROM shop.countries WHERE name = {name:String}
CREATE VIEW views.owned DEFINER = default SQL SECURITY DEFINER AS SELECT * FROM shop.orders WHERE id = {id:UInt64}
CREATE VIEW views.unknown AS SELECT * FROM merge(shop, '^orders$') WHERE id = {id:UInt64}
