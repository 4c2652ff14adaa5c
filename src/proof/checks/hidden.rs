//! Notices a failure that may come from what a copy hides: its secrets, and the files left out of
//! it.
//!
//! That cannot be settled without running on the real secrets. So any sign is enough: the hidden
//! thing shows in the output, or the reproduction or the code in question uses it.

use super::mentions;
use crate::proof::copies::{Tree, file_name};
use crate::redact::PLACEHOLDER;
use crate::syntax::{is_distinctive, is_test_path, names_in};

/// What a failure is known to have involved.
pub struct Involved<'a> {
    /// What the command has printed, before redaction.
    pub output: &'a str,
    /// The reproduction's command and files.
    pub reproduction: &'a str,
    /// The finding's file.
    pub subject: &'a str,
    /// The finding's lines, and the lines that the change adds around them.
    pub code: &'a str,
}

/// Names what is hidden in `tree` and may have caused the failure.
pub fn hidden_cause(tree: &Tree, involved: &Involved) -> Option<String> {
    if has_placeholder(tree, involved) {
        return Some(format!("a secret that the copy has as {PLACEHOLDER}"));
    }
    if let Some(name) = redacted_name(tree, involved) {
        return Some(format!(
            "`{name}`, whose value the copy has as {PLACEHOLDER}"
        ));
    }
    let path = tree
        .left_out
        .iter()
        .find(|path| is_missed(path, tree, involved))?;
    Some(format!("{path}, which is left out of the copy"))
}

fn has_placeholder(tree: &Tree, involved: &Involved) -> bool {
    let is_subject_redacted = tree.redacted.contains(involved.subject);
    let subject = tree.text(involved.subject).unwrap_or_default();
    // The code under test writes this word itself.
    if !is_subject_redacted && subject.contains(PLACEHOLDER) {
        return false;
    }
    let word = PLACEHOLDER.trim_matches(['[', ']']);
    involved.reproduction.contains(PLACEHOLDER)
        || involved.code.contains(PLACEHOLDER)
        || !tree.redacted.is_empty() && involved.output.contains(word)
}

/// A constant that holds a placeholder, and that the reproduction or the code in question uses.
fn redacted_name(tree: &Tree, involved: &Involved) -> Option<String> {
    for path in &tree.redacted {
        let is_subject = path == involved.subject;
        if !is_subject && (is_test_path(path) || path.ends_with(".md")) {
            continue;
        }
        let text = tree.text(path).unwrap_or_default();
        for (before, _) in text.lines().filter_map(|line| line.split_once(PLACEHOLDER)) {
            let is_constant = |name: &str| name.len() > 2 && !name.contains(char::is_lowercase);
            let is_top_level = !before.starts_with([' ', '\t']);
            let assigned = names_in(before.split('=').next().unwrap_or(before)).next_back();
            for name in names_in(before) {
                let is_own = is_subject && is_top_level || is_distinctive(name);
                let holds_secret = is_constant(name) || is_own && assigned == Some(name);
                if holds_secret
                    && (mentions(involved.code, name) || mentions(involved.reproduction, name))
                {
                    return Some(name.to_owned());
                }
            }
        }
    }
    None
}

/// Whether the file at `path`, which `tree` lacks, has been looked for.
fn is_missed(path: &str, tree: &Tree, involved: &Involved) -> bool {
    let texts = [involved.output, involved.reproduction, involved.code];
    let is_named = |name: &str| texts.iter().any(|text| mentions(text, name));
    let name = file_name(path);
    if name.contains('.') && is_named(name) {
        return is_named(path) || !tree.paths().any(|other| file_name(other) == name);
    }
    let is_missing_module = |module: &str| {
        let mut messages = involved.output.split("No module named '").skip(1);
        messages.any(|rest| {
            let missing = rest.split('\'').next().unwrap_or_default();
            mentions(module, &missing.replace('.', "/"))
        })
    };
    path.contains('/') && is_named(path) || path.strip_suffix(".py").is_some_and(is_missing_module)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cause(output: &str, code: &str) -> Option<String> {
        let mut tree = Tree::of(&[("keys.py", "API_KEY = '[REDACTED]'\n"), ("cart.py", "")]);
        tree.redacted.insert("keys.py".into());
        tree.left_out
            .extend([".env".into(), "certs/tls.pem".into()]);
        let involved = Involved {
            output,
            reproduction: "import cart",
            subject: "cart.py",
            code,
        };
        hidden_cause(&tree, &involved)
    }

    #[test]
    fn a_failure_that_involves_something_hidden_is_noticed() {
        assert!(cause("DEFECT: bad key [REDACTED]", "").is_some());
        assert!(cause("DEFECT: refused", "len(API_KEY) == 40").is_some());
        assert!(cause("DEFECT: no such file: 'tls.pem'", "").is_some());
        assert!(cause("DEFECT: no setting", "load('.env')").is_some());
    }

    #[test]
    fn a_secret_elsewhere_does_not_matter() {
        assert_eq!(cause("DEFECT: -5", "process.env.DISCOUNT"), None);
    }
}
