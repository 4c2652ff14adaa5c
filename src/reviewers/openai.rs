//! One streamed call to a chat-completions endpoint. The model has no tools, and no process is started.

use std::process::ExitStatus;
use std::time::Duration;

use futures_util::future::BoxFuture;
use reqwest::{Client, Response, StatusCode};
use serde_json::{Value, json};

use super::process::{Channel, check_size, silence};
use super::records::SCHEMA_NOTE;
use super::stream::{Listener, Native, Parser, text, tokens};
use super::{Call, Cause, Failure, Reviewer, environment};
use crate::config::{BaseUrl, ReviewerSettings};
use crate::contract::{Usage, UserError};

const NO_TOOLS: &str = "\nYou have no tools and no copy of the code. Judge from the diff alone.\n";
/// The answer.
const OVERHEAD_TOKENS: u64 = 2_000;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

/// Tokens. No model answers at greater length, so with this much room there is no need to name a limit.
const LONGEST_ANSWER: u64 = 128_000;

/// What a server may refuse, and is then asked without.
#[derive(Clone, Copy, Default, PartialEq)]
struct Extras<'a> {
    schema: Option<&'a Value>,
    most_tokens: Option<u64>,
}

pub struct ChatReviewer {
    settings: ReviewerSettings,
    url: BaseUrl,
    key: Option<String>,
}

impl ChatReviewer {
    /// The first variable of `env` holds the key.
    pub fn new(settings: ReviewerSettings) -> Result<Self, UserError> {
        let unset = |name| UserError::new(format!("{name} is not set"), "set it, or take it out of `env`");
        let key = settings.env.first().map(|name| environment::value(name).ok_or_else(|| unset(name))).transpose()?;
        let url = settings.base_url.clone().ok_or_else(|| UserError::new("it has no server", "add base_url"))?;
        Ok(Self { settings, url, key })
    }

    fn client(&self) -> reqwest::Result<Client> {
        // A redirect would take the code to a server that the user has not named.
        let mut client = Client::builder().redirect(reqwest::redirect::Policy::none()).connect_timeout(CONNECT_TIMEOUT);
        if self.url.endpoint.is_loopback() {
            client = client.no_proxy();
        }
        // Plain HTTP must work on a machine that has no certificates.
        if self.url.text.starts_with("http:") { client.tls_certs_only([]).build() } else { client.build() }
    }

    async fn post(&self, prompt: &str, Extras { schema, most_tokens }: Extras<'_>) -> Result<Response, Failure> {
        let content = [prompt, NO_TOOLS, schema.map_or("", |_| SCHEMA_NOTE)].concat();
        let mut body = json!({
            "model": self.settings.model,
            "messages": [{"role": "user", "content": content}],
            "stream": true,
            "stream_options": {"include_usage": true},
        });
        if let Some(effort) = self.settings.effort {
            body["reasoning_effort"] = effort.to_string().into();
        }
        if let Some(tokens) = most_tokens {
            body["max_completion_tokens"] = tokens.into();
        }
        if let Some(schema) = schema {
            body["response_format"] =
                json!({"type": "json_schema", "json_schema": {"name": "answer", "strict": true, "schema": schema}});
        }
        let (base, query) = self.url.text.split_at(self.url.text.find('?').unwrap_or(self.url.text.len()));
        let address = format!("{}/chat/completions{query}", base.trim_end_matches('/'));
        let request = self.client().map_err(|error| self.broken(&error))?.post(address).json(&body);
        let request = self.key.iter().fold(request, |request, key| request.bearer_auth(key));
        request.send().await.map_err(|error| self.broken(&error))
    }

    async fn open(&self, prompt: &str, extras: Extras<'_>, listener: &mut Listener<'_>) -> Result<Response, Failure> {
        let mut tries = vec![extras, Extras { schema: None, ..extras }, Extras::default()];
        tries.dedup();
        let (mut response, mut taken) = (self.post(prompt, extras).await?, extras);
        for fewer in tries.into_iter().skip(1) {
            if [StatusCode::BAD_REQUEST, StatusCode::UNPROCESSABLE_ENTITY].contains(&response.status()) {
                (response, taken) = (self.post(prompt, fewer).await?, fewer);
            }
        }
        let losses = [
            (taken.schema != extras.schema, "a schema, so corrections are not held to one"),
            (taken.most_tokens != extras.most_tokens, "a limit on tokens, so unseen reasoning can pass the budget"),
        ];
        for (_, what) in losses.into_iter().filter(|(is_lost, _)| *is_lost && response.status().is_success()) {
            listener.take(Native::Warning(format!("its server refuses {what}")))?;
        }
        if response.status().is_success() { Ok(response) } else { Err(self.refusal(response).await) }
    }

