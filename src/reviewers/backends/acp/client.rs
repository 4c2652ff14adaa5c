//! Our side of the Agent Client Protocol, which is JSON-RPC over the agent's stdin and stdout.
//!
//! We send `initialize`, `session/new`, any requests that choose the model and the effort, and
//! `session/prompt`. Each request is sent once the one before it has been answered.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::time::Instant;

use serde_json::{Value, json};

use super::files::{self, WRITE_METHOD};
use super::messages::{
    ConfigOption, Cost, Location, Message, PermissionRequest, PromptResult, RpcError, Session,
    TokenCounts, ToolCall, Update,
};
use crate::config::ReviewerSettings;
use crate::model::Usage;
use crate::reviewers::stream::json::text_at;
use crate::reviewers::stream::{AgentEvent, Parser, ToolTurns, lenient};
use crate::reviewers::{Cause, Failure};

const PROTOCOL_VERSION: u64 = 1;
const LOGIN_REQUIRED: i64 = -32000;
const METHOD_NOT_FOUND: i64 = -32601;

pub struct Client {
    checkout: PathBuf,
    /// Whether the agent may edit the files in `checkout`.
    pub can_edit: bool,
    prompt: String,
    model: Option<String>,
    effort: Option<String>,
    /// The id of the request that awaits its response.
    pending_id: u64,
    pending_method: &'static str,
    /// The method and parameters of each request still to be sent. The last entry is sent next.
    request_stack: Vec<(&'static str, Value)>,
    /// The usage reported so far. Only some agents report it before the call ends.
    usage: Usage,
    cost_usd: Option<f64>,
    /// Gemini CLI leaves reasoning out of both its output and its total, so its counts alone do not
    /// show that it is missing.
    counts_reasoning_apart: bool,
    /// What is known of each running tool call, by its id. A later message about a call has only
    /// the fields that have changed.
    tool_calls: HashMap<String, KnownToolCall>,
    turns: ToolTurns,
}

/// The latest value of each field of a tool call that decides its permission.
#[derive(Clone, Default)]
struct KnownToolCall {
    kind: String,
    title: String,
    locations: Vec<Location>,
}

impl KnownToolCall {
    fn apply(&mut self, change: &ToolCall) {
        if let Some(kind) = &change.kind {
            self.kind.clone_from(kind);
        }
        if let Some(title) = &change.title {
            self.title.clone_from(title);
        }
        if let Some(locations) = &change.locations {
            self.locations.clone_from(locations);
        }
    }
}

impl Parser for Client {
    fn parse(&mut self, json: &Value) -> Vec<AgentEvent> {
        let message: Message = lenient::read(json);
        match (message.method.as_str(), &message.id) {
            ("", Some(id)) if *id == self.pending_id => self.on_response(&message),
            ("session/update", None) => self.on_update(&message.params["update"]),
            ("session/request_permission", Some(id)) => {
                self.on_permission_request(id, &lenient::read(&message.params))
            }
            (WRITE_METHOD, Some(id)) if self.can_edit => {
                let reply = files::respond_to_write(&self.checkout, id, &message.params);
                vec![AgentEvent::Reply(reply)]
            }
            (method, Some(id)) if !method.is_empty() => {
                let error = json!({
                    "code": METHOD_NOT_FOUND,
                    "message": "This client offers nothing of its own",
                });
                let reply = json!({"jsonrpc": "2.0", "id": id, "error": error});
                vec![AgentEvent::Reply(reply)]
            }
            // Methods that start with `_` are protocol extensions, which may be ignored.
            (method, _) if method.starts_with('_') => Vec::new(),
            (method, _) => vec![AgentEvent::unknown("message", method)],
        }
    }

