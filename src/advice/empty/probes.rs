//! Small queries, run as the caller, that tell which texts a column does hold.

use std::collections::BTreeSet;

use serde::de::DeserializeOwned;

use super::{
    conditions::{Condition, Form, Role},
    samples::{Place, Sample},
    texts::Texts,
};
use crate::{
    call::Call,
    error::Result,
    sql::{Caps, Request, params::Params, quote::literal},
};

/// Up to so many different values are fetched, and compared here.
const MAX_VALUES: usize = 1000;
/// Of a column with more, ClickHouse picks so many for each text that is sought.
const MAX_CANDIDATES: usize = 100;
/// The part of each text that is fetched, which is more than any that is sought has.
pub(super) const FETCHED_BYTES: usize = 250;
const REPLY_BYTES: usize = 4 << 20;

/// What the samples held.
pub(super) struct Seen {
    /// Every value, unless there were too many.
    pub(super) values: Option<BTreeSet<String>>,
    /// Whether no row of the caller's went unseen.
    pub(super) is_whole: bool,
    /// For each condition.
    pub(super) matches: Vec<Matches>,
}

#[derive(Clone, Default)]
pub(super) struct Matches {
    pub(super) is_found: bool,
    /// Those that would match if case made no difference.
    pub(super) in_other_case: BTreeSet<String>,
    /// Those that have much of the text in them.
    pub(super) near: BTreeSet<String>,
}

impl Matches {
    /// Whether more rows would add nothing. One example is enough to show that a filter needs ILIKE.
    fn settle(&self, condition: &Condition) -> bool {
        let is_pattern = matches!(condition.form, Form::Pattern(_));
        self.is_found
            || is_pattern && condition.role == Role::Filter && !self.in_other_case.is_empty()
    }
}

pub(super) struct Search<'a> {
    pub(super) call: &'a Call,
    pub(super) params: &'a Params,
    pub(super) texts: &'a Texts,
    pub(super) conditions: &'a [&'a Condition<'a>],
}

