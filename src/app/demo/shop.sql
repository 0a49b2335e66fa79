-- A shop's last 90 days. Values come from hashes of the row number, so every run has the same
-- shape: growth, quieter weekends, an evening peak, and a few users who do most of the buying.
CREATE DATABASE shop;
USE shop;
CREATE FUNCTION chance AS (n, salt) -> cityHash64(n, salt) % 1000000 / 1000000;
CREATE FUNCTION pick AS (choices, n, salt) -> choices[1 + toUInt32(pow(chance(n, salt), 2) * length(choices))];
CREATE FUNCTION dayOf AS n -> today() - 90 + toUInt32(91 * pow(chance(n, 'day'), 0.85));
CREATE FUNCTION moment AS n -> toDateTime(dayOf(n) - if(toDayOfWeek(dayOf(n)) > 5 AND chance(n, 'rest') < 0.25, 1 + cityHash64(n) % 5, 0), 'UTC')
    + toUInt32(86400 * (chance(n, 'h1') + chance(n, 'h2')) / 2 + 18000) % 86400;
CREATE FUNCTION someone AS n -> 1 + toUInt32(50000 * pow(chance(n, 'user'), 2));
CREATE FUNCTION countryOf AS id -> pick(['US', 'DE', 'GB', 'FR', 'JP', 'BR', 'IN', 'CA', 'AU', 'NZ'], toUInt64(id), 'country');

CREATE TABLE users (
    id UInt32,
    name String COMMENT 'display name',
    email String COMMENT 'login address',
    country LowCardinality(String) COMMENT 'ISO 3166 code',
    plan Enum8('free' = 1, 'plus' = 2, 'business' = 3) DEFAULT 'free' COMMENT 'membership level',
    signed_up Date
) ENGINE = MergeTree ORDER BY id COMMENT 'one row per customer';
INSERT INTO users SELECT number + 1 AS id, concat('Customer ', id), concat('customer', id, '@example.com'), countryOf(id),
    pick(['free', 'free', 'plus', 'business'], id, 'plan'), today() - 95 - cityHash64(id) % 900
FROM numbers(50000);

CREATE TABLE events (
    ts DateTime('UTC') COMMENT 'when it happened',
    user_id UInt32,
    kind LowCardinality(String) COMMENT 'what the user did: view, search, cart, checkout or purchase',
    category LowCardinality(String) COMMENT 'product category',
    device LowCardinality(String),
    country LowCardinality(String) COMMENT 'ISO 3166 code',
    amount Nullable(Decimal(10, 2)) COMMENT 'basket value in USD, from the cart onwards'
) ENGINE = MergeTree PARTITION BY toYYYYMM(ts) ORDER BY (kind, ts) COMMENT 'one row per user action';
INSERT INTO events SELECT moment(number) AS ts, someone(number) AS user_id,
    pick(['view', 'view', 'view', 'search', 'search', 'cart', 'cart', 'checkout', 'purchase'], number, 'kind') AS kind,
    pick(['kitchen', 'garden', 'books', 'toys', 'audio', 'outdoor'], number, 'category'),
    pick(['mobile', 'desktop', 'tablet'], number, 'device'), countryOf(user_id),
    if(kind IN ('view', 'search'), NULL, round(5 + 240 * pow(chance(number, 'amount'), 3), 2))
FROM numbers(1000000) WHERE ts <= now();

CREATE TABLE pageviews (
    ts DateTime('UTC'),
    user_id UInt32,
    path LowCardinality(String) COMMENT 'page address',
    referrer LowCardinality(String) COMMENT 'traffic source',
    status UInt16 COMMENT 'HTTP status',
    latency_ms UInt32 COMMENT 'page load time in milliseconds'
) ENGINE = MergeTree PARTITION BY toYYYYMM(ts) ORDER BY (path, ts) COMMENT 'one row per page load';
INSERT INTO pageviews SELECT moment(number + 2000000) AS ts, someone(number),
    pick(['/', '/product', '/search', '/cart', '/checkout', '/account', '/help'], number, 'path') AS path,
    pick(['direct', 'search', 'social', 'newsletter', 'ads'], number, 'referrer'),
    multiIf(chance(number, 'status') < 0.004, 500, chance(number, 'status') < 0.02, 404, 200),
    toUInt32((60 - 110 * log(1 - chance(number, 'latency'))) * if(path = '/search', 2.2, 1))
