//! The sets of words that the rules share.

/// Words that are no alias unless AS comes first.
#[rustfmt::skip]
pub(super) const NOT_ALIASES: &[&str] = &[
    "ALL", "ANTI", "ANY", "ARRAY", "ASOF", "BETWEEN", "CROSS", "EXCEPT", "FINAL", "FORMAT",
    "FROM", "FULL", "GLOBAL", "GROUP", "HAVING", "ILIKE", "INNER", "INTERSECT", "INTO", "JOIN",
    "LEFT", "LIKE", "LIMIT", "NOT", "OFFSET", "ON", "ONLY", "ORDER", "PASTE", "PREWHERE", "QUALIFY",
    "RIGHT", "SAMPLE", "SEMI", "SETTINGS", "UNION", "USING", "WHERE", "WINDOW", "WITH",
];

pub(super) const QUERY_STARTS: &[&str] = &["SELECT", "WITH", "FROM", "EXPLAIN"];

/// Each spelling of each unit of time.
#[rustfmt::skip]
pub(super) const UNITS: &[&str] = &[
    "NANOSECOND", "NANOSECONDS", "SQL_TSI_NANOSECOND", "NS",
    "MICROSECOND", "MICROSECONDS", "SQL_TSI_MICROSECOND", "MCS",
    "MILLISECOND", "MILLISECONDS", "SQL_TSI_MILLISECOND", "MS",
    "SECOND", "SECONDS", "SQL_TSI_SECOND", "SS", "S",
    "MINUTE", "MINUTES", "SQL_TSI_MINUTE", "MI", "N",
    "HOUR", "HOURS", "SQL_TSI_HOUR", "HH", "H",
    "DAY", "DAYS", "SQL_TSI_DAY", "DD", "D",
    "WEEK", "WEEKS", "SQL_TSI_WEEK", "WK", "WW",
    "MONTH", "MONTHS", "SQL_TSI_MONTH", "MM", "M",
    "QUARTER", "QUARTERS", "SQL_TSI_QUARTER", "QQ", "Q",
    "YEAR", "YEARS", "SQL_TSI_YEAR", "YYYY", "YY",
];

/// What EXTRACT takes beyond [`UNITS`].
#[rustfmt::skip]
pub(super) const TIME_PARTS: &[&str] = &[
    "EPOCH", "DOW", "DOY", "ISODOW", "ISOYEAR", "DECADE", "CENTURY", "MILLENNIUM", "TIMEZONE_HOUR",
    "TIMEZONE_MINUTE",
];

/// The functions whose first argument may be a unit with no quotes.
#[rustfmt::skip]
pub(super) const TAKE_UNIT: &[&str] = &[
    "dateAdd", "date_add", "timestampAdd", "timestamp_add", "dateSub", "date_sub", "timestampSub",
    "timestamp_sub", "dateDiff", "date_diff", "timestampDiff", "timestamp_diff",
];
