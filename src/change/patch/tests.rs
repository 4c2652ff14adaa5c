//! Tests of the patch parser as a whole.

use proptest::prelude::*;

use super::*;
use crate::change::fuzz::check_patch;

const PATCH: &str = "diff --git a/s/q.sql b/s/q.sql\nindex 1a2b3c4..5d6e7f8 100644\n--- a/s/q.sql\n+++ b/s/q.sql\n\
                     @@ -1,3 +1,2 @@ top\n--- note\n keep\n-old\n\\ No newline at end of file\n+new\n";

fn summary(bytes: &[u8]) -> Result<Vec<(String, u32, u32)>, String> {
    let files = normalise(bytes)
        .and_then(|text| parse(&text))
        .map_err(|error| error.to_string())?;
    Ok(files
        .into_iter()
        .map(|file| (file.path, file.added, file.removed))
        .collect())
}

#[test]
fn a_patch_reads_the_same_however_it_was_saved() {
    let crlf = PATCH.replace('\n', "\r\n");
    let forms = [
        PATCH.as_bytes().to_vec(),
        format!("From 0 Mon\nSubject: [PATCH] x\n\n---\n s/q.sql | 3\n\n{PATCH}-- \n2.47\n").into(),
        PATCH.replace("a/s", "s").replace("b/s", "s").into(),
        PATCH
            .lines()
            .map(|line| format!("\x1b[1m{line}\x1b[m\n"))
            .collect::<String>()
            .into(),
        PATCH
            .split_inclusive('\n')
            .skip(2)
            .collect::<String>()
            .into(),
        format!("\u{feff}{crlf}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect(),
        PATCH.trim_end().into(),
        PATCH.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        crlf.into(),
    ];
    for form in forms {
        assert_eq!(
            summary(&form),
            Ok(vec![("s/q.sql".into(), 1, 2)]),
            "{}",
            String::from_utf8_lossy(&form)
        );
    }
}

#[test]
fn what_cannot_be_read_whole_is_refused() {
    let mixed = format!("{PATCH}--- x\n+++ x\n@@ -1 +1 @@\n-a\n+b\n");
    let cut = format!("{PATCH}diff --git a/x b/x\n");
    let grown = format!("{PATCH}+extra\n");
    for text in [&cut, &grown, &grown[grown.find("--- a").unwrap()..]] {
        assert!(summary(text.as_bytes()).is_err(), "{text}");
    }
    let headless = &PATCH[..PATCH.find("@@").unwrap()];
    for text in [
        "",
        "no patch",
        &PATCH[..PATCH.len() - 5],
        headless,
        &mixed,
        "diff --cc x\n@@@ -1 -1 +1 @@@\n",
    ] {
        assert!(summary(text.as_bytes()).is_err(), "{text}");
    }
}

#[test]
fn an_encoded_mail_is_refused_and_a_submodules_log_is_a_hole() {
    let mail = format!("Content-Transfer-Encoding: quoted-printable\n\n{PATCH}");
    assert!(
        summary(mail.as_bytes())
            .unwrap_err()
            .contains("encoded mail")
    );
    let files = parse(&format!(
        "Submodule lib 1a2b3c4..5d6e7f8:\n  > More\n{PATCH}"
    ))
    .unwrap();
    assert_eq!(
        (files[1].path.as_str(), files[1].unreadable),
        ("lib", Some(Unreadable::Submodule))
    );
}

#[test]
fn a_part_in_another_format_is_not_skipped() {
    let plain = &PATCH[PATCH.find("--- a").unwrap()..];
    for (part, why) in [
        ("1c1\n< a\n---\n> b\n", "without -u"),
        ("0a1,2\n> a\n> b\n", "without -u"),
        ("Files a/y and b/y differ\n", "diff -q"),
    ] {
        for text in [
            format!("{part}{PATCH}"),
            format!("{plain}{part}"),
            format!("Only in b: z\n{part}"),
        ] {
            assert!(
                summary(text.as_bytes()).unwrap_err().contains(why),
                "{text}"
            );
        }
    }
    let script = format!("diff -re a/y b/y\n1c\nb\n.\n{plain}");
    assert!(
        summary(script.as_bytes())
            .unwrap_err()
            .contains("diff -re a/y b/y")
    );
}

#[test]
fn padded_lines_are_refused_and_not_taken_for_part_of_a_name() {
    let rename = "diff --git a/a b/b\nsimilarity index 100%\nrename from a\nrename to b\n";
    for text in [PATCH, rename] {
        assert!(
            summary(text.replace('\n', " \n").as_bytes())
                .unwrap_err()
                .contains("white space was added")
        );
    }
}

#[test]
fn lines_that_end_in_a_carriage_return_alone_are_named() {
    assert!(
        summary(PATCH.replace('\n', "\r").as_bytes())
            .unwrap_err()
            .contains("carriage return")
    );
}

#[test]
fn a_word_diff_is_named() {
    let words = "diff --git a/x b/x\nindex 1a2b3c4..5d6e7f8 100644\n--- a/x\n+++ b/x\n@@ -1 +1 @@\nx = [-1-]{+2+}\n";
    assert!(
        summary(words.as_bytes())
            .unwrap_err()
            .contains("compares words")
    );
}

#[test]
fn a_binary_file_of_a_plain_diff_is_unreadable() {
    let files = parse("Binary files old/a.bin and new/a.bin differ\n").unwrap();
    assert_eq!(
        (files[0].path.as_str(), files[0].unreadable),
        ("a.bin", Some(Unreadable::Binary))
    );
}

proptest! {
    #![proptest_config(crate::change::testing::seeded(2000))]

    #[test]
    fn a_damaged_patch_is_refused_or_adds_up(
        at in 0..PATCH.len(),
        cut in 0..20usize,
        noise in "[-+@ \n\\\\\"é0-9,]{0,22}",
    ) {
        let text = format!("{}{noise}{}", &PATCH[..at], &PATCH[(at + cut).min(PATCH.len())..]);
        check_patch(text.as_bytes());
    }
}
