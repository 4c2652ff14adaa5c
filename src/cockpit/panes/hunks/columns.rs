//! The columns of the heatmap.
//!
//! Reviewers of one model family share a column, because three columns would read as three
//! independent opinions.

use crate::model::{Opinion, Vote};
use crate::review::Review;

pub struct VoteColumn<'a> {
    /// The name of its reviewer, or of the model family if there are several.
    pub name: &'a str,
    opinion: Opinion<'a>,
    /// Where its reviewers are in a hunk's votes.
    positions: Vec<usize>,
}

impl<'a> VoteColumn<'a> {
    pub fn all(review: &'a Review) -> Vec<Self> {
        let mut columns: Vec<Self> = Vec::new();
        for (position, panelist) in review.panel.active_panelists().enumerate() {
            let opinion = panelist.opinion();
            match columns.iter_mut().find(|column| column.opinion == opinion) {
                Some(column) => {
                    column.positions.push(position);
                    if let Opinion::Family(family) = opinion {
                        column.name = family.as_str();
                    }
                }
                None => columns.push(Self {
                    name: panelist.name.as_str(),
                    opinion,
                    positions: vec![position],
                }),
            }
        }
        columns
    }

    /// What the column shows for these votes of the whole panel.
    pub fn vote(&self, votes: &[Vote]) -> Option<Vote> {
        let own = self.positions.iter().filter_map(|at| votes.get(*at));
        own.copied().reduce(Vote::combined_with)
    }
}
