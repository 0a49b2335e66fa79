//! Rewrites a statement with subqueries in the place of its tables with hidden columns: stand-ins
//! for the analyser, or the allowed columns of the real table.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
};

use super::{
    check::Check,
    limited::{Limited, MARK},
    matchers::may_be_star,
};
use crate::{
    error::{Error, Kind, Result},
    sql::{Statement, edits::Edits, outline::TableRef, quote, tokens::MAX_SQL_BYTES},
};

/// A statement made ready to have subqueries where its limited tables are.
pub(super) struct Rewrite<'a> {
    statement: &'a Statement<'a>,
    /// Each mention of a limited table.
    mentions: Vec<(&'a TableRef<'a>, &'a Limited)>,
    /// The SELECTs in which a setting puts FINAL after any PREWHERE.
    merging_selects: HashSet<usize>,
    /// The names that the statement has other than as tables and qualifiers, such as its aliases.
    other_names: HashSet<Cow<'a, str>>,
    edits: Edits,
}

impl<'a> Rewrite<'a> {
    /// `is_all_final` is for when a setting reads every table with FINAL.
    pub(super) fn new(check: &Check<'a>, limited: &'a [Limited], is_all_final: bool) -> Self {
        let (statement, Statement { tokens, outline, .. }) = (check.statement, check.statement);
        let by_name: HashMap<_, _> =
            limited.iter().map(|it| ((it.table.database(), it.table.name()), it)).collect();
        let mentions = check.tables.iter().filter_map(|(index, table)| {
            Some((&outline.tables[*index], *by_name.get(&(table.database(), table.name()))?))
        });
        let merging =
            check.tables.iter().filter(|(_, table)| is_all_final && table.merging().is_some());
        let table_names: HashSet<_> =
            outline.tables.iter().flat_map(|table| table.name.clone()).collect();
        let others = (0..tokens.len()).filter(|at| {
            tokens.is_name(*at) && !tokens.is(at + 1, ".") && !table_names.contains(at)
        });
        let mut rewrite = Self {
            statement,
            mentions: mentions.collect(),
            merging_selects: merging.map(|(index, _)| outline.tables[*index].select).collect(),
            other_names: others.map(|at| tokens.value(at)).collect(),
            edits: check.edits.clone(),
        };
        rewrite.move_prewhere();
        rewrite.shorten_qualifiers(&table_names);
        rewrite
    }

    fn selects(&self) -> HashSet<usize> {
        self.mentions.iter().map(|(mention, _)| mention.select).collect()
    }

    /// Whether names must resolve on the real tables just as they do on stand-ins. A subquery's
    /// value differs between the two, and the analyser skips a branch that a constant rules out.
    pub(super) fn resolves_as_on_stand_ins(&self) -> bool {
        let Statement { tokens, outline, .. } = self.statement;
        let branches = |at: usize| {
            let word = tokens.value(at).to_ascii_lowercase();
            matches!(&*word, "?" | "case" | "if" | "multiif") || word.starts_with("casewith")
        };
        let is_apart = |limited: &Limited| {
            let name = limited.table.name();
            let namesakes = || {
                outline
                    .tables
                    .iter()
                    .filter(|table| table.parts.last().is_some_and(|last| last == name))
            };
            limited.reaches_inside
                || limited.reaches_by_name
                    && (self.other_names.contains(name) || namesakes().nth(1).is_some())
        };
        outline.selects.len() == 1
            && !(0..tokens.len()).any(branches)
            && !self.mentions.iter().any(|(_, limited)| is_apart(limited))
    }

    /// Refuses a statement whose stand-ins would be too long to send, before any is written.
    pub(super) fn check_size(&self) -> Result<()> {
        /// What a stand-in's column takes beyond its name and type.
        const COLUMN_BYTES: usize = 60;
        let mut room = MAX_SQL_BYTES.saturating_sub(self.statement.tokens.sql.len());
        for it in self.mentions.iter().flat_map(|(_, limited)| &limited.columns) {
            room = room.checked_sub(COLUMN_BYTES + it.column.name.len() + it.column.type_name.len()).ok_or_else(|| {
                Kind::Forbidden
                    .because("The query names or matches columns outside your scope, and is too large for their use to be checked.")
                    .hint("Name only the columns that you need, or read each such table once, in a CTE.")
            })?;
        }
        Ok(())
    }

    /// Whether a matcher may take columns straight from a limited table.
    pub(super) fn has_matched_table(&self) -> bool {
        let starred = self.starred_selects();
        self.mentions.iter().any(|(mention, limited)| {
            limited.matchers.of_computed || starred.contains(&mention.select)
        })
    }

