//! One call to a reviewer. Everything that comes back is redacted and metered here, before the task
//! or anything else sees it.

use std::path::Path;

use serde_json::Value;
use tokio::sync::Notify;

use super::{Attempt, Conversation, log_name};
use crate::engine::budget::{Allowance, Meter};
use crate::engine::tasks::common::{MAX_FINDINGS, TaskEvent};
use crate::model::{ReviewRequest, TaskKind, one_line, pluralize};
use crate::prompt;
use crate::redact::Redacted;
use crate::reviewers::{Call, CallTag, Caps, Failure, Output};

/// Any further files that a reviewer reads are only in its log.
const MAX_FILE_READS: usize = 200;

impl Attempt {
    pub(super) async fn call(
        &self,
        conversation: &mut Conversation,
        request: &Redacted<ReviewRequest>,
        schema: Option<&Value>,
        allowance: Allowance,
    ) -> Result<(), Failure> {
        let context = &*self.context;
        let scratch = tempfile::tempdir_in(context.folder.scratch())
            .map_err(|error| Failure::new(format!("cannot create a temporary folder: {error}")))?;
        let file_stem = self.file_stem(conversation, &request.task);
        self.record_request(&file_stem, request)?;

        let out_of_turns = Notify::new();
        let mut reader = OutputReader {
            attempt: self,
            conversation,
            request,
            stream_file: format!("{file_stem}.stream"),
            meter: Meter::new(
                prompt::estimate_tokens(request.prompt.len()),
                self.reviewer.backend.overhead_tokens(),
                self.reviewer.price,
            ),
            file_reads: 0,
            out_of_turns: &out_of_turns,
        };
        let mut on_output = |output| {
            if let Some(event) = reader.read(output) {
                self.send(event);
            }
        };
        let call = Call {
            request,
            schema,
            caps: Caps {
                turns: context.max_turns,
                tokens: allowance.tokens,
                usd: allowance.usd.map(|(_, usd)| usd),
            },
            withheld_tools: &self.input.pack.withheld_tools,
            tag: CallTag::new(
                &context.data_folder,
                &context.run,
                &self.input.panelist.name,
            ),
            scratch: scratch.path(),
            idle_timeout: context.idle_timeout,
            pause: self.pause.clone(),
            redactor: &context.redactor,
            out: &mut on_output,
        };
        let result = tokio::select! {
            biased;
            () = out_of_turns.notified() => Err(too_many_turns(context.max_turns)),
            result = self.reviewer.backend.answer(call) => result,
        };

        match &result {
            Ok(()) => reader.meter.mark_succeeded(),
            Err(failure) if failure.is_unbilled => reader.meter.mark_unbilled(),
            Err(_) => {}
        }
        result?;
        if reader.conversation.answer.has_too_many_findings() {
            let reason = format!("it reported more than {MAX_FINDINGS} findings");
            return Err(Failure::new(reason));
        }
        Ok(())
    }

    /// Returns the stem of this call's file names, such as `sec-3.1-review`. The call's number is
    /// appended if an earlier call may have had the same stem.
    fn file_stem(&self, conversation: &Conversation, kind: &TaskKind) -> String {
        let reviewer = &self.input.panelist.name;
        let stem = format!("{reviewer}-{}.{}-{kind}", self.input.id.0, self.number);
        let call = conversation.call_count;
        if call > 2 || (call == 2 && (conversation.has_retried || !self.is_review)) {
            format!("{stem}-{call}")
        } else {
            stem
        }
    }

    /// Saves the prompt in the run's folder, and notes the call in the reviewer's log.
    fn record_request(&self, file_stem: &str, request: &ReviewRequest) -> Result<(), Failure> {
        if self.input.panelist.takes_prompts() {
            let prompt = self.context.redactor.composed_text(&request.prompt);
            let name = format!("{file_stem}.prompt.md");
            let written = self.context.folder.write(&name, &prompt);
            written.map_err(|error| Failure::new(error.to_string()))?;
        }

        // The request to a built-in reviewer lists no hunks.
        let hunk_count = if request.task == TaskKind::REVIEW {
            self.input.hunks.len()
        } else {
            request.hunks.len()
        };
        let hunks = pluralize(hunk_count, "hunk");
        let kind = &request.task;
        tracing::debug!(reviewer = %self.input.panelist.name, %kind, hunk_count, "calling a reviewer");
        self.write_to_log(&format!("{kind} {hunks}, attempt {}", self.number));
        Ok(())
    }
}

