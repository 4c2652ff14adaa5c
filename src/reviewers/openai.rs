//! One streamed call to a chat-completions endpoint. The model has no tools, and no process is
//! started.

use std::process::ExitStatus;
use std::time::Duration;

use futures_util::future::BoxFuture;
use reqwest::{Client, Response, StatusCode};
use serde_json::{Value, json};

use super::process::{Channel, check_size, silence};
use super::records::SCHEMA_NOTE;
use super::stream::{Listener, Native, Parser, text, tokens};
use super::{Call, Cause, Failure, LONGEST_WAIT, Reviewer, environment};
use crate::config::{BaseUrl, Effort, ReviewerSettings};
use crate::model::{Usage, UserError, now};
use crate::tls;

const NO_TOOLS: &str = "\nYou have no tools and no copy of the code. Judge from the diff alone.\n";
/// The answer.
const OVERHEAD_TOKENS: u64 = 2_000;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_ERROR_BYTES: usize = 16 << 10;

/// Tokens. No model answers at greater length, so with this much room there is no need to name a
/// limit.
const LONGEST_ANSWER: u64 = 128_000;

/// What a server may refuse, and is then asked without.
#[derive(Clone, Copy)]
struct Extras<'a> {
    schema: Option<&'a Value>,
    effort: Option<Effort>,
    token_limit: Option<(u64, LimitField)>,
}

/// The names under which a limit on the answer is sent.
#[derive(Clone, Copy, PartialEq)]
enum LimitField {
    /// Ollama silently ignores `max_completion_tokens`, and OpenAI's reasoning models refuse
    /// `max_tokens`.
    Both,
    MaxCompletionTokens,
    MaxTokens,
}

impl Extras<'_> {
    /// Gives up the one that the server's complaint names, or else the next in turn. Returns false
    /// if none is left.
    fn give_up_one(&mut self, complaint: &str) -> bool {
        let complaint = complaint.to_lowercase();
        let names = |words: &[&str]| words.iter().any(|word| complaint.contains(word));
        let names_limit =
            self.token_limit.is_some() && names(&["max_tokens", "max_completion_tokens"]);
        if self.effort.is_some() && !names_limit && names(&["reasoning", "think"]) {
            self.effort = None;
        } else if self.schema.is_some() && !names_limit {
            self.schema = None;
        } else if let Some((tokens, field)) = self.token_limit {
            self.token_limit = match field {
                LimitField::Both => Some((tokens, LimitField::MaxCompletionTokens)),
                LimitField::MaxCompletionTokens => Some((tokens, LimitField::MaxTokens)),
                LimitField::MaxTokens => None,
            };
        } else {
            return self.effort.take().is_some();
        }
        true
    }
}

pub struct ChatReviewer {
    settings: ReviewerSettings,
    url: BaseUrl,
    key: Option<String>,
}

impl ChatReviewer {
    /// The first variable of `env` holds the key.
    pub fn new(settings: ReviewerSettings) -> Result<Self, UserError> {
        let unset = |name| {
            UserError::new(
                format!("{name} is not set"),
                "set it, or take it out of `env`",
            )
        };
        let key = settings
            .env
            .first()
            .map(|name| environment::value(name).ok_or_else(|| unset(name)))
            .transpose()?;
        let url = settings
            .base_url
            .clone()
            .ok_or_else(|| UserError::new("it has no server", "add base_url"))?;
        Ok(Self { settings, url, key })
    }

