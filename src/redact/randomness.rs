//! Tells random strings from the words that code is made of.
//!
//! Entropy alone cannot: a long identifier uses as many different characters as a key does. So each
//! character is weighed by how much likelier it is, after the one before it, in a random string
//! than in a name. The sum is in bits.
//!
//! Hexadecimal digits count for nothing here. Nearly all such strings are commits and checksums,
//! and so are our own ids and hashes.

use std::ops::Range;

use super::lists::LISTS;
use super::{lookalikes, names};

/// A row for each letter, with a digit for each letter that can follow it in a word: the bits of
/// surprise. `benches/letter_pairs.py` makes it.
const LETTER_PAIRS: &[u8] = include_bytes!("letter_pairs.txt");
const ROW_LENGTH: usize = 27;
/// The surprise of a letter that is drawn at random.
const RANDOM_LETTER: f32 = 4.7;
/// Names and paths have far more separators than random strings.
const SEPARATOR: f32 = -2.0;

/// A string with no context needs this many characters, and this many bits.
const MIN_LENGTH: usize = 20;
const MIN_BITS: f32 = 17.0;
/// In bytes. A name further before a string is not its label, and a host is not that of its link.
const MAX_LABEL_DISTANCE: usize = 120;

/// A fragment of a link that is this long holds what a page shows, as in a playground. A key there
/// is shorter.
const MIN_PAGE_STATE: usize = 96;

/// The strings in `text` that are random and that nothing shows to be public.
pub fn find(text: &str) -> Vec<Range<usize>> {
    let bytes = text.as_bytes();
    let mut found = Vec::new();
    let mut public_blocks = public_blocks(text).peekable();
    let mut last_public_end = None;
    let mut start = 0;
    while start + MIN_LENGTH <= bytes.len() {
        // Looking from the far end passes over most of the text without reading it.
        if let Some(gap) = bytes[start..start + MIN_LENGTH]
            .iter()
            .rposition(|byte| !is_base64(*byte))
        {
            start += gap + 1;
            continue;
        }
        let end = start
            + bytes[start..]
                .iter()
                .take_while(|byte| is_base64(**byte))
                .count();
        // The letter of an escape such as `\n` is no part of it.
        let is_escaped = start > 0 && bytes[start - 1] == b'\\';
        let run = start + usize::from(is_escaped)..end;
        start = end;
        if bits(&text[run.clone()]) < MIN_BITS && !lookalikes::is_hex_key(text, run.clone()) {
            continue;
        }
        while public_blocks
            .next_if(|block| block.end < run.start)
            .is_some()
        {}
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
        let core = without_words(text, run);
        if core.len() >= MIN_LENGTH {
            let padding = bytes[core.end..]
                .iter()
                .take(2)
                .take_while(|byte| **byte == b'=')
                .count();
            found.push(core.start..core.end + padding);
        }
    }
    found
}

/// In either of its alphabets.
fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'-' | b'_')
}

/// The evidence that the most random stretch of `text` was generated.
pub fn bits(text: &str) -> f32 {
    let mut best: f32 = 0.0;
    let mut stretch: f32 = 0.0;
    for piece in text
        .as_bytes()
        .split_inclusive(|byte| !byte.is_ascii_alphanumeric())
    {
        let (word, separator) = match piece {
            [word @ .., last] if !last.is_ascii_alphanumeric() => (word, *last),
            _ => (piece, 0),
        };
        stretch += piece_bits(word);
        best = best.max(stretch);
        if b"/._-:, ".contains(&separator) {
            stretch += SEPARATOR;
        }
        stretch = stretch.max(0.0);
    }
    best
}

fn piece_bits(piece: &[u8]) -> f32 {
    if is_hexadecimal(piece) {
        return 0.0;
    }
    let is_mixed_case = piece.iter().any(u8::is_ascii_lowercase)
        && piece.iter().skip(1).any(u8::is_ascii_uppercase);
    piece
        .windows(2)
        .map(|pair| pair_bits(pair[0], pair[1], is_mixed_case))
        .sum()
}

/// Also with a mark in front, as in `0x1f`, `u00e9` and `g1a2b3c4`.
fn is_hexadecimal(piece: &[u8]) -> bool {
    let digits = piece
        .strip_prefix(b"0x")
        .or(piece.get(1..))
        .unwrap_or_default();
    digits.iter().all(u8::is_ascii_hexdigit)
}

