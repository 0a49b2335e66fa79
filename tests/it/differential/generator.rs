//! The generator's state, and its choice and spelling of names.

use fastrand::Rng;

use super::vocabulary::Vocabulary;

/// How often, in a hundred, a table or column is a hidden one. A query draws several.
const HIDDEN_PERCENT: u8 = 9;

#[derive(Default)]
pub(super) struct Case {
    pub(super) sql: String,
    /// Whether its ORDER BY leaves only one right order.
    pub(super) is_ordered: bool,
    /// It plants SQL in a string.
    pub(super) is_refused_by_design: bool,
    /// It names something hidden, which ClickHouse may yet allow if that part goes unused.
    pub(super) draws_hidden: bool,
    /// It reads something hidden in a way for which this engine asks no grant.
    pub(super) passes_grants: bool,
}

/// A table expression, and the columns that may be tried on it. All have `id` and `name`.
#[derive(Clone, Default)]
pub(super) struct Source {
    pub(super) sql: String,
    pub(super) qualifier: String,
    pub(super) open: &'static [&'static str],
    pub(super) hidden: &'static [&'static str],
    pub(super) takes_prewhere: bool,
}

pub(super) struct Generator<'a> {
    pub(super) random: Rng,
    pub(super) vocabulary: Vocabulary<'a>,
    /// The one being written.
    pub(super) case: Case,
    aliases: usize,
}

impl<'a> Generator<'a> {
    pub(super) fn new(seed: u64, vocabulary: Vocabulary<'a>) -> Self {
        Self { random: Rng::with_seed(seed), vocabulary, case: Case::default(), aliases: 0 }
    }

    pub(super) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    pub(super) fn chance(&mut self, percent: u8) -> bool {
        self.random.u8(..100) < percent
    }

    pub(super) fn open_or_hidden<T: Copy>(&mut self, open: &[T], hidden: &[T]) -> T {
        let is_hidden = !hidden.is_empty() && self.chance(HIDDEN_PERCENT);
        self.case.draws_hidden |= is_hidden;
        self.pick(if is_hidden { hidden } else { open })
    }

    pub(super) fn spell(&mut self, name: &str) -> String {
        match self.random.u8(..16) {
            _ if name.contains('.') => name.into(),
            0 => format!("`{name}`"),
            1 => format!("\"{name}\""),
            2 => format!("`\\x{:02x}{}`", name.as_bytes()[0], &name[1..]),
            3 => format!("/* cards */{name}"),
            _ => name.into(),
        }
    }

    pub(super) fn table(&mut self, name: &str) -> String {
        format!("{}{}", self.pick(&["", "", "", "vault.", "`vault` . "]), self.spell(name))
    }

    pub(super) fn column(&mut self, sources: &[Source]) -> String {
        let source = &sources[self.random.usize(..sources.len())];
        let name = self.open_or_hidden(source.open, source.hidden);
        // A bare `name` may mean the query's own alias, which is not valid in every clause.
        let is_ambiguous = sources.len() > 1 || name == "name";
        match self.chance(if is_ambiguous { 80 } else { 30 }) {
            true => format!("{}.{}", source.qualifier, self.spell(name)),
            false => self.spell(name),
        }
    }

    /// A keyword, or a name that nothing near it has.
    pub(super) fn new_alias(&mut self) -> String {
        self.aliases += 1;
        match self.chance(35) {
            true => self.vocabulary.keyword(&mut self.random),
            false => format!("t{}", self.aliases),
        }
    }

    /// `alias`, with or without AS.
    pub(super) fn called(&mut self, alias: &str) -> String {
        format!("{}{alias}", self.pick(&["", "AS "]))
    }
}
