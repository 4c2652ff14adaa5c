//! Just enough HTTP, and git's own server behind it.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

/// `oauth2:dummy-forge-token`.
const GIT_LOGIN: &str = "Basic b2F1dGgyOmR1bW15LWZvcmdlLXRva2Vu";
/// Pages are short, so that a client that ignores paging fails.
pub const PAGE_SIZE: usize = 2;
/// The status of [`Response::lost`].
const LOST: u16 = 0;

pub struct Request {
    pub method: String,
    pub path: String,
    pub query: String,
    /// By their names in lower case.
    pub headers: HashMap<String, String>,
    pub body: Vec<u8>,
}

pub struct Response {
    pub status: u16,
    headers: String,
    body: Vec<u8>,
}

impl Request {
    /// Returns `None` if the client hangs up or sends no request line.
    fn read(stream: &TcpStream) -> Option<Self> {
        let mut reader = BufReader::new(stream);
        let mut lines = (&mut reader).lines().map_while(Result::ok);
        let request_line = lines.next()?;
        let (method, rest) = request_line.split_once(' ')?;
        let (target, _version) = rest.split_once(' ')?;
        let (path, query) = target.split_once('?').unwrap_or((target, ""));

        let mut headers = HashMap::new();
        for line in lines.take_while(|line| !line.is_empty()) {
            if let Some((name, value)) = line.split_once(": ") {
                headers.insert(name.to_lowercase(), value.to_owned());
            }
        }

        let length = headers
            .get("content-length")
            .map_or(0, |length| length.parse().unwrap());
        let mut body = vec![0; length];
        reader.read_exact(&mut body).ok()?;

        Some(Self {
            method: method.into(),
            path: path.into(),
            query: query.into(),
            headers,
            body,
        })
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    /// The requested page of `items`, and the number of the next page if there is one.
    pub fn page(&self, items: Vec<Value>) -> (Value, Option<usize>) {
        let parameter = self
            .query
            .rsplit('&')
            .find_map(|pair| pair.strip_prefix("page="));
        let number = parameter.map_or(1, |page| page.parse().unwrap());
        let next = if items.len() > number * PAGE_SIZE {
            Some(number + 1)
        } else {
            None
        };
        let page = items
            .into_iter()
            .skip((number - 1) * PAGE_SIZE)
            .take(PAGE_SIZE);
        (page.collect(), next)
    }
}

impl Response {
    pub fn json(status: u16, body: Value) -> Self {
        Self {
            status,
            headers: "Content-Type: application/json\r\n".into(),
            body: body.to_string().into(),
        }
    }

    pub fn ok(body: Value) -> Self {
        Self::json(200, body)
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::json(status, json!({"message": message}))
    }

    /// No response at all: the connection is closed.
    pub fn lost() -> Self {
        Self::error(LOST, "")
    }

    pub fn with_header(mut self, name: &str, value: impl std::fmt::Display) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }

    /// Adds an ETag to a successful GET, or answers 304 if the client already has that tag.
    pub(super) fn conditional(self, request: &Request) -> Self {
        if request.method != "GET" || self.status != 200 {
            return self;
        }

        let mut hasher = DefaultHasher::new();
        (&self.body, &self.headers).hash(&mut hasher);
        let tag = format!("\"{:x}\"", hasher.finish());
        if request.headers.get("if-none-match") == Some(&tag) {
            return Self {
                status: 304,
                headers: String::new(),
                body: Vec::new(),
            };
        }
        self.with_header("ETag", tag)
    }
}

/// Answers one request for each connection, one at a time.
pub fn serve(listener: &TcpListener, answer: impl Fn(&Request) -> Response) {
    for mut stream in listener.incoming().flatten() {
        let Some(request) = Request::read(&stream) else {
            continue;
        };
        let response = answer(&request);
        if response.status == LOST {
            continue;
        }
        let head = format!(
            "HTTP/1.1 {} Status\r\n{}Connection: close\r\nContent-Length: {}\r\n\r\n",
            response.status,
            response.headers,
            response.body.len()
        );
        // Some tests kill the client before it has read the response.
        let _ = stream.write_all(&[head.as_bytes(), &response.body].concat());
    }
}

/// Answers a request of git's HTTP protocol through `git http-backend`.
pub fn git(mut git: Command, bare: &Path, path: &str, request: &Request) -> Response {
    let header = |name: &str| request.headers.get(name).map_or("", String::as_str);
    if header("authorization") != GIT_LOGIN {
        return Response::error(401, "Log in")
            .with_header("WWW-Authenticate", "Basic realm=\"git\"");
    }

    git.arg("http-backend")
        .env("GIT_PROJECT_ROOT", bare)
        .env("PATH_INFO", format!("/{path}"))
        .envs([
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("REQUEST_METHOD", &request.method),
            ("QUERY_STRING", &request.query),
            ("CONTENT_TYPE", header("content-type")),
            ("HTTP_CONTENT_ENCODING", header("content-encoding")),
            ("GIT_PROTOCOL", header("git-protocol")),
        ]);
    let mut child = git
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    // Git may exit without reading its input.
    let _ = child.stdin.take().unwrap().write_all(&request.body);
    let output = child.wait_with_output().unwrap().stdout;

    let end = output
        .windows(4)
        .position(|bytes| bytes == b"\r\n\r\n")
        .unwrap();
    Response {
        status: 200,
        headers: String::from_utf8_lossy(&output[..end + 2]).into(),
        body: output[end + 4..].into(),
    }
}
