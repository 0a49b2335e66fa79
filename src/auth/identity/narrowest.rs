//! Which scopes to suggest to an OAuth client, which asks for all that are suggested.

use crate::{
    auth::scope::{Scope, SystemTables},
    config::BUILT_IN_TOOLS,
};

/// Stands for every database or table that no rule names.
const ANY_OTHER: &str = "\0";

/// Those of `offered` that allow no more than another of them does. Scopes that cannot be ranked
/// all stay, since the issuer may grant a user only one of them. `all` includes the scopes whose
/// names must not be published.
pub(super) fn narrowest<'a>(
    offered: &[(&'a str, &Scope)],
    all: &[&Scope],
    default_database: &str,
) -> Vec<&'a str> {
    let strictest = all.iter().map(|scope| Restriction::of(scope)).max();
    let is_within = |a: &Scope, b: &Scope| {
        a.connections.is_within(&b.connections)
            && a.has_no_more_tools_than(b)
            && (a.system_tables != SystemTables::Open || b.system_tables == SystemTables::Open)
            && reads_no_more(a, b, default_database)
    };
    let is_narrower =
        |a: &Scope, b: &Scope| is_within(a, b) && (!is_within(b, a) || has_lower_limits(a, b));
    let is_least = |scope: &Scope| {
        Some(Restriction::of(scope)) == strictest
            && !offered.iter().any(|(_, other)| is_narrower(other, scope))
    };
    offered.iter().filter(|(_, scope)| is_least(scope)).map(|(name, _)| *name).collect()
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Restriction {
    None,
    /// Whatever ClickHouse grants to the scope's own user or role, which is not known here.
    Login,
    Rules,
    /// Defined tools alone.
    Tools,
}

impl Restriction {
    fn of(scope: &Scope) -> Self {
        let is_defined = |tool: &String| !BUILT_IN_TOOLS.contains(&tool.as_str());
        match &scope.tools {
            Some(tools) if tools.iter().all(is_defined) => Self::Tools,
            _ => Self::of_tables(scope),
        }
    }

    fn of_tables(scope: &Scope) -> Self {
        match (scope.is_restricted(), scope.has_own_login()) {
            (true, _) => Self::Rules,
            (false, true) => Self::Login,
            (false, false) => Self::None,
        }
    }
}

/// Whether `b`'s rules let through every table and column that `a`'s do. Tables that the rules
/// treat alike are tried once.
fn reads_no_more(a: &Scope, b: &Scope, default_database: &str) -> bool {
    let patterns = || {
        [a, b].into_iter().flat_map(|scope| {
            let written = &scope.tables.written;
            let narrowed = written.columns.iter().flatten().map(|(pattern, _)| pattern);
            written
                .allowed
                .iter()
                .chain(&written.denied)
                .flatten()
                .chain(narrowed)
                .chain(&written.shared)
        })
    };
    if Restriction::of_tables(a) != Restriction::of_tables(b) {
        return Restriction::of_tables(a) > Restriction::of_tables(b);
    }
    // Only the same settings are known to give the same rows.
    if b.tables.written.is_tenant && a.settings != b.settings {
        return false;
    }
    let mut databases: Vec<_> = patterns().filter_map(|it| it.database.as_deref()).collect();
    databases.extend([default_database, ANY_OTHER]);
    databases.sort_unstable();
    databases.dedup();
    let mut tables = patterns().filter_map(|it| it.table.as_deref()).chain([ANY_OTHER]);
    tables.all(|table| {
        let mut readable =
            databases.iter().filter(|it| a.tables.allow(it, table, default_database));
        readable.all(|database| {
            let shares = |scope: &Scope| {
                let is_named = scope.tables.share_by_name(database, table, default_database);
                is_named || scope.tables.share_all_in(database)
            };
            b.tables.allow(database, table, default_database)
                && (!b.tables.written.is_tenant || !shares(a) || shares(b))
                && a.tables
                    .columns_of(database, table)
                    .is_within(&b.tables.columns_of(database, table))
        })
    })
}

fn has_lower_limits(a: &Scope, b: &Scope) -> bool {
    let exports = (a.export_rows, b.export_rows);
    let [a, b] = [a, b].map(|scope| {
        [scope.max_rows, scope.calls_per_minute, scope.concurrent_queries, scope.max_bytes_to_read]
            .map(|limit| limit.unwrap_or(usize::MAX))
    });
    (a != b || exports.0 != exports.1)
        && exports.0 <= exports.1
        && a.iter().zip(b).all(|(a, b)| *a <= b)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::auth::scope_file;

    fn suggested(scopes: &str) -> Vec<String> {
        let scopes = scope_file::parse(scopes).unwrap();
        let offered: Vec<_> = scopes.iter().map(|(name, scope)| (name.as_str(), scope)).collect();
        let all: Vec<_> = scopes.iter().map(|(_, scope)| scope).collect();
        narrowest(&offered, &all, "shop").into_iter().map(Into::into).collect()
    }

    #[test]
    fn the_wider_of_two_is_left_out_wherever_it_stands() {
        let events = json!({"allowedTables": ["events"]});
        for (wide, narrow) in [
            (json!({}), events.clone()),
            (json!({}), json!({"allowedTools": ["run_query"]})),
            (events.clone(), json!({"allowedTools": ["revenue"]})),
            (json!({"allowedTools": ["a", "b"]}), json!({"allowedTools": ["a"]})),
            (json!({"maxRowLimit": 1}), json!({"deniedTables": ["billing"]})),
            (json!({}), json!({"clickhouseRole": "reader"})),
            (json!({}), json!({"maxRowLimit": 10})),
            (json!({"systemTables": true}), json!({})),
            (json!({"systemTables": true, "maxRowLimit": 1}), json!({"systemTables": false})),
            (json!({}), json!({"maxBytesToRead": 10})),
            (json!({"maxExportRows": 10}), json!({})),
            (json!({"maxExportRows": 10}), json!({"maxExportRows": 9})),
            (
                events.clone(),
                json!({"allowedTables": ["events"], "clickhouseSettings": {"SQL_t": 1}}),
            ),
            (
                json!({"sharedTables": ["countries"], "clickhouseSettings": {"SQL_t": 1}}),
                json!({"clickhouseSettings": {"SQL_t": 1}}),
            ),
            (
                json!({"sharedTables": ["shop.*"], "clickhouseSettings": {"SQL_t": 1}}),
                json!({"sharedTables": ["countries"], "clickhouseSettings": {"SQL_t": 1}}),
            ),
            (json!({"connections": ["default", "logs"]}), json!({})),
            (json!({"clickhouseUser": "root"}), events.clone()),
            (json!({"allowedTables": ["events", "users"], "maxRowLimit": 1}), events.clone()),
            (json!({"allowedTables": ["shop.*"]}), events.clone()),
            (json!({"deniedTables": ["billing"]}), events.clone()),
            (json!({"deniedTables": ["shop.billing"]}), json!({"deniedTables": ["billing"]})),
            (
                events,
                json!({"allowedTables": ["shop.events"], "allowedColumns": {"events": ["id"]}}),
            ),
            (json!({"allowedColumns": {"t": ["a", "b"]}}), json!({"allowedColumns": {"t": ["a"]}})),
        ] {
            for scopes in [json!({"w": wide, "n": narrow}), json!({"n": narrow, "w": wide})] {
                assert_eq!(suggested(&scopes.to_string()), ["n"], "{scopes}");
            }
        }
    }

    #[test]
    fn scopes_that_cannot_be_ranked_all_stay() {
        let scopes = r#"{"both": {"allowedTables": ["a", "b"]}, "a": {"allowedTables": ["a"]}, "b": {"allowedTables": ["b"]}}"#;
        assert_eq!(suggested(scopes), ["a", "b"]);
        assert_eq!(suggested(r#"{"only": {}}"#), ["only"]);
    }
}
