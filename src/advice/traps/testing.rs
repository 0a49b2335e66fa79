//! Runs one rule on a statement, with no ClickHouse.

use super::{
    blocks::Blocks,
    known_joins::KnownJoins,
    resolver::{Context, Resolver, TableColumns},
    rules::Rule,
    suspect::{Evidence, Suspect, Verdict},
    suspects,
};
use crate::{
    advice::{findings::Finding, fix::corrected},
    catalogue::Column,
    knowledge::{Join, JoinKind},
    sql::{
        Request, TableName,
        tree::{self, Name},
        types::{Class, Type},
    },
};

/// A rule, with the tables that its tests read.
pub(super) struct RuleTest {
    pub(super) rule: Rule,
    /// Each is written as in `orders(id UInt32, total Decimal(18, 2))`. A many-to-one join that
    /// is known is written among them, as in `orders.user_id = users.id`.
    pub(super) tables: &'static [&'static str],
}

impl RuleTest {
    pub(super) fn suspects(&self, sql: &str) -> bool {
        self.first_suspect(sql).is_some()
    }

    /// The note if no probe answers.
    pub(super) fn note(&self, sql: &str) -> Option<String> {
        Some(finding(self.first_suspect(sql)?, None)?.note.to_string())
    }

    /// The note if the probe reads all of the data, and gives these two numbers.
    pub(super) fn note_given(&self, sql: &str, values: (f64, f64)) -> Option<String> {
        Some(finding(self.first_suspect(sql)?, Some(values))?.note.to_string())
    }

    /// What is left to say or do once the probes have given `answers`, in turn.
    pub(super) fn verdict(&self, sql: &str, answers: &[Evidence]) -> Verdict {
        let first = self.first_suspect(sql).map_or(Verdict::Clear, Verdict::Further);
        answers.iter().fold(first, |verdict, answer| match verdict {
            Verdict::Further(suspect) => (suspect.judge)(suspect.probe.and(Some(*answer))),
            _ => panic!("No probe is left for an answer: {sql}"),
        })
    }

    /// The statement with the edits of all its suspects, if no probe answers.
    pub(super) fn fix(&self, sql: &str) -> Option<String> {
        self.fix_given(sql, None)
    }

    pub(super) fn fix_given(&self, sql: &str, values: Option<(f64, f64)>) -> Option<String> {
        let request = Request::plain(sql.into()).unwrap();
        let findings = self.all_suspects(&request).into_iter().filter_map(|it| finding(it, values));
        corrected(&request, &findings.flat_map(|finding| finding.edits).collect::<Vec<_>>())
    }

    /// The probe's SQL, without the quotes round its names.
    pub(super) fn probe(&self, sql: &str) -> String {
        let probe = self.first_suspect(sql).and_then(|suspect| suspect.probe).unwrap();
        assert!(tree::parse(&probe).is_whole(), "{probe}");
        probe.replace('`', "")
    }

    fn first_suspect(&self, sql: &str) -> Option<Suspect> {
        self.all_suspects(&Request::plain(sql.into()).unwrap()).into_iter().next()
    }

    fn all_suspects(&self, request: &Request) -> Vec<Suspect> {
        let blocks = &Blocks::of(request.tree()).expect("The SQL must be one valid SELECT.");
        let (joins, tables): (Vec<&str>, Vec<&str>) =
            self.tables.iter().partition(|it| it.contains(" = "));
        let tables: TableColumns = tables.into_iter().map(table).collect();
        let known =
            &KnownJoins { joins: joins.into_iter().map(join).collect(), ..KnownJoins::default() };
        let context = Context {
            request,
            blocks,
            known,
            result: None,
            takes_settings: true,
            uses_nulls: false,
        };
        suspects(&Resolver::new(context, &tables), self.rule.find)
    }
}

fn finding(suspect: Suspect, values: Option<(f64, f64)>) -> Option<Finding> {
    let evidence = values.map(|values| Evidence { values, rows: values.1, is_exact: true });
    match (suspect.judge)(evidence) {
        Verdict::Found(finding) => Some(finding),
        _ => None,
    }
}

fn join(text: &str) -> Join {
    let (from, to) = text.split_once(" = ").unwrap();
    let [(from, own), (to, other)] = [from, to].map(|side| side.split_once('.').unwrap());
    let [from, to] =
        [from, to].map(|name| TableName { database: String::new(), name: name.into() });
    let on = vec![(own.into(), other.into())];
    Join {
        from,
        to,
        on,
        kind: JoinKind::ManyToOne,
        matched: None,
        is_declared: true,
        is_guess: false,
        is_look_up: true,
    }
}

fn table(text: &str) -> (Name, Vec<Column>) {
    let (name, columns) = text.split_once('(').unwrap();
    let tuple = Type::of(&format!("Tuple({columns}"));
    let Class::Tuple(fields) = tuple.class() else { panic!("This is not a table: {text}") };
    let column = |(name, kind): &(Option<String>, Type)| {
        Column::derived(name.as_deref().unwrap(), &kind.shown())
    };
    (Name::of([name]), fields.iter().map(column).collect())
}
