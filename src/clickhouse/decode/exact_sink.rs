//! Notices a reply whose text has lost something, and says how to select its columns again.
//!
//! TSV writes the Dynamic string `10115` as it does the number, and a local time with no offset.
//! Settings could mend that, but an account with `readonly=1` can send none. So the query is sent
//! once more, inside a SELECT that converts those columns.

use std::collections::HashSet;

use bytes::Bytes;
use memchr::{memchr, memchr2};

use super::{
    sink::{Flow, Sink, Summary},
    values::TYPED_MARK,
};
use crate::{
    clickhouse::account::Account,
    error::Result,
    sql::{
        quote,
        types::{Class, Type, is_utc},
    },
};

/// Enough of a cell to tell `false` from a longer word.
const TELLING_BYTES: usize = 6;

/// The columns to select from the query.
pub(in crate::clickhouse) struct Conversions {
    pub(in crate::clickhouse) select_list: String,
    /// The names and types that the sink is given in place of the second reply's own.
    header: Bytes,
}

pub(in crate::clickhouse) enum Outcome<T> {
    Exact(T),
    Inexact(Conversions),
}

enum Stage {
    Header(Vec<u8>),
    /// The rows are exact unless a column of mixed types has a value that may not be a string.
    Rows(Conversions, MixedCells),
    Inexact(Conversions),
    Passing,
}

/// Passes the first reply on to a sink, for as long as it is exact.
pub(in crate::clickhouse) struct FirstReply<'a, S> {
    sink: &'a mut S,
    stage: Stage,
    /// The zone of the times whose type names none, if that matters to the sink.
    pub(in crate::clickhouse) zone: Option<String>,
}

impl<'a, S: Sink> FirstReply<'a, S> {
    pub(in crate::clickhouse) fn new(sink: &'a mut S) -> Self {
        Self { sink, stage: Stage::Header(Vec::new()), zone: None }
    }

    fn watch(&mut self, mut chunk: &[u8]) {
        while let Stage::Header(header) = &mut self.stage {
            let Some(end) = memchr(b'\n', chunk) else { return header.extend_from_slice(chunk) };
            let has_names = header.contains(&b'\n');
            header.extend_from_slice(&chunk[..=end]);
            chunk = &chunk[end + 1..];
            if has_names {
                self.stage = after_header(header, self.zone.as_deref()).unwrap_or(Stage::Passing);
            }
        }
        if let Stage::Rows(_, cells) = &mut self.stage
            && cells.any_in_doubt(chunk)
            && let Stage::Rows(conversions, _) = std::mem::replace(&mut self.stage, Stage::Passing)
        {
            self.stage = Stage::Inexact(conversions);
        }
    }
}

/// `None` if no column needs converting, or the columns cannot be told apart by name.
fn after_header(header: &[u8], zone: Option<&str>) -> Option<Stage> {
    let (names_line, types_line) =
        str::from_utf8(header).ok()?.strip_suffix('\n')?.split_once('\n')?;
    let has_mixed = ["Dynamic", "Variant", "Geometry"].iter().any(|it| types_line.contains(it));
    if !has_mixed && zone.is_none() {
        return None;
    }
    let text = |cell: &str| String::from_utf8(quote::unescape(cell.as_bytes(), None).into()).ok();
    let mut seen = HashSet::new();
    let mut selected = Vec::new();
    let mut types = Vec::new();
    let mut cells = MixedCells::default();
    let mut has_local_times = false;
    for (name, type_name) in names_line.split('\t').zip(types_line.split('\t')) {
        let name = quote::name(&text(name).filter(|_| seen.insert(name))?);
        let kind = Type::parse(&text(type_name)?)?;
        let is_mixed = *kind.class() == Class::Mixed;
        let is_local = |class: &Class| match (class, zone) {
            (Class::DateTime { zone: own, .. }, Some(usual)) => {
                !is_utc(own.as_deref().unwrap_or(usual))
            }
            _ => false,
        };
        let mut type_name = type_name.to_owned();
        selected.push(if is_mixed {
            let type_of =
                if kind.unwrapped().name() == "Dynamic" { "dynamicType" } else { "variantType" };
            format!("tuple('{TYPED_MARK}', toString({type_of}({name})), {name}) AS {name}")
        } else if kind.class().any(&is_local) {
            let in_utc = kind.without_low_cardinality().with_times_in_utc().shown();
            has_local_times = true;
            type_name = quote::escape(&in_utc);
            format!("CAST({name}, {}) AS {name}", quote::literal(&in_utc))
        } else {
            name
        });
        types.push(type_name);
        cells.is_mixed.push(is_mixed);
    }
    let header = format!("{names_line}\n{}\n", types.join("\t")).into();
    let conversions = Conversions { select_list: selected.join(", "), header };
    match has_local_times {
        true => Some(Stage::Inexact(conversions)),
        false => cells.is_mixed.contains(&true).then_some(Stage::Rows(conversions, cells)),
    }
}