    fn client(&self) -> reqwest::Result<Client> {
        // A redirect would take the code to a server that the user has not named.
        let mut client = Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT);
        if self.url.endpoint.is_loopback() {
            client = client.no_proxy();
        }
        client
            .tls_backend_preconfigured(tls::client_config(&self.url.text))
            .build()
    }

    async fn post(
        &self,
        prompt: &str,
        Extras {
            schema,
            effort,
            token_limit,
        }: Extras<'_>,
    ) -> Result<Response, Failure> {
        let content = [prompt, NO_TOOLS, schema.map_or("", |_| SCHEMA_NOTE)].concat();
        let mut body = json!({
            "model": self.settings.model,
            "messages": [{"role": "user", "content": content}],
            "stream": true,
            "stream_options": {"include_usage": true},
        });
        if let Some(effort) = effort {
            body["reasoning_effort"] = effort.to_string().into();
        }
        if let Some((tokens, field)) = token_limit {
            if field != LimitField::MaxTokens {
                body["max_completion_tokens"] = tokens.into();
            }
            if field != LimitField::MaxCompletionTokens {
                body["max_tokens"] = tokens.into();
            }
        }
        if let Some(schema) = schema {
            body["response_format"] = json!({"type": "json_schema", "json_schema": {"name": "answer", "strict": true, "schema": schema}});
        }
        let (base, query) = self
            .url
            .text
            .split_at(self.url.text.find('?').unwrap_or(self.url.text.len()));
        let address = format!("{}/chat/completions{query}", base.trim_end_matches('/'));
        let request = self
            .client()
            .map_err(|error| self.broken(&error))?
            .post(address)
            .json(&body);
        let request = self
            .key
            .iter()
            .fold(request, |request, key| request.bearer_auth(key));
        request.send().await.map_err(|error| self.broken(&error))
    }

    async fn open(
        &self,
        prompt: &str,
        wanted: Extras<'_>,
        listener: &mut Listener<'_>,
    ) -> Result<Response, Failure> {
        let mut taken = wanted;
        let response = loop {
            let response = self.post(prompt, taken).await?;
            let status = response.status();
            if status.is_success() {
                break response;
            }
            let refusal = Refusal::read(response).await;
            let is_invalid =
                [StatusCode::BAD_REQUEST, StatusCode::UNPROCESSABLE_ENTITY].contains(&status);
            if !is_invalid || !taken.give_up_one(&refusal.body) {
                return Err(self.failure(&refusal));
            }
        };
        let losses = [
            (
                taken.schema != wanted.schema,
                "a schema, so corrections are not held to one",
            ),
            (
                taken.effort != wanted.effort,
                "`effort` for this model, so it runs without one",
            ),
            (
                taken.token_limit.is_none() && wanted.token_limit.is_some(),
                "a limit on tokens, so unseen reasoning can pass the budget",
            ),
        ];
        for (is_lost, what) in losses {
            if is_lost {
                listener.take(Native::Warning(format!("its server refuses {what}")))?;
            }
        }
        Ok(response)
    }

    fn failure(
        &self,
        Refusal {
            status,
            retry_after,
            body,
        }: &Refusal,
    ) -> Failure {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let said = complaint(&json).unwrap_or_else(|| body.clone());
        let reason = |hint: &str| format!("{} answered {status}{hint}: {said}", self.url.endpoint);
        let key_hint = "; the first variable of `env` must hold its key";
        let long_wait = retry_after
            .filter(|wait| *status == StatusCode::TOO_MANY_REQUESTS && *wait > LONGEST_WAIT);
        if *status == StatusCode::PAYMENT_REQUIRED
            || long_wait.is_some()
            || is_usage_limit(&json["error"])
        {
            let end_of_wait =
                long_wait.and_then(|wait| (now() / 1000).checked_add_unsigned(wait.as_secs()));
            return Failure::usage_limit(
                &reason(""),
                json["error"]["resets_at"].as_i64().or(end_of_wait),
            );
        }
        let failure = match status.as_u16() {
            401 => Failure::of(Cause::Login, reason(key_hint)),
            // It can be about this one prompt, so the reviewer's other calls are still made.
            403 => Failure::new(reason(key_hint)),
            408 | 429 | 500.. => Failure::of(Cause::Passing(*retry_after), reason("")),
            300..=399 | 404 => Failure::new(reason(
                "; check `model`, and `base_url`, which often ends in /v1",
            )),
            _ => Failure::new(reason("")),
        };
        Failure {
            is_unbilled: !status.is_server_error() || *status == StatusCode::SERVICE_UNAVAILABLE,
            ..failure
        }
    }

    fn broken(&self, error: &reqwest::Error) -> Failure {
        if let Some(fault) = tls::certificate_fault(error) {
            return Failure::new(format!(
                "cannot trust {}: {fault}; {}",
                self.url.endpoint,
                tls::HINT
            ))
            .unbilled();
        }
        let root = std::iter::successors(Some(error as &dyn std::error::Error), |error| {
            error.source()
        })
        .last();
        let (server, why) = (
            &self.url.endpoint,
            root.map(ToString::to_string).unwrap_or_default(),
        );
        match error.is_connect() || error.is_builder() {
            true => Failure::new(format!(
                "cannot reach {server}: {why}; start it, or check `base_url`"
            ))
            .unbilled(),
            false => Failure::of(
                Cause::Passing(None),
                format!("the connection to {server} broke: {why}"),
            ),
        }
    }

    async fn follow(
        &self,
        prompt: &str,
        extras: Extras<'_>,
        idle: Duration,
        listener: &mut Listener<'_>,
    ) -> Result<(), Failure> {
        let mut response = self.open(prompt, extras, listener).await?;
        // A server may ignore the wish for a stream.
        let is_whole = response
            .headers()
            .get("content-type")
            .is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
        let (mut unread, mut total) = (Vec::new(), 0);
        let hear = |listener: &mut Listener<'_>, bytes: &[u8]| {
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
        while let Some(chunk) =
            tokio::time::timeout(listener.longest_silence(idle), response.chunk())
                .await
                .map_err(|_| silence(idle))?
                .map_err(|error| self.broken(&error))?
        {
            total += chunk.len();
            check_size(total)?;
            let end = chunk
                .iter()
                .rposition(|byte| *byte == b'\n')
                .filter(|_| !is_whole)
                .map(|last| unread.len() + last);
            unread.extend_from_slice(&chunk);
            let lines: Vec<u8> = end
                .map(|end| unread.drain(..=end).collect())
                .unwrap_or_default();
            if !lines.is_empty() {
                hear(listener, &lines)?;
            }
            // A proxy may keep the connection open after this.
            if lines.trim_ascii_end().ends_with(b"[DONE]") {
                break;
            }
        }
        hear(listener, &unread)
    }
}

