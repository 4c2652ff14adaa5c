//! The syntax colours that have come from the worker, and which to ask for next.

use std::collections::HashMap;
use std::sync::Arc;

use crate::cockpit::diff::{Code, DiffPane, Position};
use crate::cockpit::highlight::{Chunk, Request};
use crate::cockpit::model::Model;
use crate::syntax::highlight::{Token, Tokens};

const KEPT_CHUNKS: usize = 600;

#[derive(Default)]
pub struct Colours {
    /// Each with whether it is final.
    chunks: HashMap<Chunk, (Vec<Tokens>, bool)>,
    asked: Vec<Chunk>,
}

impl Colours {
    pub fn take(&mut self, chunk: Chunk, lines: Vec<Tokens>, is_final: bool) {
        if is_final || !self.chunks.contains_key(&chunk) {
            self.chunks.insert(chunk, (lines, is_final));
        }
    }

    pub fn of(&self, file: usize, code: &Code) -> &[(u32, Token)] {
        let (chunk, line) = chunk_of(file, code);
        self.chunks
            .get(&chunk)
            .and_then(|(lines, _)| lines.get(line))
            .map_or(&[], Vec::as_slice)
    }

    /// Asks for what is on screen, and then for a page either way, unless that has been asked for
    /// already.
    pub fn request(&mut self, model: &Model, diff: &mut DiffPane) -> Option<Request> {
        let mut rows: Vec<Position> = diff.visible.iter().map(|row| row.at).collect();
        let (first, last, page) = (*rows.first()?, *rows.last()?, diff.height);
        rows.extend(diff.walk(model, last, true).take(page));
        rows.extend(diff.walk(model, first, false).take(page));
        let mut near = Vec::new();
        for at in rows {
            let (layout, Some(file)) = (
                diff.layout(model, at.block),
                diff.outline.blocks()[at.block].file(model),
            ) else {
                continue;
            };
            for (chunk, _) in layout.codes(at.row).map(|code| chunk_of(file, code)) {
                near.extend((!near.contains(&chunk)).then_some(chunk));
            }
        }
        if self.chunks.len() > KEPT_CHUNKS {
            self.chunks.retain(|chunk, _| near.contains(chunk));
            self.asked.clear();
        }
        near.retain(|chunk| {
            !self
                .chunks
                .get(chunk)
                .is_some_and(|(_, is_final)| *is_final)
        });
        self.asked.retain(|chunk| {
            !self
                .chunks
                .get(chunk)
                .is_some_and(|(_, is_final)| *is_final)
        });
        if near == self.asked {
            return None;
        }
        self.asked.clone_from(&near);
        Some(Request::Colours(
            near.into_iter()
                .map(|chunk| (chunk, Arc::clone(&model.review.index.files()[chunk.file])))
                .collect(),
        ))
    }
}

fn chunk_of(file: usize, code: &Code) -> (Chunk, usize) {
    let (side, number) = code.address();
    Chunk::of(file, side, number)
}
