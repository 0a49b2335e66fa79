//! What a SHOW statement is about. The grammar has few of them, so this goes by their first words.

use super::ParsedStatement;

/// The words after SHOW that begin a statement about nothing private.
#[rustfmt::skip]
const HARMLESS_SHOWS: &[&str] = &[
    "CHANGED", "CLUSTER", "CLUSTERS", "COLUMNS", "CREATE", "DATABASE", "DATABASES", "DICTIONARIES",
    "DICTIONARY", "ENGINES", "EXTENDED", "FIELDS", "FILESYSTEM", "FULL", "FUNCTIONS", "GRANTS",
    "INDEX", "INDEXES", "INDICES", "KEYS", "MERGES", "PRIVILEGES", "ROLES", "SETTING", "SETTINGS",
    "TABLE", "TABLES", "TEMPORARY", "VIEW", "CURRENT", "ENABLED",
];

/// The words that make `SHOW CREATE` or `SHOW SETTINGS` a statement about accounts or policies.
#[rustfmt::skip]
const PRIVATE_SHOWS: &[&str] = &[
    "USER", "USERS", "ROLE", "PROFILE", "PROFILES", "POLICY", "POLICIES", "ROW",
    "MASKING", "QUOTA", "QUOTAS",
];

/// Whether it is a SHOW that could tell of other users, their SQL or their accounts. Any SHOW that
/// we do not know counts as one.
pub(crate) fn is_private_show(statement: &ParsedStatement) -> bool {
    let tokens = statement.tokens();
    let kind = if tokens.is(2, "SETTINGS") { 3 } else { 2 };
    let is_table = tokens.is_any(1, &["TABLE", "VIEW", "CLUSTER"]) || tokens.is(kind + 1, ".");
    let is_harmless =
        tokens.is_any(1, HARMLESS_SHOWS) && (is_table || !tokens.is_any(kind, PRIVATE_SHOWS));
    tokens.is(0, "SHOW") && !is_harmless
}
