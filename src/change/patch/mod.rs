//! Reads unified diffs. diffy parses them; this copes with how people save them, and notices what
//! diffy would skip.

mod plain;

use std::sync::LazyLock;

use diffy::patch_set::{FileMode, FileOperation, FilePatch, ParseOptions, PatchSet};
use regex::{Regex, RegexSet};

use super::escape::{escape, unescape};
use super::{ChangeError, MOST_LINES};
use crate::config::PathPattern;
use crate::encoding;
use crate::model::{FileDiff, FileStatus, Hunk, HunkId, Unreadable};

const GIT_HEADER: &str = "diff --git ";
const UNMERGED: &str = "* Unmerged path ";

/// Undoes what terminals and editors do to a patch: UTF-16, colours and CRLF throughout. The files
/// in it may each have an encoding of their own, so the result is [escaped](escape).
pub fn normalise(bytes: &[u8]) -> Result<String, ChangeError> {
    static COLOUR: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*[mK]").expect("the pattern is valid"));
    let mut text = match encoding::utf16_of_document(bytes) {
        Some(utf16) => {
            let decoded = encoding::decode_as(bytes, utf16);
            if !decoded.is_exact {
                return Err(ChangeError::BrokenPatch(
                    "it begins as UTF-16, but is cut short or goes on as something else".into(),
                ));
            }
            escape(decoded.text.as_bytes()).into_owned()
        }
        None => escape(bytes).trim_start_matches('\u{feff}').to_owned(),
    };
    // No line of a plain patch starts with an escape, so one that only adds escapes to a file keeps
    // them.
    if text.lines().any(|line| line.starts_with('\x1b')) {
        text = COLOUR.replace_all(&text, "").into_owned();
    }
    // In a patch of CRLF files the headers still end in a bare line feed.
    let mut headers = text
        .split('\n')
        .filter(|line| line.starts_with(GIT_HEADER) || line.starts_with("+++ "));
    if headers.next().is_some_and(|line| line.ends_with('\r')) {
        text = text.replace("\r\n", "\n");
    }
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    Ok(text)
}

/// A part of an [escaped](escape) patch that is no line of a file, such as a path or a subject.
pub fn decode_header(text: &str) -> String {
    encoding::decode(&unescape(text), None).text
}

pub fn opens_section(line: &[u8]) -> bool {
    line.starts_with(GIT_HEADER.as_bytes()) || line.starts_with(UNMERGED.as_bytes())
}

/// One file of the output of our own `git diff-tree` or `git diff-index`.
pub fn read_from_git(section: &str) -> Result<FileDiff, ChangeError> {
    if let Some(path) = section.strip_prefix(UNMERGED) {
        return Ok(FileDiff::bare(
            path.trim_end().to_owned(),
            FileStatus::Modified,
            Some(Unreadable::Unmerged),
        ));
    }
    git_section(section, true)
}

/// What it is, if it is a diff that would be misread.
fn other_format(text: &str) -> Option<&'static str> {
    const FORMATS: [(&str, &str); 9] = [
        (
            r"^diff --(cc|combined) ",
            "it is the combined diff of a merge, which compares no two versions",
        ),
        (
            r"^(?i)content-transfer-encoding: *(quoted-printable|base64)",
            "it is an encoded mail, which `git mailinfo` can decode",
        ),
        (r"^\*{15}\n\*\*\* [0-9]", "it is a context diff"),
        (
            r"^[0-9,]+[acd][0-9,]+\n[<>] ",
            "it has the output of `diff` without -u",
        ),
        (
            r"^Files .+ and .+ differ$",
            "it only names a file that differs, as `diff -q` does",
        ),
        (
            r"^(\| )+diff --git ",
            "it has the graph of a log down its side",
        ),
        (r"\A\x1f", "it is compressed"),
        (
            r"\A[^\n]*\r(--- |rename from |old mode |index )[^\n]*\n\z",
            "its lines end in a carriage return alone",
        ),
        (
            r"^(similarity index [0-9]+%|index [0-9a-f]+\.\.[0-9a-f]+( [0-7]{6})?|(old|new|new file|deleted file) mode [0-7]{6})[ \t]+$",
            "white space was added to the ends of its lines, as when it is copied from a terminal",
        ),
    ];
    static SIGNS: LazyLock<RegexSet> = LazyLock::new(|| {
        RegexSet::new(FORMATS.map(|(sign, _)| format!("(?m){sign}")))
            .expect("the patterns are valid")
    });
    SIGNS.matches(text).iter().next().map(|nth| FORMATS[nth].1)
}

