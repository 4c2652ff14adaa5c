//! From a process's output to records, and to the verdict on how it ended.

use std::process::ExitStatus;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde_json::Value;
use tokio::time::Instant;

use super::message::{Found, MessageReader};
use super::process::{Channel, Heard, Process};
use super::transcript::Transcript;
use super::{Call, Cause, Failure, Output};
use crate::model::{Usage, one_line};
use crate::redact::Redactor;

/// `EX_TEMPFAIL`, with which a program asks to be tried again.
const TRY_AGAIN: i32 = 75;
/// How long an agent that has delivered its result gets to write its files and exit. Some never do.
const EXIT_GRACE: Duration = Duration::from_secs(3);
const MAX_STARTUP_STDERR: usize = 16 << 10;

/// Reads the events of one agent's native stream. Unknown fields are skipped.
pub trait Parser: Send {
    fn parse(&mut self, event: &Value) -> Vec<Native>;

    /// What can be said only once the stream has ended.
    fn finish(&mut self) -> Vec<Native> {
        Vec::new()
    }

    /// Undoes what the adapter did to the prompt, where the answer repeats it.
    fn restore(&self, _answer: &mut Value) {}

    /// Whether a message can begin inside reasoning whose opening tag is not sent.
    fn may_start_in_reasoning(&self) -> bool {
        false
    }

    /// Whether silence can now mean that its model is thinking. `has_begun` says whether it has
    /// sent any event.
    fn may_be_thinking(&self, has_begun: bool) -> bool {
        has_begun
    }

    /// Whether its answer is complete, for an agent that has no terminal event.
    fn has_delivered(&self) -> bool {
        false
    }

    /// Whether this is how the agent reports a failed login outside its stream. `startup_stderr` is
    /// empty if it got as far as an event, since from then on stderr can hold anything.
    fn is_login_exit(&self, _code: i32, _startup_stderr: &str) -> bool {
        false
    }
}

/// What any agent's event can mean.
#[derive(Debug, PartialEq)]
pub enum Native {
    /// A piece of the model's answer.
    Text(String),
    /// A piece of what is no answer, such as reasoning.
    Aside(String),
    MessageEnd,
    /// The message under way is void, and will be sent again.
    Restart,
    /// It uses a tool, so the prose before this was narration and not its final message.
    ToolCall,
    /// How a tool call ended, with its error.
    ToolResult(Result<(), String>),
    Model(String),
    Turn(Option<Usage>),
    Usage(Usage),
    FileRead(String),
    Activity(String),
    Warning(String),
    Unknown(String),
    /// A message for the agent's stdin.
    Reply(Value),
    /// The agent would now wait for another prompt.
    HangUp,
    /// The terminal event.
    Ended(Result<(), Failure>),
    /// Waiting for the agent to give up by itself would take minutes.
    Hopeless(Failure),
}

impl Native {
    pub fn tool_result(has_failed: bool, error: &str) -> Self {
        Self::ToolResult(if has_failed {
            Err(error.into())
        } else {
            Ok(())
        })
    }

    pub fn unknown(kind: &str, subtype: &str) -> Vec<Self> {
        vec![Self::Unknown(format!("{kind} {subtype}").trim_end().into())]
    }
}

/// Follows `process` to its end. Without a parser, all that it prints is its answer.
pub async fn converse(
    mut process: Process,
    parser: Option<Box<dyn Parser>>,
    call: Call<'_>,
) -> Result<(), Failure> {
    let mut listener = Listener::new(parser, call.redactor, call.out);
    let follow = async {
        let mut exit_deadline = None;
        while !listener.has_hung_up {
            if listener.has_delivered() && exit_deadline.is_none() {
                exit_deadline = Some(Instant::now() + EXIT_GRACE);
            }
            let heard = match exit_deadline {
                None => {
                    process
                        .next(listener.longest_silence(call.idle_timeout))
                        .await?
                }
                Some(deadline) => {
                    match tokio::time::timeout_at(deadline, process.next(Duration::MAX)).await {
                        Ok(heard) => heard?,
                        Err(_) => break,
                    }
                }
            };
            match heard {
                Heard::Lines(channel, lines) => listener.hear(channel, &lines)?,
                Heard::Exit(status) => return Ok(status),
            }
            listener
                .replies
                .drain(..)
                .for_each(|reply| process.send(format!("{reply}\n")));
        }
        Ok(ExitStatus::default())
    };
    let exit = follow.await;
    listener
        .finish(exit)
        .map_err(|failure| process.explain(failure))
}

