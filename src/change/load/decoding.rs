//! Gives a changed file its hunks as text, whatever its encoding.
//!
//! Git compares the lines of most encodings correctly, and only their bytes need decoding. It takes
//! UTF-16 for binary, so there the two versions are decoded first and then compared.

use sha2::{Digest, Sha256};

use crate::change::error::ChangeError;
use crate::change::text::compare::compare;
use crate::change::text::encodings::Encodings;
use crate::change::text::escape::{escape, has_escapes, unescape};
use crate::change::text::file_text::{FileText, apply_hunks};
use crate::encoding::{self, Encoding, UTF_8};
use crate::model::{FileDiff, FileStatus, Hunk, LineKind, Side, Unreadable};

/// The number of non-ASCII bytes below which encoding detection is often wrong.
const MIN_EVIDENCE: usize = 40;
/// As in git.
pub const CONTEXT_LINES: u32 = 3;

/// Whether the hunks of `file` read the same in any encoding.
pub fn needs_no_decoding(file: &FileDiff) -> bool {
    file.hunks
        .iter()
        .all(|hunk| hunk.body.is_ascii() && !hunk.body.contains('\0') && hunk.heading.is_ascii())
}

/// The bytes of both versions of a file whose hunks are [escaped](escape). Without the old version,
/// as for a patch from elsewhere, they are the lines that the hunks show.
pub fn raw_versions(file: &FileDiff, old: Option<Vec<u8>>) -> [Vec<u8>; 2] {
    if let Some(old) = old
        && let Some(new) = apply_hunks(&FileText::new(escape(&old).into_owned()), file)
    {
        return [old, unescape(&new).into_owned()];
    }
    [Side::Old, Side::New].map(|side| {
        let mut bytes = Vec::new();
        for line in file.text_hunks().flat_map(Hunk::lines) {
            if line.number(side).is_some() {
                bytes.extend_from_slice(&unescape(line.text));
                bytes.push(b'\n');
            }
        }
        bytes
    })
}

/// Decodes hunks that are [escaped](escape). The encodings are detected from all of `versions`,
/// since a few words can be valid in many.
pub fn decode_hunks(
    file: &mut FileDiff,
    versions: &[Vec<u8>; 2],
    declared: Option<&'static Encoding>,
) {
    // Git can be told to compare anything as text. No pattern would find a secret among the NUL
    // bytes of UTF-16.
    let has_many_nuls = |hunk: &Hunk| hunk.body.matches('\0').count() > 8.max(hunk.body.len() / 8);
    if file.hunks.iter().any(has_many_nuls) {
        file.hunks.clear();
        file.unreadable = Some(Unreadable::Binary);
        return;
    }
    let encodings = detect_encodings(versions, declared);
    let is_escaped = |hunk: &Hunk| has_escapes(&hunk.body) || has_escapes(&hunk.heading);
    if encodings.is_utf8() && !file.hunks.iter().any(is_escaped) {
        return;
    }
    let mut is_reversible = true;
    let mut digest = Sha256::new();
    for hunk in &mut file.hunks {
        let mut body = String::with_capacity(hunk.body.len());
        for line in hunk.body.split_inclusive('\n') {
            if line.is_ascii() {
                body.push_str(line);
                continue;
            }
            let line_encoding = if line.starts_with(LineKind::Removed.marker()) {
                encodings.old
            } else {
                encodings.new
            };
            let bytes = unescape(line);
            let decoded = encoding::decode_as(&bytes, line_encoding);
            if !decoded.is_exact {
                file.unreadable.get_or_insert(Unreadable::Undecodable);
            }
            is_reversible = is_reversible
                && encoding::encode(&decoded.text, line_encoding)
                    .is_some_and(|again| again == *bytes);
            // The ASCII text is left out, so that the digest helps nobody to guess a secret.
            for pair in bytes.windows(2).filter(|pair| !pair[0].is_ascii()) {
                digest.update(pair);
            }
            body.push_str(&decoded.text);
        }
        hunk.body = body.into();
        // Git cuts a heading short, perhaps within a character.
        let heading = encoding::decode_as(&unescape(&hunk.heading), encodings.old).text;
        hunk.heading = heading
            .trim_end_matches(char::REPLACEMENT_CHARACTER)
            .to_owned();
    }
    // Some encodings have two byte sequences for one character. The encoding's name and the text
    // then do not determine the bytes, so a digest is added.
    if !is_reversible {
        file.encoding = Some(format!(
            "{}, variant {:.16x}",
            encodings.label(),
            digest.finalize()
        ));
    } else if !encodings.is_utf8() {
        file.encoding = Some(encodings.label());
    }
}

fn detect_encodings([old, new]: &[Vec<u8>; 2], declared: Option<&'static Encoding>) -> Encodings {
    // A word or two can pass for several languages, so then the old version is consulted as well.
    let is_short = new.iter().filter(|byte| !byte.is_ascii()).count() < MIN_EVIDENCE;
    let of_both = if is_short && str::from_utf8(old).is_err() {
        evident_encoding(&[&old[..], new].concat(), None)
    } else {
        None
    };
    let of_new = evident_encoding(new, declared.or(of_both));
    let of_old = evident_encoding(old, declared.or(of_new));
    // A version that is all ASCII takes the encoding of the other.
    let of_new = if new.is_ascii() { of_old } else { of_new };
    let of_old = if old.is_ascii() { of_new } else { of_old };
    Encodings {
        old: of_old.unwrap_or(UTF_8),
        new: of_new.unwrap_or(UTF_8),
    }
}

