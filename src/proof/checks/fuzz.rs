//! The rules that the fuzzer checks on what a test prints, and on the files that it may add.

use std::path::{Component, Path};

use super::output::{cleaned, excerpt};
use super::test_reports::{count_tests, failed_tests, why_pass_is_empty};
use super::{check_replay, check_reproduction, missing_subject, tested_definitions, tested_files};
use crate::model::{
    Execution, ExecutionResult, Proof, Reproduction, find_defect_line, is_unprintable,
};
use crate::proof::copies::{Entry, Tree};
use crate::redact::{PLACEHOLDER, Redactor};

const SECRET: &str = "zebra-quilt";
const MAX_EXCERPT_BYTES: usize = 7100;
const SUBJECT: &str = "src/shop/cart.py";

/// Panics unless `text` is fit to keep after it is cleaned, and its test reports add up. The
/// characters ^A and ^B stand for a long and a very long stretch of other lines.
pub fn check_output(text: &str) {
    let long = "\nother output\n".repeat(250);
    let text = text.replacen('\u{1}', &long, 2);
    let text = text.replacen('\u{2}', &long.repeat(6), 2);
    let output = cleaned(&text, &[("/home/ann".into(), "~")]);

    let kept = excerpt(&output, &Redactor::new(&[], [SECRET.to_owned()]));
    assert!(kept.len() <= MAX_EXCERPT_BYTES, "the excerpt is too long");
    assert!(!kept.contains(SECRET), "the excerpt has a secret");
    assert!(!kept.replace(['\n', '\t'], "").contains(is_unprintable));
    if find_defect_line(&output).is_some() && !kept.contains(PLACEHOLDER) {
        let execution = Execution {
            result: ExecutionResult::Defect,
            output: kept,
            detail: None,
        };
        assert!(execution.defect_line().is_some(), "the defect is not shown");
    }

    let counts = count_tests(&output);
    assert_eq!(counts, count_tests(&format!("hello\n{output}\nbye\n")));
    if counts.is_some_and(|counts| counts.failed > 0 || counts.passed == 0) {
        assert!(why_pass_is_empty(&output, Some(&output)).is_some());
    }
    for name in failed_tests(&output) {
        assert!(!name.is_empty() && !name.contains('\n') && output.contains(&name));
    }
}

/// Panics if `reproduction` is accepted although a file of it would leave the copy or replace
/// code, or although it could not run again on the same code.
pub fn check_new_files(reproduction: &Reproduction) {
    let mut head = Tree::of(&[
        ("src/shop/__init__.py", ""),
        (SUBJECT, "import decimal\n\ndef total():\n    pass\n"),
        ("tests/test_kept.py", "kept\n"),
        ("web/cart.ts", ""),
        ("go/cart.go", ""),
    ]);
    head.files.insert("link".into(), Entry::Link("/".into()));
    if check_reproduction(reproduction, SUBJECT, &head, &Tree::default()).is_err() {
        return;
    }

    let mut copy = head.clone();
    for (path, text) in &reproduction.files {
        for part in Path::new(path).components() {
            assert!(matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git")));
        }
        assert!(path != SUBJECT && !path.contains(char::is_control));
        match head.text(path) {
            Some(kept) => assert!(kept.lines().eq(text.lines())),
            None => assert!(copy.has_room_for(path)),
        }
        copy.files.insert(path.clone(), Entry::file(text, false));
    }

    let proof = Proof {
        tested_files: tested_files(reproduction, SUBJECT, &head),
        tested_definitions: tested_definitions(reproduction, SUBJECT, &head),
        ..Proof::inconclusive(reproduction.clone(), "")
    };
    assert_eq!(check_replay(&proof, &head), Ok(()));
    assert_eq!(missing_subject(&proof, &head), None);
}
