//! The left pane's rows: chapters, folders, files and hunks, as a flat list in reading order.

use std::collections::HashMap;
use std::ops::Range;

use crate::change::Chapter;
use crate::cockpit::panes::diff::Block;
use crate::cockpit::view_model::{HeatLevel, ProofState, ViewModel};
use crate::model::{FileDiff, Heat, Vote};

/// Deeper folders get no rows of their own, which bounds the recursion.
const MAX_DEPTH: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    Chapter(Chapter),
    /// The bytes of the row's file's path that name the folder. A folder with a single subfolder
    /// shares a row with it.
    Folder(Range<usize>),
    File,
    Hunk(usize),
}

pub struct TreeRow {
    pub node: Node,
    /// The number of its file, or of the first file in it.
    pub file: usize,
    pub depth: usize,
    pub is_folded: bool,
    /// For a folded row, the worst state inside it.
    pub heat: HeatLevel,
    /// For a folded row, the most telling proof inside it.
    pub proof: Option<ProofState>,
    /// For a folded file, each reviewer's most telling vote on its hunks.
    pub votes: Vec<Vote>,
}

impl TreeRow {
    fn new(node: Node, file: usize, depth: usize) -> Self {
        Self {
            node,
            file,
            depth,
            is_folded: false,
            heat: HeatLevel::NotSent,
            proof: None,
            votes: Vec::new(),
        }
    }
}

#[derive(Default)]
pub struct Tree {
    pub rows: Vec<TreeRow>,
    pub selected: usize,
    /// The paths that the user has folded or unfolded. Otherwise only a clear file is folded.
    folds: HashMap<String, bool>,
}

/// The file at a position of the reading order.
fn file_at(model: &ViewModel, position: usize) -> &FileDiff {
    &model.shown().index.files()[model.shown().order.files()[position]]
}

impl Tree {
    pub fn rebuild(&mut self, model: &ViewModel) {
        self.rows.clear();
        let files = model.shown().order.files();
        if model.shown().order.is_by_path() || model.shown().totals.chapters.len() < 2 {
            self.add_files(model, 0..files.len(), 0, 0);
        } else {
            for (chapter, totals) in &model.shown().totals.chapters {
                let first = files[totals.positions.start];
                self.rows
                    .push(TreeRow::new(Node::Chapter(*chapter), first, 0));
                self.add_files(model, totals.positions.clone(), 0, 0);
            }
        }
        self.selected = self.selected.min(self.rows.len().saturating_sub(1));
    }

    /// Adds the files at `positions`, whose paths share their first `prefix_len` bytes.
    fn add_files(
        &mut self,
        model: &ViewModel,
        mut positions: Range<usize>,
        prefix_len: usize,
        depth: usize,
    ) {
        while let Some(first) = positions.next() {
            let path = &file_at(model, first).path;
            let mut name_end = match path[prefix_len..].find('/') {
                Some(slash) if depth < MAX_DEPTH => prefix_len + slash + 1,
                _ => {
                    self.add_file(model, first, depth);
                    continue;
                }
            };

            let is_in =
                |position: usize, folder: &str| file_at(model, position).path.starts_with(folder);
            let count = (first..positions.end)
                .take_while(|position| is_in(*position, &path[..name_end]))
                .count();
            let inside = first..first + count;
            positions.start = inside.end;

            // A subfolder that holds all of these files joins this row.
            while let Some(slash) = path[name_end..].find('/') {
                let subfolder = &path[..=name_end + slash];
                if !inside.clone().all(|position| is_in(position, subfolder)) {
                    break;
                }
                name_end = subfolder.len();
            }

            let node = Node::Folder(prefix_len..name_end);
            let mut row = TreeRow::new(node, model.shown().order.files()[first], depth);
            if self.folds.get(&path[..name_end]) == Some(&true) {
                row.is_folded = true;
                row.proof = model.shown().totals.strongest_proof(inside.clone());
                row.heat = model.shown().totals.worst_heat(inside);
                self.rows.push(row);
            } else {
                self.rows.push(row);
                self.add_files(model, inside, name_end, depth + 1);
            }
        }
    }

    fn add_file(&mut self, model: &ViewModel, position: usize, depth: usize) {
        let shown = model.shown();
        let file = model.shown().order.files()[position];
        let hunks = shown.index.of_file(file);
        let heat = model.shown().totals.worst_heat(position..position + 1);
        let is_clear = heat == HeatLevel::Clear
            && hunks
                .clone()
                .all(|hunk| shown.heat(hunk).is_some() && shown.findings_shown_in(hunk).is_empty());

        let mut row = TreeRow::new(Node::File, file, depth);
        let chosen = self.folds.get(&file_at(model, position).path);
        if chosen.copied().unwrap_or(is_clear) {
            row.is_folded = true;
            row.heat = heat;
            row.proof = shown.totals.strongest_proof(position..position + 1);
            row.votes = combined_votes(model, hunks);
            self.rows.push(row);
            return;
        }

        self.rows.push(row);
        for hunk in hunks {
            if shown.is_reviewable(hunk) {
                self.rows
                    .push(TreeRow::new(Node::Hunk(hunk), file, depth + 1));
            }
        }
    }

    /// Selects the deepest row that holds a block of the diff.
    pub fn follow(&mut self, model: &ViewModel, block: Block) {
        let Some(file) = block.file(model) else {
            return;
        };
        let sort_key = |row: &TreeRow| {
            let hunk = match row.node {
                Node::Hunk(hunk) => Some(hunk),
                _ => None,
            };
            (model.shown().order.position(row.file), hunk)
        };
        let wanted = (model.shown().order.position(file), block.hunk());
        let next = self.rows.partition_point(|row| sort_key(row) <= wanted);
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
        let file_path = &model.shown().index.files()[row.file].path;
        let path = match &row.node {
            Node::Folder(name) => Some(&file_path[..name.end]),
            Node::File => Some(file_path.as_str()),
            Node::Chapter(_) | Node::Hunk(_) => None,
        };

        match path {
            Some(path) if fold != row.is_folded => {
                self.folds.insert(path.to_owned(), fold);
            }
            _ if fold => {
                let above = &self.rows[..self.selected];
                let parent = above.iter().rposition(|other| other.depth < row.depth);
                self.selected = parent.unwrap_or(self.selected);
            }
            _ => {}
        }

        // Other files may have become clear meanwhile, so the row is found again by what it shows.
        let selected = &self.rows[self.selected];
        let kept = (selected.node.clone(), selected.file);
        self.rebuild(model);
        let found = self
            .rows
            .iter()
            .position(|row| row.node == kept.0 && row.file == kept.1);
        self.selected = found.unwrap_or(self.selected);
    }
}

/// Each reviewer's most telling vote on `hunks`. A hunk that it never read outweighs those that it
/// cleared, so that folding a file hides no hole.
fn combined_votes(model: &ViewModel, hunks: Range<usize>) -> Vec<Vote> {
    let mut combined = Vec::new();
    let shown = model.shown();
    for hunk in hunks.filter(|hunk| shown.is_reviewable(*hunk)) {
        // No reviewer has voted on lines that the change does not have.
        let Some(Heat { votes, .. }) = shown.heat(hunk) else {
            return Vec::new();
        };
        combined.resize(votes.len(), Vote::Abstained);
        for (so_far, vote) in combined.iter_mut().zip(votes) {
            *so_far = so_far.combined_with(*vote);
        }
    }
    combined
}
