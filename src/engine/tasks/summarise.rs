//! Asks one reviewer for a few sentences on the change, for the person who reads it in the cockpit.
//!
//! The task is optional, so nothing waits for it. `scheduler/summary.rs` decides when it starts.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::common::{Answer, Request, RunContext, TaskEvent, TaskInput};
use super::{Definition, Task};
use crate::change::Chapter;
use crate::model::{
    Change, ChangeSummary, ChapterSummary, FileDiff, HunkId, ReviewEvent, ReviewerName, TaskKind,
    one_line,
};
use crate::prompt::{self, schema};
use crate::reviewers::Failure;

pub const DEFINITION: Definition = Definition {
    kind: TaskKind::SUMMARISE,
    plan: None,
    create: |_, input, _| Box::new(Summarise::new(input)),
};

const INSTRUCTIONS: &str = include_str!("summarise.md");

/// The most tokens of the diff that the prompt shows, however large the change is.
const MAX_DIFF_TOKENS: u64 = 20_000;
/// One file may take this much before the others have had their turn.
const FILE_SHARE_TOKENS: u64 = 2_000;

const MAX_TEXT_CHARS: usize = 1_500;
const MAX_CHAPTER_CHARS: usize = 600;
const MAX_TITLE_CHARS: usize = 60;
const MAX_CHAPTERS: usize = 12;

/// The files that models get, by chapter in reading order.
fn chapters(change: &Change) -> BTreeMap<Chapter, Vec<&FileDiff>> {
    let mut chapters = BTreeMap::<_, Vec<&FileDiff>>::new();
    for file in change.reviewable_files() {
        chapters.entry(Chapter::of(file)).or_default().push(file);
    }
    chapters
}

/// Chooses the hunks that the prompt shows, from those that `is_allowed`. If not all fit, code
/// comes before tests and prose, and the start of many files before the whole of one.
pub fn choose_hunks(change: &Change, is_allowed: impl Fn(HunkId) -> bool) -> Vec<HunkId> {
    let files: Vec<&FileDiff> = chapters(change).into_values().flatten().collect();
    let mut chosen = Vec::new();
    let mut beyond_share = Vec::new();
    let mut room = MAX_DIFF_TOKENS;
    for file in files {
        let heading_tokens = prompt::estimate_tokens(file.path.len());
        let mut share = FILE_SHARE_TOKENS;
        for hunk in file.hunks.iter().filter(|hunk| is_allowed(hunk.id)) {
            let tokens = prompt::estimate_diff([hunk].into_iter()) + heading_tokens;
            if tokens <= share.min(room) {
                share -= tokens;
                room -= tokens;
                chosen.push(hunk.id);
            } else {
                beyond_share.push((hunk.id, tokens));
            }
        }
    }
    for (id, tokens) in beyond_share {
        if tokens <= room {
            room -= tokens;
            chosen.push(id);
        }
    }
    chosen
}

/// The key under which a summary is cached. It leaves out line numbers and commit ids, so that it
/// survives a rebase.
pub fn cache_key(run: &RunContext) -> String {
    let description = prompt::change_description(&run.change, &run.context, run.context_tokens);
    let mut hasher = Sha256::new_with_prefix(json!([INSTRUCTIONS, description]).to_string());
    for file in run.change.reviewable_files() {
        hasher.update(json!([file.path, file.old_path, file.status, file.mode]).to_string());
        for hunk in &file.hunks {
            hasher.update(Sha256::digest(&*hunk.body));
        }
    }
    format!("summary {:x}", hasher.finalize())
}

pub fn request(input: &TaskInput) -> Request {
    let mut titled = Vec::new();
    for (chapter, files) in chapters(&input.run.change) {
        titled.push((chapter.title(), files));
    }
    let about = prompt::summary_sections(&input.for_prompt(&input.hunks, &[]), &titled);
    let instructions = format!("{INSTRUCTIONS}\n{about}");

    let chapter = schema::strict_object(json!({
        "title": schema::string(),
        "text": schema::string(),
        "paths": schema::array_of(schema::string()),
    }));
    let record = json!({
        "type": schema::one_of(&["summary"]),
        "text": schema::string(),
        "chapters": schema::array_of(chapter),
    });
    Request::with_diff(TaskKind::SUMMARISE, &instructions, input).expecting(vec![record])
}

struct Summarise {
    reviewer: ReviewerName,
    run: RunContext,
    summary: Option<ChangeSummary>,
}

impl Summarise {
    fn new(input: &TaskInput) -> Self {
        Self {
            reviewer: input.panelist.name.clone(),
            run: input.run.clone(),
            summary: None,
        }
    }

    fn read_summary(&self, record: &Value) -> Option<ChangeSummary> {
        let text = read_text(&record["text"], MAX_TEXT_CHARS)?;
        let items = record["chapters"].as_array().into_iter().flatten();
        let chapters = items.filter_map(|item| self.read_chapter(item));
        Some(ChangeSummary {
            reviewer: self.reviewer.clone(),
            text,
            chapters: chapters.take(MAX_CHAPTERS).collect(),
        })
    }

    /// Reads one chapter, and keeps only the paths that are in the change. The cockpit places a
    /// chapter by its paths, so one that has none gets the first file under its title.
    fn read_chapter(&self, item: &Value) -> Option<ChapterSummary> {
        let text = read_text(&item["text"], MAX_CHAPTER_CHARS)?;
        let title = read_text(&item["title"], MAX_TITLE_CHARS).unwrap_or_default();
        let named = item["paths"].as_array().map_or(&[][..], Vec::as_slice);

        let mut paths = Vec::new();
        for file in self.run.change.reviewable_files() {
            if named.iter().any(|path| *path == *file.path) {
                paths.push(file.path.clone());
            }
        }
        if paths.is_empty() {
            let mut files = self.run.change.reviewable_files();
            let first = files.find(|file| Chapter::of(file).title().eq_ignore_ascii_case(&title));
            paths.push(first?.path.clone());
        }
        Some(ChapterSummary { title, text, paths })
    }
}

