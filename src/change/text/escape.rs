//! Carries bytes that are not UTF-8 through the patch parser without loss.
//!
//! One diff can hold files in several encodings, and even two versions of a file in different ones.
//! So nothing can be decoded until the diff is parsed. Until then, each such byte stands as a
//! character of the last private-use plane.

use std::borrow::Cow;

/// The character that stands for the byte 0. The other bytes follow it.
const FIRST_ESCAPE: u32 = 0x10_ff00;
/// In UTF-8, each of those characters begins with this byte.
const LEAD_BYTE: u8 = 0xf4;

/// `bytes` as text, from which [`unescape`] gets the same bytes back.
pub fn escape(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes)
        && !has_escapes(text)
    {
        return Cow::Borrowed(text);
    }
    let escape_byte = |byte: u8| {
        char::from_u32(FIRST_ESCAPE + u32::from(byte)).expect("the plane has 256 more characters")
    };
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            if escaped_byte(character).is_some() {
                // Text that already has such a character must come back with it.
                text.extend(character.to_string().bytes().map(escape_byte));
            } else {
                text.push(character);
            }
        }
        text.extend(chunk.invalid().iter().copied().map(escape_byte));
    }
    Cow::Owned(text)
}

pub fn unescape(text: &str) -> Cow<'_, [u8]> {
    if !has_escapes(text) {
        return Cow::Borrowed(text.as_bytes());
    }
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match escaped_byte(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    Cow::Owned(bytes)
}

pub fn has_escapes(text: &str) -> bool {
    text.as_bytes().contains(&LEAD_BYTE)
        && text
            .chars()
            .any(|character| escaped_byte(character).is_some())
}

/// The byte that `character` stands for, if it is an escape.
fn escaped_byte(character: char) -> Option<u8> {
    u8::try_from(u32::from(character).checked_sub(FIRST_ESCAPE)?).ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::change::testing::seeded(500))]

        #[test]
        fn any_bytes_come_back_as_they_were(
            noise: Vec<u8>,
            text in "[a\u{e9}\u{10ff0a}\u{10ffe9}]{0,4}",
        ) {
            let bytes = [&noise, text.as_bytes()].concat();
            assert_eq!(unescape(&escape(&bytes)), bytes);
        }
    }
}