/// Returns the encoding detected in `bytes`, or `None` if they are ASCII or not valid in any
/// encoding.
fn evident_encoding(
    bytes: &[u8],
    expected: Option<&'static Encoding>,
) -> Option<&'static Encoding> {
    let decoded = encoding::decode(bytes, expected);
    let is_evident =
        !bytes.is_ascii() && decoded.is_exact && decoded.encoding.is_ascii_compatible();
    if is_evident {
        Some(decoded.encoding)
    } else {
        None
    }
}

/// Replaces what git made of a file with the diff of its decoded versions, if one is UTF-16 and
/// neither is binary. Returns whether it did.
pub fn compare_utf16(file: &mut FileDiff, versions: &[Vec<u8>; 2]) -> Result<bool, ChangeError> {
    if !versions.iter().any(|bytes| encoding::has_utf16_bom(bytes))
        || versions.iter().any(|bytes| encoding::is_binary(bytes))
    {
        return Ok(false);
    }
    let [old, new] = versions
        .each_ref()
        .map(|bytes| encoding::decode(bytes, None));
    if !old.is_exact || !new.is_exact {
        file.hunks.clear();
        file.unreadable = Some(Unreadable::Undecodable);
        return Ok(true);
    }
    let encodings = match file.status {
        FileStatus::Added if file.old_path.is_none() => Encodings {
            old: new.encoding,
            new: new.encoding,
        },
        FileStatus::Deleted => Encodings {
            old: old.encoding,
            new: old.encoding,
        },
        _ => Encodings {
            old: old.encoding,
            new: new.encoding,
        },
    };
    replace_hunks(file, &old.text, &new.text)?;
    file.unreadable = None;
    file.encoding = Some(encodings.label());
    Ok(true)
}

/// Gives a file its hunks although its attributes say that it has no lines to compare.
pub fn compare_as_text(file: &mut FileDiff, versions: &[Vec<u8>; 2]) -> Result<(), ChangeError> {
    if let [Ok(old), Ok(new)] = versions.each_ref().map(|bytes| str::from_utf8(bytes)) {
        replace_hunks(file, old, new)?;
        file.unreadable = None;
    }
    Ok(())
}

/// Replaces the hunks that git made of a file's ciphertext with the diff of its decrypted versions.
pub fn compare_decrypted(file: &mut FileDiff, versions: &[Vec<u8>; 2]) -> Result<(), ChangeError> {
    let [old, new] = versions
        .each_ref()
        .map(|bytes| encoding::decode(bytes, None));
    replace_hunks(file, &old.text, &new.text)?;
    // The hunks no longer apply to the blob.
    file.old_blob = None;
    file.encoding = None;
    Ok(())
}

fn replace_hunks(file: &mut FileDiff, old: &str, new: &str) -> Result<(), ChangeError> {
    let diff = compare(old, new, CONTEXT_LINES)?;
    file.hunks = diff.hunks;
    file.added = diff.added;
    file.removed = diff.removed;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::patch;

    /// The file of a patch that replaces the line `old` with `new`.
    fn replacing(old: &[u8], new: &[u8]) -> FileDiff {
        let bytes = [b"--- a/x\n+++ b/x\n@@ -1 +1 @@\n-", old, b"\n+", new, b"\n"].concat();
        let mut file = patch::parse(&escape(&bytes)).unwrap().remove(0);
        let versions = raw_versions(&file, None);
        decode_hunks(&mut file, &versions, None);
        file
    }

    fn shift_jis(text: &str) -> Vec<u8> {
        encoding::encode(text, encoding_rs::SHIFT_JIS).unwrap()
    }

    #[test]
    fn each_side_of_a_conversion_is_read_in_its_own_encoding() {
        let file = replacing(
            &shift_jis("エラーが発生しました"),
            "エラーはありません".as_bytes(),
        );
        assert_eq!(
            &*file.hunks[0].body,
            "-エラーが発生しました\n+エラーはありません\n"
        );
        assert_eq!(file.encoding.as_deref(), Some("Shift_JIS to UTF-8"));
    }

    #[test]
    fn the_old_version_helps_to_read_a_short_new_one() {
        let [old, new] =
            ["новый гость", "админ"].map(|text| encoding_rs::WINDOWS_1251.encode(text).0);
        assert_eq!(
            &*replacing(&old, &new).hunks[0].body,
            "-новый гость\n+админ\n"
        );
    }

    #[test]
    fn two_spellings_of_one_character_are_told_apart() {
        let ending_in = |because: &[u8]| {
            replacing(
                b"x",
                &[&shift_jis("エラーが発生しました")[..], because].concat(),
            )
        };
        let one = ending_in(b"\x81\xe6");
        let other = ending_in(b"\x87\x9a");
        assert_eq!(one.hunks, other.hunks);
        assert_ne!(one.encoding, other.encoding);
        assert_eq!(Encodings::of(&other).unwrap().new, encoding_rs::SHIFT_JIS);
    }

    #[test]
    fn utf8_keeps_its_text_and_names_no_encoding() {
        let file = replacing("größe".as_bytes(), "\u{10ffe9}".as_bytes());
        assert_eq!(
            (&*file.hunks[0].body, file.encoding.as_deref()),
            ("-größe\n+\u{10ffe9}\n", None)
        );
    }

    #[test]
    fn a_line_that_is_valid_in_no_encoding_makes_the_file_a_hole() {
        assert_eq!(
            replacing(b"x", b"\x01\x02\x03\x81\x04\xff").unreadable,
            Some(Unreadable::Undecodable)
        );
    }
}
