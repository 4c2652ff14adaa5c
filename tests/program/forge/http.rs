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
const PAGE: usize = 2;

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
    fn read(stream: &TcpStream) -> Option<Self> {
        let mut reader = BufReader::new(stream);
        let head: Vec<String> = (&mut reader)
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty())
            .collect();
        let [method, target, _] = head.first()?.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let headers = head
            .iter()
            .filter_map(|line| line.split_once(": "))
            .map(|(name, value)| (name.to_lowercase(), value.to_owned()));
        let headers: HashMap<_, _> = headers.collect();
        let mut body = vec![
            0;
            headers
                .get("content-length")
                .map_or(0, |length| length.parse().unwrap())
        ];
        reader.read_exact(&mut body).ok()?;
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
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

    /// The asked page of `items`, and the number of the next.
    pub fn page(&self, items: impl IntoIterator<Item = Value>) -> (Value, Option<usize>) {
        let number = self
            .query
            .split('&')
            .rev()
            .find_map(|pair| pair.strip_prefix("page="))
            .map_or(1, |page| page.parse().unwrap());
        let mut rest = items.into_iter().skip((number - 1) * PAGE);
        (
            rest.by_ref().take(PAGE).collect(),
            rest.next().map(|_| number + 1),
        )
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

    pub fn error(status: u16, message: &str) -> Self {
        Self::json(status, json!({"message": message}))
    }

    pub fn with(mut self, name: &str, value: impl std::fmt::Display) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }

    pub(super) fn conditional(self, request: &Request) -> Self {
        let mut hasher = DefaultHasher::new();
        (&self.body, &self.headers).hash(&mut hasher);
        let tag = format!("\"{:x}\"", hasher.finish());
        match request.headers.get("if-none-match") {
            _ if request.method != "GET" || self.status != 200 => self,
            Some(known) if *known == tag => Self {
                status: 304,
                headers: String::new(),
                body: Vec::new(),
            },
            _ => self.with("ETag", tag),
        }
    }
}

pub fn serve(listener: &TcpListener, answer: impl Fn(&Request) -> Response) {
    for mut stream in listener.incoming().flatten() {
        if let Some(Response {
            status,
            headers,
            body,
        }) = Request::read(&stream).map(|request| answer(&request))
        {
            let head = format!(
                "HTTP/1.1 {status} Status\r\n{headers}Connection: close\r\nContent-Length: {}\r\n\r\n",
                body.len()
            );
            let _ = stream.write_all(&[head.as_bytes(), &body].concat());
        }
    }
}

pub fn git(mut git: Command, bare: &Path, path: &str, request: &Request) -> Response {
    let header = |name: &str| request.headers.get(name).map_or("", String::as_str);
    if header("authorization") != GIT_LOGIN {
        return Response::error(401, "Log in").with("WWW-Authenticate", "Basic realm=\"git\"");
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
