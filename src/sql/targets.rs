//! The tables that a statement may read, as far as its text and parameters tell.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    fmt,
};

use regex_lite::Regex;

use super::{
    ParsedStatement,
    lexer::{Lexer, TokenKind},
    params::{self, Params},
    tokens::{MAX_SQL_BYTES, Tokens},
    tree::{
        self, Expr, Name, Reference, Select, Source, Transformer, Tree, WithItem, visit::Visit,
    },
    vocabulary,
};

/// What is known of a database's or a table's name.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum NamePart {
    Is(String),
    /// A regular expression that it matches.
    Matches(String),
    Computed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Route {
    /// Named after FROM or JOIN.
    Source,
    /// On the right of an IN, where the name may instead be a column's.
    Set,
    Dictionary,
    /// Through `merge()`, `cluster()` or the like.
    Function,
    /// On a server that the SQL names, which may be this one.
    Remote,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Target {
    pub(crate) database: NamePart,
    pub(crate) table: NamePart,
    pub(crate) route: Route,
}

impl Target {
    pub(crate) fn new((database, table): (&str, &str), route: Route) -> Self {
        Self { database: NamePart::Is(database.into()), table: NamePart::Is(table.into()), route }
    }

    /// The database and table, if both are known.
    pub(crate) fn name(&self) -> Option<(&str, &str)> {
        match (&self.database, &self.table) {
            (NamePart::Is(database), NamePart::Is(table)) => Some((database, table)),
            _ => None,
        }
    }

    /// Tells which tables this may stand for, by their database and name.
    pub(crate) fn test(&self) -> impl Fn(&str, &str) -> bool + use<'_> {
        let is_database = self.database.test();
        let is_table = self.table.test();
        move |database, table| is_database(database) && is_table(table)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let [database, table] = [&self.database, &self.table].map(|part| match part {
            NamePart::Is(name) => name.clone(),
            NamePart::Matches(pattern) => format!("/{pattern}/"),
            NamePart::Computed => "?".into(),
        });
        write!(formatter, "{database}.{table}")
    }
}

impl NamePart {
    /// Tells which names this may stand for.
    pub(crate) fn test(&self) -> impl Fn(&str) -> bool + use<'_> {
        // With flags or classes of Unicode, this crate's patterns do not mean quite what ClickHouse's do.
        let is_plain = |pattern: &str| {
            !["(?", r"\p", r"\P", r"\Q", "[["].iter().any(|it| pattern.contains(it))
        };
        let regex = match self {
            Self::Matches(pattern) if is_plain(pattern) => Regex::new(pattern).ok(),
            _ => None,
        };
        move |name| match self {
            Self::Is(own) => own == name,
            _ => regex.as_ref().is_none_or(|regex| regex.is_match(name)),
        }
    }

    /// A pattern such as `^orders$` matches only one name.
    fn into_pattern(self) -> Self {
        let Self::Is(pattern) = self else { return Self::Computed };
        let name = pattern.strip_prefix('^').and_then(|rest| rest.strip_suffix('$'));
        match name.filter(|name| name.chars().all(|c| c.is_alphanumeric() || c == '_')) {
            Some(name) => Self::Is(name.into()),
            None => Self::Matches(pattern),
        }
    }
}

/// What a statement's tree names, each once. A tree that is not whole may name more.
pub(crate) fn targets(tree: &Tree, params: &Params, default_database: &str) -> Vec<Target> {
    let mut found = AliasesAndCalls::default();
    found.tree(tree);
    let mut resolver =
        Resolver { aliases: found.aliases, params, default_database, targets: Vec::new() };
    for reference in tree.references().into_iter().chain(found.calls) {
        match reference {
            Reference::Table(name) => resolver.add_name(&name, Route::Source),
            Reference::Set(name) => resolver.add_set(name),
            Reference::Function { name, arguments } => resolver.add_call(&name, &arguments),
            // It is among the calls too, with its parameters.
            Reference::Dictionary(_) => {}
        }
    }
    let mut seen = HashSet::new();
    resolver.targets.retain(|target| seen.insert(target.clone()));
    resolver.targets
}

