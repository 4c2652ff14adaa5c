//! The events that all agents' streams are translated into, and the trait that translates them.

use serde_json::Value;

use crate::model::Usage;
use crate::reviewers::Failure;

/// Translates the stream of one agent, which has one JSON object on each line.
pub trait Parser: Send {
    /// Translates one line. Unknown fields are skipped.
    fn parse(&mut self, json: &Value) -> Vec<AgentEvent>;

    /// The events that are known only once the stream has ended.
    fn finish(&mut self) -> Vec<AgentEvent> {
        Vec::new()
    }

    /// Undoes any escaping of the prompt, where the answer quotes the prompt.
    fn unescape(&self, _answer: &mut Value) {}

    /// Whether a message can begin inside reasoning whose opening tag is not sent.
    fn may_start_in_reasoning(&self) -> bool {
        false
    }

    /// Whether silence can now mean that the model is thinking. `has_started` says whether the
    /// agent has sent any event.
    fn may_be_thinking(&self, has_started: bool) -> bool {
        has_started
    }

    /// Whether the answer is complete, for an agent that sends no final event.
    fn is_answer_complete(&self) -> bool {
        false
    }

    /// Whether this exit is how the agent reports a failed login outside its stream.
    /// `startup_stderr` is empty if it got as far as an event, since from then on stderr can hold
    /// anything.
    fn is_login_exit(&self, _code: i32, _startup_stderr: &str) -> bool {
        false
    }
}

#[derive(Debug, PartialEq)]
pub enum AgentEvent {
    /// A piece of the model's answer.
    Text(String),
    /// A piece of anything else that the model writes, such as reasoning or a tool's arguments.
    OtherText(String),
    MessageEnd,
    /// The current message must be discarded, and will be sent again.
    Restart,
    /// The agent uses a tool, so the prose before this was narration and not its final message.
    ToolCall,
    /// How a tool call ended, with its error.
    ToolResult(Result<(), String>),
    /// The name of the model that answers.
    Model(String),
    /// The agent has finished one model turn and continues. Holds the usage of that turn.
    Turn(Option<Usage>),
    /// The usage of the whole call.
    Usage(Usage),
    FileRead(String),
    /// What the agent is doing, in a few words.
    Activity(String),
    Warning(String),
    /// The type of an event that the parser does not know.
    Unknown(String),
    /// A message to write to the agent's stdin.
    Reply(Value),
    /// Stop reading, since the agent would now wait for another prompt.
    Disconnect,
    /// The agent's final event.
    Ended(Result<(), Failure>),
    /// Abort the call, because the agent would take minutes to give up by itself.
    Abort(Failure),
}

impl AgentEvent {
    pub fn tool_result(has_failed: bool, error: &str) -> Self {
        if has_failed {
            Self::ToolResult(Err(error.into()))
        } else {
            Self::ToolResult(Ok(()))
        }
    }

    pub fn unknown(kind: &str, subtype: &str) -> Self {
        Self::Unknown(format!("{kind} {subtype}").trim_end().into())
    }
}
