//! One aggregate function of a metric, checked against the columns that it reads.

use super::{
    division::{divides_decimal, in_floats},
    exact::{finish_state, is_widest, quantile, unwrapped_sum, widened},
    function::{Function, KnownCall},
};
use crate::{
    call::Call,
    error::{Error, Result},
    note::Note,
    sql::{
        quote,
        tree::{self, Expr},
        types::{Class, Type, merge_function},
    },
    tools::measure::{Field, Reads, Subject, field::type_of, invalid},
};

/// How the names begin of ClickHouse's other functions that give 0 for no rows.
const TOTALS: &[&str] = &["count", "sum", "uniq"];
/// And of those that take only numbers.
const OF_NUMBERS: &[&str] = &["avg", "corr", "covar", "median", "quantile", "std", "sum", "var"];

pub(super) struct Aggregate {
    /// Needs no further brackets.
    pub(super) sql: String,
    /// `None` for a function that is left to ClickHouse.
    pub(super) function: Option<Function>,
    pub(super) arguments: Vec<Field>,
    /// Picks the rows that it is taken of.
    pub(super) condition: Option<Field>,
    /// That of its value, as far as arithmetic on it must know.
    pub(super) class: Class,
    pub(super) is_total: bool,
    /// How its arguments were read, where that is not plain.
    pub(super) notes: Vec<String>,
}

impl Aggregate {
    pub(super) async fn new(
        call: &Call,
        subject: Subject<'_>,
        written: &tree::Call,
    ) -> Result<Self> {
        let Some(known) = KnownCall::of(written) else {
            return Self::other(call, subject, written).await;
        };
        let mut argument = None;
        if let Some(expr) = known.argument {
            argument = Some(field(call, subject, expr).await?);
        }
        let condition = condition(call, subject, known.conditions).await?;
        Self::known(known.function, argument, condition)
    }

    /// Only a count may have no argument.
    pub(super) fn known(
        function: Function,
        argument: Option<Field>,
        condition: Option<Field>,
    ) -> Result<Self> {
        let mut notes = Vec::new();
        let takes_text = matches!(function, Function::Count | Function::Distinct);
        let argument = argument.map(|it| read(it, !takes_text, &mut notes));
        let (sql, class) = match &argument {
            Some(argument) => sql(&function, argument, condition.as_ref())?,
            None => (count_rows(condition.as_ref()), integer(64)),
        };
        let weighs_rows =
            matches!(function, Function::Sum | Function::Average | Function::Quantile(_));
        notes.extend(argument.as_ref().filter(|_| weighs_rows).and_then(repeated_note));
        let is_total = function.is_total();
        Ok(Self {
            sql: if is_total { sql } else { or_null(&sql, condition.as_ref()) },
            function: Some(function),
            arguments: Vec::from_iter(argument),
            condition,
            class,
            is_total,
            notes,
        })
    }

