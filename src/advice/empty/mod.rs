//! Says why a result, or a part of one, is empty or zero: a misspelt text, or the data's range.
//!
//! The result's [`blanks`] say which of the statement's [`conditions`] may have matched nothing.
//! Each is followed to one of the stored [`columns`], whose [`texts`] the [`probes`] fetch from
//! bounded [`samples`]. The [`verdict`] then goes by their [`likeness`] to what was sought.

mod blanks;
mod columns;
mod conditions;
mod likeness;
mod probes;
mod samples;
mod texts;
mod times;
mod verdict;

use self::{
    blanks::Blank,
    columns::Stored,
    conditions::{Condition, Form, Role},
    probes::{Search, Seen},
    texts::{Texts, of_column},
};
use super::{
    findings::{Finding, Findings},
    mentions::PATIENCE,
    traps::Lineage,
};
use crate::{
    call::Call,
    clickhouse::RowSet,
    error::Result,
    knowledge::{self, Elsewhere},
    note::{Note, NoteKind},
    sql::{
        Request,
        tree::{Expr, Query, Select, visit::Visit},
    },
};

const CHECK: &str = "filters that match nothing";
const MAX_CONDITIONS: usize = 32;
/// Of those that may be times, and of those that may be keys.
const MAX_NAMES: usize = 16;

pub(super) async fn check(
    call: &Call,
    request: &Request,
    lineage: &Lineage<'_>,
    rows: &RowSet,
    findings: &mut Findings,
) {
    let may_filter = request.sql.contains(['\'', '{', '<', '>', '=']);
    if !may_filter {
        return;
    }
    let blank = Blank::of(rows, request.tree());
    let mut conditions = suspects(request, lineage, rows, blank);
    if conditions.len() > MAX_CONDITIONS {
        conditions.truncate(MAX_CONDITIONS);
        findings.skipped(CHECK);
    }
    let mut ranges = if blank == Blank::All { conditions::on_ranges(lineage) } else { Vec::new() };
    ranges.truncate(MAX_NAMES);
    if conditions.is_empty() && ranges.is_empty() {
        return;
    }
    let mut inquiry = Inquiry { request, blank, findings, found: Vec::new(), is_open: false };
    let outcome = Box::pin(inquiry.run(call, lineage, rows, &conditions, &ranges)).await;
    let Inquiry { mut found, is_open, .. } = inquiry;
    if is_open {
        // The result would stay as it is, and the findings would be taken for false alarms.
        found.iter_mut().for_each(|finding| finding.edits.clear());
    }
    findings.found.extend(found);
    if let Err(error) = outcome {
        findings.failed(CHECK, &error);
    }
}

/// The conditions that the result does not show to have matched.
fn suspects<'a>(
    request: &Request,
    lineage: &Lineage<'a>,
    rows: &RowSet,
    blank: Blank,
) -> Vec<Condition<'a>> {
    #[derive(Default)]
    struct Outline {
        selects: usize,
        has_union: bool,
    }
    impl Visit for Outline {
        fn query(&mut self, query: &Query) {
            self.has_union |= !query.rest.is_empty();
            self.walk_query(query);
        }

        fn select(&mut self, select: &Select) {
            self.selects += 1;
            self.walk_select(select);
        }
    }
    let mut conditions = conditions::on_texts(lineage, &request.params);
    if conditions.is_empty() || blank == Blank::All {
        return conditions;
    }
    let mut outline = Outline::default();
    outline.tree(request.tree());
    let has_blank_arm = outline.has_union && blanks::has_blank_cell(rows);
    conditions.retain(|condition| match (condition.role, condition.subject) {
        (Role::OneOfSeveral, Expr::Name(name)) => {
            !blanks::shows(rows, name.last(), &condition.text)
        }
        (Role::OneOfSeveral, _) => true,
        (Role::Selected, _) => has_blank_arm || blank == Blank::Column,
        // A column may come from a SELECT that has a filter of its own.
        _ => has_blank_arm || blank == Blank::Column && outline.selects > 1,
    });
    conditions
}

struct Inquiry<'a> {
    request: &'a Request,
    blank: Blank,
    findings: &'a mut Findings,
    found: Vec<Finding>,
    /// Whether a filter that leaves the whole result blank has no correction.
    is_open: bool,
}

