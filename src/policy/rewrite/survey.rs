//! One walk that gives each table its database, and gathers what the later steps ask about.

use std::collections::{HashMap, HashSet};

use crate::sql::{
    is_generator, may_take_function,
    tree::{visit::VisitMut, *},
};

#[derive(Default)]
pub(super) struct Survey {
    default_database: String,
    /// Each mention of a table or a parameterised view, and whether it is read whole.
    pub(super) tables: Vec<(Name, bool)>,
    /// Each call of a parameterised view. `None` if its arguments read a table or a dictionary.
    pub(super) view_calls: Vec<(Name, Option<Relation>)>,
    /// How many times tables and CTEs are named.
    pub(super) mentions: usize,
    /// Each dictionary that is read, with `None` for one whose name is computed.
    pub(super) dictionaries: Vec<Option<Name>>,
    /// The names on the right of an IN that no CTE has.
    pub(super) sets: Vec<Name>,
    /// The names on the right of an IN that a CTE has.
    pub(super) cte_sets: Vec<String>,
    /// Each name in an expression, split at every dot, even one in quotes.
    pub(super) paths: HashSet<Vec<String>>,
    /// Every part of every one of `paths`.
    pub(super) words: HashSet<String>,
    /// Each alias of an expression, with the name that it stands for if it is no more than that.
    pub(super) aliases: HashMap<String, Option<Name>>,
    /// What else the statement defines: lambdas' parameters, and the columns of its own tables.
    pub(super) defined: HashSet<String>,
    /// The columns that a subquery selects by their own names.
    pub(super) passed_on: HashSet<String>,
    /// What may stand before a column's name.
    pub(super) qualifiers: HashSet<String>,
    pub(super) functions: HashSet<String>,
    pub(super) settings: Vec<String>,
    /// The kind of each EXPLAIN.
    pub(super) explains: Vec<&'static str>,
    /// Whether an EXPLAIN is only a part of the statement.
    pub(super) reads_plan: bool,
    /// Whether anything takes columns without naming them.
    pub(super) has_matcher: bool,
    /// Whether anything takes columns by a pattern.
    pub(super) has_pattern: bool,
    queries: usize,
}

impl Survey {
    pub(super) fn of(tree: &mut Tree, default_database: &str) -> Self {
        let mut survey = Self { default_database: default_database.into(), ..Self::default() };
        survey.settings.extend(tree.settings.iter().map(|setting| setting.name.clone()));
        survey.tree(tree);
        survey.reads_plan = !survey.explains.is_empty() && tree.reads_plan();
        if let Body::Describe(source) = &tree.body
            && let (Relation::Table(_), Some(described)) =
                (&source.relation, survey.tables.first_mut())
        {
            described.1 = true;
        }
        survey
    }

    /// Whether the statement gives this name to anything but a CTE.
    pub(super) fn defines(&self, word: &str) -> bool {
        self.aliases.contains_key(word) || self.defined.contains(word)
    }

    /// How many things that may read rows have been met so far.
    fn reads(&self) -> usize {
        self.queries + self.sets.len() + self.cte_sets.len() + self.dictionaries.len()
    }

    fn qualify(&mut self, name: &mut Name) {
        if name.single().is_some() {
            name.0.insert(0, self.default_database.clone());
        }
        self.qualifiers.extend(name.0.iter().cloned());
    }

    fn name(&mut self, Name(parts): &Name) {
        let path: Vec<_> =
            parts.iter().flat_map(|part| part.split('.')).map(String::from).collect();
        if !self.paths.contains(&path) {
            self.words.extend(path.iter().cloned());
            self.paths.insert(path);
        }
    }

    /// A structure, as in `values('ids Array(UInt8)', …)`, defines columns too.
    fn generator(&mut self, arguments: &[Expr]) {
        self.defined.extend(["number", "zero", "generate_series", "prime"].map(String::from));
        for argument in arguments.iter().take(2) {
            if let Expr::Text(text) = argument {
                self.defined
                    .extend(String::from_utf8_lossy(text).split([' ', ',', '`']).map(String::from));
            }
        }
    }
}

/// EXISTS reads no column, so its `*` needs none.
fn drop_star(query: &mut Query) {
    let Arm::Select(select) = &mut query.first else { return };
    if !query.rest.is_empty() {
        return;
    }
    let is_star = |item: &Expr| match item {
        Expr::Matcher(it) => it.columns == Matched::All && it.transformers.is_empty(),
        _ => false,
    };
    // These clauses could refer to the list, or count its distinct rows.
    let is_list_used = !select.group.keys.is_empty()
        || !select.order.is_empty()
        || select.limit_by.is_some()
        || select.is_distinct && select.limit.offset.is_some();
    if !is_list_used {
        select
            .items
            .iter_mut()
            .filter(|item| is_star(item))
            .for_each(|item| *item = Expr::number(1));
    }
}

