//! Two pieces of the input are each repeated many times, which makes deep nests and long lists.
//! Mutation alone would rarely reach the sizes at which the stack overflows or quadratic time shows.
#![no_main]

use clickhouse_mcp_server_fuzz::{MAX_BYTES, check, limit_stack};

libfuzzer_sys::fuzz_target!(init: limit_stack(), |input: &[u8]| stretch(input));

/// The last five bytes say where the pieces begin and end, and how many times they come.
fn stretch(input: &[u8]) {
    let Some((text, &[places @ .., times])) = input.split_last_chunk::<5>() else { return };
    let mut places = places.map(|place| usize::from(place) % (text.len() + 1));
    places.sort_unstable();
    let [a, b, c, d] = places;
    let (first, second) = (&text[a..b], &text[c..d]);
    let most = MAX_BYTES.saturating_sub(text.len()) / (first.len() + second.len()).max(1);
    // Most counts lie round the limits on depth. The longest SQL is slow, and so is tried less often.
    let times = if times >= 250 { most } else { usize::from(times) * 2 };
    let sql = [&text[..a], &first.repeat(times), &text[b..c], &second.repeat(times), &text[d..]];
    if let Ok(sql) = str::from_utf8(&sql.concat()) {
        check(sql);
    }
}
