//! The two sets of rows that are compared: those of two periods, or of two lists of filters.

use serde_json::Value;

use super::periods::Period;
use crate::{
    call::Call,
    error::Result,
    sql::params::Params,
    tools::measure::{Subject, conditions, filtered},
};

pub(super) struct Filters {
    /// The conditions that the rows of both sides meet.
    pub(super) common: Vec<String>,
    /// Those that only the baseline's rows meet, and those that only the current ones do.
    own: [Vec<String>; 2],
    /// The columns and expressions of those, which tell the sides apart by definition.
    pub(super) dividing: Vec<String>,
    pub(super) params: Params,
}

impl Filters {
    /// With no filters of its own, the baseline has the current ones.
    pub(super) async fn new(
        call: &Call,
        subject: Subject<'_>,
        [baseline, current]: [&[Value]; 2],
        timezone: Option<&str>,
    ) -> Result<Self> {
        let (common, only_current): (Vec<_>, Vec<_>) =
            current.iter().cloned().partition(|it| baseline.is_empty() || baseline.contains(it));
        let only_baseline: Vec<_> =
            baseline.iter().filter(|it| !current.contains(it)).cloned().collect();
        let dividing = filtered(&only_baseline).chain(filtered(&only_current));
        let mut params = Params::new();
        Ok(Self {
            common: conditions(call, subject, &common, timezone, &mut params).await?,
            own: [
                conditions(call, subject, &only_baseline, timezone, &mut params).await?,
                conditions(call, subject, &only_current, timezone, &mut params).await?,
            ],
            dividing: dividing.map(String::from).collect(),
            params,
        })
    }

    pub(super) fn all(&self) -> Vec<&str> {
        self.common.iter().chain(self.own.iter().flatten()).map(String::as_str).collect()
    }

    /// Whether the current side can take rows that meet the baseline's filters too.
    pub(super) fn may_overlap(&self) -> bool {
        !self.own[1].is_empty()
    }

    /// What the baseline's rows meet and what the current ones do, besides the common conditions.
    /// A row that meets both is a current one, unless that would leave the baseline with none.
    pub(super) fn sides(&self, periods: Option<[&Period; 2]>) -> [String; 2] {
        let [baseline, current] = [0, 1].map(|at| {
            let period = periods.map_or("1", |it| &it[at].condition);
            let own = self.own[at].iter().map(|it| format!(" AND {it}"));
            format!("({period}{})", own.collect::<String>())
        });
        match self.own[1].is_empty() && !self.own[0].is_empty() {
            true => [baseline.clone(), format!("({current} AND NOT ifNull({baseline}, 0))")],
            false => [baseline, current],
        }
    }
}
