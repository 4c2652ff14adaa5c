//! Judges how much is at stake in a change, from its size and its files. No model has a say.
//!
//! The result may make a panel smaller, so a change is risky unless it is known not to be. Only
//! what is plainly prose counts as a document: Markdown may also be a prompt, or an agent's orders.

use std::path::Path;

use serde::Serialize;

use super::Chapter;
use super::snapshot::belongs_in_snapshot;
use crate::model::{Change, FileDiff, LineKind, pluralize};
use crate::syntax::Language;

/// The most changed lines of a low-risk change, which has only documents.
const MAX_DOCUMENT_LINES: usize = 100;
/// The most changed lines of code in a change of medium risk.
const MAX_CODE_LINES: usize = 10;
/// A longer line counts as several.
const BYTES_PER_LINE: usize = 200;

const SENSITIVE_WORDS: [&str; 16] = [
    "auth",
    "login",
    "session",
    "password",
    "token",
    "secret",
    "crypt",
    "permission",
    "admin",
    "pay",
    "billing",
    "sql",
    "migration",
    "upload",
    "security",
    "workflows",
];
/// A document with one of these in its path may be read by a model as instructions.
const INSTRUCTION_WORDS: [&str; 9] = [
    "agent",
    "convention",
    "instruction",
    "llms",
    "pack.md",
    "prompt",
    "review.md",
    "rules",
    "skill",
];
const DOCUMENT_EXTENSIONS: [&str; 4] = ["adoc", "markdown", "md", "rst"];
const DOCUMENT_FOLDERS: [&str; 3] = ["doc", "docs", "documentation"];
/// These are documents in any folder, and also with `.txt` or no extension.
const DOCUMENT_NAMES: [&str; 5] = ["changelog", "changes", "contributing", "news", "readme"];

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum RiskLevel {
    Low,
    Medium,
    High,
}

#[derive(Clone, Debug, Serialize)]
pub struct Risk {
    pub level: RiskLevel,
    /// A clause about the change, such as "it changes 3 lines, all in documents".
    pub reason: String,
}

impl Risk {
    pub fn high(reason: String) -> Self {
        Self {
            level: RiskLevel::High,
            reason,
        }
    }

    /// The risk of the whole change, however little of it is new since the last review.
    pub fn of(change: &Change) -> Self {
        let mut document_lines = 0;
        let mut code_lines = 0;
        for file in &change.files {
            if let Some(concern) = concern_about(file) {
                return Self::high(format!("{} {concern}", file.path));
            }
            if is_document(&file.path) && is_document(file.base_path()) {
                document_lines += size_in_lines(file);
            } else {
                // A file that is only moved can break its users too.
                code_lines += size_in_lines(file).max(1);
            }
            if code_lines > MAX_CODE_LINES {
                return Self::high(format!(
                    "it changes more than {MAX_CODE_LINES} lines of code"
                ));
            }
            if document_lines > MAX_DOCUMENT_LINES {
                return Self::high(format!("it changes more than {MAX_DOCUMENT_LINES} lines"));
            }
        }
        if code_lines == 0 {
            let lines = pluralize(document_lines, "line");
            return Self {
                level: RiskLevel::Low,
                reason: format!("it changes only {lines} of documentation"),
            };
        }
        Self {
            level: RiskLevel::Medium,
            reason: format!("it changes only {} of code", pluralize(code_lines, "line")),
        }
    }
}

/// A word in `text` that hints at code in which a bug costs much.
pub fn sensitive_word(text: &str) -> Option<&'static str> {
    let text = text.to_lowercase();
    SENSITIVE_WORDS.into_iter().find(|word| text.contains(word))
}

/// Why a change to this file is risky at any size, as the rest of a sentence that names the file.
fn concern_about(file: &FileDiff) -> Option<String> {
    if file.unreadable.is_some() || file.mode.is_some() {
        return Some("is no ordinary text file".into());
    }
    for path in [file.path.as_str(), file.base_path()] {
        if let Some(concern) = concern_about_path(path) {
            return Some(concern);
        }
    }
    if is_document(&file.path) {
        return None;
    }
    // A file without an extension is likely to be a script, or to define a build.
    let has_extension = Path::new(&file.path).extension().is_some();
    if !has_extension || !matches!(Chapter::of(file), Chapter::Core | Chapter::Tests) {
        return Some("is neither plain code nor a plain document".into());
    }
    let word = changed_lines(file).find_map(sensitive_word)?;
    Some(format!("has `{word}` in a changed line"))
}

