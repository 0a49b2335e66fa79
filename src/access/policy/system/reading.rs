//! Refuses a statement that reads a closed system table, or definitions that cannot be masked.

use std::{collections::HashSet, sync::Arc};

use super::{
    SYSTEM_DATABASES,
    contents::{Contents, DEFINITIONS, Definitions},
    masking::Reach,
    proxies::{Inputs, name_test},
    refusals,
};
use crate::{
    access::{policy::ScopedCatalogue, scope::SystemTables},
    db::catalogue::{Table, is_system_database},
    error::Result,
    sql::{
        targets::{Part, Route, Target},
        url_secrets::Text,
    },
};

/// What the caller's statement reads, or one of the tables beneath it.
struct Reading {
    targets: Vec<Target>,
    reach: Arc<Reach>,
    /// The table that the caller named, if this is beneath one.
    through: Option<String>,
}

/// Only the catalogue can tell a table after IN from a column, or which dictionaries there are.
fn needs_look_up(target: &Target) -> bool {
    matches!(target.route, Route::Set | Route::Dictionary)
}

impl ScopedCatalogue {
    /// Follows views and the like down to the system tables that they read. A scope with table
    /// rules has had its views judged already.
    pub(super) async fn check_targets(&self, targets: Vec<Target>, reach: &Reach) -> Result<()> {
        let follows_views = match self.system_tables {
            SystemTables::Closed => true,
            SystemTables::Open => reach.reads_plan,
            _ => false,
        };
        let reads_plan = reach.reads_plan;
        let mut level = vec![Reading { targets, reach: Arc::new(reach.clone()), through: None }];
        let mut seen = HashSet::new();
        while let Some(Reading { mut targets, reach, through }) = level.pop() {
            let through = through.as_deref();
            for target in targets.iter().filter(|target| !needs_look_up(target)) {
                self.check_target(target, &reach, through)?;
            }
            targets.retain(|target| match target.name() {
                Some((database, _)) if is_system_database(database) => needs_look_up(target),
                _ => follows_views,
            });
            for (target, table) in self.find_targets(&targets).await? {
                if table.is_system() && needs_look_up(target) {
                    self.check_target(
                        &Target::new((&table.database, &table.name), Route::Set),
                        &reach,
                        through,
                    )?;
                } else if reads_plan && holds_secret(&table) {
                    return Err(refusals::plan_of_view());
                }
                let name = format!("{}.{}", table.database, table.name);
                let takes_in = DEFINITIONS.iter().map(|it| reach.takes_in(it)).collect::<Vec<_>>();
                if seen.insert((name.clone(), takes_in))
                    && let Some(inputs) = Inputs::of(&table)
                {
                    level.push(Reading {
                        targets: inputs.targets,
                        reach: inputs.reach.map_or_else(|| reach.clone(), Arc::new),
                        through: Some(through.map_or(name, String::from)),
                    });
                }
            }
        }
        Ok(())
    }

    fn check_target(&self, target: &Target, reach: &Reach, through: Option<&str>) -> Result<()> {
        let is_closed = self.system_tables == SystemTables::Closed;
        let is_masked = target.route == Route::Source && through.is_none();
        let (is_database, is_name) = (name_test(&target.database), name_test(&target.table));
        for database in SYSTEM_DATABASES.into_iter().filter(|name| is_database(name)) {
            let candidates: Vec<_> = match &target.table {
                Part::Is(name) => Contents::of(database, name).into_iter().collect(),
                _ => {
                    let is_meant =
                        |it: &&Definitions| is_name(it.table) || is_name(&it.table.to_uppercase());
                    let definitions =
                        DEFINITIONS.iter().filter(is_meant).map(Contents::Definitions);
                    std::iter::once(Contents::Private).chain(definitions).collect()
                }
            };
            for contents in candidates {
                match contents {
                    Contents::Private if is_closed => {
                        return Err(refusals::private_table(target, through));
                    }
                    Contents::Definitions(it)
                        if !is_masked && (target.route == Route::Set || reach.takes_in(it)) =>
                    {
                        return Err(refusals::unmasked_definitions());
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }
}

/// A plan can show even what ClickHouse hides in the definition.
fn holds_secret(table: &Table) -> bool {
    table.query().is_some() && Text::Definition.mask(&table.definition).contains("[HIDDEN]")
}
