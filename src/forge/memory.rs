//! What people have said of the same files in the reviews of other pull requests.

use std::collections::HashSet;

use super::markup::Marker;
use super::{Forges, Result, is_same_account};
use crate::model::{ChangeInfo, Post};

/// "Done" and "thanks" teach nothing.
const FEWEST_WORDS: usize = 4;

impl Forges {
    /// Each with its path, newest first. For local work the forge is asked only if the user has a
    /// token for it.
    pub fn past_comments(
        &self,
        info: &ChangeInfo,
        paths: &HashSet<String>,
    ) -> Result<Vec<(String, String)>> {
        let pull = info.pull.as_ref().map(|pull| &pull.heading.id);
        let of_clone = || {
            self.projects_here(info.root.as_deref().filter(|_| info.base.is_some())?)
                .ok()?
                .into_iter()
                .next()
        };
        let Some(project) = pull.map(|id| id.project.clone()).or_else(of_clone) else {
            return Ok(Vec::new());
        };
        let connection = self.connect(&project)?;
        if pull.is_none() && connection.host.token.is_none() {
            return Ok(Vec::new());
        }
        let is_a_person_s = |post: &Post| {
            !post.author.is_bot
                && !self
                    .bots
                    .iter()
                    .any(|name| is_same_account(name, &post.author.name))
                && Marker::of(&post.text).is_none()
        };
        let mut comments = connection
            .forge
            .recent_comments(&project, pull.map(|id| id.number))?;
        comments.retain(|(path, post)| {
            paths.contains(path)
                && is_a_person_s(post)
                && post.text.split_whitespace().count() >= FEWEST_WORDS
        });
        comments.sort_by_key(|(_, post)| std::cmp::Reverse((post.at, post.id)));
        Ok(comments
            .into_iter()
            .map(|(path, post)| (path, post.text))
            .collect())
    }
}
