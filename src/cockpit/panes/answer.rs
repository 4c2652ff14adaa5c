//! The pane with the user's questions on one topic, and a reviewer's answers.
//!
//! It takes its room from the other panes, so the code stays in view, and it stays open while the
//! user reads on. `overlays::answer` has its keys.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;

use crate::cockpit::actions::Action;
use crate::cockpit::render::{Painter, TextBuilder, rows, signs};
use crate::cockpit::theme::Role;
use crate::cockpit::view_model::ViewModel;
use crate::engine::QuestionSubject;
use crate::model::{AnswerState, Dialogue, Exchange, ReviewerStatus, Topic, TopicId};

#[derive(Default)]
pub struct AnswerPane {
    /// `None` while the pane is closed.
    pub topic: Option<TopicId>,
    /// What a topic is about that has no question yet.
    pub subject: QuestionSubject,
    /// The question that the engine has yet to start, after this many others on its topic.
    pub sent: Option<SentQuestion>,
    /// A question that was typed and not asked. The next `A` begins with it.
    pub unsent: String,
    /// Why the last question was not asked.
    pub refusal: Option<String>,
    pub has_focus: bool,
    /// The rows at the bottom that are left to the text field.
    pub input_rows: u16,
    /// The first line on screen. With `None`, the view follows the latest answer.
    scrolled_to: Option<usize>,
    top: usize,
    height: usize,
    lines: Vec<Line<'static>>,
}

pub struct SentQuestion {
    pub topic: TopicId,
    pub text: String,
    pub earlier_count: usize,
}

impl AnswerPane {
    pub fn open(&mut self, topic: TopicId) {
        self.topic = Some(topic);
        self.refusal = None;
        self.scrolled_to = None;
    }

    pub fn is_open(&self) -> bool {
        self.topic.is_some()
    }

