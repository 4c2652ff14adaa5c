//! Secrets, encodings, line endings and notebooks come through a patch unharmed.

use std::os::unix::fs::PermissionsExt;

use proptest::prelude::*;

use super::*;
use crate::change::fix::merge::merge_texts;
use crate::change::testing::seeded;
use crate::change::text::reader::DeclaredEncoding;
use crate::change::work_tree::EditableText;

const FIRST: &str = "x9Lq2vTz7Rk4";
const SECOND: &str = "m3Wd8pYb5Hc1";

/// The real text after an agent has rewritten the copy of `real` with `rewrite`.
fn fixed(real: &str, rewrite: impl Fn(&str) -> String) -> Result<String, UserError> {
    let redactor = Redactor::default();
    let old = redactor.text(real);
    assert!(!old.contains(FIRST) && !old.contains(SECOND));
    let declared = DeclaredEncoding::Nothing;
    let file = EditableText::decode("a", real.as_bytes(), declared, None)?;
    let bytes = translate::translate("a", &old, Some(&rewrite(&old)), &file, &redactor)
        .map_err(|refusal| refusal.into_error("a"))?;
    Ok(String::from_utf8(bytes.unwrap()).unwrap())
}

/// Checks that replacing `from` in the copy gives what replacing it in `real` would.
#[track_caller]
fn assert_carried_over(real: &str, from: &str, to: &str) {
    assert_eq!(
        fixed(real, |old| old.replace(from, to)),
        Ok(real.replace(from, to))
    );
}

#[test]
fn an_edited_line_gets_its_own_secret_back() {
    let real =
        format!("connect(user=\"a\", password=\"{FIRST}\", tries=1)\ntoken = \"{SECOND}\"\n");
    assert_carried_over(&real, "tries=1", "tries=2");
    assert_carried_over(&real, "\"a\"", "name");
    assert_carried_over(&real, "token =", "api_token =");
    assert_carried_over(&real, "connect", "if ready:\n    connect");
}

#[test]
fn a_moved_line_takes_its_secret_along() {
    let line = format!("password = \"{FIRST}\"\n");
    let moved = fixed(&format!("{line}a\nb\nc\n"), |_| {
        "a\nb\nc\n  password = \"[REDACTED]\"\n".into()
    });
    assert_eq!(moved, Ok(format!("a\nb\nc\n  {line}")));
}

#[test]
fn lines_that_look_alike_never_trade_their_secrets() {
    let section = |name: &str, secret: &str| format!("[{name}]\npassword = \"{secret}\"\n");
    let real = section("live", FIRST) + &section("test", SECOND);
    assert_carried_over(&real, "[live]", "[live]\nport = 1");
    assert_carried_over(&real, "[test]", "[trial]");
    for (name, secret) in [("live", FIRST), ("test", SECOND)] {
        let result = fixed(&real, |_| section(name, "[REDACTED]"));
        assert_eq!(result, Ok(section(name, secret)));
    }
    let swapped = fixed(&real, |_| {
        section("test", "[REDACTED]") + &section("live", "[REDACTED]")
    });
    match swapped {
        Ok(text) => assert_eq!(text, section("test", SECOND) + &section("live", FIRST)),
        refused => assert_refused(refused, "not certain"),
    }
}

#[test]
fn a_placeholder_of_uncertain_origin_is_refused() {
    let real = format!("password = \"{FIRST}\"\n");
    for new in [
        "print(\"[REDACTED]\")\n",
        "password = \"[REDACTED]\"\nother_password = \"[REDACTED]\"\n",
        "password = \"<redacted>\"\n",
    ] {
        assert_refused(fixed(&real, |_| new.into()), "not certain");
    }
}

#[test]
fn an_edit_after_which_a_secret_would_be_sent_to_reviewers_is_refused() {
    let real = "password = \"hunter2hunter\"\n";
    let result = fixed(real, |_| "log(password, \"[REDACTED]\")\n".into());
    assert_refused(result, "would not hide");
}

#[test]
fn a_removed_secret_comes_back_with_undo_and_is_never_stored_in_the_clear() {
    let real = format!("password = \"{FIRST}\"\nrun()\n");
    let scene = Scene::new(&[("a.py", &real)]);
    scene.agent_replaces("a.py", "\"[REDACTED]\"", "read_password()");
    scene.apply(&scene.patch()).unwrap();
    assert_eq!(scene.text("a.py"), "password = read_password()\nrun()\n");
    for entry in scene.folder.path().join("patches").read_dir().unwrap() {
        let bytes = std::fs::read(entry.unwrap().path()).unwrap();
        let text = String::from_utf8_lossy(&bytes);
        assert!(!text.contains(FIRST) && !text.contains(&hex::encode(FIRST)));
    }
    scene.undo().unwrap();
    assert_eq!(scene.text("a.py"), real);
}

