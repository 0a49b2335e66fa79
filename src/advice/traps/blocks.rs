//! A statement's SELECTs, numbered so that a name can be followed from one to another.

use std::collections::{HashMap, HashSet};

use super::subexpr::{BlockId, Subexpr};
use crate::sql::{
    tree::{
        Arm, Cte, Expr, FromItem, Group, Join, JoinKind, Matched, Name, Over, Query, Relation,
        Select, Source, Strictness, Transformer, Tree, Window, WithItem,
    },
    vocabulary::is_aggregate,
};

/// How far the rules look into one expression, or follow one value through names. It is far past
/// what a person or a model writes, and small enough for the stack.
pub(super) const MAX_DEPTH: usize = 48;
const MAX_SOURCES: usize = 16;
/// A chain of CTEs is as deep as nested subqueries are, to whatever follows a name through it.
const MAX_BLOCKS: usize = 64;

#[derive(Default)]
pub(super) struct Blocks<'a> {
    pub(super) all: Vec<Block<'a>>,
    /// The expressions that the rules are asked about, each after its own parts.
    pub(super) sites: Vec<Site<'a>>,
    /// Each query in an expression, with its first SELECT.
    subqueries: Vec<(&'a Query, BlockId)>,
}

/// One SELECT.
#[derive(Default)]
pub(super) struct Block<'a> {
    pub(super) written: Option<&'a Select>,
    /// The CTEs that it can read, outermost first.
    pub(super) ctes: Vec<&'a Cte>,
    /// The aliases that the WITH clauses around it have given so far.
    pub(super) outer_aliases: HashMap<&'a str, Subexpr<'a>>,
    pub(super) aliases: HashMap<&'a str, Subexpr<'a>>,
    /// The aliases that ARRAY JOIN gives. Each stands for an element, and not for its array.
    pub(super) elements: HashSet<&'a str>,
    pub(super) has_array_join: bool,
    pub(super) items: Vec<Subexpr<'a>>,
    /// The items that have a name.
    pub(super) outputs: HashMap<&'a str, Subexpr<'a>>,
    /// The qualifier of each `*` among the items.
    pub(super) stars: Vec<Option<&'a str>>,
    pub(super) sources: Vec<BlockSource<'a>>,
    /// WHERE and PREWHERE, split at AND.
    pub(super) filters: Vec<Subexpr<'a>>,
    pub(super) groups: Vec<Subexpr<'a>>,
    /// Whether it has ROLLUP, CUBE or GROUPING SETS.
    pub(super) has_subtotals: bool,
    /// The queries whose first SELECT it is.
    pub(super) queries: Vec<&'a Query>,
    pub(super) windows: &'a [(String, Window)],
    /// Whether its rows may differ from those that pass its filters, as under GROUP BY or LIMIT.
    pub(super) is_reduced: bool,
}

/// One source of a SELECT, with the join that adds it.
pub(super) struct BlockSource<'a> {
    pub(super) join: &'a Join,
    pub(super) written: &'a Source,
    /// For a subquery or a CTE, its first SELECT.
    pub(super) block: Option<BlockId>,
    /// Whether an outer join makes up its columns where it has no matching row.
    pub(super) is_optional: bool,
    /// Whether its join can give a row more than one match.
    pub(super) can_repeat: bool,
}

/// An expression, and where it is written.
pub(super) struct Site<'a> {
    pub(super) subexpr: Subexpr<'a>,
    /// The call or operation that it is an argument of.
    pub(super) parent: Option<Subexpr<'a>>,
    pub(super) clause: SiteClause,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum SiteClause {
    On,
    /// WHERE or PREWHERE.
    Filter,
    Other,
}

impl<'a> Blocks<'a> {
    /// `None` for anything but a SELECT that the grammar has all of, and for a very large one.
    pub(super) fn of(tree: &'a Tree) -> Option<Self> {
        let mut walk = BlockWalk::default();
        walk.query(tree.select_query().filter(|_| tree.is_whole())?)?;
        Some(walk.blocks)
    }

    pub(super) fn of_subquery(&self, query: &Query) -> Option<&Block<'a>> {
        let (_, block) = self.subqueries.iter().find(|(it, _)| std::ptr::eq(*it, query))?;
        self.all.get(*block)
    }

    /// The calls and operations that `site` is within, from the inside out.
    pub(super) fn around(&self, site: &Site<'a>) -> impl Iterator<Item = Subexpr<'a>> {
        let mut next = site.parent;
        self.sites.iter().filter_map(move |outer| {
            let found = next.filter(|it| std::ptr::eq(it.expr, outer.subexpr.expr))?;
            next = outer.parent;
            Some(found)
        })
    }

    pub(super) fn sources(&self) -> impl Iterator<Item = &BlockSource<'a>> {
        self.all.iter().flat_map(|block| &block.sources)
    }
}