impl Search<'_> {
    /// What an Enum's type alone tells, unless a pattern has to be matched.
    pub(super) fn by_type(&self) -> Option<Seen> {
        let values = self.texts.members().filter(|_| !self.has_pattern())?;
        let matches =
            |it: &&Condition| Matches { is_found: values.contains(&it.text), ..Matches::default() };
        let matches = self.conditions.iter().map(matches).collect();
        Some(Seen { values: Some(values), is_whole: true, matches })
    }

    /// Reads one sample after another, until each text is found or the rows that matter are seen.
    /// `filters` are the query's own, on the table's other keys.
    pub(super) async fn by_samples(&self, size: u64, filters: &[String]) -> Result<Seen> {
        let matches = vec![Matches::default(); self.conditions.len()];
        let mut seen = Seen { values: Some(BTreeSet::new()), is_whole: false, matches };
        let values = self.conditions.iter().filter(|it| matches!(it.form, Form::Value(_)));
        let values = values.filter(|_| self.texts.is_string_column()).map(|it| &*it.text);
        let wider = Sample::wider(&self.texts.stored, size, &Vec::from_iter(values), filters);
        for sample in [Sample::glance()].into_iter().chain(wider) {
            let has_rows = self.look(&sample, &mut seen).await?;
            seen.is_whole = sample.is_whole(size);
            if seen.is_whole
                || self.conditions.iter().zip(&seen.matches).all(|(it, matches)| matches.settle(it))
                || has_rows && matches!(sample.place, Place::Filters(_))
            {
                break;
            }
        }
        Ok(seen)
    }

    /// Adds to `seen`, and says whether the sample had any value.
    async fn look(&self, sample: &Sample, seen: &mut Seen) -> Result<bool> {
        let mut has_rows = true;
        if let Some(values) = &mut seen.values {
            let found = self.distinct(sample).await?;
            has_rows = !found.is_empty();
            let is_cut = found.len() > MAX_VALUES;
            values.extend(found);
            for (condition, matches) in self.conditions.iter().zip(&mut seen.matches) {
                matches.is_found |=
                    matches!(condition.form, Form::Value(_)) && values.contains(&condition.text);
            }
            seen.values.take_if(|values| is_cut || values.len() > MAX_VALUES);
        }
        let is_open = |(condition, matches): &(&&Condition, &mut Matches)| {
            !matches.is_found
                && (seen.values.is_none() || matches!(condition.form, Form::Pattern(_)))
        };
        let open: Vec<_> = self.conditions.iter().zip(&mut seen.matches).filter(is_open).collect();
        if open.is_empty() {
            return Ok(has_rows);
        }
        let picks = Vec::from_iter(open.iter().map(|(condition, _)| picks(condition))).join(", ");
        let sql = format!(
            "SELECT count(), [{picks}] FROM (SELECT ifNull(toString(probe_value), '') AS probe_text FROM ({}))",
            self.texts.rows(sample)
        );
        let (rows, picked): (u64, Vec<[Vec<String>; 3]>) = self.row(sql).await?;
        for ((_, matches), [exact, in_other_case, near]) in open.into_iter().zip(picked) {
            matches.is_found = !exact.is_empty();
            matches.in_other_case.extend(in_other_case);
            matches.near.extend(near);
        }
        Ok(rows > 0)
    }

    /// The sample's different values, or more than [`MAX_VALUES`] of them.
    async fn distinct(&self, sample: &Sample) -> Result<Vec<String>> {
        let rows = self.texts.rows(sample);
        let cut = |value: &str| format!("substring(toString({value}), 1, {FETCHED_BYTES})");
        // GROUP BY works on a dictionary's numbers, and is many times as fast. But only DISTINCT
        // stops at the LIMIT, before it has taken much memory.
        let values = match self.texts.has_dictionary() {
            true => format!(
                "SELECT {} AS probe_text FROM ({rows}) GROUP BY probe_value",
                cut("probe_value")
            ),
            false => format!("SELECT DISTINCT {} AS probe_text FROM ({rows})", cut("probe_value")),
        };
        let sql = format!(
            "SELECT groupArray(toValidUTF8(ifNull(probe_text, ''))) FROM ({values} LIMIT {})",
            MAX_VALUES + 1
        );
        Ok(self.row::<(Vec<String>,)>(sql).await?.0)
    }

    fn has_pattern(&self) -> bool {
        self.conditions.iter().any(|it| matches!(it.form, Form::Pattern(_)))
    }

    async fn row<T: DeserializeOwned>(&self, sql: String) -> Result<T> {
        let request = Request::new(sql, self.params.clone())?;
        self.call.query(request, Caps { rows: 1, bytes: REPLY_BYTES }).await?.first()
    }
}

/// SQL for the three lists of a [`Matches`]. It only searches, since comparing spellings in every
/// row takes far longer.
fn picks(condition: &Condition) -> String {
    let text = condition.text.trim();
    let has = |part: &str| match part.is_ascii() {
        true => format!("positionCaseInsensitive(probe_text, {}) > 0", literal(part)),
        false => format!("positionCaseInsensitiveUTF8(probe_text, {}) > 0", literal(part)),
    };
    let written = literal(&condition.text);
    let tests = match condition.form {
        Form::Pattern(_) => {
            let operator = condition.form.operator();
            let anywhere = format!("%{}%", text.trim_matches('%'));
            // A test that is written twice is made once.
            [(operator, &written), ("ILIKE", &written), ("ILIKE", &literal(&anywhere))]
                .map(|(operator, pattern)| format!("probe_text {operator} {pattern}"))
        }
        Form::Value(_) => {
            // One typo leaves one half as it was.
            let middle = text.char_indices().nth(text.chars().count() / 2).map_or(0, |it| it.0);
            let [whole, start, end] = [text, &text[..middle], &text[middle..]].map(has);
            let digits = text.split(|it: char| !it.is_ascii_digit()).max_by_key(|it| it.len());
            let digits = literal(digits.unwrap_or_default());
            let length = text.len();
            [
                format!("probe_text = {written}"),
                format!("{whole} AND length(trimBoth(probe_text)) <= {length} + 1"),
                format!(
                    "{whole} OR abs(length(probe_text) - {length}) <= 2 AND position(probe_text, {digits}) > 0 AND ({start} OR {end})"
                ),
            ]
        }
    };
    let pick = |test: String| {
        format!(
            "arrayMap(probe_each -> toValidUTF8(probe_each), groupUniqArrayIf({MAX_CANDIDATES})(substring(probe_text, 1, {FETCHED_BYTES}), {test}))"
        )
    };
    format!("[{}]", tests.map(pick).join(", "))
}
