//! Values whose types ClickHouse does not combine, and types that it does not have.

use super::{
    Fault, Mender,
    changes::shown,
    kinds::{CHOOSES, ValueKind},
};
use crate::sql::{
    tree::{Call, Expr, Interval, Operator},
    types::{Type, TypeArgument, merge_function},
    vocabulary::{is_aggregate, listed},
};

#[rustfmt::skip]
const OTHER_NAMES: [(&[&str], &str); 7] = [
    (&["int2", "int16"], "Int16"), (&["int4", "int32"], "Int32"), (&["int64"], "Int64"),
    (&["float4", "float32"], "Float32"), (&["float8", "float64"], "Float64"),
    (&["string", "bpchar"], "String"), (&["uuid"], "UUID"),
];

impl Mender<'_> {
    pub(super) fn mend_types(&mut self, expr: &mut Expr) {
        if self.fault == Fault::Type {
            if let Some(own) = own_cast(expr).or_else(|| self.scaled_interval(expr)) {
                self.changes.replace(expr, own);
            }
            self.merge_state(expr);
            self.join_decimals_and_floats(expr);
            if let Expr::Binary(left, Operator::Minus, right) = expr
                && let ValueKind::Date | ValueKind::Time = self.kind(left)
                && let ValueKind::Date | ValueKind::Time = self.kind(right)
                && self.blames("minus")
            {
                self.changes.remark = Some(format!(
                    "Name the unit of a difference of times, as in `dateDiff('second', {}, {})`.",
                    shown(right),
                    shown(left)
                ));
            }
        }
        self.keep_nulls(expr);
        self.compare_as_text(expr);
    }

    pub(super) fn is_nullable_column(&self, expr: &Expr) -> bool {
        matches!(expr, Expr::Name(name) if self.nullable.contains(name.last()))
    }

    /// A column of text beside a number always fails, but if it is Nullable, only as it is read.
    fn compare_as_text(&mut self, expr: &mut Expr) {
        use Operator::*;
        let Expr::Binary(left, operator, right) = expr else { return };
        let is_equality = matches!(operator, Equal | NotEqual);
        if !is_equality && !matches!(operator, Less | LessOrEqual | Greater | GreaterOrEqual) {
            return;
        }
        let is_text = |it: &Expr| {
            let is_alias = |name| self.scopes.iter().any(|scope| scope.alias(name).is_some());
            matches!(it, Expr::Name(name) if !name.single().is_some_and(is_alias))
                && self.kind(it) == ValueKind::Text
        };
        let other = match (is_text(left), is_text(right)) {
            (true, false) => right,
            (false, true) => left,
            _ => return,
        };
        match &**other {
            Expr::Number(digits) if is_equality && digits.parse::<u64>().is_ok() => {
                let text = Expr::text(digits);
                self.changes
                    .add("A column of text is compared with a text, such as '5' and not 5.");
                **other = text;
            }
            // Texts and numbers sort differently, and either order may be meant.
            other => self.changes.is_open |= self.kind(other).is_number(),
        }
    }

    /// A NULL fails a cast only as the rows are read, so this does not wait for that error.
    fn keep_nulls(&mut self, expr: &mut Expr) {
        let is_cast = matches!(expr, Expr::Call(call) if listed(&["cast"], &call.name));
        self.changes.is_open |= is_cast && self.fault == Fault::Null;
        let is_renamed = matches!(expr, Expr::Cast(..)) && own_cast(expr).is_some();
        if let Expr::Cast(value, kind) = expr
            && !matches!(value.core(), Expr::Text(_) | Expr::Number(_))
            && (self.fault == Fault::Null || self.is_nullable_column(value.core()))
            && kind.parts().next().is_none()
            && !is_renamed
        {
            **kind = Type::new("Nullable", Some(vec![TypeArgument::Type(Type::clone(kind))]));
            self.changes.add("A cast keeps NULL only if its type is Nullable(…).");
        }
    }

    /// `n * INTERVAL '30 minutes'`, where `n` is whole, as an interval's amount must be.
    fn scaled_interval(&self, expr: &Expr) -> Option<Expr> {
        const UNITS: [&str; 7] = ["SECOND", "MINUTE", "HOUR", "DAY", "WEEK", "MONTH", "YEAR"];
        let Expr::Binary(left, Operator::Multiply, right) = expr else { return None };
        let (interval, times) = match (left.without_brackets(), right.without_brackets()) {
            (Expr::Interval(interval), _) => (interval, right),
            (_, Expr::Interval(interval)) => (interval, left),
            _ => return None,
        };
        (self.kind(times) == ValueKind::Integer).then_some(())?;
        let (amount, unit) = match (&interval.amount, interval.units.as_slice()) {
            (Expr::Text(text), []) => str::from_utf8(text).ok()?.split_once(' ')?,
            (Expr::Text(text), [unit]) => (str::from_utf8(text).ok()?, *unit),
            (Expr::Number(digits), [unit]) => (digits.as_str(), *unit),
            _ => return None,
        };
        let unit = UNITS.into_iter().find(|it| listed(&[it], unit.trim_end_matches(['s', 'S'])))?;
        let amount = Expr::number(amount.parse::<i64>().ok()?);
        let amount = Expr::Binary(times.clone(), Operator::Multiply, amount.into());
        Some(Expr::Interval(
            Interval { amount: Expr::Brackets(amount.into()), units: vec![unit] }.into(),
        ))
    }

    fn merge_state(&mut self, expr: &mut Expr) {
        let Expr::Call(call) = &*expr else { return };
        let [column] = call.arguments.as_slice() else { return };
        let ValueKind::State(function) = self.kind(column) else { return };
        if !is_aggregate(&call.name) || call.name.contains("Merge") {
            return;
        }
        let own = function.name().strip_suffix("If").unwrap_or(function.name());
        let is_same = listed(&[own, function.name()], &call.name)
            || own == "count" && listed(&["sum"], &call.name);
        let has_parameters = call.parameters.is_some() == function.arguments().is_some();
        if is_same && has_parameters && !call.is_distinct {
            let merge = Call { name: format!("{}Merge", function.name()), ..Call::clone(call) };
            self.changes.replace(expr, Expr::Call(merge.into()));
        } else if !listed(&["count", "any", "anyLast"], &call.name) {
            let (merge, column) = (merge_function(&function), shown(column));
            self.changes.remark = Some(format!(
                "`{column}` holds aggregate states. Read it with `{merge}({column})`."
            ));
        }
    }

    fn join_decimals_and_floats(&mut self, expr: &mut Expr) {
        let values: Vec<_> = match expr {
            Expr::Case(case) => {
                case.branches.iter_mut().map(|(_, it)| it).chain(&mut case.otherwise).collect()
            }
            Expr::Array(items) => items.iter_mut().collect(),
            Expr::Call(call) if listed(CHOOSES, &call.name) => call.arguments.iter_mut().collect(),
            Expr::Call(call) if listed(&["if", "multiIf"], &call.name) => {
                let last = call.arguments.len().saturating_sub(1);
                let arguments = call.arguments.iter_mut().enumerate();
                arguments.filter(|(at, _)| at % 2 == 1 || *at == last).map(|(_, it)| it).collect()
            }
            _ => return,
        };
        let (mut decimals, mut floats) = (Vec::new(), Vec::new());
        for value in values {
            match self.kind(value) {
                ValueKind::Decimal => decimals.push(value),
                ValueKind::Float => floats.push(value),
                _ => {}
            }
        }
        if decimals.is_empty() || floats.is_empty() {
            return;
        }
        // A constant can be a Decimal, and the others then stay exact.
        let constants: Option<Vec<_>> = floats.iter().map(|it| as_decimal(it)).collect();
        let Some(constants) = constants else {
            self.changes.add("A Decimal and a Float have no type in common, so use toFloat64().");
            for decimal in decimals {
                *decimal = Expr::call("toFloat64", vec![std::mem::take(decimal)]);
            }
            return;
        };
        floats.into_iter().zip(constants).for_each(|(it, with)| self.changes.replace(it, with));
    }
}

fn as_decimal(constant: &Expr) -> Option<Expr> {
    const MOST_DIGITS: usize = 18;
    let Expr::Number(text) = constant else { return None };
    let (_, fraction) = text.split_once('.')?;
    let is_plain = text.len() <= MOST_DIGITS && fraction.bytes().all(|it| it.is_ascii_digit());
    is_plain
        .then(|| Expr::call("toDecimal64", vec![Expr::text(text), Expr::number(fraction.len())]))
}

fn own_cast(expr: &Expr) -> Option<Expr> {
    let (value, kind) = match expr {
        Expr::Cast(value, kind) => (Expr::clone(value), kind),
        Expr::TextCast(text, kind) => (Expr::text(text), kind),
        _ => return None,
    };
    if listed(&["interval"], kind.name()) && matches!(value, Expr::Text(_)) {
        return Some(Expr::Interval(Interval { amount: value, units: Vec::new() }.into()));
    }
    let (_, own) = OTHER_NAMES.iter().find(|(names, _)| listed(names, kind.name()))?;
    (kind.name() != *own).then(|| Expr::Cast(value.into(), Type::new(*own, None).into()))
}
