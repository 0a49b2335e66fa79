"""The model-written scenarios that may be read and tuned on. A family takes its case's number."""

from random import Random

import incidents_otel as otel
from incidents_otel import NAMES, Case, Cause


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
