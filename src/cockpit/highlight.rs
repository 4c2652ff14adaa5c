//! The worker that reads whole files and colours them, so that neither ever holds up a key.
//!
//! Colours are right only if a file is parsed from its top. The worker keeps a checkpoint for each
//! chunk of lines. A chunk far past the last one is first coloured by itself, as a guess, and again
//! once the parse has come that far.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use crate::engine::{FileText, Texts};
use crate::model::{ChangeInfo, FileDiff, Side};
use crate::syntax::highlight::{Grammars, Parse, Tokens};

const CHUNK_LINES: u32 = 64;
/// Parsing this many chunks takes about as long as a frame or two.
const NEAR_CHUNKS: usize = 3;
const KEPT_FILES: usize = 24;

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

    fn lines(self) -> std::ops::Range<u32> {
        self.index * CHUNK_LINES + 1..(self.index + 1) * CHUNK_LINES + 1
    }
}

#[derive(Debug, PartialEq)]
pub enum Request {
    /// Replaces the last such request. The most urgent chunk comes first.
    Colours(Vec<(Chunk, Arc<FileDiff>)>),
    Text(usize, Arc<FileDiff>),
}

#[derive(Debug)]
pub enum Reply {
    Colours {
        chunk: Chunk,
        lines: Vec<Tokens>,
        is_final: bool,
    },
    Text(usize, Option<Arc<FileText>>),
}

/// The worker ends when the sender is dropped.
pub fn spawn(info: ChangeInfo, reply: impl Fn(Reply) + Send + 'static) -> Sender<Request> {
    let (requests, inbox) = channel();
    std::thread::spawn(move || {
        // Not before the first screen has been laid out, which has the processor until then.
        if let Ok(first) = inbox.recv() {
            Worker {
                grammars: Grammars::load(),
                texts: Texts::open(&info),
                sources: VecDeque::new(),
            }
            .serve(first, &inbox, &reply);
        }
    });
    requests
}

struct Worker {
    grammars: Grammars,
    texts: Texts,
    /// The most recently used comes first.
    sources: VecDeque<Source>,
}

struct Source {
    key: (usize, Side),
    text: Option<FileText>,
    /// The parse at the start of each chunk so far. Empty for a language that is not known.
    checkpoints: Vec<Parse>,
    guessed: Vec<Chunk>,
}

impl Worker {
    fn serve(&mut self, first: Request, inbox: &Receiver<Request>, reply: &dyn Fn(Reply)) {
        let (mut next, mut wanted) = (Some(first), VecDeque::new());
        loop {
            match next {
                Some(Request::Text(file, diff)) => reply(Reply::Text(
                    file,
                    self.texts.read(&diff, Side::New).map(Arc::new),
                )),
                Some(Request::Colours(chunks)) => wanted = chunks.into(),
                None => {
                    let Some((chunk, diff)) = wanted.pop_front() else {
                        return;
                    };
                    let colours = self.work_on(chunk, &diff);
                    if !matches!(colours, Some((_, true))) {
                        wanted.push_back((chunk, diff));
                    }
                    colours.into_iter().for_each(|(lines, is_final)| {
                        reply(Reply::Colours {
                            chunk,
                            lines,
                            is_final,
                        })
                    });
                }
            }
            next = if wanted.is_empty() {
                inbox.recv().ok()
            } else {
                inbox.try_recv().ok()
            };
        }
    }

    /// Does a bounded piece of work towards `chunk`. Returns any colours that came of it, and
    /// whether they are final.
    fn work_on(&mut self, chunk: Chunk, diff: &FileDiff) -> Option<(Vec<Tokens>, bool)> {
        let (grammars, key) = (&self.grammars, (chunk.file, chunk.side));
        let known = self
            .sources
            .iter()
            .position(|source| source.key == key)
            .and_then(|at| self.sources.remove(at));
        self.sources.truncate(KEPT_FILES);
        let source = self.sources.push_front_mut(known.unwrap_or_else(|| {
            let text = self.texts.read(diff, chunk.side);
            let start = grammars.start(
                &diff.path,
                text.as_ref()
                    .and_then(|text| text.line(1))
                    .unwrap_or_default(),
            );
            Source {
                key,
                text,
                checkpoints: start.into_iter().collect(),
                guessed: Vec::new(),
            }
        }));
        let Some(top) = source.checkpoints.first().cloned() else {
            return Some((Vec::new(), true));
        };
        let Some(text) = &source.text else {
            return Some((from_hunks(grammars, &top, chunk, diff), true));
        };
        let colour = |parse: &mut Parse, chunk: Chunk| {
            chunk
                .lines()
                .map_while(|number| text.line(number))
                .map(|line| grammars.next_line(parse, line))
                .collect()
        };
        let target = chunk.index as usize;
        if target >= source.checkpoints.len() + NEAR_CHUNKS && !source.guessed.contains(&chunk) {
            source.guessed.push(chunk);
            return Some((colour(&mut top.clone(), chunk), false));
        }
        let at = target.min(source.checkpoints.len() - 1);
        let mut parse = source.checkpoints[at].clone();
        let lines = colour(
            &mut parse,
            Chunk {
                index: at as u32,
                ..chunk
            },
        );
        if at + 1 == source.checkpoints.len() {
            source.checkpoints.push(parse);
        }
        (at == target).then_some((lines, true))
    }
}

/// Where only the hunks are known, as in a patch, each run of lines is parsed as if it were the top
/// of the file.
fn from_hunks(grammars: &Grammars, top: &Parse, chunk: Chunk, diff: &FileDiff) -> Vec<Tokens> {
    let (wanted, mut colours) = (chunk.lines(), vec![Tokens::new(); CHUNK_LINES as usize]);
    let overlaps = |lines: std::ops::Range<u32>| {
        lines.start < wanted.end && wanted.start < lines.end.saturating_add(CHUNK_LINES)
    };
    let (mut parse, mut expected) = (top.clone(), 0);
    for line in diff
        .hunks
        .iter()
        .filter(|hunk| overlaps(hunk.range(chunk.side)))
        .flat_map(|hunk| hunk.lines())
    {
        let Some(number) = line
            .number(chunk.side)
            .filter(|number| *number < wanted.end)
        else {
            continue;
        };
        if std::mem::replace(&mut expected, number + 1) != number {
            parse = top.clone();
        }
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
    use crate::model::FileStatus;
    use crate::syntax::highlight::Token;

    #[test]
    fn a_far_chunk_is_guessed_first_and_then_put_right() {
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
