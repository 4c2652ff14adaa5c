//! The left pane's rows: folders, files and hunks, as a flat list in the order of the diff.

use std::collections::HashSet;
use std::ops::Range;

use crate::cockpit::panes::diff::Block;
use crate::cockpit::view_model::ViewModel;

/// Deeper folders get no rows of their own, which bounds the recursion.
const MAX_DEPTH: usize = 32;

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
    folded_paths: HashSet<String>,
}

impl Tree {
    pub fn rebuild(&mut self, model: &ViewModel) {
        self.rows.clear();
        self.add_files(model, 0..model.review.index.files().len(), 0, 0);
        self.selected = self.selected.min(self.rows.len().saturating_sub(1));
    }

    /// Adds `files`, whose paths share their first `prefix_len` bytes.
    fn add_files(
        &mut self,
        model: &ViewModel,
        mut files: Range<usize>,
        prefix_len: usize,
        depth: usize,
    ) {
        let all = model.review.index.files();
        while let Some(first) = files.next() {
            let path = &all[first].path;
            let mut name_end = match path[prefix_len..].find('/') {
                Some(slash) if depth < MAX_DEPTH => prefix_len + slash + 1,
                _ => {
                    self.add_file(model, first, depth);
                    continue;
                }
            };

            let folder = &path[..name_end];
            let count = all[first..files.end]
                .iter()
                .take_while(|file| file.path.starts_with(folder))
                .count();
            let inside = first..first + count;
            files.start = inside.end;

            // A subfolder that holds all of these files joins this row.
            while let Some(slash) = path[name_end..].find('/') {
                let subfolder = &path[..=name_end + slash];
                if !all[inside.clone()]
                    .iter()
                    .all(|file| file.path.starts_with(subfolder))
                {
                    break;
                }
                name_end = subfolder.len();
            }

            let is_folded = self.folded_paths.contains(&path[..name_end]);
            let node = Node::Folder {
                files: inside.clone(),
                name: prefix_len..name_end,
            };
            self.rows.push(TreeRow {
                node,
                depth,
                is_folded,
            });
            if !is_folded {
                self.add_files(model, inside, name_end, depth + 1);
            }
        }
    }

    fn add_file(&mut self, model: &ViewModel, file: usize, depth: usize) {
        let review = &model.review;
        let is_folded = self.folded_paths.contains(&review.index.files()[file].path);
        self.rows.push(TreeRow {
            node: Node::File(file),
            depth,
            is_folded,
        });
        if is_folded {
            return;
        }
        for hunk in review.index.of_file(file) {
            if review.is_reviewable(hunk) {
                self.rows.push(TreeRow {
                    node: Node::Hunk(hunk),
                    depth: depth + 1,
                    is_folded: false,
                });
            }
        }
    }

    /// Selects the deepest row that holds a block of the diff.
    pub fn follow(&mut self, model: &ViewModel, block: Block) {
        let Some(file) = block.file(model) else {
            return;
        };
        let sort_key = |row: &TreeRow| match &row.node {
            Node::Folder { files, .. } => (files.start, None),
            Node::File(file) => (*file, None),
            Node::Hunk(hunk) => (model.review.index.file_number(*hunk), Some(*hunk)),
        };
        let next = self
            .rows
            .partition_point(|row| sort_key(row) <= (file, block.hunk()));
        self.selected = next.saturating_sub(1);
    }

    pub fn toggle_fold(&mut self, model: &ViewModel) {
        if let Some(row) = self.rows.get(self.selected) {
            self.set_folded(model, !row.is_folded);
        }
    }

    /// Folds or unfolds the selected row. Folding a row that cannot fold selects its parent.
    pub fn set_folded(&mut self, model: &ViewModel, fold: bool) {
        let Some(row) = self.rows.get(self.selected) else {
            return;
        };
        let all = model.review.index.files();
        let path = match &row.node {
            Node::Folder { files, name } => Some(&all[files.start].path[..name.end]),
            Node::File(file) => Some(all[*file].path.as_str()),
            Node::Hunk(_) => None,
        };

        match path {
            Some(path) if !fold => {
                self.folded_paths.remove(path);
            }
            Some(path) if !row.is_folded => {
                self.folded_paths.insert(path.to_owned());
            }
            _ if fold => {
                let parent = self.rows[..self.selected]
                    .iter()
                    .rposition(|above| above.depth < row.depth);
                self.selected = parent.unwrap_or(self.selected);
            }
            _ => {}
        }
        self.rebuild(model);
    }
}