/// The targets of SQL that could not be made a request, or be parsed. It need not be well formed.
pub(crate) fn targets_in(sql: &str, params: &Params, default_database: &str) -> Vec<Target> {
    let mended;
    let tokens = match Tokens::within_limit(sql) {
        Err(_) if sql.len() <= MAX_SQL_BYTES => {
            mended = well_formed_start(sql);
            Tokens::new(&mended)
        }
        tokens => tokens,
    };
    let Ok(tokens) = tokens else { return Vec::new() };
    let none = Params::new();
    let params = params::check_uses(&tokens, params).map_or(&none, |()| params);
    ParsedStatement::with_any_params(tokens, params).targets(params, default_database)
}

/// Malformed SQL up to its fault, with its open brackets closed.
fn well_formed_start(sql: &str) -> String {
    let mut closers = Vec::new();
    let mut end = 0;
    for token in Lexer::new(sql) {
        match (token.kind, token.text) {
            (TokenKind::Open, "(") => closers.push(")"),
            (TokenKind::Open, "[") => closers.push("]"),
            (TokenKind::Open, _) => closers.push("}"),
            (TokenKind::Close, text) if closers.pop_if(|last| *last == text).is_some() => {}
            (TokenKind::Close | TokenKind::Invalid, _) | (_, ";") => break,
            _ => {}
        }
        end = token.end();
    }
    [&sql[..end], "\n"].into_iter().chain(closers.into_iter().rev()).collect()
}

/// The tree and targets of a view's query, whose parameters may have any value. The tree is left
/// out if the query is malformed, or if an Identifier parameter hides which columns it reads.
pub(crate) fn of_view(sql: &str, database: &str) -> (Option<Tree>, Vec<Target>) {
    const ANY_NAME: &str = "\0";
    let Ok(tokens) = Tokens::new(sql) else { return (None, Vec::new()) };
    let identifiers = params::placeholders(&tokens).filter(|it| it.is_identifier);
    let params: Params = identifiers.map(|it| (it.name.to_owned(), ANY_NAME.into())).collect();
    let statement = ParsedStatement::with_any_params(tokens, &params);
    let mut found = statement.targets(&params, database);
    for part in found.iter_mut().flat_map(|target| [&mut target.database, &mut target.table]) {
        if matches!(part, NamePart::Is(name) | NamePart::Matches(name) if name.contains(ANY_NAME)) {
            *part = NamePart::Computed;
        }
    }
    (params.is_empty().then(|| statement.into_tree()), found)
}

/// Each as `database.table`, for the audit log.
pub(crate) fn names_of(targets: &[Target]) -> Vec<String> {
    let local = targets.iter().filter(|target| target.route != Route::Remote);
    let names =
        local.filter_map(Target::name).map(|(database, table)| format!("{database}.{table}"));
    names.collect::<BTreeSet<_>>().into_iter().collect()
}

/// Whether this table function's arguments name a table.
pub(crate) fn reads_table(function: &str) -> bool {
    let function = function.to_ascii_lowercase();
    vocabulary::is_table_function(&function)
        && ["merge", "cluster", "remote", "dictionary", "loop"]
            .iter()
            .any(|it| function.starts_with(it))
}

/// What the tree's own references leave out.
#[derive(Default)]
struct AliasesAndCalls {
    /// What each name that the statement defines stands for.
    aliases: HashMap<String, Vec<Expr>>,
    /// The calls in expressions that read a table.
    calls: Vec<Reference>,
}

impl AliasesAndCalls {
    fn define_as_unknown(&mut self, names: &[String]) {
        for name in names {
            self.aliases.entry(name.clone()).or_default().push(Expr::Unknown);
        }
    }
}

impl Visit for AliasesAndCalls {
    fn select(&mut self, select: &Select) {
        for item in &select.with.items {
            if let WithItem::Cte(cte) = item {
                self.define_as_unknown(&cte.columns);
            }
        }
        self.walk_select(select);
    }

    fn source(&mut self, source: &Source) {
        self.define_as_unknown(&source.columns);
        self.walk_source(source);
    }

