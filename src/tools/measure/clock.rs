//! How a column is read as time, and the conditions that hold it to a range.

use super::{
    date_key::DateKey,
    field::{Field, Reads},
    sample::sample,
    source::{invalid, qualified},
    subject::Subject,
};
use crate::{
    call::Call,
    catalogue::Column,
    error::Result,
    sql::{quote::literal, types::Class},
};

/// Unix seconds from 1973 to 2286. No two units share a number within it.
const EPOCH_SECONDS: std::ops::Range<f64> = 1e8..1e10;
const ISO_DATE: &str = "'^[0-9]{4}-[0-9]{2}-[0-9]{2}'";
const MICROS: i64 = 1_000_000;

#[derive(Clone, Copy, PartialEq)]
enum Encoding {
    Native,
    Epoch { per_second: i64 },
    IsoText,
}

/// The column or expression that gives each row its time.
#[derive(Clone)]
pub(in crate::tools) struct Clock {
    pub(crate) name: String,
    pub(super) source: String,
    encoding: Encoding,
    is_nullable: bool,
    pub(crate) is_date: bool,
    /// Whether it reads a joined table's column.
    pub(super) is_joined: bool,
    /// Whether it can hold times that a DateTime cannot.
    pub(super) is_wide: bool,
    /// A further argument for ClickHouse's time functions, such as `, 'UTC'`; empty for the server's zone.
    pub(crate) zone: String,
    pub(in crate::tools) date_key: Option<DateKey>,
    /// The time for which this Date stands.
    in_place_of: Option<String>,
}

impl Clock {
    /// Integers and text are sampled, to learn their unit or form.
    pub(super) async fn new(
        call: &Call,
        subject: impl Into<Subject<'_>>,
        field: Field,
        timezone: Option<&str>,
    ) -> Result<Self> {
        let subject = subject.into();
        let unfit = || {
            invalid(
                format!(
                    "`{}` is a {}, not a date or time, and no times were found in it.",
                    field.name,
                    field.kind.shown()
                ),
                "Name a Date or DateTime, Unix time in one unit, ISO text, or an expression that gives a time.",
            )
        };
        let (encoding, is_date, is_wide, own_zone) = match field.class().clone() {
            Class::Date { wide } => (Encoding::Native, true, wide, None),
            Class::DateTime { wide, zone, .. } => (Encoding::Native, false, wide, zone),
            Class::Integer { bits: 32.., .. } => {
                // Up to a twentieth of stray values, such as 1 for "unknown", do not decide the unit.
                let ends =
                    "ifNull(toFloat64(quantileExact(0.05)(v)), 0), ifNull(toFloat64(max(v)), 0)";
                let [_, ends @ ..] = sample(call, subject, &field, "> 0", ends).await?;
                let fits = |unit: &i64| {
                    ends.iter().all(|end| EPOCH_SECONDS.contains(&(end / *unit as f64)))
                };
                let unit = [1, 1000, MICROS, 1000 * MICROS].into_iter().find(fits);
                (Encoding::Epoch { per_second: unit.ok_or_else(unfit)? }, false, true, None)
            }
            Class::String => {
                let counts = format!(
                    "countIf(match(v, {ISO_DATE})), countIf(length(v) > length('2026-01-01'))"
                );
                let [all, iso, timed] = sample(call, subject, &field, "!= ''", &counts).await?;
                if iso * 2.0 <= all {
                    return Err(unfit());
                }
                (Encoding::IsoText, timed == 0.0, true, None)
            }
            _ => return Err(unfit()),
        };
        let zone = timezone.or(own_zone.as_deref()).map(|zone| format!(", {}", literal(zone)));
        Ok(Self {
            is_nullable: field.kind.is_nullable() || encoding == Encoding::IsoText,
            is_joined: field.reads != Reads::Own,
            name: field.name,
            source: field.sql,
            encoding,
            is_date,
            is_wide,
            zone: zone.unwrap_or_default(),
            date_key: None,
            in_place_of: None,
        })
    }

    pub(super) fn with_date_key(self, date_key: Option<DateKey>) -> Self {
        Self { date_key, ..self }
    }

    pub(super) fn in_place_of(self, time: &Self) -> Self {
        Self { in_place_of: Some(time.name.clone()), ..self }
    }

    /// The same clock, on other SQL for its stored value.
    pub(super) fn reading(&self, source: &str) -> Self {
        Self { source: source.into(), ..self.clone() }
    }

    /// Whether a greater stored value is always a later time. Text may have any offset.
    pub(super) fn keeps_order(&self) -> bool {
        self.encoding != Encoding::IsoText
    }

    /// For Unix time, its units in a second.
    pub(super) fn per_second(&self) -> Option<i64> {
        match self.encoding {
            Encoding::Epoch { per_second } => Some(per_second),
            _ => None,
        }
    }

    /// The first and the last time. ClickHouse's statistics hold only those of a column as stored.
    pub(super) fn extremes(&self) -> [String; 2] {
        ["min", "max"].map(|function| match self.keeps_order() {
            true => self.reading(&format!("{function}({})", self.source)).value(),
            false => format!("{function}({})", self.value()),
        })
    }

