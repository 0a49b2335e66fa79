//! The `metrics` argument: any expression of aggregates, with an optional name.
//!
//! [`reading`] finds the aggregates in a metric, and each becomes an [`aggregate`] that is exact
//! for its column's type. [`arithmetic`] writes the expression round them, and [`shape`] tells
//! how the rows make it up. Before all that, [`declared`] puts in the SQL of the team's named metrics.

mod aggregate;
mod arithmetic;
mod declared;
mod division;
mod exact;
mod function;
mod reading;
mod shape;

pub(in crate::tools) use self::{declared::find_origin, shape::Shape};

use self::{
    aggregate::Aggregate,
    arithmetic::{Aggregates, Wide},
    function::{Function, KnownCall},
    reading::{ShortForm, Written, not_a_metric},
    shape::Parts,
};
use super::{
    field::{Field, type_of},
    source::ALIAS,
    subject::Subject,
};
use crate::{
    call::Call,
    error::Result,
    sql::{
        row_expression::{Form, RowExpression},
        tree::{Expr, parse},
        types::Class,
    },
    tools::framework::raw_sql::check_subqueries,
};

pub(in crate::tools) struct Metric {
    /// The result column's name.
    pub(crate) name: String,
    /// Whether the caller gave that name with AS.
    pub(crate) is_named: bool,
    pub(crate) sql: String,
    /// Whether it is 0 for no rows. Any other metric is then null.
    is_total: bool,
    sums_nullable: bool,
    pub(in crate::tools) shape: Shape,
    /// The value of each row that the shape's function is taken of. `None` for a count of rows,
    /// and for a metric that cannot be split among rows.
    pub(crate) argument: Option<Field>,
    /// What each row adds to the divisor of a [`Shape::Ratio`].
    pub(crate) weight: Option<String>,
    /// What the shape's function is multiplied by.
    pub(crate) factor: f64,
    /// The columns and expressions that it reads, as the caller wrote them.
    pub(crate) reads: Vec<String>,
    /// Whether any part of it is a count of rows.
    pub(crate) counts_rows: bool,
    /// Whether each aggregate in it is the sum of a column.
    pub(crate) only_sums: bool,
    /// How text was read, if it was read as numbers.
    pub(crate) notes: Vec<String>,
}

impl Metric {
    pub(in crate::tools) fn is_total(&self) -> bool {
        self.is_total
    }

    /// Whether it should be 0 for no rows, but has a type whose default is NULL.
    pub(in crate::tools) fn is_nullable_total(&self) -> bool {
        self.is_total && self.sums_nullable
    }

    pub(in crate::tools) fn is_row_count(&self) -> bool {
        self.sql == "count()"
    }

    pub(crate) async fn new(call: &Call, subject: Subject<'_>, text: &str) -> Result<Self> {
        let Some(expanded) = declared::expand(call, subject, text).await? else {
            return Self::written(call, subject, text).await;
        };
        let metric = Self::written(call, subject, &expanded).await?;
        Ok(if metric.is_named { metric } else { Self { name: text.trim().into(), ..metric } })
    }