pub(super) struct Listener<'a> {
    parser: Option<Box<dyn Parser>>,
    reader: MessageReader,
    transcript: Transcript<'a>,
    redactor: &'a Redactor,
    out: &'a mut (dyn FnMut(Output) + Send),
    ended: Option<Result<(), Failure>>,
    /// Two lines of stderr: the last, and the error or whatever else came before it.
    complaints: Vec<String>,
    /// The prose of the messages since the last tool call.
    prose: Vec<String>,
    /// The prose before that call. It is the final message after all, if no other follows.
    narration: Vec<String>,
    /// Whether it has written a record that ends an answer. A later tool call does not make
    /// narration of that answer.
    has_concluded: bool,
    replies: Vec<Value>,
    has_hung_up: bool,
    /// Whether an event has come.
    has_begun: bool,
    startup_stderr: String,
    /// Good once any tool call has worked, and until then the first error.
    tools: Option<Result<(), String>>,
}

impl<'a> Listener<'a> {
    pub fn new(
        parser: Option<Box<dyn Parser>>,
        redactor: &'a Redactor,
        out: &'a mut (dyn FnMut(Output) + Send),
    ) -> Self {
        Self {
            reader: MessageReader::new(
                parser
                    .as_ref()
                    .is_some_and(|parser| parser.may_start_in_reasoning()),
            ),
            parser,
            transcript: Transcript::new(redactor),
            redactor,
            out,
            ended: None,
            complaints: Vec::new(),
            prose: Vec::new(),
            narration: Vec::new(),
            has_concluded: false,
            replies: Vec::new(),
            has_hung_up: false,
            has_begun: false,
            startup_stderr: String::new(),
            tools: None,
        }
    }

    /// While a model may be thinking, only the task's own timeout holds.
    pub fn longest_silence(&self, idle_timeout: Duration) -> Duration {
        let may_be_thinking = self
            .parser
            .as_ref()
            .is_some_and(|parser| parser.may_be_thinking(self.has_begun));
        if may_be_thinking {
            Duration::MAX
        } else {
            idle_timeout
        }
    }

    fn has_delivered(&self) -> bool {
        self.ended.is_some()
            || self
                .parser
                .as_ref()
                .is_some_and(|parser| parser.has_delivered())
    }

    pub fn hear(&mut self, channel: Channel, lines: &str) -> Result<(), Failure> {
        let heard = match channel {
            Channel::Stderr => {
                self.complain(lines);
                Ok(())
            }
            Channel::Stdout if self.parser.is_some() => {
                lines.lines().try_for_each(|line| self.native_line(line))
            }
            Channel::Stdout => {
                self.transcript.plain(lines);
                self.take(Native::Text(lines.to_owned()))
            }
        };
        self.transcript.flush(self.out);
        heard
    }

    /// Success needs a good exit and a good terminal event. Whether the answer is valid is the
    /// caller's to judge.
    pub fn finish(mut self, exit: Result<ExitStatus, Failure>) -> Result<(), Failure> {
        let last_words = self
            .parser
            .as_mut()
            .map(|parser| parser.finish())
            .unwrap_or_default();
        for meaning in last_words {
            self.take(meaning)?;
        }
        let said = self.complaints();
        let is_login_exit = exit
            .as_ref()
            .is_ok_and(|status| self.is_login_exit(*status));
        let failure = match (exit, self.ended.take()) {
            // What the agent has said goes before what became of its process afterwards.
            (_, Some(Err(failure))) if failure.cause.stops_the_agent() => failure,
            (Err(failure), _) | (_, Some(Err(failure))) => failure,
            (Ok(status), _) if !status.success() => {
                let reason = format!(
                    "it ended with {}{said}",
                    status.to_string().replace(':', "")
                );
                if status.code() == Some(TRY_AGAIN) {
                    Failure::of(Cause::Passing(None), reason)
                } else if self.parser.is_some() {
                    Failure::from_crash(reason)
                } else {
                    Failure::new(reason)
                }
            }
            (_, None) if self.parser.is_some() => Failure::of(
                Cause::Passing(None),
                format!("its stream stopped before the end{said}"),
            ),
            _ => {
                if let Some(Err(error)) = self.tools.take() {
                    (self.out)(Output::ToolsFailed(error));
                }
                return self.take(Native::MessageEnd);
            }
        };
        Err(self.readable(if is_login_exit {
            Failure::of(Cause::Login, failure.reason)
        } else {
            failure
        }))
    }

