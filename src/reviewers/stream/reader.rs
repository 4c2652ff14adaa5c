//! Reads the output of one call as it arrives, passes on what is in it, and judges how it ended.

use std::process::ExitStatus;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde_json::Value;
use tokio::time::Instant;

use super::event::{AgentEvent, Parser};
use super::message::{MessagePart, MessageReader};
use super::plain_text::PlainText;
use super::records::DeclaredTypes;
use super::stderr::StderrSummary;
use super::transcript::Transcript;
use crate::model::{TaskKind, one_line};
use crate::redact::Redactor;
use crate::reviewers::failure::MAX_ERROR_CHARS;
use crate::reviewers::{Call, Cause, Failure, Output};
use crate::sandbox::process::{Channel, Process, ProcessOutput};

/// The exit status with which a program asks to be tried again.
const EX_TEMPFAIL: i32 = 75;
/// How long an agent whose answer is complete gets to write its files and exit. Some never do.
const EXIT_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_STARTUP_STDERR: usize = 16 << 10;

/// Reads `process` to its end. Without a parser, all that it prints is its answer.
pub async fn read_process(
    mut process: Process,
    parser: Option<Box<dyn Parser>>,
    call: Call<'_>,
) -> Result<(), Failure> {
    let mut reader = StreamReader::new(parser, call.redactor, call.out)
        .with_schema(call.schema)
        .for_task(&call.request.task);
    let exit = read_until_exit(&mut process, &mut reader, call.idle_timeout).await;
    reader
        .finish(exit)
        .map_err(|failure| failure.with_sandbox_denial(&process))
}

/// Feeds the process's output to `reader` until the process exits. An agent that has answered but
/// does not exit counts as having exited successfully.
async fn read_until_exit(
    process: &mut Process,
    reader: &mut StreamReader<'_>,
    idle_timeout: Duration,
) -> Result<ExitStatus, Failure> {
    let mut exit_deadline = None;
    while !reader.is_disconnected {
        if reader.is_answer_complete() && exit_deadline.is_none() {
            exit_deadline = Some(Instant::now() + EXIT_TIMEOUT);
        }
        let output = if let Some(deadline) = exit_deadline {
            match tokio::time::timeout_at(deadline, process.next_output(Duration::MAX)).await {
                Ok(output) => output?,
                Err(_) => break,
            }
        } else {
            process
                .next_output(reader.max_silence(idle_timeout))
                .await?
        };
        match output {
            ProcessOutput::Lines(channel, lines) => reader.read_lines(channel, &lines)?,
            ProcessOutput::Exit(status) => return Ok(status),
        }
        for reply in reader.replies.drain(..) {
            process.send(format!("{reply}\n"));
        }
    }
    Ok(ExitStatus::default())
}

pub struct StreamReader<'a> {
    /// Translates the agent's events. `None` for a program that prints its answer directly.
    parser: Option<Box<dyn Parser>>,
    message: MessageReader,
    /// Takes the answer in place of `message`, if the task expects plain text.
    plain_text: Option<PlainText>,
    transcript: Transcript<'a>,
    redactor: &'a Redactor,
    out: &'a mut (dyn FnMut(Output) + Send),
    /// What the agent's final event said.
    end_result: Option<Result<(), Failure>>,
    stderr_summary: StderrSummary,
    /// The prose of the messages since the last tool call.
    prose: Vec<String>,
    /// The prose before the last tool call. It counts as the final message if no other message
    /// follows.
    narration: Vec<String>,
    /// Whether the reviewer has written a record that ends an answer. If so, a later tool call does
    /// not turn that answer's prose into narration.
    has_closing_record: bool,
    /// The messages that wait to be written to the agent's stdin.
    replies: Vec<Value>,
    is_disconnected: bool,
    /// Whether any event has arrived.
    has_started: bool,
    /// What came on stderr before the first event.
    startup_stderr: String,
    /// `Ok` once any tool call has worked, and until then the first error.
    tools_result: Option<Result<(), String>>,
}