/// Returns a text as one short paragraph, or `None` if it is missing or blank.
fn read_text(value: &Value, max_chars: usize) -> Option<String> {
    let words: Vec<&str> = value.as_str()?.split_whitespace().collect();
    if words.is_empty() {
        return None;
    }
    Some(one_line(&words.join(" "), max_chars))
}

impl Task for Summarise {
    fn first_request(&self, input: &TaskInput) -> Request {
        request(input)
    }

    fn take_record(&mut self, record: &Value, answer: &mut Answer) -> Option<TaskEvent> {
        if record["type"] != "summary" {
            answer.add_unexpected(record);
        } else if let Some(summary) = self.read_summary(record) {
            self.summary = Some(summary);
        }
        None
    }

    fn retract(&mut self) {
        self.summary = None;
    }

    fn finish(&mut self) -> Result<Vec<TaskEvent>, Failure> {
        match self.summary.take() {
            Some(summary) => Ok(vec![TaskEvent::store(ReviewEvent::Summarised { summary })]),
            None => Err(Failure::new("its answer had no `summary` record")),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::change::testing::change_of;
    use crate::engine::tasks::tests::{optional_input, read_answer};
    use crate::model::{Context, ContextItem, Layer};
    use crate::redact::Redactor;

    fn input_for(change: &Change, intent: &[(&str, &str)]) -> TaskInput {
        let mut context = Context::default();
        for (topic, text) in intent {
            let item = ContextItem::new(Layer::Intent, *topic, *text, 0);
            context.items.push(item);
        }
        let redactor = Redactor::default();
        TaskInput {
            hunks: choose_hunks(change, |_| true),
            run: RunContext {
                change: Arc::new(redactor.change(change).unwrap()),
                context: Arc::new(redactor.value(context).unwrap()),
                context_tokens: 16_000,
            },
            ..optional_input()
        }
    }

    fn summary_from(stdout: &str) -> Option<ChangeSummary> {
        let change = change_of(&[("a.py", "+one\n"), ("docs/a.md", "+two\n")]);
        let input = input_for(&change, &[]);
        let mut task = Summarise::new(&input);
        read_answer(&mut task, request(&input).schema.as_ref(), stdout);
        task.summary
    }

    #[test]
    fn the_prompt_has_the_description_and_the_chapters_but_no_excluded_file() {
        let mut change = change_of(&[
            ("a.py", "+password = 'q8Zr2LmW5xT1'\n"),
            ("docs/a.md", "+Prose\n"),
            ("private.py", "+CANARY\n"),
        ]);
        change.info.excluded = [("private.py".into(), "exclude".into())].into();
        let prompt = request(&input_for(&change, &[("Description:", "Adds a login")])).prompt;

        for expected in [
            "Adds a login",
            "Code\n  a.py",
            "Docs\n  docs/a.md",
            "+Prose",
        ] {
            assert!(prompt.contains(expected), "{expected} in {prompt}");
        }
        for unexpected in ["q8Zr2LmW5xT1", "private.py", "CANARY"] {
            assert!(!prompt.contains(unexpected), "{unexpected}");
        }
    }

    #[test]
    fn the_prompt_of_a_huge_change_is_bounded_and_says_what_it_leaves_out() {
        let body = "+a line of some length that is repeated\n".repeat(40);
        let mut paths: Vec<String> = (0..500).map(|n| format!("docs/{n}.md")).collect();
        paths.push("src/last.py".into());
        let files: Vec<_> = paths.iter().map(|path| (&**path, &*body)).collect();
        let description = "word ".repeat(100_000);
        let input = input_for(&change_of(&files), &[("Description:", &description)]);
        let prompt = request(&input).prompt;

        assert!(prompt.len() < 100_000, "{}", prompt.len());
        assert!(prompt.contains("file src/last.py"));
        assert!(prompt.contains("are left out of the diff"));
    }

    #[test]
    fn the_cache_key_follows_the_diff_and_the_description_only() {
        let key = |change: &Change, intent: &[_]| cache_key(&input_for(change, intent).run);
        let change = change_of(&[("a.py", "+one\n")]);
        let plain = key(&change, &[]);

        let mut rebased = change.clone();
        rebased.info.base = Some("another".into());
        Arc::make_mut(&mut rebased.files[0]).hunks[0].new_start += 7;
        assert_eq!(key(&rebased, &[(ContextItem::CI_TOPIC, "passed")]), plain);
        assert_ne!(key(&change, &[("Description:", "New")]), plain);
        assert_ne!(key(&change_of(&[("a.py", "+two\n")]), &[]), plain);
    }

    #[test]
    fn chapters_are_tied_to_files_of_the_change() {
        let record = json!({"type": "summary", "text": "Adds\n\none.", "chapters": [
            {"title": "Core", "text": "One.", "paths": ["a.py", "invented.py"]},
            {"title": "docs", "text": "Two.", "paths": []},
            {"title": "Invented", "text": "Three.", "paths": ["invented.py"]},
        ]});
        let summary = summary_from(&record.to_string()).unwrap();
        assert_eq!(summary.text, "Adds one.");
        let paths: Vec<_> = summary.chapters.iter().map(|part| &part.paths).collect();
        assert_eq!(paths, [&["a.py"], &["docs/a.md"]]);
    }

    #[test]
    fn prose_or_a_blank_text_is_no_summary() {
        assert_eq!(summary_from("It adds one."), None);
        assert_eq!(summary_from(r#"{"type":"summary","text":" "}"#), None);
    }
}
