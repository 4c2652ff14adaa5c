//! Finds what people have said about the same files in the reviews of other pull requests. It tells
//! reviewers what this team cares about.

use std::cmp::Reverse;
use std::collections::HashSet;

use crate::forge::api::PastComment;
use crate::forge::marker::Marker;
use crate::forge::{Forges, Result};
use crate::model::{ChangeInfo, Project};

/// The minimum length of a useful comment. This filters out replies like "done" and "thanks".
const MIN_WORDS: usize = 4;

impl Forges {
    /// The path and the text of each comment on `paths`, newest first. For a local change the forge
    /// is asked only if the user has a token for it.
    pub fn past_comments(
        &self,
        info: &ChangeInfo,
        paths: &HashSet<String>,
    ) -> Result<Vec<(String, String)>> {
        let pull = info.pull.as_ref().map(|pull| &pull.summary.id);
        let project = match pull {
            Some(id) => Some(id.project.clone()),
            None => self.project_of_local_change(info),
        };
        let Some(project) = project else {
            return Ok(Vec::new());
        };
        let connection = self.connect(&project)?;
        if pull.is_none() && !connection.has_token() {
            return Ok(Vec::new());
        }

        let mut comments = connection
            .forge
            .recent_comments(&project, pull.map(|id| id.number))?;
        comments.retain(|comment| {
            paths.contains(&comment.path)
                && self.is_by_person(comment)
                && comment.text.split_whitespace().count() >= MIN_WORDS
        });
        comments.sort_by_key(|comment| Reverse((comment.created_at, comment.id)));
        Ok(comments
            .into_iter()
            .map(|comment| (comment.path, comment.text))
            .collect())
    }

    /// Returns the forge project of a local change. None unless its clone has a remote on a forge.
    fn project_of_local_change(&self, info: &ChangeInfo) -> Option<Project> {
        let (Some(root), Some(_)) = (&info.root, &info.base) else {
            return None;
        };
        self.projects_of_clone(root).ok()?.into_iter().next()
    }

    fn is_by_person(&self, comment: &PastComment) -> bool {
        !self.is_bot(&comment.author) && Marker::parse(&comment.text).is_none()
    }
}
