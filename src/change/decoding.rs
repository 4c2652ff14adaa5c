//! Gives a changed file its hunks as text, whatever its encoding.
//!
//! Git compares the lines of most encodings correctly, and only their bytes need decoding. It takes
//! UTF-16 for binary, so there the two versions are decoded first and then compared.

use sha2::{Digest, Sha256};

use super::escape::{escape, has_escapes, unescape};
use super::texts::apply;
use super::{ChangeError, FileText, patch};
use crate::encoding::{self, Decoded, Encoding, UTF_8};
use crate::model::{FileDiff, FileStatus, Hunk, LineKind, Side, Unreadable};

/// With fewer bytes beyond ASCII, a detected encoding is often wrong.
const MIN_EVIDENCE: usize = 40;

/// The encodings of a file's two versions. [`FileDiff::encoding`] holds them as `GBK`, or as
/// `GBK to UTF-8`.
#[derive(Clone, Copy)]
pub struct Encodings {
    pub old: &'static Encoding,
    pub new: &'static Encoding,
}

impl Encodings {
    pub fn of(file: &FileDiff) -> Option<Self> {
        let label = file.encoding.as_deref()?.split(',').next()?;
        let (old, new) = label.split_once(" to ").unwrap_or((label, label));
        Some(Self {
            old: encoding::named(old)?,
            new: encoding::named(new)?,
        })
    }

    fn label(self) -> String {
        if self.old == self.new {
            self.new.name().into()
        } else {
            format!("{} to {}", self.old.name(), self.new.name())
        }
    }

    fn is_utf8(self) -> bool {
        self.old == UTF_8 && self.new == UTF_8
    }
}

/// Whether its hunks read the same in any encoding, so that there is nothing to decode.
pub fn is_plain(file: &FileDiff) -> bool {
    file.hunks
        .iter()
        .all(|hunk| hunk.body.is_ascii() && !hunk.body.contains('\0') && hunk.heading.is_ascii())
}

/// The bytes of both versions of a file whose hunks are [escaped](escape). Without the old version,
/// as for a patch from elsewhere, they are the lines that the hunks show.
pub fn versions(file: &FileDiff, old: Option<Vec<u8>>) -> [Vec<u8>; 2] {
    if let Some(old) = old
        && let Some(new) = apply(&FileText::new(escape(&old).into_owned()), file)
    {
        return [old, unescape(&new).into_owned()];
    }
    [Side::Old, Side::New].map(|side| {
        let mut bytes = Vec::new();
        for line in file
            .text_hunks()
            .flat_map(Hunk::lines)
            .filter(|line| line.number(side).is_some())
        {
            bytes.extend_from_slice(&unescape(line.text));
            bytes.push(b'\n');
        }
        bytes
    })
}