#[test]
fn encodings_line_endings_and_modes_stay() {
    let utf16 =
        |text: &str| -> Vec<u8> { text.encode_utf16().flat_map(u16::to_le_bytes).collect() };
    let files = |word: &str| -> Vec<(&str, Vec<u8>)> {
        let latin = [b"# caf\xe9 cr\xe8me br\xfbl\xe9e\n", word.as_bytes(), b"\n"].concat();
        vec![
            (
                ".gitattributes",
                "crlf eol=crlf\nwide working-tree-encoding=UTF-16LE\n".into(),
            ),
            ("bom", format!("\u{feff}{word}\n").into()),
            ("crlf", format!("a\r\n{word}\r\n").into()),
            ("latin", latin),
            ("mixed", format!("a\n{word}\r\nb\nc").into()),
            ("utf16", utf16(&format!("\u{feff}é\r\n{word}\r\n"))),
            ("wide", utf16(&format!("é\n{word}\n"))),
        ]
    };
    let before = files("old");
    let borrowed: Vec<_> = before
        .iter()
        .map(|(path, bytes)| (*path, &bytes[..]))
        .collect();
    for target in [Target::Uncommitted, Target::Revision("HEAD".into())] {
        let scene = Scene::with_bytes(&borrowed, target);
        std::fs::set_permissions(scene.real("bom"), PermissionsExt::from_mode(0o750)).unwrap();
        for (path, _) in &before[1..] {
            scene.agent_replaces(path, "old", "new");
        }
        let on_disk = |expected: &[(&str, Vec<u8>)]| {
            for (path, bytes) in expected {
                assert_eq!(std::fs::read(scene.real(path)).unwrap(), *bytes, "{path}");
            }
            let mode = scene.real("bom").metadata().unwrap().permissions().mode();
            assert_eq!(mode & 0o777, 0o750);
        };
        scene.apply(&scene.patch()).unwrap();
        on_disk(&files("new"));
        scene.undo().unwrap();
        on_disk(&before);
    }
}

#[test]
fn what_git_does_to_a_file_at_checkout_stays() {
    let attributes = (".gitattributes", "a ident text eol=crlf\n".as_bytes());
    let files = [attributes, ("a", b"$Id$\nold\n")];
    let scene = Scene::with_bytes(&files, Target::Revision("HEAD".into()));
    std::fs::remove_file(scene.real("a")).unwrap();
    scene.git(&["checkout", "a"]);
    let checked_out = scene.text("a");
    assert!(checked_out.starts_with("$Id: ") && checked_out.ends_with("old\r\n"));
    scene.agent_replaces("a", "old", "new");
    let patch = scene.patch();
    let files = patched_files(&scene.change, &scene.redactor, &patch).unwrap();
    assert_eq!(files[0].new.as_deref(), Some(b"$Id$\nnew\n".as_slice()));
    scene.apply(&patch).unwrap();
    assert_eq!(scene.text("a"), checked_out.replace("old", "new"));
}

#[test]
fn a_character_that_the_encoding_lacks_is_refused() {
    let latin = b"# caf\xe9 cr\xe8me br\xfbl\xe9e\nold\n";
    let scene = Scene::with_bytes(&[("a", latin)], Target::Uncommitted);
    scene.agent_replaces("a", "old", "a → b");
    assert_refused(scene.read(), "puts `→` into a");
}

fn notebook(last_line: &str) -> String {
    let cell = serde_json::json!({
        "cell_type": "code",
        "execution_count": 7,
        "metadata": {},
        "outputs": [{"output_type": "stream", "name": "stdout", "text": ["RESULT\n"]}],
        "source": [format!("password = \"{FIRST}\"\n"), "y = 0\n", last_line],
    });
    let root = serde_json::json!({"cells": [cell], "metadata": {}, "nbformat": 4});
    serde_json::to_string_pretty(&root).unwrap() + "\n"
}

#[test]
fn a_notebook_keeps_its_outputs_however_the_agent_saves_it() {
    let scene = Scene::new(&[("n.ipynb", &notebook("x = 1"))]);
    let copy = std::fs::read_to_string(scene.copied("n.ipynb")).unwrap();
    let saved: serde_json::Value = serde_json::from_str(&copy.replace("x = 1", "x = 2")).unwrap();
    write(scene.copied("n.ipynb"), saved.to_string());
    let patch = scene.patch();
    let diff = unified_diff(&scene.change, &scene.redactor, &patch).unwrap();
    assert!(!String::from_utf8(diff.bytes).unwrap().contains(FIRST));
    scene.apply(&patch).unwrap();
    assert_eq!(scene.text("n.ipynb"), notebook("x = 2"));
}

#[test]
fn a_new_cell_in_a_notebook_is_refused() {
    let scene = Scene::new(&[("n.ipynb", &notebook("x = 1"))]);
    let cell = r#"{"cells":[{"cell_type":"code","source":["import os"]},"#;
    scene.agent_replaces("n.ipynb", r#"{"cells":["#, cell);
    assert_refused(scene.read(), "adds or removes cells");
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn an_untouched_file_gets_exactly_the_new_lines(
        old in "([abc]?\n){0,8}", new in "([abc]?\n){0,8}"
    ) {
        prop_assert_eq!(merge_texts(&old, &new, &old), Ok(new));
    }

    #[test]
    fn merging_any_three_texts_keeps_within_them(
        old in "([abc]\n){0,8}", new in "([abc]\n){0,8}", current in "([abX]\r?\n){0,8}"
    ) {
        if let Ok(merged) = merge_texts(&old, &new, &current) {
            prop_assert_eq!(merged.matches('X').count(), current.matches('X').count());
        }
    }
}