    fn may_be_thinking(&self, _has_started: bool) -> bool {
        self.pending_method == "session/prompt"
    }
}

impl Client {
    pub fn new(settings: &ReviewerSettings, checkout: &Path, prompt: &str) -> Self {
        let new_session = json!({"cwd": checkout.to_string_lossy(), "mcpServers": []});
        Self {
            checkout: checkout.into(),
            can_edit: false,
            prompt: prompt.into(),
            model: settings.model.clone(),
            effort: settings.effort.map(|effort| effort.to_string()),
            pending_id: 0,
            pending_method: "",
            request_stack: vec![("session/new", new_session)],
            usage: Usage::default(),
            cost_usd: None,
            counts_reasoning_apart: false,
            tool_calls: HashMap::new(),
            turns: ToolTurns::default(),
        }
    }

    /// Returns the first request.
    pub fn initialize(&mut self) -> Value {
        let params = json!({
            "protocolVersion": PROTOCOL_VERSION,
            "clientCapabilities": {
                "fs": {"readTextFile": false, "writeTextFile": self.can_edit},
                "terminal": false,
            },
            "clientInfo": {"name": "swisscheese", "version": env!("CARGO_PKG_VERSION")},
        });
        self.start_request("initialize", params)
    }

    fn start_request(&mut self, method: &'static str, params: Value) -> Value {
        self.pending_id += 1;
        self.pending_method = method;
        json!({"jsonrpc": "2.0", "id": self.pending_id, "method": method, "params": params})
    }

    fn on_response(&mut self, response: &Message) -> Vec<AgentEvent> {
        if let Some(error) = &response.error {
            let failure = to_failure(self.pending_method, error);
            return vec![AgentEvent::Ended(Err(failure)), AgentEvent::Disconnect];
        }

        let result = &response.result;
        let mut events = match self.pending_method {
            "initialize" if result["protocolVersion"] != PROTOCOL_VERSION => {
                let version = &result["protocolVersion"];
                let reason = format!(
                    "it speaks version {version} of the Agent Client Protocol, \
                     and Swisscheese needs version {PROTOCOL_VERSION}"
                );
                return vec![AgentEvent::Abort(Failure::new(reason))];
            }
            "initialize" => {
                self.counts_reasoning_apart = result["agentInfo"]["name"] == "gemini-cli";
                Vec::new()
            }
            "session/new" => self.on_new_session(&lenient::read(result)),
            "session/prompt" => return self.on_prompt_result(&lenient::read(result)),
            _ => Vec::new(),
        };
        if let Some((method, params)) = self.request_stack.pop() {
            events.push(AgentEvent::Reply(self.start_request(method, params)));
        }
        events
    }

    /// Queues the remaining requests. They are sent in reverse order: model, effort, then prompt.
    fn on_new_session(&mut self, session: &Session) -> Vec<AgentEvent> {
        let params = json!({
            "sessionId": session.session_id,
            "prompt": [{"type": "text", "text": self.prompt}],
        });
        self.request_stack.push(("session/prompt", params));
        let mut events = Vec::new();
        self.choose_effort(session, &mut events);
        self.choose_model(session, &mut events);
        events
    }

    fn choose_effort(&mut self, session: &Session, events: &mut Vec<AgentEvent>) {
        let Some(effort) = self.effort.as_deref() else {
            return;
        };
        if let Some(option) = session.config_option("thought_level")
            && option.options.iter().any(|choice| choice.value == effort)
        {
            self.request_stack
                .push(set_option_request(session, option, effort));
        } else {
            let warning = format!("it does not offer the effort `{effort}`, so it uses its own");
            events.push(AgentEvent::Warning(warning));
        }
    }

