"""Model-written event tables, with cycles, a trend, noise and at most one planted fault."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import product
from math import cos, exp, log, pi, sqrt
from random import Random

TABLE = """CREATE TABLE events (
    ts DateTime, event_id UInt64, user_id UInt32,
    region LowCardinality(String), channel LowCardinality(String), amount Float64
) ENGINE = MergeTree ORDER BY ts"""
SEGMENTS = {
    "region": {"eu": 0.45, "us": 0.35, "apac": 0.2},
    "channel": {"web": 0.55, "app": 0.3, "api": 0.15},
}
COUNT, AVERAGE = "count", "avg(amount)"
SPREAD = 0.5
# How many standard deviations make a fault plain in a chart of its own rows.
PLAIN, PLAIN_SHIFT = 7, 4.5


@dataclass(frozen=True)
class Shape:
    """`hours` and `days` are relative levels, the days from Monday. `trend` is end over start.

    `burst` is the deviation of a log-normal factor on each bucket, and `memory` its correlation
    with the last bucket's. The average follows the cycles and the trend to the power of `follows`.
    """

    interval: str
    buckets: int
    rows: int
    hours: tuple[float, ...] = (1,) * 24
    days: tuple[float, ...] = (1,) * 7
    trend: float = 1
    burst: float = 0
    memory: float = 0
    follows: float = 0.2
    hours_ahead: dict[str, int] = field(default_factory=dict)

    @property
    def step(self) -> timedelta:
        return timedelta(hours=1 if self.interval == "hour" else 24)

    def level(self, start: datetime, bucket: int, region: str) -> float:
        time = start + bucket * self.step
        hour = self.hours[(time.hour + self.hours_ahead.get(region, 0)) % 24]
        trend = 1 + (self.trend - 1) * bucket / self.buckets
        return (hour if self.interval == "hour" else 1) * self.days[time.weekday()] * trend


@dataclass(frozen=True)
class Fault:
    kind: str
    buckets: range
    factor: float
    where: dict[str, str]

    def covers(self, region: str, channel: str) -> bool:
        return self.where.items() <= {"region": region, "channel": channel}.items()


@dataclass(frozen=True)
class Series:
    shape: Shape
    metric: str
    start: datetime
    fault: Fault | None = None


Shapes = Callable[[Random], Shape]


def wave(depth: float, peak: float) -> tuple[float, ...]:
    return tuple(1 + depth * cos(2 * pi * (hour - peak) / 24) for hour in range(24))


def cells(series: Series) -> Iterator[tuple[int, str, str, float, float]]:
    """Each bucket and segment, with its expected rows and average when nothing is wrong."""
    shape = series.shape
    levels = {
        (bucket, region): shape.level(series.start, bucket, region)
        for bucket, region in product(range(shape.buckets), SEGMENTS["region"])
    }
    usual = sum(levels.values()) / len(levels)
    for (bucket, region), level in levels.items():
        for n, (channel, share) in enumerate(SEGMENTS["channel"].items()):
            rows = shape.rows / shape.buckets * level / usual * SEGMENTS["region"][region] * share
            yield bucket, region, channel, rows, (40 + 5 * n) * (level / usual) ** shape.follows


def is_plain(series: Series, fault: Fault) -> bool:
    """Judged at the first bucket, so that the start is plain too."""
    first = fault.buckets[0]
    rows = sum(n for at, *of, n, _ in cells(series) if at == first and fault.covers(*of))
    factor, burst = fault.factor, series.shape.burst
    if series.metric == AVERAGE:
        size = abs(log(factor)) / sqrt(SPREAD**2 / rows + (burst / 2) ** 2) * (rows >= 15)
    else:
        noise = sqrt(1 + burst**2 * rows * (1 + factor) / 2)
        size = 2 * abs(sqrt(factor) - 1) * sqrt(rows) / noise
    return size >= (PLAIN_SHIFT if fault.kind in ("shift", "duplicates") else PLAIN)


def draw_fault(random: Random, series: Series, kind: str, in_segment: bool) -> Fault:
    end, is_hourly = series.shape.buckets, series.shape.interval == "hour"
    first = random.randrange(int(end * 0.3), int(end * 0.9))
    length = random.randint(2, 12) if is_hourly else random.randint(1, 3)
    up, down = random.uniform(1.8, 4), random.uniform(0.15, 0.5)
    if kind == "stale":
        first = end - (random.randint(5, 48) if is_hourly else random.randint(3, 10))
    factor, last = {
        "spike": (up, first + random.randint(1, 3)),
        "dip": (down, first + random.randint(1, 3)),
        "shift": (random.choice((random.uniform(1.4, 2.4), random.uniform(0.4, 0.7))), end),
        "gap": (0, first + length),
        "stale": (0, end),
        "duplicates": (2, first + length),
    }[kind]
    dimension = random.choice(list(SEGMENTS))
    where = {dimension: random.choice(list(SEGMENTS[dimension]))} if in_segment else {}
    return Fault(kind, range(first, last), factor, where)


def healthy(random: Random, shapes: Shapes, metric: str) -> Series:
    start = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(days=random.randrange(300))
    return Series(shapes(random), metric, start)


def faulty(random: Random, shapes: tuple[Shapes, ...], kind: str, n: int) -> Series:
    """Draws until the fault is plain. Of a kind's five cases, two are in one segment."""
    metric = AVERAGE if kind in ("spike", "dip", "shift") and n >= 3 else COUNT
    while True:
        series = healthy(random, random.choice(shapes), metric)
        fault = draw_fault(random, series, kind, in_segment=n % 2 == 1)
        if is_plain(series, fault):
            return Series(series.shape, metric, series.start, fault)


