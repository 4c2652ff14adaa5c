//! HTTP to one forge, with paging, ETags, rate limits and retries. The token is never sent to
//! another origin.

mod host;
mod response;
mod token;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

pub use host::{Host, host_in_variable};
pub use token::{Cli, Token, is_same_secret};

use self::response::{Response, TransportError, root_cause};
use super::{ForgeError, Result};
use crate::tls;

const TIMEOUT: Duration = Duration::from_secs(60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// The wait after a server error, which is multiplied by the number of tries so far.
const RETRY_DELAY: Duration = Duration::from_millis(500);
/// The longest rate limit that we wait out. A longer one is returned as an error.
const MAX_WAIT_SECONDS: u64 = 120;
const MAX_TRIES: u32 = 3;
const MAX_REDIRECTS: u32 = 5;
const MAX_PAGES: usize = 200;
const PAGE_SIZE: usize = 100;
const MAX_CACHED_PAGES: usize = 2_000;

/// A callback that shows the user a status message, such as that we are waiting.
pub type Notify = Arc<dyn Fn(&str) + Send + Sync>;

/// Adds the headers that a forge expects to a request, with the token if there is one.
pub type AddHeaders = fn(RequestBuilder, Option<&str>) -> RequestBuilder;

/// Called just before a write is sent, after any wait for its turn. If it returns false, the write
/// is dropped.
pub type LastCheck<'a> = &'a mut dyn FnMut() -> bool;

/// A client for one host. Every `path` starts from the root of the host's API.
pub struct Client {
    pub host: Host,
    http: reqwest::blocking::Client,
    add_headers: AddHeaders,
    notify: Notify,
    /// The last response with an ETag from each URL. Revalidating one does not count against the
    /// rate limit.
    cache: Mutex<HashMap<Url, CachedPage>>,
    last_write: Mutex<Option<Instant>>,
}

#[derive(Clone, Copy, PartialEq)]
enum RequestKind {
    Read,
    Write,
    /// A write whose caller waits out a rate limit, and then checks again whether to send it.
    CheckedWrite,
}

/// A successful response.
#[derive(Clone)]
struct Page {
    body: Value,
    /// The next page, if the body is part of a list.
    next: Option<Url>,
    /// Whether the forge only said that it has not changed.
    is_revalidated: bool,
}

#[derive(Clone)]
struct CachedPage {
    etag: String,
    page: Page,
}

impl Client {
    pub fn new(host: Host, add_headers: AddHeaders, notify: Notify) -> Result<Self> {
        let http = tls::blocking_http_client(&host.api.text)
            .user_agent(concat!("swisscheese/", env!("CARGO_PKG_VERSION")))
            .timeout(TIMEOUT)
            .connect_timeout(CONNECT_TIMEOUT)
            .build()
            .map_err(|error| ForgeError::Unreachable {
                host: host.name.clone(),
                cause: root_cause(&error),
            })?;
        Ok(Self {
            host,
            http,
            add_headers,
            notify,
            cache: Mutex::default(),
            last_write: Mutex::default(),
        })
    }

    pub fn get<Model: DeserializeOwned>(&self, path: &str) -> Result<Model> {
        let page = self.send(Method::GET, self.url(path)?, None, RequestKind::Read)?;
        self.parse(page.body)
    }

    /// Every item of a paged list.
    pub fn list<Model: DeserializeOwned>(&self, path: &str) -> Result<Vec<Model>> {
        self.read_pages(path, None)
    }

    /// Every item of a paged list whose pages are objects, with their items in `field`.
    pub fn list_field<Model: DeserializeOwned>(
        &self,
        path: &str,
        field: &str,
    ) -> Result<Vec<Model>> {
        self.read_pages(path, Some(field))
    }

    /// Sends a POST that only reads, and so can be repeated.
    pub fn query<Model: DeserializeOwned>(&self, path: &str, body: &Value) -> Result<Model> {
        let page = self.send(Method::POST, self.url(path)?, Some(body), RequestKind::Read)?;
        self.parse(page.body)
    }

    pub fn post(&self, path: &str, body: &Value) -> Result<()> {
        self.write(Method::POST, path, body)?;
        Ok(())
    }

    pub fn put(&self, path: &str, body: &Value) -> Result<()> {
        self.write(Method::PUT, path, body)?;
        Ok(())
    }

    /// Sends a write, and returns the response body. The write is retried only after a rate limit
    /// or an expired token, since both mean that it was not carried out.
    pub fn write(&self, method: Method, path: &str, body: &Value) -> Result<Value> {
        self.throttled(|| {
            let page = self.send(method, self.url(path)?, Some(body), RequestKind::Write)?;
            Ok(page.body)
        })
    }

    /// Waits for this write's turn, and then posts it if `should_send` returns true. Returns
    /// whether it was sent.
    pub fn post_if(&self, path: &str, body: &Value, should_send: LastCheck) -> Result<bool> {
        self.throttled(|| {
            let mut tries = 1;
            while should_send() {
                let url = self.url(path)?;
                match self.send(Method::POST, url, Some(body), RequestKind::CheckedWrite) {
                    Ok(_) => return Ok(true),
                    Err(ForgeError::RateLimited { seconds, .. })
                        if seconds <= MAX_WAIT_SECONDS && tries < MAX_TRIES =>
                    {
                        self.wait_out_rate_limit(seconds);
                        tries += 1;
                    }
                    Err(error) => return Err(error),
                }
            }
            Ok(false)
        })
    }

    /// The error for a response that makes no sense. `what` completes "the host sent ...".
    pub fn unexpected(&self, what: &str) -> ForgeError {
        self.host.unexpected(what)
    }

    fn read_pages<Model: DeserializeOwned>(
        &self,
        path: &str,
        field: Option<&str>,
    ) -> Result<Vec<Model>> {
        let mut url = self.url(path)?;
        url.query_pairs_mut()
            .append_pair("per_page", &PAGE_SIZE.to_string());
        let first_url = url.clone();
        let mut items = Vec::new();
        for number in 1..=MAX_PAGES {
            let mut page = self.send(Method::GET, url, None, RequestKind::Read)?;
            let list = match field {
                Some(field) => page.body.get_mut(field),
                None => Some(&mut page.body),
            };
            let Some(Value::Array(list)) = list else {
                return Err(self.unexpected("an answer without the list that was asked for"));
            };
            let is_full = list.len() == PAGE_SIZE;
            items.append(list);
            match page.next {
                Some(next) => url = next,
                // An ETag covers only the body, so a full last page keeps it when the list grows.
                None if page.is_revalidated && is_full => {
                    url = first_url.clone();
                    url.query_pairs_mut()
                        .append_pair("page", &(number + 1).to_string());
                }
                None => return self.parse(Value::Array(items)),
            }
        }
        Err(self.unexpected(&format!("more than {MAX_PAGES} pages of one list")))
    }

    fn parse<Model: DeserializeOwned>(&self, body: Value) -> Result<Model> {
        serde_json::from_value(body)
            .map_err(|error| self.unexpected(&format!("an answer that cannot be read ({error})")))
    }

    fn url(&self, path: &str) -> Result<Url> {
        let root = self.host.api.text.trim_end_matches('/');
        Url::parse(&format!("{root}/{path}"))
            .map_err(|_| self.unexpected("a name that cannot be part of a URL"))
    }

    /// Runs `write` after any other write has finished and the host's write interval has passed.
    fn throttled<T>(&self, write: impl FnOnce() -> T) -> T {
        let mut last_write = lock(&self.last_write);
        if let Some(time) = *last_write {
            std::thread::sleep(self.host.write_interval.saturating_sub(time.elapsed()));
        }
        let result = write();
        *last_write = Some(Instant::now());
        result
    }

    fn wait_out_rate_limit(&self, seconds: u64) {
        let host = &self.host.name;
        (self.notify)(&format!(
            "{host} limits the rate of requests; waiting {seconds} s"
        ));
        std::thread::sleep(Duration::from_secs(seconds));
    }

    /// Sends a request, follows redirects, and tries again where that is safe.
    fn send(
        &self,
        method: Method,
        mut url: Url,
        body: Option<&Value>,
        kind: RequestKind,
    ) -> Result<Page> {
        let is_write = kind != RequestKind::Read;
        let mut tries = 1;
        let mut redirects = 0;
        let mut has_renewed_token = false;
        loop {
            self.check_origin(&url)?;
            let cached = if method == Method::GET {
                lock(&self.cache).get(&url).cloned()
            } else {
                None
            };
            let etag = cached.as_ref().map(|cached| cached.etag.as_str());
            let token = self.host.token.as_ref().map(Token::value);
            let response = self
                .send_once(&method, &url, body, etag, token.as_deref())
                .map_err(|error| error.into_forge_error(&self.host.name, is_write))?;
            let status = response.status;

            if status == 401 && !has_renewed_token && self.renew_token(token.as_deref()) {
                has_renewed_token = true;
                continue;
            }
            if status == 304
                && let Some(cached) = cached
            {
                return Ok(Page {
                    is_revalidated: true,
                    ..cached.page
                });
            }
            if (200..300).contains(&status) {
                return self.read_and_cache(url, response, is_write);
            }
            if redirects < MAX_REDIRECTS
                && let Some(location) = response.redirect(&method, &url)
            {
                url = location;
                redirects += 1;
                continue;
            }

            if let Some(seconds) = response.rate_limit_seconds() {
                if seconds > MAX_WAIT_SECONDS
                    || tries == MAX_TRIES
                    || kind == RequestKind::CheckedWrite
                {
                    let host = self.host.name.clone();
                    return Err(ForgeError::RateLimited { host, seconds });
                }
                self.wait_out_rate_limit(seconds);
            } else if status >= 500 && !is_write && tries < MAX_TRIES {
                std::thread::sleep(RETRY_DELAY * tries);
            } else {
                return Err(self.error_for(&response, &url, is_write));
            }
            tries += 1;
        }
    }

    fn send_once(
        &self,
        method: &Method,
        url: &Url,
        body: Option<&Value>,
        etag: Option<&str>,
        token: Option<&str>,
    ) -> std::result::Result<Response, TransportError> {
        let mut request = self.http.request(method.clone(), url.clone());
        request = (self.add_headers)(request, token);
        if let Some(etag) = etag {
            request = request.header("If-None-Match", etag);
        }
        if let Some(body) = body {
            request = request.json(body);
        }
        let result = request
            .send()
            .map_err(TransportError::from)
            .and_then(Response::read);
        let path = url.path();
        match &result {
            Ok(response) => {
                tracing::debug!(%method, path, status = response.status, "forge request")
            }
            Err(_) => tracing::debug!(%method, path, "forge request got no response"),
        }
        result
    }

    /// Fails if `url` is not on the API's origin. A redirect or a next-page link can point
    /// anywhere, and the token must not be sent there.
    fn check_origin(&self, url: &Url) -> Result<()> {
        if url.origin() == self.url("")?.origin() {
            return Ok(());
        }
        let origin = url.origin().ascii_serialization();
        Err(self.unexpected(&format!(
            "a link or redirect to {origin}, where its token does not go"
        )))
    }

    /// Tries to replace the `rejected` token, and returns whether there is a new one.
    fn renew_token(&self, rejected: Option<&str>) -> bool {
        match (&self.host.token, rejected) {
            (Some(token), Some(rejected)) => token.renew(rejected),
            _ => false,
        }
    }

    fn read_and_cache(&self, url: Url, response: Response, is_write: bool) -> Result<Page> {
        let next = response.next_page(&url);
        let etag = response.header("etag").map(str::to_owned);
        let body = match response.json {
            Some(body) => body,
            // The write was carried out, whatever the body is.
            None if is_write => Value::Null,
            None => return Err(self.unexpected("something other than JSON")),
        };
        let page = Page {
            body,
            next,
            is_revalidated: false,
        };

        let mut cache = lock(&self.cache);
        if cache.len() >= MAX_CACHED_PAGES {
            cache.clear();
        }
        if let Some(etag) = etag {
            let page = page.clone();
            cache.insert(url, CachedPage { etag, page });
        }
        Ok(page)
    }

    fn error_for(&self, response: &Response, url: &Url, is_write: bool) -> ForgeError {
        let host = self.host.name.clone();
        let status = response.status;
        match status {
            500.. if is_write => ForgeError::Unconfirmed {
                host,
                cause: format!("it answered {status}"),
                status: Some(status),
            },
            401 => self.host.unauthorized(),
            404 => self.host.not_found(url.path()),
            _ => ForgeError::Refused {
                host,
                status,
                message: self.host.without_token(&response.error_message()),
            },
        }
    }
}

/// Encodes `text` as one segment of a URL's path, or one value of its query.
pub fn url_encode(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes())
        .collect::<String>()
        .replace('+', "%20")
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