    /// Queues a request to select the configured model, if needed. An agent offers its models
    /// either as a config option or as a list.
    fn choose_model(&mut self, session: &Session, events: &mut Vec<AgentEvent>) {
        let option = session.config_option("model");
        let current_id = match option {
            Some(option) => option.current_value.as_str(),
            None => session.models.current_model_id.as_str(),
        };
        let Some(name) = self.model.as_deref() else {
            events.push(AgentEvent::Model(current_id.into()));
            return;
        };
        let mut models = session.models.available_models.iter();
        let listed = models.find(|model| model.name == name);
        let wanted_id = listed.map_or(name, |model| &model.model_id);
        if wanted_id == current_id {
            events.push(AgentEvent::Model(name.into()));
        } else if let Some(option) = option {
            self.request_stack
                .push(set_option_request(session, option, wanted_id));
        } else if current_id.is_empty() {
            let warning = format!("it offers no choice of model, so it may not be using `{name}`");
            events.push(AgentEvent::Warning(warning));
        } else {
            let params = json!({"sessionId": session.session_id, "modelId": wanted_id});
            self.request_stack.push(("session/set_model", params));
        }
    }

    fn on_prompt_result(&self, result: &PromptResult) -> Vec<AgentEvent> {
        let outcome = match result.stop_reason.as_str() {
            "end_turn" => Ok(()),
            reason => {
                let reason = reason.replace('_', " ");
                Err(Failure::new(format!("it stopped early: {reason}")))
            }
        };
        let mut reported = to_usage(&result.usage);
        if self.counts_reasoning_apart {
            reported.output_tokens = result.usage.output_tokens + result.usage.thought_tokens;
        }
        let usage = Usage {
            cost_usd: self.cost_usd,
            ..std::cmp::max_by_key(self.usage, reported, Usage::weighted_tokens)
        };
        vec![
            AgentEvent::Usage(usage),
            AgentEvent::Ended(outcome),
            AgentEvent::Disconnect,
        ]
    }

    fn on_update(&mut self, json: &Value) -> Vec<AgentEvent> {
        match lenient::read(json) {
            Update::AgentMessageChunk(chunk) => {
                self.usage += to_usage(&chunk.meta.usage);
                self.turns.end_turn();
                vec![AgentEvent::Text(chunk.into_text())]
            }
            Update::AgentThoughtChunk(chunk) => {
                self.turns.end_turn();
                vec![AgentEvent::OtherText(chunk.into_text())]
            }
            Update::ToolCall(call) => self.on_tool_call(&call),
            Update::ToolCallChange(change) => self.on_tool_call_change(&change),
            Update::Usage { cost } => self.on_cost(&cost),
            Update::Ignored => Vec::new(),
            Update::Unknown => {
                let kind = text_at(json, "/sessionUpdate");
                vec![AgentEvent::unknown("session/update", kind)]
            }
        }
    }

    fn on_cost(&mut self, cost: &Cost) -> Vec<AgentEvent> {
        if cost.currency != "USD" {
            return Vec::new();
        }
        self.cost_usd = cost.amount.filter(|amount| *amount > 0.0);
        // Report the cost now, since a call that fails or is stopped never sends its final result.
        let usage = Usage {
            cost_usd: self.cost_usd,
            ..Usage::default()
        };
        vec![AgentEvent::Usage(usage)]
    }

    fn on_tool_call(&mut self, call: &ToolCall) -> Vec<AgentEvent> {
        let mut events = vec![AgentEvent::ToolCall];
        if self.turns.begin_call(Instant::now()) {
            events.push(AgentEvent::Turn(None));
        }

        // Ids can be reused, so discard any fields left from an earlier call with this id.
        self.forget_tool_call(call);
        let known = self.merge_tool_call(call);
        match known.locations.first() {
            Some(location) if known.kind == "read" && !location.path.is_empty() => {
                events.push(AgentEvent::FileRead(location.path.clone()));
            }
            _ => events.push(AgentEvent::Activity(known.title)),
        }
        events.extend(self.on_tool_call_change(call));
        events
    }

    /// Returns the result of the tool call, if it has ended.
    fn on_tool_call_change(&mut self, change: &ToolCall) -> Vec<AgentEvent> {
        let known = self.merge_tool_call(change);
        let has_failed = change.status == "failed";
        if !has_failed && change.status != "completed" {
            return Vec::new();
        }

        self.forget_tool_call(change);
        self.turns.end_call(Instant::now());
        if known.kind == "think" {
            return Vec::new();
        }
        vec![AgentEvent::tool_result(has_failed, change.output())]
    }

