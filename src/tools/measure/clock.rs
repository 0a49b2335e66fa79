//! How a column is read as time, and the conditions that hold it to a range.

use super::{
    field::Field,
    source::{ask, invalid, probe, qualified, unmerged},
    time_span::{self, TimeSpan},
};
use crate::{
    call::Call,
    catalogue::Column,
    error::Result,
    policy::TableSchema,
    sql::{quote::literal, types::Class},
    text::find_word,
};

/// How many values are looked at to learn what a column holds.
pub(super) const SAMPLE_ROWS: usize = 1000;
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
    source: String,
    encoding: Encoding,
    is_nullable: bool,
    pub(crate) is_date: bool,
    /// Whether it can hold times that a DateTime cannot.
    pub(super) is_wide: bool,
    /// A further argument for ClickHouse's time functions, such as `, 'UTC'`; empty for the server's zone.
    pub(crate) zone: String,
    /// A Date in the table's keys that is within a day of this time in every row.
    pub(in crate::tools) date_key: Option<String>,
}

impl Clock {
    /// Integers and text are sampled, to learn their unit or form.
    pub(super) async fn new(
        call: &Call,
        subject: &TableSchema,
        field: Field,
        timezone: Option<&str>,
    ) -> Result<Self> {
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
        let sample = |select: &str, is_set: &str| {
            let value = &field.sql;
            let table = unmerged(subject);
            let values = format!("SELECT {value} AS v FROM {table} WHERE {value} {is_set}");
            ask(call, format!("SELECT {select} FROM ({values} LIMIT {SAMPLE_ROWS})"))
        };
        let (encoding, is_date, is_wide, own_zone) = match field.class().clone() {
            Class::Date { wide } => (Encoding::Native, true, wide, None),
            Class::DateTime { wide, zone, .. } => (Encoding::Native, false, wide, zone),
            Class::Integer { bits: 32.., .. } => {
                // Up to a twentieth of stray values, such as 1 for "unknown", do not decide the unit.
                let ends =
                    "ifNull(toFloat64(quantileExact(0.05)(v)), 0), ifNull(toFloat64(max(v)), 0)";
                let ends: [f64; 2] = sample(ends, "> 0").await?.rows.first()?;
                let fits = |unit: &i64| {
                    ends.iter().all(|end| EPOCH_SECONDS.contains(&(end / *unit as f64)))
                };
                let unit = [1, 1000, MICROS, 1000 * MICROS].into_iter().find(fits);
                (Encoding::Epoch { per_second: unit.ok_or_else(unfit)? }, false, true, None)
            }
            Class::String => {
                let counts = format!(
                    "count(), countIf(match(v, {ISO_DATE})), countIf(length(v) > length('2026-01-01'))"
                );
                let [all, iso, timed]: [u64; 3] = sample(&counts, "!= ''").await?.rows.first()?;
                if iso * 2 <= all {
                    return Err(unfit());
                }
                (Encoding::IsoText, timed == 0, true, None)
            }
            _ => return Err(unfit()),
        };
        let zone = timezone.or(own_zone.as_deref()).map(|zone| format!(", {}", literal(zone)));
        Ok(Self {
            is_nullable: field.kind.is_nullable() || encoding == Encoding::IsoText,
            name: field.name,
            source: field.sql,
            encoding,
            is_date,
            is_wide,
            zone: zone.unwrap_or_default(),
            date_key: None,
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

    /// How a column that is not of a time type was understood.
    pub(crate) fn note(&self) -> Option<String> {
        let reading = match self.encoding {
            Encoding::Native => return None,
            Encoding::Epoch { per_second: 1 } => "Unix seconds",
            Encoding::Epoch { per_second: 1000 } => "Unix milliseconds",
            Encoding::Epoch { per_second: MICROS } => "Unix microseconds",
            Encoding::Epoch { .. } => "Unix nanoseconds",
            Encoding::IsoText => {
                "ISO text, in the server's zone where it has no offset. Rows with other text are left out"
            }
        };
        Some(format!("`{}` was read as {reading}.", self.name))
    }

    /// That the time is `op` (`>=`, `<` or `<=`) `bound`, said of the stored columns so that their
    /// index can be used. A far bound is kept from the index, which may wrap it round to the key's
    /// type and then skip rows that are inside the window.
    pub(super) fn compare(&self, op: &str, bound: &str, is_far: bool) -> Vec<String> {
        let (left, right) = match self.encoding {
            Encoding::Epoch { per_second } => (self.source.clone(), in_units(bound, per_second)),
            _ => (self.value(), bound.to_owned()),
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
        conditions.extend(
            self.date_key.iter().map(|date| format!("{} {outer_op} {day}", qualified(date))),
        );
        conditions
    }

    /// How many days `date` is from this time's date in UTC.
    pub(super) fn days_from(&self, date: &Column) -> String {
        let own = format!("toInt32(toDate32({}, 'UTC'))", self.value());
        format!("abs(toInt32({}) - {own})", qualified(&date.name))
    }

    /// Where the table is keyed by a Date and not by this time, lets a window prune by that Date,
    /// provided that it cannot drop rows. Worth calling only if there is a window.
    pub(in crate::tools) async fn prune_by_date(&mut self, call: &Call, subject: &TableSchema) {
        let in_partition = |name: &str| find_word(&subject.partition_key, name).is_some();
        let in_sorting = |name: &str| find_word(&subject.sorting_key, name);
        let comes_first = |date: &&Column| match (in_sorting(&date.name), in_sorting(&self.name)) {
            (Some(date), Some(time)) if date < time => true,
            (place, time) => in_partition(&date.name) || place.is_some() && time.is_none(),
        };
        let dates = subject.columns.iter().filter(|it| matches!(it.class(), Class::Date { .. }));
        let date = dates.filter(comes_first).min_by_key(|date| !in_partition(&date.name));
        let Some(date) = date.filter(|_| !self.is_date && !in_partition(&self.name)) else {
            return;
        };
        let is_derived =
            date.default.replace('`', "") == format!("MATERIALIZED toDate({})", self.name);
        let is_system_log = subject.table.storage().database() == "system"
            && date.name == "event_date"
            && ["event_time", "event_time_microseconds"].contains(&&*self.name);
        // An INSERT can put anything in any other Date, so the rows are checked. That reads two
        // columns, and is then kept by our cache and, from 25.4, part by part by ClickHouse's.
        let strays = format!(
            "SELECT count() FROM (SELECT 1 FROM {} WHERE ifNull({} > 1, {} IS NOT NULL) LIMIT 1)",
            unmerged(subject),
            self.days_from(date),
            self.value()
        );
        if is_derived || is_system_log || probe(call, strays).await == Some([0u8]) {
            self.date_key = Some(date.name.clone());
        }
    }

    /// What the table does cover, if it has no row that meets `window` and that is quick to learn.
    pub(in crate::tools) async fn range_note(
        &self,
        call: &Call,
        subject: &TableSchema,
        window: &[String],
    ) -> Option<String> {
        let table = unmerged(subject);
        let window = window.join(" AND ");
        let inside = format!("SELECT count() FROM (SELECT 1 FROM {table} WHERE {window} LIMIT 1)");
        probe::<[u8; 1]>(call, inside).await.filter(|found| *found == [0])?;
        let sql = time_span::sql(
            &subject.table,
            &self.value(),
            if self.is_date { "" } else { &self.zone },
        );
        Some(match probe::<TimeSpan<String>>(call, sql).await.map(TimeSpan::ends) {
            Some(Some((first, last))) => format!(
                "No row is in this window: `{}` runs from {first} to {last}. Set `from` and `to` by that.",
                self.name
            ),
            Some(None) => format!("The table has no row with a value in `{}`.", self.name),
            None => "No row is in this window. Try a wider one.".into(),
        })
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
            is_wide: false,
            zone: ", 'UTC'".into(),
            date_key: None,
        }
    }
}
