//! Writes the SQL for a ClickHouse role that has a scope's rights.

use std::{collections::BTreeSet, sync::Arc};

use crate::{
    auth::rules::{OPEN_VIRTUALS, Pattern},
    catalogue::{is_system_database, lookups::row_policies::Declared, subcolumns},
    error::Result,
    policy::{
        ScopedCatalogue,
        discovery::schema::visible_columns,
        visibility::{self, hidden_rows::TrialPurpose, visible::VisibleCatalogue},
    },
    sql::quote,
    store::Age,
};

const READ: &str = "SELECT, dictGet";

/// Statements and comments, each on one line: a quoted name never holds a line break.
struct Script {
    role: String,
    lines: Vec<String>,
    /// The privileges that Distributed tables need on their shard tables, and those tables.
    on_shards: Vec<(String, String)>,
}

impl Script {
    fn grant(&mut self, privileges: &str, place: &str) {
        self.lines.push(format!("GRANT {privileges} ON {place} TO {};", self.role));
    }

    fn revoke(&mut self, place: &str) {
        self.lines.push(format!("REVOKE {READ} ON {place} FROM {};", self.role));
    }

    fn comment(&mut self, text: &str) {
        self.lines.push(format!("-- {text}"));
    }
}

pub(in crate::policy) async fn role_grants(
    scoped: &ScopedCatalogue,
    role: &str,
) -> Result<Vec<String>> {
    let settings: Vec<_> = scoped.caller.scope.settings.of_tenant().collect();
    let declared_policies = match scoped.is_for_tenant() {
        true => Declared::read(&scoped.reader, &settings).await?.map(Arc::new),
        false => None,
    };
    let rules = visibility::full_rules(scoped).await?;
    script(&ScopedCatalogue { rules, declared_policies, ..scoped.clone() }, role).await
}

async fn script(scoped: &ScopedCatalogue, role: &str) -> Result<Vec<String>> {
    let mut script = Script { role: quote::name(role), lines: Vec::new(), on_shards: Vec::new() };
    let written = &scoped.rules.written;
    let default = &*scoped.default_database;
    let mut whole = BTreeSet::new();
    let mut single = BTreeSet::new();
    for Pattern { database, table } in written.allowed.iter().flatten() {
        let database = database.as_deref().unwrap_or(default);
        match table {
            Some(table) => single.insert((database, &**table)),
            None => whole.insert(database.to_owned()),
        };
    }
    if written.allowed.is_none() {
        script.comment("GRANT cannot say \"every database but these\". Run this again when a database is added.");
        let overview = scoped.catalogue.overview(Age::FRESH).await?;
        whole.extend(overview.databases.keys().cloned().chain([default.to_owned()]));
    }
    whole.retain(|database| scoped.rules.allow_any_in(database));
    single.retain(|(database, name)| {
        scoped.rules.allow(database, name, default) && !whole.contains(*database)
    });

    let listed = scoped.gather_whole(whole.iter().cloned().collect(), Age::FRESH).await?;
    for database in &whole {
        grant_database(scoped, &mut script, &listed, database).await?;
    }
    let named =
        scoped.gather_for(TrialPurpose::Listing, single.iter().copied(), Age::FRESH).await?;
    for (database, name) in single {
        grant_table(scoped, &mut script, &named, database, name, false).await?;
    }
    // Last, since the scope may hide a shard table by name, which revokes these.
    if !script.on_shards.is_empty() {
        script.comment("A Distributed table needs the same on its shard table, which the server still refuses by name. Run this on every node.");
    }
    for (privileges, place) in std::mem::take(&mut script.on_shards) {
        script.grant(&privileges, &place);
    }
    Ok(script.lines)
}

