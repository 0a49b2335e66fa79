//! Decides whether a restricted caller's statement stays within their scope.
//!
//! The functions that it calls and the tables that our outline finds are always checked. Where
//! ClickHouse's grants are known to be no wider than the scope, that is all. Otherwise
//! ClickHouse's parser must agree with the outline, and names after IN and columns are checked too.

use std::{collections::HashSet, sync::Arc};

use super::{
    ScopedCatalogue, VisibleTable,
    check::Check,
    columns,
    confirmed_trees::TreeKey,
    functions,
    matchers::may_feed_function,
    metadata,
    redactor::Redactor,
    refusal::{Judged, Refusal},
    scoped_sql::{Action, ScopedSql},
    sets::Sets,
    syntax_tree::{Mismatch, Probe, SyntaxTree, could_forge},
    tenancy,
};
use crate::{
    db::{
        catalogue::{TTL, is_system_database},
        code,
    },
    error::{Kind, Result},
    sql::{
        Request, Statement, dictionary_argument,
        edits::Edits,
        is_generator,
        lexer::TokenKind,
        params::Params,
        quote,
        sets::{has_ambiguous_subquery, set_names},
    },
    store::Age,
};

/// The most times that one statement may name a table or CTE, which bounds what its review costs.
const MAX_MENTIONS: usize = 5000;
/// More parts than any path into a column needs.
const MAX_NAME_PARTS: usize = 64;

impl ScopedCatalogue {
    pub(crate) async fn review(&self, request: Arc<Request>) -> Result<ScopedSql> {
        let mut inlined = None;
        let statement = self.read(&request.sql, &request.params, &mut inlined).await?;
        let mut judged = self.judge(&statement, &request).await;
        // ClickHouse ignores a CTE that nothing uses, whatever that names.
        if judged.as_ref().is_err_and(Refusal::is_of_scope)
            && let Some(sql) = without_unused_ctes(&statement)
            && let Ok(statement) = self.read(&sql, &request.params, &mut None).await
            && let Ok(mut scoped) = self.judge(&statement, &request).await
        {
            if let Action::RunAsWritten = scoped.action {
                scoped.action = Action::Run(sql.clone());
            }
            judged = Ok(scoped);
        }
        self.hinted(judged).await
    }

    async fn read<'a>(
        &self,
        sql: &'a str,
        params: &Params,
        inlined: &'a mut Option<String>,
    ) -> Result<Statement<'a>> {
        let mut statement = Statement::read(sql, params, inlined)?;
        if statement.outline.lends_from_brackets()
            && self.catalogue.overview(Age::AtMost(TTL)).await?.keeps_ctes_in_brackets
        {
            statement.outline.keep_ctes_in_brackets();
        }
        Ok(statement)
    }

    async fn judge(&self, statement: &Statement<'_>, request: &Arc<Request>) -> Judged<ScopedSql> {
        let mut check = Check {
            scoped: self,
            statement,
            params: &request.params,
            edits: Edits::default(),
            redactor: Redactor { is_for_tenant: self.is_for_tenant(), ..Redactor::default() },
            is_reusable: true,
            tables: Vec::new(),
        };
        let action = check.run().await?;
        let Check { redactor, is_reusable, .. } = check;
        Ok(ScopedSql {
            request: request.clone(),
            action,
            redactor: Some(redactor.into()),
            is_reusable,
        })
    }
}

/// The statement with each CTE that nothing reads emptied, if it has any. Should one be read after
/// all, the query fails.
fn without_unused_ctes(Statement { tokens, outline, .. }: &Statement) -> Option<String> {
    let in_from = outline
        .tables
        .iter()
        .filter(|table| outline.names_cte(table))
        .map(|table| table.parts[0].clone());
    let read: HashSet<_> =
        in_from.chain(set_names(tokens).into_iter().flat_map(|set| set.parts)).collect();
    let mut edits = Edits::default();
    for cte in outline.ctes.iter().filter(|cte| !read.contains(&cte.name)) {
        edits.replace(cte.body.clone(), "SELECT throwIf(1)");
    }
    (!edits.is_empty()).then(|| edits.apply(tokens))
}

