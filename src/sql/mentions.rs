//! The tables that a statement names, whether or not it may run.

use super::{
    dictionary_argument, function_calls,
    outline::Outline,
    params::{self, Params},
    sets::set_names,
    tokens::Tokens,
};

/// Each as `database.table`. Dictionaries and parameterised views count; table functions do not.
pub(crate) fn tables_named(sql: &str, params: &Params, default_database: &str) -> Vec<String> {
    let Ok(tokens) = Tokens::within_limit(sql) else {
        return Vec::new();
    };
    let inlined = params::inline_identifiers(&tokens, params).ok().flatten();
    let tokens = inlined.as_deref().and_then(|sql| Tokens::new(sql).ok()).unwrap_or(tokens);
    let outline = Outline::of(&tokens);
    let name = |(database, table): (&str, &str)| format!("{database}.{table}");
    let read = outline.tables.iter().filter(|table| {
        let is_function = table.is_call()
            && matches!(&table.parts[..], [only] if super::vocabulary::is_table_function(only));
        !is_function && !outline.names_cte(table)
    });
    let mut names: Vec<_> =
        read.filter_map(|table| table.resolve(default_database).map(name)).collect();
    // After IN, only the catalogue can tell a table from a column, so any name but a CTE's counts.
    let ctes: std::collections::HashSet<_> = outline.ctes.iter().map(|cte| &cte.name).collect();
    let sets = set_names(&tokens);
    let sets = sets.iter().filter(|set| !matches!(&set.parts[..], [only] if ctes.contains(only)));
    names.extend(sets.filter_map(|set| set.as_table(default_database).map(name)));
    let calls = function_calls(&tokens);
    let dictionaries = calls.iter().filter_map(|call| dictionary_argument(&tokens, call)?.ok());
    names.extend(dictionaries.map(|(_, database, dictionary)| {
        name((database.as_deref().unwrap_or(default_database), &dictionary))
    }));
    names.sort_unstable();
    names.dedup();
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_each_way_of_naming_a_table() {
        let params = Params::from_iter([("t".to_owned(), "b".into())]);
        for (sql, expected) in [
            ("SELECT 1 FROM a, {t:Identifier}, a JOIN x.a USING k, column", "d.a d.b x.a"),
            ("WITH c AS (SELECT 1 FROM a) SELECT 1 IN c, 1 IN x.s FROM c", "d.a x.s"),
            ("SELECT dictGet('x.k', 'v', 1) FROM numbers(1), by_kind(k = 1)", "d.by_kind x.k"),
            ("SELECT * FROM mysql('h', db, t, u, pw)", ""),
            ("SELECT 'open FROM a", ""),
        ] {
            assert_eq!(tables_named(sql, &params, "d").join(" "), expected, "{sql}");
        }
    }
}
