//! An exact figure, and how near to it a reply must be.

use chrono::NaiveTime;
use num_traits::{Signed, ToPrimitive, Zero};

use super::{
    cells::{self, Cell, Number, ten_to, whole},
    clock,
    columns::Kind,
};
use crate::support::Value;

/// How far a figure of this size may be out, if it has been through a Float64.
pub(super) fn float_error(size: &Number) -> Number {
    size.abs() * ten_to(-13)
}

/// What a reply must hold.
#[derive(Clone, Debug)]
pub(super) enum Figure {
    Exactly(Kind, Cell),
    /// The number, and how far from it the reply may be.
    Near(Number, Number),
    /// A percentile of times, which is rounded to the column's tick.
    Between(Kind, i128),
    /// The sum of no values, which is NULL in SQL, but 0 in ClickHouse unless it is Nullable.
    EmptySum,
}

pub(super) fn midnight(day: chrono::NaiveDate) -> i128 {
    clock::instant(day.and_time(NaiveTime::MIN).and_utc().timestamp())
}

impl Figure {
    pub(super) const NULL: Self = Self::Exactly(Kind::INT32, Cell::Null);

    pub(super) fn count(count: usize) -> Self {
        Self::Near(whole(count), whole(0))
    }

    pub(super) fn divided(self, by: usize) -> Self {
        match self.number() {
            _ if by == 0 => Self::NULL,
            Some((number, error)) => {
                let error = error + float_error(&number);
                Self::Near(number / whole(by), error / whole(by))
            }
            None => self,
        }
    }

    /// The number and its allowed error, unless the figure is NULL or no number.
    pub(super) fn number(&self) -> Option<(Number, Number)> {
        match self {
            Self::Near(number, error) => Some((number.clone(), error.clone())),
            Self::Exactly(_, Cell::Number(number)) => Some((number.clone(), whole(0))),
            _ => None,
        }
    }

    pub(super) fn accepts(&self, value: &Value) -> bool {
        match self {
            Self::Exactly(kind, cell) => kind.read(value).as_ref() == Some(cell),

            Self::Near(number, error) => {
                cells::number_in(value).is_some_and(|got| (got - number).abs() <= *error)
            }
            Self::Between(kind, at) => match kind.read(value) {
                Some(Cell::Day(day)) => (midnight(day) - at).abs() < kind.tick(),
                Some(Cell::Time(read)) => {
                    let near = [*at, at + kind.tick()].map(|at| at - at.rem_euclid(kind.tick()));
                    near.iter().any(|at| clock::reading(kind.zone(), *at) == read)
                }
                _ => false,
            },
            Self::EmptySum => value.is_null() || cells::number_in(value) == Some(whole(0)),
        }
    }
}

impl std::fmt::Display for Figure {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Near(number, error) if error.is_zero() => out.write_str(&cells::digits(number)),
            Self::Near(number, _) => write!(out, "about {:?}", number.to_f64().unwrap()),
            Self::Exactly(kind, cell) => out.write_str(&kind.literal(cell)),
            Self::Between(kind, at) => write!(out, "about {}", clock::wall(kind.zone(), *at)),
            Self::EmptySum => out.write_str("0 or NULL"),
        }
    }
}