impl Check<'_> {
    async fn run(&mut self) -> Judged<Action> {
        let (statement, tokens) = (self.statement, &self.statement.tokens);
        self.check_size()?;
        if !statement.is_query() && !tokens.is_any(0, &["DESC", "DESCRIBE"]) {
            let action = metadata::restate(self.scoped, tokens).await?;
            self.redactor.hidden_tables = Some(self.scoped.hidden_tables().await?);
            self.is_reusable = false;
            return Ok(action);
        }
        functions::check(self).await?;
        self.check_tables().await?;
        self.check_known_routes()?;
        if self.scoped.is_for_tenant() {
            let may_take_final = |(_, table): &(_, VisibleTable)| {
                table.merging().is_some() || table.engine() == "Merge" || table.has_unknown_shards()
            };
            tenancy::check(statement, self.tables.iter().any(may_take_final))?;
        }
        if self.can_be_left_to_grants()
            && self.scoped.is_enforced_by_clickhouse().await
            && Sets::are_open_tables(self).await?
        {
            columns::prepare_redactor(self, Age::Any).await?;
            // The grants are then asked about again for each query, rather than trusted for longer.
            self.is_reusable = false;
        } else {
            self.check_explain().await?;
            let sets = Sets::settle(self).await?;
            let tree = self.confirm_outline().await?;
            sets.confirm(&tree)?;
            columns::check(self, &tree).await?;
        }
        let edits = std::mem::take(&mut self.edits);
        Ok(if edits.is_empty() { Action::RunAsWritten } else { Action::Run(edits.apply(tokens)) })
    }

    fn check_size(&self) -> Result<()> {
        let Statement { tokens, outline, .. } = self.statement;
        let fault = if outline.tables.len() + outline.ctes.len() > MAX_MENTIONS {
            format!("The query names tables and CTEs more than {MAX_MENTIONS} times")
        } else if tokens
            .dotted_names()
            .any(|name| tokens.source(name).matches('.').count() >= MAX_NAME_PARTS)
        {
            format!("A name in the query has more than {MAX_NAME_PARTS} parts")
        } else {
            return Ok(());
        };
        Err(Kind::InvalidArgument
            .because(format!("{fault}, which is the limit under a scope."))
            .hint("Simplify the query."))
    }

    /// Refuses the forms of SQL that are known to get round the other checks.
    fn check_known_routes(&self) -> Judged<()> {
        let Statement { tokens, outline, .. } = self.statement;
        let any = |test: &dyn Fn(usize) -> bool| (0..tokens.len()).any(test);
        let has_lambda = any(&|at| tokens.is(at, "->") || tokens.value(at) == "lambda");
        let names_function = |at: usize| {
            let is_defined = tokens.follows(at, &["AS"])
                || tokens.follows(at, &[")"]) && !crate::sql::is_keyword(tokens.text(at));
            let name = tokens.value(at);
            is_defined && crate::sql::vocabulary::is_function(name.split(' ').next().unwrap_or(""))
        };
        let lacks_select = |at: usize| {
            tokens.is(at, "(")
                && tokens.is_any(at + 1, &["FROM", "WITH"])
                && !tokens.level(tokens.inside(at)).any(|at| tokens.is(at, "SELECT"))
        };
        let samples_hidden_key = |(index, table): &(usize, VisibleTable)| {
            let rule = table.catalogue.rules.columns_of(table.database(), table.name());
            let key = &table.catalogue.tables.storage(&table.table).sorting_key;
            let is_open = crate::sql::tokens::Tokens::new(key).is_ok_and(|key| {
                let mut names =
                    (0..key.len()).filter(|at| key.is_name(*at) && !key.is(at + 1, "("));
                names.all(|at| rule.allows(&key.value(at)))
            });
            !is_open && outline.tables[*index].modifiers.clone().any(|at| tokens.is(at, "SAMPLE"))
        };
        let reads_dictionary = |at: usize| {
            let name = tokens.value(at).to_ascii_lowercase();
            ["lowcardinalitykeys", "_partition_value"].contains(&&*name)
        };
        let hides_rows = self.scoped.is_for_tenant() || self.redactor.is_opaque;
        Err(Refusal::because(if has_lambda && any(&names_function) {
            "Beside a lambda, an alias may not have a function's name."
        } else if any(&|at| tokens.value(at).contains("stand-in")) {
            "The query holds a mark that the server uses itself."
        } else if any(&lacks_select) || any(&|at| tokens.is(at, "|")) {
            "Write each subquery with SELECT, and with no pipe."
        } else if self.tables.iter().any(samples_hidden_key) {
            "SAMPLE is closed on a table whose key has a column outside your scope."
        } else if hides_rows && any(&reads_dictionary) {
            "That function or column could test rows outside your scope."
        } else {
            return Ok(());
        }))
    }

    /// Checks each table and dictionary that is plainly named.
    async fn check_tables(&mut self) -> Judged<()> {
        let Statement { tokens, outline, calls, .. } = self.statement;
        let default = &*self.scoped.default_database;
        let mut mentions = Vec::new();
        for (index, mention) in
            outline.tables.iter().enumerate().filter(|(_, mention)| !outline.names_cte(mention))
        {
            let name = mention
                .resolve(default)
                .ok_or_else(|| Refusal::because("A table's name has too many parts."))?;
            if !(mention.is_call() && mention.parts.len() == 1 && is_generator(name.1)) {
                mentions.push((index, name));
            }
        }
        let mut dictionaries = Vec::new();
        for argument in calls.iter().filter_map(|call| dictionary_argument(tokens, call)) {
            let (range, database, name) = argument
                .map_err(|()| Refusal::because("Give the dictionary's name as a plain string."))?;
            let database = database.unwrap_or_else(|| default.to_owned());
            // A bare name could be an alias for some other, and a string's dots can be read two ways.
            if tokens.kind(range.start) != Some(TokenKind::Text) || name.contains(['.', '`', '"']) {
                self.edits.replace(range, quote::literal(&format!("{database}.{name}")));
            }
            dictionaries.push((database, name));
        }
        let dictionaries = || dictionaries.iter().map(|(database, name)| (&**database, &**name));
        let names = mentions.iter().map(|(_, name)| *name).chain(dictionaries());
        let gathered = self.scoped.gather(names, Age::AtMost(TTL)).await?;
        for (database, name) in dictionaries() {
            self.whole_table(&gathered, database, name)?;
        }
        for (index, (database, name)) in mentions {
            let mention = &outline.tables[index];
            let is_described =
                !self.statement.is_query() && mention.name.start == self.statement.query_start();
            if mention.is_call() || is_described {
                self.whole_table(&gathered, database, name)?;
            }
            let table = self.table(&gathered, database, name)?;
            self.tables.push((index, table));
        }
        Ok(())
    }

    /// Grants do not close the system tables, nor keep hidden names out of a plan, and some
    /// versions let `indexHint` test a column without one. A tenant is told of a syntax error only
    /// by the parser's check, which has read no rows.
    fn can_be_left_to_grants(&self) -> bool {
        let tokens = &self.statement.tokens;
        let is_beyond_grants = |at: usize| {
            let is_database = tokens.is(at + 1, ".")
                && (tokens.is_name(at) || tokens.kind(at) == Some(TokenKind::Text));
            let is_coded = is_database
                && tokens.text(at).starts_with(['x', 'X', 'b', 'B'])
                && !tokens.is_name(at);
            tokens.is(at, "EXPLAIN")
                || tokens.is_name(at) && tokens.value(at).eq_ignore_ascii_case("indexHint")
                || is_coded
                || is_database && is_system_database(&tokens.value(at))
        };
        let may_show_hidden_types =
            self.scoped.rules.written.columns.is_some() && may_feed_function(tokens);
        self.statement.is_query()
            && !self.scoped.is_for_tenant()
            && !has_ambiguous_subquery(tokens)
            && !may_show_hidden_types
            && !is_system_database(&self.scoped.default_database)
            && !(0..tokens.len()).any(is_beyond_grants)
    }

    /// A plan names things, so it is searched for hidden names on its way out. In a subquery it
    /// could be disguised first.
    async fn check_explain(&mut self) -> Judged<()> {
        let (statement, tokens) = (self.statement, &self.statement.tokens);
        let is_inside = (statement.start..tokens.len())
            .any(|at| tokens.is(at, "EXPLAIN") && tokens.follows(at, &["("]));
        if self.redactor.is_opaque && (is_inside || statement.is_explain()) {
            return Err(Refusal::because(
                "The plan of that view would show tables outside your scope. Use explain_query.",
            ));
        } else if is_inside && !self.limited_tables().is_empty() {
            return Err(Refusal::because(
                "A plan in a subquery could show columns outside your scope. Begin the statement with EXPLAIN.",
            ));
        } else if statement.is_explain() || !statement.is_query() {
            self.redactor.hidden_tables = Some(self.scoped.hidden_tables().await?);
        }
        Ok(())
    }

    async fn confirm_outline(&self) -> Judged<Arc<SyntaxTree>> {
        let (tokens, reader) = (&self.statement.tokens, &self.scoped.reader);
        if tokens.names().any(|name| could_forge(&name)) {
            return Err(Refusal::because("A name in the query holds a line break, or ` (alias `."));
        }
        let probe = Probe::new(self.statement, self.edits.clone());
        let (trees, key) =
            (&self.scoped.memory.trees, TreeKey::of(self.scoped.caller_id, &probe, self.params));
        if let Some(tree) = trees.get(&key) {
            return Ok(tree);
        }
        let mismatch = match reader.read_with(&probe.sql, self.params).await {
            Ok(reply) => match probe.confirm(reply.lines()?).map(Arc::new) {
                Ok(tree) => {
                    trees.keep(key, tree.clone());
                    return Ok(tree);
                }
                Err(mismatch) => mismatch,
            },
            // If the query itself is at fault, the caller should read that of their own text.
            Err(error) if error.code == Some(code::SYNTAX_ERROR) => {
                reader.read_with(&format!("EXPLAIN AST {}", tokens.sql), self.params).await?;
                Mismatch::UnnoticedTable
            }
            Err(error) => return Err(error.into()),
        };
        Err(Refusal::because(match mismatch {
            Mismatch::OmittedSubquery => {
                "A subquery stands where it cannot be checked, such as in APPLY or a window. Move it into WITH."
            }
            Mismatch::UnnoticedTable => {
                "It is not clear which tables this query reads. Write it with plain FROM and JOIN clauses, and quote names that are keywords."
            }
        }))
    }
}
