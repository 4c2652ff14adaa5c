//! From a process's output to records, and to the verdict on how it ended.

use std::process::ExitStatus;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::process::{self, Channel, Launch};
use super::records::{Found, RecordReader};
use super::transcript::Transcript;
use super::{Call, Failure, Output};
use crate::contract::{Usage, one_line};
use crate::redact::Redactor;

/// Reads the events of one agent's native stream. Unknown fields are skipped.
pub trait Parser: Send {
    fn parse(&mut self, event: &Value) -> Vec<Native>;

    /// Undoes what the adapter did to the prompt, where a record repeats it.
    fn restore(&self, _record: &mut Value) {}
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
    Model(String),
    Usage(Usage),
    FileRead(String),
    Activity(String),
    Unknown(String),
    /// The terminal event.
    Ended(Result<(), Failure>),
    /// Waiting for the agent to give up by itself would take minutes.
    Hopeless(Failure),
}

/// Runs `launch` to its end. Without a parser, all that it prints is its answer.
pub async fn converse(launch: Launch, parser: Option<Box<dyn Parser>>, call: Call<'_>) -> Result<(), Failure> {
    let mut listener = Listener::new(parser, call.redactor, call.out);
    let exit = process::run(launch, call.idle_timeout, &mut |channel, lines| listener.hear(channel, lines)).await;
    listener.finish(exit)
}

pub(super) struct Listener<'a> {
    parser: Option<Box<dyn Parser>>,
    reader: RecordReader,
    transcript: Transcript<'a>,
    redactor: &'a Redactor,
    out: &'a mut (dyn FnMut(Output) + Send),
    ended: Option<Result<(), Failure>>,
    /// The last lines of stderr that say anything.
    complaints: Vec<String>,
}

impl<'a> Listener<'a> {
    pub fn new(
        parser: Option<Box<dyn Parser>>,
        redactor: &'a Redactor,
        out: &'a mut (dyn FnMut(Output) + Send),
    ) -> Self {
        let (reader, transcript) = (RecordReader::default(), Transcript::new(redactor));
        Self { parser, reader, transcript, redactor, out, ended: None, complaints: Vec::new() }
    }

    pub fn hear(&mut self, channel: Channel, lines: &str) -> Result<(), Failure> {
        let heard = match channel {
            Channel::Stderr => {
                self.complain(lines);
                Ok(())
            }
            Channel::Stdout if self.parser.is_some() => lines.lines().try_for_each(|line| self.native_line(line)),
            Channel::Stdout => {
                self.transcript.plain(lines);
                self.take(Native::Text(lines.to_owned()))
            }
        };
        self.transcript.flush(self.out);
        heard
    }

    /// Success needs a good exit and a good terminal event. Whether the answer is valid is the caller's to judge.
    pub fn finish(mut self, exit: Result<ExitStatus, Failure>) -> Result<(), Failure> {
        self.take(Native::MessageEnd)?;
        let status = exit?;
        let said = if self.complaints.is_empty() { String::new() } else { format!(": {}", self.complaints.join(" ")) };
        let failure = match self.ended.take() {
            Some(Err(failure)) => failure,
            _ if !status.success() => {
                Failure::new(format!("it ended with {}{said}", status.to_string().replace(':', "")))
            }
            None if self.parser.is_some() => Failure::new(format!("its stream stopped before the end{said}")),
            _ => return Ok(()),
        };
        let is_login = failure.is_login || self.parser.is_some() && sounds_like_login(&failure.reason);
        Err(Failure { reason: one_line(&self.redactor.text(&failure.reason), 400), is_login })
    }

    fn complain(&mut self, lines: &str) {
        static COLOUR: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*m").expect("the pattern is valid"));
        let lines = self.redactor.text(&COLOUR.replace_all(lines, ""));
        self.transcript.stderr(&lines);
        // Indented lines are the frames of a stack trace.
        let telling = lines.lines().rev().filter(|line| line.starts_with(|c: char| c.is_alphanumeric() || c == '['));
        let latest: Vec<String> = telling.take(2).map(|line| one_line(line, 200)).collect();
        self.complaints.extend(latest.into_iter().rev());
        self.complaints.drain(..self.complaints.len().saturating_sub(2));
    }

