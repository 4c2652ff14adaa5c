//! Reads a process's pipe in whole lines, as many at once as have arrived.

use tokio::io::{AsyncRead, AsyncReadExt};

const READ_SIZE: usize = 1 << 16;

pub struct LineReader<R> {
    /// None once the pipe has closed.
    pipe: Option<R>,
    /// The start of a line whose end has yet to arrive.
    buffer: Vec<u8>,
    bytes_read: usize,
}

impl<R: AsyncRead + Unpin> LineReader<R> {
    pub fn new(pipe: Option<R>) -> Self {
        Self {
            pipe,
            buffer: Vec::new(),
            bytes_read: 0,
        }
    }

    pub fn is_open(&self) -> bool {
        self.pipe.is_some()
    }

    pub fn bytes_read(&self) -> usize {
        self.bytes_read
    }

    /// Reads once, and returns the lines that this completes. Nothing is lost if it is cancelled.
    pub async fn read(&mut self) -> String {
        let Some(pipe) = &mut self.pipe else {
            return String::new();
        };
        let start = self.buffer.len();
        self.buffer.reserve(READ_SIZE);
        let length = match pipe.read_buf(&mut self.buffer).await {
            Ok(length) => length,
            Err(error) => {
                tracing::debug!(%error, "cannot read a program's output");
                0
            }
        };
        self.bytes_read += length;
        if length == 0 {
            self.pipe = None;
            // A last line counts even without a line break.
            if !self.buffer.is_empty() {
                self.buffer.push(b'\n');
            }
        }
        let Some(last_break) = self.buffer[start..].iter().rposition(|byte| *byte == b'\n') else {
            return String::new();
        };
        let rest = self.buffer.split_off(start + last_break + 1);
        let lines = std::mem::replace(&mut self.buffer, rest);
        String::from_utf8_lossy(&lines).into_owned()
    }
}
