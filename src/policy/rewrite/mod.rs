//! Edits a restricted caller's tree until nothing in it can reach what their scope hides.
//!
//! No step predicts how ClickHouse will resolve a name. Each leaves the name with nothing hidden to
//! resolve to, so a wrong guess here gives an error and not a leak.

mod accounting;
mod barrier;
mod correlated;
mod functions;
mod given_names;
mod limits;
mod operands;
mod readable;
mod sources;
mod stars;
mod subquery;
mod survey;

use std::collections::BTreeSet;

pub(super) use self::{given_names::GivenNames, readable::Readables};
use self::{sources::Confinement, survey::Survey};
use super::{ScopedCatalogue, refusal::Judged};
use crate::{
    catalogue::TTL,
    sql::{CheckedStatement, params::Params, rules::settings, tree::Tree},
    store::Age,
};

/// What the rewritten statement is to read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reads {
    Tables,
    /// Empty tables with the same open columns. No error of such a statement can hold a value.
    Nothing,
}

/// The settings that change what a statement means.
struct Switches<'a> {
    statement: &'a CheckedStatement,
    of_profile: &'a [String],
}

impl Switches<'_> {
    fn is_on(&self, name: &str) -> bool {
        self.statement.setting(name).map_or_else(|| self.is_in_profile(name), settings::is_on)
    }

    /// Whether some part of the statement may run with another value than the usual one.
    fn may_be_changed(&self, name: &str) -> bool {
        self.statement.setting(name).is_some() || self.is_in_profile(name)
    }

    fn is_in_profile(&self, name: &str) -> bool {
        self.of_profile.iter().any(|it| it == name)
    }
}

/// Queries that must succeed before a statement may run.
pub(super) type Trials = BTreeSet<String>;

pub(super) struct Rewritten {
    pub(super) tree: Tree,
    pub(super) tables: Readables,
    pub(super) given_names: GivenNames,
    pub(super) trials: Trials,
    /// Whether a table was replaced by a subquery.
    pub(super) has_subqueries: bool,
    /// Whether a matcher or a NATURAL join takes fewer columns than it would with no scope.
    pub(super) is_narrowed: bool,
}

pub(super) async fn rewrite(
    scoped: &ScopedCatalogue,
    statement: &CheckedStatement,
    params: &Params,
    reading: Reads,
) -> Judged<Rewritten> {
    let overview = scoped.catalogue.overview(Age::AtMost(TTL)).await?;
    let mut tree = statement.tree().clone();
    let mut given_names = GivenNames::for_statement(statement.parsed())?;
    tree.find_ctes(overview.is_at_least(25, 9));
    tree.drop_unused_ctes();
    functions::settle(&mut tree, statement.calls_in_strings(), &overview, &mut given_names)?;

    let mut survey = Survey::of(&mut tree, &scoped.default_database);
    survey.functions.extend(statement.calls_in_strings().iter().map(|it| it.to_ascii_lowercase()));
    let mut tables = Readables::of(scoped, &survey).await?;
    tables.try_policies_of_views(scoped, &survey, params).await;
    operands::settle(&mut tree, scoped, &survey, &mut tables, reading, &mut given_names).await?;
    limits::check(&survey, &tables)?;
    let is_narrowed = reading == Reads::Tables && stars::check(&tree, &tables)?;

    let trials = tables.trials(&survey)?;
    let switches = Switches { statement, of_profile: &overview.switched_on };
    let is_plain =
        reading == Reads::Tables && barrier::plain::accept(&mut tree, &survey, &tables, &switches);
    if !is_plain {
        tables.describe_views(scoped, &survey, params, reading).await?;
    }
    let confinement = Confinement {
        survey: &survey,
        tables: &tables,
        reading,
        is_plain,
        mishandles_correlation: !overview.is_at_least(26, 7),
        accounted: accounting::selects_accounted_for(&tree, &survey, &tables),
        switches: &switches,
    };
    let has_subqueries = confinement.apply(&mut tree, &mut given_names)?;
    Ok(Rewritten { tree, tables, given_names, trials, has_subqueries, is_narrowed })
}
