//! The last step: renames each CTE, replaces each table that may not stay as it is, and mends what
//! referred to either.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{
    GivenNames, Readables, Reads, Switches,
    accounting::{Accounted, is_spelt_like_closed_virtual},
    barrier::comparisons::{Comparisons, conjuncts},
    correlated,
    limits::{check_sample, check_shard_functions, refusal},
    readable::Readable,
    subquery::{INNER, Replacement, is_starred},
    survey::Survey,
};
use crate::{
    error::{Error, Kind, Result},
    sql::{
        MAX_SQL_BYTES,
        tree::{visit::VisitMut, *},
    },
};

/// The most tables of one SELECT whose conditions are copied below their barriers.
const MAX_PRUNED_TABLES: usize = 32;

pub(super) struct Confinement<'a> {
    pub(super) survey: &'a Survey,
    pub(super) tables: &'a Readables,
    pub(super) reading: Reads,
    pub(super) is_plain: bool,
    /// Whether this version of ClickHouse needs help with a correlated subquery on a replaced table.
    pub(super) mishandles_correlation: bool,
    pub(super) accounted: Accounted,
    pub(super) switches: &'a Switches<'a>,
}

impl Confinement<'_> {
    /// Returns whether any table was replaced.
    pub(super) fn apply(&self, tree: &mut Tree, given_names: &mut GivenNames) -> Result<bool> {
        let mut sources = Sources {
            plan: self,
            given_names,
            ctes: HashMap::new(),
            qualifiers: HashMap::new(),
            extras: Vec::new(),
            is_copied: false,
            added_bytes: 0,
            has_replaced: false,
            error: None,
        };
        sources.tree(tree);
        sources.error.map_or(Ok(sources.has_replaced), Err)
    }

    fn replacement(&self, source: &Source, is_accounted: bool) -> Option<Replacement<'_>> {
        let table = self.tables.get(&source.relation)?;
        let has_barrier = table.hides_rows && !self.is_plain;
        let is_replaced = has_barrier
            || table.is_limited && !is_accounted
            || !self.is_plain && table.may_use_mask(self.survey)
            || !table.table.is_transparent() && self.may_use_closed_virtual(table)
            || self.reading == Reads::Nothing;
        is_replaced.then(|| Replacement::new(table, has_barrier, self.survey, self.switches))
    }

    /// A table that passes on only some of another's columns passes on its `_partition_id` too.
    fn may_use_closed_virtual(&self, table: &Readable) -> bool {
        let is_closed =
            |word: &String| is_spelt_like_closed_virtual(word) && table.column(word).is_none();
        self.survey.words.iter().any(is_closed)
            || self.switches.may_be_changed("asterisk_include_virtual_columns")
    }

    /// The conditions of `select` that can be copied below the barrier of its source at `place`.
    fn filter_below(&self, select: &Select, place: usize, table: &Readable) -> Option<Expr> {
        if place >= MAX_PRUNED_TABLES || !self.keeps_rows(select, place) {
            return None;
        }
        let qualifier = select.sources().nth(place)?.qualifier()?;
        let lacks = |source: &Source, name: &str| {
            matches!(source.relation, Relation::Table(_))
                && self.tables.get(&source.relation).is_some_and(|it| it.column(name).is_none())
        };
        let is_taken_earlier = |name: &str| !select.sources().take(place).all(|it| lacks(it, name));
        let mut comparisons = Comparisons::new(INNER, table, |name: &Name| {
            let column = table.column_meant(name, qualifier, self.survey);
            column.filter(|_| !name.single().is_some_and(is_taken_earlier))
        });
        let copies: Vec<_> = conjuncts(select.filter.as_ref()?)
            .into_iter()
            .filter_map(|it| comparisons.plain(it))
            .collect();
        Expr::all_of([copies, comparisons.into_guards()].concat())
    }

    /// Whether leaving rows out of the source at `place` can only leave the same rows out of the
    /// join. An outer join would put a row of defaults in their place, and ANY or ASOF another row.
    fn keeps_rows(&self, select: &Select, place: usize) -> bool {
        let is_all = |join: &Join| match join.strictness {
            None => !self.switches.may_be_changed("join_default_strictness"),
            strictness => strictness == Some(Strictness::All),
        };
        select.joins().enumerate().skip(place).all(|(index, join)| match join.kind {
            JoinKind::Comma | JoinKind::Cross => true,
            JoinKind::Inner => is_all(join) && !join.is_lateral,
            JoinKind::Left => index > place,
            JoinKind::Right | JoinKind::Full | JoinKind::Paste => false,
        })
    }

    /// Whether a `*` may take a column of this name from some source.
    fn may_be_starred(&self, name: &str) -> bool {
        let mut columns = self.tables.iter().filter_map(|table| table.column(name));
        self.survey.defines(name)
            || self.survey.passed_on.contains(name)
            || columns.any(|column| is_starred(column, self.switches))
    }

    /// For each source, the columns that correlated subqueries use, where that matters.
    fn correlated(
        &self,
        select: &Select,
        replacements: &[Option<Replacement>],
    ) -> Vec<BTreeSet<String>> {
        let sources = select.sources().zip(replacements).map(|(source, replacement)| {
            source
                .qualifier()
                .zip(replacement.as_ref().map(|it| it.table))
                .filter(|_| self.mishandles_correlation)
        });
        let sources: Vec<_> = sources.take(MAX_PRUNED_TABLES).collect();
        let mut found = correlated::columns(select, &sources, self.tables);
        found.resize(replacements.len(), BTreeSet::new());
        found
    }

    /// A subquery takes no PREWHERE, so it joins the WHERE, provided that leaves the rows as they were.
    fn move_prewhere(&self, select: &mut Select, table: &Readable) -> Result<()> {
        let Some(prewhere) = select.prewhere.take() else { return Ok(()) };
        let may_merge = table.table.merging().is_some()
            || table.table.has_unknown_shards()
            || table.table.engine() == "Merge";
        let is_final = select.sources().next().is_some_and(|it| it.is_final)
            || may_merge && self.switches.may_be_changed("final");
        let joins_arrays =
            select.from.iter().any(|item| matches!(item, FromItem::ArrayJoin { .. }));
        if self.reading == Reads::Tables
            && (is_final || joins_arrays || !self.keeps_rows(select, 0))
        {
            return Err(refusal(
                "In your scope, that table takes no PREWHERE before FINAL, ARRAY JOIN or such a join.",
                "Use WHERE.",
            ));
        }
        select.filter = Expr::all_of([prewhere].into_iter().chain(select.filter.take()).collect());
        Ok(())
    }
}