    /// The time or date, which is NULL in a row that has none.
    pub(crate) fn value(&self) -> String {
        let source = &self.source;
        match self.encoding {
            Encoding::Native => source.clone(),
            Encoding::Epoch { per_second } => {
                format!("toDateTime64(intDiv(toInt64({source}), {per_second}), 0)")
            }
            Encoding::IsoText if self.is_date => format!("toDate32OrNull(left({source}, 10))"),
            Encoding::IsoText => format!(
                "parseDateTime64BestEffortOrNull(if(match({source}, {ISO_DATE}), toString({source}), ''), 6)"
            ),
        }
    }

    /// The time or date, in rows that meet [`Self::has_value`].
    pub(crate) fn column(&self) -> String {
        if self.is_nullable { format!("assumeNotNull({})", self.value()) } else { self.value() }
    }

    pub(super) fn has_value(&self) -> Option<String> {
        self.is_nullable.then(|| format!("{} IS NOT NULL", self.value()))
    }

    /// How a column that is not of a time type was understood, or why a Date is used.
    pub(crate) fn note(&self) -> Option<String> {
        if let Some(time) = &self.in_place_of {
            return Some(format!(
                "Rows are counted on their `{0}`, since a window on `{time}` would read the whole table. In a sample, `{0}` was always the day of `{time}`. To go by `{time}`, set time_column to it, and filter on `{0}` as well.",
                self.name
            ));
        }
        let of_key = self.date_key.as_ref().and_then(|key| key.note(&self.name));
        let reading = match self.encoding {
            Encoding::Native => return of_key,
            Encoding::Epoch { per_second: 1 } => "Unix seconds",
            Encoding::Epoch { per_second: 1000 } => "Unix milliseconds",
            Encoding::Epoch { per_second: MICROS } => "Unix microseconds",
            Encoding::Epoch { .. } => "Unix nanoseconds",
            Encoding::IsoText => {
                "ISO text, in the server's zone where it has no offset. Rows with other text are left out"
            }
        };
        let of_key = of_key.map(|note| format!(" {note}")).unwrap_or_default();
        Some(format!("`{}` was read as {reading}.{of_key}", self.name))
    }

    /// That the time is `op` (`>=`, `<` or `<=`) `bound`, said of the stored columns so that their
    /// index can be used. A far bound is kept from the index, which may wrap it round to the key's
    /// type and then skip rows that are inside the window.
    pub(super) fn compare(&self, op: &str, bound: &str, is_far: bool) -> Vec<String> {
        let (left, right) = match self.encoding {
            Encoding::Epoch { per_second } => (self.source.clone(), in_units(bound, per_second)),
            _ if self.is_date => (self.value(), bound.to_owned()),
            // Given a DateTime, the index of ClickHouse 26.7 drops a DateTime64's last second.
            _ if self.is_wide => (self.value(), format!("toDateTime64({bound}, 6, 'UTC')")),
            _ => (self.value(), self.for_shards(bound)),
        };
        if is_far {
            return vec![format!("identity({left}) {op} {right}")];
        }
        // In any zone, an instant's date is within a day of its date in UTC.
        let day = format!("toDate({bound}{})", if self.is_date { "" } else { ", 'UTC'" });
        let (outer_op, day) =
            if op == ">=" { (">=", format!("{day} - 1")) } else { ("<", format!("{day} + 2")) };
        let mut conditions = vec![format!("{left} {op} {right}")];
        if self.encoding == Encoding::IsoText {
            conditions.push(format!("{} {outer_op} toString({day})", self.source));
        }
        conditions.extend(self.date_key.iter().map(|key| key.compare(op, bound)));
        conditions
    }

    /// A constant instant, in UTC. A shard is sent a constant as its wall-clock time, and reads that
    /// as the first of a repeated hour.
    pub(in crate::tools) fn for_shards(&self, instant: &str) -> String {
        match &*self.zone {
            ", 'UTC'" => instant.into(),
            _ => format!("toTimeZone({instant}, 'UTC')"),
        }
    }

    /// Like [`Self::column`], without the fraction of a second. A cast would round that up before 1970.
    pub(in crate::tools) fn whole_seconds(&self) -> String {
        match self.is_wide && !self.is_date && self.encoding == Encoding::Native {
            true => format!("toStartOfSecond({})", self.column()),
            false => self.column(),
        }
    }

    /// How many days `date` comes after this time's day in `zone`.
    pub(super) fn days_to(&self, date: &Column, zone: &str) -> String {
        format!("toInt32({}) - toInt32(toDate32({}{zone}))", qualified(&date.name), self.value())
    }
}

/// The first whole number of units that is not before `instant`.
fn in_units(instant: &str, per_second: i64) -> String {
    let micros = format!("toUnixTimestamp64Micro(toDateTime64({instant}, 6))");
    match MICROS / per_second {
        // Past 2262, nanoseconds do not fit an Int64.
        0 => format!("least({micros}, {}) * 1000", i64::MAX / 1000),
        1 => micros,
        each => format!("intDiv({micros} + {}, {each})", each - 1),
    }
}

#[cfg(test)]
impl Clock {
    /// A Date or DateTime column `t` in UTC.
    pub(in crate::tools) fn example(is_date: bool) -> Self {
        Self {
            name: "t".into(),
            source: "t".into(),
            encoding: Encoding::Native,
            is_nullable: false,
            is_date,
            is_joined: false,
            is_wide: false,
            zone: ", 'UTC'".into(),
            date_key: None,
            in_place_of: None,
        }
    }
}