async fn grant_database(
    scoped: &ScopedCatalogue,
    script: &mut Script,
    listed: &Arc<VisibleCatalogue>,
    database: &str,
) -> Result<()> {
    let place = format!("{}.*", quote::name(database));
    let limits_all = scoped.rules.limit_columns(database, "");
    if limits_all {
        script.comment(&format!(
            "GRANT cannot limit the columns of {place}. Run this again when a table is added there."
        ));
    } else {
        script.grant(READ, &place);
        script.comment(&format!("GRANT cannot hide a later view or copy of what the scope hides. If one is made in {place}, run this again."));
    }
    if listed.tables.of(database).next().is_none() && !is_system_database(database) {
        script.comment(&format!("This login sees no table in {place}, so only the scope's own names are used. If it has tables, run this as a login that sees them, with --account."));
    }
    // The rules' own names too, for tables that are made later or that this login cannot see.
    let ruled = scoped.rules.restricting_patterns().filter(|pattern| {
        pattern.database.as_ref().is_none_or(|name| name.to_lowercase() == database.to_lowercase())
    });
    let ruled = ruled.filter_map(|pattern| pattern.table.as_deref());
    let names: BTreeSet<_> =
        listed.tables.of(database).map(|table| &*table.name).chain(ruled).collect();
    for name in names {
        let is_shown = match listed.tables.get(database, name) {
            Some(table) => listed.shows(table),
            None => scoped.rules.allow(database, name, &scoped.default_database),
        };
        if !limits_all && (!is_shown || listed.rules.limit_columns(database, name)) {
            script.revoke(&quote::table(database, name));
        }
        if is_shown {
            grant_table(scoped, script, listed, database, name, true).await?;
        }
    }
    Ok(())
}

async fn grant_table(
    scoped: &ScopedCatalogue,
    script: &mut Script,
    gathered: &Arc<VisibleCatalogue>,
    database: &str,
    name: &str,
    is_covered: bool,
) -> Result<()> {
    let place = quote::table(database, name);
    let table = gathered.get(database, name);
    if gathered.tables.get(database, name).is_some_and(|it| gathered.lacks_policy(it)) {
        script.comment(&format!("{place} is left out, as no row policy filters it by tenant. Add one, or list it in sharedTables, and run this again."));
        return Ok(());
    }
    // A tenant would get every tenant's rows from such a view.
    if !scoped.is_for_tenant()
        && table.as_ref().is_some_and(|it| !it.is_transparent() && it.engine() == "View")
    {
        script.comment(&format!("{place} reads what the scope hides. GRANT can open it alone only if it has SQL SECURITY DEFINER."));
    }
    let shards = table.iter().flat_map(|table| gathered.tables.shard_names(&table.table));
    let shards: Vec<_> = shards.map(|(database, name)| quote::table(database, name)).collect();
    if !gathered.rules.limit_columns(database, name) {
        script.on_shards.extend(shards.into_iter().map(|shard| ("SELECT".into(), shard)));
        if !is_covered {
            script.grant(
                if table.is_none_or(|table| table.engine() == "Dictionary") {
                    READ
                } else {
                    "SELECT"
                },
                &place,
            );
        }
        return Ok(());
    }
    let rule = gathered.rules.columns_of(database, name);
    let mut columns: BTreeSet<_> = rule.names().into_iter().map(String::from).collect();
    let mut virtuals = Vec::new();
    if let Some(table) = table {
        let all = scoped.catalogue.columns(&table.table, true, Age::FRESH).await?;
        // A real column of such a name is the scope's to allow.
        virtuals.extend(OPEN_VIRTUALS.map(|(name, _)| name));
        virtuals.retain(|name| all.every().all(|column| column.name != *name));
        // To ClickHouse, `tags.size0` needs a grant of its own, even where the query says length(tags).
        for column in visible_columns(&rule, &all.list) {
            if ["JSON", "Dynamic", "Variant"].iter().any(|kind| column.kind().has(kind)) {
                script.comment(&format!(
                    "GRANT may need each path of {place}.{} by name. Add those that are read.",
                    quote::name(&column.name)
                ));
            }
            columns.extend(
                subcolumns::of(&column).into_iter().chain([column]).map(|column| column.name),
            );
        }
    } else if !is_covered {
        script.comment(&format!(
            "This login cannot see {place}, so subcolumns such as an array's size0 are left out."
        ));
    }
    if columns.is_empty() {
        script.comment(&format!(
            "GRANT cannot open {place} with no columns, so its rows cannot be counted."
        ));
        return Ok(());
    }
    let columns: Vec<_> =
        columns.iter().map(String::as_str).chain(virtuals).map(quote::name).collect();
    let privileges = format!("SELECT({})", columns.join(", "));
    script.grant(&privileges, &place);
    script.on_shards.extend(shards.into_iter().map(|shard| (privileges.clone(), shard)));
    Ok(())
}
