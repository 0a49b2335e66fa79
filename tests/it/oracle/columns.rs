//! The types of columns, the values that they get, and how those are written and read.

use chrono_tz::Tz;
use num_traits::ToPrimitive;

use super::{
    cells::{self, Cell, Number, ten_to, whole},
    clock::{self, SECOND},
    dice::Dice,
};
use crate::support::Value;

/// In the order of both their text and their numbers.
const ENUM: [(&str, i8); 4] = [("1", -128), ("high", 0), ("it's", 1), ("low", 127)];
const TEXTS: [&str; 12] =
    ["", "a", "A", "ab", "it's", "a\\b", "50%", "é中", "tab\tand\nline", "\\N", "NULL", "007"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Integer {
        bits: i32,
        is_signed: bool,
    },
    Float32,
    Float64,
    Decimal {
        precision: i32,
        scale: i32,
    },
    Bool,
    Enum,
    String,
    Date,
    Date32,
    DateTime(Option<Tz>),
    DateTime64(u32, Option<Tz>),
    /// A Unix time in an integer, with so many digits after the second.
    Epoch(u32),
    IsoText,
}

impl Kind {
    pub(super) const INT32: Self = Self::Integer { bits: 32, is_signed: true };

    pub(super) fn any_number(dice: &mut Dice) -> Self {
        match dice.random.u8(..10) {
            0..5 => Self::Integer {
                bits: dice.pick(&[8, 16, 32, 64, 64, 128, 256]),
                is_signed: dice.percent(50),
            },
            5 => Self::Float32,
            6 => Self::Float64,
            _ => {
                let precision = dice.pick(&[5, 9, 18, 20, 38, 50, 76]);
                let scale = dice.pick(&[0, 2, 2, 4, precision / 2, precision]);
                Self::Decimal { precision, scale }
            }
        }
    }

    pub(super) fn any_time(dice: &mut Dice) -> Self {
        let zone = dice.percent(75).then(|| dice.some_zone());
        match dice.random.u8(..8) {
            0 => Self::Date,
            1 => Self::Date32,
            2..5 => Self::DateTime(zone),
            _ => Self::DateTime64(dice.pick(&[0, 1, 3, 6, 9]), zone),
        }
    }

    pub(super) fn is_number(self) -> bool {
        self.is_float() || self.range().is_some()
    }

    pub(super) fn is_float(self) -> bool {
        matches!(self, Self::Float32 | Self::Float64)
    }

    pub(super) fn has_256_bits(self) -> bool {
        matches!(self, Self::Integer { bits: 256, .. } | Self::Decimal { precision: 39.., .. })
    }

    pub(super) fn is_day(self) -> bool {
        matches!(self, Self::Date | Self::Date32)
    }

    /// The test's ClickHouse keeps UTC.
    pub(super) fn zone(self) -> Tz {
        match self {
            Self::DateTime(Some(zone)) | Self::DateTime64(_, Some(zone)) => zone,
            _ => Tz::UTC,
        }
    }

    /// The nanoseconds from one time that it holds to the next.
    pub(super) fn tick(self) -> i128 {
        match self {
            Self::DateTime64(places, _) | Self::Epoch(places) => 10_i128.pow(9 - places),
            Self::Date | Self::Date32 => clock::instant(clock::DAY),
            _ => SECOND,
        }
    }

    /// An exact number's least and greatest values, and the step between values.
    pub(super) fn range(self) -> Option<[Number; 3]> {
        let (two, one) = (whole(2), whole(1));
        Some(match self {
            Self::Bool => [whole(0), one.clone(), one],
            Self::Integer { bits, is_signed: false } => [whole(0), two.pow(bits) - &one, one],
            Self::Integer { bits, .. } => [-two.pow(bits - 1), two.pow(bits - 1) - &one, one],
            Self::Decimal { precision, scale } => {
                let most = ten_to(precision - scale) - ten_to(-scale);
                [-most.clone(), most, ten_to(-scale)]
            }
            _ => return None,
        })
    }