    pub fn dialogue<'a>(&self, model: &'a ViewModel) -> Option<&'a Dialogue> {
        model.review.dialogues.get(self.topic.as_ref()?)
    }

    /// The latest exchange that has an answer, or a part of one.
    pub fn last_answered<'a>(&self, model: &'a ViewModel) -> Option<&'a Exchange> {
        let mut exchanges = self.dialogue(model)?.exchanges.iter();
        exchanges.rfind(|exchange| !exchange.answer.is_empty())
    }

    /// Whether a question on the open topic is on its way, or is being answered.
    pub fn is_waiting(&self, model: &ViewModel) -> bool {
        self.sent_here().is_some()
            || self
                .dialogue(model)
                .and_then(Dialogue::open_exchange)
                .is_some()
    }

    fn sent_here(&self) -> Option<&SentQuestion> {
        let sent = self.sent.as_ref();
        sent.filter(|sent| Some(&sent.topic) == self.topic.as_ref())
    }

    pub fn page_rows(&self) -> isize {
        self.height.max(2) as isize
    }

    pub fn scroll(&mut self, rows: isize) {
        self.top = self.top.saturating_add_signed(rows).min(self.max_top());
        self.scrolled_to = Some(self.top);
    }

    pub fn follow_latest(&mut self) {
        self.scrolled_to = None;
    }

    fn max_top(&self) -> usize {
        self.lines.len().saturating_sub(self.height)
    }

    /// The rows below the title, without the margins. The text field has the last of them.
    pub fn inside(area: Rect) -> Rect {
        let left = if area.x > 0 { 2 } else { 1 };
        Rect {
            x: area.x + left,
            y: area.y + 1,
            width: area.width.saturating_sub(left + 1),
            height: area.height.saturating_sub(1),
        }
    }

    pub fn layout(&mut self, model: &ViewModel, area: Rect, now: i64) {
        if let Some(sent) = &self.sent
            && let Some(dialogue) = model.review.dialogues.get(&sent.topic)
            && dialogue.exchanges.len() > sent.earlier_count
        {
            self.sent = None;
        }
        if !self.is_open() {
            return;
        }

        let inside = Self::inside(area);
        let mut out = TextBuilder::new(&model.theme, usize::from(inside.width));
        let mut latest = 0;
        let dialogue = self.dialogue(model);
        for exchange in dialogue.iter().flat_map(|dialogue| &dialogue.exchanges) {
            out.blank_line();
            latest = out.lines.len();
            write_exchange(&mut out, model, exchange, now);
        }
        if let Some(sent) = self.sent_here() {
            out.blank_line();
            latest = out.lines.len();
            write_question(&mut out, &sent.text);
            out.text("Getting ready…", Role::Dim);
        } else if let Some(refusal) = &self.refusal {
            out.blank_line();
            latest = out.lines.len();
            out.text(&format!("Not asked: {refusal}."), Role::Warning);
        } else if dialogue.is_none() {
            let text = "One AI reviewer gets your question, with this code. Begin with @ and a \
                        reviewer's name to choose it.";
            out.text(text, Role::Dim);
        }
        self.lines = out.lines;

        // An answer that outgrows the pane keeps its start in view, so that it can be read.
        self.height = usize::from(inside.height.saturating_sub(self.input_rows));
        self.top = self.scrolled_to.unwrap_or(latest).min(self.max_top());
    }

    pub fn draw(&self, model: &ViewModel, area: Rect, buffer: &mut Buffer) {
        if area.is_empty() {
            return;
        }
        let theme = &model.theme;
        let border = theme.style(Role::Border);
        let mut title_row = Rect { height: 1, ..area };
        if area.x > 0 {
            for row in rows(Rect { width: 1, ..area }) {
                Painter::new(buffer, row).put("│", border);
            }
            title_row.x += 1;
            title_row.width -= 1;
        }

        let mut painter = Painter::new(buffer, title_row);
        let below = self.max_top().saturating_sub(self.top);
        if below > 0 {
            painter.spans_at_end(&[theme.span(format!(" {below} more ↓ "), Role::Dim)], 20);
        }
        let (sign, role) = if self.has_focus {
            ("▸", Role::Accent)
        } else {
            ("─", Role::Dim)
        };
        painter.put_clipped(&format!("{sign} {} ", self.title(model)), theme.style(role));
        painter.fill("─", border);

        let lines = self.lines.iter().skip(self.top).take(self.height);
        for (line, row) in lines.zip(rows(Self::inside(area))) {
            let mut painter = Painter::new(buffer, row);
            for span in &line.spans {
                painter.put(&span.content, span.style);
            }
        }
    }

    fn title(&self, model: &ViewModel) -> String {
        let Some(Dialogue { topic, .. }) = self.dialogue(model) else {
            let place = self.subject.places.first();
            let about = Topic::describe_parts(place, self.subject.finding.is_some());
            return format!("Ask about {about}");
        };
        if topic.revision == model.review.info.revision {
            format!("About {}", topic.describe())
        } else {
            format!("About {}, in another revision", topic.describe())
        }
    }
}

fn write_question(out: &mut TextBuilder, text: &str) {
    out.item(out.span("You: ", Role::Key), text, Role::Heading);
}

fn write_exchange(out: &mut TextBuilder, model: &ViewModel, exchange: &Exchange, now: i64) {
    let name = &exchange.reviewer;
    write_question(out, &exchange.question);
    if !exchange.answer.is_empty() {
        out.labelled_markdown(0, &format!("{name}:"), &exchange.answer, Role::Text);
    }
    match &exchange.state {
        AnswerState::Complete => {}
        AnswerState::Open => {
            let (spinner, _) = signs::status(ReviewerStatus::Running, now);
            let seconds = (now - exchange.asked_at).max(0) / 1000;
            out.text(
                &format!("{spinner} {name} is answering, {seconds}s"),
                Role::Dim,
            );
        }
        AnswerState::Failed(reason) => {
            let what = if exchange.answer.is_empty() {
                "answer"
            } else {
                "finish"
            };
            let key = model.keymap.label(Action::Ask);
            let text = format!("✗ {name} did not {what}: {reason}. {key} asks again.");
            out.text(&text, Role::Warning);
        }
    }
}
