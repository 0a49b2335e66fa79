//! Tells whose column each dotted name in a caller's text is, and puts our names in its place.

use crate::{
    sql::dotted_paths::DottedPath,
    tools::measure::{field::Field, source::ALIAS, subject::Subject},
};

/// The different paths in `texts` that are no part of the subject, and so must be another table's.
pub(in crate::tools::measure) fn foreign_paths<'a>(
    subject: Subject<'_>,
    texts: impl IntoIterator<Item = &'a str>,
) -> Vec<DottedPath> {
    let mut paths = Vec::new();
    for text in texts.into_iter().filter(|text| text.contains('.')) {
        for path in DottedPath::all_in(text) {
            // A column's name needs no quotes here, whatever is in it.
            let is_in_name = subject.columns().iter().any(|column| {
                column.name.contains(&path.names.join(".")) && text.contains(&column.name)
            });
            let is_own = is_in_name
                || path.root() == ALIAS
                || subject.has_root(path.root())
                || qualifier_length(subject, &path.names).is_some();
            if !is_own && !paths.contains(&path) {
                paths.push(path);
            }
        }
    }
    paths
}

/// A dotted name, without any first parts that name the measured table itself.
pub(in crate::tools::measure) fn own_names<'a>(
    subject: Subject<'_>,
    names: &'a [String],
) -> &'a [String] {
    &names[qualifier_length(subject, names).unwrap_or(0)..]
}

/// How many of `names` are those of the measured table itself, if they begin with it.
fn qualifier_length(subject: Subject<'_>, names: &[String]) -> Option<usize> {
    let table = &subject.table()?.table;
    match names {
        [root, ..] if subject.has_root(root) => None,
        [name, _, ..] if name == table.name() => Some(1),
        [database, name, _, ..] if database == table.database() && name == table.name() => Some(2),
        _ => None,
    }
}

/// A caller's text, in the names that our SQL has.
pub(in crate::tools::measure) enum Localised {
    /// It is one value of a joined table.
    Field(Field),
    Text {
        text: String,
        reads_joined: bool,
    },
}

impl Localised {
    pub(in crate::tools::measure) fn of(subject: Subject<'_>, text: &str) -> Self {
        let fields = subject.joins().map_or(&[][..], |joins| &joins.fields);
        let own = |text: String| Self::Text { text, reads_joined: false };
        if !text.contains('.') {
            return own(text.into());
        }
        if let Some(path) = DottedPath::whole(text) {
            if let Some(length) = qualifier_length(subject, &path.names) {
                return own(path.sql_after(length));
            } else if let Some((_, field)) = fields.iter().find(|(known, _)| *known == path) {
                let mut field = field.clone();
                field.name = text.into();
                return Self::Field(field);
            }
        }
        let mut reads_joined = false;
        let replaced = DottedPath::replace_in(text, |path| {
            if let Some(length) = qualifier_length(subject, &path.names) {
                return Some(format!("{ALIAS}.{}", path.sql_after(length)));
            }
            let (_, field) = fields.iter().find(|(known, _)| known == path)?;
            reads_joined = true;
            Some(field.sql.clone())
        });
        Self::Text { text: replaced.unwrap_or_else(|| text.into()), reads_joined }
    }
}
