//! Makes what a command has printed fit to keep.

use std::path::PathBuf;
use std::sync::LazyLock;

use regex::Regex;

use crate::model::{find_defect_line, printable};
use crate::proof::paths::replace_folder;
use crate::redact::Redactor;

const KEPT_START_BYTES: usize = 2000;
const KEPT_END_BYTES: usize = 4000;
const KEPT_DEFECT_BYTES: usize = 1000;
/// This much more is redacted than is kept, so that no cut takes a secret out of its context.
const MARGIN_BYTES: usize = 16 << 10;

static TERMINAL_CODES: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\x1b\[[0-9;?]*[A-Za-z]").expect("the pattern is valid"));

/// `output` without colours, and with names in place of this machine's `folders`.
pub fn cleaned(output: &str, folders: &[(PathBuf, &str)]) -> String {
    let mut text = TERMINAL_CODES.replace_all(output, "").into_owned();
    for (folder, name) in folders {
        // A home can be the root, as for a service.
        if folder.parent().is_some() {
            text = replace_folder(&text, folder.components().as_path(), name.as_ref());
        }
    }
    text
}

/// The start, the `DEFECT:` line and the end of `output`, redacted and printable.
pub fn excerpt(output: &str, redactor: &Redactor) -> String {
    let redact = |text: &str| printable(&redactor.text(text)).into_owned();
    let has_middle = output.len() > KEPT_START_BYTES + KEPT_END_BYTES + 2 * MARGIN_BYTES;
    let text = if has_middle {
        let start = redact(start_of(output, KEPT_START_BYTES + MARGIN_BYTES));
        start + "\n" + &redact(end_of(output, KEPT_END_BYTES + MARGIN_BYTES))
    } else {
        redact(output)
    };
    if !has_middle && text.len() <= KEPT_START_BYTES + KEPT_END_BYTES {
        return text.trim_end().to_owned();
    }

    let mut parts = vec![
        start_of(&text, KEPT_START_BYTES).to_owned(),
        end_of(&text, KEPT_END_BYTES).to_owned(),
    ];
    if let Some(start) = find_defect_line(output)
        && parts.iter().all(|part| find_defect_line(part).is_none())
    {
        let text = redact(start_of(&output[start..], KEPT_DEFECT_BYTES + MARGIN_BYTES));
        let line = text.lines().next().unwrap_or_default();
        parts.insert(1, start_of(line, KEPT_DEFECT_BYTES).to_owned());
    }
    parts.join("\n[…]\n").trim_end().to_owned()
}

/// At most `bytes` of the start of `text`, in whole lines if it has several.
fn start_of(text: &str, bytes: usize) -> &str {
    let start = &text[..text.floor_char_boundary(bytes)];
    match start.rfind('\n') {
        Some(end) if start.len() < text.len() && end > bytes / 2 => &start[..end],
        _ => start,
    }
}

fn end_of(text: &str, bytes: usize) -> &str {
    let end = &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..];
    match end.find('\n') {
        Some(start) if end.len() < text.len() && start < bytes / 2 => &end[start + 1..],
        _ => end,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_output_keeps_its_start_its_defect_line_and_its_end() {
        let filler = "filler\n".repeat(20_000);
        let output = format!("first\x07\n{filler}DEFECT: zebra-quilt\n{filler}last\n");
        let kept = excerpt(&output, &Redactor::new(&[], ["zebra-quilt".to_owned()]));
        assert!(kept.starts_with("first^G\n") && kept.ends_with("\nlast"));
        assert!(kept.contains("\nDEFECT: [REDACTED]\n") && kept.len() < 8000);
    }
}