    /// Any other of ClickHouse's functions, which runs much as it was written.
    async fn other(call: &Call, subject: Subject<'_>, written: &tree::Call) -> Result<Self> {
        let lower = written.name.to_ascii_lowercase();
        let begins = |starts: &[&str]| starts.iter().any(|start| lower.starts_with(start));
        let mut given: Vec<_> = written.arguments.iter().collect();
        let mut conditions = Vec::from_iter(&written.filter);
        let mut name = written.name.clone();
        if let Some(stem) = written.name.strip_suffix("If") {
            name = stem.into();
            conditions.extend(given.pop());
        }
        let mut notes = Vec::new();
        let mut arguments = Vec::new();
        for expr in given {
            arguments.push(read(field(call, subject, expr).await?, begins(OF_NUMBERS), &mut notes));
        }
        if begins(OF_NUMBERS) && !written.is_distinct {
            notes.extend(arguments.first().and_then(repeated_note));
        }
        let condition = condition(call, subject, conditions).await?;

        let mut values: Vec<_> = arguments.iter().map(|it| it.sql.clone()).collect();
        for (value, argument) in values.iter_mut().zip(&arguments) {
            match argument.class() {
                Class::State(state) if state.name() == name => name += "Merge",
                Class::State(state)
                    if !name.contains("Merge") && !state.name().contains("Bitmap") =>
                {
                    return Err(unfit_state(&name, argument, state));
                }
                _ if ["sum", "avg"].contains(&plain_name(&lower)) => *value = widened(argument),
                // These two fail on a Decimal, or square it in too few digits.
                Class::Decimal if begins(&["std", "var"]) => *value = format!("toFloat64({value})"),
                _ => {}
            }
        }
        name += if name == "uniq" { "Exact" } else { "" };
        name += if written.is_distinct { "Distinct" } else { "" };
        name += if condition.is_some() { "If" } else { "" };
        values.extend(condition.iter().map(|it| it.sql.clone()));
        let parameters = written.parameters.iter().map(|parameters| {
            let parameters: Vec<_> = parameters.iter().map(Expr::to_string).collect();
            format!("({})", parameters.join(", "))
        });
        let sql = format!(
            "{}{}({}){}",
            quote::name(&name),
            parameters.collect::<String>(),
            values.join(", "),
            if written.respects_nulls == Some(true) { " RESPECT NULLS" } else { "" }
        );
        let class = type_of(call, subject, &sql).await?.class().clone();
        let is_total = begins(TOTALS) && class.is_number();
        let can_be_null = !is_total && class.is_scalar();
        let sql = if can_be_null { or_null(&sql, condition.as_ref()) } else { sql };
        Ok(Self { sql, function: None, arguments, condition, class, is_total, notes })
    }

    pub(super) fn reads_states(&self) -> bool {
        self.arguments.iter().any(|it| matches!(it.class(), Class::State(_)))
    }
}

/// Without the combinators that leave the function's arithmetic as it is.
fn plain_name(lower: &str) -> &str {
    let suffixes = ["if", "ornull", "ordefault", "distinct"];
    suffixes.iter().fold(lower, |name, suffix| name.strip_suffix(suffix).unwrap_or(name))
}

async fn field(call: &Call, subject: Subject<'_>, expr: &Expr) -> Result<Field> {
    let sql = match expr {
        _ if divides_decimal(expr, subject) => in_floats(expr).to_string(),
        // The error for an unknown column then has its name without quotes.
        Expr::Name(name) if name.single().is_some_and(|it| subject.column(it).is_err()) => {
            expr.readable()
        }
        // A bare word would be taken for a column.
        Expr::Bool(truth) => format!("toBool({truth})"),
        _ => expr.to_string(),
    };
    let mut field = Field::single(call, subject, &sql).await?;
    if field.name == sql {
        field.name = expr.readable();
    }
    Ok(field)
}

async fn condition(call: &Call, subject: Subject<'_>, all: Vec<&Expr>) -> Result<Option<Field>> {
    match Expr::all_of(all.into_iter().cloned().collect()) {
        Some(expr) => field(call, subject, &expr).await.map(Some),
        None => Ok(None),
    }
}

fn read(field: Field, needs_number: bool, notes: &mut Vec<String>) -> Field {
    let field = field.where_present();
    if !(needs_number && field.is_untyped) {
        return field;
    }
    notes
        .push(format!("`{}` was read as a number, leaving out rows where it is none.", field.name));
    field.as_number()
}

/// A sum over a joined table is easily taken for one over that table's own rows.
fn repeated_note(field: &Field) -> Option<String> {
    (field.reads == Reads::Joined).then(|| {
        format!(
            "`{}` is taken once for each row that looks it up. For a figure over its own table's rows, measure that table.",
            field.name
        )
    })
}

