//! The worker that reads whole files and colours them, so that neither ever holds up a key.
//!
//! Colours are right only if a file is parsed from its top. The worker keeps a checkpoint for each
//! chunk of lines. A chunk far past the last one is first coloured by itself, as a guess, and again
//! once the parse has come that far.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use super::hunk_names;
use crate::engine::{ChangedFileReader, FileText};
use crate::model::{ChangeInfo, FileDiff, FileStatus, Side};
use crate::syntax::highlight::{Grammars, Parse, Token, Tokens};

const CHUNK_LINES: u32 = 64;
/// Parsing this many chunks takes about as long as a frame or two.
const NEAR_CHUNKS: usize = 3;
const MAX_CACHED_FILES: usize = 24;
/// The files of the viewer are numbered from here, far above those of any change.
const FIRST_VIEWED_FILE: usize = usize::MAX / 2;

/// A run of lines of one version of one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Chunk {
    pub file: usize,
    pub side: Side,
    index: u32,
}

impl Chunk {
    /// The chunk that holds a line, and the line's position in it.
    pub fn of(file: usize, side: Side, line: u32) -> (Self, usize) {
        let line = line.saturating_sub(1);
        (
            Self {
                file,
                side,
                index: line / CHUNK_LINES,
            },
            (line % CHUNK_LINES) as usize,
        )
    }

    /// Whether the chunk belongs to a file of the viewer, and not to one of the diff.
    pub fn is_viewed(self) -> bool {
        self.file >= FIRST_VIEWED_FILE
    }

    fn lines(self) -> std::ops::Range<u32> {
        self.index * CHUNK_LINES + 1..(self.index + 1) * CHUNK_LINES + 1
    }
}

/// A file that the viewer shows. It need not be part of the change, so it brings its own text.
#[derive(Debug, PartialEq)]
pub struct ViewedFile {
    number: usize,
    pub path: String,
    pub text: FileText,
}

impl ViewedFile {
    /// No two files may have the same `id`.
    pub fn new(id: usize, path: String, text: FileText) -> Self {
        Self {
            number: FIRST_VIEWED_FILE + id,
            path,
            text,
        }
    }

    /// The chunk that holds a line, and the line's position in it.
    pub fn chunk_of(&self, line: u32) -> (Chunk, usize) {
        Chunk::of(self.number, Side::New, line)
    }
}

#[derive(Debug, PartialEq)]
pub enum Request {
    /// Asks for colours for the viewer, and replaces the last such request.
    ViewedColours(Arc<ViewedFile>, Vec<Chunk>),
    /// Replaces the last such request. The most urgent chunk comes first.
    Colours(Vec<(Chunk, Arc<FileDiff>)>),
    /// Asks for the whole new version of a file.
    Text(usize, Arc<FileDiff>),
    /// Asks for the names of a file's hunks.
    HunkNames(usize, Arc<FileDiff>),
    /// Gives the old versions of the files that have no blob to read them from.
    OldTexts(Vec<(usize, Arc<FileText>)>),
}

#[derive(Debug)]
pub enum Reply {
    Colours {
        chunk: Chunk,
        lines: Vec<Tokens>,
        is_final: bool,
    },
    Text(usize, Option<Arc<FileText>>),
    HunkNames(usize, Vec<String>),
}

/// The worker ends when the sender is dropped.
pub fn spawn(info: ChangeInfo, reply: impl Fn(Reply) + Send + 'static) -> Sender<Request> {
    let (sender, requests) = channel();
    std::thread::spawn(move || {
        // The grammars load only at the first request, so they do not slow down the first screen.
        if let Ok(first) = requests.recv() {
            let mut worker = Worker {
                grammars: Grammars::load(),
                texts: ChangedFileReader::open(&info),
                old_texts: HashMap::new(),
                sources: VecDeque::new(),
                viewed: None,
            };
            worker.serve(first, &requests, &reply);
        }
    });
    sender
}

struct Worker {
    grammars: Grammars,
    texts: ChangedFileReader,
    old_texts: HashMap<usize, Arc<FileText>>,
    /// The most recently used comes first.
    sources: VecDeque<Source>,
    viewed: Option<Arc<ViewedFile>>,
}

/// One version of one file.
struct Source {
    key: (usize, Side),
    text: Option<FileText>,
    /// The parse at the start of each chunk so far. Empty for a language that is not known.
    checkpoints: Vec<Parse>,
    guessed: Vec<Chunk>,
}

/// What one step of work towards a chunk has produced.
enum Progress {
    /// The parse has moved on, but has not reached the chunk.
    NotYet,
    Guess(Vec<Tokens>),
    Final(Vec<Tokens>),
}

