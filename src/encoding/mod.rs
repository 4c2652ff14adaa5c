//! Turns the bytes of a file into text, and back.
//!
//! Every reader of files comes through [`decode`], so that the diff, the context, the reviewers'
//! copy and the cockpit agree on what a file says, and so that redaction sees the same text as they
//! do.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
pub use encoding_rs::{Encoding, UTF_8};
use encoding_rs::{UTF_16BE, UTF_16LE};

/// Git looks for a NUL byte within this many bytes, and so do we.
const BINARY_CHECK_SIZE: usize = 8_000;
/// The most bytes that are passed to the encoding detector, which is slow and gains nothing from
/// more.
const MAX_SAMPLE_SIZE: usize = 64 << 10;

pub struct Decoded {
    /// A byte order mark stays in UTF-8, where git shows it as part of the first line. In UTF-16 it
    /// is removed.
    pub text: String,
    pub encoding: &'static Encoding,
    /// False if the bytes are not valid in `encoding`. `text` may then be useful as context, but is
    /// not a faithful copy.
    pub is_exact: bool,
}

/// Reads `bytes` by their byte order mark, else as UTF-8, else as `expected`, else in the encoding
/// that they look like.
pub fn decode(bytes: &[u8], expected: Option<&'static Encoding>) -> Decoded {
    if let Some((encoding, _)) = Encoding::for_bom(bytes) {
        return decode_as(bytes, encoding);
    }
    if is_meant_as_utf8(bytes) {
        return decode_as(bytes, UTF_8);
    }
    if let Some(encoding) = expected.filter(|encoding| encoding.is_ascii_compatible()) {
        let decoded = decode_as(bytes, encoding);
        if decoded.is_exact {
            return decoded;
        }
    }
    let decoded = decode_as(bytes, detect(bytes));
    // A code page makes characters of any bytes at all, so the result must also look like text.
    if decoded.is_exact && looks_like_text(&decoded.text) {
        decoded
    } else {
        decode_as(bytes, UTF_8)
    }
}

/// Reads `bytes` in an encoding that is known. For UTF-16, a byte order mark decides the order.
pub fn decode_as(bytes: &[u8], encoding: &'static Encoding) -> Decoded {
    if !is_utf16(encoding) {
        let (text, has_errors) = encoding.decode_without_bom_handling(bytes);
        return Decoded {
            text: text.into_owned(),
            encoding,
            is_exact: !has_errors,
        };
    }
    // Source in UTF-16 has a NUL byte in each line feed. Without any, it is a script that only
    // poses as UTF-16: a shell would run it, while reviewers would see Chinese characters.
    if bytes.len() > 2 && !bytes.contains(&0) {
        return Decoded {
            is_exact: false,
            ..decode_as(bytes, UTF_8)
        };
    }
    let (text, encoding, has_errors) = encoding.decode(bytes);
    let is_exact = !has_errors && !text.contains('\0');
    Decoded {
        text: text.into_owned(),
        encoding,
        is_exact,
    }
}

/// The bytes that [`decode_as`] reads as `text`. None if the encoding lacks one of its characters.
pub fn encode(text: &str, encoding: &'static Encoding) -> Option<Vec<u8>> {
    if encoding == UTF_16LE {
        return Some(text.encode_utf16().flat_map(u16::to_le_bytes).collect());
    }
    if encoding == UTF_16BE {
        return Some(text.encode_utf16().flat_map(u16::to_be_bytes).collect());
    }
    // The encoder writes a substitute for a character that it lacks, and does not always say so.
    let (bytes, ..) = encoding.encode(text);
    if decode_as(&bytes, encoding).text == text {
        Some(bytes.into_owned())
    } else {
        None
    }
}