/// The function of the rows that meet `condition`, and the class of its value.
fn sql(function: &Function, field: &Field, condition: Option<&Field>) -> Result<(String, Class)> {
    let (suffix, test) =
        condition.map_or(("", String::new()), |it| ("If", format!(", {}", it.sql)));
    let taken = |name: &str, value: &str| format!("{name}{suffix}({value}{test})");
    let class = field.class();
    let is_number = class.is_number() || *class == Class::Bool;
    let name = function.name();
    let found = match (function, class) {
        (_, Class::State(state)) => {
            let level =
                if let Function::Quantile(level) = function { Some(&**level) } else { None };
            let sql = finish_state(state, name, level, (suffix, &format!("{}{test}", field.sql)));
            // A sum of states is no wider than they are, and its type is not worth a query.
            Some((sql.ok_or_else(|| unfit_state(name, field, state))?, Class::Float))
        }
        (Function::Count, _) => Some((taken("count", &field.sql), integer(64))),
        (Function::Distinct, _) => Some((taken("uniqExact", &field.sql), integer(64))),
        (Function::Min | Function::Max, _) => {
            class.is_scalar().then(|| (taken(name, &field.sql), class.clone()))
        }
        (Function::Quantile(level), _) => {
            quantile(level, &field.only_where(condition)).map(|sql| (sql, Class::Float))
        }
        // No number is wider, and an average is a float in any case.
        (Function::Average, _) if is_widest(field) => {
            Some((taken(name, &format!("toFloat64({})", field.sql)), Class::Float))
        }
        (Function::Average, _) => is_number.then(|| (taken(name, &widened(field)), Class::Float)),
        (Function::Sum, _) => is_number.then(|| {
            let class = match class {
                Class::Integer { bits, .. } => integer((bits * 2).clamp(64, 256)),
                Class::Bool => integer(64),
                other => other.clone(),
            };
            (unwrapped_sum(field, |value| taken(name, value)), class)
        }),
    };
    found.ok_or_else(|| {
        unfit(name, field, "Use count or uniq for it, or name a numeric column.".into())
    })
}

fn integer(bits: u16) -> Class {
    Class::Integer { bits, is_signed: true }
}

fn count_rows(condition: Option<&Field>) -> String {
    condition.map_or("count()".into(), |it| format!("countIf({})", it.sql))
}

/// Of no rows, ClickHouse gives 0, 1970 or nan.
fn or_null(sql: &str, condition: Option<&Field>) -> String {
    format!("if({} = 0, NULL, {sql})", count_rows(condition))
}

fn unfit(function: &str, field: &Field, hint: Note) -> Error {
    let (name, kind) = (&field.name, field.kind.shown());
    invalid(format!("{function}() cannot be taken of `{name}`, which is a {kind}."), hint)
}

fn unfit_state(function: &str, field: &Field, state: &Type) -> Error {
    let hint = format!("Use the metric that matches its state, or {}.", merge_function(state));
    unfit(function, field, hint.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The function of a column `x` of this type.
    fn sql(function: &str, kind: &str) -> Option<String> {
        let column = Field::typed("x", "x".into(), Type::of(kind));
        Some(Aggregate::known(Function::named(function)?, Some(column), None).ok()?.sql)
    }

    #[test]
    fn a_total_of_no_rows_is_zero_and_any_other_metric_is_null() {
        assert_eq!(sql("sum", "UInt32").unwrap(), "sum(x)");
        assert_eq!(sql("uniq", "String").unwrap(), "uniqExact(x)");
        assert_eq!(sql("max", "String").unwrap(), "if(count() = 0, NULL, max(x))");
    }

    #[test]
    fn a_metric_stays_exact_in_its_columns_type() {
        assert_eq!(sql("sum", "Nullable(UInt64)").unwrap(), "sum(toInt128(x))");
        assert!(sql("p95", "Float32").unwrap().contains("Inclusive(0.95)(toFloat64(x))"));
        assert!(!sql("p95", "Decimal(9, 2)").unwrap().contains("Float"));
        for (function, kind) in
            [("sum", "String"), ("avg", "Date"), ("p50", "String"), ("min", "Array(UInt8)")]
        {
            assert_eq!(sql(function, kind), None, "{function} of {kind}");
        }
    }

    #[test]
    fn a_state_is_finished_only_by_its_own_function() {
        let state = |function: &str| format!("AggregateFunction({function}, UInt64)");
        assert_eq!(sql("uniq", &state("uniqCombined")).unwrap(), "uniqCombinedMerge(x)");
        assert!(
            sql("p90", &state("quantilesTDigest(0.5, 0.9)"))
                .unwrap()
                .contains("quantilesTDigestMerge(0.90)(x)[1]")
        );
        assert_eq!(sql("sum", &state("avg")), None);
    }
}