/// Every file of a patch from anywhere.
pub fn read(text: &str) -> Result<Vec<FileDiff>, ChangeError> {
    static SUBMODULE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^Submodule (.+) [0-9a-f]{4,}\.{2,3}[0-9a-f]{4,}")
            .expect("the pattern is valid")
    });
    let broken = |why: &str| Err(ChangeError::BrokenPatch(why.into()));
    if text.trim().is_empty() {
        return broken("it is empty");
    }
    // Parsed, a line takes many times its size.
    if text.lines().nth(2 * MOST_LINES).is_some() {
        return Err(ChangeError::TooLarge(MOST_LINES, "lines"));
    }
    if let Some(why) = other_format(text) {
        return broken(why);
    }
    let starts = text
        .match_indices(GIT_HEADER)
        .map(|(at, _)| at)
        .filter(|at| *at == 0 || text[..*at].ends_with('\n'));
    let starts: Vec<usize> = starts.collect();
    let mut files = if starts.is_empty() {
        plain::read(text)?
    } else {
        let ends = starts.iter().skip(1).copied().chain([text.len()]);
        let sections: Vec<&str> = starts
            .iter()
            .zip(ends)
            .map(|(start, end)| &text[*start..end])
            .collect();
        let prefixed = sections.iter().all(|section| has_prefixes(section));
        sections
            .iter()
            .map(|section| foreign_section(section, prefixed))
            .collect::<Result<_, _>>()?
    };
    let submodules = text
        .lines()
        .filter_map(|line| Some(SUBMODULE.captures(line)?.get(1)?.as_str()));
    files.extend(submodules.map(|path| {
        FileDiff::bare(
            path.into(),
            FileStatus::Modified,
            Some(Unreadable::Submodule),
        )
    }));
    let written = text.lines().filter(|line| line.starts_with("@@ -")).count();
    if files.is_empty() {
        broken("it holds no diff")
    } else if written != files.iter().map(|file| file.hunks.len()).sum::<usize>() {
        broken("some hunks belong to no file; it may mix git's format with another")
    } else {
        Ok(files)
    }
}

/// Whether a path after `--` selects this file of a patch.
pub fn selects(pattern: &str, path: &str) -> bool {
    let pattern = pattern.trim_start_matches("./");
    let anchored = if pattern.starts_with('*') {
        pattern.to_owned()
    } else {
        format!("/{pattern}")
    };
    matches!(pattern, "" | ".")
        || PathPattern::try_from(anchored).is_ok_and(|it| {
            it.globs
                .iter()
                .any(|glob| glob.compile_matcher().is_match(path))
        })
}

/// Without prefixes, a `diff --git` line names one path twice.
fn has_prefixes(section: &str) -> bool {
    let names = section
        .lines()
        .next()
        .and_then(|line| line.strip_prefix(GIT_HEADER))
        .unwrap_or_default();
    let half = names.len() / 2;
    names.get(..half) != names.get(half + 1..)
}

/// One file of a patch that may have been mailed, cut short or edited.
fn foreign_section(section: &str, prefixed: bool) -> Result<FileDiff, ChangeError> {
    static SIGNATURE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\n-- \n[0-9]").expect("the pattern is valid"));
    static WORDS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\[-.+-\]|\{\+.+\+\}").expect("the pattern is valid"));
    let section = SIGNATURE
        .find(section)
        .map_or(section, |signature| &section[..=signature.start()]);
    let file = git_section(section, prefixed).map_err(|error| match WORDS.is_match(section) {
        true => ChangeError::BrokenPatch("it compares words, and not lines".into()),
        false => error,
    })?;
    if file.hunks.is_empty()
        && file.status == FileStatus::Modified
        && file.mode.is_none()
        && file.unreadable.is_none()
    {
        return Err(ChangeError::BrokenPatch(format!(
            "the hunks of {} are missing",
            file.path
        )));
    }
    let body = section.lines().skip_while(|line| !line.starts_with("@@"));
    let body =
        body.take_while(|line| line.is_empty() || line.starts_with(['@', '+', '-', ' ', '\\']));
    if body.filter(|line| line.starts_with('+')).count() > file.added as usize {
        return Err(ChangeError::BrokenPatch(format!(
            "{} adds more lines than its hunks count",
            file.path
        )));
    }
    Ok(file)
}