impl Reviewer for ChatReviewer {
    fn answer<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(async move {
            let prompt = &call.request.prompt;
            let room = call
                .caps
                .tokens
                .saturating_sub(prompt.len() as u64 / 3)
                .max(OVERHEAD_TOKENS);
            let token_limit = (room < LONGEST_ANSWER).then_some((room, LimitField::Both));
            let extras = Extras {
                schema: call.schema,
                effort: self.settings.effort,
                token_limit,
            };
            let mut listener =
                Listener::new(Some(Box::new(Chunks::new(prompt))), call.redactor, call.out);
            let followed = self
                .follow(prompt, extras, call.idle_timeout, &mut listener)
                .await;
            listener.finish(followed.map(|()| ExitStatus::default()))
        })
    }

    fn overhead_tokens(&self) -> u64 {
        OVERHEAD_TOKENS
    }
}

/// An answer with an error status.
struct Refusal {
    status: StatusCode,
    retry_after: Option<Duration>,
    body: String,
}

impl Refusal {
    async fn read(mut response: Response) -> Self {
        let seconds = response
            .headers()
            .get("retry-after")
            .and_then(|value| value.to_str().ok()?.parse().ok());
        let mut body = Vec::new();
        // The status says enough where the body cannot be had.
        while body.len() < MAX_ERROR_BYTES
            && let Ok(Ok(Some(chunk))) =
                tokio::time::timeout(CONNECT_TIMEOUT, response.chunk()).await
        {
            body.extend_from_slice(&chunk);
        }
        let body = String::from_utf8_lossy(&body).into_owned();
        Self {
            status: response.status(),
            retry_after: seconds.map(Duration::from_secs),
            body,
        }
    }
}