#[derive(Default)]
struct MixedCells {
    /// For each column.
    is_mixed: Vec<bool>,
    column: usize,
    /// The start of the cell that is being read.
    start: Vec<u8>,
}

impl MixedCells {
    fn any_in_doubt(&mut self, mut chunk: &[u8]) -> bool {
        loop {
            let end = memchr2(b'\t', b'\n', chunk);
            let room = TELLING_BYTES - self.start.len();
            self.start.extend_from_slice(&chunk[..end.unwrap_or(chunk.len()).min(room)]);
            let Some(end) = end else { return false };
            let may_be_no_string = matches!(
                &self.start[..],
                b"true" | b"false" | [b'0'..=b'9' | b'-' | b'[' | b'(' | b'{', ..]
            );
            if may_be_no_string && self.is_mixed.get(self.column) == Some(&true) {
                return true;
            }
            self.column = if chunk[end] == b'\t' { self.column + 1 } else { 0 };
            self.start.clear();
            chunk = &chunk[end + 1..];
        }
    }
}

impl<S: Sink> Sink for FirstReply<'_, S> {
    type Output = Outcome<S::Output>;

    const IS_BULK: bool = S::IS_BULK;

    fn format(&self) -> &'static str {
        self.sink.format()
    }

    fn restart(&mut self) {
        self.stage = Stage::Header(Vec::new());
        self.sink.restart();
    }

    async fn feed(&mut self, chunk: Bytes) -> Flow {
        self.watch(&chunk);
        match self.stage {
            Stage::Inexact(_) => Flow::Enough,
            _ => self.sink.feed(chunk).await,
        }
    }

    async fn finish(&mut self, summary: Summary, account: &Account) -> Result<Self::Output> {
        match std::mem::replace(&mut self.stage, Stage::Passing) {
            Stage::Inexact(conversions) => {
                self.sink.restart();
                Ok(Outcome::Inexact(conversions))
            }
            _ => self.sink.finish(summary, account).await.map(Outcome::Exact),
        }
    }
}

/// Passes on the reply with the converted columns, under the types that they stand for.
pub(in crate::clickhouse) struct SecondReply<'a, S> {
    sink: &'a mut S,
    header: Bytes,
    lines_skipped: usize,
    /// Whether ClickHouse got as far as a result, in any attempt.
    pub(in crate::clickhouse) has_begun: bool,
}

impl<'a, S: Sink> SecondReply<'a, S> {
    pub(in crate::clickhouse) fn new(sink: &'a mut S, conversions: Conversions) -> Self {
        Self { sink, header: conversions.header, lines_skipped: 0, has_begun: false }
    }
}

impl<S: Sink> Sink for SecondReply<'_, S> {
    type Output = S::Output;

    const IS_BULK: bool = S::IS_BULK;

    fn format(&self) -> &'static str {
        self.sink.format()
    }

    fn restart(&mut self) {
        self.lines_skipped = 0;
        self.sink.restart();
    }

    async fn feed(&mut self, mut chunk: Bytes) -> Flow {
        self.has_begun = true;
        while self.lines_skipped < 2 {
            let Some(end) = memchr(b'\n', &chunk) else { return Flow::More };
            chunk = chunk.slice(end + 1..);
            self.lines_skipped += 1;
            if self.lines_skipped == 2 && self.sink.feed(self.header.clone()).await == Flow::Enough
            {
                return Flow::Enough;
            }
        }
        self.sink.feed(chunk).await
    }

    async fn finish(&mut self, summary: Summary, account: &Account) -> Result<S::Output> {
        self.sink.finish(summary, account).await
    }
}
