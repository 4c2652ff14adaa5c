//! The syntax colours that have come from the highlighter, and which to ask for next.

use std::collections::HashMap;
use std::sync::Arc;

use super::line::CodeLine;
use crate::cockpit::highlight::{Chunk, Request};
use crate::cockpit::view_model::ViewModel;
use crate::syntax::highlight::{Token, Tokens};

const MAX_CACHED_CHUNKS: usize = 600;

#[derive(Default)]
pub struct ColourCache {
    chunks: HashMap<Chunk, ChunkColours>,
    requested: Vec<Chunk>,
}

struct ChunkColours {
    lines: Vec<Tokens>,
    /// False for a guess, which the highlighter will correct.
    is_final: bool,
}

impl ColourCache {
    pub fn insert(&mut self, chunk: Chunk, lines: Vec<Tokens>, is_final: bool) {
        if is_final || !self.chunks.contains_key(&chunk) {
            self.chunks.insert(chunk, ChunkColours { lines, is_final });
        }
    }

    /// The tokens of a line, each with its first byte. It is empty until the colours arrive.
    pub fn tokens(&self, file: usize, code: &CodeLine) -> &[(u32, Token)] {
        let (chunk, line) = chunk_of(file, code);
        let tokens = self
            .chunks
            .get(&chunk)
            .and_then(|colours| colours.lines.get(line));
        tokens.map_or(&[], Vec::as_slice)
    }

    /// Makes it ask again, since another diff has taken its turn.
    pub fn forget_requests(&mut self) {
        self.requested.clear();
    }

    /// A request for those of `wanted` that have no final colours, unless it would repeat the last.
    pub fn request(&mut self, model: &ViewModel, mut wanted: Vec<Chunk>) -> Option<Request> {
        if self.chunks.len() > MAX_CACHED_CHUNKS {
            self.chunks.retain(|chunk, _| wanted.contains(chunk));
            self.requested.clear();
        }

        let is_missing = |chunk: &Chunk| {
            self.chunks
                .get(chunk)
                .is_none_or(|colours| !colours.is_final)
        };
        wanted.retain(is_missing);
        self.requested.retain(is_missing);
        if wanted == self.requested {
            return None;
        }

        let shown = model.shown();
        let with_files = wanted
            .iter()
            .filter_map(|chunk| Some((*chunk, Arc::clone(shown.file_with_key(chunk.file)?))))
            .collect();
        self.requested = wanted;
        Some(Request::Colours(with_files))
    }
}

/// The chunk that holds a line, and the line's position in it. `file` is the highlighter's number.
pub fn chunk_of(file: usize, code: &CodeLine) -> (Chunk, usize) {
    let (side, number) = code.address();
    Chunk::of(file, side, number)
}