fn is_usage_limit(error: &Value) -> bool {
    let names = [text(error, "/type"), text(error, "/code")];
    names
        .iter()
        .any(|name| ["insufficient_quota", "usage_limit_reached"].contains(name))
}

/// An error that comes after the status 200. Its `code` is the status that it would have had, or
/// else a word.
fn error_in_stream(holder: &Value) -> Failure {
    let error = &holder["error"];
    let message = complaint(holder).unwrap_or_else(|| error.to_string());
    if is_usage_limit(error) {
        return Failure::usage_limit(&message, error["resets_at"].as_i64());
    }
    let status = match (text(error, "/code"), text(error, "/type")) {
        ("server_error", _) | (_, "server_error") => Some(500),
        ("rate_limit_exceeded", _) => Some(429),
        (code, _) => error["code"].as_u64().or(code.parse().ok()),
    };
    match status {
        Some(status) => Failure::from_event(Some(status), &format!("{message} ({status})")),
        None => Failure::from_event(None, &message),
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
    /// Whether the model has written anything, which is then billed however the call ends.
    has_written: bool,
    is_answering: bool,
}

impl Chunks {
    pub(super) fn new(prompt: &str) -> Self {
        let letters = prompt
            .bytes()
            .filter(|byte| !byte.is_ascii_whitespace())
            .count() as u64;
        Self {
            letters,
            usage: None,
            has_written: false,
            is_answering: false,
        }
    }
}

/// `content` is a string or a list of parts, and a server can change between the two within one
/// answer.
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
        part => match ["/text/value", "/text", "/refusal"]
            .into_iter()
            .find_map(|at| part.pointer(at))
        {
            Some(inner) => read_content(inner, meanings),
            // A part of an unknown kind is passed on as it came, and so is asked about like any
            // other stray text.
            None => meanings.push(Native::Text(part.to_string())),
        },
    }
}