FROM numbers(400000) WHERE ts <= now();

-- Merges are stopped, so that the old versions of changed orders stay, as they do in a live table.
CREATE TABLE orders (
    id UInt32,
    user_id UInt32,
    placed DateTime('UTC'),
    channel LowCardinality(String) COMMENT 'where the order was made',
    status LowCardinality(String) COMMENT 'paid, shipped or refunded',
    total Decimal(10, 2) COMMENT 'gross revenue in USD',
    version UInt8 COMMENT 'rises each time the order changes'
) ENGINE = ReplacingMergeTree(version) PARTITION BY toYYYYMM(placed) ORDER BY id COMMENT 'one row per order, once merged';
SYSTEM STOP MERGES orders;
INSERT INTO orders SELECT number + 1, someone(number), moment(number + 3000000) AS placed,
    pick(['web', 'app', 'app', 'marketplace'], number, 'channel'), 'paid', round(8 + 260 * pow(chance(number, 'total'), 3), 2), 1
FROM numbers(58000) WHERE placed <= now();
INSERT INTO orders SELECT id, user_id, placed, channel, if(id % 7 = 0, 'refunded', 'shipped'), total, 2
FROM orders WHERE chance(id, 'changed') < 0.11;

-- Nothing declares that a shipment's `courier` is a courier's `code`.
CREATE TABLE couriers (code String, name String) ENGINE = MergeTree ORDER BY code;
INSERT INTO couriers VALUES ('SP', 'Swiftpost Express'), ('NL', 'Northline Freight'), ('PH', 'Parcel Hop'), ('CV', 'Cargo Velo');
CREATE TABLE shipments (
    order_id UInt32,
    courier LowCardinality(String),
    sent DateTime('UTC'),
    dlvry_delay Int16 COMMENT 'hours after the promised time'
) ENGINE = MergeTree ORDER BY (sent, order_id) COMMENT 'one row per parcel';
INSERT INTO shipments SELECT id, pick(['SP', 'NL', 'PH', 'CV'], id, 'courier') AS courier, placed,
    toInt16(40 * pow(chance(id, 'delay'), 3) * if(courier = 'NL', 2, 1)) - 6
FROM orders FINAL WHERE status != 'refunded';

CREATE TABLE billing (
    invoice_id UInt32,
    user_id UInt32,
    issued Date,
    fee Decimal(10, 2) COMMENT 'monthly membership fee in USD',
    card_last4 FixedString(4) COMMENT 'end of the payment card number',
    paid Bool
) ENGINE = MergeTree ORDER BY (issued, invoice_id) COMMENT 'membership invoices';
INSERT INTO billing SELECT id * 3 + month, id, today() - month * 30 - id % 30, if(plan = 'plus', 9, 49),
    leftPad(toString(cityHash64(id, 'card') % 10000), 4, '0'), chance(id, month) < 0.97
FROM users ARRAY JOIN [0, 1, 2] AS month WHERE plan != 'free';

