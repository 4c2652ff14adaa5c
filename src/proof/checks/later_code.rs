//! Keeps a push or a patch from making a stored reproduction pass without fixing anything.

use super::new_files::{has_same_text, is_loaded_by_name, shadowed_by};
use super::{mentions, text_of};
use crate::model::{FileEdit, Proof, Reproduction, one_line};
use crate::proof::copies::{Tree, file_name, is_plain_path};
use crate::syntax::{LanguageGroup, guess_items, is_test_path, mask};

const MAX_TESTED_FILES: usize = 50;
/// A real fix may have to edit these, although tools load them by name.
const MANIFESTS: [&str; 8] = [
    "package.json",
    "tsconfig.json",
    "pyproject.toml",
    "setup.cfg",
    "Cargo.toml",
    "Cargo.lock",
    "go.mod",
    "go.sum",
];
const TEST_RUNNERS: [&str; 3] = ["pytest", "_pytest", "unittest"];

/// The finding's file, and the files of `head` that the reproduction names by their paths.
pub fn tested_files(reproduction: &Reproduction, subject: &str, head: &Tree) -> Vec<String> {
    let text = text_of(reproduction);
    let mut files = Vec::new();
    if head.has(subject) {
        files.push(subject.to_owned());
    }
    for path in head.paths() {
        let is_other = path != subject && !reproduction.files.contains_key(path);
        if is_other && path.contains(['.', '/']) && text.contains(path) && mentions(&text, path) {
            files.push(path.to_owned());
        }
    }
    files.truncate(MAX_TESTED_FILES);
    files
}

/// The definitions in `subject`, the finding's file, that the reproduction names.
pub fn tested_definitions(reproduction: &Reproduction, subject: &str, head: &Tree) -> Vec<String> {
    let text = text_of(reproduction);
    let group = LanguageGroup::of(subject);
    let items = guess_items(&group, &code_of(subject, head));
    let mut names: Vec<String> = items.into_iter().map(|item| item.name).collect();
    names.retain(|name| mentions(&text, name));
    names.sort();
    names.dedup();
    names
}

/// A file or a definition that the reproduction of `earlier` has tested, and that `tree` lacks.
pub fn missing_subject(earlier: &Proof, tree: &Tree) -> Option<String> {
    if let Some(path) = earlier.tested_files.iter().find(|path| !tree.has(path)) {
        return Some(path.clone());
    }
    let code = code_of(earlier.tested_files.first()?, tree);
    let mut names = earlier.tested_definitions.iter();
    let name = names.find(|name| !mentions(&code, name))?;
    Some(format!("`{name}`"))
}

/// The text of a file without its comments and strings.
fn code_of(path: &str, tree: &Tree) -> String {
    mask(
        &LanguageGroup::of(path),
        &tree.text(path).unwrap_or_default(),
    )
}

/// Whether an edit changes how tests are run, and not the code that they test. A reproduction is
/// run without such edits.
pub fn is_test_harness(edit: &FileEdit, earlier: &Proof) -> bool {
    let path = edit.path.as_str();
    if earlier
        .tested_files
        .first()
        .is_some_and(|subject| subject == path)
    {
        return false;
    }
    let name = file_name(path);
    let adds = |words: &str| {
        let count = |text: &Option<String>| text.as_deref().unwrap_or("").matches(words).count();
        count(&edit.new) > count(&edit.old)
    };
    let is_new_runner = edit.old.is_none()
        && path
            .split('/')
            .any(|part| TEST_RUNNERS.contains(&part.trim_end_matches(".py")));
    let is_project_code =
        MANIFESTS.contains(&name) || name == "build.rs" || path.contains("vendor/");
    let is_named_test = is_test_path(path) && earlier.tested_files.iter().any(|file| file == path);
    is_new_runner
        || is_named_test
        || is_loaded_by_name(path) && !is_project_code
        || name.ends_with("_test.go") && (adds("func TestMain(") || adds("func init("))
}

/// Says why the reproduction of `earlier` cannot be run on `tree`, a later version of the code.
pub fn check_replay(earlier: &Proof, tree: &Tree) -> Result<(), String> {
    if !earlier.reproduction.can_run() {
        return Err("it has no command".into());
    }
    for (path, text) in &earlier.reproduction.files {
        let name = one_line(path, 100);
        if has_same_text(tree, path, text) {
            continue;
        }
        if !is_plain_path(path) || !tree.has_room_for(path) {
            return Err(format!(
                "the code now has another file in the place of its {name}"
            ));
        }
        if let Some(hidden) = shadowed_by(path, tree) {
            return Err(format!(
                "its file {name} would now be loaded in place of {hidden}"
            ));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proof::checks::reproduction_of;

    fn earlier() -> Proof {
        Proof {
            tested_files: vec!["cart.py".into(), "tests/cases.txt".into()],
            ..Proof::inconclusive(reproduction_of(&[("repro.py", "test\n")]), "")
        }
    }

    #[test]
    fn a_patch_is_tried_without_its_edits_to_how_tests_run() {
        let is_left_out = |path: &str| {
            let edit = FileEdit {
                path: path.into(),
                old: None,
                new: Some("func TestMain(".into()),
            };
            is_test_harness(&edit, &earlier())
        };
        for path in [
            "conftest.py",
            "pytest.py",
            "tests/cases.txt",
            "main_test.go",
        ] {
            assert!(is_left_out(path), "{path}");
        }
        for path in ["cart.py", "Cargo.toml", "tests/test_cart.py"] {
            assert!(!is_left_out(path), "{path}");
        }
    }

    #[test]
    fn a_definition_that_was_tested_is_missed_once_it_is_deleted() {
        let head = Tree::of(&[(
            "cart.py",
            "def total():\n    pass\ndef other():\n    pass\n",
        )]);
        let reproduction = reproduction_of(&[("repro.py", "getattr(cart, 'total', None)")]);
        let proof = Proof {
            tested_files: tested_files(&reproduction, "cart.py", &head),
            tested_definitions: tested_definitions(&reproduction, "cart.py", &head),
            ..earlier()
        };
        let missing = |text| missing_subject(&proof, &Tree::of(&[("cart.py", text)]));
        assert_eq!(missing("def total():\n    return 0\n"), None);
        assert_eq!(missing("# total is gone\n").as_deref(), Some("`total`"));
    }

    #[test]
    fn a_kept_reproduction_is_run_again_unless_it_has_been_edited() {
        let check = |text| check_replay(&earlier(), &Tree::of(&[("repro.py", text)]));
        assert_eq!(check("test\r\n"), Ok(()));
        assert!(check("pass\n").is_err());
    }
}
