//! Searches a commit's files: for the users of what a change touches, and for `@path` imports.

use std::collections::BTreeMap;
use std::io::BufRead;

use super::{GitError, Repo, Stream, supports_attribute_source};
use crate::model::Head;

const MAX_MATCHES: usize = 300_000;

#[derive(Default)]
pub struct Occurrences {
    /// For each word, how often it is in each file.
    pub by_word: BTreeMap<String, BTreeMap<String, usize>>,
    pub is_truncated: bool,
}

impl Repo {
    /// Searches the tracked text files of `head` once, for whole words. The attributes in
    /// `attribute_tree` decide which files are text.
    pub fn occurrences(
        &self,
        head: &Head,
        attribute_tree: &str,
        words: &[&str],
    ) -> Result<Occurrences, GitError> {
        let escaped: Vec<String> = words.iter().map(|word| regex::escape(word)).collect();
        let any_word = escaped.join("|");
        // Perl's dialect is several times as fast, but not every git is built with it.
        match self.grep(
            head,
            attribute_tree,
            &["-P", "-e", &format!(r"\b(?:{any_word})\b")],
        ) {
            Ok(found) => Ok(found),
            Err(_) => {
                // The error is not logged, since it can quote the words, which are code.
                tracing::debug!("git grep -P failed, so -E is used");
                self.grep(head, attribute_tree, &["-E", "-w", "-e", &any_word])
            }
        }
    }

    /// The words that follow an `@` in the Markdown and text files of `commit`.
    pub fn mentions_in_documents(&self, commit: &str) -> Result<Vec<String>, GitError> {
        let options = "grep -h -o --text --no-color --no-line-number --no-column \
                       --no-recurse-submodules -E -e @[^[:space:]]+";
        let mut args: Vec<&str> = options.split(' ').collect();
        args.extend([commit, "--", "*.md", "*.mdc", "*.txt"]);
        let output = match self.at_root().output(&args) {
            Ok(output) => output,
            // Git fails without a message when nothing matches.
            Err(GitError::Failed { message, .. }) if message.is_empty() => Vec::new(),
            Err(error) => return Err(error),
        };
        let output = String::from_utf8_lossy(&output);
        let mentions = output.lines().map(|line| line.trim_start_matches('@'));
        Ok(mentions.map(str::to_owned).collect())
    }

    fn grep(
        &self,
        head: &Head,
        attribute_tree: &str,
        pattern: &[&str],
    ) -> Result<Occurrences, GitError> {
        let mut args = vec![
            "grep",
            "-o",
            "-z",
            "--no-color",
            "--no-line-number",
            "--no-column",
            "--no-recurse-submodules",
        ];
        // An old git would let the work tree's own attributes say what is text, so there it
        // searches every file.
        let mut attributes = None;
        if *head != Head::WorkTree || supports_attribute_source() {
            attributes = Some(attribute_tree);
            args.push("-I");
        } else {
            args.push("--text");
        }
        args.extend(pattern);

        let mut path_start = 0;
        match head {
            Head::Commit(id) => {
                args.push(id);
                // Git prints "<id>:" before each path.
                path_start = id.len() + 1;
            }
            Head::Index => args.push("--cached"),
            _ => {}
        }
        args.push("--");

        let git = self.at_root().stream(&args, attributes, Vec::new())?;
        count_matches(git, path_start)
    }
}

/// Reads lines of the form `<path>\0<word>`.
fn count_matches(mut git: Stream, path_start: usize) -> Result<Occurrences, GitError> {
    let mut found = Occurrences::default();
    let mut path = Vec::new();
    let mut word = Vec::new();
    for _ in 0..MAX_MATCHES {
        path.clear();
        word.clear();
        if git.stdout.read_until(0, &mut path)? == 0
            || git.stdout.read_until(b'\n', &mut word)? == 0
        {
            return match git.finish() {
                Ok(()) => Ok(found),
                // Git fails without a message when nothing matches.
                Err(GitError::Failed { message, .. }) if message.is_empty() => Ok(found),
                Err(error) => Err(error),
            };
        }
        let path =
            String::from_utf8_lossy(path.get(path_start..path.len() - 1).unwrap_or_default());
        let word = String::from_utf8_lossy(&word);
        let counts = found.by_word.entry(word.trim_end().into()).or_default();
        *counts.entry(path.into()).or_default() += 1;
    }
    found.is_truncated = true;
    Ok(found)
}
