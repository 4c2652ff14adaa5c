//! The minimal HTTP handling that the proxy needs. It reads only the head of a connection's first
//! request, and passes the rest on unread.

use std::io::{Error, ErrorKind, Result};

use tokio::io::{
    AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader,
};
use url::{Position, Url};

use crate::config::Endpoint;

const MAX_HEAD_BYTES: u64 = 64 << 10;

pub struct Request {
    pub endpoint: Endpoint,
    /// The head as the server should get it. None if the request asks for a tunnel.
    pub forwarded_head: Option<String>,
}

impl Request {
    /// Returns None unless `head` asks for a tunnel or for an `http://` URL.
    pub fn parse(head: &str) -> Option<Self> {
        let (request_line, headers) = head.split_once("\r\n")?;
        let words: Vec<&str> = request_line.split(' ').collect();
        let [method, target, version] = words[..] else {
            return None;
        };
        if method == "CONNECT" {
            return Some(Self {
                endpoint: Endpoint::parse(target)?,
                forwarded_head: None,
            });
        }

        let url = Url::parse(target).ok()?;
        if url.scheme() != "http" {
            return None;
        }
        let path = &url[Position::BeforePath..];
        let mut forwarded_head = format!("{method} {path} {version}\r\nConnection: close\r\n");
        for header in headers.split_inclusive('\n') {
            if !is_for_proxy(header) {
                forwarded_head += header;
            }
        }
        Some(Self {
            endpoint: Endpoint::from_url(&url)?,
            forwarded_head: Some(forwarded_head),
        })
    }
}

fn is_for_proxy(header: &str) -> bool {
    let header = header.to_lowercase();
    header.starts_with("proxy-") || header.starts_with("connection:")
}

/// Asks the proxy at the other end of `stream` to connect it to `endpoint`.
pub async fn tunnel(
    stream: &mut BufReader<impl AsyncRead + AsyncWrite + Unpin>,
    endpoint: &Endpoint,
    authorization: Option<&str>,
) -> Result<()> {
    let mut request = format!("CONNECT {endpoint} HTTP/1.1\r\nHost: {endpoint}\r\n");
    if let Some(value) = authorization {
        request += &format!("Proxy-Authorization: {value}\r\n");
    }
    request += "\r\n";
    stream.write_all(request.as_bytes()).await?;

    let response = read_head(stream).await?;
    let status = response.split(' ').nth(1).unwrap_or("nothing");
    if status != "200" {
        return Err(Error::other(format!("the proxy answered {status}")));
    }
    Ok(())
}

/// Reads up to and including the empty line that ends the headers.
pub async fn read_head(stream: &mut (impl AsyncBufRead + Unpin)) -> Result<String> {
    let mut limited = stream.take(MAX_HEAD_BYTES);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if limited.read_line(&mut head).await? == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(head)
}

pub fn empty_response(status: &str) -> Vec<u8> {
    format!("HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n").into_bytes()
}