fn too_many_turns(max_turns: u64) -> Failure {
    Failure::new(format!("it took more than {max_turns} turns (max_turns)"))
}

/// Turns the output of one call into task events.
struct OutputReader<'a> {
    attempt: &'a Attempt,
    conversation: &'a mut Conversation,
    request: &'a ReviewRequest,
    stream_file: String,
    meter: Meter,
    file_reads: usize,
    out_of_turns: &'a Notify,
}

impl OutputReader<'_> {
    fn read(&mut self, output: Output) -> Option<TaskEvent> {
        let attempt = self.attempt;
        let redactor = &attempt.context.redactor;
        let Conversation { task, answer, .. } = &mut *self.conversation;
        match output {
            Output::Record(record) => return self.read_record(record),
            Output::InvalidJson(text) => task.take_invalid_json(&redactor.text(&text), answer),
            Output::UnparsedText(text) => answer.add_unparsed_text(&redactor.text(&text)),
            Output::Answer(text) => return task.take_text(text),
            Output::Retracted => self.conversation.retract(),
            Output::Warning(message) => return answer.warning(&redactor.text(&message)),
            Output::Model(model) => return Some(TaskEvent::Model(one_line(&model, 100))),
            Output::Activity(text) => {
                let text = one_line(&redactor.text(&text), 100);
                return Some(TaskEvent::Activity(Some(text)));
            }
            Output::FileRead(path) => return self.note_file_read(path),
            Output::ToolsFailed(error) => {
                let has_all_tools = attempt.input.pack.withheld_tools.is_empty();
                if self.request.task == TaskKind::REVIEW && has_all_tools {
                    let error = one_line(&redactor.text(&error), 200);
                    return Some(TaskEvent::ToolsFailed(error));
                }
            }
            Output::Turn(usage) => {
                self.meter.add_turn(usage);
                let progress = self.meter.progress();
                if progress.turns > attempt.context.max_turns {
                    self.out_of_turns.notify_one();
                }
                return Some(TaskEvent::Progress(progress));
            }
            Output::Streamed(bytes) => {
                if self.meter.add_streamed(bytes) {
                    return Some(TaskEvent::Progress(self.meter.progress()));
                }
            }
            Output::Usage(usage) => self.meter.set_total(usage),
            Output::Raw(lines) => return self.append(&self.stream_file.clone(), &lines),
            Output::Log(lines) => {
                return self.append(&log_name(&attempt.input.panelist.name), &lines);
            }
        }
        None
    }

    fn read_record(&mut self, record: Value) -> Option<TaskEvent> {
        // A reviewer that saw the change unredacted is validated against the text that is stored.
        let record = match self.attempt.context.redactor.value(record) {
            Ok(record) => record,
            Err(_) => {
                tracing::warn!("a reviewer's record could not be redacted, and was left out");
                return None;
            }
        };
        let Conversation { task, answer, .. } = &mut *self.conversation;
        let record_type = record["type"].as_str().unwrap_or_default();
        answer.unparsed.note_record(record_type);
        task.take_record(&record, answer)
    }

    fn note_file_read(&mut self, path: String) -> Option<TaskEvent> {
        self.file_reads += 1;
        if self.file_reads > MAX_FILE_READS {
            return None;
        }
        let path = match Path::new(&path).strip_prefix(&self.request.checkout) {
            Ok(relative) => relative.display().to_string(),
            Err(_) => path,
        };
        Some(TaskEvent::FileRead(one_line(&path, 300)))
    }

    fn append(&mut self, file: &str, lines: &Redacted<String>) -> Option<TaskEvent> {
        match self.attempt.context.folder.append(file, lines) {
            Ok(()) => Some(TaskEvent::Activity(None)),
            Err(error) => self.conversation.answer.warning(&error.to_string()),
        }
    }
}

/// A call is charged however it ends, even if it is dropped midway. One that reported nothing is
/// charged its estimate, since it may well have spent that.
impl Drop for OutputReader<'_> {
    fn drop(&mut self) {
        self.attempt.send(TaskEvent::CallEnded {
            usage: self.meter.usage(),
            used: self.meter.charge(),
            is_total: self.meter.is_total(),
        });
    }
}
