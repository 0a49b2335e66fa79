"""The model-written scenarios that may be read and tuned on. A family takes its case's number."""

from random import Random

import incidents_otel as otel
from incidents_otel import NAMES, Case, Cause
from incidents_series import Shape, wave


def version_on_platform(random: Random, n: int) -> Case:
    platform, app = random.choice(("ios", "android")), random.choice(("5.2.0", "5.1.3"))
    rows = f"platform = '{platform}' AND app = '{app}'"
    metric = otel.ERROR_LINE_RATE if n == 4 else otel.ERROR_RATE
    return Case(metric, (Cause(rows, errors=random.uniform(0.1, 0.3)),))


def some_pods(random: Random, n: int) -> Case:
    service = random.choice(NAMES[:3])
    rows = f"service = '{service}' AND slot IN {random.sample(range(6), random.randint(2, 3))}"
    if n % 2:
        return Case(otel.ERROR_LINES, (Cause(rows, errors=0.25),), steady=(service,))
    return Case(otel.P95, (Cause(rows, slower=random.uniform(5, 9)),), steady=(service,))


def sparse_key(random: Random, n: int) -> Case:
    value = otel.sparse("wallet", random.uniform(0.04, 0.07), "paypal", "klarna", "ideal")
    rows = "wallet != ''" if n % 2 else "wallet = 'klarna'"
    cause = Cause(rows, slower=8) if n == 2 else Cause(rows, errors=random.uniform(0.25, 0.5))
    metric = otel.MEAN if n == 2 else otel.ERROR_RATE
    return Case(metric, (cause,), {"wallet": value}, attributes={"payment.wallet": "wallet"})


def dependency(random: Random, n: int) -> Case:
    rows = "db = 'redis'" if n == 3 else f"peer = '{random.choice(('ledger', 'geo', 'tax'))}'"
    return Case(otel.P95 if n == 4 else otel.MEAN, (Cause(rows, slower=random.uniform(5, 9)),))


def new_or_vanished_endpoint(random: Random, n: int) -> Case:
    service = random.choice(NAMES[:2])
    if n % 2:
        return Case(otel.SPANS, (Cause(f"route = '/api/{service}/list'", after=0),))
    route = (
        f"multiIf(call != 'http', '', service = '{service}' AND {otel.uniform('new')} < 0.5, "
        "'/api/v2/feed', concat('/api/', service, '/', action))"
    )
    return Case(otel.SPANS, (Cause("route = '/api/v2/feed'", before=0),), {"route": route})


def small_beside_loud(random: Random, n: int) -> Case:
    small = ("service = 'email'", "peer = 'sms'", "route = '/api/checkout/create'")[n % 3]
    loud = f"service = '{random.choice(NAMES[:3])}'"
    causes = Cause(small, errors=random.uniform(0.6, 0.9)), Cause(loud, errors=0.15)
    return Case(otel.ERROR_RATE, causes)


def any_metric(n: int) -> otel.Metric:
    return (otel.ERROR_RATE, otel.P95, otel.MEAN, otel.SPANS, otel.ERROR_LINES)[n]


def quiet(random: Random, n: int) -> Case:
    return Case(any_metric(n), steady=tuple(NAMES[:8]))


def harmless_rollout(random: Random, n: int) -> Case:
    return Case(any_metric(n), rollouts=tuple(random.sample(NAMES[:5], 2)))


def even_growth(random: Random, n: int) -> Case:
    return Case(any_metric(n), growth=random.uniform(1.15, 1.5), steady=tuple(NAMES))


def harmless_app_release(random: Random, n: int) -> Case:
    before = otel.pick("release", {"5.2.0": 10, "5.1.3": 70, "5.0.9": 20})
    after = otel.pick("release", {"5.3.0": 25, "5.2.0": 40, "5.1.3": 25, "5.0.9": 10})
    return Case(any_metric(n), fields={"release": f"if(now, {after}, {before})"})


CHANGES = (
    version_on_platform,
    some_pods,
    sparse_key,
    dependency,
    new_or_vanished_endpoint,
    small_beside_loud,
    quiet,
    harmless_rollout,
    even_growth,
    harmless_app_release,
)


def shop_by_hour(random: Random) -> Shape:
    hours = wave(random.uniform(0.3, 0.7), random.uniform(12, 20))
    days = (1, 1, 1, 1, 1.1, 1.3, 1.2)
    buckets = 168 * random.randint(3, 5)
    return Shape("hour", buckets, 90_000, hours, days, random.uniform(0.9, 1.25))


def bursty_by_hour(random: Random) -> Shape:
    days = (1, 1, 1, 1, 0.9, 0.5, 0.45)
    burst = random.uniform(0.08, 0.18)
    return Shape("hour", 168 * random.randint(3, 4), 70_000, wave(0.6, 14), days, burst=burst)


def rare_by_hour(random: Random) -> Shape:
    return Shape("hour", 168 * 4, random.randint(1_500, 8_000), wave(0.8, 13))


def growing_by_day(random: Random) -> Shape:
    days = (1, 1.05, 1.05, 1, 0.9, 0.6, 0.55)
    trend, burst = random.uniform(1, 2), random.uniform(0.02, 0.07)
    return Shape("day", random.randint(90, 180), 60_000, days=days, trend=trend, burst=burst)


def small_by_day(random: Random) -> Shape:
    days = (0.9, 0.9, 1, 1, 1.2, 1.4, 1.1)
    return Shape("day", random.randint(70, 140), random.randint(1_500, 20_000), days=days)


SHAPES = (shop_by_hour, bursty_by_hour, rare_by_hour, growing_by_day, small_by_day)
