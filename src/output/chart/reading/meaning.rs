//! What a column of a result is to a reader.

/// Measures of one family, and of like size, can share a scale.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub(crate) enum Family {
    Count,
    Sum,
    /// An average, a quantile or an extreme.
    Level,
    Ratio,
    /// A total so far.
    Running,
    #[default]
    Other,
}

#[derive(Debug, Clone, PartialEq, Default)]
pub(crate) struct Quantity {
    pub(crate) family: Family,
    /// The expression that is summed or averaged.
    pub(crate) of: String,
    /// Whether the values of several rows can be added up. Those of a distinct count cannot.
    pub(crate) adds_up: bool,
    /// Whether it counts only the rows that meet a condition.
    pub(crate) is_conditional: bool,
}

impl Quantity {
    pub(crate) fn new(family: Family, of: impl Into<String>, adds_up: bool) -> Self {
        Self { family, of: of.into(), adds_up, is_conditional: false }
    }

    /// Whether it is 0 where there are no rows.
    pub(crate) fn is_total(&self) -> bool {
        self.adds_up || self.family == Family::Count && self.of == DISTINCT
    }

    pub(crate) fn distinct() -> Self {
        Self::new(Family::Count, DISTINCT, false)
    }

    /// The same, for a value that cannot be added up and has none where there are no rows.
    pub(super) fn inexact(self) -> Self {
        let of = if self.of == DISTINCT { String::new() } else { self.of };
        Self { adds_up: false, of, ..self }
    }
}

/// What a distinct count is of, whichever values it counts.
const DISTINCT: &str = "distinct values";

#[derive(Debug, Clone, PartialEq, Default)]
pub(crate) enum Role {
    /// A column of a table's own rows, or something that the tree does not tell.
    #[default]
    Unknown,
    /// What the rows were grouped by.
    Key,
    /// A row's place in an order.
    Rank,
    /// `grouping()`, which is 0 except in rows of subtotals.
    Subtotal,
    Measure(Quantity),
}

#[derive(Debug, Clone, PartialEq, Default)]
pub(crate) struct Meaning {
    pub(crate) role: Role,
    /// The function that made a key, in lower case, such as `toyyyymm`.
    pub(crate) function: String,
    /// The time zone that this function was given.
    pub(crate) zone: Option<String>,
    /// The text that a key has in a row of totals, where the query gives it one.
    pub(crate) total_label: Option<String>,
    /// The levels of an array of quantiles.
    pub(crate) quantiles: Vec<f64>,
}

impl From<Role> for Meaning {
    fn from(role: Role) -> Self {
        Self { role, ..Self::default() }
    }
}

impl From<Quantity> for Meaning {
    fn from(quantity: Quantity) -> Self {
        Role::Measure(quantity).into()
    }
}