impl<'a> StreamReader<'a> {
    pub fn new(
        parser: Option<Box<dyn Parser>>,
        redactor: &'a Redactor,
        out: &'a mut (dyn FnMut(Output) + Send),
    ) -> Self {
        let may_start_in_reasoning = parser
            .as_ref()
            .is_some_and(|parser| parser.may_start_in_reasoning());
        Self {
            parser,
            message: MessageReader::new(may_start_in_reasoning),
            plain_text: None,
            transcript: Transcript::new(redactor),
            redactor,
            out,
            end_result: None,
            stderr_summary: StderrSummary::default(),
            prose: Vec::new(),
            narration: Vec::new(),
            has_closing_record: false,
            replies: Vec::new(),
            is_disconnected: false,
            has_started: false,
            startup_stderr: String::new(),
            tools_result: None,
        }
    }

    /// Makes the reader also recognize the record types that the request's `schema` declares,
    /// whether or not the reviewer is able to enforce that schema.
    pub fn with_schema(mut self, schema: Option<&Value>) -> Self {
        if let Some(schema) = schema {
            self.message
                .declare_types(DeclaredTypes::from_schema(schema));
        }
        self
    }

    /// Makes the reader pass the answer on as plain text, if that is what `task` expects.
    pub fn for_task(mut self, task: &TaskKind) -> Self {
        if *task == TaskKind::ASK || *task == TaskKind::FIX {
            self.plain_text = Some(PlainText::default());
        }
        self
    }

    /// How long the reviewer may now be silent. While a model may be thinking, only the task's own
    /// timeout holds.
    pub fn max_silence(&self, idle_timeout: Duration) -> Duration {
        match &self.parser {
            Some(parser) if parser.may_be_thinking(self.has_started) => Duration::MAX,
            _ => idle_timeout,
        }
    }

    fn is_answer_complete(&self) -> bool {
        self.end_result.is_some()
            || self
                .parser
                .as_ref()
                .is_some_and(|parser| parser.is_answer_complete())
    }

    /// The end of stderr, ready to be appended to the reason of a failure.
    pub fn stderr_suffix(&self) -> String {
        self.stderr_summary.as_suffix()
    }

    /// Reads whole lines of the reviewer's output. Fails if the call must be aborted.
    pub fn read_lines(&mut self, channel: Channel, lines: &str) -> Result<(), Failure> {
        let result = match channel {
            Channel::Stdout => self.read_stdout(lines),
            Channel::Stderr => {
                self.read_stderr(lines);
                Ok(())
            }
        };
        self.transcript.flush(self.out);
        result
    }

    fn read_stderr(&mut self, lines: &str) {
        static COLOUR: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*m").expect("the pattern is valid"));
        let lines = self.redactor.text(&COLOUR.replace_all(lines, ""));
        self.transcript.log_stderr(&lines);
        if !self.has_started && self.startup_stderr.len() < MAX_STARTUP_STDERR {
            self.startup_stderr.push_str(&lines);
        }
        self.stderr_summary.add(&lines);
    }

    fn read_stdout(&mut self, lines: &str) -> Result<(), Failure> {
        if self.parser.is_none() {
            self.transcript.add_raw_lines(lines);
            return self.handle(AgentEvent::Text(lines.to_owned()));
        }
        for line in lines.lines() {
            self.read_event_line(line)?;
        }
        Ok(())
    }

    fn read_event_line(&mut self, line: &str) -> Result<(), Failure> {
        let Ok(json @ Value::Object(_)) = serde_json::from_str(line) else {
            return self.read_malformed_line(line);
        };
        self.has_started = true;
        let events = match &mut self.parser {
            Some(parser) => parser.parse(&json),
            None => Vec::new(),
        };
        let mut model_text = String::new();
        for event in &events {
            if let AgentEvent::Text(piece) | AgentEvent::OtherText(piece) = event {
                model_text.push_str(piece);
            }
        }
        self.transcript.add_raw_event(line, json, &model_text);
        if !model_text.is_empty() {
            (self.out)(Output::Streamed(model_text.len()));
        }
        for event in events {
            self.handle(event)?;
        }
        Ok(())
    }

    fn read_malformed_line(&mut self, line: &str) -> Result<(), Failure> {
        self.transcript.add_raw_lines(&format!("{line}\n"));
        let trimmed = line.trim();
        if trimmed.is_empty() {
            return Ok(());
        }
        // An event that cannot be read, or a fragment of one, may have carried a piece of the
        // answer.
        if trimmed.starts_with(['{', '"']) || trimmed.ends_with('}') {
            (self.out)(Output::UnparsedText(line.to_owned()));
        }
        self.handle(AgentEvent::Unknown("(not JSON)".into()))
    }

