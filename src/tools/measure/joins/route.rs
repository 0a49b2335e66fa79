//! Which joins lead to the table that a name begins with.
//!
//! Where several do, the caller picks one by the columns that it goes through, as in
//! `airports_via_origin`.

use crate::{
    call::Call,
    error::{Error, Result},
    knowledge::{self, Join, Paths},
    note::Note,
    policy::TableSchema,
    sql::{dotted_paths::DottedPath, quote},
    text::{NAME_CHARS, clip, list_some},
    tools::measure::source::invalid,
};

const VIA: &str = "_via_";
/// How many times [`VIA`] is tried as the end of the table's name.
const MAX_SPLITS: usize = 2;

pub(super) struct Route<'a> {
    /// The first names of the caller's path: a table, perhaps after its database.
    pub(super) table: &'a [String],
    /// One or two.
    pub(super) joins: Vec<Join>,
    /// Whether the caller named the columns to go through.
    is_chosen: bool,
    /// Whether it is known that there is no other.
    is_only: bool,
}

impl<'a> Route<'a> {
    pub(super) async fn find(
        call: &Call,
        base: &TableSchema,
        path: &'a DottedPath,
    ) -> Result<Self> {
        let mut is_all_read = true;
        for table in (1..path.names.len().min(3)).map(|length| &path.names[..length]) {
            let written = table.join(".");
            let splits = written.match_indices(VIA).take(MAX_SPLITS);
            let splits = splits.map(|(at, _)| (&written[..at], Some(&written[at + VIA.len()..])));
            for (target, via) in [(&*written, None)].into_iter().chain(splits) {
                let Paths { found, is_complete } =
                    knowledge::paths(call, &base.table, target).await?;
                is_all_read &= is_complete;
                if found.is_empty() {
                    continue;
                }
                return match chosen(&found, via)[..] {
                    [joins] => Ok(Self {
                        table,
                        joins: joins.into(),
                        is_chosen: via.is_some(),
                        is_only: is_complete,
                    }),
                    _ => Err(question(target, &found, &path.names[table.len()..], path)),
                };
            }
        }
        Err(no_route(call, base, path.root(), is_all_read))
    }

    pub(super) fn caveat(&self) -> Option<String> {
        let is_open = !self.is_only || self.joins.iter().any(|it| it.is_guess);
        let doubt = if self.is_only {
            ""
        } else {
            " Not every table has been read yet, so there may be another way."
        };
        (is_open && !self.is_chosen).then(|| {
            format!("`{}` was reached by {}.{doubt}", self.table.join("."), described(&self.joins))
        })
    }
}

/// The paths that go through the columns in `via`. One that has no further join comes first.
fn chosen<'a>(paths: &'a [Vec<Join>], via: Option<&str>) -> Vec<&'a [Join]> {
    let all = paths.iter().map(Vec::as_slice);
    let Some(via) = via else { return all.collect() };
    let exact: Vec<_> = all.clone().filter(|path| columns(path) == via).collect();
    if exact.is_empty() { all.filter(|path| first_columns(path) == via).collect() } else { exact }
}

fn columns(joins: &[Join]) -> String {
    let own = joins.iter().flat_map(|join| &join.on).map(|(own, _)| &**own);
    own.collect::<Vec<_>>().join("_")
}

fn first_columns(joins: &[Join]) -> String {
    columns(joins.get(..1).unwrap_or_default())
}

fn described<'a>(joins: impl IntoIterator<Item = &'a Join>) -> String {
    let equalities = joins.into_iter().flat_map(|Join { from, to, on, .. }| {
        on.iter().map(move |(own, other)| format!("{}.{own} = {}.{other}", from.name, to.name))
    });
    equalities.collect::<Vec<_>>().join(" and ")
}

/// Lists the name to write for each path. `column` is what the caller wants of the table.
fn question(target: &str, paths: &[Vec<Join>], column: &[String], written: &DottedPath) -> Error {
    let last = |path: &[Join]| path.last().map(|join| join.to.clone());
    let is_one_table = paths.iter().all(|path| last(path) == paths.first().and_then(|it| last(it)));
    let choices = paths.iter().filter_map(|path| {
        let table = last(path)?;
        let short = first_columns(path);
        let is_enough = paths.iter().filter(|other| first_columns(other) == short).count() == 1;
        let name = format!("{}{VIA}{}", table.name, if is_enough { short } else { columns(path) });
        let database = (!is_one_table || target != table.name).then_some(&table.database);
        let names = database.into_iter().chain([&name]).chain(column);
        let names =
            names.map(|it| if quote::is_plain_word(it) { it.clone() } else { quote::name(it) });
        let name = names.collect::<Vec<_>>().join(".") + &written.keys.concat();
        Some(format!("{name} ({})", described(path)))
    });
    invalid(
        format!("It is not clear which join to `{}` is meant.", clip(target, NAME_CHARS)),
        format!("Write one of: {}.", list_some(choices)),
    )
}

/// The name may as well be a misspelt column's. A hidden table gets the answer of a missing one.
fn no_route(call: &Call, base: &TableSchema, name: &str, is_complete: bool) -> Error {
    let joins = knowledge::known_joins(call, &base.table);
    if let Some(join) = joins.iter().find(|it| it.to.name == name && !it.is_to_one()) {
        return invalid(
            format!(
                "`{name}` has several rows for some keys, so the join {} would repeat rows.",
                described([join])
            ),
            Note::from(format!("Measure `{name}` itself"))
                .then_pointer(
                    &["run_query"],
                    ", or join to one row for each key in a SELECT as `query`",
                )
                .then("."),
        );
    }
    let mut error = base.column(name).err().unwrap_or_else(Error::internal);
    error.message += &format!(
        " Nor is `{}` a table that one or two many-to-one joins are known to lead to.",
        clip(name, NAME_CHARS)
    );
    let mut tables: Vec<_> =
        joins.iter().filter(|it| it.is_to_one()).map(|it| &it.to.name).collect();
    tables.sort_unstable();
    tables.dedup();
    let mut hint = String::new();
    if !tables.is_empty() {
        hint += &format!("`{}` joins to: {}. ", base.table.name(), list_some(tables));
    }
    if !is_complete {
        hint += "Not every table has been read yet, so the same call may work in a moment. ";
    }
    let hint = Note::from(hint)
        .then_pointer(&["run_query"], "For another join, give a SELECT as `query`. ")
        .then("An operator can declare a join in the config file. ")
        .then(TableSchema::suggest_columns(name, &base.columns));
    error.hint(hint)
}
