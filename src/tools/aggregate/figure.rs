//! What the chart of an `aggregate` is made from. The plan says what each column is.

use serde_json::Value;

use super::{
    Arguments,
    fit::{self, Fitted},
    partial,
    plan::{AggregatePlan, Groups, Time},
};
use crate::{
    call::Call,
    output::chart::{
        ChartKind, Figure, RowsFigure,
        reading::{Family, Meaning, Order, Quantity, Reading, Role},
    },
    tools::measure::{Metric, Shape, Subject, context},
};

pub(super) struct Asked<'a> {
    pub(super) arguments: &'a Arguments,
    pub(super) subject: Subject<'a>,
    pub(super) plan: &'a AggregatePlan<'a>,
    pub(super) time: Option<&'a Time>,
    pub(super) top: Groups,
}

impl Asked<'_> {
    /// `fitted` is what the model gets, and `partial` its partial buckets. If it was cut down, the
    /// plan runs again with a chart's caps.
    pub(super) async fn figure(
        &self,
        call: &Call,
        mut fitted: Fitted,
        mut partial: Vec<Value>,
    ) -> Figure {
        let Self { arguments, subject, plan, time, top } = *self;
        let mut is_whole = !fitted.is_reduced(top) && call.has_all_rows(&fitted.answer.rows);
        if !is_whole && call.needs_all_rows(arguments.chart) {
            is_whole = true;
            // The model's own rows make a chart too, which then says what it lacks.
            if let Ok(wider) =
                fit::run(&call.with_time_limit(call.timeout()), plan, top, call.chart_caps()).await
            {
                fitted = wider;
                if let Some(time) = time {
                    let found = partial::of_result(call, subject, plan, time, &fitted).await;
                    partial = found.map(|it| it.labels).unwrap_or_default();
                }
            }
        }
        let keys = usize::from(plan.buckets.is_some()) + plan.groups.len();
        let columns =
            std::iter::repeat_n(Role::Key.into(), keys).chain(plan.metrics.iter().map(meaning));
        let reading = Reading {
            columns: columns.collect(),
            order: match plan.buckets {
                Some(_) => Order::By { column: 0, is_descending: false },
                None => Order::None,
            },
            partial: Some(partial),
            has_fillers: plan.buckets.is_some(),
            ..Reading::default()
        };
        let remarks = [
            (fitted.kept == Groups::Largest).then_some("Only the largest group is drawn."),
            fitted
                .extent
                .filter(|it| it.leaves_out_rows)
                .map(|_| "Only a part of the period is drawn."),
        ];
        let remark = remarks.into_iter().flatten().collect::<Vec<_>>().join(" ");
        let window = [&arguments.from, &arguments.to, &arguments.last].map(Option::as_deref);
        Figure::Rows(Box::new(RowsFigure {
            rows: fitted.answer.rows,
            reading,
            context: context(subject, &arguments.filters, window, time.map(|it| &it.clock)),
            kind: ChartKind::Auto,
            remark: Some(remark).filter(|it| !it.is_empty()),
            is_whole,
        }))
    }
}

fn meaning(metric: &Metric) -> Meaning {
    let of = metric.reads.join(", ");
    match metric.shape {
        Shape::Count => Quantity::new(Family::Count, "", true),
        Shape::Distinct => Quantity::distinct(),
        Shape::Sum => {
            Quantity::new(if metric.counts_rows { Family::Count } else { Family::Sum }, of, true)
        }
        Shape::Average | Shape::Quantile | Shape::Extreme => {
            Quantity::new(Family::Level, of, false)
        }
        Shape::Ratio => Quantity::new(Family::Ratio, "", false),
        Shape::OfStates | Shape::Other => Quantity::new(Family::Other, of, false),
    }
    .into()
}