impl<'a> BlockSource<'a> {
    pub(super) fn table(&self) -> Option<&'a Name> {
        match &self.written.relation {
            Relation::Table(name) if self.written.columns.is_empty() => Some(name),
            _ => None,
        }
    }

    /// The columns after USING.
    pub(super) fn using(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.join.using.iter().flatten().filter_map(|column| match column {
            Expr::Name(name) => name.single(),
            _ => None,
        })
    }
}

#[derive(Default)]
struct BlockWalk<'a> {
    blocks: Blocks<'a>,
    /// What the WITH clauses in force have defined, innermost last.
    ctes: Vec<(&'a Cte, BlockId)>,
    aliases: Vec<(&'a str, Subexpr<'a>)>,
}

impl<'a> BlockWalk<'a> {
    /// Gives the first SELECT, which names the query's columns and lends the others its WITH.
    fn query(&mut self, query: &'a Query) -> Option<BlockId> {
        let ctes_before = self.ctes.len();
        let aliases_before = self.aliases.len();
        let first = self.arm(&query.first)?;
        self.blocks.all[first].queries.push(query);
        for (_, arm) in &query.rest {
            self.blocks.all[first].is_reduced = true;
            self.arm(arm)?;
        }
        self.ctes.truncate(ctes_before);
        self.aliases.truncate(aliases_before);
        Some(first)
    }

    fn arm(&mut self, arm: &'a Arm) -> Option<BlockId> {
        match arm {
            Arm::Select(select) => self.select(select),
            Arm::Brackets(query) => self.query(query),
            Arm::Explain(_) | Arm::Unknown => None,
        }
    }

    fn select(&mut self, select: &'a Select) -> Option<BlockId> {
        let id = self.blocks.all.len();
        if id == MAX_BLOCKS || select.with.is_recursive {
            return None;
        }
        let outer_aliases = self.aliases.iter().copied().collect();
        self.blocks.all.push(Block { written: Some(select), outer_aliases, ..Block::default() });
        for item in &select.with.items {
            match item {
                WithItem::Cte(cte) => {
                    let block = self.query(&cte.query)?;
                    self.ctes.push((cte, block));
                }
                WithItem::Expr(expr) => {
                    let subexpr = self.root(expr, id, SiteClause::Other)?;
                    self.aliases.extend(subexpr.alias.map(|alias| (alias, subexpr)));
                }
            }
        }
        self.blocks.all[id].ctes = self.ctes.iter().map(|(cte, _)| *cte).collect();
        for item in &select.items {
            let subexpr = self.root(item, id, SiteClause::Other)?;
            self.blocks.all[id].add_item(subexpr);
        }
        for item in &select.from {
            self.joined(item, id)?;
        }
        for filter in select.prewhere.iter().chain(&select.filter) {
            let subexpr = self.root(filter, id, SiteClause::Filter)?;
            self.blocks.all[id].add_filter(subexpr);
        }
        for key in select.group.keys.iter().chain(select.group.sets.iter().flatten()) {
            let subexpr = self.root(key, id, SiteClause::Other)?;
            self.blocks.all[id].add_group(subexpr);
        }
        let order = select.order.iter().map(|order| &order.key);
        let windows = select.windows.iter().flat_map(|(_, window)| window_keys(window));
        for expr in select.having.iter().chain(&select.qualify).chain(order).chain(windows) {
            self.root(expr, id, SiteClause::Other)?;
        }
        let Group { has_rollup, has_cube, sets, .. } = &select.group;
        self.blocks.all[id].has_subtotals = *has_rollup || *has_cube || sets.len() > 1;
        self.blocks.all[id].windows = &select.windows;
        self.blocks.all[id].is_reduced = select.is_distinct
            || !select.group.keys.is_empty()
            || !select.group.sets.is_empty()
            || select.qualify.is_some()
            || select.limit_by.is_some()
            || select.limit != Default::default();
        Some(id)
    }