fn git_section(section: &str, prefixed: bool) -> Result<FileDiff, ChangeError> {
    let broken = |why: String| {
        ChangeError::BrokenPatch(format!(
            "{why}, under `{}`",
            section.lines().next().unwrap_or("")
        ))
    };
    let patch = PatchSet::parse_bytes(section.as_bytes(), ParseOptions::gitdiff()).next();
    let patch = patch
        .ok_or_else(|| broken("no diff".into()))?
        .map_err(|error| broken(error.to_string()))?;
    let mut file = convert(&patch, prefixed.into())?;
    let mut headers = section.lines().take_while(|line| !line.starts_with("@@"));
    if let Some(index) = headers.find_map(|line| line.strip_prefix("index ")) {
        let old = index
            .split("..")
            .next()
            .filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit()));
        file.old_blob = old
            .filter(|id| id.bytes().any(|byte| byte != b'0'))
            .map(str::to_owned);
        if index.ends_with(" 160000") {
            file.unreadable = Some(Unreadable::Submodule);
        } else if index.ends_with(" 120000") {
            file.mode = Some("symlink".into());
        }
        // An index line says that the content changed, so only an empty file can do without hunks.
        if file.hunks.is_empty() && file.unreadable.is_none() && !is_empty_file(index) {
            return Err(broken("the hunks are missing".into()));
        }
    }
    Ok(file)
}

/// The id of the new version, from the index line of a section.
pub fn new_blob(section: &str) -> Option<&str> {
    let index = section
        .lines()
        .take_while(|line| !line.starts_with("@@"))
        .find_map(|line| line.strip_prefix("index "))?;
    index.split_once("..")?.1.split(' ').next()
}

fn is_empty_file(index: &str) -> bool {
    const EMPTY_BLOBS: [&str; 2] = [
        "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391",
        "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813",
    ];
    let ids = index.split(' ').next().unwrap_or_default();
    let blank = |id: &str| {
        id.bytes().all(|byte| byte == b'0') || EMPTY_BLOBS.iter().any(|empty| empty.starts_with(id))
    };
    ids.split("..").all(blank) || ids.split_once("..").is_some_and(|(old, new)| old == new)
}

fn without_prefix(path: &str, folders: usize) -> &str {
    path.splitn(folders + 1, '/').last().unwrap_or(path)
}

