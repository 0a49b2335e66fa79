"""More model-written scenarios that may be read and tuned on."""

from random import Random

import incidents_otel as otel
from incidents_otel import NAMES, Case, Cause


def bad_machines(random: Random, n: int) -> Case:
    node = random.randrange(12)
    rows = f"node % 3 = {node % 3}" if n == 4 else f"node = {node}"
    cause = Cause(rows, slower=random.uniform(4, 7)) if n % 2 else Cause(rows, errors=0.15)
    metric = (otel.ERROR_RATE, otel.MEAN, otel.ERROR_LINES, otel.P95, otel.ERROR_RATE)[n]
    spread = "(indexOf(" + str(NAMES) + ", service) * 5 + slot + rolled * 7) % 12"
    return Case(metric, (cause,), {"node": spread})


def bad_canary(random: Random, n: int) -> Case:
    bad, harmless = random.sample(NAMES[:4], 2)
    rolled = f"now AND (service = '{bad}' AND slot < 2 OR service = '{harmless}' AND t > 0.3)"
    rows = f"service = '{bad}' AND rolled"
    cause = Cause(rows, errors=random.uniform(0.15, 0.3)) if n % 2 else Cause(rows, slower=6)
    metric = (otel.P95, otel.ERROR_RATE, otel.MEAN, otel.ERROR_LINE_RATE, otel.P95)[n]
    return Case(metric, (cause,), {"rolled": rolled})


def one_tenant_floods(random: Random, n: int) -> Case:
    tenant = f"acct-{random.randint(5, 60)}"
    usual = f"concat('acct-', toString(toUInt32(pow({otel.uniform('customer')}, 3) * 150)))"
    customer = f"if({otel.uniform('flood')} < {random.uniform(0.15, 0.25)}, '{tenant}', {usual})"
    cause = Cause(f"tenant = '{tenant}'", before=0.08)
    return Case(otel.LINES if n % 2 else otel.SPANS, (cause,), {"customer": customer})


def slow_query(random: Random, n: int) -> Case:
    rows = f"collection = '{random.choice(('items', 'users'))}' AND statement = 'SELECT'"
    if n == 4:
        rows = "db = 'postgresql' AND statement IN ('INSERT', 'UPDATE')"
    return Case(otel.P95 if n % 2 else otel.MEAN, (Cause(rows, slower=random.uniform(12, 25)),))


def telemetry_lost(random: Random, n: int) -> Case:
    rows = (
        "language = 'java'",
        f"service = '{random.choice(NAMES[2:5])}'",
        f"service = 'frontend' AND node % 3 = {random.randrange(3)}",
        "platform = 'android'",
        "call = 'queue'",
    )[n]
    cause = Cause(rows, after=(0.4, 0, 0, 0.3, 0)[n])
    fields = {"node": "(slot + length(service)) % 12"}
    return Case(otel.LINES if n in (1, 2) else otel.SPANS, (cause,), fields)


def runtime_on_architecture(random: Random, n: int) -> Case:
    language = random.choice(("java", "go"))
    rows = f"language = '{language}' AND node % 4 = 0"
    cause = Cause(rows, slower=5) if n % 2 else Cause(rows, errors=random.uniform(0.12, 0.25))
    metric = (otel.ERROR_RATE, otel.MEAN, otel.ERROR_LINES, otel.P95, otel.ERROR_LINE_RATE)[n]
    return Case(metric, (cause,), {"node": "(slot + 5 * length(service)) % 12"})


def any_metric(n: int) -> otel.Metric:
    return (otel.ERROR_RATE, otel.P95, otel.MEAN, otel.LINES, otel.ERROR_LINE_RATE)[n]


def nodes_replaced(random: Random, n: int) -> Case:
    node = (
        "cityHash64(service, slot) % 12 + 12 * (now AND t > (cityHash64(service, slot) % 12) / 20)"
    )
    return Case(any_metric(n), fields={"node": node})


def instrumentation_added(random: Random, n: int) -> Case:
    return Case(
        any_metric(n),
        resource={"telemetry.distro.version": "if(now AND language = 'java', '2.9.0', '')"},
        attributes={"network.protocol.version": "if(now AND call = 'http', '2', '')"},
    )


def quiet_weekend(random: Random, n: int) -> Case:
    return Case(any_metric(n), growth=random.uniform(0.5, 0.8), steady=tuple(NAMES))


def scaled_out(random: Random, n: int) -> Case:
    pods = f"{otel.of_service(1)} * if(now AND service = '{random.choice(NAMES[:4])}', 2, 1)"
    return Case(any_metric(n), fields={"slot": f"toUInt8({otel.uniform('slot')} * {pods})"})


CHANGES = (
    bad_machines,
    bad_canary,
    one_tenant_floods,
    slow_query,
    telemetry_lost,
    runtime_on_architecture,
    nodes_replaced,
    instrumentation_added,
    quiet_weekend,
    scaled_out,
)