def poisson(random: Random, expected: float) -> int:
    count, waited = 0, random.expovariate(1)
    while waited < expected:
        count, waited = count + 1, waited + random.expovariate(1)
    return count


def bursts(random: Random, shape: Shape) -> list[float]:
    noise = [random.gauss(0, shape.burst)]
    for _ in range(shape.buckets):
        fresh = random.gauss(0, shape.burst * sqrt(1 - shape.memory**2))
        noise.append(shape.memory * noise[-1] + fresh)
    return noise


def insert(random: Random, series: Series) -> tuple[str, str]:
    """The statement, and its data: a line for each cell, which ClickHouse expands into rows."""
    shape, fault, lines = series.shape, series.fault, []
    of_rows, of_average = bursts(random, shape), bursts(random, shape)
    for bucket, region, channel, rows, average in cells(series):
        rows *= exp(of_rows[bucket])
        average *= exp(of_average[bucket] / 2)
        copies = 1
        if fault and bucket in fault.buckets and fault.covers(region, channel):
            if fault.kind == "duplicates":
                copies = 2
            elif series.metric == AVERAGE:
                average *= fault.factor
            else:
                rows *= fault.factor
        time = int((series.start + bucket * shape.step).timestamp())
        lines.append(f"{time}\t{region}\t{channel}\t{poisson(random, rows)}\t{average}\t{copies}\n")
    radius, angle = (f"(cityHash64(id, {n}) % 1000000 + 0.5) / 1000000" for n in (1, 2))
    normal = f"sqrt(-2 * log({radius})) * cos(2 * pi() * {angle})"
    sql = f"""INSERT INTO events
        SELECT time + cityHash64(id, 3) % {shape.step.total_seconds():.0f},
            cityHash64(time, region, channel, i % n, {random.randrange(10**9)}) AS id,
            cityHash64(id, 4) % 20000, region, channel,
            round(average * exp({SPREAD} * {normal}), 2)
        FROM input('time UInt32, region String, channel String, n UInt32, average Float64,
            copies UInt8')
        ARRAY JOIN range(n * copies) AS i FORMAT TabSeparated"""
    return sql, "".join(lines)