impl Inquiry<'_> {
    async fn run(
        &mut self,
        call: &Call,
        lineage: &Lineage<'_>,
        rows: &RowSet,
        conditions: &[Condition<'_>],
        ranges: &[&Expr],
    ) -> Result<()> {
        let mut filters = conditions::on_one_name(lineage);
        filters.truncate(MAX_NAMES);
        let names = conditions.iter().map(|it| it.column).chain(ranges.iter().copied());
        let names: Vec<_> = names.chain(filters.iter().map(|it| it.0)).collect();
        let located = columns::locate(call, self.request, lineage, &names).await?;
        let (of_conditions, others) = located.split_at(conditions.len());
        let (of_ranges, of_filters) = others.split_at(ranges.len());
        let filters = of_filters.iter().zip(filters);
        let filters: Vec<_> = filters.filter_map(|(at, it)| Some((at.as_ref()?, it.1))).collect();

        let call = &call.with_time_limit(PATIENCE).sampling();
        let located = conditions.iter().zip(of_conditions);
        let mut left: Vec<_> = located.filter_map(|(it, at)| Some((it, at.as_ref()?))).collect();
        let mut corrections = Vec::new();
        while let Some(&(first, stored)) = left.first() {
            let subject = |it: &Condition, at: &Stored| of_column(it.subject, &at.column.name);
            let is_alike = |(it, at): &mut (&Condition, &Stored)| {
                at.is_in_table_of(stored) && subject(it, at) == subject(first, stored)
            };
            let alike: Vec<_> = left.extract_if(.., is_alike).map(|it| it.0).collect();
            let subject = with_corrected_key(first.subject, &corrections);
            if let Some(texts) = Texts::new(stored.clone(), &subject)
                && let Some((texts, seen)) = self.search(call, texts, &alike, &filters).await?
            {
                let elsewhere = self.elsewhere(call, &texts, &alike, &seen).await;
                let column = &stored.column.name;
                corrections.extend(self.judge(column, &texts, &alike, &seen, elsewhere.as_ref()));
            }
        }

        // Where the keys left nothing to read, a correction of the texts may not be enough.
        let was_pruned = rows.shown_rows_read() == Some(0);
        let times = of_ranges.iter().flatten().filter(|it| it.column.class().is_time());
        if let Some(time) = times.min_by_key(|it| !it.is_key())
            && (self.found.is_empty() || was_pruned && time.is_key())
            && let Some(note) =
                times::range_note(call, &time.clone().beneath_views(call).await?).await?
        {
            self.found.push(Finding::new(on_values(&time.column.name, note)));
        }
        Ok(())
    }

    /// What the column holds, with the texts in which that was seen: a view's may be its table's.
    async fn search(
        &mut self,
        call: &Call,
        texts: Texts,
        conditions: &[&Condition<'_>],
        filters: &[(&Stored, &Expr)],
    ) -> Result<Option<(Texts, Seen)>> {
        let params = &self.request.params;
        if let Some(seen) = (Search { call, params, texts: &texts, conditions }).by_type() {
            return Ok(Some((texts, seen)));
        }
        let stored = texts.stored.clone().beneath_views(call).await?;
        let mut on_keys = Vec::new();
        for (column, filter) in filters.iter().filter(|it| it.0.is_in_table_of(&texts.stored)) {
            let key = (*column).clone().beneath_views(call).await?;
            if key.is_in_table_of(&stored) && key.is_key() && key.column.name != stored.column.name
            {
                on_keys.push(format!("({})", of_column(filter, &key.column.name)));
            }
        }
        let texts = Texts::new(stored, &texts.subject);
        let Some(texts) = texts.filter(|it| it.stored.schema.table.stops_at_limit()) else {
            if self.blank > Blank::Nothing {
                self.findings.skipped(CHECK);
            }
            return Ok(None);
        };
        let size = samples::size(call, &texts.stored.schema.table).await?;
        let search = Search { call, params, texts: &texts, conditions };
        let seen = search.by_samples(size, &on_keys).await?;
        Ok(Some((texts, seen)))
    }

    /// Where the first of `conditions` leaves nothing, and its column has nothing like its text,
    /// another column that has.
    async fn elsewhere(
        &self,
        call: &Call,
        texts: &Texts,
        conditions: &[&Condition<'_>],
        seen: &Seen,
    ) -> Option<Elsewhere> {
        let (condition, matches) = conditions.first().zip(seen.matches.first())?;
        let is_lost = self.blank == Blank::All
            && !matches.is_found
            && verdict::of(texts, condition, seen, matches, None)
                .is_none_or(|it| !it.has_suggestion);
        let Stored { schema, column, .. } = &texts.stored;
        let sought = is_lost.then_some((&*column.name, &*condition.text))?;
        Box::pin(knowledge::elsewhere(call, &schema.table, sought, PATIENCE)).await
    }

    /// Adds the findings on `conditions`, and gives each node that has a correction, with that.
    fn judge<'a>(
        &mut self,
        column: &str,
        texts: &Texts,
        conditions: &[&Condition<'a>],
        seen: &Seen,
        mut elsewhere: Option<&Elsewhere>,
    ) -> Vec<(&'a Expr, String)> {
        let mut corrections = Vec::new();
        for (condition, matches) in conditions.iter().zip(&seen.matches) {
            let Some(verdict) = verdict::of(texts, condition, seen, matches, elsewhere.take())
            else {
                continue;
            };
            // The result gives no sign of a fault, and the text may be in the rows that were not seen.
            let is_doubtful = self.blank == Blank::Nothing && !seen.is_whole;
            let is_covered = |it: &&Condition| {
                condition.role == Role::OneOfSeveral && verdict.value.as_ref() == Some(&it.text)
            };
            if is_doubtful && !verdict.has_suggestion || conditions.iter().any(is_covered) {
                continue;
            }
            if let (Form::Value(Some(node)), Some(value)) = (condition.form, verdict.value) {
                corrections.push((node, value));
            }
            // An answer that is not all blank may be right, whatever a sample lacks.
            let edit = verdict.edit.filter(|_| seen.is_whole || self.blank == Blank::All);
            self.is_open |=
                edit.is_none() && condition.role == Role::Filter && self.blank == Blank::All;
            let note = on_values(column, verdict.note);
            match self.found.iter_mut().find(|finding| finding.note == note) {
                Some(finding) => finding.edits.extend(edit),
                None => self.found.push(Finding::new(note).fixed_by(edit)),
            }
        }
        corrections
    }
}

/// Under a misspelt key, a Map has no value at all to compare with.
fn with_corrected_key(subject: &Expr, corrections: &[(&Expr, String)]) -> Expr {
    if let Expr::Index(map, key) = subject
        && let Some((_, right)) = corrections.iter().find(|it| std::ptr::eq(it.0, key.core()))
    {
        return Expr::Index(map.clone(), Expr::text(right).into());
    }
    subject.clone()
}

fn on_values(column: &str, text: String) -> Note {
    Note::from(text).of_kind(NoteKind::ValuesOf(column.into()))
}