    async fn refusal(&self, mut response: Response) -> Failure {
        let wait = response.headers().get("retry-after").and_then(|value| value.to_str().ok()?.parse().ok());
        let (status, body) = (response.status(), response.chunk().await.ok().flatten().unwrap_or_default());
        let said = serde_json::from_slice(&body).ok().and_then(|body| complaint(&body));
        let said = said.unwrap_or_else(|| String::from_utf8_lossy(&body).into_owned());
        let (cause, hint) = match status.as_u16() {
            401 | 403 => (Cause::Login, "; the first variable of `env` must hold its key"),
            429 if String::from_utf8_lossy(&body).contains("insufficient_quota") => (Cause::Other, ""),
            408 | 429 | 500.. => (Cause::Passing(wait.map(Duration::from_secs)), ""),
            300..=399 | 404 => (Cause::Other, "; check `model`, and `base_url`, which often ends in /v1"),
            _ => (Cause::Other, ""),
        };
        let failure = Failure::of(cause, format!("{} answered {status}{hint}: {said}", self.url.endpoint));
        Failure { is_unbilled: !status.is_server_error() || status == StatusCode::SERVICE_UNAVAILABLE, ..failure }
    }

    fn broken(&self, error: &reqwest::Error) -> Failure {
        let root = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source()).last();
        let (server, why) = (&self.url.endpoint, root.map(ToString::to_string).unwrap_or_default());
        match error.is_connect() || error.is_builder() {
            true => Failure::new(format!("cannot reach {server}: {why}; start it, or check `base_url`")).unbilled(),
            false => Failure::of(Cause::Passing(None), format!("the connection to {server} broke: {why}")),
        }
    }

    async fn follow(
        &self,
        prompt: &str,
        extras: Extras<'_>,
        idle: Duration,
        listener: &mut Listener<'_>,
    ) -> Result<(), Failure> {
        let mut response =
            tokio::time::timeout(idle, self.open(prompt, extras, listener)).await.map_err(|_| silence(idle))??;
        // A server may ignore the wish for a stream.
        let is_whole =
            response.headers().get("content-type").is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
        let (mut unread, mut total) = (Vec::new(), 0);
        let mut hear = |bytes: &[u8]| {
            let text = String::from_utf8_lossy(bytes);
            let mut events = text
                .lines()
                .filter_map(|line| line.strip_prefix("data:"))
                .map(str::trim)
                .filter(|data| *data != "[DONE]");
            match is_whole && !text.starts_with("data:") {
                true => listener.hear(Channel::Stdout, &text.replace(['\n', '\r'], " ")),
                false => events.try_for_each(|event| listener.hear(Channel::Stdout, event)),
            }
        };
        while let Some(chunk) = tokio::time::timeout(idle, response.chunk())
            .await
            .map_err(|_| silence(idle))?
            .map_err(|error| self.broken(&error))?
        {
            total += chunk.len();
            check_size(total)?;
            let end =
                chunk.iter().rposition(|byte| *byte == b'\n').filter(|_| !is_whole).map(|last| unread.len() + last);
            unread.extend_from_slice(&chunk);
            let lines: Vec<u8> = end.map(|end| unread.drain(..=end).collect()).unwrap_or_default();
            if !lines.is_empty() {
                hear(&lines)?;
            }
            // A proxy may keep the connection open after this.
            if lines.trim_ascii_end().ends_with(b"[DONE]") {
                break;
            }
        }
        hear(&unread)
    }
}

impl Reviewer for ChatReviewer {
    fn answer<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(async move {
            let prompt = &call.request.prompt;
            let room = call.caps.tokens.saturating_sub(prompt.len() as u64 / 3).max(OVERHEAD_TOKENS);
            let extras = Extras { schema: call.schema, most_tokens: (room < LONGEST_ANSWER).then_some(room) };
            let mut listener = Listener::new(Some(Box::new(Chunks::new(prompt))), call.redactor, call.out);
            let followed = self.follow(prompt, extras, call.idle_timeout, &mut listener).await;
            listener.finish(followed.map(|()| ExitStatus::default()))
        })
    }

    fn overhead_tokens(&self) -> u64 {
        OVERHEAD_TOKENS
    }
}

fn complaint(body: &Value) -> Option<String> {
    ["/error/message", "/error", "/message", "/detail"]
        .iter()
        .find_map(|at| Some(body.pointer(at)?.as_str()?.to_owned()))
}

pub(super) struct Chunks {
    /// The prompt's bytes, but for white space.
    letters: u64,
    usage: Option<Usage>,
}

impl Chunks {
    pub(super) fn new(prompt: &str) -> Self {
        let letters = prompt.bytes().filter(|byte| !byte.is_ascii_whitespace()).count() as u64;
        Self { letters, usage: None }
    }
}

/// `content` is a string or a list of parts, and a server can change between the two within one answer.
fn read_content(content: &Value, meanings: &mut Vec<Native>) {
    match content {
        Value::Null => {}
        Value::String(piece) => meanings.push(Native::Text(piece.clone())),
        Value::Array(parts) => {
            for part in parts {
                read_content(part, meanings);
            }
        }
        part if is_reasoning(part) => meanings.push(Native::Aside(reasoning_in(part))),
        part => match ["/text/value", "/text", "/refusal"].into_iter().find_map(|at| part.pointer(at)) {
            Some(inner) => read_content(inner, meanings),
            // A part of an unknown kind is passed on as it came, and so is asked about like any other stray text.
            None => meanings.push(Native::Text(part.to_string())),
        },
    }
}

