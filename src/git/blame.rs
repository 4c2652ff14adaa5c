//! Finds the commit that wrote a line, which traces a fixed bug back to the change that made it.

use std::collections::BTreeMap;

use super::{GitError, Repo};

/// A line as it was in the commit that wrote it.
#[derive(Clone, Debug)]
pub struct BlamedLine {
    pub commit: String,
    pub path: String,
    pub line: u32,
    pub text: String,
}

impl Repo {
    /// The origins of `lines`, by their numbers in `commit`. Changes of white space and moves
    /// within the file are ignored.
    pub fn blame(
        &self,
        commit: &str,
        path: &str,
        lines: &[u32],
    ) -> Result<BTreeMap<u32, BlamedLine>, GitError> {
        let ranges: Vec<String> = lines
            .chunk_by(|line, next| *next == line + 1)
            .map(|range| format!("-L{},{}", range[0], range[range.len() - 1]))
            .collect();
        let mut args = vec![
            "-c",
            "core.quotePath=false",
            "blame",
            "--line-porcelain",
            "-w",
            "-M",
        ];
        args.extend(["--no-textconv", "--no-ignore-revs-file"]);
        args.extend(ranges.iter().map(String::as_str));
        args.extend([commit, "--", path]);
        let output = self.at_root().output(&args)?;
        Ok(parse_porcelain(&String::from_utf8_lossy(&output), path))
    }
}

/// Parses `git blame --line-porcelain`. Each entry is a header, lines of details, and the text
/// after a tab.
fn parse_porcelain<'a>(output: &'a str, mut path: &'a str) -> BTreeMap<u32, BlamedLine> {
    let mut blamed = BTreeMap::new();
    let mut current_header = None;
    for line in output.lines() {
        let Some(header) = &current_header else {
            current_header = Header::parse(line);
            continue;
        };
        if let Some(name) = line.strip_prefix("filename ") {
            path = name;
        } else if let Some(text) = line.strip_prefix('\t') {
            let origin = BlamedLine {
                commit: header.commit.into(),
                path: path.into(),
                line: header.original_line,
                text: text.into(),
            };
            blamed.insert(header.final_line, origin);
            current_header = None;
        }
    }
    blamed
}

struct Header<'a> {
    commit: &'a str,
    original_line: u32,
    final_line: u32,
}

impl<'a> Header<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let mut words = line.split(' ');
        Some(Self {
            commit: words.next()?,
            original_line: words.next()?.parse().ok()?,
            final_line: words.next()?.parse().ok()?,
        })
    }
}
