"""The held-out, model-written series. Reading them spoils the measure for whoever tunes."""

from random import Random

from incidents_series import Shape, wave


def office_by_hour(random: Random) -> Shape:
    hours = (0.08,) * 7 + (0.4, 1, 1.3, 1.3, 1.1, 0.7, 1.1, 1.25, 1.2, 1, 0.5) + (0.15,) * 6
    days = (1.1, 1, 1, 1, 0.8, 0.15, 0.12)
    buckets, burst = 24 * random.randint(22, 35), random.uniform(0, 0.08)
    return Shape("hour", buckets, 80_000, hours, days, random.uniform(0.85, 1.2), burst)


def worldwide_by_hour(random: Random) -> Shape:
    return Shape(
        "hour",
        24 * random.randint(21, 30),
        90_000,
        wave(0.7, 19),
        (1, 1, 1, 1, 1.1, 1.2, 1.2),
        trend=random.uniform(1, 1.5),
        burst=random.uniform(0.05, 0.13),
        memory=0.5,
        hours_ahead={"us": -6, "apac": 8},
    )


def nightly_batch_by_hour(random: Random) -> Shape:
    hours = list(wave(0.4, 15))
    hours[random.randint(1, 4)] = random.uniform(3, 6)
    rows = random.choice((3_000, 20_000, 60_000))
    return Shape("hour", 24 * random.randint(21, 35), rows, tuple(hours), burst=0.05, follows=-0.3)


def declining_by_day(random: Random) -> Shape:
    days = (0.7, 0.7, 0.8, 0.9, 1.4, 2, 1.5)
    trend, burst = random.uniform(0.45, 0.9), random.uniform(0.04, 0.1)
    buckets = random.randint(100, 270)
    return Shape("day", buckets, 70_000, days=days, trend=trend, burst=burst, memory=0.3)


def weekdays_by_day(random: Random) -> Shape:
    days = (1.4, 1.1, 1, 1, 0.8, 0.05, 0.03)
    rows, trend = random.choice((900, 6_000, 30_000)), random.uniform(1, 3)
    return Shape("day", random.randint(60, 150), rows, days=days, trend=trend, burst=0.04)


SHAPES = (
    office_by_hour,
    worldwide_by_hour,
    nightly_batch_by_hour,
    declining_by_day,
    weekdays_by_day,
)
