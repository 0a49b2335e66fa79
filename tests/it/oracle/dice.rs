//! The seeded choices, and the stretch of time that a table's rows lie in.

use chrono_tz::{America, Asia, Australia, Europe, Pacific, Tz};

use super::clock::{self, DAY, HOUR, SECOND};

/// Instants, in UTC, at which a zone's clock changes or its month ends.
const MOMENTS: [(Tz, &str); 17] = [
    (America::New_York, "2025-03-09 07:00:00"),
    (America::New_York, "2025-11-02 06:00:00"),
    (Europe::Berlin, "2025-03-30 01:00:00"),
    (Europe::Berlin, "2024-10-27 01:00:00"),
    (Australia::Lord_Howe, "2024-04-06 15:00:00"),
    (Australia::Lord_Howe, "2024-10-05 15:30:00"),
    (America::Sao_Paulo, "2017-10-15 03:00:00"),
    (America::Sao_Paulo, "2018-02-18 02:00:00"),
    (America::Havana, "2023-11-05 05:00:00"),
    (America::St_Johns, "2024-03-10 05:30:00"),
    (Pacific::Chatham, "2024-04-06 14:00:00"),
    (Pacific::Kiritimati, "2023-12-31 10:00:00"),
    (Asia::Kathmandu, "2024-02-29 18:15:00"),
    (Asia::Kolkata, "2024-12-31 18:30:00"),
    (Tz::UTC, "2024-07-01 00:00:00"),
    (America::New_York, "1965-10-31 06:00:00"),
    (Asia::Kolkata, "1970-01-01 00:00:00"),
];
/// How many of those every type can hold.
const RECENT: usize = 15;

pub(super) struct Dice {
    pub(super) random: fastrand::Rng,
    pub(super) zone: Tz,
    centre: i64,
    /// The seconds that times lie on each side of the centre.
    pub(super) spread: i64,
}

impl Dice {
    pub(super) fn new(seed: u64) -> Self {
        let mut dice =
            Self { random: fastrand::Rng::with_seed(seed), zone: Tz::UTC, centre: 0, spread: 0 };
        dice.set_scene(false);
        dice.spread = dice.pick(&[2 * HOUR, 5 * HOUR, 30 * HOUR, 4 * DAY, 40 * DAY, 400 * DAY]);
        dice
    }

    pub(super) fn set_scene(&mut self, may_be_old: bool) {
        let (zone, moment) = self.pick(if may_be_old { &MOMENTS } else { &MOMENTS[..RECENT] });
        (self.zone, self.centre) = (zone, clock::seconds(clock::parse(moment).unwrap()));
    }

    pub(super) fn is_old(&self) -> bool {
        self.centre < 365 * DAY
    }

    pub(super) fn percent(&mut self, chance: u8) -> bool {
        self.random.u8(..100) < chance
    }

    pub(super) fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    /// Up to `most` results of `make`.
    pub(super) fn several<T>(
        &mut self,
        least: usize,
        most: usize,
        mut make: impl FnMut(&mut Self) -> T,
    ) -> Vec<T> {
        (0..self.random.usize(least..=most)).map(|_| make(self)).collect()
    }

    pub(super) fn some_zone(&mut self) -> Tz {
        if self.percent(70) { self.zone } else { self.pick(&MOMENTS).0 }
    }

    /// Often on the edge of a bucket, or just before one.
    pub(super) fn time(&mut self) -> i128 {
        let at = clock::instant(self.centre + self.random.i64(-self.spread..self.spread));
        let edge = match self.random.u8(..5) {
            0 if self.spread > DAY => {
                clock::start_of_day(self.zone, clock::wall(self.zone, at).date())
            }
            0..=2 => at - at.rem_euclid(clock::instant(HOUR / 4)),
            _ => return at + self.random.i128(0..SECOND),
        };
        edge - i128::from(self.percent(30))
    }
}