/// Decodes hunks that are [escaped](escape). The encodings are told from all of `versions`, since a
/// few words can be valid in many.
pub fn decode_hunks(
    file: &mut FileDiff,
    versions: &[Vec<u8>; 2],
    declared: Option<&'static Encoding>,
) {
    // Git can be told to compare anything as text. No pattern would find a secret among the NUL
    // bytes of UTF-16.
    if file
        .hunks
        .iter()
        .any(|hunk| hunk.body.matches('\0').count() > 8.max(hunk.body.len() / 8))
    {
        file.hunks.clear();
        file.unreadable = Some(Unreadable::Binary);
        return;
    }
    let encodings = encodings_of(versions, declared);
    if encodings.is_utf8()
        && !file
            .hunks
            .iter()
            .any(|hunk| has_escapes(&hunk.body) || has_escapes(&hunk.heading))
    {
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
            let own = if line.starts_with(LineKind::Removed.marker()) {
                encodings.old
            } else {
                encodings.new
            };
            let bytes = unescape(line);
            let decoded = encoding::decode_as(&bytes, own);
            if !decoded.is_exact {
                file.unreadable.get_or_insert(Unreadable::Undecodable);
            }
            is_reversible = is_reversible
                && encoding::encode(&decoded.text, own).is_some_and(|again| again == *bytes);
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
    // Some encodings have two spellings of one character. Then the name and the text alone do not
    // fix the bytes.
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

fn encodings_of([old, new]: &[Vec<u8>; 2], declared: Option<&'static Encoding>) -> Encodings {
    // ASCII says nothing of an encoding, and neither does a version that is valid in none.
    let telling = |bytes: &[u8], expected| {
        let decoded = encoding::decode(bytes, expected);
        let is_telling =
            !bytes.is_ascii() && decoded.is_exact && decoded.encoding.is_ascii_compatible();
        if is_telling {
            Some(decoded.encoding)
        } else {
            None
        }
    };
    // A word or two can pass for several languages, so then the old version is consulted as well.
    let is_short = new.iter().filter(|byte| !byte.is_ascii()).count() < MIN_EVIDENCE;
    let of_both = if is_short && str::from_utf8(old).is_err() {
        telling(&[&old[..], new].concat(), None)
    } else {
        None
    };
    let of_new = telling(new, declared.or(of_both));
    let of_old = telling(old, declared.or(of_new));
    let of_new = if new.is_ascii() { of_old } else { of_new }.unwrap_or(UTF_8);
    let of_old = if old.is_ascii() { Some(of_new) } else { of_old }.unwrap_or(UTF_8);
    Encodings {
        old: of_old,
        new: of_new,
    }
}

/// Replaces what git made of a file with the diff of its decoded versions, if one is UTF-16 and
/// neither is binary. Returns whether it did.
pub fn compare_utf16(file: &mut FileDiff, versions: &[Vec<u8>; 2]) -> Result<bool, ChangeError> {
    if !versions.iter().any(|bytes| encoding::has_utf16_mark(bytes))
        || versions.iter().any(|bytes| encoding::is_binary(bytes))
    {
        return Ok(false);
    }
    let [old, new] = versions
        .each_ref()
        .map(|bytes| encoding::decode(bytes, None));
    if !old.is_exact || !new.is_exact {
        *file = FileDiff {
            hunks: Vec::new(),
            unreadable: Some(Unreadable::Undecodable),
            ..file.clone()
        };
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
    let FileDiff {
        hunks,
        added,
        removed,
        ..
    } = compare(&old, &new)?;
    *file = FileDiff {
        hunks,
        added,
        removed,
        unreadable: None,
        encoding: Some(encodings.label()),
        ..file.clone()
    };
    Ok(true)
}

/// Replaces the hunks that git made of a file's ciphertext with the diff of its decrypted versions.
pub fn compare_decrypted(file: &mut FileDiff, versions: &[Vec<u8>; 2]) -> Result<(), ChangeError> {
    let [old, new] = versions
        .each_ref()
        .map(|bytes| encoding::decode(bytes, None));
    let FileDiff {
        hunks,
        added,
        removed,
        ..
    } = compare(&old, &new)?;
    // The hunks no longer apply to the blob.
    *file = FileDiff {
        hunks,
        added,
        removed,
        old_blob: None,
        encoding: None,
        ..file.clone()
    };
    Ok(())
}

/// libgit2 has git's own algorithm, so these hunks are like all others.
fn compare(old: &Decoded, new: &Decoded) -> Result<FileDiff, ChangeError> {
    if old.text == new.text {
        return Ok(FileDiff::bare(String::new(), FileStatus::Modified, None));
    }
    let mut options = git2::DiffOptions::new();
    options.force_text(true).indent_heuristic(true);
    let diff = git2::Patch::from_buffers(
        old.text.as_bytes(),
        None,
        new.text.as_bytes(),
        None,
        Some(&mut options),
    )
    .and_then(|mut patch| patch.to_buf())
    .map_err(|error| ChangeError::BrokenPatch(error.message().to_owned()))?;
    // Only a heading, which is cut short, can be invalid.
    patch::read_from_git(&String::from_utf8_lossy(&diff))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The file of a patch that replaces the line `old` with `new`.
    fn replacing(old: &[u8], new: &[u8]) -> FileDiff {
        let bytes = [b"--- a/x\n+++ b/x\n@@ -1 +1 @@\n-", old, b"\n+", new, b"\n"].concat();
        let mut file = patch::read(&escape(&bytes)).unwrap().remove(0);
        let versions = versions(&file, None);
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
        let [one, other] = [b"\x81\xe6", b"\x87\x9a"].map(|because| {
            replacing(
                b"x",
                &[&shift_jis("エラーが発生しました")[..], because].concat(),
            )
        });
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