struct Sources<'a> {
    plan: &'a Confinement<'a>,
    given_names: &'a mut GivenNames,
    /// The name given to each CTE, by its number. No table has such a name, so a use of the CTE where
    /// it is not in force gives an error and reads nothing.
    ctes: HashMap<usize, String>,
    /// For each qualifier that is in force, what it now is, the innermost last.
    qualifiers: HashMap<Vec<String>, Vec<Option<Qualifier<'a>>>>,
    /// For each SELECT that is being walked, what its matchers must leave out.
    extras: Vec<Vec<Extras>>,
    /// Whether ClickHouse may have to copy the plan of the SELECT that is being walked.
    is_copied: bool,
    added_bytes: usize,
    has_replaced: bool,
    error: Option<Error>,
}

/// A table answers to its own name beside its alias, and to `database.name`. What replaces it does not.
#[derive(Clone)]
struct Qualifier<'a> {
    alias: String,
    /// `None` for a CTE.
    table: Option<&'a Readable>,
}

/// The columns of a subquery that a matcher would not have taken from the table.
struct Extras {
    alias: String,
    unstarred: Vec<String>,
    unmatched: Vec<String>,
    /// Whether the SELECT has other sources.
    is_joined: bool,
}

impl<'a> Sources<'a> {
    fn rename(&mut self, cte: &mut CteName) {
        let given = self.ctes.entry(cte.number).or_insert_with(|| self.given_names.give(&cte.name));
        cte.name.clone_from(given);
    }

    /// Stops the edits once the SQL is sure to be too long, so that they cost no more than that.
    fn count(&mut self, bytes: usize) -> Result<()> {
        self.added_bytes += bytes;
        if self.added_bytes <= MAX_SQL_BYTES {
            return Ok(());
        }
        Err(Kind::Forbidden
            .because("The query is too large to be held to your scope.")
            .hint("Name only the columns that you need, keep aliases short, and read each table once, in a CTE."))
    }