    fn is_login_exit(&self, status: ExitStatus) -> bool {
        let startup_stderr = if self.has_begun {
            ""
        } else {
            &self.startup_stderr
        };
        match (&self.parser, status.code()) {
            (Some(parser), Some(code)) if code != 0 => parser.is_login_exit(code, startup_stderr),
            _ => false,
        }
    }

    /// The last that stderr said, to follow a reason.
    pub fn complaints(&self) -> String {
        if self.complaints.is_empty() {
            String::new()
        } else {
            format!(": {}", self.complaints.join(" "))
        }
    }

    fn readable(&self, failure: Failure) -> Failure {
        Failure {
            reason: one_line(&self.redactor.text(&failure.reason), 400),
            ..failure
        }
    }

    fn complain(&mut self, lines: &str) {
        static COLOUR: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*m").expect("the pattern is valid"));
        let lines = self.redactor.text(&COLOUR.replace_all(lines, ""));
        self.transcript.stderr(&lines);
        if !self.has_begun && self.startup_stderr.len() < MAX_STARTUP_STDERR {
            self.startup_stderr.push_str(&lines);
        }
        // Indented lines are the frames of a stack trace.
        let is_error = |line: &str| {
            line.get(..5)
                .is_some_and(|start| start.eq_ignore_ascii_case("error"))
        };
        for line in lines
            .lines()
            .filter(|line| line.starts_with(|c: char| c.is_alphanumeric() || "[/".contains(c)))
        {
            self.complaints.push(one_line(line, 200));
            if let [first, second, third] = &self.complaints[..] {
                self.complaints.remove(usize::from(
                    is_error(first) && !is_error(second) && !is_error(third),
                ));
            }
        }
    }

    fn native_line(&mut self, line: &str) -> Result<(), Failure> {
        let (Some(parser), Ok(event @ Value::Object(_))) =
            (&mut self.parser, serde_json::from_str(line))
        else {
            self.transcript.plain(&format!("{line}\n"));
            // An event that cannot be read, or a fragment of one, may have carried a piece of the
            // answer.
            if line.trim_start().starts_with(['{', '"']) || line.trim_end().ends_with('}') {
                (self.out)(Output::Leftover(line.to_owned()));
            }
            return if line.trim().is_empty() {
                Ok(())
            } else {
                self.take(Native::Unknown("(not JSON)".into()))
            };
        };
        self.has_begun = true;
        let meanings = parser.parse(&event);
        let pieces = meanings.iter().filter_map(|meaning| match meaning {
            Native::Text(piece) | Native::Aside(piece) => Some(piece.as_str()),
            _ => None,
        });
        let piece: String = pieces.collect();
        self.transcript.event(line, event, &piece);
        if !piece.is_empty() {
            (self.out)(Output::Streamed(piece.len()));
        }
        meanings
            .into_iter()
            .try_for_each(|meaning| self.take(meaning))
    }

