//! Recognises the kinds of diff that the parser would misread or skip, so that they are refused.

use std::sync::LazyLock;

use regex::RegexSet;

/// A pattern that gives each format away, and the reason for refusing it.
const FORMATS: [(&str, &str); 9] = [
    (
        r"^diff --(cc|combined) ",
        "it is the combined diff of a merge; compare the merge with one of its parents",
    ),
    (
        r"^(?i)content-transfer-encoding: *(quoted-printable|base64)",
        "it is an encoded mail, which `git mailinfo` can decode",
    ),
    (
        r"^\*{15}\n\*\*\* [0-9]",
        "it is a context diff, and only unified diffs are supported",
    ),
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
        "its lines start with the graph that `git log --graph` draws",
    ),
    (r"\A\x1f", "it is compressed"),
    (
        r"\A[^\n]*\r(--- |rename from |old mode |index )[^\n]*\n\z",
        "its lines end in a carriage return alone",
    ),
    (
        concat!(
            r"^(similarity index [0-9]+%|index [0-9a-f]+\.\.[0-9a-f]+( [0-7]{6})?",
            r"|(old|new|new file|deleted file) mode [0-7]{6})[ \t]+$"
        ),
        "white space was added to the ends of its lines, as when it is copied from a terminal",
    ),
];

/// Why `text` is refused, if any part of it is in such a format.
pub fn refusal_reason(text: &str) -> Option<&'static str> {
    static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
        RegexSet::new(FORMATS.map(|(pattern, _)| format!("(?m){pattern}")))
            .expect("the patterns are valid")
    });
    let first_match = PATTERNS.matches(text).iter().next()?;
    Some(FORMATS[first_match].1)
}
