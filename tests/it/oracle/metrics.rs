//! Metrics, and their exact values.

use std::collections::BTreeSet;

use num_traits::{Signed, ToPrimitive};

use super::{
    cells::{Cell, Number, whole},
    columns::{Kind, Merger},
    dice::Dice,
    engines::Row,
    figures::{Figure, float_error, midnight},
    tables::{self, ID, Table},
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Function {
    Count,
    Uniq,
    Sum,
    Avg,
    Min,
    Max,
    /// In thousandths.
    Percentile(u32),
}

/// What is done with the function's value.
#[derive(Clone, Copy, PartialEq)]
enum Then {
    Nothing,
    Hundredth,
    PerRow,
    LessTheLeast,
}

pub(super) struct Metric {
    pub(super) text: String,
    function: Function,
    column: usize,
    kind: Kind,
    /// Whether the function takes only the rows that meet `id % 3 = 1`.
    has_condition: bool,
    then: Then,
}

impl Metric {
    /// `explain_change` takes only those that are `comparable`.
    pub(super) fn any(dice: &mut Dice, table: &Table, comparable: bool) -> Self {
        use Function::*;
        // `explain_change` refuses states, as it cannot split them among segments.
        let states =
            (0..table.columns.len()).filter(|it| table.columns[*it].is_state() && !comparable);
        let columns: Vec<_> = table.plain_columns().into_iter().chain(states).collect();
        let column = dice.pick(&columns);
        let kind = table.columns[column].kind;
        let percentile = Percentile(dice.pick(&[0, 100, 250, 500, 500, 950, 999, 1000]));
        let function = match table.columns[column].merger {
            Some(Merger::State("sum")) => Sum,
            Some(Merger::State("avg")) => Avg,
            Some(Merger::State("min")) => Min,
            Some(Merger::State("max")) => Max,
            Some(Merger::State("quantile")) => percentile,
            Some(Merger::State(_)) => Uniq,
            _ if kind == Kind::Bool => dice.pick(&[Count, Uniq, Sum, Avg, Min, Max]),
            _ if kind.is_number() => {
                dice.pick(&[Count, Uniq, Sum, Sum, Avg, Avg, Min, Max, percentile, percentile])
            }
            _ if comparable => dice.pick(&[Count, Uniq]),
            _ if matches!(kind, Kind::String | Kind::Enum) => dice.pick(&[Count, Uniq, Min, Max]),
            _ => dice.pick(&[Count, Uniq, Min, Max, percentile]),
        };
        let counts_rows = dice.percent(12) || comparable && matches!(function, Min | Max);
        let (function, column) = if counts_rows { (Count, ID) } else { (function, column) };
        let kind = table.columns[column].kind;
        let is_stored_number = kind.is_number() && !table.columns[column].is_state();
        let then = match function {
            Count | Sum if dice.percent(30) => dice.pick(&[Then::Hundredth, Then::PerRow]),
            Max if is_stored_number && dice.percent(30) => Then::LessTheLeast,
            _ => Then::Nothing,
        };
        let has_condition = dice.percent(20);
        let mut metric = Self { text: String::new(), function, column, kind, has_condition, then };
        metric.text = metric.written(dice, &table.columns[column].name);
        metric
    }

    fn written(&self, dice: &mut Dice, column: &str) -> String {
        let name = match self.function {
            Function::Percentile(500) => "median".into(),
            Function::Percentile(level) if level % 10 == 0 => format!("p{}", level / 10),
            Function::Percentile(level) => format!("p{level}"),
            other => format!("{other:?}").to_lowercase(),
        };
        let call = match (self.column, self.has_condition) {
            (ID, false) if self.then == Then::Nothing => return "count".into(),
            (ID, false) => "count()".into(),
            (ID, true) => "countIf(id % 3 = 1)".into(),
            (_, true) if dice.percent(50) => format!("{name}({column}) FILTER (WHERE id % 3 = 1)"),
            (_, true) => format!("{name}If({column}, id % 3 = 1)"),
            _ if name == "uniq" && dice.percent(40) => format!("count(distinct {column})"),
            _ => format!("{name}({column})"),
        };
        let text = match self.then {
            Then::Nothing => call,
            Then::Hundredth => format!("{call} / 100"),
            Then::PerRow => format!("{call} / count()"),
            Then::LessTheLeast => format!("{call} - min({column})"),
        };
        if dice.percent(20) { format!("{text} AS m{}", dice.random.u32(..)) } else { text }
    }

    pub(super) fn can_rank(&self) -> bool {
        self.kind.is_number() || matches!(self.function, Function::Count | Function::Uniq)
    }

    /// Whether some of the rows may give a figure that no type of ClickHouse's can hold.
    pub(super) fn may_overflow(&self, rows: &[&Row]) -> bool {
        if let (Function::Percentile(_), Kind::Decimal { precision: 76, scale: ..=60 }) =
            (self.function, self.kind)
        {
            // A percentile has up to three digits more than its column.
            let most = self.kind.range().unwrap()[1].clone() / whole(1000);
            return self.values(rows).into_iter().any(|cell| cell.number().abs() > most);
        }
        let adds = self.function == Function::Sum || self.then == Then::LessTheLeast;
        let Some([.., step]) = self.kind.range().filter(|_| adds) else { return false };
        let sizes = self.values(rows).into_iter().map(|cell| cell.number().abs());
        sizes.sum::<Number>() / step >= whole(2).pow(255)
    }

    pub(super) fn in_empty_bucket(&self) -> Figure {
        match self.over(&[]) {
            Figure::EmptySum => Figure::count(0),
            other => other,
        }
    }

    pub(super) fn over(&self, rows: &[&Row]) -> Figure {
        let mut taken = rows.to_vec();
        taken.retain(|row| !self.has_condition || tables::id(row) % 3 == 1);
        let figure = self.of(self.values(&taken));
        match self.then {
            Then::Nothing => figure,
            Then::Hundredth => figure.divided(100),
            Then::PerRow => figure.divided(rows.len()),
            Then::LessTheLeast => figure.number().map_or(Figure::NULL, |(most, _)| {
                let gap = most - self.values(rows).into_iter().min().unwrap().number();
                let error = if self.kind.is_float() { float_error(&gap) } else { whole(0) };
                Figure::Near(gap, error)
            }),
        }
    }

    fn values<'a>(&self, rows: &[&'a Row]) -> Vec<&'a Cell> {
        let values = rows.iter().flat_map(|row| match &row[self.column] {
            Cell::Null => &[],
            Cell::State(values) => values.as_slice(),
            value => std::slice::from_ref(value),
        });
        values.collect()
    }

    fn of(&self, values: Vec<&Cell>) -> Figure {
        let exactly = |cell: Option<&&Cell>| {
            cell.map_or(Figure::NULL, |cell| Figure::Exactly(self.kind, self.kind.shown(cell)))
        };
        match self.function {
            Function::Count => Figure::count(values.len()),
            Function::Uniq => Figure::count(BTreeSet::from_iter(&values).len()),
            Function::Min => exactly(values.iter().min()),
            Function::Max => exactly(values.iter().max()),
            Function::Sum if values.is_empty() => Figure::EmptySum,
            _ if values.is_empty() => Figure::NULL,
            Function::Sum => sum(&values, self.kind.is_float()),
            Function::Avg => {
                sum(&values, self.kind.is_float() || self.kind.has_256_bits()).divided(values.len())
            }
            Function::Percentile(level) => self.percentile(values, level),
        }
    }

    fn percentile(&self, mut values: Vec<&Cell>, level: u32) -> Figure {
        values.sort();
        let place = whole(level) / whole(1000) * whole(values.len() - 1);
        let at = |place: Number| match values[place.to_usize().unwrap().min(values.len() - 1)] {
            Cell::Time(at) => whole(*at),
            Cell::Day(day) => whole(midnight(*day)),
            other => other.number().clone(),
        };
        let [low, high] = [place.floor(), place.ceil()].map(at);
        let value = &low + (&high - &low) * place.fract();
        match self.kind {
            Kind::Decimal { scale: ..=60, .. } => Figure::Near(value, whole(0)),
            kind if kind.is_number() => {
                // A level such as 0.1 is not quite that as a float, and so may reach a neighbour.
                let is_near_miss = place.is_integer() && !level.is_multiple_of(125);
                let [low, high] = match is_near_miss && place.is_positive() {
                    true => [&place - whole(1), &place + whole(1)].map(at),
                    false => [low, high],
                };
                Figure::Near(value, float_error(&low.abs().max(high.abs())))
            }
            kind => Figure::Between(kind, value.floor().to_i128().unwrap()),
        }
    }
}

fn sum(values: &[&Cell], is_in_floats: bool) -> Figure {
    let numbers = || values.iter().map(|cell| cell.number());
    let size = if is_in_floats { numbers().map(Signed::abs).sum() } else { whole(0) };
    Figure::Near(numbers().sum(), float_error(&size))
}