    /// Acts on one event of the agent. Fails if the call must be aborted.
    pub fn handle(&mut self, event: AgentEvent) -> Result<(), Failure> {
        match event {
            AgentEvent::Text(piece) => self.add_answer_text(&piece),
            AgentEvent::OtherText(_) => {}
            AgentEvent::MessageEnd => self.end_message(),
            AgentEvent::Restart => match &mut self.plain_text {
                Some(answer) => answer.restart(),
                None => self.message.restart(),
            },
            AgentEvent::ToolCall => {
                self.end_message();
                if let Some(answer) = &mut self.plain_text {
                    answer.note_tool_call();
                }
                if !self.has_closing_record {
                    self.narration.append(&mut self.prose);
                }
            }
            AgentEvent::ToolResult(result) => {
                if self.tools_result.is_none() || result.is_ok() {
                    self.tools_result = Some(result);
                }
            }
            AgentEvent::Model(model) => (self.out)(Output::Model(model)),
            AgentEvent::Turn(usage) => (self.out)(Output::Turn(usage)),
            AgentEvent::Usage(usage) => (self.out)(Output::Usage(usage)),
            AgentEvent::Warning(message) => (self.out)(Output::Warning(message)),
            AgentEvent::Reply(message) => self.replies.push(message),
            AgentEvent::Disconnect => self.is_disconnected = true,
            AgentEvent::FileRead(path) => {
                self.transcript.log_activity(&format!("reading {path}"));
                (self.out)(Output::FileRead(path));
            }
            AgentEvent::Activity(text) => {
                self.transcript.log_activity(&text);
                (self.out)(Output::Activity(text));
            }
            AgentEvent::Unknown(kind) => {
                (self.out)(Output::Warning(format!(
                    "skipped an unknown event in its output: `{kind}`"
                )));
            }
            AgentEvent::Ended(result) => {
                // The first failure stands, whatever follows it.
                let has_failed = matches!(self.end_result, Some(Err(_)));
                if !has_failed {
                    self.end_result = Some(result);
                }
            }
            AgentEvent::Abort(failure) => return Err(failure),
        }
        Ok(())
    }

    fn add_answer_text(&mut self, piece: &str) {
        self.transcript.log_answer(piece);
        if self.plain_text.is_some() {
            return self.add_plain_text(piece);
        }
        if !piece.trim().is_empty() {
            self.narration.clear();
        }
        for part in self.message.push(piece) {
            self.emit_part(part);
        }
    }

    fn add_plain_text(&mut self, piece: &str) {
        for line in piece.split_inclusive('\n') {
            // The user's own program reports its usage in this task as in any other.
            if self.parser.is_none()
                && let Ok(record) = serde_json::from_str::<Value>(line)
                && record["type"] == "usage"
            {
                self.emit_usage(record);
            } else if let Some(answer) = &mut self.plain_text {
                answer.push(line);
            }
        }
        if self.plain_text.as_mut().is_some_and(PlainText::take_growth) {
            self.emit_plain_text();
        }
    }

    fn emit_plain_text(&mut self) {
        let Some(answer) = &self.plain_text else {
            return;
        };
        let mut text = Value::String(answer.text());
        self.unescape(&mut text);
        let shown = self.redactor.unfinished_text(text.as_str().unwrap_or(""));
        (self.out)(Output::Answer(shown));
    }

    fn end_message(&mut self) {
        self.transcript.end_message();
        if let Some(answer) = &mut self.plain_text {
            answer.end_message();
            return self.emit_plain_text();
        }
        for part in self.message.finish() {
            self.emit_part(part);
        }
    }

    fn emit_part(&mut self, part: MessagePart) {
        match part {
            MessagePart::Record(record) if record["type"] == "usage" => self.emit_usage(record),
            MessagePart::Record(mut record) => {
                self.unescape(&mut record);
                if record["type"] != "finding" {
                    self.has_closing_record = true;
                }
                (self.out)(Output::Record(record));
            }
            MessagePart::Garbled(text) => (self.out)(Output::InvalidJson(text)),
            MessagePart::Retracted => (self.out)(Output::Retracted),
            MessagePart::Leftover {
                text,
                may_be_narration,
            } => {
                if may_be_narration {
                    self.prose.push(text);
                } else {
                    self.emit_leftover(text);
                }
            }
        }
    }

