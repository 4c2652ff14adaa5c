//! Reads the lines that a finding cites from the diff of its file, and hashes them.
//!
//! The hashes are stored, so what goes into them must not change.

use sha2::{Digest, Sha256};

use crate::model::{CodeHash, DiffLine, FileDiff, FindingDetails, Hunk, claim_key};
use crate::redact::PLACEHOLDER;

/// One cited line, with where it is in the diff.
struct CitedLine<'a> {
    hunk: &'a Hunk,
    /// The zero-based index of the line within the hunk.
    position: usize,
    line: DiffLine<'a>,
}

/// The hunks of `file` that a finding is on.
pub fn cited_hunks<'a>(
    file: &'a FileDiff,
    details: &FindingDetails,
) -> impl Iterator<Item = &'a Hunk> {
    file.hunks
        .iter()
        .filter(|hunk| details.hunks.contains(&hunk.id))
}

fn cited_lines<'a>(file: &'a FileDiff, details: &FindingDetails) -> Vec<CitedLine<'a>> {
    let numbers = details.place.lines();
    let mut cited = Vec::new();
    for hunk in cited_hunks(file, details) {
        for (position, line) in hunk.lines().enumerate() {
            if let Some(number) = line.number(details.place.side)
                && numbers.contains(&number)
            {
                cited.push(CitedLine {
                    hunk,
                    position,
                    line,
                });
            }
        }
    }
    cited
}

/// The text of the lines of `file` that a finding cites.
pub fn cited_text<'a>(file: &'a FileDiff, details: &FindingDetails) -> Vec<&'a str> {
    cited_lines(file, details)
        .iter()
        .map(|cited| cited.line.text.trim_end_matches('\r'))
        .collect()
}

/// A hash of a claim and of `lines`, which it cites. It is printed and posted, and so must never
/// change.
pub fn fingerprint(details: &FindingDetails, lines: &[&str]) -> String {
    let mut digest = Sha256::new_with_prefix(format!(
        "{}\0{}\0{}",
        details.place.path,
        details.place.side,
        claim_key(&details.claim)
    ));
    for line in lines {
        digest.update(format!("\0{}", line.trim()));
    }
    format!("{:x}", digest.finalize())[..16].to_owned()
}

/// The hashes of the cited lines alone, without their function. `file` must be redacted.
pub fn hash(file: &FileDiff, details: &FindingDetails) -> CodeHash {
    let cited = cited_lines(file, details);
    let encoding = file.encoding.as_deref().unwrap_or_default();
    let mut text = format!("{} {encoding}\n", details.place.side);
    // What was harmless in a cell of text may not be in a cell of code.
    if let Some(cell) = file.cell_at(details.place.side, details.place.line_start) {
        text.push_str(&format!("{}\n", cell.kind));
    }
    for CitedLine { line, .. } in &cited {
        text.push_str(line.text);
        text.push('\n');
    }
    if cited.is_empty() {
        // A rename or a change of mode has no lines, and its hunk says all about it.
        for hunk in cited_hunks(file, details) {
            text.push_str(&hunk.body);
        }
    }
    let longest = cited
        .iter()
        .map(|cited| cited.line.text)
        .max_by_key(|text| text.trim().len());
    let lookup_key = match longest {
        Some(line) => line_lookup_key(line),
        None => details.hunks.first().map_or(0, |hunk| hunk.0.into()),
    };
    CodeHash {
        lines: short_hash(&text),
        redacted_lines: redacted_digests(file, &cited),
        hunks: details.hunks.clone(),
        lookup_key,
        function: None,
    }
}

/// The keyed hashes of those of the `cited` lines that redaction has changed. Returns `None` if one
/// of them is not known.
fn redacted_digests(file: &FileDiff, cited: &[CitedLine]) -> Option<String> {
    let mut all = String::new();
    for CitedLine {
        hunk,
        position,
        line,
    } in cited
    {
        if !line.text.contains(PLACEHOLDER) {
            continue;
        }
        let digests: String = file
            .redacted_lines
            .iter()
            .filter(|entry| entry.hunk == hunk.id && entry.position == *position)
            .map(|entry| entry.digest.as_str())
            .collect();
        if digests.is_empty() {
            return None;
        }
        all.push_str(&digests);
    }
    Some(all)
}

/// The key under which the store files a finding whose longest cited line is `line`. A finding that
/// cites no line is filed under the id of its hunk instead.
pub fn line_lookup_key(line: &str) -> i64 {
    let digest = Sha256::digest(line.trim());
    i64::from_be_bytes(std::array::from_fn(|index| digest[index]))
}

/// The first half of the SHA-256 of `text`, in hex.
pub fn short_hash(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..16])
}
