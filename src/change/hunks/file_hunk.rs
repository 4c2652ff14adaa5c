//! The hunk that stands for what happens to a file as a whole: a rename, a copy, a mode, a symlink,
//! an empty file or a new encoding.
//!
//! Git reports these only in a diff's headers. Yet moving a workflow switches it off, and a
//! symlink can expose a secret. As a hunk, such a change is sent, covered, cached and marked like
//! any other. Its sentence names everything that a verdict on it depends on, because a cached
//! result or a mark lasts for as long as that sentence is the same.

use crate::change::text::encodings::Encodings;
use crate::model::{FileDiff, FileStatus, Hunk, LineKind};

/// Puts the file hunk before the others, if the file needs one and has none yet.
pub fn add(file: &mut FileDiff) {
    let target = link_target(file);
    add_with_target(file, target.as_deref());
}

/// Like [`add`], for a symlink whose target its hunks do not show.
pub fn add_with_target(file: &mut FileDiff, target: Option<&str>) {
    // An unreadable file is already reported as unreviewed in full.
    if file.unreadable.is_some() || file.hunks.iter().any(Hunk::is_file_hunk) {
        return;
    }
    let (labels, sentences): (Vec<&str>, Vec<String>) = events(file, target).into_iter().unzip();
    if !labels.is_empty() {
        let hunk = Hunk::file_hunk(labels.join(", "), &sentences.join("; "));
        file.hunks.insert(0, hunk);
    }
}

/// Each thing that happened to the file, as a short label and as a sentence.
fn events<'a>(file: &'a FileDiff, target: Option<&str>) -> Vec<(&'a str, String)> {
    let path = quoted(&file.path);
    let mut events = Vec::new();
    if let Some(old_path) = &file.old_path {
        let verb = if file.status == FileStatus::Renamed {
            "renamed"
        } else {
            "copied"
        };
        events.push((verb, format!("{verb} from {} to {path}", quoted(old_path))));
    } else if !file.has_line_changes() && !file.is_symlink() {
        match file.status {
            FileStatus::Added => {
                events.push(("empty file", format!("added the empty file {path}")))
            }
            FileStatus::Deleted => {
                events.push(("empty file", format!("deleted the empty file {path}")))
            }
            FileStatus::Modified | FileStatus::Renamed => {}
        }
    }
    if file.is_symlink() {
        let target = target
            .map(|target| format!(" to {}", quoted(target)))
            .unwrap_or_default();
        let sentence = match file.status {
            FileStatus::Added => format!("added {path} as a symlink{target}"),
            FileStatus::Deleted => format!("deleted {path}, which was a symlink{target}"),
            FileStatus::Modified | FileStatus::Renamed => format!("{path} is a symlink{target}"),
        };
        events.push(("symlink", sentence));
    } else if let Some(mode) = &file.mode {
        events.push((mode, format!("file mode: {path} is {mode}")));
    }
    if let Some(Encodings { old, new }) = Encodings::of(file)
        && old != new
    {
        events.push((
            "encoding",
            format!("converted {path} from {} to {}", old.name(), new.name()),
        ));
    }
    events
}

/// The target of a symlink. Git shows a symlink as a file that holds its target.
fn link_target(file: &FileDiff) -> Option<String> {
    if !file.is_symlink() || !file.has_line_changes() {
        return None;
    }
    let other_side = if file.status == FileStatus::Deleted {
        LineKind::Added
    } else {
        LineKind::Removed
    };
    let lines = file
        .hunks
        .iter()
        .flat_map(Hunk::lines)
        .filter(|line| line.kind != other_side);
    Some(lines.map(|line| line.text).collect::<Vec<_>>().join("\n"))
}

/// Quotes a name if it could otherwise break the line or be mistaken for part of the sentence.
fn quoted(name: &str) -> String {
    if name.contains(|c: char| c.is_whitespace() || c.is_control() || c == '"') {
        serde_json::Value::from(name).to_string()
    } else {
        name.to_owned()
    }
}

#[cfg(test)]
mod tests {
    use crate::change::testing::change_from;

    const EDIT: &str = "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-x\n+y\n";

    fn sentence(patch: &str) -> String {
        let change = change_from(patch);
        let hunk = &change.files[0].hunks[0];
        assert!(hunk.is_file_hunk(), "{patch}");
        hunk.lines().map(|line| line.text.trim()).collect()
    }

    #[test]
    fn each_kind_of_change_to_a_file_is_described() {
        let link = "--- /dev/null\n+++ b/a\n@@ -0,0 +1 @@\n+../key\n\\ No newline at end of file\n";
        for (patch, expected) in [
            (
                "a/a b/b\nrename from a\nrename to b\n".to_owned(),
                "renamed from a to b",
            ),
            (
                "a/a b/b\ncopy from a\ncopy to b\n".into(),
                "copied from a to b",
            ),
            (
                "a/a b/a\nnew file mode 100644\nindex 0000000..e69de29\n".into(),
                "added the empty file a",
            ),
            (
                "a/a b/a\ndeleted file mode 100644\nindex e69de29..0000000\n".into(),
                "deleted the empty file a",
            ),
            (
                "a/a b/a\nold mode 100755\nnew mode 100644\n".into(),
                "file mode: a is no longer executable",
            ),
            (
                format!("a/a b/a\nnew file mode 120000\n{link}"),
                "added a as a symlink to ../key",
            ),
            (
                format!("a/a b/a\nold mode 100644\nnew mode 120000\n{EDIT}"),
                "a is a symlink to y",
            ),
            (
                format!("a/a b/a\nold mode 120000\nnew mode 100644\n{EDIT}"),
                "file mode: a is no longer a symlink",
            ),
            (
                "a/a b/b\nold mode 100644\nnew mode 100755\nrename from a\nrename to b\n".into(),
                "renamed from a to b; file mode: b is now executable",
            ),
        ] {
            assert_eq!(sentence(&format!("diff --git {patch}")), expected);
        }
    }

    #[test]
    fn a_line_feed_in_a_name_does_not_make_a_second_line() {
        let patch = "diff --git a/a \"b/b\\n+c\"\nrename from a\nrename to \"b\\n+c\"\n";
        assert_eq!(sentence(patch), r#"renamed from a to "b\n+c""#);
    }

    #[test]
    fn the_text_hunks_keep_their_ids_and_counts() {
        let plain = change_from(&format!("diff --git a/a b/a\n{EDIT}"));
        let with_mode = change_from(&format!(
            "diff --git a/a b/a\nold mode 100644\nnew mode 100755\n{EDIT}"
        ));
        assert_eq!(with_mode.files[0].hunks[1..], plain.files[0].hunks);
        assert_eq!(
            (with_mode.files[0].added, with_mode.files[0].removed),
            (1, 1)
        );
    }
}