impl Worker {
    /// Works in small steps, and looks for a newer request between them.
    fn serve(&mut self, first: Request, requests: &Receiver<Request>, reply: &dyn Fn(Reply)) {
        let mut next = Some(first);
        let mut wanted: VecDeque<(Chunk, Arc<FileDiff>)> = VecDeque::new();
        loop {
            match next {
                Some(Request::Text(file, diff)) => {
                    let text = self.read(file, &diff, Side::New);
                    reply(Reply::Text(file, text.map(Arc::new)));
                }
                Some(Request::HunkNames(file, diff)) => {
                    if let Some(text) = self.read(file, &diff, Side::New) {
                        reply(Reply::HunkNames(file, hunk_names::of_file(&diff, &text)));
                    }
                }
                Some(Request::OldTexts(texts)) => self.old_texts.extend(texts),
                Some(Request::Colours(chunks)) => {
                    wanted.retain(|(chunk, _)| chunk.is_viewed());
                    wanted.extend(chunks);
                }
                Some(Request::ViewedColours(file, chunks)) => {
                    let path = file.path.clone();
                    let diff = Arc::new(FileDiff::without_hunks(path, FileStatus::Modified, None));
                    wanted.retain(|(chunk, _)| !chunk.is_viewed());
                    for chunk in chunks.into_iter().rev() {
                        wanted.push_front((chunk, Arc::clone(&diff)));
                    }
                    self.viewed = Some(file);
                }
                None => {
                    // With nothing left to do, no request means that the sender has been dropped.
                    let Some((chunk, diff)) = wanted.pop_front() else {
                        return;
                    };
                    match self.step(chunk, &diff) {
                        Progress::Final(lines) => reply(Reply::Colours {
                            chunk,
                            lines,
                            is_final: true,
                        }),
                        Progress::Guess(lines) => {
                            reply(Reply::Colours {
                                chunk,
                                lines,
                                is_final: false,
                            });
                            wanted.push_back((chunk, diff));
                        }
                        Progress::NotYet => wanted.push_back((chunk, diff)),
                    }
                }
            }
            next = if wanted.is_empty() {
                requests.recv().ok()
            } else {
                requests.try_recv().ok()
            };
        }
    }

    fn read(&self, file: usize, diff: &FileDiff, side: Side) -> Option<FileText> {
        let old = self.old_texts.get(&file).map(Arc::as_ref);
        self.texts.read_with(old, diff, side)
    }

    /// Parses at most one chunk on the way to `chunk`.
    fn step(&mut self, chunk: Chunk, diff: &FileDiff) -> Progress {
        let mut source = self.take_source(chunk, diff);
        let progress = source.step(&self.grammars, chunk, diff);
        self.sources.truncate(MAX_CACHED_FILES);
        self.sources.push_front(source);
        progress
    }

    /// Takes the chunk's file out of the cache, or else reads it.
    fn take_source(&mut self, chunk: Chunk, diff: &FileDiff) -> Source {
        let key = (chunk.file, chunk.side);
        if let Some(index) = self.sources.iter().position(|source| source.key == key)
            && let Some(source) = self.sources.remove(index)
        {
            return source;
        }

        let text = match &self.viewed {
            Some(viewed) if chunk.is_viewed() => Some(viewed.text.clone()),
            _ => self.read(chunk.file, diff, chunk.side),
        };
        let first_line = text.as_ref().and_then(|text| text.line(1));
        let start = self
            .grammars
            .start(&diff.path, first_line.unwrap_or_default());
        Source {
            key,
            text,
            checkpoints: start.into_iter().collect(),
            guessed: Vec::new(),
        }
    }
}

impl Source {
    fn step(&mut self, grammars: &Grammars, chunk: Chunk, diff: &FileDiff) -> Progress {
        if !diff.cells(chunk.side).is_empty() {
            return Progress::Final(colour_cells(grammars, self.text.as_ref(), chunk, diff));
        }
        let Some(top) = self.checkpoints.first() else {
            return Progress::Final(Vec::new());
        };
        let Some(text) = &self.text else {
            return Progress::Final(colour_from_hunks(grammars, top, chunk, diff));
        };
        let colour = |parse: &mut Parse, chunk: Chunk| {
            let lines = chunk.lines().map_while(|number| text.line(number));
            lines.map(|line| grammars.next_line(parse, line)).collect()
        };

        let target = chunk.index as usize;
        let is_far = target >= self.checkpoints.len() + NEAR_CHUNKS;
        if is_far && !self.guessed.contains(&chunk) {
            self.guessed.push(chunk);
            return Progress::Guess(colour(&mut top.clone(), chunk));
        }

        let last = self.checkpoints.len() - 1;
        let index = target.min(last);
        let mut parse = self.checkpoints[index].clone();
        let lines = colour(
            &mut parse,
            Chunk {
                index: index as u32,
                ..chunk
            },
        );
        if index == last {
            self.checkpoints.push(parse);
        }
        if index == target {
            Progress::Final(lines)
        } else {
            Progress::NotYet
        }
    }
}

