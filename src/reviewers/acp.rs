//! Any agent that speaks the Agent Client Protocol: one session, one prompt, and permission only to
//! read.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::time::Instant;

use futures_util::future::BoxFuture;
use serde_json::{Value, json};

use super::program::Program;
use super::route::Route;
use super::stream::{self, Native, Parser, items, text, tokens};
use super::tool_turns::ToolTurns;
use super::{Call, Cause, Failure, Reviewer, agents};
use crate::config::ReviewerSettings;
use crate::model::Usage;

const PROTOCOL_VERSION: u64 = 1;
const LOGIN_REQUIRED: i64 = -32000;
const NO_SUCH_METHOD: i64 = -32601;

pub struct AcpReviewer {
    pub program: Program,
    pub settings: ReviewerSettings,
    /// None unless its program is one of the agent CLIs.
    pub route: Option<Route>,
}

impl Reviewer for AcpReviewer {
    fn answer<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(async move {
            let folder = agents::empty_folder(call.scratch)
                .map_err(|error| Failure::new(format!("cannot prepare its folder: {error}")))?;
            let mut launch = self.program.launch(&folder);
            let mut fresh_secrets = Vec::new();
            if let Some(route) = &self.route {
                fresh_secrets = route.apply(&mut launch, call.scratch, None).await?;
            }
            let redactor = call.redactor.also_hiding(fresh_secrets);
            let call = Call {
                redactor: &redactor,
                out: &mut *call.out,
                ..call
            };
            let mut client =
                Client::new(&self.settings, &call.request.checkout, &call.request.prompt);
            (launch.stdin, launch.is_dialogue) = (format!("{}\n", client.greeting()), true);
            stream::converse(
                self.program.start(launch, &call)?,
                Some(Box::new(client)),
                call,
            )
            .await
        })
    }

    fn overhead_tokens(&self) -> u64 {
        agents::OVERHEAD_TOKENS
    }
}

