//! Tells random strings from the words that code is made of.
//!
//! Entropy alone cannot: a long identifier uses as many different characters as a key does. So each
//! character is weighed by how much likelier it is, after the one before it, in a random string
//! than in a name. The sum is in bits.
//!
//! Hexadecimal digits count for nothing here. Nearly all such strings are commits and checksums,
//! and so are our own ids and hashes.

/// A row for each letter, with a digit for each letter that can follow it in a word: the bits of
/// surprise. `benches/letter_pairs.py` makes it.
const LETTER_PAIRS: &[u8] = include_bytes!("letter_pairs.txt");

const ROW_LENGTH: usize = 27;

/// The surprise of a letter that is drawn at random.
const RANDOM_LETTER: f32 = 4.7;

/// Names and paths have far more separators than random strings.
const SEPARATOR: f32 = -2.0;

/// Scores how random the most random stretch of `text` looks, in bits.
pub fn randomness_bits(text: &str) -> f32 {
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

/// Scores how random one run of letters and digits looks, in bits. Words score below zero.
pub fn piece_bits(piece: &[u8]) -> f32 {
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

/// Whether `piece` is hexadecimal after at most a short prefix, as in `0x1f`, `u00e9` and
/// `g1a2b3c4`.
fn is_hexadecimal(piece: &[u8]) -> bool {
    let digits = piece
        .strip_prefix(b"0x")
        .or(piece.get(1..))
        .unwrap_or_default();
    digits.iter().all(u8::is_ascii_hexdigit)
}

/// Scores two adjacent characters. A positive score means that the pair is more typical of a random
/// string than of a name.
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