fn convert(patch: &FilePatch<'_, [u8]>, prefix: usize) -> Result<FileDiff, ChangeError> {
    // A path is escaped like the rest of the patch, unless git has quoted it.
    let whole = |path: &[u8]| match str::from_utf8(path) {
        Ok(path) => String::from_utf8_lossy(&unescape(path)).into_owned(),
        Err(_) => String::from_utf8_lossy(path).into_owned(),
    };
    let name = |path: &[u8]| without_prefix(&whole(path), prefix).to_owned();
    let (path, old_path, status) = match patch.operation() {
        FileOperation::Create(path) => (name(path), None, FileStatus::Added),
        FileOperation::Delete(path) => (name(path), None, FileStatus::Deleted),
        FileOperation::Modify { modified, .. } => (name(modified), None, FileStatus::Modified),
        FileOperation::Rename { from, to } => (whole(to), Some(whole(from)), FileStatus::Renamed),
        FileOperation::Copy { from, to } => (whole(to), Some(whole(from)), FileStatus::Added),
    };
    let mut file = FileDiff {
        old_path,
        ..FileDiff::bare(path, status, None)
    };
    match (patch.old_mode(), patch.new_mode()) {
        (Some(FileMode::Gitlink), _) | (_, Some(FileMode::Gitlink)) => {
            file.unreadable = Some(Unreadable::Submodule)
        }
        (Some(FileMode::Symlink), None) | (_, Some(FileMode::Symlink)) => {
            file.mode = Some("symlink".into())
        }
        (Some(FileMode::Symlink), Some(FileMode::Regular)) => {
            file.mode = Some("no longer a symlink".into())
        }
        (None, Some(FileMode::Executable)) => file.mode = Some("executable".into()),
        (Some(_), Some(FileMode::Executable)) => file.mode = Some("now executable".into()),
        (Some(FileMode::Executable), Some(_)) => file.mode = Some("no longer executable".into()),
        _ => {}
    }
    let Some(text) = patch.patch().as_text() else {
        return Ok(FileDiff {
            unreadable: Some(Unreadable::Binary),
            ..file
        });
    };
    for hunk in text.hunks() {
        if hunk.lines().is_empty() {
            return Err(ChangeError::BrokenPatch(format!(
                "a hunk of {} has no lines",
                file.path
            )));
        }
        let mut body = String::new();
        for line in hunk.lines() {
            let (marker, text) = match line {
                diffy::Line::Context(text) => (" ", text),
                diffy::Line::Delete(text) => ("-", text),
                diffy::Line::Insert(text) => ("+", text),
            };
            file.added += u32::from(marker == "+");
            file.removed += u32::from(marker == "-");
            body.extend([marker, &String::from_utf8_lossy(text)]);
            if !text.ends_with(b"\n") {
                body.extend(["\n", Hunk::NO_NEWLINE]);
            }
        }
        let number = |number: usize| {
            let fits = i32::try_from(number).map(i32::unsigned_abs);
            fits.map_err(|_| {
                ChangeError::BrokenPatch(format!("{} has no line {number}", file.path))
            })
        };
        let (old, new) = (hunk.old_range(), hunk.new_range());
        file.hunks.push(Hunk {
            id: HunkId(0),
            old_start: number(old.start())?,
            old_lines: number(old.len())?,
            new_start: number(new.start())?,
            new_lines: number(new.len())?,
            heading: String::from_utf8_lossy(hunk.function_context().unwrap_or_default())
                .trim()
                .to_owned(),
            body: body.into(),
        });
    }
    Ok(file)
}

