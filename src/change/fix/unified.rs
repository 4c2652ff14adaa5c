//! Writes a patch as a unified diff of the real files, for `git apply`.
//!
//! It shows no secret. Git would not find a line whose secret is hidden, so the context of a hunk
//! ends before such a line.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::hunks::{CONTEXT, header, interleave, span_of};
use super::lines::{Edit, diff, with_endings};
use super::patched::{PatchedFile, patched_files};
use crate::change::notebook;
use crate::change::work_tree::reviewed_encoding;
use crate::encoding::{self, Encoding};
use crate::model::{Change, Patch, UserError, is_notebook_path};
use crate::redact::{PLACEHOLDER, Redactor, find_secrets};

static JSON_STRING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""(?:[^"\\\n]|\\.)*""#).expect("the pattern is valid"));

#[derive(Debug, Default)]
pub struct UnifiedDiff {
    /// The lines of each file are in that file's encoding.
    pub bytes: Vec<u8>,
    /// Why `git apply` will not take it as it is, if it will not.
    pub notes: Vec<String>,
}

pub fn unified_diff(
    change: &Change,
    redactor: &Redactor,
    patch: &Patch,
) -> Result<UnifiedDiff, UserError> {
    let mut unified = UnifiedDiff::default();
    for file in patched_files(change, redactor, patch)? {
        if file.old != file.new {
            unified.add_file(&file, reviewed_encoding(change, &file.path), redactor);
        }
    }
    unified.notes.dedup();
    Ok(unified)
}

impl UnifiedDiff {
    fn add_file(
        &mut self,
        file: &PatchedFile,
        reviewed: Option<&'static Encoding>,
        redactor: &Redactor,
    ) {
        let path = &file.path;
        let old = encoding::decode(file.old.as_deref().unwrap_or_default(), reviewed);
        let new = encoding::decode(file.new.as_deref().unwrap_or_default(), Some(old.encoding));
        let hunks = self.hunks(path, &old.text, &new.text, redactor);
        self.bytes
            .extend(file_header(file, !hunks.is_empty()).bytes());

        let encoding = if old.text.is_ascii() && !encoding::is_utf16(old.encoding) {
            new.encoding
        } else {
            old.encoding
        };
        match encoding::encode(&hunks, encoding) {
            Some(bytes) if !encoding::is_utf16(encoding) => self.bytes.extend(bytes),
            _ => {
                self.bytes.extend(hunks.bytes());
                self.notes.push(format!(
                    "`git apply` cannot patch {path}, which is in {}; use `fix --apply`",
                    encoding.name()
                ));
            }
        }
    }

    pub(super) fn hunks(
        &mut self,
        path: &str,
        old: &str,
        new: &str,
        redactor: &Redactor,
    ) -> String {
        let shown_old = hide_secrets(path, old, redactor);
        let shown_new = hide_secrets(path, new, redactor);
        let [old, new, shown_old, shown_new] = [old, new, &shown_old, &shown_new].map(with_endings);
        let is_shown = |index: &usize| old[*index] == shown_old[*index];
        // Further from the text of a cell are its outputs.
        let context = if is_notebook_path(path) { 1 } else { CONTEXT };
        let are_close = |above: &Edit, below: &Edit| {
            let mut between = above.before.end..below.before.start;
            between.len() <= 2 * context && between.all(|index| is_shown(&index))
        };

        let mut text = String::new();
        for edits in diff(&old, &new).chunk_by(are_close) {
            let Edit { before, after } = span_of(edits);
            let above = (0..before.start).rev().take(context);
            let above = above.take_while(is_shown).count();
            let below = (before.end..old.len()).take(context);
            let below = below.take_while(is_shown).count();
            let range = before.start - above..before.end + below;
            let lines = interleave(edits, range.clone(), &shown_old, &shown_new);
            if lines != interleave(edits, range.clone(), &old, &new) {
                self.notes.push(format!(
                    "the diff of {path} hides a secret, so do not give it to `git apply`; \
                     use `fix --apply`"
                ));
            } else if below == 0 && before.end < old.len() {
                self.notes.push(format!(
                    "the diff of {path} leaves out a line that has a secret, so `git apply` \
                     needs --unidiff-zero"
                ));
            }

            let kinds = lines.iter().map(|(kind, _)| *kind);
            text += &header(range.start + 1, after.start - above + 1, kinds);
            text.push('\n');
            for (kind, line) in lines {
                text.push(kind.marker());
                text += line;
                if !line.ends_with('\n') {
                    text += "\n\\ No newline at end of file\n";
                }
            }
        }
        text
    }
}

/// `text` redacted, with as many lines as it had.
fn hide_secrets(path: &str, text: &str, redactor: &Redactor) -> String {
    let mut hidden = text.to_owned();
    // Among the escapes of JSON, a secret is harder to recognise than in its cell.
    if is_notebook_path(path) {
        let cells = notebook::readable_text(text);
        let secrets = find_secrets(&cells).into_iter();
        for secret in secrets.flat_map(|secret| cells[secret.range].lines()) {
            let quoted = serde_json::Value::from(secret.trim()).to_string();
            let escaped = &quoted[1..quoted.len() - 1];
            if !escaped.is_empty() {
                hidden = with_usual_escapes(&hidden, secret.trim()).replace(escaped, PLACEHOLDER);
            }
        }
    }
    redactor.text(&hidden).into_inner()
}

/// `json` with each string that has `secret` escaped as we would. Other programs write `&` or `é`
/// by its number.
fn with_usual_escapes(json: &str, secret: &str) -> String {
    let respell = |found: &Captures| match serde_json::from_str::<String>(&found[0]) {
        Ok(text) if text.contains(secret) => serde_json::Value::from(text).to_string(),
        _ => found[0].to_owned(),
    };
    JSON_STRING.replace_all(json, respell).into_owned()
}

fn file_header(file: &PatchedFile, has_hunks: bool) -> String {
    let mut old_name = quote(&format!("a/{}", file.path));
    let mut new_name = quote(&format!("b/{}", file.path));
    let mut header = format!("diff --git {old_name} {new_name}\n");
    if file.old.is_none() {
        header += "new file mode 100644\n";
        old_name = "/dev/null".into();
    }
    if file.new.is_none() {
        header += "deleted file mode 100644\n";
        new_name = "/dev/null".into();
    }
    if has_hunks {
        // The tab tells `patch` where a name with a space ends.
        let end = if file.path.contains(' ') { "\t" } else { "" };
        header += &format!("--- {old_name}{end}\n+++ {new_name}{end}\n");
    }
    header
}

/// A name as git writes it in a diff.
fn quote(name: &str) -> String {
    let mut quoted = String::new();
    for character in name.chars() {
        if character.is_ascii_control() {
            quoted += &format!("\\{:03o}", u32::from(character));
            continue;
        }
        if matches!(character, '"' | '\\') {
            quoted.push('\\');
        }
        quoted.push(character);
    }
    if quoted == name {
        quoted
    } else {
        format!("\"{quoted}\"")
    }
}