    pub(super) fn sql(self) -> String {
        match self {
            Self::Integer { bits, is_signed: true } => format!("Int{bits}"),
            Self::Integer { bits, .. } => format!("UInt{bits}"),
            Self::Decimal { precision, scale } => format!("Decimal({precision}, {scale})"),
            Self::Enum => {
                let values = ENUM.map(|(name, number)| format!("{} = {number}", quoted(name)));
                format!("Enum8({})", values.join(", "))
            }
            Self::DateTime(None) => "DateTime".into(),
            Self::DateTime(Some(zone)) => format!("DateTime('{zone}')"),
            Self::DateTime64(places, None) => format!("DateTime64({places})"),
            Self::DateTime64(places, Some(zone)) => format!("DateTime64({places}, '{zone}')"),
            Self::Epoch(0) => "UInt32".into(),
            Self::Epoch(3) => "Int64".into(),
            Self::Epoch(_) => "UInt64".into(),
            Self::IsoText => "String".into(),
            plain => format!("{plain:?}"),
        }
    }

    /// An extreme value is at or near an end of the type's range.
    pub(super) fn draw(self, dice: &mut Dice, is_extreme: bool) -> Cell {
        if let Some([least, most, step]) = self.range() {
            let inward = &step * whole(dice.pick(&[0, 0, 1, 2]));
            let number = match (is_extreme, dice.percent(50)) {
                (true, true) => &most - inward,
                (true, false) => &least + inward,
                (false, true) => whole(dice.random.i8(-2..4)),
                (false, false) => step * whole(dice.random.i16(-100..1000)),
            };
            return Cell::Number(number.clamp(least, most));
        }
        let float = match is_extreme {
            true if self == Self::Float32 => dice.pick(&[3e38, -3e38, 1e-38, 16_777_216.0]),
            true => dice.pick(&[1e300, -1e300, 1e-30, 9_007_199_254_740_994.0]),
            false if dice.percent(30) => dice.random.f64() * 1000.0,
            false => f64::from(dice.random.i8(-5..20)) / 10.0,
        };
        match self {
            Self::Float32 => Cell::Number(Number::from_float(float as f32).unwrap()),
            Self::Float64 => Cell::Number(Number::from_float(float).unwrap()),
            Self::Enum => Cell::Text(dice.pick(&ENUM).0.into()),
            Self::String => Cell::Text(dice.pick(&TEXTS).into()),
            _ => self.draw_time(dice, is_extreme),
        }
    }

    fn draw_time(self, dice: &mut Dice, is_extreme: bool) -> Cell {
        // The wide types stay a day inside their range, so that every zone's clock can show them.
        let ends = match self {
            Self::Date => ["1970-01-01 00:00:00", "2149-06-06 00:00:00"],
            Self::Date32 => ["1900-01-01 00:00:00", "2299-12-31 00:00:00"],
            Self::DateTime64(9, _) => ["1900-01-02 00:00:00", "2262-01-01 00:00:00"],
            Self::DateTime64(..) => ["1900-01-02 00:00:00", "2299-12-30 23:59:59.999999"],
            _ => ["1970-01-01 00:00:00", "2106-02-07 06:28:15"],
        };
        let [first, last] = ends.map(|end| clock::parse(end).unwrap());
        let at = if is_extreme { dice.pick(&[first, last]) } else { dice.time().max(first) };
        match self.is_day() {
            true => Cell::Day(clock::wall(Tz::UTC, at).date()),
            false => Cell::Time(at - at.rem_euclid(self.tick())),
        }
    }

    pub(super) fn literal(self, cell: &Cell) -> String {
        match (cell, self) {
            (Cell::Null, _) => "NULL".into(),
            // ClickHouse does not always read a float's digits as the nearest float.
            (Cell::Number(number), Self::Float32) => {
                let bits = (number.to_f64().unwrap() as f32).to_bits();
                format!("reinterpretAsFloat32(toUInt32('{bits}'))")
            }
            (Cell::Number(number), Self::Float64) => {
                format!("reinterpretAsFloat64(toUInt64('{}'))", number.to_f64().unwrap().to_bits())
            }
            (Cell::Number(number), _) => cells::digits(number),
            (Cell::Text(text), _) => quoted(text),
            (Cell::Day(day), _) => format!("'{day}'"),
            (Cell::Time(at), Self::DateTime64(places, _)) => {
                format!("toDateTime64('{}', {places}, 'UTC')", clock::wall(Tz::UTC, *at))
            }
            (Cell::Time(at), Self::IsoText) => format!("'{}'", iso(*at)),
            (Cell::Time(at), _) => (at / self.tick()).to_string(),
            (Cell::State(values), _) => {
                let values: Vec<_> = values.iter().map(|value| self.literal(value)).collect();
                format!(
                    "CAST({}, 'Array({})')",
                    quoted(&format!("[{}]", values.join(","))),
                    self.sql()
                )
            }
        }
    }

