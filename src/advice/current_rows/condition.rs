//! What a current row meets, beyond being given by FINAL.

use crate::{
    catalogue::Column,
    sql::{DeclaredSql, quote, types::Class},
};

#[derive(Clone)]
pub(super) enum Condition {
    /// The sign column says that the row cancels no other.
    IsState(String),
    /// The column does not mark the row as deleted.
    IsUndeleted(Column),
    /// The team's own.
    Declared(DeclaredSql),
    /// True of every row, but it makes ClickHouse read these columns.
    Reads(Vec<String>),
    /// True of every row, but it sets the filter apart from that of any query without FINAL.
    /// ClickHouse 25.8 remembers the granules in which such a query found no match. It then skips
    /// them under FINAL too, which loses the deletions that they hold.
    OnlyUnderFinal,
}

impl Condition {
    pub(super) fn sql(&self, alias: Option<&str>) -> String {
        let named = |column: &String| match alias {
            Some(alias) => format!("{alias}.{}", quote::name(column)),
            None => quote::name(column),
        };
        match self {
            Self::IsState(sign) => format!("{} = 1", named(sign)),
            Self::IsUndeleted(flag) => is_undeleted(flag, &named(&flag.name)),
            Self::Declared(sql) => sql.bracketed(alias),
            Self::OnlyUnderFinal => "NOT ignore('FINAL')".into(),
            Self::Reads(columns) => {
                format!("NOT ignore({})", columns.iter().map(named).collect::<Vec<_>>().join(", "))
            }
        }
    }
}

/// A flag is a number, the text `true` or `false`, or the time of the deletion.
fn is_undeleted(flag: &Column, name: &str) -> String {
    let class = flag.class();
    let or_else = |blank: &str| match flag.kind().is_nullable() {
        true => format!("ifNull({name}, {blank})"),
        false => name.to_owned(),
    };
    if class.is_number() || *class == Class::Bool {
        format!("{} = 0", or_else("0"))
    } else if class.is_time() {
        format!("ifNull(toInt64({name}), 0) = 0")
    } else if flag.name.ends_with("_at") {
        format!("{} = ''", or_else("''"))
    } else {
        format!("lower(ifNull(toString({name}), '')) NOT IN ('true', '1')")
    }
}