    fn expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Alias(value, name) => {
                self.aliases.entry(name.clone()).or_default().push(leaf(value))
            }
            Expr::Matcher(matcher) => {
                for transformer in &matcher.transformers {
                    if let Transformer::Replace { replacements, .. } = transformer {
                        let names: Vec<_> =
                            replacements.iter().map(|(_, name)| name.clone()).collect();
                        self.define_as_unknown(&names);
                    }
                }
            }
            Expr::Lambda(names, _) => self.define_as_unknown(names),
            Expr::Call(call) if reads_table(&call.name) || tree::reads_dictionary(&call.name) => {
                let arguments = call.arguments.iter().take(3).map(leaf).collect();
                self.calls.push(Reference::Function { name: Name::of([&call.name]), arguments });
            }
            _ => {}
        }
        self.walk_expr(expr);
    }
}

/// A copy of an expression that is a plain name or value, and `Unknown` for any other.
fn leaf(expr: &Expr) -> Expr {
    match expr.core() {
        leaf @ (Expr::Name(_) | Expr::Text(_) | Expr::Parameter(..)) => leaf.clone(),
        _ => Expr::Unknown,
    }
}

/// Turns references into targets, by way of aliases and parameters.
struct Resolver<'a> {
    aliases: HashMap<String, Vec<Expr>>,
    params: &'a Params,
    default_database: &'a str,
    targets: Vec<Target>,
}

