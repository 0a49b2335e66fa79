"""Two periods of a model-written shop's telemetry, in the OpenTelemetry exporter's tables.

The columns and sort keys are the ClickHouse exporter's, less its codecs and skip indexes. The last
digit of a row's nanoseconds says which planted cause it belongs to, so no dimension gives it away.
"""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import accumulate
from random import Random

MAP = "Map(LowCardinality(String), String)"
LOW = "LowCardinality(String)"
MATERIALIZED = {
    f"__otel_materialized_{key}": key
    for key in (
        *(f"k8s.{of}.name" for of in ("cluster", "container", "deployment", "namespace", "node")),
        *("k8s.pod.name", "k8s.pod.uid", "deployment.environment.name"),
    )
}
TABLES = {
    "otel_traces": f"""(
        Timestamp DateTime64(9), TraceId String, SpanId String, ParentSpanId String,
        TraceState String, SpanName {LOW}, SpanKind {LOW}, ServiceName {LOW},
        ResourceAttributes {MAP}, ScopeName String, ScopeVersion String, SpanAttributes {MAP},
        Duration UInt64, StatusCode {LOW}, StatusMessage String,
        Events Nested (Timestamp DateTime64(9), Name {LOW}, Attributes {MAP}),
        Links Nested (TraceId String, SpanId String, TraceState String, Attributes {MAP})
    ) ENGINE = MergeTree PARTITION BY toDate(Timestamp)
    ORDER BY (ServiceName, SpanName, toDateTime(Timestamp))""",
    "otel_logs": f"""(
        Timestamp DateTime64(9), TraceId String, SpanId String, TraceFlags UInt8,
        SeverityText {LOW}, SeverityNumber UInt8, ServiceName {LOW}, Body String,
        ResourceSchemaUrl {LOW}, ResourceAttributes {MAP}, ScopeSchemaUrl {LOW}, ScopeName String,
        ScopeVersion {LOW}, ScopeAttributes {MAP}, LogAttributes {MAP}, EventName String,"""
    + ", ".join(
        f"`{c}` {LOW} MATERIALIZED ResourceAttributes['{k}']" for c, k in MATERIALIZED.items()
    )
    + """) ENGINE = MergeTree PARTITION BY toDate(Timestamp)
    ORDER BY (toStartOfFiveMinutes(Timestamp), ServiceName, Timestamp)""",
}
CAUSE = "toUnixTimestamp64Nano(Timestamp) % 10"

# Each service's share of the traffic, pods, namespace and language.
SERVICES = {
    "frontend": (24.0, 8, "edge", "nodejs"),
    "gateway": (18.0, 6, "edge", "go"),
    "catalog": (14.0, 6, "shop", "java"),
    "cart": (10.0, 5, "shop", "dotnet"),
    "checkout": (9.0, 6, "orders", "go"),
    "search": (8.0, 4, "shop", "java"),
    "auth": (6.0, 3, "identity", "go"),
    "payment": (4.0, 3, "orders", "java"),
    "shipping": (3.0, 2, "orders", "rust"),
    "recommendation": (2.5, 2, "ml", "python"),
    "email": (1.0, 1, "messaging", "ruby"),
    "fraud": (0.5, 1, "ml", "python"),
}
NAMES = list(SERVICES)


@dataclass(frozen=True)
class Metric:
    table: str
    expression: str
    only_errors: bool = False


ERROR_RATE = Metric("otel_traces", "countIf(StatusCode = 'Error') / count()")
P95 = Metric("otel_traces", "p95(Duration)")
MEAN = Metric("otel_traces", "avg(Duration)")
SPANS = Metric("otel_traces", "count")
LINES = Metric("otel_logs", "count")
ERROR_LINES = Metric("otel_logs", "count", only_errors=True)
ERROR_LINE_RATE = Metric("otel_logs", "countIf(SeverityText = 'ERROR') / count()")


@dataclass(frozen=True)
class Cause:
    """`rows` is a condition on the fields. `before` and `after` are the shares of them kept."""

    rows: str
    errors: float = 0
    slower: float = 1
    before: float = 1
    after: float = 1