    fn emit_usage(&mut self, record: Value) {
        // A model could claim any usage, so usage records are trusted only from the user's own
        // programs. Agents report usage in their events.
        let is_from_model = self.parser.is_some();
        if is_from_model {
            return;
        }
        let output = match serde_json::from_value(record) {
            Ok(usage) => Output::Turn(Some(usage)),
            Err(error) => Output::Warning(format!("unusable usage record: {error}")),
        };
        (self.out)(output);
    }

    fn emit_leftover(&mut self, text: String) {
        let mut text = Value::String(text);
        self.unescape(&mut text);
        (self.out)(Output::UnparsedText(text.as_str().unwrap_or("").to_owned()));
    }

    fn unescape(&self, answer: &mut Value) {
        if let Some(parser) = &self.parser {
            parser.unescape(answer);
        }
    }

    /// Judges how the call ended. Success needs both a successful exit and a successful final
    /// event. Whether the answer is valid is for the caller to judge.
    pub fn finish(mut self, exit: Result<ExitStatus, Failure>) -> Result<(), Failure> {
        if let Some(parser) = &mut self.parser {
            for event in parser.finish() {
                self.handle(event)?;
            }
        }
        let is_login_exit = exit
            .as_ref()
            .is_ok_and(|status| self.is_login_exit(*status));
        if let Some(mut failure) = self.take_failure(exit) {
            if is_login_exit {
                failure = Failure::with_cause(Cause::Login, failure.reason);
            }
            failure.reason = one_line(&self.redactor.text(&failure.reason), MAX_ERROR_CHARS);
            return Err(failure);
        }
        if let Some(Err(error)) = self.tools_result.take() {
            (self.out)(Output::ToolsFailed(error));
        }
        self.end_message();
        Ok(())
    }

    /// Why the call failed, or None if it succeeded.
    fn take_failure(&mut self, exit: Result<ExitStatus, Failure>) -> Option<Failure> {
        match (exit, self.end_result.take()) {
            // A failed login or a usage limit outranks what became of the process afterwards.
            (_, Some(Err(failure))) if failure.cause.stops_the_agent() => Some(failure),
            (Err(failure), _) | (_, Some(Err(failure))) => Some(failure),
            (Ok(status), _) if !status.success() => Some(self.exit_failure(status)),
            (_, None) if self.parser.is_some() => {
                let reason = format!(
                    "its output stopped before its answer was complete{}",
                    self.stderr_suffix()
                );
                Some(Failure::with_cause(Cause::Transient(None), reason))
            }
            _ => None,
        }
    }

    fn exit_failure(&self, status: ExitStatus) -> Failure {
        let status_text = status.to_string().replace(':', "");
        let reason = format!("it ended with {status_text}{}", self.stderr_suffix());
        if status.code() == Some(EX_TEMPFAIL) {
            Failure::with_cause(Cause::Transient(None), reason)
        } else if self.parser.is_some() {
            Failure::from_crash(reason)
        } else {
            Failure::new(reason)
        }
    }

    fn is_login_exit(&self, status: ExitStatus) -> bool {
        let startup_stderr = if self.has_started {
            ""
        } else {
            &self.startup_stderr
        };
        match (&self.parser, status.code()) {
            (Some(parser), Some(code)) if code != 0 => parser.is_login_exit(code, startup_stderr),
            _ => false,
        }
    }
}

/// Passes on what is still held back, so that it is kept even if the call fails or is cancelled.
impl Drop for StreamReader<'_> {
    fn drop(&mut self) {
        self.emit_plain_text();
        for part in self.message.abandon() {
            self.emit_part(part);
        }
        for text in std::mem::take(&mut self.narration) {
            self.emit_leftover(text);
        }
        for text in std::mem::take(&mut self.prose) {
            self.emit_leftover(text);
        }
        self.transcript.end_message();
        self.transcript.flush(self.out);
    }
}