-- Two days of spans, laid out as OpenTelemetry's exporter does. The incident: for the last three
-- hours, the payment service has been slow and failing in one region.
CREATE TABLE traces (
    Timestamp DateTime64(9, 'UTC'),
    TraceId String,
    ServiceName LowCardinality(String),
    SpanName LowCardinality(String),
    Duration UInt64 COMMENT 'in nanoseconds',
    StatusCode LowCardinality(String) COMMENT 'Ok or Error',
    ResourceAttributes Map(LowCardinality(String), String),
    SpanAttributes Map(LowCardinality(String), String)
) ENGINE = MergeTree ORDER BY (ServiceName, Timestamp) COMMENT 'one row per OpenTelemetry span';
INSERT INTO traces SELECT at, lower(hex(sipHash128(number))), service, concat(method, ' /', service),
    toUInt64(1e6 * (8 - 40 * log(1 - chance(number, 'duration'))) * if(service = 'search', 2, 1) * if(is_hit, 6, 1)),
    if(chance(number, 'error') < if(is_hit, 0.3, 0.01), 'Error', 'Ok'),
    map('cloud.region', region, 'host.name', concat('node-', toString(1 + cityHash64(number, 'host') % 6))),
    map('http.request.method', method, 'client.platform', pick(['web', 'ios', 'android'], number, 'platform'))
FROM (
    SELECT number, now64(3) - toIntervalMillisecond(number * 2160) AS at,
        pick(['frontend', 'catalogue', 'payment', 'search', 'cart', 'shipping'], number, 'service') AS service,
        pick(['us-east-1', 'eu-west-1', 'ap-south-1'], number, 'region') AS region,
        pick(['GET', 'POST'], number, 'method') AS method,
        service = 'payment' AND region = 'eu-west-1' AND at > now() - INTERVAL 3 HOUR AS is_hit
    FROM numbers(80000)
);

-- A line for every second span, and for each one that failed. In the incident, most failures have a
-- line that was never seen before, and slow calls wait for a connection more often.
CREATE TABLE logs (
    Timestamp DateTime64(9, 'UTC'),
    TraceId String,
    SeverityText LowCardinality(String) COMMENT 'INFO, WARN or ERROR',
    ServiceName LowCardinality(String),
    Body String COMMENT 'the log line',
    ResourceAttributes Map(LowCardinality(String), String),
    LogAttributes Map(LowCardinality(String), String)
) ENGINE = MergeTree ORDER BY (ServiceName, Timestamp) COMMENT 'one row per OpenTelemetry log record';
INSERT INTO logs SELECT Timestamp, TraceId, multiIf(has_failed, 'ERROR', has_waited, 'WARN', 'INFO'), ServiceName,
    multiIf(
        has_failed AND is_hit AND chance(n, 'cause') < 0.95,
            concat('Charge failed for order ', id, ': connection pool of card-gateway is exhausted (5 of 5 in use) after config change pool_size=5'),
        has_failed, concat(pick(['Upstream timed out after ', 'Client closed the connection after '], n, 'fault'), ms, ' ms'),
        has_waited, concat('Waited ', ms, ' ms for a connection'),
        ServiceName = 'payment', concat('Charged order ', id, ' in ', ms, ' ms'),
        ServiceName = 'search', concat('Query returned ', n % 200, ' results in ', ms, ' ms'),
        ServiceName = 'cart', concat('Added item ', n % 900, ' to cart ', left(TraceId, 8)),
        ServiceName = 'shipping', concat('Quoted ', 2 + n % 3, ' couriers for order ', id),
        ServiceName = 'catalogue', concat('Cache ', pick(['hit', 'hit', 'miss'], n, 'cache'), ' for product ', n % 900),
        concat('Served /product/', n % 900, ' to 10.0.', n % 250, '.', id % 250, ' in ', ms, ' ms')),
    ResourceAttributes, map('client.platform', SpanAttributes['client.platform'])
FROM (
    SELECT *, cityHash64(TraceId) AS n, 1 + n % 58000 AS id, intDiv(Duration, 1000000) AS ms, StatusCode = 'Error' AS has_failed,
        ServiceName = 'payment' AND ResourceAttributes['cloud.region'] = 'eu-west-1' AND Timestamp > now() - INTERVAL 3 HOUR AS is_hit,
        ms > 200 AS has_waited
    FROM traces WHERE has_failed OR has_waited OR chance(n, 'logged') < 0.5
);

DROP FUNCTION countryOf;
DROP FUNCTION someone;
DROP FUNCTION moment;
DROP FUNCTION dayOf;
DROP FUNCTION pick;
DROP FUNCTION chance;
