//! What is remembered of a restricted caller's statement, to put its answer in their terms.

use std::sync::Arc;

use super::{
    names::NameSet,
    rewrite::{GivenNames, Rewritten},
};
use crate::{
    clickhouse::RowSet,
    error::{Kind, Result},
    note::Note,
    store::HeapBytes,
};

#[derive(Default)]
pub(super) struct Redactor {
    /// The hidden columns of the tables that the query reads.
    pub(super) hidden_columns: NameSet,
    /// For each of those tables, what the caller may use instead.
    pub(super) alternatives: Vec<String>,
    /// Only for statements whose result is about tables. All of a scope's queries share it.
    pub(super) hidden_tables: Option<Arc<NameSet>>,
    /// Whether the result is a plan, which is withheld if it holds a hidden name.
    pub(super) is_plan: bool,
    /// Those of the caller's SQL. To withhold a plan for one would confirm the caller's guess.
    pub(super) own_words: NameSet,
    /// Whether the query reads a view over something hidden.
    pub(super) is_opaque: bool,
    /// Whether the query reads no table or dictionary at all.
    pub(super) reads_nothing: bool,
    /// Whether a name in the query could turn out to be a hidden column's.
    pub(super) may_lack_columns: bool,
    pub(super) hides_rows: bool,
    pub(super) is_narrowed: bool,
    pub(super) given_names: GivenNames,
}

impl Redactor {
    pub(super) fn new(rewritten: Rewritten) -> Self {
        let Rewritten { tables, given_names, has_subqueries, is_narrowed, .. } = rewritten;
        let alternatives = tables.alternatives();
        Self {
            hidden_columns: tables.hidden_columns().collect(),
            may_lack_columns: has_subqueries && !alternatives.is_empty(),
            alternatives,
            hidden_tables: None,
            is_plan: false,
            own_words: NameSet::default(),
            is_opaque: tables.has_opaque(),
            reads_nothing: !tables.has_any(),
            hides_rows: tables.has_hidden_rows(),
            is_narrowed,
            given_names,
        }
    }

    pub(super) fn restore_names(&self, names: &mut [String]) {
        names.iter_mut().for_each(|name| *name = self.given_names.restore(name));
    }

    pub(super) fn result(&self, mut rows: RowSet) -> Result<RowSet> {
        self.restore_names(&mut rows.columns);
        // How many rows are read would tell which blocks of hidden rows a condition matches.
        rows.hides_rows_read |= self.hides_rows;
        if self.is_narrowed {
            rows.notes.push(
                "A matcher or NATURAL JOIN here takes only the columns in your scope.".into(),
            );
        }
        let Some(tables) = self.hidden_tables.as_ref().filter(|_| self.is_plan) else {
            return Ok(rows);
        };
        // An escaped line break must not join the word after it.
        let text = rows.json.replace("\\n", " ");
        if self.hidden_columns.is_in(&text, &self.own_words)
            || tables.is_after_dot_in(&text.replace('`', ""), &self.own_words)
        {
            return Err(Kind::Forbidden
                .because("The answer would show names outside your scope.")
                .hint(Note::choice(
                    "Use ",
                    &["describe_table", "explain_query"],
                    ", which leave them out.",
                )));
        }
        Ok(rows)
    }
}

impl HeapBytes for Redactor {
    fn heap_bytes(&self) -> usize {
        self.hidden_columns.heap_bytes()
            + self.own_words.heap_bytes()
            + self.alternatives.heap_bytes()
            + self.given_names.heap_bytes()
    }
}