/// Our side of the dialogue. One request of ours is open at a time.
struct Client {
    checkout: PathBuf,
    prompt: String,
    model: Option<String>,
    effort: Option<String>,
    /// The number and method of the open request.
    open: (u64, &'static str),
    /// The requests that follow, the last first.
    planned: Vec<(&'static str, Value)>,
    /// What was reported before the end, by an agent that does so.
    usage: Usage,
    cost_usd: Option<f64>,
    /// What has been said of each tool call that is under way, by its id. A later message names
    /// only what has changed.
    tool_calls: HashMap<String, Value>,
    turns: ToolTurns,
}

impl Client {
    fn new(settings: &ReviewerSettings, checkout: &Path, prompt: &str) -> Self {
        Self {
            checkout: checkout.into(),
            prompt: prompt.into(),
            model: settings.model.clone(),
            effort: settings.effort.map(|effort| effort.to_string()),
            open: (0, ""),
            planned: vec![(
                "session/new",
                json!({"cwd": checkout.to_string_lossy(), "mcpServers": []}),
            )],
            usage: Usage::default(),
            cost_usd: None,
            tool_calls: HashMap::new(),
            turns: ToolTurns::default(),
        }
    }

    fn greeting(&mut self) -> Value {
        let can = json!({"fs": {"readTextFile": false, "writeTextFile": false}, "terminal": false});
        let who = json!({"name": "swisscheese", "version": env!("CARGO_PKG_VERSION")});
        self.request(
            "initialize",
            json!({"protocolVersion": PROTOCOL_VERSION, "clientCapabilities": can, "clientInfo": who}),
        )
    }

    fn request(&mut self, method: &'static str, params: Value) -> Value {
        self.open = (self.open.0 + 1, method);
        json!({"jsonrpc": "2.0", "id": self.open.0, "method": method, "params": params})
    }

    fn response(&mut self, event: &Value) -> Vec<Native> {
        let result = &event["result"];
        let mut meanings = match self.open.1 {
            method if event["error"].is_object() => {
                let reason = format!(
                    "{method}: {} {}",
                    text(event, "/error/message"),
                    text(event, "/error/data/details")
                );
                let failure = if event["error"]["code"] == LOGIN_REQUIRED {
                    Failure::of(Cause::Login, reason)
                } else {
                    // Some agents pass their server's status on as the code. Those of the protocol
                    // are negative.
                    Failure::from_event(event["error"]["code"].as_u64(), &reason)
                };
                return vec![Native::Ended(Err(failure)), Native::HangUp];
            }
            "initialize" if result["protocolVersion"] != PROTOCOL_VERSION => {
                let reason = format!(
                    "it speaks version {} of ACP, and not {PROTOCOL_VERSION}",
                    result["protocolVersion"]
                );
                return vec![Native::Hopeless(Failure::new(reason))];
            }
            "session/prompt" => return self.end(result),
            "session/new" => self.plan(result),
            _ => Vec::new(),
        };
        meanings.extend(
            self.planned
                .pop()
                .map(|(method, params)| Native::Reply(self.request(method, params))),
        );
        meanings
    }

    /// Plans the prompt, and before it the requests that choose model and effort.
    fn plan(&mut self, session: &Value) -> Vec<Native> {
        let (id, mut meanings) = (&session["sessionId"], Vec::new());
        self.planned.push((
            "session/prompt",
            json!({"sessionId": id, "prompt": [{"type": "text", "text": self.prompt}]}),
        ));
        let option = |category: &str| {
            items(session, "/configOptions").find(|option| option["category"] == category)
        };
        let choose = |option: &Value, value: &str| {
            (
                "session/set_config_option",
                json!({"sessionId": id, "configId": option["id"], "value": value}),
            )
        };
        if let Some(effort) = &self.effort {
            match option("thought_level")
                .filter(|option| items(option, "/options").any(|it| it["value"] == **effort))
            {
                Some(option) => self.planned.push(choose(option, effort)),
                None => meanings.push(Native::Warning(format!(
                    "it does not offer the effort {effort}"
                ))),
            }
        }
        let current = option("model").map_or(text(session, "/models/currentModelId"), |option| {
            text(option, "/currentValue")
        });
        let listed = |name: &str| {
            items(session, "/models/availableModels").find(|model| model["name"] == name)
        };
        let wanted = self
            .model
            .as_deref()
            .map(|name| listed(name).map_or(name, |model| text(model, "/modelId")));
        match (wanted.filter(|model| *model != current), option("model")) {
            (None, _) => meanings.push(Native::Model(
                self.model.as_deref().unwrap_or(current).into(),
            )),
            (Some(model), Some(option)) => self.planned.push(choose(option, model)),
            (Some(_), None) if current.is_empty() => {
                meanings.push(Native::Warning("it offers no choice of model".into()))
            }
            (Some(model), None) => self.planned.push((
                "session/set_model",
                json!({"sessionId": id, "modelId": model}),
            )),
        }
        meanings
    }

    fn end(&self, result: &Value) -> Vec<Native> {
        let ended = match text(result, "/stopReason") {
            "end_turn" => Ok(()),
            reason => Err(Failure::new(format!(
                "it stopped early: {}",
                reason.replace('_', " ")
            ))),
        };
        let total = std::cmp::max_by_key(self.usage, usage(&result["usage"]), Usage::weighted);
        vec![
            Native::Usage(Usage {
                cost_usd: self.cost_usd,
                ..total
            }),
            Native::Ended(ended),
            Native::HangUp,
        ]
    }

    fn update(&mut self, update: &Value) -> Vec<Native> {
        let piece = [
            text(update, "/content/text"),
            text(update, "/content/resource/text"),
        ]
        .concat();
        match text(update, "/sessionUpdate") {
            "agent_message_chunk" => {
                self.usage += usage(&update["_meta"]["usage"]);
                self.turns.end_turn();
                vec![Native::Text(piece)]
            }
            "agent_thought_chunk" => {
                self.turns.end_turn();
                vec![Native::Aside(piece)]
            }
            "tool_call" => {
                let mut meanings = vec![Native::ToolCall];
                if self.turns.begin_call(Instant::now()) {
                    meanings.push(Native::Turn(None));
                }
                meanings.push(
                    match (text(update, "/kind"), text(update, "/locations/0/path")) {
                        ("read", path) if !path.is_empty() => Native::FileRead(path.into()),
                        _ => Native::Activity(text(update, "/title").into()),
                    },
                );
                // An id can be used again, and nothing of the earlier call may count for this one.
                self.tool_calls.remove(text(update, "/toolCallId"));
                meanings.extend(self.follow_tool_call(update));
                meanings
            }
            "tool_call_update" => self.follow_tool_call(update).into_iter().collect(),
            "usage_update" if update["cost"]["currency"] == "USD" => {
                self.cost_usd = update["cost"]["amount"].as_f64().filter(|cost| *cost > 0.0);
                // At once, since a call that fails or is stopped never gets to its end.
                vec![Native::Usage(Usage {
                    cost_usd: self.cost_usd,
                    ..Usage::default()
                })]
            }
            "user_message_chunk"
            | "plan"
            | "usage_update"
            | "available_commands_update"
            | "current_mode_update"
            | "config_option_update"
            | "session_info_update" => Vec::new(),
            kind => Native::unknown("session/update", kind),
        }
    }

    /// Adds `update` to what is known of its tool call, and returns all of that.
    fn merge_tool_call(&mut self, update: &Value) -> Value {
        let Some(id) = update["toolCallId"].as_str() else {
            return update.clone();
        };
        let known = self
            .tool_calls
            .entry(id.into())
            .or_insert_with(|| json!({}));
        for field in ["kind", "title", "locations"] {
            if !update[field].is_null() {
                known[field] = update[field].clone();
            }
        }
        known.clone()
    }

    /// Returns its result, if the tool call has ended.
    fn follow_tool_call(&mut self, update: &Value) -> Option<Native> {
        let tool = self.merge_tool_call(update);
        let status = text(update, "/status");
        if !matches!(status, "completed" | "failed") {
            return None;
        }
        self.tool_calls.remove(text(update, "/toolCallId"));
        self.turns.end_call(Instant::now());
        if tool["kind"] == "think" {
            return None;
        }
        Some(Native::tool_result(
            status == "failed",
            text(update, "/content/0/content/text"),
        ))
    }

    /// Never "always": the next request could be another matter.
    fn permission(&mut self, event: &Value) -> Vec<Native> {
        let tool = &self.merge_tool_call(&event["params"]["toolCall"]);
        let is_inside = |place: &Value| {
            let path = self.checkout.join(text(place, "/path"));
            path.starts_with(&self.checkout)
                && path.components().all(|part| part != Component::ParentDir)
        };
        let is_allowed = match text(tool, "/kind") {
            "think" => true,
            "read" | "search" => {
                items(tool, "/locations").len() > 0 && items(tool, "/locations").all(is_inside)
            }
            _ => false,
        };
        let kind = if is_allowed {
            "allow_once"
        } else {
            "reject_once"
        };
        let outcome = match items(event, "/params/options").find(|option| option["kind"] == kind) {
            Some(option) => json!({"outcome": "selected", "optionId": option["optionId"]}),
            None => json!({"outcome": "cancelled"}),
        };
        let reply = Native::Reply(
            json!({"jsonrpc": "2.0", "id": event["id"], "result": {"outcome": outcome}}),
        );
        let refusal = (!is_allowed)
            .then(|| Native::Activity(format!("was refused {}", text(tool, "/title"))));
        refusal.into_iter().chain([reply]).collect()
    }
}

impl Parser for Client {
    fn parse(&mut self, event: &Value) -> Vec<Native> {
        match (text(event, "/method"), event.get("id")) {
            ("", Some(id)) if *id == self.open.0 => self.response(event),
            ("session/update", None) => self.update(&event["params"]["update"]),
            ("session/request_permission", Some(_)) => self.permission(event),
            (method, Some(id)) if !method.is_empty() => {
                let error = json!({"code": NO_SUCH_METHOD, "message": "This client offers nothing of its own"});
                vec![Native::Reply(
                    json!({"jsonrpc": "2.0", "id": id, "error": error}),
                )]
            }
            // The protocol keeps these for extensions, which may be ignored.
            (method, _) if method.starts_with('_') => Vec::new(),
            (method, _) => Native::unknown("message", method),
        }
    }

    fn may_be_thinking(&self, _has_begun: bool) -> bool {
        self.open.1 == "session/prompt"
    }
}

/// One that has sent its greeting.
#[cfg(any(test, fuzzing))]
pub(super) fn parser() -> Box<dyn Parser> {
    let settings = ReviewerSettings::new("acp".into(), crate::config::Agent::Acp);
    let mut client = Client::new(&settings, "/checkout".as_ref(), "Review this");
    client.greeting();
    Box::new(client)
}

/// Agents differ on whether cached and reasoning tokens are part of input and output. Their totals
/// tell.
fn usage(said: &Value) -> Usage {
    let [input, output, total, read, written, reasoning] = [
        "/inputTokens",
        "/outputTokens",
        "/totalTokens",
        "/cachedReadTokens",
        "/cachedWriteTokens",
        "/thoughtTokens",
    ]
    .map(|at| tokens(said, at));
    let unexplained = total.saturating_sub(input + output);
    let cache = Some(read + written)
        .filter(|cache| *cache <= unexplained)
        .unwrap_or(0);
    Usage {
        input_tokens: input + cache,
        cached_input_tokens: read,
        output_tokens: (output + unexplained - cache).max(reasoning),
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
        client.greeting();
        client
    }

    fn replay(agent: &str, model: Option<&str>) -> Vec<Native> {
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
    fn each_recorded_session_ends_well_with_its_usage() {
        for (agent, output) in [
            ("gemini", 30),
            ("qwen", 50),
            ("opencode", 50),
            ("copilot", 50),
        ] {
            let meanings = replay(agent, None);
            let [
                ..,
                Native::Usage(usage),
                Native::Ended(Ok(())),
                Native::HangUp,
            ] = meanings[..]
            else {
                panic!("{meanings:?}")
            };
            assert_eq!(
                (
                    usage.input_tokens,
                    usage.cached_input_tokens,
                    usage.output_tokens
                ),
                (1000, 400, output),
                "{agent}"
            );
            assert!(
                !meanings
                    .iter()
                    .any(|meaning| matches!(meaning, Native::Unknown(_))),
                "{agent}"
            );
        }
    }

    #[test]
    fn the_model_is_chosen_in_the_way_that_the_agent_offers() {
        let methods = |agent, model| -> Vec<String> {
            let replies = replay(agent, Some(model)).into_iter();
            replies
                .filter_map(|it| {
                    if let Native::Reply(reply) = it {
                        Some(text(&reply, "/method").into())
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
            client(None).update(&json!({"sessionUpdate": "tool_call"}))[0],
            Native::ToolCall
        );
    }

    #[test]
    fn parallel_tool_calls_are_one_turn() {
        let mut client = client(None);
        let call = json!({"sessionUpdate": "tool_call"});
        let thought = json!({"sessionUpdate": "agent_thought_chunk"});
        let meanings = [&call, &call, &call, &thought, &call]
            .into_iter()
            .flat_map(|update| client.update(update));
        assert_eq!(
            meanings
                .filter(|meaning| *meaning == Native::Turn(None))
                .count(),
            2
        );
    }

    /// The option that is chosen when permission is asked for `request`, after these updates.
    fn permission_after(updates: &[Value], request: Value) -> String {
        let mut client = client(None);
        for update in updates {
            client.update(update);
        }
        let options =
            ["allow_once", "reject_once"].map(|kind| json!({"kind": kind, "optionId": kind}));
        let meanings = client
            .permission(&json!({"id": 1, "params": {"toolCall": request, "options": options}}));
        let Some(Native::Reply(reply)) = meanings.last() else {
            panic!("{meanings:?}")
        };
        text(reply, "/result/outcome/optionId").to_owned()
    }

    fn read_call() -> Value {
        json!({"sessionUpdate": "tool_call", "toolCallId": "a", "kind": "read", "locations": [{"path": "/code/a.rs"}]})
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
        let moved = json!({"sessionUpdate": "tool_call_update", "toolCallId": "a", "locations": [{"path": "/etc/x"}]});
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
    fn a_cost_that_it_states_is_kept() {
        let mut client = client(None);
        client.update(
            &json!({"sessionUpdate": "usage_update", "cost": {"amount": 4.2, "currency": "USD"}}),
        );
        assert_eq!(
            client.end(&Value::Null)[0],
            Native::Usage(Usage {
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
            let meanings = client(None)
                .parse(&json!({"id": 1, "method": "session/request_permission", "params": params}));
            let Some(Native::Reply(reply)) = meanings.last() else {
                panic!("{meanings:?}")
            };
            text(reply, "/result/outcome/optionId").to_owned()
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