impl Resolver<'_> {
    fn add_name(&mut self, name: &Name, route: Route) {
        self.targets.extend(name.as_table(self.default_database).map(|it| Target::new(it, route)));
    }

    /// The name may be an alias of a table's.
    fn add_set(&mut self, name: Name) {
        let mut pending = vec![name];
        while let Some(name) = pending.pop() {
            self.add_name(&name, Route::Set);
            let values = name.single().and_then(|name| self.aliases.get_mut(name));
            // Each is followed once, and is unknown to whatever asks for it later.
            for value in values.into_iter().flatten() {
                if let Expr::Name(name) = std::mem::take(value) {
                    pending.push(name);
                }
            }
        }
    }

    fn add_call(&mut self, name: &Name, arguments: &[Expr]) {
        let function = name.single().unwrap_or_default().to_ascii_lowercase();
        if tree::reads_dictionary(&function) || function == "dictionary" {
            self.add_table(arguments.get(..1).unwrap_or_default(), Route::Dictionary);
        } else if !vocabulary::is_table_function(&function) {
            self.add_name(name, Route::Source);
        } else if function == "merge" {
            self.add_merge(arguments);
        } else if function.starts_with("mergetree") || function == "loop" {
            self.add_table(arguments, Route::Function);
        } else if reads_table(&function) {
            let route =
                if function.starts_with("remote") { Route::Remote } else { Route::Function };
            self.add_table(arguments.get(1..).unwrap_or_default(), route);
        }
    }

    fn add_merge(&mut self, arguments: &[Expr]) {
        let (databases, pattern) = match arguments {
            [] => return,
            [pattern] => (vec![NamePart::Is(self.default_database.into())], pattern),
            [Expr::Call(call), pattern, ..] if call.name.eq_ignore_ascii_case("REGEXP") => {
                let patterns = call.arguments.iter().flat_map(|argument| self.parts(argument));
                (patterns.map(NamePart::into_pattern).take(2).collect(), pattern)
            }
            [database, pattern, ..] => (self.parts(database), pattern),
        };
        let patterns: Vec<_> =
            self.parts(pattern).into_iter().map(NamePart::into_pattern).collect();
        for database in databases {
            self.add_each(&database, &patterns, Route::Function);
        }
    }

    /// The arguments begin with `table`, with `database.table`, or with `database, table`.
    fn add_table(&mut self, arguments: &[Expr], route: Route) {
        let Some((first, rest)) = arguments.split_first() else { return };
        let default = NamePart::Is(self.default_database.into());
        for part in self.parts(first) {
            if let NamePart::Is(name) = &part
                && let Some(name) = name.split_once('.')
            {
                self.targets.push(Target::new(name, route));
            } else if part == NamePart::Computed {
                self.add_each(&part, &[NamePart::Computed], route);
            } else if let Some(table) = rest.first() {
                self.add_each(&part, &self.parts(table), route);
            } else {
                self.add_each(&default, &[part], route);
            }
        }
    }

    fn add_each(&mut self, database: &NamePart, tables: &[NamePart], route: Route) {
        let database = match database {
            NamePart::Is(name) if name.is_empty() => NamePart::Is(self.default_database.into()),
            other => other.clone(),
        };
        let target =
            |table: &NamePart| Target { database: database.clone(), table: table.clone(), route };
        self.targets.extend(tables.iter().map(target));
    }

    /// What an argument may stand for. ClickHouse's versions differ on whether a name is an alias.
    fn parts(&self, argument: &Expr) -> Vec<NamePart> {
        let Expr::Name(name) = argument.core() else {
            return vec![self.constant(argument)];
        };
        let name = name.0.join(".");
        let values = self.aliases.get(&name).or_else(|| self.aliases.get(name.rsplit('.').next()?));
        let value = values.map(|values| match values.as_slice() {
            [only] => self.constant(only),
            _ => NamePart::Computed,
        });
        std::iter::once(NamePart::Is(name)).chain(value).collect()
    }

    fn constant(&self, expr: &Expr) -> NamePart {
        let text = match expr.core() {
            Expr::Text(bytes) => str::from_utf8(bytes).ok(),
            Expr::Parameter(name, _) => self.params.get(name).and_then(|value| value.as_str()),
            Expr::Call(call)
                if call.name.eq_ignore_ascii_case("currentDatabase")
                    && !self.aliases.contains_key(&call.name) =>
            {
                Some(self.default_database)
            }
            _ => None,
        };
        text.map_or(NamePart::Computed, |text| NamePart::Is(text.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn params() -> Params {
        Params::from_iter([("t".to_owned(), "b".into())])
    }

    #[test]
    fn finds_each_way_of_naming_a_table() {
        for (sql, expected) in [
            ("SELECT 1 FROM a, {t:Identifier}, a JOIN x.a USING k", "d.a d.b x.a"),
            ("WITH c AS (SELECT 1 FROM a) SELECT 1 IN c, 1 IN x.s FROM c", "d.a x.s"),
            ("SELECT dictGet('x.k', 'v', 1) FROM numbers(1), by_kind(k = 1)", "d.by_kind x.k"),
            ("SELECT * APPLY (v -> (FROM a)) FROM dictionary({t:String})", "d.a d.b"),
            (
                "SELECT 1 FROM merge('x', '^a$'), merge('^b$'), merge(REGEXP('^y$'), '^c$')",
                "d.b x.a y.c",
            ),
            (
                "SELECT 1 FROM mergeTreeIndex(currentDatabase(), a), mergeTreeProjection(x, b, p)",
                "d.a x.b",
            ),
            (
                "SELECT 1 FROM cluster(c, x.a), cluster('c', 'x.b'), clusterAllReplicas(c, x, 'c')",
                "x.a x.b x.c",
            ),
            ("SELECT * FROM mysql('h', db, t, u, pw), remote('h', db, pw)", ""),
            ("SELECT 1 FROM a WHERE k IN (SELECT k FROM b WHERE v = 'open FROM c", "d.a d.b"),
            (
                "SELECT dictGet('k', 'v', 1) FROM a JOIN merge('x', '^b$') WHERE WHERE WHERE",
                "d.a d.k x.b",
            ),
            ("SHOW TABLES FROM x WHERE 1 IN (SELECT 1 FROM a)", "d.a"),
        ] {
            assert_eq!(names_of(&targets_in(sql, &params(), "d")).join(" "), expected, "{sql}");
        }
    }

    #[test]
    fn a_name_that_cannot_be_known_is_computed() {
        for sql in [
            "SELECT 1 FROM merge(concat('x', 'y'), '^a$')",
            "WITH lower('X') AS x SELECT 1 FROM cluster('c', x, a)",
            "WITH (name -> dictGet(name, 'v', 1)) AS f SELECT f('x.k')",
        ] {
            let targets = targets_in(sql, &params(), "d");
            assert!(targets.iter().any(|target| target.database == NamePart::Computed), "{sql}");
        }
    }
}
