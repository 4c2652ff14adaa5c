//! The lines that a finding cites, read from the diff of its file, and the hashes that are made
//! from them.

use sha2::{Digest, Sha256};

use crate::model::{CodeHash, DiffLine, FileDiff, Hunk, Observation};
use crate::redact::PLACEHOLDER;

/// One cited line, with where it is in the diff.
struct CitedLine<'a> {
    hunk: &'a Hunk,
    position: usize,
    line: DiffLine<'a>,
}

fn cited_lines<'a>(file: &'a FileDiff, said: &Observation) -> Vec<CitedLine<'a>> {
    let numbers = said.place.lines();
    let mut cited = Vec::new();
    for hunk in file
        .hunks
        .iter()
        .filter(|hunk| said.hunks.contains(&hunk.id))
    {
        for (position, line) in hunk.lines().enumerate() {
            if line
                .number(said.place.side)
                .is_some_and(|number| numbers.contains(&number))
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

/// The text of the lines of `file` that `said` is about.
pub fn text<'a>(file: &'a FileDiff, said: &Observation) -> Vec<&'a str> {
    cited_lines(file, said)
        .iter()
        .map(|cited| cited.line.text.trim_end_matches('\r'))
        .collect()
}

/// A hash of a claim and of `lines`, which it cites. It is printed and posted, and so must never
/// change.
pub fn fingerprint(said: &Observation, lines: &[&str]) -> String {
    let mut digest = Sha256::new_with_prefix(format!(
        "{}\0{}\0{}",
        said.place.path, said.place.side, said.claim
    ));
    for line in lines {
        digest.update(format!("\0{}", line.trim()));
    }
    format!("{:x}", digest.finalize())[..16].to_owned()
}

/// The hashes of the cited lines alone. `file` must be redacted.
pub fn hash(file: &FileDiff, said: &Observation) -> CodeHash {
    let cited = cited_lines(file, said);
    let mut lines = format!(
        "{} {}\n",
        said.place.side,
        file.encoding.as_deref().unwrap_or_default()
    );
    let mut hidden = String::new();
    let mut is_hidden_known = true;
    for CitedLine {
        hunk,
        position,
        line,
    } in &cited
    {
        lines.push_str(line.text);
        lines.push('\n');
        if line.text.contains(PLACEHOLDER) {
            let entries = file
                .hidden
                .iter()
                .filter(|entry| entry.hunk == hunk.id && entry.position == *position);
            let digests: String = entries.map(|entry| entry.digest.as_str()).collect();
            is_hidden_known &= !digests.is_empty();
            hidden.push_str(&digests);
        }
    }
    if cited.is_empty() {
        // A rename or a change of mode has no lines, and its hunk says all about it.
        lines.extend(
            file.hunks
                .iter()
                .filter(|hunk| said.hunks.contains(&hunk.id))
                .map(|hunk| &*hunk.body),
        );
    }
    let longest = cited
        .iter()
        .map(|cited| cited.line.text)
        .max_by_key(|text| text.trim().len());
    CodeHash {
        lines: short_hash(&lines),
        hidden: is_hidden_known.then_some(hidden),
        hunks: said.hunks.clone(),
        anchor: match longest {
            Some(text) => line_anchor(text),
            None => said.hunks.first().map_or(0, |hunk| hunk.0.into()),
        },
        function: None,
    }
}

/// What the store files a finding under, if this is its longest line. A hunk's id is an anchor too.
pub fn line_anchor(line: &str) -> i64 {
    let digest = Sha256::digest(line.trim());
    i64::from_be_bytes(std::array::from_fn(|index| digest[index]))
}

pub fn short_hash(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..16])
}