/// Colours each cell of a notebook from its own top, in its own language.
fn colour_cells(
    grammars: &Grammars,
    text: Option<&FileText>,
    chunk: Chunk,
    diff: &FileDiff,
) -> Vec<Tokens> {
    let wanted = chunk.lines();
    let line_at = |number: u32| match text {
        Some(text) => text.line(number),
        None => {
            let mut hunks = diff.text_hunks();
            let hunk = hunks.find(|hunk| hunk.range(chunk.side).contains(&number))?;
            let mut lines = hunk.lines();
            Some(
                lines
                    .find(|line| line.number(chunk.side) == Some(number))?
                    .text,
            )
        }
    };
    let earliest = wanted
        .start
        .saturating_sub(NEAR_CHUNKS as u32 * CHUNK_LINES);
    let mut colours = vec![Tokens::new(); CHUNK_LINES as usize];
    for cell in diff.cells(chunk.side) {
        if cell.lines.end <= wanted.start || wanted.end <= cell.lines.start {
            continue;
        }
        let mut parse = grammars.start_language(&cell.language);
        for number in cell.lines.start.max(earliest)..cell.lines.end.min(wanted.end) {
            let tokens = match (&mut parse, line_at(number)) {
                _ if number == cell.lines.start => vec![(0, Token::Comment)],
                (Some(parse), Some(line)) => grammars.next_line(parse, line),
                _ => Tokens::new(),
            };
            if wanted.contains(&number) {
                colours[(number - wanted.start) as usize] = tokens;
            }
        }
    }
    colours
}

/// Where only the hunks are known, as in a patch, each run of lines is parsed as if it were the top
/// of the file.
fn colour_from_hunks(
    grammars: &Grammars,
    top: &Parse,
    chunk: Chunk,
    diff: &FileDiff,
) -> Vec<Tokens> {
    let wanted = chunk.lines();
    let is_near = |lines: std::ops::Range<u32>| {
        lines.start < wanted.end && wanted.start < lines.end.saturating_add(CHUNK_LINES)
    };
    let hunks = diff
        .hunks
        .iter()
        .filter(|hunk| is_near(hunk.range(chunk.side)));

    let mut colours = vec![Tokens::new(); CHUNK_LINES as usize];
    let mut parse = top.clone();
    let mut expected = 0;
    for line in hunks.flat_map(|hunk| hunk.lines()) {
        let number = match line.number(chunk.side) {
            Some(number) if number < wanted.end => number,
            _ => continue,
        };
        if number != expected {
            parse = top.clone();
        }
        expected = number + 1;

        let tokens = grammars.next_line(&mut parse, line.text);
        if wanted.contains(&number) {
            colours[(number - wanted.start) as usize] = tokens;
        }
    }
    colours
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::testing::change_of;
    use crate::model::{Cell, CellKind, Notebook};

    #[test]
    fn each_cell_of_a_notebook_has_its_own_language() {
        let cell = |language: &str, lines| Cell {
            number: Some(1),
            kind: CellKind::Code,
            language: language.into(),
            lines,
            lines_in_file: Vec::new(),
        };
        let change = change_of(&[("a.ipynb", "+# %%\n+# a '''\n+# %%\n+return\n")]);
        let mut file = FileDiff::clone(&change.files[0]);
        file.notebook = Some(Notebook {
            new_cells: vec![cell("markdown", 1..3), cell("python", 3..5)],
            ..Notebook::default()
        });
        let chunk = Chunk::of(0, Side::New, 1).0;
        let colours = colour_cells(&Grammars::load(), None, chunk, &file);
        assert_eq!(colours[1][0], (0, Token::Heading));
        assert_eq!(colours[3][0], (0, Token::Keyword));
    }

    #[test]
    fn a_far_chunk_is_guessed_first_and_then_corrected() {
        let change = change_of(&[(
            "a.py",
            &format!("+text = '''\n{}", "+return 1\n".repeat(1000)),
        )]);
        let file = Arc::new(FileDiff {
            status: FileStatus::Added,
            ..FileDiff::clone(&change.files[0])
        });
        let (sender, replies) = channel();
        let worker = spawn(change.info, move |reply| sender.send(reply).unwrap());
        worker
            .send(Request::Colours(vec![(
                Chunk::of(0, Side::New, 900).0,
                file,
            )]))
            .unwrap();
        let first_token = |reply| {
            if let Reply::Colours {
                lines, is_final, ..
            } = reply
            {
                (lines[0][0].1, is_final)
            } else {
                panic!()
            }
        };
        assert_eq!(
            replies.iter().take(2).map(first_token).collect::<Vec<_>>(),
            [(Token::Keyword, false), (Token::String, true)]
        );
    }
}
