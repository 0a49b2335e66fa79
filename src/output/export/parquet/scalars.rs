//! ClickHouse's text for a value, as the number that Parquet stores. `None` if it is not exact.

use chrono::NaiveDate;

/// Any run of this many digits fits in a `u64`.
const SHORT_NUMBER: usize = 19;

fn digits(text: &[u8]) -> Option<u64> {
    let add = |number: u64, byte: &u8| {
        byte.is_ascii_digit().then(|| number * 10 + u64::from(byte - b'0'))
    };
    (1..=SHORT_NUMBER).contains(&text.len()).then(|| text.iter().try_fold(0, add))?
}

pub(super) fn parsed<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.parse().ok()
}

pub(super) fn integer(text: &[u8]) -> Option<i128> {
    digits(text).map(i128::from).or_else(|| parsed(text))
}

/// Up to 15 digits and their power of ten are both exact as floats, so one division rounds rightly.
pub(super) fn float(text: &[u8]) -> Option<f64> {
    const EXACT_DIGITS: usize = 15;
    let short = || {
        let point = text.iter().position(|byte| *byte == b'.').unwrap_or(text.len());
        let whole = digits(&text[..point])?;
        let fraction = text.get(point + 1..).unwrap_or(b"0");
        let scale = 10u64.pow(fraction.len() as u32);
        Some((whole * scale + digits(fraction)?) as f64 / scale as f64)
    };
    (text.len() < EXACT_DIGITS).then(short).flatten().or_else(|| parsed(text))
}

/// The number times ten to the power of `scale`.
pub(super) fn scaled(text: &[u8], scale: u32) -> Option<i128> {
    let point = text.iter().position(|byte| *byte == b'.').unwrap_or(text.len());
    let fraction = text.get(point + 1..).unwrap_or_default();
    let padding = 10i128.checked_pow(scale.checked_sub(fraction.len() as u32)?)?;
    let fraction = if fraction.is_empty() { 0 } else { integer(fraction)? * padding };
    let whole = integer(&text[..point])?.checked_mul(10i128.checked_pow(scale)?)?;
    if text.starts_with(b"-") { whole.checked_sub(fraction) } else { whole.checked_add(fraction) }
}

/// Days since 1970.
pub(super) fn date(text: &[u8]) -> Option<i32> {
    let [year @ .., b'-', m, mm, b'-', d, dd] = text else { return None };
    let month = digits(&[*m, *mm])? as u32;
    let day = digits(&[*d, *dd])? as u32;
    Some(NaiveDate::from_ymd_opt(digits(year)?.try_into().ok()?, month, day)?.to_epoch_days())
}

/// Units of `scale` digits after the second since 1970, by the clock that the text is in.
pub(super) fn time(text: &[u8], scale: u32) -> Option<i64> {
    let (day, clock) = text.split_at_checked("1970-01-01".len())?;
    let [b' ' | b'T', h, hh, b':', m, mm, b':', s, ss, fraction @ ..] = clock else { return None };
    let seconds = digits(&[*h, *hh])? * 3600 + digits(&[*m, *mm])? * 60 + digits(&[*s, *ss])?;
    let fraction = match fraction {
        [] => 0,
        [b'.', part @ ..] => digits(part)? * 10u64.pow(scale.checked_sub(part.len() as u32)?),
        _ => return None,
    };
    let seconds = i64::from(date(day)?) * 86_400 + seconds as i64;
    seconds.checked_mul(10i64.pow(scale))?.checked_add(fraction as i64)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_float_is_read_as_the_standard_library_reads_it() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let number = (random.f64() - 0.2) * 10f64.powi(random.i32(-3..16));
            let text = format!("{number:.*}", random.usize(..12));
            let expected = text.parse::<f64>().unwrap();
            assert_eq!(
                super::float(text.as_bytes()).unwrap().to_bits(),
                expected.to_bits(),
                "{text}"
            );
        }
    }
}