    /// A value as a reply shows it, which for a time is what the column's clock reads.
    pub(super) fn shown(self, cell: &Cell) -> Cell {
        match cell {
            Cell::Time(at) => Cell::Time(clock::reading(self.zone(), *at)),
            other => other.clone(),
        }
    }

    /// A reply's value, to compare with [`Self::shown`].
    pub(super) fn read(self, value: &Value) -> Option<Cell> {
        let text = cells::text_in(value);
        Some(match self {
            _ if value.is_null() => Cell::Null,
            Self::Float32 => Cell::Number(Number::from_float(text.parse::<f32>().ok()?)?),
            Self::Float64 => Cell::Number(Number::from_float(text.parse::<f64>().ok()?)?),
            _ if self.is_number() => Cell::Number(cells::number_in(value)?),
            Self::Enum | Self::String => Cell::Text(value.as_str()?.into()),
            Self::Date | Self::Date32 => Cell::Day(text.parse().ok()?),
            _ => Cell::Time(clock::parse(&text)?),
        })
    }
}

pub(super) fn iso(at: i128) -> String {
    format!("{}Z", clock::wall(Tz::UTC, at)).replace(' ', "T")
}

pub(super) fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'").replace('\n', "\\n"))
}

/// How an Aggregating table merges a column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Merger {
    Simple(&'static str),
    State(&'static str),
}

#[derive(Clone, Debug)]
pub(super) struct Column {
    pub(super) name: String,
    pub(super) kind: Kind,
    /// The share of NULLs, if it is Nullable.
    pub(super) null_percent: Option<u8>,
    pub(super) extreme_percent: u8,
    pub(super) is_low_cardinality: bool,
    pub(super) merger: Option<Merger>,
}

impl Column {
    pub(super) fn plain(name: &str, kind: Kind) -> Self {
        Self {
            name: name.into(),
            kind,
            null_percent: None,
            extreme_percent: 0,
            is_low_cardinality: false,
            merger: None,
        }
    }

    pub(super) fn any(dice: &mut Dice, name: &str, kind: Kind) -> Self {
        Self {
            null_percent: dice.percent(35).then(|| dice.pick(&[10, 30, 30, 90])),
            extreme_percent: dice.pick(&[0, 0, 5, 40]),
            is_low_cardinality: kind == Kind::String && dice.percent(50),
            ..Self::plain(name, kind)
        }
    }

    pub(super) fn is_state(&self) -> bool {
        matches!(self.merger, Some(Merger::State(_)))
    }

    pub(super) fn definition(&self) -> String {
        let mut sql = self.kind.sql();
        if self.null_percent.is_some() {
            sql = format!("Nullable({sql})");
        }
        let sql = match self.merger {
            Some(Merger::Simple(function)) => format!("SimpleAggregateFunction({function}, {sql})"),
            Some(Merger::State(function)) => format!("AggregateFunction({function}, {sql})"),
            None if self.is_low_cardinality => format!("LowCardinality({sql})"),
            None => sql,
        };
        format!("{} {sql}", self.name)
    }

    pub(super) fn draw(&self, dice: &mut Dice) -> Cell {
        let value = |dice: &mut Dice| {
            let is_extreme = dice.percent(self.extreme_percent);
            self.kind.draw(dice, is_extreme)
        };
        if self.is_state() {
            Cell::State(dice.several(3, 5, value))
        } else if dice.percent(self.null_percent.unwrap_or(0)) {
            Cell::Null
        } else {
            value(dice)
        }
    }

    pub(super) fn literal(&self, cell: &Cell) -> String {
        match self.merger {
            Some(Merger::State(function)) => {
                format!("arrayReduce('{function}State', {})", self.kind.literal(cell))
            }
            _ => self.kind.literal(cell),
        }
    }
}