    /// A subquery takes no PREWHERE.
    fn move_prewhere(&mut self) {
        for select in self.selects().into_iter().map(|index| &self.statement.outline.selects[index])
        {
            match (&select.prewhere, &select.filter) {
                (Some(prewhere), Some(filter)) => {
                    self.edits.replace(prewhere.start..prewhere.start + 1, "WHERE (");
                    self.edits.replace(filter.start..filter.start + 1, ") AND (");
                    self.edits.insert(filter.end, ")");
                }
                (Some(prewhere), None) => {
                    self.edits.replace(prewhere.start..prewhere.start + 1, "WHERE")
                }
                (None, _) => {}
            }
        }
    }

    /// A table answers to `database.table` and to its name beside its alias, but a subquery does not.
    fn shorten_qualifiers(&mut self, table_names: &HashSet<usize>) {
        let Statement { tokens, outline, .. } = self.statement;
        let mut by_name = HashMap::<_, Vec<_>>::new();
        outline.tables.iter().for_each(|table| {
            by_name.entry(table.parts.last().map(|name| &**name)).or_default().push(table)
        });
        let limited: HashMap<_, _> =
            self.mentions.iter().map(|(_, it)| (it.table.name(), it.table.database())).collect();
        for start in tokens
            .dotted_names()
            .map(|name| name.start)
            .filter(|start| !table_names.contains(start))
        {
            let has_database = tokens.is(start + 3, ".")
                && tokens.is(start + 1, ".")
                && limited.get(&*tokens.value(start + 2)) == Some(&&*tokens.value(start));
            let at = if has_database { start + 2 } else { start };
            let name = tokens.value(at);
            if !tokens.is(at + 1, ".") || !limited.contains_key(&*name) {
                continue;
            }
            // With a second thing of that name, the qualifier could be that one's.
            let qualifier = match by_name.get(&Some(&*name)).map(Vec::as_slice) {
                Some([only]) if !self.other_names.contains(&name) => only.qualifier(tokens),
                _ => name.clone(),
            };
            if has_database || qualifier != name {
                self.edits.replace(start..at + 1, format!(" {}", quote::name(&qualifier)));
            }
        }
    }

    fn with_subqueries(&self, subquery: impl Fn(usize, &TableRef, &Limited) -> String) -> Edits {
        let (mut edits, Statement { tokens, outline, .. }) = (self.edits.clone(), self.statement);
        let qualifiers: HashSet<_> = (0..tokens.len())
            .filter(|at| tokens.is(at + 1, "."))
            .map(|at| tokens.value(at))
            .collect();
        let mut first_with_name = HashMap::new();
        for mention in outline.tables.iter().filter(|mention| mention.alias.is_empty()) {
            first_with_name.entry((mention.select, mention.parts.last())).or_insert(&mention.name);
        }
        for (number, (mention, limited)) in self.mentions.iter().enumerate() {
            // A table may be joined to itself, or share its name with an alias, but a subquery may not.
            let name = limited.table.name();
            let is_first = first_with_name.get(&(mention.select, mention.parts.last()))
                == Some(&&mention.name);
            let keeps_name =
                is_first && (qualifiers.contains(name) || !self.other_names.contains(name));
            let alias = match mention.alias.is_empty() {
                true if keeps_name => format!("AS {}", quote::name(name)),
                true => format!("AS {}", quote::name(&format!("{name}_{number}"))),
                false => String::new(),
            };
            edits.replace(
                mention.name.clone(),
                format!(" ({}) {alias} ", subquery(number, mention, limited)),
            );
            if !mention.modifiers.is_empty() {
                edits.replace(mention.modifiers.clone(), " ");
            }
        }
        edits
    }

    /// `EXPLAIN QUERY TREE` of the statement on stand-ins.
    pub(super) fn probe(&self, options: &str) -> String {
        let Statement { tokens, outline, calls, .. } = self.statement;
        let mut probe = self.with_subqueries(|number, _, limited| limited.stand_in(number));
        // The tree does not look inside view(), which reads all its columns, and it keeps those of
        // EXISTS, which reads none.
        for view in outline
            .tables
            .iter()
            .filter(|table| table.is_call() && table.parts[0].eq_ignore_ascii_case("view"))
        {
            probe.replace(view.name.clone(), "(SELECT DISTINCT * FROM ");
            probe.insert(view.arguments.end, ")");
        }
        for call in calls.iter().filter(|call| tokens.is(call.token, "EXISTS")) {
            probe.replace(call.token..call.token + 1, "(materialize(1) IN (SELECT 1 FROM ");
            probe.insert(tokens.after(call.token + 1), "))");
        }
        probe.replace(0..self.statement.query_start(), format!("EXPLAIN QUERY TREE {options} "));
        probe.apply(tokens)
    }