@dataclass(frozen=True)
class Case:
    """Healthy if it has no causes. `fields` replaces or adds to those of `fields()`."""

    metric: Metric
    causes: tuple[Cause, ...] = ()
    fields: dict[str, str] = field(default_factory=dict)
    resource: dict[str, str] = field(default_factory=dict)
    attributes: dict[str, str] = field(default_factory=dict)
    rollouts: tuple[str, ...] = ()
    steady: tuple[str, ...] = ()
    growth: float = 1


def uniform(name: str) -> str:
    return f"((cityHash64(n, '{name}') % 1000000 + 0.5) / 1000000)"


def pick(name: str, weights: dict[str, float]) -> str:
    edges = [round(edge / sum(weights.values()), 6) for edge in accumulate(weights.values())]
    steps = ", ".join(f"{uniform(name)} < {e}, '{v}'" for v, e in zip(weights, edges, strict=True))
    return f"multiIf({steps}, '')"


def sparse(name: str, share: float, *values: str) -> str:
    value = f"{list(values)}[1 + cityHash64(n, '{name} value') % {len(values)}]"
    return f"if({uniform(name)} < {share}, {value}, '')"


def of_service(position: int) -> str:
    return f"{[each[position] for each in SERVICES.values()]}[indexOf({NAMES}, service)]"


def fields(random: Random, case: Case) -> list[dict[str, str]]:
    """Each layer may use those before it. `now` is the period, and `t` how far into it a row is."""
    traffic = {name: each[0] * random.uniform(0.85, 1.15) for name, each in SERVICES.items()}
    others = [name for name in NAMES if name not in case.steady]
    rollouts = ["", *case.rollouts, *random.sample(others, min(random.randint(0, 2), len(others)))]
    salt = random.randrange(10**6)
    mobile = "platform IN ('ios', 'android')"
    layers = [
        {
            "now": f"{uniform('now')} < {case.growth / (1 + case.growth)}",
            "t": f"{uniform('t')} + 0.08 * sin(2 * pi() * {uniform('t')})",
            "service": pick("service", traffic),
            "call": pick("call", {"http": 58, "db": 20, "peer": 14, "queue": 5, "job": 3}),
            "action": pick("action", {"list": 42, "get": 30, "update": 16, "create": 9, "drop": 3}),
            "device": pick("device", {"web": 45, "ios": 30, "android": 25}),
            "release": pick("release", {"5.2.0": 45, "5.1.3": 35, "5.0.9": 15, "4.8.1": 5}),
            "customer": f"concat('acct-', toString(toUInt32(pow({uniform('customer')}, 3) * 150)))",
        },
        {
            "slot": f"toUInt8(pow({uniform('slot')}, 1.15) * {of_service(1)})",
            "language": of_service(3),
            "route": "if(call = 'http', concat('/api/', service, '/', action), '')",
            "platform": "if(call = 'http', device, '')",
            "tenant": "if(call IN ('http', 'queue'), customer, '')",
            "peer": "if(call = 'peer', "
            + pick("peer", {"ledger": 35, "geo": 25, "tax": 20, "media": 15, "sms": 5})
            + ", '')",
            "db": "if(call = 'db', " + pick("db", {"postgresql": 6, "redis": 4}) + ", '')",
            "topic": "if(call = 'queue', "
            + pick("topic", {"orders": 5, "stock": 3, "audit": 2})
            + ", '')",
            "flag": sparse("flag", 0.09, "quick-pay", "new-ranking", "lazy-images"),
        },
        {
            "rolled": f"now AND service IN {rollouts} AND t > 0.05 + slot * 0.04",
            "app": f"if({mobile}, release, '')",
            "collection": "if(db = 'postgresql', "
            + pick("collection", {"items": 4, "users": 3, "orders": 2, "coupons": 1})
            + ", '')",
            "statement": "multiIf(db = '', '', db = 'redis', if(action = 'get', 'GET', 'SET'), "
            "action IN ('list', 'get'), 'SELECT', action = 'create', 'INSERT', 'UPDATE')",
        },
        {
            "version": "concat('1.', toString(cityHash64(service) % 30 + rolled), '.0')",
            "node": f"cityHash64(service, slot, rolled, {salt}) % 12",
            "pod": "concat(service, '-', lower(hex(toUInt32(cityHash64(service, rolled)))), '-', "
            "lower(hex(toUInt16(cityHash64(service, slot, rolled)))))",
        },
    ]
    known = {name for layer in layers for name in layer}
    layers[1] |= {name: sql for name, sql in case.fields.items() if name not in known}
    return [{name: case.fields.get(name, sql) for name, sql in each.items()} for each in layers]


