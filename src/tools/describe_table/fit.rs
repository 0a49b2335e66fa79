//! Brings a description within the byte cap, giving up the least useful things first.

use serde_json::value::RawValue;

use super::description::Description;
use crate::{
    note::Note,
    output::{Object, WordedNotes, cut_cell},
    sql::Caps,
    text::{clip_json, how_many_fit, to_json},
};

/// Room for the note that says what was left out.
const NOTE: usize = 320;
/// What a sample's cell may take: usually, and when the description is too long.
const CELL_BYTES: [usize; 2] = [1000, 60];
/// What a comment, key or type may take: at first, and once the profiles have gone.
const TEXT_BYTES: [usize; 2] = [120, 40];
// Where room is short, each may take one part in so many of it.
const SHARE_OF_NOTES: usize = 3;
const SHARE_OF_PARAMETERS: usize = 8;
const SHARE_OF_JOINS: usize = 8;
const SHARE_OF_DETAIL: usize = 20;

impl Object for Description {
    fn fit(&mut self, notes: &mut WordedNotes, caps: Caps) {
        self.cut_sample(CELL_BYTES[0]);
        if notes.bytes_with(self) <= caps.bytes {
            return;
        }
        let room = caps.bytes - NOTE;
        let excess = |this: &Self, notes: &WordedNotes| notes.bytes_with(this).saturating_sub(room);
        let mut lost = Vec::new();
        self.cut_sample(CELL_BYTES[1]);
        let sample_rows = self.sample.len();
        while excess(self, notes) > 0 && self.sample.pop().is_some() {}
        lost.extend((self.sample.len() < sample_rows).then(|| "sample rows".to_owned()));
        if excess(self, notes) > 0 {
            self.cut_texts(TEXT_BYTES[0].min(room / SHARE_OF_DETAIL));
            notes.keep_within(room / SHARE_OF_NOTES);
            self.parameters.truncate(how_many_fit(&self.parameters, room / SHARE_OF_PARAMETERS));
        }
        let mut is_cut = excess(self, notes) > 0 && self.related.cut(room / SHARE_OF_DETAIL);
        let is_long = |sql: &mut String| sql.len() > room / SHARE_OF_DETAIL;
        if excess(self, notes) > 0 && self.current_rows.take_if(is_long).is_some() {
            lost.push("current_rows".to_owned());
        }
        if excess(self, notes) > 0 && self.trace_query.take().is_some() {
            lost.push("trace_query".to_owned());
        }

        let joins = self.joins.len();
        if excess(self, notes) > 0 {
            self.joins.truncate(how_many_fit(&self.joins, room / SHARE_OF_JOINS));
        }
        lost.extend((self.joins.len() < joins).then(|| "joins".to_owned()));

        let mut over = excess(self, notes);
        let mut lists = 0;
        for column in self.columns.iter_mut().rev() {
            if let Some(few) = column.few.take_if(|_| over > 0) {
                over = over.saturating_sub(to_json(&few).len());
                lists += 1;
            }
        }
        lost.extend((lists > 0).then(|| format!("{lists} lists of values")));
        let mut over = excess(self, notes);
        let mut profiles = 0;
        for column in self.columns.iter_mut().rev() {
            if let Some(profile) = column.profile.take_if(|_| over > 0) {
                over = over.saturating_sub(to_json(&profile).len());
                profiles += 1;
            }
        }
        lost.extend((profiles > 0).then(|| format!("the last {profiles} profiles")));
        if excess(self, notes) > 0 {
            self.cut_texts(TEXT_BYTES[1].min(room / SHARE_OF_DETAIL));
        }
        if excess(self, notes) > 0 {
            is_cut |= self.related.cut(0) | self.time_range.take().is_some();
        }
        lost.extend(is_cut.then(|| "details such as indexes and feeds".to_owned()));
        let fitting = how_many_fit(
            &self.columns,
            to_json(&self.columns).len().saturating_sub(excess(self, notes)),
        );
        let columns = self.columns.drain(fitting..).len();
        let listed: String = lost.iter().map(|it| format!("{it}; ")).collect();
        let mut note = Note::from(format!("Left out to fit in {} bytes: {listed}", caps.bytes));
        if columns > 0 {
            note = note
                .then(format!("the last {columns} columns"))
                .then_pointer(&["search_schema"], ", which search_schema can find")
                .then("; ");
        }
        notes.push(note.then("the ends of long texts."));
    }
}

impl Description {
    fn cut_sample(&mut self, cell_bytes: usize) {
        for cell in self.sample.iter_mut().flatten().filter(|cell| cell.get().len() > cell_bytes) {
            *cell =
                RawValue::from_string(cut_cell(cell.get(), cell_bytes).into()).unwrap_or_default();
        }
    }

    fn cut_texts(&mut self, bytes: usize) {
        let of_columns = self.columns.iter_mut().flat_map(|it| {
            [&mut it.column.comment, &mut it.column.default, &mut it.column.type_name]
        });
        for text in
            of_columns.chain([&mut self.comment, &mut self.sorting_key, &mut self.partition_key])
        {
            *text = clip_json(text, bytes).into();
        }
    }
}