/// Whatever is read as a patch has the lines that it counts.
#[cfg(any(test, fuzzing))]
pub fn check(bytes: &[u8]) {
    for mut file in normalise(bytes)
        .and_then(|text| read(&text))
        .unwrap_or_default()
    {
        let versions = super::decoding::versions(&file, None);
        super::decoding::decode_hunks(&mut file, &versions, None);
        if file.unreadable == Some(Unreadable::Binary) {
            continue;
        }
        let file = super::cut::HunkIds::default().cut_and_name(file);
        let lines = || file.hunks.iter().flat_map(Hunk::lines);
        assert_eq!(
            lines().filter(|line| line.old.is_none()).count(),
            file.added as usize
        );
        assert_eq!(
            lines().filter(|line| line.new.is_none()).count(),
            file.removed as usize
        );
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const PATCH: &str = "diff --git a/s/q.sql b/s/q.sql\nindex 1a2b3c4..5d6e7f8 100644\n--- a/s/q.sql\n+++ b/s/q.sql\n\
                         @@ -1,3 +1,2 @@ top\n--- note\n keep\n-old\n\\ No newline at end of file\n+new\n";

    fn summary(bytes: &[u8]) -> Result<Vec<(String, u32, u32)>, String> {
        let files = normalise(bytes)
            .and_then(|text| read(&text))
            .map_err(|error| error.to_string())?;
        Ok(files
            .into_iter()
            .map(|file| (file.path, file.added, file.removed))
            .collect())
    }

    #[test]
    fn a_patch_reads_the_same_however_it_was_saved() {
        let crlf = PATCH.replace('\n', "\r\n");
        let forms = [
            PATCH.as_bytes().to_vec(),
            format!("From 0 Mon\nSubject: [PATCH] x\n\n---\n s/q.sql | 3\n\n{PATCH}-- \n2.47\n")
                .into(),
            PATCH.replace("a/s", "s").replace("b/s", "s").into(),
            PATCH
                .lines()
                .map(|line| format!("\x1b[1m{line}\x1b[m\n"))
                .collect::<String>()
                .into(),
            PATCH
                .split_inclusive('\n')
                .skip(2)
                .collect::<String>()
                .into(),
            format!("\u{feff}{crlf}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect(),
            PATCH.trim_end().into(),
            PATCH.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            crlf.into(),
        ];
        for form in forms {
            assert_eq!(
                summary(&form),
                Ok(vec![("s/q.sql".into(), 1, 2)]),
                "{}",
                String::from_utf8_lossy(&form)
            );
        }
    }

    #[test]
    fn what_cannot_be_read_whole_is_refused() {
        let mixed = format!("{PATCH}--- x\n+++ x\n@@ -1 +1 @@\n-a\n+b\n");
        let (cut, grown) = (
            format!("{PATCH}diff --git a/x b/x\n"),
            format!("{PATCH}+extra\n"),
        );
        for text in [&cut, &grown, &grown[grown.find("--- a").unwrap()..]] {
            assert!(summary(text.as_bytes()).is_err(), "{text}");
        }
        let headless = &PATCH[..PATCH.find("@@").unwrap()];
        for text in [
            "",
            "no patch",
            &PATCH[..PATCH.len() - 5],
            headless,
            &mixed,
            "diff --cc x\n@@@ -1 -1 +1 @@@\n",
        ] {
            assert!(summary(text.as_bytes()).is_err(), "{text}");
        }
    }

    #[test]
    fn an_encoded_mail_is_refused_and_a_submodules_log_is_a_hole() {
        let mail = format!("Content-Transfer-Encoding: quoted-printable\n\n{PATCH}");
        assert!(
            summary(mail.as_bytes())
                .unwrap_err()
                .contains("encoded mail")
        );
        let files = read(&format!(
            "Submodule lib 1a2b3c4..5d6e7f8:\n  > More\n{PATCH}"
        ))
        .unwrap();
        assert_eq!(
            (files[1].path.as_str(), files[1].unreadable),
            ("lib", Some(Unreadable::Submodule))
        );
    }

    #[test]
    fn a_part_in_another_format_is_not_skipped() {
        let plain = &PATCH[PATCH.find("--- a").unwrap()..];
        for (part, why) in [
            ("1c1\n< a\n---\n> b\n", "without -u"),
            ("0a1,2\n> a\n> b\n", "without -u"),
            ("Files a/y and b/y differ\n", "diff -q"),
        ] {
            for text in [
                format!("{part}{PATCH}"),
                format!("{plain}{part}"),
                format!("Only in b: z\n{part}"),
            ] {
                assert!(
                    summary(text.as_bytes()).unwrap_err().contains(why),
                    "{text}"
                );
            }
        }
        let script = format!("diff -re a/y b/y\n1c\nb\n.\n{plain}");
        assert!(
            summary(script.as_bytes())
                .unwrap_err()
                .contains("diff -re a/y b/y")
        );
    }

    #[test]
    fn padded_lines_are_refused_and_not_taken_for_part_of_a_name() {
        let rename = "diff --git a/a b/b\nsimilarity index 100%\nrename from a\nrename to b\n";
        for text in [PATCH, rename] {
            assert!(
                summary(text.replace('\n', " \n").as_bytes())
                    .unwrap_err()
                    .contains("white space was added")
            );
        }
    }

    #[test]
    fn lines_that_end_in_a_carriage_return_alone_are_named() {
        assert!(
            summary(PATCH.replace('\n', "\r").as_bytes())
                .unwrap_err()
                .contains("carriage return")
        );
    }

    #[test]
    fn a_word_diff_is_named() {
        let words = "diff --git a/x b/x\nindex 1a2b3c4..5d6e7f8 100644\n--- a/x\n+++ b/x\n@@ -1 +1 @@\nx = [-1-]{+2+}\n";
        assert!(
            summary(words.as_bytes())
                .unwrap_err()
                .contains("compares words")
        );
    }

    #[test]
    fn a_binary_file_of_a_plain_diff_is_unreadable() {
        let files = read("Binary files old/a.bin and new/a.bin differ\n").unwrap();
        assert_eq!(
            (files[0].path.as_str(), files[0].unreadable),
            ("a.bin", Some(Unreadable::Binary))
        );
    }

    proptest! {
        #![proptest_config(crate::change::testing::seeded(2000))]

        #[test]
        fn a_damaged_patch_is_refused_or_adds_up(at in 0..PATCH.len(), cut in 0..20usize, noise in "[-+@ \n\\\\\"é0-9,]{0,22}") {
            let text = format!("{}{noise}{}", &PATCH[..at], &PATCH[(at + cut).min(PATCH.len())..]);
            check(text.as_bytes());
        }
    }
}