/// The encoding with this name, as the web or iconv spells it.
pub fn by_name(name: &str) -> Option<&'static Encoding> {
    let name = name.to_ascii_lowercase();
    let label = match name.trim_end_matches("-bom") {
        "cp932" => "shift_jis",
        "cp936" | "ms936" | "euc-cn" => "gbk",
        "cp949" | "uhc" => "euc-kr",
        "cp950" => "big5",
        "cp874" => "windows-874",
        "eucjp" => "euc-jp",
        "euckr" => "euc-kr",
        "latin-1" => "latin1",
        "latin-9" => "iso-8859-15",
        "utf16" | "utf16le" => "utf-16le",
        "utf16be" => "utf-16be",
        other => other,
    };
    Encoding::for_label_no_replacement(label.as_bytes())
}

pub fn is_utf16(encoding: &'static Encoding) -> bool {
    encoding == UTF_16LE || encoding == UTF_16BE
}

/// Whether `bytes` start with the byte order mark of UTF-16.
pub fn has_utf16_bom(bytes: &[u8]) -> bool {
    // The byte order mark of UTF-32 begins with that of UTF-16.
    Encoding::for_bom(bytes).is_some_and(|(encoding, _)| is_utf16(encoding))
        && !bytes.starts_with(b"\xff\xfe\0\0")
}

/// Whether git takes `bytes` for binary, as it does UTF-16.
pub fn is_binary_to_git(bytes: &[u8]) -> bool {
    bytes[..bytes.len().min(BINARY_CHECK_SIZE)].contains(&0)
}

/// Whether `bytes` are not text in any supported encoding.
pub fn is_binary(bytes: &[u8]) -> bool {
    is_binary_to_git(bytes) && !has_utf16_bom(bytes)
}

/// The text of a file that configures or describes a review, without a byte order mark.
pub fn decode_document(bytes: &[u8]) -> String {
    match utf16_of_document(bytes) {
        Some(encoding) => decode_as(bytes, encoding).text,
        None => decode(bytes, None)
            .text
            .trim_start_matches('\u{feff}')
            .to_owned(),
    }
}

/// The byte order of a document that is in UTF-16. Settings and patches begin with Latin letters,
/// so those reveal UTF-16 even where it has no byte order mark.
pub fn utf16_of_document(bytes: &[u8]) -> Option<&'static Encoding> {
    match bytes {
        [0xff, 0xfe, ..] | [1..=255, 0, 1..=255, 0, ..] => Some(UTF_16LE),
        [0xfe, 0xff, ..] | [0, 1..=255, 0, 1..=255, ..] => Some(UTF_16BE),
        _ => None,
    }
}

/// Whether `bytes` are UTF-8. This is also true of UTF-8 with a stray byte, all of which would be
/// garbled if it were read in a code page.
fn is_meant_as_utf8(bytes: &[u8]) -> bool {
    if str::from_utf8(bytes).is_ok() {
        return true;
    }
    let mut in_valid_lines = 0;
    let mut in_other_lines = 0;
    for line in non_ascii_lines(bytes) {
        let count = line.iter().filter(|byte| !byte.is_ascii()).count();
        if str::from_utf8(line).is_ok() {
            in_valid_lines += count;
        } else {
            in_other_lines += count;
        }
    }
    in_valid_lines > in_other_lines
}

fn detect(bytes: &[u8]) -> &'static Encoding {
    let sample: Vec<u8> = non_ascii_lines(bytes)
        .flatten()
        .copied()
        .take(MAX_SAMPLE_SIZE)
        .collect();
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&sample, sample.len() < MAX_SAMPLE_SIZE);
    detector.guess(None, Utf8Detection::Deny)
}

fn non_ascii_lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes
        .split_inclusive(|byte| *byte == b'\n')
        .filter(|line| !line.is_ascii())
}

/// Whether `text` has few control characters (about 2% at most), and none of the non-ASCII ones
/// that undefined bytes decode to.
fn looks_like_text(text: &str) -> bool {
    let controls = text
        .chars()
        .filter(|c| c.is_control() && !c.is_ascii_whitespace())
        .count();
    controls <= 1 + text.len() / 50 && !text.contains(|c: char| c.is_control() && !c.is_ascii())
}

#[cfg(test)]
mod tests;