def as_map(entries: dict[str, str]) -> str:
    pairs = ", ".join(f"'{key}', {value}" for key, value in entries.items())
    return f"mapFilter((k, v) -> v != '', map({pairs}))"


def resource(case: Case) -> str:
    host = "concat('ip-10-0-', toString(node % 3), '-', toString(20 + node))"
    entries = {
        "service.name": "service",
        "service.version": "version",
        "service.instance.id": "hex(cityHash64(pod))",
        "deployment.environment.name": "'production'",
        "k8s.namespace.name": of_service(2),
        "k8s.deployment.name": "service",
        "k8s.pod.name": "pod",
        "k8s.node.name": f"concat({host}, '.internal')",
        "host.name": host,
        "host.arch": "if(node % 4 = 0, 'arm64', 'amd64')",
        "cloud.availability_zone": "['eu-west-1a', 'eu-west-1b', 'eu-west-1c'][1 + node % 3]",
        "telemetry.sdk.language": "language",
        "process.runtime.version": "if(language = 'java', '21.0.4', '')",
    }
    return as_map(entries | case.resource)


def attributes(random: Random, case: Case) -> str:
    entries = {
        "http.route": "route",
        "http.request.method": "multiIf(route = '', '', action IN ('list', 'get'), 'GET', 'POST')",
        "http.response.status_code": "multiIf(call NOT IN ('http', 'peer'), '', "
        f"failed, if({uniform('code')} < 0.7, '500', '503'), {uniform('code')} < 0.03, '404', '200')",
        "error.type": "if(failed, reason, '')",
        "client.platform": "platform",
        "app.version": "app",
        "tenant.id": "tenant",
        "user.id": "if(call = 'http', toString(cityHash64(n, 'user') % 9000), '')",
        "peer.service": "peer",
        "server.address": "if(peer = '', '', concat(peer, '.partners.example'))",
        "db.system": "db",
        "db.collection.name": "collection",
        "db.operation.name": "statement",
        "messaging.destination.name": "topic",
        "feature_flag.key": "flag",
        "geo.country.iso_code": sparse("geo", 0.4, "DE", "DE", "FR", "GB", "GB", "ES", "PL", "NO"),
        "cache.hit": sparse("cache", 0.15, "true", "true", "false"),
        "http.request.resend_count": sparse("resend", 0.01, "1", "1", "2", "3"),
        "app.coupon": sparse("coupon", 0.004, "SPRING", "VIP", "WELCOME", "STAFF"),
        "app.debug": sparse("debug", 0.001, "true"),
    }
    if random.random() < 0.4:
        entries["app.experiment"] = f"if(now, {sparse('experiment', 0.12, 'a', 'b')}, '')"
    return as_map(entries | case.attributes)