    fn native_line(&mut self, line: &str) -> Result<(), Failure> {
        let (Some(parser), Ok(event @ Value::Object(_))) = (&mut self.parser, serde_json::from_str(line)) else {
            self.transcript.plain(&format!("{line}\n"));
            return if line.trim().is_empty() { Ok(()) } else { self.take(Native::Unknown("(not JSON)".into())) };
        };
        let meanings = parser.parse(&event);
        let pieces = meanings.iter().filter_map(|meaning| match meaning {
            Native::Text(piece) | Native::Aside(piece) => Some(piece.as_str()),
            _ => None,
        });
        self.transcript.event(line, event, &pieces.collect::<String>());
        meanings.into_iter().try_for_each(|meaning| self.take(meaning))
    }

    fn take(&mut self, meaning: Native) -> Result<(), Failure> {
        let mut found = Vec::new();
        match meaning {
            Native::Text(piece) => {
                self.transcript.answer(&piece);
                found = self.reader.push(&piece);
            }
            Native::Aside(_) => {}
            Native::MessageEnd => {
                self.transcript.end_message();
                found = self.reader.finish();
            }
            Native::Restart => self.reader = RecordReader::default(),
            Native::Model(model) => (self.out)(Output::Model(model)),
            Native::Usage(usage) => (self.out)(Output::Usage(usage)),
            Native::FileRead(path) => {
                self.transcript.remark(&format!("reading {path}"));
                (self.out)(Output::FileRead(path));
            }
            Native::Activity(text) => {
                self.transcript.remark(&text);
                (self.out)(Output::Activity(text));
            }
            Native::Unknown(kind) => (self.out)(Output::Warning(format!("unknown stream event `{kind}`"))),
            Native::Ended(result) => self.ended = Some(self.ended.take().filter(Result::is_err).unwrap_or(result)),
            Native::Hopeless(failure) => return Err(failure),
        }
        found.into_iter().for_each(|found| self.pass_on(found));
        Ok(())
    }

    fn pass_on(&mut self, found: Found) {
        let output = match (found, &self.parser) {
            (Found::Garbled(text), _) => Output::Garbled(text),
            // A model could claim any usage. Only its agent, or a program of the user's, is believed.
            (Found::Record(record), Some(_)) if record["type"] == "usage" => return,
            (Found::Record(record), None) if record["type"] == "usage" => match serde_json::from_value(record) {
                Ok(usage) => Output::Usage(usage),
                Err(error) => Output::Warning(format!("unusable usage record: {error}")),
            },
            (Found::Record(mut record), parser) => {
                parser.iter().for_each(|parser| parser.restore(&mut record));
                Output::Record(record)
            }
        };
        (self.out)(output);
    }
}

/// Also when a call is cancelled, what it had said is kept.
impl Drop for Listener<'_> {
    fn drop(&mut self) {
        self.transcript.end_message();
        self.transcript.flush(self.out);
    }
}

fn sounds_like_login(reason: &str) -> bool {
    const SIGNS: [&str; 8] = [
        "status 401",
        "error: 401",
        "not logged in",
        "api key",
        "api_key",
        "authenticat",
        "auth method",
        "unauthorized",
    ];
    SIGNS.iter().any(|sign| reason.to_lowercase().contains(sign))
}

/// The text at a JSON pointer, or nothing.
pub fn text<'a>(event: &'a Value, pointer: &str) -> &'a str {
    event.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// The count at a JSON pointer, or 0.
pub fn tokens(event: &Value, pointer: &str) -> u64 {
    event.pointer(pointer).and_then(Value::as_u64).unwrap_or(0).min(u64::from(u32::MAX))
}
