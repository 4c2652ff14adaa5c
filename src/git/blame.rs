//! Which commit wrote a line.

use std::collections::BTreeMap;

use super::{GitError, Repo};

/// A line as it was in the commit that wrote it.
#[derive(Clone, Debug)]
pub struct Blamed {
    pub commit: String,
    pub path: String,
    pub line: u32,
    pub text: String,
}

impl Repo {
    /// By their numbers in `commit`. Changes of white space and moves within the file are seen
    /// through.
    pub fn blame(
        &self,
        commit: &str,
        path: &str,
        lines: &[u32],
    ) -> Result<BTreeMap<u32, Blamed>, GitError> {
        let runs = lines
            .chunk_by(|a, b| *b == a + 1)
            .map(|run| format!("-L{},{}", run[0], run[run.len() - 1]));
        let runs: Vec<String> = runs.collect();
        let mut args = vec![
            "-c",
            "core.quotePath=false",
            "blame",
            "--line-porcelain",
            "-w",
            "-M",
            "--no-textconv",
            "--no-ignore-revs-file",
        ];
        args.extend(runs.iter().map(String::as_str).chain([commit, "--", path]));
        let output = self.at_root().output(&args)?;
        let (mut all, mut header, mut name) = (BTreeMap::new(), None, path.to_owned());
        for line in String::from_utf8_lossy(&output).lines() {
            match (line.strip_prefix('\t'), header.take()) {
                (Some(text), Some((commit, line, number))) => drop(all.insert(
                    number,
                    Blamed {
                        commit,
                        path: name.clone(),
                        line,
                        text: text.into(),
                    },
                )),
                (_, None) => {
                    let mut words = line.split(' ');
                    header = (|| {
                        Some((
                            words.next()?.to_owned(),
                            words.next()?.parse().ok()?,
                            words.next()?.parse().ok()?,
                        ))
                    })();
                }
                (None, known) => {
                    (name, header) = (
                        line.strip_prefix("filename ").map_or(name, String::from),
                        known,
                    )
                }
            }
        }
        Ok(all)
    }
}
