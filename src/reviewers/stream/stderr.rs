//! Picks from a reviewer's stderr the two lines that best explain a failure.

use crate::model::one_line;

/// Lines are cut to this length, because a crash can print minified code. The reviewer's log has
/// all of stderr.
const MAX_LINE_CHARS: usize = 200;

#[derive(Default)]
pub struct StderrSummary {
    /// The last line, and before it the latest error or else the line that came before.
    lines: Vec<String>,
}

impl StderrSummary {
    pub fn add(&mut self, lines: &str) {
        for line in lines.lines() {
            // Indented lines are the frames of a stack trace.
            if !line.starts_with(|c: char| c.is_alphanumeric() || c == '[' || c == '/') {
                continue;
            }
            self.lines.push(one_line(line, MAX_LINE_CHARS));
            if let [first, second, third] = &self.lines[..] {
                let keeps_first = is_error(first) && !is_error(second) && !is_error(third);
                self.lines.remove(if keeps_first { 1 } else { 0 });
            }
        }
    }

    /// The lines after a colon, ready to be appended to a reason. Empty if there are none.
    pub fn as_suffix(&self) -> String {
        if self.lines.is_empty() {
            String::new()
        } else {
            format!(": {}", self.lines.join(" "))
        }
    }
}

fn is_error(line: &str) -> bool {
    line.get(..5)
        .is_some_and(|start| start.eq_ignore_ascii_case("error"))
}
