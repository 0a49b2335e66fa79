//! Splits a row of TSV into cells. Most are too short for `memchr` to pay for its call, so this
//! reads eight bytes at a time and learns in the same pass which cells need no further look.

use super::fault::ExportFault;

const WORD: usize = size_of::<u64>();
const HIGH_BITS: u64 = u64::from_le_bytes([0x80; WORD]);

#[derive(Clone, Copy)]
pub(super) struct Cell<'a> {
    /// Still escaped.
    pub(super) text: &'a [u8],
    /// It is ASCII, with no backslash, double quote or comma.
    pub(super) is_plain: bool,
}

/// The high bit of each byte of `word` that is `byte`.
fn marks(word: u64, byte: u8) -> u64 {
    let differing = word ^ u64::from_le_bytes([byte; WORD]);
    !(((differing & !HIGH_BITS) + !HIGH_BITS) | differing) & HIGH_BITS
}

/// The bytes from `at` on, padded with zeros.
fn word_at(line: &[u8], at: usize) -> u64 {
    match (line[at..].first_chunk(), line.last_chunk()) {
        (Some(whole), _) => u64::from_le_bytes(*whole),
        (None, Some(last)) => u64::from_le_bytes(*last) >> (8 * (at + WORD - line.len())),
        (None, None) => line.iter().rfold(0, |word, byte| word << 8 | u64::from(*byte)),
    }
}

/// Calls `take` with each cell and its index. Fails unless there are `count` of them.
pub(super) fn each_cell(
    line: &[u8],
    count: usize,
    mut take: impl FnMut(usize, Cell) -> Result<(), ExportFault>,
) -> Result<(), ExportFault> {
    let mut start = 0;
    let mut next_word = 0;
    let mut tabs = 0u64;
    let mut special = 0;
    for index in 0..count {
        let mut is_plain = true;
        while tabs == 0 && next_word < line.len() {
            is_plain &= special == 0;
            let word = word_at(line, next_word);
            tabs = marks(word, b'\t');
            special = marks(word, b'\\') | marks(word, b'"') | marks(word, b',') | word & HIGH_BITS;
            next_word += WORD;
        }
        let end = match (tabs, index + 1 == count) {
            (0, true) => line.len(),
            (1.., false) => next_word - WORD + tabs.trailing_zeros() as usize / 8,
            _ => return Err(ExportFault::Malformed),
        };
        // All the bits, if no tab is left.
        let up_to_tab = tabs ^ tabs.wrapping_sub(1);
        take(
            index,
            Cell { text: &line[start..end], is_plain: is_plain && special & up_to_tab == 0 },
        )?;
        (start, tabs, special) = (end + 1, tabs & !up_to_tab, special & !up_to_tab);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_byte_at_a_time() {
        let mut random = fastrand::Rng::with_seed(1);
        let alphabet = b"\t\t\taaaaaaaaaaaaaaaaaaaa\0\x08\x7f\\\",\x89\xff";
        for _ in 0..20_000 {
            let line: Vec<_> =
                (0..random.usize(..40)).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            let is_plain = |byte: &u8| byte.is_ascii() && !b"\\\",".contains(byte);
            let cells = line.split(|byte| *byte == b'\t');
            let expected: Vec<_> = cells.map(|it| (it.to_vec(), it.iter().all(is_plain))).collect();
            let split = |count| {
                let mut found = Vec::new();
                let keep = |_, cell: Cell| {
                    found.push((cell.text.to_vec(), cell.is_plain));
                    Ok(())
                };
                each_cell(&line, count, keep).ok().map(|()| found)
            };
            assert_eq!(split(expected.len() + 1), None);
            assert!(expected.len() == 1 || split(expected.len() - 1).is_none());
            assert_eq!(split(expected.len()), Some(expected));
        }
    }
}