    fn replacements(&mut self, select: &Select) -> Result<Vec<Option<Replacement<'a>>>> {
        let plan = self.plan;
        let mut replacements = Vec::new();
        for source in select.sources() {
            if let Some((sample, table)) =
                source.sample.as_ref().zip(plan.tables.get(&source.relation))
            {
                check_sample(sample, table)?;
            }
            let replacement = plan.replacement(source, plan.accounted.has(select));
            if replacement.as_ref().is_some_and(|it| it.table.table.is_sharded()) {
                check_shard_functions(plan.survey)?;
            }
            self.has_replaced |= replacement.is_some();
            self.count(replacement.as_ref().map_or(0, Replacement::least_bytes))?;
            replacements.push(replacement);
        }
        Ok(replacements)
    }

    /// Gives an alias to each source that loses its name, and returns the qualifiers of all.
    fn name_sources(
        &mut self,
        select: &mut Select,
        replacements: &[Option<Replacement<'a>>],
    ) -> HashMap<Vec<String>, Option<Qualifier<'a>>> {
        let aliases = select.sources().filter_map(|source| source.alias.clone());
        let mut qualifiers: HashMap<_, _> = aliases.map(|alias| (vec![alias], None)).collect();
        for (source, replacement) in select.sources_mut().zip(replacements) {
            let Some(name) = source.own_name().map(String::from) else { continue };
            let key = vec![name.clone()];
            let loses_name = replacement.is_some() || matches!(source.relation, Relation::Cte(_));
            if loses_name && source.alias.is_none() {
                // Unlike a table's name, a subquery's alias may not be another's, nor an expression's.
                let is_taken =
                    qualifiers.contains_key(&key) || self.plan.survey.aliases.contains_key(&name);
                source.alias = Some(if is_taken { self.given_names.give(&name) } else { name });
            }
            let table = replacement.as_ref().map(|it| it.table);
            let qualifier =
                source.alias.clone().filter(|_| loses_name).map(|alias| Qualifier { alias, table });
            if let Relation::Table(Name(parts)) = &source.relation {
                qualifiers.entry(parts.clone()).or_insert(qualifier.clone());
            }
            qualifiers.entry(key).or_insert(qualifier);
        }
        qualifiers
    }

    /// With `is_whole`, all of `name` is a qualifier. Returns how many bytes it added.
    fn requalify(&self, name: &mut Name, is_whole: bool) -> usize {
        for length in [2, 1] {
            let Some((start, rest)) = name.0.split_at_checked(length) else { continue };
            let Some(Some(Qualifier { alias, table })) =
                self.qualifiers.get(start).and_then(|it| it.last())
            else {
                continue;
            };
            // The same word may be a tuple's name, and then what follows is no column.
            let has = |table: &Readable, first: &str| {
                table.column(first).is_some()
                    || table.column(&rest.join(".")).is_some()
                    || table.is_limited
            };
            if rest.first().map_or(is_whole, |first| table.is_none_or(|table| has(table, first))) {
                let old: usize = name.0.splice(..length, [alias.clone()]).map(|it| it.len()).sum();
                return alias.len().saturating_sub(old);
            }
        }
        0
    }

    /// Returns how many bytes it added.
    fn matcher(&self, matcher: &mut Matcher) -> Result<usize> {
        let added =
            matcher.qualifier.as_mut().map_or(0, |qualifier| self.requalify(qualifier, true));
        let is_taken = |extras: &&Extras| {
            matcher.qualifier.as_ref().is_none_or(|it| it.single() == Some(&extras.alias))
        };
        let names = self.extras.last().into_iter().flatten().filter(is_taken).flat_map(|extras| {
            match matcher.columns {
                Matched::All => &extras.unstarred[..],
                Matched::Pattern(_) | Matched::Like { .. } => &extras.unmatched,
                Matched::Names(_) | Matched::FieldsOf(_) => &[],
            }
        });
        let names: Vec<_> = names.cloned().collect::<BTreeSet<_>>().into_iter().collect();
        // An EXCEPT would leave out another source's column of that name too.
        let is_joined = self.extras.last().into_iter().flatten().any(|it| it.is_joined);
        if is_joined
            && matcher.qualifier.is_none()
            && names.iter().any(|it| self.plan.may_be_starred(it))
        {
            return Err(refusal(
                "In your scope, * cannot tell a computed or virtual column from another table's column of that name.",
                "Give each table's own, as in `a.*, b.*`.",
            ));
        }
        let added = added + names.iter().map(String::len).sum::<usize>();
        if !names.is_empty() {
            matcher.transformers.insert(0, Transformer::Except { is_strict: false, names });
        }
        Ok(added)
    }

    fn confine(&mut self, select: &mut Select) -> Result<()> {
        let replacements = self.replacements(select)?;
        let correlated = self.plan.correlated(select, &replacements);
        let qualifiers = self.name_sources(select, &replacements);
        let keys: HashSet<_> = qualifiers.keys().cloned().collect();
        for (key, qualifier) in qualifiers {
            self.qualifiers.entry(key).or_default().push(qualifier);
        }
        let extras = select.sources().zip(&replacements).filter_map(|(source, replacement)| {
            let Replacement { unstarred, unmatched, .. } =
                replacement.as_ref().filter(|it| !it.unstarred.is_empty())?;
            Some(Extras {
                alias: source.alias.clone()?,
                unstarred: unstarred.clone(),
                unmatched: unmatched.clone(),
                is_joined: replacements.len() > 1,
            })
        });
        self.extras.push(extras.collect());
        // For each correlated subquery, 25.8 copies the plan of the sources and of the earlier subqueries.
        let was_copied = self.is_copied;
        let is_correlated = correlated.iter().any(|it| !it.is_empty());
        self.is_copied |= is_correlated && correlated::subqueries(select) > 1;
        self.walk_select(select);
        self.is_copied = was_copied;
        self.extras.pop();
        for key in keys {
            self.qualifiers.get_mut(&key).and_then(Vec::pop);
        }
        for item in &mut select.with.items {
            if let WithItem::Cte(cte) = item {
                self.rename(&mut cte.name);
            }
        }
        self.replace(select, &replacements, correlated, was_copied || is_correlated)
    }

    fn replace(
        &self,
        select: &mut Select,
        replacements: &[Option<Replacement>],
        correlated: Vec<BTreeSet<String>>,
        is_copied: bool,
    ) -> Result<()> {
        if let Some(Some(first)) = replacements.first() {
            self.plan.move_prewhere(select, first.table)?;
        }
        let filter = |(place, replacement): (usize, &Option<Replacement>)| {
            self.plan.filter_below(
                select,
                place,
                replacement.as_ref().filter(|it| it.has_barrier)?.table,
            )
        };
        let filters: Vec<_> = replacements.iter().enumerate().map(filter).collect();
        let mut kept = Vec::new();
        for (((source, replacement), filter), correlated) in
            select.sources_mut().zip(replacements).zip(filters).zip(correlated)
        {
            let Some(replacement) = replacement else { continue };
            let qualifier = source.qualifier().unwrap_or_default();
            kept.extend(correlated.iter().map(|column| Expr::Name(Name::of([qualifier, column]))));
            replacement.replace(source, filter, self.plan.reading, is_copied)?;
        }
        // Otherwise 25.8 drops from the subquery each column that only a correlated subquery uses.
        if !kept.is_empty() {
            let condition = Expr::Not(Expr::call("ignore", kept).into());
            select.filter =
                Expr::all_of(select.filter.take().into_iter().chain([condition]).collect());
        }
        Ok(())
    }
}

impl VisitMut for Sources<'_> {
    fn select(&mut self, select: &mut Select) {
        if self.error.is_none()
            && let Err(error) = self.confine(select)
        {
            self.error = Some(error);
        }
    }

    fn source(&mut self, source: &mut Source) {
        if let Relation::Cte(cte) = &mut source.relation {
            self.rename(cte);
        }
        self.walk_source(source);
    }

    fn expr(&mut self, expr: &mut Expr) {
        if self.error.is_some() {
            return;
        }
        let added = match expr {
            Expr::Cte(cte) => {
                self.rename(cte);
                Ok(0)
            }
            Expr::Name(name) if name.0.len() > 1 => Ok(self.requalify(name, false)),
            Expr::Matcher(matcher) => self.matcher(matcher),
            _ => Ok(0),
        };
        self.error = added.and_then(|bytes| self.count(bytes)).err();
        self.walk_expr(expr);
    }
}
