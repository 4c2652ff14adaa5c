//! Recognises random strings that are not secrets, such as checksums, ids and certificates. Hiding
//! them would keep code from reviewers for no gain.

use std::ops::Range;

use super::lists::LISTS;
use super::literals::window_before;
use super::names;

/// How far to look back for a string's label or the host of its link, in bytes.
const MAX_LABEL_DISTANCE: usize = 120;

/// A URL fragment of at least this length is page state, as in a playground link. Keys in fragments
/// are shorter.
const MIN_PAGE_STATE: usize = 96;

/// A PEM block whose label has one of these holds no secret.
const PUBLIC_LABELS: [&str; 5] = [
    "CERTIFICATE",
    "PUBLIC KEY",
    "SIGNATURE",
    "PARAMETERS",
    "CRL",
];

/// Whether `byte` is in either alphabet of base64.
pub fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'-' | b'_')
}

/// Whether `run` is a checksum, an id, a public key, embedded data or the name of a file.
pub fn is_public(text: &str, run: Range<usize>) -> bool {
    let before = window_before(text, run.start, MAX_LABEL_DISTANCE);
    let value = &text[run.clone()];
    let is_embedded_data = before.trim_end().ends_with(";base64,");
    let is_page_state = before.ends_with("/#") && value.len() >= MIN_PAGE_STATE;
    let is_go_checksum = before.ends_with(" h1:") || before.ends_with("\"h1:");

    LISTS.values.public_prefixes.contains_prefix_of(value)
        || is_certificate(value)
        || is_svg_path(value)
        || is_in_public_link(before)
        || is_entity_tag(value)
        || is_embedded_data
        || is_page_state
        || is_go_checksum
        || has_file_extension(&text[run.end..])
        || names::ends_in_public_label(before)
}

/// Whether only the punctuation of a list lies between two strings.
pub fn is_next_item(between: &str) -> bool {
    between.chars().all(|c| "=\"',- \t\r\n".contains(c)) && between.contains([',', '-'])
}

/// Whether `run` is a certificate in base64. In DER, a certificate opens with two nested sequences,
/// whereas a private key has a version number after the first.
fn is_certificate(run: &str) -> bool {
    run.starts_with("MII") && run.get(6..8) == Some("CC")
}

/// Whether `run` is an ETag as Node servers write it: a hexadecimal length, a dash, and a SHA-1 in
/// base64 (27 characters).
fn is_entity_tag(run: &str) -> bool {
    run.split_once('-').is_some_and(|(length, hash)| {
        length.len() <= 8
            && u32::from_str_radix(length, 16).is_ok()
            && hash.len() == 27
            && !hash.contains(['-', '_'])
    })
}

/// Whether `run` consists of the commands and numbers of an SVG path.
fn is_svg_path(run: &str) -> bool {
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
    let length = rest.bytes().take_while(u8::is_ascii_lowercase).count();
    let continues = rest
        .as_bytes()
        .get(length)
        .is_some_and(|byte| is_base64(*byte));
    (2..=4).contains(&length) && !continues
}

/// The insides of PEM blocks that hold certificates, public keys and signatures.
pub fn public_blocks(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices("-----BEGIN ")
        .filter_map(|(start, opening)| {
            let (label, rest) = text[start + opening.len()..].split_once("-----")?;
            let (inside, after) = rest.split_once("-----")?;
            let is_public = PUBLIC_LABELS.iter().any(|kind| label.contains(kind));
            if !is_public || !after.starts_with("END ") {
                return None;
            }
            let first = text.len() - rest.len();
            Some(first..first + inside.len())
        })
}
