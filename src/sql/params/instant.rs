//! ISO 8601 times that say their offset, which ClickHouse does not read as parameters.

use chrono::{DateTime, Datelike, Utc};

const NANOS_PER_SECOND: u32 = 1_000_000_000;
const MAX_SCALE: u8 = 9;
/// What Date32 and DateTime64 can hold.
pub(crate) const WIDE_YEARS: std::ops::Range<i32> = 1900..2300;

/// `None` for anything else, a time with no offset included.
pub(crate) fn parse(text: &str) -> Option<DateTime<Utc>> {
    let text = text.trim().to_ascii_uppercase().replacen(' ', "T", 1);
    let forms = ["%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%dT%H:%M%#z"];
    let time = forms.iter().find_map(|form| DateTime::parse_from_str(&text, form).ok())?;
    // ClickHouse has no leap seconds.
    (time.timestamp_subsec_nanos() < NANOS_PER_SECOND).then(|| time.to_utc())
}

/// Whether so many digits of a second hold all of it.
pub(super) fn fits_scale(time: DateTime<Utc>, scale: u8) -> bool {
    time.timestamp_subsec_nanos().is_multiple_of(10u32.pow(MAX_SCALE.saturating_sub(scale).into()))
}

/// As Unix time, which means the same in every time zone and through a change of clocks. `None`
/// where ClickHouse would read another time. It takes a short number for a year, hence the zeros.
pub(super) fn unix_text(time: DateTime<Utc>, is_wide: bool) -> Option<String> {
    let seconds = time.timestamp();
    let nanos = time.timestamp_subsec_nanos();
    match (seconds, nanos) {
        _ if !is_wide => u32::try_from(seconds).ok().map(|seconds| format!("{seconds:010}")),
        _ if !WIDE_YEARS.contains(&time.year()) => None,
        (0.., _) => Some(format!("{seconds:010}.{nanos:09}")),
        (_, 0) => Some(format!("-{:010}.0", -seconds)),
        // Up to 25.8, the sign of -0.5 is lost.
        (-1, _) => None,
        _ => Some(format!("-{:010}.{:09}", -seconds - 1, NANOS_PER_SECOND - nanos)),
    }
}
