//! Redacts a whole change: its hunks, its paths, and what commits and pull requests say about it.

use std::sync::Arc;

use super::Redacted;
use super::addresses::without_addresses;
use super::redactor::{RandomStrings, Redactor};
use crate::model::{Change, ChangeInfo, FileDiff, Head};

impl Redactor {
    /// Redacts a change by its hunks alone.
    #[cfg(test)]
    pub fn change(&self, change: &Change) -> serde_json::Result<Redacted<Change>> {
        self.change_in_context(change, |_| None)
    }

    /// Redacts a change. `old_text` gives a file as it was before the change, since the lines
    /// around a hunk may show that a value in it is a secret.
    pub fn change_in_context(
        &self,
        change: &Change,
        old_text: impl Fn(&FileDiff) -> Option<String>,
    ) -> serde_json::Result<Redacted<Change>> {
        let mut info = change.info.clone();
        let mut files = Vec::with_capacity(change.files.len());
        let mut hidden_lines = 0;
        for file in &change.files {
            let is_reviewed = change.info.skip_reason(file).is_none();
            let old_text = if is_reviewed && file.has_line_changes() {
                old_text(file)
            } else {
                None
            };

            let (mut redacted, random_strings) = self.hide_in_hunks(file, old_text.as_deref());
            redacted.path = self.hide_in_path(&file.path);
            redacted.old_path = file.old_path.as_ref().map(|path| self.hide_in_path(path));
            hidden_lines += redacted.redacted_lines.len();
            if is_reviewed {
                info.random_strings.extend(random_strings);
            }

            if redacted == **file {
                files.push(Arc::clone(file));
            } else {
                files.push(Arc::new(redacted));
            }
        }
        tracing::debug!(files = files.len(), hidden_lines, "redacted the change");

        let info = self.info(&info)?.into_inner();
        Ok(Redacted(Change { info, files }))
    }

    /// Replaces the names of the revision and of a patch's series with keyed hashes. They are plain
    /// hashes of the text before redaction, so this is needed once redaction has hidden something.
    pub fn with_keyed_names(&self, change: Redacted<Change>) -> Redacted<Change> {
        let mut change = change.into_inner();
        change.info.revision = self.digest(&change.info.revision);
        if change.info.head == Head::Patch && change.info.series.starts_with("patch ") {
            change.info.series = format!("patch {}", self.digest(&change.info.series));
        }
        Redacted(change)
    }

    /// Hides the secrets in `info`, and the e-mail addresses in its titles and descriptions.
    pub fn info(&self, info: &ChangeInfo) -> serde_json::Result<Redacted<ChangeInfo>> {
        let mut info = self.value(info.clone())?.into_inner();

        let mut prose = vec![&mut info.title, &mut info.scope];
        if let Some(pull) = &mut info.pull {
            prose.extend([&mut pull.summary.title, &mut pull.description]);
            for issue in &mut pull.issues {
                prose.extend([&mut issue.title, &mut issue.description]);
            }
        }
        for text in prose {
            *text = without_addresses(text);
        }
        Ok(Redacted(info))
    }

    fn hide_in_path(&self, path: &str) -> String {
        self.hide(path, RandomStrings::Keep).into_owned()
    }
}