    /// Merges `change` into the known fields of its tool call, and returns the merged call.
    fn merge_tool_call(&mut self, change: &ToolCall) -> KnownToolCall {
        let known = match &change.tool_call_id {
            Some(id) => self.tool_calls.entry(id.clone()).or_default(),
            None => &mut KnownToolCall::default(),
        };
        known.apply(change);
        known.clone()
    }

    fn forget_tool_call(&mut self, call: &ToolCall) {
        self.tool_calls
            .remove(call.tool_call_id.as_deref().unwrap_or(""));
    }

    /// Allows or rejects one tool call. We never answer "always", so every request is checked.
    fn on_permission_request(
        &mut self,
        id: &Value,
        request: &PermissionRequest,
    ) -> Vec<AgentEvent> {
        let tool_call = self.merge_tool_call(&request.tool_call);
        let mut events = Vec::new();
        let answer = if self.is_allowed(&tool_call) {
            "allow_once"
        } else {
            events.push(AgentEvent::Activity(format!(
                "was refused {}",
                tool_call.title
            )));
            "reject_once"
        };

        let outcome = match request.options.iter().find(|option| option.kind == answer) {
            Some(option) => json!({"outcome": "selected", "optionId": option.option_id}),
            None => json!({"outcome": "cancelled"}),
        };
        let reply = json!({"jsonrpc": "2.0", "id": id, "result": {"outcome": outcome}});
        events.push(AgentEvent::Reply(reply));
        events
    }

    fn is_allowed(&self, tool_call: &KnownToolCall) -> bool {
        let locations = &tool_call.locations;
        match tool_call.kind.as_str() {
            "think" => true,
            "read" | "search" => {
                !locations.is_empty()
                    && locations
                        .iter()
                        .all(|location| self.is_in_checkout(&location.path))
            }
            "edit" | "delete" | "move" if self.can_edit => {
                let is_editable = |path| files::editable_path(&self.checkout, path).is_some();
                !locations.is_empty()
                    && locations.iter().all(|location| is_editable(&location.path))
            }
            _ => false,
        }
    }

