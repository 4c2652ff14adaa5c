//! The left pane's rows: folders, files and hunks.

use std::collections::HashSet;
use std::ops::Range;

use super::diff::Block;
use super::model::Model;

#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    /// Its files, and the bytes of their paths that name it. Folders with one child share a row.
    Folder {
        files: Range<usize>,
        name: Range<usize>,
    },
    File(usize),
    Hunk(usize),
}

pub struct TreeRow {
    pub node: Node,
    pub depth: usize,
    pub is_folded: bool,
}

#[derive(Default)]
pub struct Tree {
    pub rows: Vec<TreeRow>,
    pub selected: usize,
    pub top: usize,
    /// By path.
    folded: HashSet<String>,
}

impl Tree {
    pub fn rebuild(&mut self, model: &Model) {
        self.rows.clear();
        self.add(model, 0..model.review.index.files().len(), 0, 0);
        self.selected = self.selected.min(self.rows.len().saturating_sub(1));
    }

    /// Adds `files`, whose paths share their first `known` bytes.
    fn add(&mut self, model: &Model, mut files: Range<usize>, known: usize, depth: usize) {
        const DEEPEST: usize = 32;
        let all = model.review.index.files();
        while let Some(first) = files.next() {
            let path = &all[first].path;
            let Some(slash) = path[known..].find('/').filter(|_| depth < DEEPEST) else {
                let is_folded = self.folded.contains(path);
                self.rows.push(TreeRow {
                    node: Node::File(first),
                    depth,
                    is_folded,
                });
                let hunks = model
                    .review
                    .index
                    .of_file(first)
                    .filter(|hunk| !is_folded && model.review.is_reviewable(*hunk));
                self.rows.extend(hunks.map(|hunk| TreeRow {
                    node: Node::Hunk(hunk),
                    depth: depth + 1,
                    is_folded: false,
                }));
                continue;
            };
            let inside = first
                ..first
                    + all[first..files.end]
                        .iter()
                        .take_while(|file| file.path.starts_with(&path[..=known + slash]))
                        .count();
            let mut end = known + slash + 1;
            while let Some(next) = path[end..].find('/').filter(|next| {
                all[inside.clone()]
                    .iter()
                    .all(|file| file.path.starts_with(&path[..=end + next]))
            }) {
                end += next + 1;
            }
            let is_folded = self.folded.contains(&path[..end]);
            self.rows.push(TreeRow {
                node: Node::Folder {
                    files: inside.clone(),
                    name: known..end,
                },
                depth,
                is_folded,
            });
            files.start = inside.end;
            if !is_folded {
                self.add(model, inside, end, depth + 1);
            }
        }
    }

    /// Selects the deepest row that holds a block of the diff.
    pub fn follow(&mut self, model: &Model, block: Block) {
        let (index, Some(file)) = (&model.review.index, block.file(model)) else {
            return;
        };
        let order = |row: &TreeRow| match &row.node {
            Node::Folder { files, .. } => (files.start, None),
            Node::File(file) => (*file, None),
            Node::Hunk(hunk) => (index.file_number(*hunk), Some(*hunk)),
        };
        let wanted = (
            file,
            if let Block::Hunk(hunk) = block {
                Some(hunk)
            } else {
                None
            },
        );
        self.selected = self
            .rows
            .partition_point(|row| order(row) <= wanted)
            .saturating_sub(1);
    }

    /// Folds the selected row, unfolds it, or with `None` does whichever changes it. Folding what
    /// cannot fold climbs.
    pub fn fold(&mut self, model: &Model, folded: Option<bool>) {
        let Some(row) = self.rows.get(self.selected) else {
            return;
        };
        let files = model.review.index.files();
        let path = match &row.node {
            Node::Folder {
                files: inside,
                name,
            } => Some(&files[inside.start].path[..name.end]),
            Node::File(file) => Some(files[*file].path.as_str()),
            Node::Hunk(_) => None,
        };
        match (path, folded.unwrap_or(!row.is_folded)) {
            (Some(path), true) if !row.is_folded => self.folded.extend([path.to_owned()]),
            (Some(path), false) => self.folded.retain(|own| own != path),
            (_, true) => {
                self.selected = self.rows[..self.selected]
                    .iter()
                    .rposition(|above| above.depth < row.depth)
                    .unwrap_or(self.selected)
            }
            (None, false) => {}
        }
        self.rebuild(model);
    }
}

/// The first row to show of a list, so that `selected` is in view and the list moves as little as
/// it can.
pub fn scrolled(top: usize, selected: usize, height: usize, length: usize) -> usize {
    let margin = (height.saturating_sub(1) / 2).min(2);
    top.max((selected + margin + 1).saturating_sub(height))
        .min(selected.saturating_sub(margin))
        .min(length.saturating_sub(height))
}
