//! Finds long random strings that have no telling name or format.
//!
//! Any such string may be a key, so it is hidden unless something shows that it is public.

use std::ops::Range;

use super::lookalikes;
use super::public_strings::{is_base64, is_next_item, is_public, public_blocks};
use super::randomness::{piece_bits, randomness_bits};

/// The minimum length and randomness of a string that has no other sign of being a secret.
const MIN_LENGTH: usize = 20;

const MIN_BITS: f32 = 17.0;

/// The strings in `text` that are random and that nothing shows to be public.
pub fn find(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut public_blocks = public_blocks(text).peekable();
    let mut last_public_end = None;
    let mut position = 0;
    while let Some(run) = next_run(text.as_bytes(), position) {
        position = run.end;
        if randomness_bits(&text[run.clone()]) < MIN_BITS
            && !lookalikes::is_hex_key(text, run.clone())
        {
            continue;
        }

        while public_blocks
            .peek()
            .is_some_and(|block| block.end < run.start)
        {
            public_blocks.next();
        }
        let is_in_public_block = public_blocks
            .peek()
            .is_some_and(|block| block.start <= run.start);
        let is_in_public_list = last_public_end
            .take()
            .is_some_and(|end| is_next_item(&text[end..run.start]));
        if is_in_public_block || is_in_public_list || is_public(text, run.clone()) {
            last_public_end = Some(run.end);
            continue;
        }

        let core = trim_words(text, run);
        if core.len() >= MIN_LENGTH {
            let padding = text[core.end..]
                .bytes()
                .take(2)
                .take_while(|byte| *byte == b'=')
                .count();
            found.push(core.start..core.end + padding);
        }
    }
    found
}

/// The first long run of base64 characters from `start` on.
fn next_run(bytes: &[u8], mut start: usize) -> Option<Range<usize>> {
    // Checking each window from its end lets us skip most of the text.
    while let Some(other) = bytes
        .get(start..start + MIN_LENGTH)?
        .iter()
        .rposition(|byte| !is_base64(*byte))
    {
        start += other + 1;
    }
    let length = bytes[start..]
        .iter()
        .take_while(|byte| is_base64(**byte))
        .count();

    // The letter of an escape such as `\n` is not part of the run.
    let is_escaped = start > 0 && bytes[start - 1] == b'\\';
    Some(start + usize::from(is_escaped)..start + length)
}

/// Leaves out the words at either end, so that the rest of a path or a name stays readable.
fn trim_words(text: &str, run: Range<usize>) -> Range<usize> {
    let is_separator = |c: char| !c.is_ascii_alphanumeric();
    let is_word = |piece: &str| {
        let is_one_case = piece.bytes().all(|byte| byte.is_ascii_lowercase())
            || piece.bytes().all(|byte| byte.is_ascii_uppercase());
        piece.len() >= 3 && is_one_case && piece_bits(piece.as_bytes()) <= 0.0
    };
    let mut core = run;
    while let Some((first, _)) = text[core.clone()].split_once(is_separator)
        && is_word(first)
    {
        core.start += first.len() + 1;
    }
    while let Some((_, last)) = text[core.clone()].rsplit_once(is_separator)
        && is_word(last)
    {
        core.end -= last.len() + 1;
    }
    core
}