    fn is_in_checkout(&self, path: &str) -> bool {
        let path = self.checkout.join(path);
        path.starts_with(&self.checkout)
            && path.components().all(|part| part != Component::ParentDir)
    }
}

fn set_option_request(
    session: &Session,
    option: &ConfigOption,
    value: &str,
) -> (&'static str, Value) {
    let params = json!({
        "sessionId": session.session_id,
        "configId": option.id,
        "value": value,
    });
    ("session/set_config_option", params)
}

fn to_failure(method: &str, error: &RpcError) -> Failure {
    let reason = format!("{method}: {} {}", error.message, error.data.details);
    if error.code == Some(LOGIN_REQUIRED) {
        Failure::with_cause(Cause::Login, reason)
    } else {
        // Some agents pass their server's status on as the code. The protocol's codes are negative.
        let status = error.code.and_then(|code| u64::try_from(code).ok());
        Failure::from_event(status, &reason)
    }
}

/// Normalizes token counts. Some agents leave cached and reasoning tokens out of the input and
/// output counts. In that case the total exceeds their sum, and the difference is added back.
fn to_usage(counts: &TokenCounts) -> Usage {
    let input = counts.input_tokens;
    let output = counts.output_tokens;
    let reasoning = counts.thought_tokens;
    let cache_read = counts.cached_read_tokens;
    let cached = cache_read + counts.cached_write_tokens;
    let uncounted = counts.total_tokens.saturating_sub(input + output);
    let uncounted_input = if cached <= uncounted { cached } else { 0 };
    let uncounted_output = uncounted - uncounted_input;
    Usage {
        input_tokens: input + uncounted_input,
        cached_input_tokens: cache_read,
        output_tokens: (output + uncounted_output).max(reasoning),
        reasoning_tokens: reasoning,
        cost_usd: None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Agent;

    fn client(model: Option<&str>) -> Client {
        let settings = ReviewerSettings {
            model: model.map(Into::into),
            ..ReviewerSettings::new("a".into(), Agent::Acp)
        };
        let mut client = Client::new(&settings, "/code".as_ref(), "Review");
        client.initialize();
        client
    }

    fn replay(agent: &str, model: Option<&str>) -> Vec<AgentEvent> {
        let stream = std::fs::read_to_string(format!(
            "{}/tests/streams/{agent}-acp.jsonl",
            env!("CARGO_MANIFEST_DIR")
        ))
        .unwrap();
        let mut client = client(model);
        stream
            .lines()
            .flat_map(|line| client.parse(&serde_json::from_str(line).unwrap()))
            .collect()
    }

    #[test]
    fn an_edit_is_allowed_only_in_a_fix_and_inside_the_copy() {
        let is_allowed = |can_edit, kind: &str, path: &str| {
            let mut client = client(None);
            client.can_edit = can_edit;
            client.is_allowed(&KnownToolCall {
                kind: kind.into(),
                title: String::new(),
                locations: vec![Location { path: path.into() }],
            })
        };
        assert!(is_allowed(true, "edit", "/code/a.py"));
        assert!(!is_allowed(false, "edit", "/code/a.py"));
        assert!(!is_allowed(true, "edit", "/code/../a.py"));
        assert!(!is_allowed(true, "execute", "/code/a.py"));
    }

    #[test]
    fn each_recorded_session_ends_well_with_its_usage() {
        for agent in ["gemini", "qwen", "opencode", "copilot"] {
            let events = replay(agent, None);
            let [
                ..,
                AgentEvent::Usage(usage),
                AgentEvent::Ended(Ok(())),
                AgentEvent::Disconnect,
            ] = events[..]
            else {
                panic!("{events:?}")
            };
            assert_eq!(
                (
                    usage.input_tokens,
                    usage.cached_input_tokens,
                    usage.output_tokens
                ),
                (1000, 400, 50),
                "{agent}"
            );
            assert!(
                !events
                    .iter()
                    .any(|event| matches!(event, AgentEvent::Unknown(_))),
                "{agent}"
            );
        }
    }

    #[test]
    fn the_model_is_chosen_in_the_way_that_the_agent_offers() {
        let methods = |agent, model| -> Vec<String> {
            let replies = replay(agent, Some(model)).into_iter();
            replies
                .filter_map(|event| {
                    if let AgentEvent::Reply(reply) = event {
                        Some(text_at(&reply, "/method").into())
                    } else {
                        None
                    }
                })
                .collect()
        };
        assert_eq!(
            methods("opencode", "other/model"),
            ["session/new", "session/set_config_option", "session/prompt"]
        );
        assert_eq!(
            methods("gemini", "gemini-3.8-flash"),
            ["session/new", "session/set_model", "session/prompt"]
        );
        assert_eq!(
            methods("qwen", "qwen3-coder-plus"),
            ["session/new", "session/prompt"]
        );
    }

    #[test]
    fn a_tool_call_marks_the_end_of_narration() {
        assert_eq!(
            client(None).on_update(&json!({"sessionUpdate": "tool_call"}))[0],
            AgentEvent::ToolCall
        );
    }

    #[test]
    fn parallel_tool_calls_are_one_turn() {
        let mut client = client(None);
        let call = json!({"sessionUpdate": "tool_call"});
        let thought = json!({"sessionUpdate": "agent_thought_chunk"});
        let events = [&call, &call, &call, &thought, &call]
            .into_iter()
            .flat_map(|update| client.on_update(update));
        assert_eq!(
            events
                .filter(|event| *event == AgentEvent::Turn(None))
                .count(),
            2
        );
    }

    /// The option that is chosen when permission is asked for `request`, after these updates.
    fn permission_after(updates: &[Value], request: Value) -> String {
        let mut client = client(None);
        for update in updates {
            client.on_update(update);
        }
        let options =
            ["allow_once", "reject_once"].map(|kind| json!({"kind": kind, "optionId": kind}));
        let params = json!({"toolCall": request, "options": options});
        let events = client.on_permission_request(&json!(1), &lenient::read(&params));
        let Some(AgentEvent::Reply(reply)) = events.last() else {
            panic!("{events:?}")
        };
        text_at(reply, "/result/outcome/optionId").to_owned()
    }

    fn read_call() -> Value {
        json!({
            "sessionUpdate": "tool_call",
            "toolCallId": "a",
            "kind": "read",
            "locations": [{"path": "/code/a.rs"}],
        })
    }

    #[test]
    fn a_permission_request_with_only_an_id_is_judged_by_its_tool_call() {
        assert_eq!(
            permission_after(&[read_call()], json!({"toolCallId": "a", "kind": null})),
            "allow_once"
        );
        assert_eq!(
            permission_after(&[read_call()], json!({"toolCallId": "unknown"})),
            "reject_once"
        );
    }

    #[test]
    fn the_latest_word_on_a_tool_call_decides_its_permission() {
        let only_id = json!({"toolCallId": "a"});
        let moved = json!({
            "sessionUpdate": "tool_call_update",
            "toolCallId": "a",
            "locations": [{"path": "/etc/x"}],
        });
        let reused = json!({"sessionUpdate": "tool_call", "toolCallId": "a"});
        assert_eq!(
            permission_after(&[read_call(), moved], only_id.clone()),
            "reject_once"
        );
        assert_eq!(
            permission_after(&[read_call(), reused], only_id),
            "reject_once"
        );
        assert_eq!(
            permission_after(&[read_call()], json!({"toolCallId": "a", "kind": "edit"})),
            "reject_once"
        );
    }

    #[test]
    fn a_field_of_the_wrong_type_does_not_keep_an_earlier_permission() {
        for field in ["kind", "locations"] {
            let request = json!({"toolCallId": "a", field: 7});
            assert_eq!(permission_after(&[read_call()], request), "reject_once");
        }
    }

    #[test]
    fn a_cost_that_it_states_is_kept() {
        let mut client = client(None);
        client.on_update(
            &json!({"sessionUpdate": "usage_update", "cost": {"amount": 4.2, "currency": "USD"}}),
        );
        assert_eq!(
            client.on_prompt_result(&PromptResult::default())[0],
            AgentEvent::Usage(Usage {
                cost_usd: Some(4.2),
                ..Usage::default()
            })
        );
    }

    #[test]
    fn only_reading_inside_the_checkout_is_permitted() {
        let answer = |kind: &str, paths: &[&str]| {
            let options = ["allow_always", "allow_once", "reject_once"]
                .map(|kind| json!({"kind": kind, "optionId": kind}));
            let locations: Vec<_> = paths.iter().map(|path| json!({"path": path})).collect();
            let params =
                json!({"toolCall": {"kind": kind, "locations": locations}, "options": options});
            let events = client(None)
                .parse(&json!({"id": 1, "method": "session/request_permission", "params": params}));
            let Some(AgentEvent::Reply(reply)) = events.last() else {
                panic!("{events:?}")
            };
            text_at(reply, "/result/outcome/optionId").to_owned()
        };
        assert_eq!(answer("read", &["/code/a.rs", "b.rs"]), "allow_once");
        for paths in [&["/code/../x"][..], &["/code/a", "/codex"], &[]] {
            assert_eq!(answer("read", paths), "reject_once", "{paths:?}");
        }
        for kind in ["edit", "execute", "fetch", "switch_mode", "other", ""] {
            assert_eq!(answer(kind, &["/code/a.rs"]), "reject_once", "{kind}");
        }
    }
}