impl VisitMut for Survey {
    fn query(&mut self, query: &mut Query) {
        self.queries += 1;
        self.walk_query(query);
    }

    fn explain(&mut self, explain: &mut Explain) {
        self.explains.push(explain.kind);
        self.query(&mut explain.query);
    }

    fn select(&mut self, select: &mut Select) {
        self.settings.extend(select.settings.iter().map(|setting| setting.name.clone()));
        self.has_matcher |= select.joins().any(|join| join.is_natural);
        for item in select.items.iter().filter(|_| self.queries > 1) {
            if let Expr::Name(name) = item {
                self.passed_on.insert(name.last().into());
            }
        }
        for item in &select.with.items {
            if let WithItem::Cte(cte) = item {
                self.mentions += 1;
                self.defined.extend(cte.columns.iter().cloned());
            }
        }
        self.walk_select(select);
    }

    fn source(&mut self, source: &mut Source) {
        self.mentions += 1;
        self.qualifiers.extend(source.qualifier().map(String::from));
        self.defined.extend(source.columns.iter().cloned());
        // As in `FROM t AS u (a, b)`, which takes every column and gives each another name.
        self.has_matcher |= !source.columns.is_empty();
        self.aliases.extend(source.columns.iter().map(|name| (name.clone(), None)));
        let before = self.reads();
        self.walk_source(source);
        match &mut source.relation {
            Relation::Table(name) => {
                self.qualify(name);
                self.tables.push((name.clone(), !source.columns.is_empty()));
            }
            Relation::Function { name, arguments, .. }
                if name.single().is_some_and(is_generator) =>
            {
                self.generator(arguments);
            }
            Relation::Function { name, .. } => {
                self.qualify(name);
                let name = name.clone();
                let call = (before == self.reads()).then(|| source.relation.clone());
                self.tables.push((name.clone(), true));
                self.view_calls.push((name, call));
            }
            Relation::Cte(_) | Relation::Subquery(_) | Relation::View(_) => {}
        }
    }

    fn expr(&mut self, expr: &mut Expr) {
        for set in expr.sets() {
            if let Expr::Name(name) = set.core() {
                self.sets.push(name.clone());
                // If it is a table, all of its columns make the set.
                self.has_matcher = true;
            } else if let Expr::Cte(cte) = set.core() {
                self.cte_sets.push(cte.name.clone());
            }
        }
        match expr {
            Expr::Name(name) => self.name(name),
            // It is printed bare, and in some places ClickHouse would take it for a column.
            Expr::Keyword(word) => self.name(&Name::of([word])),
            Expr::Alias(inner, alias) => {
                let name =
                    if let Expr::Name(name) = inner.core() { Some(name.clone()) } else { None };
                self.aliases.insert(alias.clone(), name);
            }
            Expr::Lambda(parameters, _) => self.defined.extend(parameters.iter().cloned()),
            Expr::Call(call) => {
                if reads_dictionary(&call.name) {
                    self.dictionaries.push(call.arguments.first().and_then(Expr::as_dictionary));
                }
                self.functions.insert(call.name.to_ascii_lowercase());
                if let Some(Expr::Name(passed)) = call.arguments.first().map(Expr::core)
                    && may_take_function(&call.name, usize::MAX)
                {
                    self.functions.insert(passed.last().to_ascii_lowercase());
                }
            }
            Expr::Matcher(matcher) => {
                self.has_matcher = true;
                self.has_pattern |=
                    matches!(matcher.columns, Matched::Pattern(_) | Matched::Like { .. });
                matcher.qualifier.iter().for_each(|qualifier| self.name(qualifier));
                for transformer in &matcher.transformers {
                    // Newer versions let a REPLACE give the name its meaning in the other clauses too.
                    if let Transformer::Replace { replacements, .. } = transformer {
                        self.aliases
                            .extend(replacements.iter().map(|(_, name)| (name.clone(), None)));
                    }
                    if let Transformer::Apply { function: Applied::Function { name, .. }, .. } =
                        transformer
                    {
                        self.functions.insert(name.to_ascii_lowercase());
                    }
                }
            }
            Expr::Exists(query) => drop_star(query),
            _ => {}
        }
        self.walk_expr(expr);
    }
}
