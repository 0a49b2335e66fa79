//! Runs one rule on a statement, with no ClickHouse.

use super::{
    blocks::Blocks,
    resolver::{Resolver, TableColumns},
    rules::TrapRule,
    suspect::{Evidence, Suspect},
    suspects,
};
use crate::{
    catalogue::Column,
    sql::{
        Request,
        tree::{self, Name},
        types::{Class, Type},
    },
};

/// A rule, with the tables that its tests read.
pub(super) struct RuleTest {
    pub(super) rule: TrapRule,
    /// Each is written as in `orders(id UInt32, total Decimal(18, 2))`.
    pub(super) tables: &'static [&'static str],
}

impl RuleTest {
    pub(super) fn suspects(&self, sql: &str) -> bool {
        self.first_suspect(sql).is_some()
    }

    /// The note if no probe answers.
    pub(super) fn note(&self, sql: &str) -> Option<String> {
        (self.first_suspect(sql)?.write_note)(None)
    }

    /// The note if the probe reads all of the data, and gives these two numbers.
    pub(super) fn note_given(&self, sql: &str, values: (f64, f64)) -> Option<String> {
        (self.first_suspect(sql)?.write_note)(Some(Evidence { values, is_exact: true }))
    }

    /// The probe's SQL, without the quotes round its names.
    pub(super) fn probe(&self, sql: &str) -> String {
        let probe = self.first_suspect(sql).and_then(|suspect| suspect.probe).unwrap();
        assert!(tree::parse(&probe).is_whole(), "{probe}");
        probe.replace('`', "")
    }

    fn first_suspect(&self, sql: &str) -> Option<Suspect> {
        let request = Request::plain(sql.into()).unwrap();
        let blocks = Blocks::of(request.tree()).expect("The SQL must be one valid SELECT.");
        let tables: TableColumns = self.tables.iter().map(|text| table(text)).collect();
        suspects(&Resolver::new(&request, &blocks, &tables), self.rule).into_iter().next()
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