    fn joined(&mut self, item: &'a FromItem, id: BlockId) -> Option<()> {
        let (join, source) = match item {
            FromItem::Source(join, source) => (join, source),
            FromItem::ArrayJoin { arrays, .. } => {
                self.blocks.all[id].has_array_join = true;
                for array in arrays {
                    let alias = self.root(array, id, SiteClause::Other)?.alias;
                    self.blocks.all[id].elements.extend(alias);
                }
                return Some(());
            }
        };
        let block = match &source.relation {
            Relation::Subquery(query) => Some(self.query(query)?),
            Relation::Cte(name) => {
                let found = self.ctes.iter().find(|(cte, _)| cte.name == *name);
                found.filter(|(cte, _)| cte.columns.is_empty()).map(|(_, block)| *block)
            }
            Relation::Table(_) | Relation::Function { .. } | Relation::View(_) => None,
        };
        if let Some(on) = &join.on {
            self.root(on, id, SiteClause::On)?;
        }
        let sources = &mut self.blocks.all[id].sources;
        let is_semi = join.strictness == Some(Strictness::Semi);
        if matches!(join.kind, JoinKind::Right | JoinKind::Full) && !is_semi {
            sources.iter_mut().for_each(|source| source.is_optional = true);
        }
        let takes_all = matches!(join.strictness, None | Some(Strictness::All));
        sources.push(BlockSource {
            join,
            written: source,
            // A list of columns renames those that the SELECT gives.
            block: block.filter(|_| source.columns.is_empty()),
            is_optional: matches!(join.kind, JoinKind::Left | JoinKind::Full) && !is_semi,
            can_repeat: !sources.is_empty() && takes_all && join.kind != JoinKind::Paste,
        });
        (sources.len() <= MAX_SOURCES).then_some(())
    }

    fn root(&mut self, expr: &'a Expr, id: BlockId, clause: SiteClause) -> Option<Subexpr<'a>> {
        let subexpr = Subexpr::root(expr, id);
        self.site(Site { subexpr, parent: None, clause }, MAX_DEPTH)?;
        Some(subexpr)
    }

    fn site(&mut self, site: Site<'a>, depth: usize) -> Option<()> {
        let Some(depth) = depth.checked_sub(1) else { return Some(()) };
        let Site { subexpr, parent, clause } = site;
        if let Some(alias) = subexpr.alias
            && parent.is_none_or(|parent| parent.alias != subexpr.alias)
        {
            self.blocks.all[subexpr.block].aliases.insert(alias, subexpr);
        }
        if let Expr::Subquery(query) | Expr::Exists(query) = subexpr.expr {
            let block = self.query(query)?;
            self.blocks.subqueries.push((query, block));
        }
        for argument in subexpr.arguments() {
            self.site(Site { subexpr: argument, parent: Some(subexpr), clause }, depth)?;
        }
        if let Expr::Call(call) = subexpr.expr
            && let Some(Over::Window(window)) = &call.over
        {
            for key in window_keys(window) {
                self.site(
                    Site { subexpr: subexpr.part(key), parent: Some(subexpr), clause },
                    depth,
                )?;
            }
        }
        self.blocks.sites.push(site);
        Some(())
    }
}

fn window_keys(window: &Window) -> impl Iterator<Item = &Expr> {
    window.partition.iter().chain(window.order.iter().map(|order| &order.key))
}

impl<'a> Block<'a> {
    fn add_item(&mut self, item: Subexpr<'a>) {
        if let Expr::Matcher(matcher) = item.expr {
            // After APPLY, a name no longer stands for the column that had it.
            let is_applied = |it: &Transformer| matches!(it, Transformer::Apply { .. });
            if matches!(matcher.columns, Matched::FieldsOf(_))
                || matcher.transformers.iter().any(is_applied)
            {
                return;
            }
            self.stars.push(matcher.qualifier.as_ref().map(Name::last));
            for transformer in &matcher.transformers {
                let Transformer::Replace { replacements, .. } = transformer else { continue };
                for (expr, name) in replacements {
                    let value = Subexpr { alias: Some(name), ..Subexpr::root(expr, item.block) };
                    self.outputs.insert(name, value);
                }
            }
            return;
        }
        self.items.push(item);
        let name = item.alias.or(item.name().map(|(_, name)| name));
        self.outputs.extend(name.map(|name| (name, item)));
    }

    fn add_filter(&mut self, filter: Subexpr<'a>) {
        if filter.function() == "and" {
            filter.arguments().into_iter().for_each(|part| self.add_filter(part));
        } else {
            self.filters.push(filter);
        }
    }

    fn add_group(&mut self, key: Subexpr<'a>) {
        if *key.expr == Expr::Keyword("ALL") {
            let aggregates = |expr: &Expr| matches!(expr, Expr::Call(it) if is_aggregate(&it.name));
            self.groups.extend(self.items.iter().filter(|item| !item.expr.contains(aggregates)));
        } else {
            let position = key.number().and_then(|number| (number as usize).checked_sub(1));
            self.groups.push(*position.and_then(|at| self.items.get(at)).unwrap_or(&key));
        }
    }
}