fn pair_bits(first: u8, second: u8, is_mixed_case: bool) -> f32 {
    // Padding, and alphabets that are spelled out.
    if second == first || second == first + 1 {
        return -1.0;
    }
    match (first, second) {
        (b'0'..=b'9', b'0'..=b'9') => -1.2,
        (b'0'..=b'9', _) => 1.0,
        (_, b'0'..=b'9') => 2.4,
        _ if !is_mixed_case => letter_bits(first, second) - 0.4,
        (b'a'..=b'z', b'A'..=b'Z') => 1.7,
        (b'a'..=b'z', _) => letter_bits(first, second) - 1.0,
        (_, b'a'..=b'z') => letter_bits(first, second) - 0.5,
        _ => letter_bits(first, second) + 0.5,
    }
}

fn letter_bits(first: u8, second: u8) -> f32 {
    let row = usize::from(first.to_ascii_lowercase() - b'a');
    let column = usize::from(second.to_ascii_lowercase() - b'a');
    f32::from(LETTER_PAIRS[row * ROW_LENGTH + column] - b'0') - RANDOM_LETTER
}

/// Leaves out the words at either end, so that the rest of a path or a name stays readable.
fn without_words(text: &str, run: Range<usize>) -> Range<usize> {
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

/// Whether it is a checksum, an id, a public key, embedded data or the name of a file.
fn is_public(text: &str, run: Range<usize>) -> bool {
    let before =
        &text[text.ceil_char_boundary(run.start.saturating_sub(MAX_LABEL_DISTANCE))..run.start];
    LISTS
        .values
        .public_prefixes
        .has_prefix_of(&text[run.clone()])
        || is_certificate(&text[run.clone()])
        || is_drawing(&text[run.clone()])
        || is_in_public_link(before)
        || is_entity_tag(&text[run.clone()])
        || before.trim_end().ends_with(";base64,")
        || before.ends_with("/#") && run.len() >= MIN_PAGE_STATE
        || before.ends_with(" h1:")
        || before.ends_with("\"h1:")
        || has_file_extension(&text[run.end..])
        || names::ends_in_public_label(before)
}

/// Whether only the punctuation of a list lies between two strings.
fn is_next_item(between: &str) -> bool {
    between.chars().all(|c| "=\"',- \t\r\n".contains(c)) && between.contains([',', '-'])
}

/// In DER, a certificate opens with two nested sequences. A private key has a version number after
/// the first.
fn is_certificate(run: &str) -> bool {
    run.starts_with("MII") && run.get(6..8) == Some("CC")
}

/// As Node's servers write one: a length in hexadecimal, and then a SHA-1 in base64.
fn is_entity_tag(run: &str) -> bool {
    run.split_once('-').is_some_and(|(length, hash)| {
        length.len() <= 8
            && u32::from_str_radix(length, 16).is_ok()
            && hash.len() == 27
            && !hash.contains(['-', '_'])
    })
}

/// The commands and numbers of a path in SVG.
fn is_drawing(run: &str) -> bool {
    run.chars()
        .all(|c| c.is_ascii_digit() || "-mlhvcsqtaz".contains(c.to_ascii_lowercase()))
}

fn is_in_public_link(before: &str) -> bool {
    let Some((_, link)) = before.rsplit_once("://") else {
        return false;
    };
    let host = link.split(['/', '?']).next().unwrap_or_default();
    // The run begins after the last dot, so it may have the end of the host in it.
    let is_known = |known: &str| {
        host.ends_with(known) || host.ends_with(known.trim_end_matches(char::is_alphabetic))
    };
    !link.contains([' ', '\n', '"', '\'', ')']) && LISTS.values.public_hosts.iter().any(is_known)
}

fn has_file_extension(after: &str) -> bool {
    let Some(rest) = after.strip_prefix('.') else {
        return false;
    };
    let extension = rest.bytes().take_while(u8::is_ascii_lowercase).count();
    (2..=4).contains(&extension)
        && !rest
            .as_bytes()
            .get(extension)
            .copied()
            .is_some_and(is_base64)
}

/// The insides of PEM blocks that hold certificates, public keys and signatures.
fn public_blocks(text: &str) -> impl Iterator<Item = Range<usize>> {
    const PUBLIC: [&str; 5] = [
        "CERTIFICATE",
        "PUBLIC KEY",
        "SIGNATURE",
        "PARAMETERS",
        "CRL",
    ];
    text.match_indices("-----BEGIN ")
        .filter_map(|(start, opening)| {
            let (label, rest) = text[start + opening.len()..].split_once("-----")?;
            let (inside, after) = rest.split_once("-----")?;
            let is_public =
                PUBLIC.iter().any(|kind| label.contains(kind)) && after.starts_with("END ");
            let first = text.len() - rest.len();
            if is_public {
                Some(first..first + inside.len())
            } else {
                None
            }
        })
}