    /// Whether any of `lines`, from the probe's `tree`, resolves a name to a hidden column.
    pub(super) fn uses_hidden<'t>(
        &self,
        tree: &[String],
        lines: impl Iterator<Item = &'t String>,
    ) -> bool {
        let (mut query, mut stand_ins) = ("", HashMap::new());
        for line in tree.iter().map(|line| line.trim_start()) {
            if let Some(rest) = line.strip_prefix("QUERY id: ") {
                query = rest.split(',').next().unwrap_or_default();
            } else if let Some((_, rest)) =
                line.split_once(MARK).filter(|_| line.starts_with("CONSTANT"))
            {
                let mention = rest
                    .split('*')
                    .next()
                    .and_then(|number| self.mentions.get(number.parse::<usize>().ok()?));
                stand_ins.extend(mention.map(|(_, limited)| (query, *limited)));
            }
        }
        let used = lines.filter_map(|line| {
            let (_, rest) =
                line.trim_start().strip_prefix("COLUMN id: ")?.split_once("column_name: ")?;
            let (rest, source) = rest.rsplit_once(", source_id: ")?;
            Some((source, rest.split_once(", result_type: ")?.0))
        });
        let is_hidden = |limited: &&Limited, name| {
            limited.columns.iter().any(|it| it.is_hidden && it.column.name == name)
        };
        used.collect::<HashSet<_>>().into_iter().any(|(source, name)| {
            stand_ins.get(source).is_some_and(|limited| is_hidden(limited, name))
        })
    }

    /// The edits that put the hidden columns out of reach, unless they would change the rows.
    pub(super) fn confined(&self, has_dummies: bool) -> Result<Edits> {
        let Statement { tokens, outline, .. } = self.statement;
        let refusal = |what: &str, hint: &str| -> Error {
            Kind::Forbidden.because(format!("{what} cannot be used in a query that also names or matches a column outside your scope.")).hint(hint)
        };
        for (index, select) in
            self.selects().into_iter().map(|index| (index, &outline.selects[index]))
        {
            let keeps_unmatched = || {
                tokens.level(select.tokens.clone()).any(|at| {
                    tokens.is_any(at, &["RIGHT", "FULL", "ANY", "PASTE", "FINAL", "ARRAY"])
                })
            };
            if select.prewhere.is_some()
                && (self.merging_selects.contains(&index) || keeps_unmatched())
            {
                return Err(refusal(
                    "PREWHERE before FINAL or such a join",
                    "Use WHERE, or name only the columns that you need.",
                ));
            }
        }
        let starred = self.starred_selects();
        let mut names_by_select = HashMap::new();
        for (mention, limited) in
            self.mentions.iter().filter(|(mention, _)| starred.contains(&mention.select))
        {
            let own = || {
                outline.selects[mention.select]
                    .tokens
                    .clone()
                    .map(|at| tokens.value(at))
                    .collect::<HashSet<_>>()
            };
            let mut extras =
                limited.columns.iter().filter(|it| !it.is_hidden && !it.is_ordinary).peekable();
            if extras.peek().is_none() {
                continue;
            }
            let names = names_by_select.entry(mention.select).or_insert_with(own);
            let is_named = |name: &str| {
                names.contains(name) || name.split('.').all(|part| names.contains(part))
            };
            if limited.matchers.of_computed || extras.any(|it| is_named(&it.column.name)) {
                return Err(refusal(
                    "* beside an ALIAS, MATERIALIZED or virtual column",
                    "Name each column that you need.",
                ));
            }
        }
        Ok(self.with_subqueries(|_, mention, limited| {
            // Token by token, so that no comment comes along.
            let modifiers: Vec<_> = mention.modifiers.clone().map(|at| tokens.text(at)).collect();
            limited.confined(&modifiers.join(" "), has_dummies, starred.contains(&mention.select))
        }))
    }

    /// The SELECTs that may take columns by `*` or NATURAL JOIN.
    fn starred_selects(&self) -> HashSet<usize> {
        let Statement { tokens, outline, .. } = self.statement;
        let (mut starred, mut open, mut next) = (HashSet::new(), Vec::<usize>::new(), 0);
        let has_any = self.mentions.iter().any(|(_, limited)| limited.matchers.of_ordinary);
        let is_star = |at: &usize| tokens.is(*at, "NATURAL") || may_be_star(tokens, *at);
        // SELECTs are listed in the order that they begin, so the last one open is the innermost.
        for at in (0..tokens.len()).filter(|_| has_any).filter(is_star) {
            while outline.selects.get(next).is_some_and(|select| select.tokens.start <= at) {
                open.push(next);
                next += 1;
            }
            while open.pop_if(|select| outline.selects[*select].tokens.end <= at).is_some() {}
            starred.extend(open.last());
        }
        starred
    }
}
