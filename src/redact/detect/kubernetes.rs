//! Finds the values of a Kubernetes Secret. Every value under `data` or `stringData` is a secret,
//! whatever its key.

use super::literals::trim_quotes;
use super::secret::Secret;
use super::values;

const KIND_LINE: &str = "kind: Secret";
const MIN_VALUE_LENGTH: usize = 6;

pub fn find(text: &str) -> Vec<Secret> {
    let mut secrets = Vec::new();
    if !text.contains(KIND_LINE) {
        return secrets;
    }

    let mut start = 0;
    for document in text.split_inclusive("\n---") {
        if document.lines().any(|line| line.trim_end() == KIND_LINE) {
            find_in_document(text, document, start, &mut secrets);
        }
        start += document.len();
    }
    secrets
}

/// `document` is the part of `text` that begins at `start`.
fn find_in_document(text: &str, document: &str, mut start: usize, secrets: &mut Vec<Secret>) {
    let mut is_in_data = false;
    for line in document.split_inclusive('\n') {
        let is_top_level = !line.starts_with([' ', '#', '\r', '\n']);
        if is_top_level {
            is_in_data = ["data:", "stringData:"].contains(&line.trim_end());
        } else if is_in_data && let Some((key, _)) = line.split_once(": ") {
            let range = trim_quotes(text, start + key.len() + ": ".len()..start + line.len());
            let value = &text[range.clone()];
            let is_comment = key.trim_start().starts_with('#');
            if !is_comment
                && value.len() >= MIN_VALUE_LENGTH
                && !values::is_sample_or_reference(value)
            {
                secrets.push(Secret::credential(range, values::is_plausible(value)));
            }
        }
        start += line.len();
    }
}
