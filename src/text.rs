//! Text: cutting it to a size, and finding the words in it.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;

/// Ends every text that was cut short.
pub(crate) const CUT: &str = "…[cut]";

/// The most characters of a caller's own text that a message repeats: enough to recognise it by.
pub(crate) const QUOTED_CHARS: usize = 60;
/// The same for the name of a database, table or column, which a caller may need to copy.
pub(crate) const NAME_CHARS: usize = 100;
/// How many names a hint lists.
const MOST_LISTED: usize = 20;

/// A UTF-8 file, without the byte-order mark that Windows editors add.
pub(crate) fn read_file(path: &std::path::Path) -> std::io::Result<String> {
    Ok(std::fs::read_to_string(path)?.trim_start_matches('\u{feff}').to_owned())
}

/// Compact JSON. Our own types have string keys only, so this cannot fail.
pub(crate) fn to_json<T: Serialize + ?Sized>(value: &T) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

/// At most `max` characters, the last being an ellipsis if any were dropped.
pub(crate) fn clip(text: &str, max: usize) -> Cow<'_, str> {
    let mut starts = text.char_indices().skip(max.saturating_sub(1));
    match (starts.next(), starts.next()) {
        (Some((end, _)), Some(_)) => format!("{}…", &text[..end]).into(),
        _ => text.into(),
    }
}

/// `text`, cut visibly if need be so that it takes at most `max_bytes` inside a JSON string.
pub(crate) fn clip_json(text: &str, max_bytes: usize) -> Cow<'_, str> {
    let mut used = 0;
    let mut end = 0;
    for (start, c) in text.char_indices() {
        used += match c {
            '"' | '\\' | '\n' | '\r' | '\t' => 2,
            '\0'..' ' => 6,
            _ => c.len_utf8(),
        };
        if used > max_bytes {
            return format!("{}{CUT}", &text[..end]).into();
        }
        if used + CUT.len() <= max_bytes {
            end = start + c.len_utf8();
        }
    }
    text.into()
}

/// How many of `items`, from the front, fit in a JSON array of `max_bytes`.
pub(crate) fn how_many_fit<T: Serialize>(items: &[T], max_bytes: usize) -> usize {
    let mut used = 1;
    let fits = |item: &&T| {
        used += to_json(item).len() + 1;
        used <= max_bytes
    };
    items.iter().take_while(fits).count()
}

/// `text` made safe for a URL or a header.
pub(crate) fn url_part(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'.');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// The first few of `names`, for a hint.
pub(crate) fn list_some(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut names = names.into_iter();
    let mut shown: Vec<_> =
        names.by_ref().take(MOST_LISTED).map(|name| name.as_ref().to_owned()).collect();
    shown.extend(names.next().map(|_| "…".to_owned()));
    if shown.is_empty() { "(none)".into() } else { shown.join(", ") }
}

pub(crate) fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// `EventTime` and `event_time` both give `event` and `time`.
pub(crate) fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower = false;
    for letter in name.chars() {
        spaced.extend((follows_lower && letter.is_uppercase()).then_some(' '));
        spaced.extend(letter.to_lowercase());
        follows_lower = letter.is_lowercase();
    }
    let words = spaced.split(|c: char| !c.is_alphanumeric());
    words.filter(|word| !word.is_empty()).map(Into::into).collect()
}

/// Where `word` stands in `text` other than as part of a longer name.
pub(crate) fn find_word(text: &str, word: &str) -> Option<usize> {
    let mut starts = text.match_indices(word).map(|(start, _)| start);
    starts.find(|&start| {
        !word.is_empty()
            && !text[..start].ends_with(is_in_word)
            && !text[start + word.len()..].starts_with(is_in_word)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clip_counts_characters() {
        assert_eq!(clip("收成收成", 4), "收成收成");
        assert_eq!(clip("收成收成收", 4), "收成收…");
    }

    #[test]
    fn clip_json_counts_escapes() {
        for budget in CUT.len()..60 {
            let cut = clip_json(
                "a\"\u{1}é\n收 and a tail that is long enough to be cut anywhere",
                budget,
            );
            assert!(to_json(&cut).len() <= budget + 2, "{budget}: {cut}");
            assert!(cut.ends_with(CUT));
        }
    }

    #[test]
    fn words_are_not_found_inside_names() {
        assert_eq!(find_word("emails, my_email, t.email", "email"), Some(20));
        assert_eq!(find_word("emails", "email"), None);
    }
}
