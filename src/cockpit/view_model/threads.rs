//! Where each thread of the pull request goes in the diff, and in which order they are read.

use super::ViewModel;
use crate::forge::has_bot_finding_at;
use crate::model::{Attachment, FileDiff, Thread, ThreadKey};

/// A comment thread of the pull request, and where it goes in its file.
pub struct PlacedThread<'a> {
    pub thread: &'a Thread,
    /// `None` if no hunk has its line.
    pub hunk: Option<usize>,
}

/// Where a thread has its card.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ThreadLocation {
    Hunk(usize),
    /// Under the header of this file.
    File(usize),
    /// It has none, since it is on no file of this diff.
    Elsewhere,
}

impl ViewModel {
    pub fn all_threads(&self) -> &[Thread] {
        self.review
            .info
            .pull
            .as_ref()
            .map_or(&[], |pull| &pull.threads)
    }

    pub fn thread(&self, key: ThreadKey) -> Option<&Thread> {
        self.all_threads().iter().find(|thread| thread.key() == key)
    }

    /// The comment threads to show in a file.
    pub fn threads(&self, file: usize) -> Vec<PlacedThread<'_>> {
        let diff = &self.review.index.files()[file];
        let mut threads = Vec::new();
        for thread in self.all_threads() {
            // A file can have taken over the name that another was renamed from.
            if is_on_file(thread, diff)
                && self.file_of_thread(thread) == Some(file)
                && !self.is_shown_as_finding(thread)
            {
                let hunk = self.hunk_with_line(thread, file);
                threads.push(PlacedThread { thread, hunk });
            }
        }
        threads
    }

    pub fn locate_thread(&self, thread: &Thread) -> ThreadLocation {
        let Some(file) = self.file_of_thread(thread) else {
            return ThreadLocation::Elsewhere;
        };
        match self.hunk_with_line(thread, file) {
            Some(hunk) => ThreadLocation::Hunk(hunk),
            None => ThreadLocation::File(file),
        }
    }

    /// The hunk that shows a thread's card, if its line is in the diff.
    pub fn hunk_of_thread(&self, key: ThreadKey) -> Option<usize> {
        let thread = self.thread(key)?;
        self.hunk_with_line(thread, self.file_of_thread(thread)?)
    }

    /// The unresolved threads, without those that are shown as findings.
    pub fn open_threads(&self) -> impl Iterator<Item = &Thread> {
        let threads = self.all_threads().iter();
        threads.filter(|thread| !thread.is_resolved && !self.is_shown_as_finding(thread))
    }

    /// The open threads in the order of the diff, and then those that have no card.
    pub fn open_threads_in_order(&self) -> Vec<(&Thread, ThreadLocation)> {
        let mut threads: Vec<_> = self
            .open_threads()
            .map(|thread| (thread, self.shown().locate_thread(thread)))
            .collect();
        threads.sort_by_cached_key(|(thread, location)| {
            let line = match location {
                ThreadLocation::Hunk(_) => thread.place.line_end,
                ThreadLocation::File(_) | ThreadLocation::Elsewhere => 0,
            };
            (self.reading_rank(*location), line)
        });
        threads
    }

    /// Sorts locations as the diff shows them.
    pub fn reading_rank(&self, location: ThreadLocation) -> (usize, Option<usize>) {
        let (file, hunk) = match location {
            ThreadLocation::Hunk(hunk) => (self.shown().index.file_number(hunk), Some(hunk)),
            ThreadLocation::File(file) => (file, None),
            ThreadLocation::Elsewhere => return (usize::MAX, None),
        };
        let position = self.shown().order.position(file);
        (position.unwrap_or(usize::MAX), hunk)
    }

    /// Whether `thread` waits for an answer from the user.
    pub fn awaits_answer(&self, thread: &Thread) -> bool {
        let pull = self.review.info.pull.as_ref();
        pull.is_some_and(|pull| pull.awaits_answer(thread))
    }

    /// A bot's comment that has become a finding needs no second card, until it has a reply.
    fn is_shown_as_finding(&self, thread: &Thread) -> bool {
        thread.is_bot_finding
            && thread.posts.len() == 1
            && has_bot_finding_at(&self.review, &thread.place)
    }

    fn file_of_thread(&self, thread: &Thread) -> Option<usize> {
        let files = self.review.index.files();
        let named = |file: &FileDiff| file.path == thread.place.path;
        // A file whose mode changes too can have two entries, and only one of them has the line.
        let mut first = None;
        for (number, file) in files.iter().enumerate() {
            if named(file) {
                if self.hunk_with_line(thread, number).is_some() {
                    return Some(number);
                }
                first = first.or(Some(number));
            }
        }
        first.or_else(|| files.iter().position(|file| is_on_file(thread, file)))
    }

    fn hunk_with_line(&self, thread: &Thread, file: usize) -> Option<usize> {
        if thread.attachment != Attachment::Lines {
            return None;
        }
        let index = &self.review.index;
        let place = index.files()[file].place_in_hunks(&thread.place);
        index.of_file(file).find(|hunk| {
            index
                .hunk(*hunk)
                .range(place.side)
                .contains(&place.line_end)
        })
    }
}

fn is_on_file(thread: &Thread, file: &FileDiff) -> bool {
    let path = &thread.place.path;
    file.path == *path || file.old_path.as_ref() == Some(path)
}
