CREATE TABLE shop.sales_local (id UInt32, at DateTime, region String, total Float64, card String) ENGINE = ReplicatedReplacingMergeTree('/sales/{shard}', '{replica}') ORDER BY id
CREATE TABLE parts.hits (id UInt32, kind UInt8, pin String) ENGINE = ReplicatedMergeTree('/hits/{shard}', '{replica}') ORDER BY id
CREATE TABLE shop.regions (region String) ENGINE = ReplicatedMergeTree('/regions', '{replica}') ORDER BY region
CREATE VIEW shop.sales_view AS SELECT * FROM shop.sales_local
CREATE TABLE shop.sales_merge AS shop.sales_local ENGINE = Merge(shop, '^sales_local$')
CREATE VIEW parts.slow AS SELECT number FROM numbers(6000) WHERE NOT sleepEachRow(0.1) SETTINGS max_block_size = 1
SYSTEM STOP MERGES shop.sales_local

CREATE TABLE shop.sales (id UInt32, at DateTime, region String, total Float64, card String) ENGINE = Distributed(two, shop, sales_local, id)
CREATE TABLE shop.sales_again AS shop.sales ENGINE = Distributed(two, shop, sales_local)
CREATE TABLE shop.sales_by_view AS shop.sales ENGINE = Distributed(two, shop, sales_view)
CREATE TABLE shop.hits (id UInt32, kind UInt8, pin String) ENGINE = Distributed(two, parts, hits)
CREATE TABLE shop.slow (number UInt64) ENGINE = Distributed(two, parts, slow)
