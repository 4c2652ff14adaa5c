//! Tells ciphertext from the other things that a git filter may store for a file.

use std::collections::HashSet;

/// What the stored form of a large file begins with, under the filters that store a pointer.
const POINTER_PREFIXES: [&str; 3] = ["version https://git-lfs", "/annex/objects/", "#$# git-fat"];

/// Whether `stored` looks like the ciphertext of `plain`. A filter that formats or strips a file
/// keeps its words, whereas an encrypting filter mostly outputs different ones.
pub fn is_scrambled(plain: &[u8], stored: &[u8]) -> bool {
    if POINTER_PREFIXES
        .iter()
        .any(|prefix| stored.starts_with(prefix.as_bytes()))
    {
        return false;
    }
    let is_separator = |byte: &u8| byte.is_ascii_whitespace() || byte.is_ascii_punctuation();
    let plain_words: HashSet<&[u8]> = plain.split(is_separator).collect();
    let mut kept = 0;
    let mut foreign = 0;
    for word in stored.split(is_separator) {
        if plain_words.contains(word) {
            kept += word.len();
        } else {
            foreign += word.len();
        }
    }
    foreign > kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ciphertext_is_told_from_tidied_text_and_from_a_pointer() {
        let plain = b"pat:\tsenior engineer\nsalary: 90000\n";
        assert!(is_scrambled(plain, b"cGF0OglzZW5pb3IgZW5naW5lZXIK\n"));
        assert!(is_scrambled(
            plain,
            b"pat: ENC[data:c2VuaW9yIGVuZw]\nsalary: ENC[data:OTAwMDA]\n"
        ));
        assert!(!is_scrambled(plain, b"pat:    senior engineer\n"));
        assert!(!is_scrambled(
            plain,
            b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a21\n"
        ));
    }
}