fn concern_about_path(path: &str) -> Option<String> {
    let lowercase = path.to_lowercase();
    let is_prose = is_document(path) || matches!(Language::of(path), Language::Prose);
    if is_prose && INSTRUCTION_WORDS.iter().any(|it| lowercase.contains(it)) {
        return Some("may hold instructions for an agent".into());
    }
    if !belongs_in_snapshot(path) || path.split('/').any(|part| part.starts_with('.')) {
        return Some("configures CI, an agent or another tool".into());
    }
    let word = sensitive_word(path)?;
    Some(format!("has `{word}` in its path"))
}

fn is_document(path: &str) -> bool {
    let path = path.to_lowercase();
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", &path));
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let has_usual_name = DOCUMENT_NAMES.contains(&stem);
    if !DOCUMENT_EXTENSIONS.contains(&extension) {
        return has_usual_name && matches!(extension, "" | "txt");
    }
    let is_among_documents = folders.split('/').any(|it| DOCUMENT_FOLDERS.contains(&it));
    has_usual_name || folders.is_empty() || is_among_documents
}

fn changed_lines(file: &FileDiff) -> impl Iterator<Item = &str> {
    let lines = file.text_hunks().flat_map(|hunk| hunk.lines());
    lines
        .filter(|line| line.kind != LineKind::Context)
        .map(|line| line.text)
}

fn size_in_lines(file: &FileDiff) -> usize {
    changed_lines(file)
        .map(|line| line.len().div_ceil(BYTES_PER_LINE).max(1))
        .sum()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::change::testing::change_of;

    const EDIT: &str = "-old\n+new\n+more\n";

    fn level_of(files: &[(&str, &str)]) -> RiskLevel {
        Risk::of(&change_of(files)).level
    }

    #[test]
    fn a_small_edit_to_a_document_is_low_risk() {
        for path in ["README.md", "docs/guide.rst", "lib/README", "NOTES.md"] {
            assert_eq!(level_of(&[(path, EDIT)]), RiskLevel::Low, "{path}");
        }
    }

    #[test]
    fn what_only_looks_like_a_document_is_high_risk() {
        for path in [
            "AGENTS.md",
            "docs/CLAUDE.md",
            "GEMINI.md",
            "REVIEW.md",
            "docs/prompts/triage.md",
            "docs/SKILL.md",
            ".github/copilot-instructions.md",
            ".github/workflows/README.md",
            ".windsurf/notes.md",
            ".gitlab-ci.yml",
            "docs/conf.py",
            "docs/page.mdx",
            "docs/requirements.txt",
            "constraints.txt",
            "CMakeLists.txt",
            "src/charter.md",
            "SECURITY.md",
        ] {
            assert_eq!(level_of(&[(path, EDIT)]), RiskLevel::High, "{path}");
        }
    }

    #[test]
    fn a_few_lines_of_code_are_medium_risk_unless_they_are_sensitive() {
        let with_code = |path, edit| level_of(&[("README.md", EDIT), (path, edit)]);
        assert_eq!(with_code("shop/text.py", EDIT), RiskLevel::Medium);
        assert_eq!(with_code("shop/auth.py", EDIT), RiskLevel::High);
        assert_eq!(with_code("shop/a.py", "-check(token)\n"), RiskLevel::High);
        assert_eq!(with_code("Cargo.lock", EDIT), RiskLevel::High);
        assert_eq!(with_code("Jenkinsfile", EDIT), RiskLevel::High);
    }

    #[test]
    fn size_counts_over_all_files_and_by_bytes() {
        let lines = "+x = 1\n".repeat(6);
        let one_long_line = format!("+{}\n", "word ".repeat(5_000));
        assert_eq!(
            level_of(&[("a.py", &lines), ("b.py", &lines)]),
            RiskLevel::High
        );
        assert_eq!(level_of(&[("README.md", &one_long_line)]), RiskLevel::High);
    }

    #[test]
    fn a_file_is_judged_by_its_old_name_too() {
        let mut change = change_of(&[("docs/old.md", EDIT)]);
        Arc::make_mut(&mut change.files[0]).old_path = Some("AGENTS.md".into());
        assert_eq!(Risk::of(&change).level, RiskLevel::High);
    }
}