fn is_reasoning(part: &Value) -> bool {
    let kind = text(part, "/type");
    part["thought"] == true
        || ["think", "thought", "reasoning"]
            .into_iter()
            .any(|word| kind.contains(word))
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
        let choice = &event["choices"][0];
        if let Some(holder) = [event, choice]
            .into_iter()
            .find(|holder| !holder["error"].is_null())
        {
            let failure = error_in_stream(holder);
            let is_unbilled = failure.is_unbilled && !self.has_written;
            return vec![Native::Ended(Err(Failure {
                is_unbilled,
                ..failure
            }))];
        }
        let said = if choice["delta"].is_object() {
            &choice["delta"]
        } else {
            &choice["message"]
        };
        let mut meanings = vec![Native::Aside(
            [text(said, "/reasoning_content"), text(said, "/reasoning")].concat(),
        )];
        read_content(&said["content"], &mut meanings);
        read_content(&said["refusal"], &mut meanings);
        for meaning in &meanings {
            self.has_written |=
                matches!(meaning, Native::Text(piece) | Native::Aside(piece) if !piece.is_empty());
            self.is_answering |= matches!(meaning, Native::Text(piece) if !piece.is_empty());
        }
        meanings.extend(match text(choice, "/finish_reason") {
            "" => None,
            "stop" | "eos" | "end_turn" => Some(Native::Ended(Ok(()))),
            "length" => Some(Native::Ended(Err(Failure::new(
                "its answer was cut off at the model's output or context limit",
            )))),
            other => Some(Native::Ended(Err(Failure::new(format!(
                "it stopped early: {other}"
            ))))),
        });
        if event["usage"].is_object() {
            self.usage = Some(Usage {
                input_tokens: tokens(event, "/usage/prompt_tokens"),
                cached_input_tokens: tokens(event, "/usage/prompt_tokens_details/cached_tokens"),
                output_tokens: tokens(event, "/usage/completion_tokens"),
                reasoning_tokens: tokens(
                    event,
                    "/usage/completion_tokens_details/reasoning_tokens",
                ),
                cost_usd: event["usage"]["cost"].as_f64(),
            });
        }
        meanings
    }

    /// Ollama drops part of a prompt that does not fit its context, and does not say so. A count
    /// that is merely low may leave out what was cached, so it must be far too low and still a
    /// context's worth, or else just a context's size.
    fn finish(&mut self) -> Vec<Native> {
        let Some(usage) = self.usage else {
            return Vec::new();
        };
        let reason = format!(
            "its server read only {} tokens of the prompt; give the model a larger context",
            usage.input_tokens
        );
        let is_a_size = (10..20).any(|power| usage.input_tokens.abs_diff(1 << power) <= 4);
        let was_cut = (2_000..self.letters / 6).contains(&usage.input_tokens)
            || is_a_size && usage.input_tokens < self.letters / 4;
        [Native::Usage(usage)]
            .into_iter()
            .chain(was_cut.then(|| Native::Ended(Err(Failure::new(reason)))))
            .collect()
    }

    /// The chat templates of some models write the opening tag themselves.
    fn may_start_in_reasoning(&self) -> bool {
        true
    }

    /// Hidden reasoning sends nothing, and neither does a local model that is still reading the
    /// prompt.
    fn may_be_thinking(&self, _has_begun: bool) -> bool {
        !self.is_answering
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer_in(choice: Value) -> String {
        let meanings = Chunks::new("").parse(&json!({"choices": [choice]}));
        meanings
            .into_iter()
            .filter_map(|it| {
                if let Native::Text(text) = it {
                    Some(text)
                } else {
                    None
                }
            })
            .collect()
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
        assert_eq!(
            answer_in(json!({"delta": null, "message": {"content": content}})),
            "abc"
        );
    }

    #[test]
    fn a_refusal_or_a_part_of_an_unknown_kind_is_not_dropped() {
        assert_eq!(answer_in(json!({"delta": {"refusal": "No"}})), "No");
        assert!(
            answer_in(json!({"delta": {"content": [{"type": "note", "body": "It leaks"}]}}))
                .contains("It leaks")
        );
    }

    fn failure_after(text: &str, error: Value) -> Failure {
        let mut chunks = Chunks::new("");
        chunks.parse(&json!({"choices": [{"delta": {"content": text}}]}));
        let meanings = chunks
            .parse(&json!({"error": error, "choices": [{"delta": {}, "finish_reason": "error"}]}));
        let [Native::Ended(Err(failure))] = &meanings[..] else {
            panic!("{meanings:?}")
        };
        failure.clone()
    }

    #[test]
    fn an_error_in_mid_stream_is_judged_by_its_code() {
        for (code, cause) in [
            (json!(502), Cause::Passing(None)),
            (json!("429"), Cause::Passing(None)),
            (json!("server_error"), Cause::Passing(None)),
            (json!(402), Cause::UsageLimit),
            (json!("insufficient_quota"), Cause::UsageLimit),
            (json!(401), Cause::Login),
            (json!(400), Cause::Other),
        ] {
            assert_eq!(
                failure_after(
                    "",
                    json!({"code": code, "message": "Provider returned error"})
                )
                .cause,
                cause
            );
        }
    }

    #[test]
    fn a_limit_in_mid_stream_is_free_only_if_the_model_has_written_nothing() {
        assert!(failure_after("", json!({"code": 429})).is_unbilled);
        assert!(!failure_after("The first", json!({"code": 429})).is_unbilled);
    }

    #[test]
    fn a_prompt_that_the_server_cut_is_a_failure() {
        let fails = |read: u64| {
            let mut chunks = Chunks::new(&"let x = 1;\n".repeat(10_000));
            chunks.parse(&json!({"choices": [], "usage": {"prompt_tokens": read}}));
            matches!(chunks.finish().last(), Some(Native::Ended(Err(_))))
        };
        assert_eq!(
            [1_024, 5_000, 16_384, 16_000, 32_768].map(fails),
            [true, true, true, false, false]
        );
    }
}