    async fn written(call: &Call, subject: Subject<'_>, text: &str) -> Result<Self> {
        let item = reading::parse(text);
        let written = item.clone().and_then(|item| Written::of(item, text));
        let short = ShortForm::of(text);
        // A short form's argument may be a name with no quotes, or have syntax that the grammar lacks.
        let stands_alone = |short: &&ShortForm| {
            let form = RowExpression::parse(short.argument, ALIAS, |_| false).map(|it| it.form);
            subject.column(short.argument).is_ok()
                || match form {
                    Ok(Form::Words { .. }) => written.is_err(),
                    form => form.is_ok() && item.is_err(),
                }
        };
        if let Some(short) = short.as_ref().filter(stands_alone) {
            let argument = Field::single(call, subject, short.argument).await?;
            let name = format!("{}({})", short.name, argument.name);
            let only = Aggregate::known(short.function.clone(), Some(argument), None)?;
            return Ok(Self::of(name, only.sql.clone(), Parts::of_one(&only), &[&only], subject));
        }
        let item = item?;
        check_subqueries(call, || parse(&format!("SELECT {item}")))?;
        let Written { expr, alias, calls } = written?;
        let mut aggregates = Aggregates(Vec::new());
        for written in calls {
            let aggregate = Box::pin(Aggregate::new(call, subject, &written)).await?;
            aggregates.0.push((written, aggregate));
        }

        let is_total = shape::is_total(&expr, &aggregates);
        let (sql, class, parts) = match aggregates.find(&expr) {
            Some(only) => (only.sql.clone(), only.class.clone(), Parts::of_one(only)),
            None => {
                let (sql, class) = checked_sql(call, subject, &expr, &aggregates).await?;
                // An empty bucket gets its type's default, which this makes NULL.
                let function = if is_total || !class.is_scalar() { "" } else { "toNullable" };
                (format!("{function}({sql})"), class, Parts::of(&expr, &aggregates))
            }
        };
        if class.any(&|it| matches!(it, Class::State(_))) {
            return Err(not_a_metric(text, "it gives an unfinished state"));
        }
        let is_named = alias.is_some();
        let name = alias.unwrap_or_else(|| own_name(text, &expr, short, subject));
        let all: Vec<_> = aggregates.iter().collect();
        Ok(Self { is_named, is_total, ..Self::of(name, sql, parts, &all, subject) })
    }

    fn of(
        name: String,
        sql: String,
        parts: Parts,
        all: &[&Aggregate],
        subject: Subject<'_>,
    ) -> Self {
        let fields = all.iter().flat_map(|it| it.arguments.iter().chain(&it.condition));
        let sums_column = |it: &&Aggregate| {
            it.function == Some(Function::Sum)
                && it.condition.is_none()
                && it.arguments.iter().all(|field| subject.column(&field.name).is_ok())
        };
        Self {
            name,
            is_named: false,
            sql,
            is_total: all.iter().all(|it| it.is_total),
            sums_nullable: all.iter().any(|it| {
                !matches!(it.function, Some(Function::Count | Function::Distinct))
                    && it.arguments.iter().any(|field| field.kind.has("Nullable"))
            }),
            shape: parts.shape,
            argument: parts.value,
            weight: parts.weight,
            factor: parts.factor,
            reads: fields.map(|field| field.name.clone()).collect(),
            counts_rows: all
                .iter()
                .any(|it| it.function == Some(Function::Count) && !it.reads_states()),
            only_sums: all.iter().all(sums_column),
            notes: all.iter().flat_map(|it| it.notes.clone()).collect(),
        }
    }
}

/// The SQL of an expression of aggregates, in a form that ClickHouse takes, and its class.
async fn checked_sql(
    call: &Call,
    subject: Subject<'_>,
    expr: &Expr,
    aggregates: &Aggregates,
) -> Result<(String, Class)> {
    let [exact, inexact] = [Wide::Integers, Wide::Floats].map(|wide| aggregates.sql(expr, wide));
    let (kind, sql) = match type_of(call, subject, &exact).await {
        Err(error) if inexact != exact && !error.may_pass() => {
            (type_of(call, subject, &inexact).await?, inexact)
        }
        kind => (kind?, exact),
    };
    Ok((sql, kind.class().clone()))
}

/// A metric goes by its text, but a short form has one spelling.
fn own_name(text: &str, expr: &Expr, short: Option<ShortForm>, subject: Subject<'_>) -> String {
    let known = match expr {
        Expr::Call(call) if !call.is_distinct => KnownCall::of(call),
        _ => None,
    };
    match (known.filter(|it| it.conditions.is_empty()).map(|it| it.argument), short) {
        (Some(None), _) => "count".into(),
        (Some(Some(argument)), Some(short)) => {
            let column = match argument {
                Expr::Name(name) => name.single().filter(|it| subject.column(it).is_ok()),
                _ => None,
            };
            format!("{}({})", short.name, column.unwrap_or(short.argument))
        }
        _ => text.trim().into(),
    }
}
