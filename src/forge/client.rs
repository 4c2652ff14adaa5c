//! HTTP to one forge: pages, ETags, rate limits, and a token that goes to no other origin.

use std::collections::HashMap;
use std::io::Read;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use reqwest::Method;
use reqwest::blocking::Response;
use reqwest::header::HeaderMap;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::hosts::{Host, Notify};
use super::json::Fields;
use super::token::Token;
use super::{ForgeError, Result};
use crate::model::{ForgeKind, now, one_line};
use crate::tls;

const TIMEOUT: Duration = Duration::from_secs(60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const LONGEST_WAIT_SECONDS: u64 = 120;
const MOST_TRIES: u32 = 3;
const MOST_REDIRECTS: u32 = 5;
const MOST_PAGES: usize = 200;
const MOST_REMEMBERED: usize = 2_000;
const LARGEST_ANSWER: u64 = 64 << 20;

/// Is asked just before a write is sent, after any wait for its turn. The write is dropped if it
/// says no.
pub type LastCheck<'a> = &'a mut dyn FnMut() -> bool;

pub struct Client {
    pub host: Host,
    http: reqwest::blocking::Client,
    notify: Notify,
    /// The last answer to each URL that came with an ETag. Asking whether it still holds costs no
    /// quota.
    remembered: Mutex<HashMap<Url, (String, Answer)>>,
    last_write: Mutex<Option<Instant>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Read,
    Write,
    /// Its caller waits out a rate limit, and then checks again whether it should be sent.
    CheckedWrite,
}

#[derive(Clone)]
struct Answer {
    body: Value,
    next: Option<Url>,
}

impl Client {
    pub fn new(host: Host, notify: Notify) -> Result<Self> {
        let mut http =
            reqwest::blocking::Client::builder().redirect(reqwest::redirect::Policy::none());
        http = http
            .user_agent(concat!("swisscheese/", env!("CARGO_PKG_VERSION")))
            .timeout(TIMEOUT)
            .connect_timeout(CONNECT_TIMEOUT);
        if host.api.endpoint.is_loopback() {
            http = http.no_proxy();
        }
        let http = http
            .tls_backend_preconfigured(tls::client_config(&host.api.text))
            .build()
            .map_err(|error| ForgeError::Unreachable {
                host: host.name.clone(),
                cause: root_cause(&error),
            })?;
        Ok(Self {
            host,
            http,
            notify,
            remembered: Mutex::default(),
            last_write: Mutex::default(),
        })
    }

    /// `path` starts from the API's root.
    pub fn get(&self, path: &str) -> Result<Value> {
        Ok(self
            .send(Method::GET, self.url(path)?, None, Purpose::Read)?
            .body)
    }

    /// Every item of a paged list, which is at `pointer` in each page.
    pub fn list(&self, path: &str, pointer: &str) -> Result<Vec<Value>> {
        let (mut url, mut items) = (self.url(path)?, Vec::new());
        url.query_pairs_mut().append_pair("per_page", "100");
        for _ in 0..MOST_PAGES {
            let Answer { mut body, next } = self.send(Method::GET, url, None, Purpose::Read)?;
            items.append(
                body.pointer_mut(pointer)
                    .and_then(Value::as_array_mut)
                    .ok_or_else(|| self.unexpected("no list where one was due"))?,
            );
            let Some(next) = next else { return Ok(items) };
            url = next;
        }
        Err(self.unexpected(&format!("more than {MOST_PAGES} pages of one list")))
    }

    pub fn get_as<Model: DeserializeOwned>(&self, path: &str) -> Result<Model> {
        self.parse(self.get(path)?)
    }

    pub fn list_as<Model: DeserializeOwned>(&self, path: &str) -> Result<Vec<Model>> {
        self.parse(Value::Array(self.list(path, "")?))
    }

    fn parse<Model: DeserializeOwned>(&self, answer: Value) -> Result<Model> {
        serde_json::from_value(answer)
            .map_err(|error| self.unexpected(&format!("an answer that cannot be read ({error})")))
    }

    /// A POST that only reads.
    pub fn query(&self, path: &str, body: &Value) -> Result<Value> {
        Ok(self
            .send(Method::POST, self.url(path)?, Some(body), Purpose::Read)?
            .body)
    }

    /// It is sent again only after a rate limit or an expired token, which say that it was not
    /// carried out.
    pub fn post(&self, path: &str, body: &Value) -> Result<Value> {
        self.write(Method::POST, path, body)
    }

    pub fn put(&self, path: &str, body: &Value) -> Result<Value> {
        self.write(Method::PUT, path, body)
    }

    /// Returns whether it was sent.
    pub fn post_if(&self, path: &str, body: &Value, is_still_right: LastCheck) -> Result<bool> {
        self.in_turn(|| {
            let mut tries = 1;
            while is_still_right() {
                match self.send(
                    Method::POST,
                    self.url(path)?,
                    Some(body),
                    Purpose::CheckedWrite,
                ) {
                    Err(ForgeError::RateLimited { seconds, .. })
                        if seconds <= LONGEST_WAIT_SECONDS && tries < MOST_TRIES =>
                    {
                        self.wait_out_limit(seconds);
                        tries += 1;
                    }
                    sent => return sent.map(|_| true),
                }
            }
            Ok(false)
        })
    }

    fn wait_out_limit(&self, seconds: u64) {
        (self.notify)(&format!(
            "{} limits the rate of requests; waiting {seconds} s",
            self.host.name
        ));
        std::thread::sleep(Duration::from_secs(seconds));
    }

    fn write(&self, method: Method, path: &str, body: &Value) -> Result<Value> {
        self.in_turn(|| {
            Ok(self
                .send(method, self.url(path)?, Some(body), Purpose::Write)?
                .body)
        })
    }

    /// Writes go out one at a time, with a pause between them.
    fn in_turn<T>(&self, write: impl FnOnce() -> T) -> T {
        let mut last_write = lock(&self.last_write);
        if let Some(then) = *last_write {
            std::thread::sleep(self.host.write_interval.saturating_sub(then.elapsed()));
        }
        let result = write();
        *last_write = Some(Instant::now());
        result
    }

    fn url(&self, path: &str) -> Result<Url> {
        Url::parse(&format!(
            "{}/{path}",
            self.host.api.text.trim_end_matches('/')
        ))
        .map_err(|_| self.unexpected("a name that makes no URL"))
    }

    fn send(
        &self,
        method: Method,
        mut url: Url,
        body: Option<&Value>,
        purpose: Purpose,
    ) -> Result<Answer> {
        let is_write = purpose != Purpose::Read;
        let (host, origin) = (self.host.name.clone(), self.url("")?.origin());
        let (mut tries, mut redirects) = (1, 0);
        let mut has_renewed = false;
        loop {
            if url.origin() != origin {
                return Err(self.unexpected(&format!(
                    "us on to {}, where its token does not go",
                    url.origin().ascii_serialization()
                )));
            }
            let known = lock(&self.remembered)
                .get(&url)
                .filter(|_| method == Method::GET)
                .cloned();
            let token = self.host.token.as_ref().map(Token::value);
            let etag = known.as_ref().map(|(tag, _)| &**tag);
            let (status, headers, bytes) = match self
                .request(&method, &url, body, etag, token.as_deref())
                .and_then(read)
            {
                Ok(answer) => answer,
                Err(Broken::Certificate(fault)) => {
                    return Err(ForgeError::Certificate { host, fault });
                }
                Err(Broken::Midway(cause)) if is_write => {
                    return Err(ForgeError::Unconfirmed {
                        host,
                        cause,
                        status: None,
                    });
                }
                Err(Broken::Unsent(cause) | Broken::Midway(cause)) => {
                    return Err(ForgeError::Unreachable { host, cause });
                }
            };
            if status == 401
                && !has_renewed
                && self
                    .host
                    .token
                    .as_ref()
                    .zip(token)
                    .is_some_and(|(token, rejected)| token.renew(&rejected))
            {
                has_renewed = true;
                continue;
            }
            let said: Option<Value> = serde_json::from_slice(&bytes)
                .ok()
                .or(bytes.is_empty().then_some(Value::Null));
            let message = complaint(said.as_ref());
            let location =
                header(&headers, "location").and_then(|location| url.join(location).ok());
            match (
                status,
                known,
                location,
                rate_limit(status, &headers, &message),
            ) {
                (304, Some((_, answer)), ..) => return Ok(answer),
                (200..=299, ..) => {
                    return self.keep(url, &headers, said.or(is_write.then_some(Value::Null)));
                }
                (301 | 302 | 307 | 308, _, Some(location), _)
                    if redirects < MOST_REDIRECTS && (method == Method::GET || status > 302) =>
                {
                    (url, redirects) = (location, redirects + 1);
                    continue;
                }
                (.., Some(seconds))
                    if seconds > LONGEST_WAIT_SECONDS
                        || tries == MOST_TRIES
                        || purpose == Purpose::CheckedWrite =>
                {
                    return Err(ForgeError::RateLimited { host, seconds });
                }
                (.., Some(seconds)) => self.wait_out_limit(seconds),
                (500.., ..) if is_write => {
                    return Err(ForgeError::Unconfirmed {
                        host,
                        cause: format!("it answered {status}"),
                        status: Some(status),
                    });
                }
                (500.., ..) if tries < MOST_TRIES => {
                    std::thread::sleep(Duration::from_millis(500) * tries)
                }
                (401, ..) => return Err(self.host.unauthorized()),
                (404, ..) => return Err(self.host.not_found(url.path())),
                _ => {
                    return Err(ForgeError::Refused {
                        host,
                        status,
                        message: self.host.without_token(&message),
                    });
                }
            }
            tries += 1;
        }
    }

    fn request(
        &self,
        method: &Method,
        url: &Url,
        body: Option<&Value>,
        etag: Option<&str>,
        token: Option<&str>,
    ) -> std::result::Result<Response, Broken> {
        let mut request = self.http.request(method.clone(), url.clone());
        if self.host.kind == ForgeKind::Github {
            request = request
                .header("Accept", "application/vnd.github+json")
                .header("X-GitHub-Api-Version", "2022-11-28");
        }
        request = match token {
            // Of GitLab's tokens, only those from OAuth are 64 hexadecimal digits.
            Some(token) if self.host.kind == ForgeKind::Gitlab && token.len() != 64 => {
                request.header("PRIVATE-TOKEN", token)
            }
            Some(token) => request.bearer_auth(token),
            None => request,
        };
        request = etag.iter().fold(request, |request, tag| {
            request.header("If-None-Match", *tag)
        });
        let sent = body
            .iter()
            .fold(request, |request, body| request.json(body))
            .send();
        sent.map_err(|error| match tls::certificate_fault(&error) {
            Some(fault) => Broken::Certificate(fault),
            None if error.is_connect() || error.is_builder() => Broken::Unsent(root_cause(&error)),
            None => Broken::Midway(root_cause(&error)),
        })
    }

    fn keep(&self, url: Url, headers: &HeaderMap, body: Option<Value>) -> Result<Answer> {
        let answer = Answer {
            body: body.ok_or_else(|| self.unexpected("something other than JSON"))?,
            next: next_page(&url, headers),
        };
        let mut remembered = lock(&self.remembered);
        if remembered.len() >= MOST_REMEMBERED {
            remembered.clear();
        }
        remembered
            .extend(header(headers, "etag").map(|tag| (url, (tag.to_owned(), answer.clone()))));
        Ok(answer)
    }

    pub fn unexpected(&self, what: &str) -> ForgeError {
        ForgeError::Unexpected {
            host: self.host.name.clone(),
            what: what.into(),
        }
    }
}

/// Why a request got no answer.
enum Broken {
    Certificate(String),
    Unsent(String),
    /// It may have arrived.
    Midway(String),
}

fn read(response: Response) -> std::result::Result<(u16, HeaderMap, Vec<u8>), Broken> {
    let (status, headers, mut bytes) = (
        response.status().as_u16(),
        response.headers().clone(),
        Vec::new(),
    );
    response
        .take(LARGEST_ANSWER)
        .read_to_end(&mut bytes)
        .map_err(|error| Broken::Midway(root_cause(&error)))?;
    Ok((status, headers, bytes))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source())
        .last()
        .unwrap_or(error)
        .to_string()
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers
        .get(name)?
        .to_str()
        .ok()
        .filter(|value| !value.is_empty())
}

