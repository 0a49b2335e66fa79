CREATE DATABASE shop
CREATE DATABASE archive
CREATE TABLE shop.billing (id UInt64, card String) ENGINE = MergeTree ORDER BY id
CREATE TABLE shop.plan (id UInt64) ENGINE = MergeTree ORDER BY id
CREATE TABLE shop.plans (id UInt64, name String) ENGINE = MergeTree ORDER BY id
CREATE TABLE shop.plan_copies AS shop.plans
CREATE MATERIALIZED VIEW shop.to_plan_copies TO shop.plan_copies AS SELECT id, name FROM shop.plans
CREATE TABLE shop.daily AS shop.billing
CREATE TABLE shop.monthly AS shop.billing
CREATE MATERIALIZED VIEW shop.to_daily TO shop.daily AS SELECT id, card FROM shop.billing
CREATE MATERIALIZED VIEW shop.to_monthly TO shop.monthly AS SELECT id, card FROM shop.daily
CREATE VIEW shop.over_daily AS SELECT * FROM shop.daily
CREATE TABLE archive.cards AS shop.billing
CREATE TABLE shop.from_archive AS shop.billing
CREATE MATERIALIZED VIEW archive.to_cards TO archive.cards AS SELECT id, card FROM shop.billing
CREATE MATERIALIZED VIEW archive.to_shop TO shop.from_archive AS SELECT id, card FROM archive.cards
CREATE TABLE shop.flushed AS shop.billing
CREATE TABLE shop.buffer AS shop.billing ENGINE = Buffer(shop, flushed, 1, 1, 1, 1, 1, 1, 1)
CREATE MATERIALIZED VIEW shop.to_buffer TO shop.buffer AS SELECT id, card FROM shop.billing
INSERT INTO shop.billing VALUES (1, 'PLANTED')
CREATE DICTIONARY shop.card_names (id UInt64, card String) PRIMARY KEY id SOURCE(CLICKHOUSE(DB 'shop' TABLE 'billing')) LAYOUT(FLAT()) LIFETIME(0)
CREATE TABLE shop.enriched AS shop.billing
CREATE MATERIALIZED VIEW shop.to_enriched TO shop.enriched AS SELECT id, dictGet('shop.card_names', 'card', id) AS card FROM shop.plans
INSERT INTO shop.plans VALUES (1, 'free')
CREATE DICTIONARY shop.plan_names (id UInt64, name String) PRIMARY KEY id SOURCE(CLICKHOUSE(DB 'shop' TABLE 'plans')) LAYOUT(FLAT()) LIFETIME(0)
CREATE TABLE shop.card_join (id UInt64, card String) ENGINE = Join(ANY, LEFT, id)
INSERT INTO shop.card_join VALUES (1, 'PLANTED')
CREATE TABLE shop.card_ids (id UInt64) ENGINE = Set
CREATE FUNCTION card_of AS id -> dictGet('shop.card_names', 'card', id)
CREATE TABLE shop.orders (id UInt64, doubled UInt64 ALIAS id * 2, plan String ALIAS dictGet('shop.plan_names', 'name', id), by_alias String ALIAS dictGet('shop.card_names', 'card', id), by_default String DEFAULT card_of(id), stored String MATERIALIZED dictGetString('shop.card_names', 'card', id), by_join String ALIAS joinGet('shop.card_join', 'card', id), is_billed UInt8 ALIAS id IN shop.card_ids, shouted String ALIAS upper(by_alias)) ENGINE = MergeTree ORDER BY id
CREATE TABLE shop.order_merge (id UInt64, by_alias String, by_default String, stored String, by_join String, is_billed UInt8, shouted String) ENGINE = Merge(shop, '^orders$')
CREATE VIEW shop.order_ids AS SELECT id FROM shop.orders
CREATE VIEW shop.order_cards AS SELECT by_alias AS card FROM shop.orders
CREATE TABLE shop.order_copies AS shop.billing
CREATE MATERIALIZED VIEW shop.to_order_copies TO shop.order_copies AS SELECT id, by_default AS card FROM shop.orders
INSERT INTO shop.orders (id) VALUES (1)