def outcome(random: Random, case: Case) -> dict[str, str]:
    """One service fails often and one is slow in both periods, and rare spans are very slow."""
    flaky, slow = random.sample(NAMES[7:], 2)
    errors = f"{random.uniform(0.006, 0.014)} * (0.5 + cityHash64(service, action) % 100 / 100)"
    errors += f" + 0.1 * (service = '{flaky}')"
    active = f"now AND t > {random.choice((0, 0, 0.1, 0.2))}"
    added = [0, *(cause.errors for cause in case.causes)]
    slower = [1, *(cause.slower for cause in case.causes)]
    normal = f"sqrt(-2 * log({uniform('radius')})) * cos(2 * pi() * {uniform('angle')})"
    return {
        "failed": f"{uniform('failed')} < {errors} + if({active}, {added}[cause + 1], 0)",
        "reason": pick("reason", {"Timeout": 5, "ConnectionReset": 3, "IllegalState": 2}),
        "millis": "(20 + cityHash64(service, action) % 40) * if(call = 'db', 0.5, 1)"
        f" * if(service = '{slow}', 3, 1) * if({uniform('stall')} < 0.002, 15, 1)"
        f" * exp(0.55 * {normal}) * if({active}, {slower}[cause + 1], 1)",
    }


def columns(random: Random, case: Case, start: datetime, span: timedelta) -> dict[str, str]:
    micros = f"toInt64((now + t) * {span.total_seconds()} * 1e6)"
    shared = {
        "Timestamp": f"fromUnixTimestamp64Nano(({int(start.timestamp())} * 1000000 + {micros})"
        " * 1000 + cause)",
        "TraceId": "lower(hex(sipHash128(intDiv(n, 4))))",
        "SpanId": "lower(hex(cityHash64(n)))",
        "ServiceName": "service",
        "ResourceAttributes": resource(case),
        "ScopeName": "concat('opentelemetry.', language, '.', call)",
        "ScopeVersion": "concat('0.', toString(40 + length(language)), '.0')",
    }
    name = (
        "multiIf(route != '', concat(if(action IN ('list', 'get'), 'GET ', 'POST '), route), "
        "db != '', trimRight(concat(statement, ' ', collection)), peer != '', 'POST', "
        "topic != '', concat('process ', topic), concat(service, '.refresh'))"
    )
    if case.metric.table == "otel_logs":
        level = f"multiIf(failed, 17, {uniform('level')} < 0.05, 13, 9)"
        return shared | {
            "TraceFlags": "1",
            "SeverityNumber": level,
            "SeverityText": f"transform({level}, [17, 13], ['ERROR', 'WARN'], 'INFO')",
            "Body": f"concat({name}, if(failed, concat(' failed: ', reason), ' done'), ' in ', "
            "toString(round(millis, 2)), ' ms')",
            "LogAttributes": attributes(random, case),
        }
    return shared | {
        "ParentSpanId": "if(n % 4 = 0, '', lower(hex(cityHash64(n - n % 4))))",
        "SpanName": name,
        "SpanKind": "transform(call, ['http', 'queue', 'job'], "
        "['Server', 'Consumer', 'Internal'], 'Client')",
        "SpanAttributes": attributes(random, case),
        "Duration": "toUInt64(millis * 1e6)",
        "StatusCode": "if(failed, 'Error', 'Unset')",
        "StatusMessage": "if(failed, reason, '')",
    }


def insert(random: Random, case: Case, start: datetime, span: timedelta) -> str:
    """The baseline begins at `start`, and the current period follows it."""
    source = f"SELECT number AS n FROM numbers({random.randrange(10**12)}, 36000)"
    marks = "".join(f"{cause.rows}, {n}, " for n, cause in enumerate(case.causes, 1))
    mark = {"cause": f"multiIf({marks}0)" if marks else "0"}
    for layer in (*fields(random, case), mark, outcome(random, case)):
        added = ", ".join(f"{sql} AS {name}" for name, sql in layer.items())
        source = f"SELECT *, {added} FROM ({source})"
    before = [1, *(cause.before for cause in case.causes)]
    after = [1, *(cause.after for cause in case.causes)]
    values = columns(random, case, start, span)
    return (
        f"INSERT INTO {case.metric.table} ({', '.join(values)}) "
        f"SELECT {', '.join(values.values())} FROM ({source}) "
        f"WHERE {uniform('kept')} < if(now, {after}[cause + 1], {before}[cause + 1]) "
        "SETTINGS query_plan_enable_optimizations = 0, short_circuit_function_evaluation = 'disable'"
    )