    pub fn take(&mut self, meaning: Native) -> Result<(), Failure> {
        let mut found = Vec::new();
        match meaning {
            Native::Text(piece) => {
                self.transcript.answer(&piece);
                if !piece.trim().is_empty() {
                    self.narration.clear();
                }
                found = self.reader.push(&piece);
            }
            Native::Aside(_) => {}
            Native::MessageEnd => {
                self.transcript.end_message();
                found = self.reader.finish();
            }
            Native::Restart => self.reader.restart(),
            Native::ToolCall => {
                self.take(Native::MessageEnd)?;
                if !self.has_concluded {
                    self.narration.append(&mut self.prose);
                }
            }
            Native::ToolResult(result) => {
                if self.tools.is_none() || result.is_ok() {
                    self.tools = Some(result);
                }
            }
            Native::Model(model) => (self.out)(Output::Model(model)),
            Native::Turn(usage) => (self.out)(Output::Turn(usage)),
            Native::Usage(usage) => (self.out)(Output::Usage(usage)),
            Native::Warning(message) => (self.out)(Output::Warning(message)),
            Native::Reply(message) => self.replies.push(message),
            Native::HangUp => self.has_hung_up = true,
            Native::FileRead(path) => {
                self.transcript.remark(&format!("reading {path}"));
                (self.out)(Output::FileRead(path));
            }
            Native::Activity(text) => {
                self.transcript.remark(&text);
                (self.out)(Output::Activity(text));
            }
            Native::Unknown(kind) => {
                (self.out)(Output::Warning(format!("unknown stream event `{kind}`")))
            }
            Native::Ended(result) => {
                self.ended = Some(self.ended.take().filter(Result::is_err).unwrap_or(result))
            }
            Native::Hopeless(failure) => return Err(failure),
        }
        for found in found {
            self.pass_on(found);
        }
        Ok(())
    }

    fn pass_on(&mut self, found: Found) {
        let output = match (found, &self.parser) {
            (Found::Garbled(text), _) => Output::Garbled(text),
            (Found::Retracted, _) => Output::Retracted,
            (
                Found::Leftover {
                    text,
                    may_be_narration: true,
                },
                _,
            ) => return self.prose.push(text),
            (
                Found::Leftover {
                    text,
                    may_be_narration: false,
                },
                _,
            ) => self.leftover(text),
            // A model could claim any usage. Only its agent, or a program of the user's, is
            // believed.
            (Found::Record(record), Some(_)) if record["type"] == "usage" => return,
            (Found::Record(record), None) if record["type"] == "usage" => {
                match serde_json::from_value(record) {
                    Ok(usage) => Output::Turn(Some(usage)),
                    Err(error) => Output::Warning(format!("unusable usage record: {error}")),
                }
            }
            (Found::Record(mut record), parser) => {
                if let Some(parser) = parser {
                    parser.restore(&mut record);
                }
                self.has_concluded |= record["type"] != "finding";
                Output::Record(record)
            }
        };
        (self.out)(output);
    }

    fn leftover(&self, text: String) -> Output {
        let mut text = Value::String(text);
        if let Some(parser) = &self.parser {
            parser.restore(&mut text);
        }
        Output::Leftover(text.as_str().unwrap_or_default().to_owned())
    }
}

/// Also when a call fails or is cancelled, what it had said is kept.
impl Drop for Listener<'_> {
    fn drop(&mut self) {
        for found in self.reader.abandon() {
            self.pass_on(found);
        }
        for text in [
            std::mem::take(&mut self.narration),
            std::mem::take(&mut self.prose),
        ]
        .concat()
        {
            let output = self.leftover(text);
            (self.out)(output);
        }
        self.transcript.end_message();
        self.transcript.flush(self.out);
    }
}

/// The text at a JSON pointer, or nothing.
pub fn text<'a>(event: &'a Value, pointer: &str) -> &'a str {
    event
        .pointer(pointer)
        .and_then(Value::as_str)
        .unwrap_or_default()
}

/// The items of the list at a JSON pointer, or none.
pub fn items<'a>(event: &'a Value, pointer: &str) -> std::slice::Iter<'a, Value> {
    event
        .pointer(pointer)
        .and_then(Value::as_array)
        .map(|items| items.iter())
        .unwrap_or_default()
}

/// The count at a JSON pointer, or 0.
pub fn tokens(event: &Value, pointer: &str) -> u64 {
    event
        .pointer(pointer)
        .and_then(Value::as_u64)
        .unwrap_or(0)
        .min(u64::from(u32::MAX))
}