/// GitLab's links name its public address, which need not be the one that was asked.
fn next_page(url: &Url, headers: &HeaderMap) -> Option<Url> {
    let Some(page) = header(headers, "x-next-page") else {
        let link = header(headers, "link")?
            .split('<')
            .find(|link| link.contains(r#"rel="next""#))?;
        return url.join(link.split_once('>')?.0).ok();
    };
    let mut next = url.clone();
    next.query_pairs_mut()
        .clear()
        .extend_pairs(url.query_pairs().filter(|(name, _)| name != "page"))
        .append_pair("page", page);
    Some(next)
}

/// The seconds to wait, if this is a rate limit. GitHub says 403 for those too.
fn rate_limit(status: u16, headers: &HeaderMap, message: &str) -> Option<u64> {
    let number = |name| header(headers, name)?.parse::<u64>().ok();
    let reset = number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0));
    let stated = number("retry-after")
        .or(reset.map(|at| at.saturating_sub(now() as u64 / 1000).saturating_add(1)));
    let is_limit = status == 429
        || status == 403 && (stated.is_some() || message.to_lowercase().contains("rate limit"));
    is_limit.then(|| stated.unwrap_or(60))
}

fn complaint(body: Option<&Value>) -> String {
    let words = |part: &Value| {
        part.as_str()
            .or(part["message"].as_str())
            .map_or_else(|| part.to_string(), str::to_owned)
    };
    let parts = body.into_iter().flat_map(|body| {
        [&body["message"], &body["error"]]
            .into_iter()
            .chain(body.items("/errors"))
    });
    one_line(
        &parts
            .filter(|part| !part.is_null())
            .map(words)
            .collect::<Vec<_>>()
            .join("; "),
        300,
    )
}