fn is_reasoning(part: &Value) -> bool {
    let kind = text(part, "/type");
    part["thought"] == true || ["think", "thought", "reasoning"].into_iter().any(|word| kind.contains(word))
}

/// The text of a reasoning part, which can be a list of parts in its turn.
fn reasoning_in(part: &Value) -> String {
    match part {
        Value::String(piece) => piece.clone(),
        Value::Array(parts) => parts.iter().map(reasoning_in).collect(),
        Value::Object(fields) => ["thinking", "reasoning", "text"]
            .into_iter()
            .filter_map(|name| fields.get(name))
            .map(reasoning_in)
            .collect(),
        _ => String::new(),
    }
}

impl Parser for Chunks {
    fn parse(&mut self, event: &Value) -> Vec<Native> {
        if !event["error"].is_null() {
            return vec![Native::Ended(Err(Failure::new(complaint(event).unwrap_or(event["error"].to_string()))))];
        }
        let choice = &event["choices"][0];
        let said = if choice["delta"].is_object() { &choice["delta"] } else { &choice["message"] };
        let mut meanings = vec![Native::Aside([text(said, "/reasoning_content"), text(said, "/reasoning")].concat())];
        read_content(&said["content"], &mut meanings);
        read_content(&said["refusal"], &mut meanings);
        meanings.extend(match text(choice, "/finish_reason") {
            "" => None,
            "stop" | "eos" | "end_turn" => Some(Native::Ended(Ok(()))),
            "length" => {
                Some(Native::Ended(Err(Failure::new("its answer was cut off at the model's output or context limit"))))
            }
            other => Some(Native::Ended(Err(Failure::new(format!("it stopped early: {other}"))))),
        });
        if event["usage"].is_object() {
            self.usage = Some(Usage {
                input_tokens: tokens(event, "/usage/prompt_tokens"),
                cached_input_tokens: tokens(event, "/usage/prompt_tokens_details/cached_tokens"),
                output_tokens: tokens(event, "/usage/completion_tokens"),
                reasoning_tokens: tokens(event, "/usage/completion_tokens_details/reasoning_tokens"),
                cost_usd: event["usage"]["cost"].as_f64(),
            });
        }
        meanings
    }

    /// Ollama drops part of a prompt that does not fit its context, and does not say so. A count that is merely low may
    /// leave out what was cached, so it must be far too low and still a context's worth, or else just a context's size.
    fn finish(&mut self) -> Vec<Native> {
        let Some(usage) = self.usage else { return Vec::new() };
        let reason = format!(
            "its server read only {} tokens of the prompt; give the model a larger context",
            usage.input_tokens
        );
        let is_a_size = (10..20).any(|power| usage.input_tokens.abs_diff(1 << power) <= 4);
        let was_cut = (2_000..self.letters / 6).contains(&usage.input_tokens)
            || is_a_size && usage.input_tokens < self.letters / 4;
        [Native::Usage(usage)].into_iter().chain(was_cut.then(|| Native::Ended(Err(Failure::new(reason))))).collect()
    }

    /// The chat templates of some models write the opening tag themselves.
    fn may_start_in_reasoning(&self) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer_in(choice: Value) -> String {
        let meanings = Chunks::new("").parse(&json!({"choices": [choice]}));
        meanings.into_iter().filter_map(|it| if let Native::Text(text) = it { Some(text) } else { None }).collect()
    }

    #[test]
    fn the_text_parts_of_a_list_are_the_answer_and_its_reasoning_parts_are_not() {
        let content = json!([
            {"type": "thinking", "thinking": [{"type": "text", "text": "draft"}]},
            {"type": "reasoning", "text": "draft"},
            {"type": "text", "text": "draft", "thought": true},
            {"type": "text", "text": "a"},
            {"type": "output_text", "text": {"value": "b"}},
            "c",
        ]);
        assert_eq!(answer_in(json!({"delta": {"content": content}})), "abc");
        assert_eq!(answer_in(json!({"delta": null, "message": {"content": content}})), "abc");
    }

    #[test]
    fn a_refusal_or_a_part_of_an_unknown_kind_is_not_dropped() {
        assert_eq!(answer_in(json!({"delta": {"refusal": "No"}})), "No");
        assert!(answer_in(json!({"delta": {"content": [{"type": "note", "body": "It leaks"}]}})).contains("It leaks"));
    }

    #[test]
    fn a_prompt_that_the_server_cut_is_a_failure() {
        let fails = |read: u64| {
            let mut chunks = Chunks::new(&"let x = 1;\n".repeat(10_000));
            chunks.parse(&json!({"choices": [], "usage": {"prompt_tokens": read}}));
            matches!(chunks.finish().last(), Some(Native::Ended(Err(_))))
        };
        assert_eq!([1_024, 5_000, 16_384, 16_000, 32_768].map(fails), [true, true, true, false, false]);
    }
}
