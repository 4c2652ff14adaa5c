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
            for name in holders(before, is_subject) {
                if mentions(involved.code, name)
                    || is_taken_from_project(name, involved.reproduction)
                {
                    return Some(name.to_owned());
                }
            }
        }
    }
    None
}

/// The names by which other code can reach a secret, given what is `before` it on its line.
fn holders(before: &str, is_in_subject: bool) -> Vec<&str> {
    let mut names = Vec::new();
    if let Some((declaration, _)) = before.split_once('=')
        && !declaration.contains(['(', '#', '/'])
    {
        let is_constant = |name: &&str| name.len() > 2 && !name.contains(char::is_lowercase);
        names.extend(names_in(declaration).filter(is_constant));
        let is_top_level = !before.starts_with([' ', '\t']);
        let without_type = declaration.split(':').next().unwrap_or(declaration);
        if let Some(name) = names_in(without_type).next_back()
            && (is_in_subject && is_top_level || is_distinctive(name))
        {
            names.push(name);
        }
    }
    // The key of a table, or the name of an argument.
    let start = before.trim_end_matches(['"', '\'', '`', ' ']);
    if start.ends_with([':', '='])
        && let Some(key) = names_in(start).next_back()
        && is_distinctive(key)
    {
        names.push(key);
    }
    names.dedup();
    names
}

/// Whether `reproduction` uses the project's `name`, and not only a variable of its own.
fn is_taken_from_project(name: &str, reproduction: &str) -> bool {
    let Some(first_use) = reproduction.lines().find(|line| mentions(line, name)) else {
        return false;
    };
    let is_own = first_use.split_once(" = ").is_some_and(|(left, right)| {
        left.split_whitespace().next_back() == Some(name) && !mentions(right, name)
    });
    !is_own || reproduction.contains(&format!(".{name}"))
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

    #[test]
    fn only_the_name_that_holds_a_secret_counts() {
        assert_eq!(holders("const KEY: &str = \"", true), ["KEY"]);
        assert_eq!(holders("    'api_token': '", false), ["api_token"]);
        assert_eq!(holders("CASES = [('GET', '", false), ["CASES"]);
        assert!(holders("# JSON, such as ", true).is_empty());
        assert!(is_taken_from_project("url", "from db import url"));
        assert!(!is_taken_from_project("url", "url = 'a'\nget(url)"));
    }
}
