//! The left pane: a row for each hunk and a column for each reviewer, so that holes can be seen
//! lining up.

use ratatui::buffer::Buffer;

use super::{Pen, rows, signs, title};
use crate::cockpit::app::{App, Pane};
use crate::cockpit::text::clip_start;
use crate::cockpit::theme::Role;
use crate::cockpit::tree::Node;
use crate::model::{Hunk, LineKind, Side};

/// Columns that the names keep, however many reviewers there are.
const LEAST_FOR_NAMES: usize = 14;

pub fn draw(app: &App, buffer: &mut Buffer) {
    let (area, model, theme, review) = (
        app.areas.hunks,
        &app.model,
        &app.model.theme,
        &app.model.review,
    );
    let names: Vec<&str> = review
        .roster
        .seated()
        .map(|seat| seat.name.as_str())
        .collect();
    let column =
        (usize::from(area.width).saturating_sub(LEAST_FOR_NAMES) / names.len().max(1)).clamp(1, 4);
    let mut head = title(app, buffer, area, Pane::Hunks, "Hunks");
    let mut head = head.take_end(column * names.len());
    labels(&names, column.max(2) - 1)
        .iter()
        .for_each(|label| head.take(column).put(label, theme.style(Role::Dim)));

    for ((at, row), line) in app
        .tree
        .rows
        .iter()
        .enumerate()
        .skip(app.tree.top)
        .zip(rows(area).skip(1))
    {
        let mut pen = Pen::new(buffer, line);
        if at == app.tree.selected {
            pen.wash(theme.style(if app.focus == Pane::Hunks {
                Role::Selection
            } else {
                Role::Bar
            }));
            pen.put(
                "▌",
                theme.style(if app.focus == Pane::Hunks {
                    Role::Accent
                } else {
                    Role::Border
                }),
            );
        } else {
            pen.skip(1);
        }
        pen.skip(row.depth.min(6));
        let arrow = if row.is_folded { "▸ " } else { "▾ " };
        match &row.node {
            Node::Folder { files, name } => {
                let hunks = review.index.of_file(files.start).start
                    ..review.index.of_file(files.end - 1).end;
                worst(app, &mut pen, hunks.filter(|_| row.is_folded));
                pen.put(arrow, theme.style(Role::Border));
                pen.put(
                    &clip_start(
                        &review.index.files()[files.start].path[name.clone()],
                        pen.room(),
                    ),
                    theme.style(Role::Heading),
                );
            }
            Node::File(number) => {
                let (file, hunks) = (
                    &review.index.files()[*number],
                    review.index.of_file(*number),
                );
                let is_excluded = review.info.exclusion(file).is_some();
                let is_seen = !hunks.is_empty() && hunks.clone().all(|hunk| review.is_seen(hunk));
                let (note, role) = if is_excluded {
                    (" excluded ", Role::Dim)
                } else {
                    (" unread ", Role::Unreviewed)
                };
                if review.info.skipped(file).is_some() {
                    pen.spans_at_end(&[ratatui::text::Span::styled(note, theme.style(role))], 6);
                }
                worst(app, &mut pen, hunks.filter(|_| row.is_folded));
                let (sign, role) = if is_seen {
                    ("✓", Role::Clear)
                } else {
                    signs::file(file.status)
                };
                pen.put(&format!("{sign} "), theme.style(role));
                pen.put_clipped(
                    file.path.rsplit('/').next().unwrap_or_default(),
                    theme.style(if is_seen || is_excluded {
                        Role::Dim
                    } else {
                        Role::Text
                    }),
                );
            }
            Node::Hunk(number) => {
                let (hunk, heat) = (review.index.hunk(*number), review.heat(*number));
                let mut cells = pen.take_end(column * names.len());
                for (sign, role) in heat.votes.iter().map(|vote| signs::vote(*vote)) {
                    cells
                        .take(column)
                        .put(&format!("{:1$}{sign}", "", column / 4), theme.style(role));
                }
                let (sign, role) = model.state(*number).map_or(("·", Role::Border), |state| {
                    (signs::state(state), state.into())
                });
                pen.put(
                    sign,
                    theme.style(if model.settled_state(*number).is_some() {
                        role
                    } else {
                        Role::Border
                    }),
                );
                let (sign, role) = if heat.escalated {
                    ("!", Role::Accent)
                } else if review.is_seen(*number) {
                    ("✓", Role::Clear)
                } else {
                    (" ", Role::Text)
                };
                pen.put(sign, theme.style(role));
                pen.take_end(1);
                if hunk.is_file_hunk() {
                    pen.put_clipped(&format!("    {}", hunk.heading), theme.style(Role::Dim));
                    continue;
                }
                let (line, name) = first_change(hunk);
                pen.put(&format!("{line:>3} "), theme.style(Role::LineNumber));
                pen.put_clipped(subject(name), theme.style(Role::Dim));
            }
        }
    }
}

/// The worst state among hunks that are folded away.
fn worst(app: &App, pen: &mut Pen, hunks: impl Iterator<Item = usize>) {
    let states = hunks.filter_map(|hunk| app.model.settled_state(hunk));
    if let Some(state) = states.max() {
        pen.take_end(2)
            .put(signs::state(state), app.model.theme.style(state));
    }
}

/// The line at which a hunk starts to differ, and the declaration that this line is in or begins.
fn first_change(hunk: &Hunk) -> (u32, &str) {
    let mut declaration = hunk.heading.as_str();
    for line in hunk.lines().filter(|line| !line.text.trim().is_empty()) {
        if line.text.starts_with(char::is_alphabetic) && line.text.contains(['(', '{', ':', '=']) {
            declaration = line.text;
        }
        if line.kind != LineKind::Context {
            return (line.new.or(line.old).unwrap_or(1), declaration);
        }
    }
    (hunk.range(Side::New).start, declaration)
}

/// The name in a declaration: `total` of `pub fn total(lines: &[Line])`.
fn subject(heading: &str) -> &str {
    let heading = heading
        .strip_prefix("func (")
        .and_then(|method| Some(method.split_once(") ")?.1))
        .unwrap_or(heading);
    let is_import = ["import ", "from ", "use ", "package ", "#include"]
        .iter()
        .any(|word| heading.starts_with(word));
    let name = heading
        .trim_start_matches("pub(crate)")
        .trim_start_matches("pub(super)")
        .split(['(', '{', '=', ':', '<'])
        .next()
        .unwrap_or_default();
    if is_import {
        ""
    } else if name.len() == heading.len() && !name.is_empty() {
        heading
    } else {
        name.split_whitespace().last().unwrap_or_default()
    }
}

/// Column labels of `length` characters that differ from each other where they can.
fn labels(names: &[&str], length: usize) -> Vec<String> {
    let start = |name: &str, length: usize| name.chars().take(length).collect::<String>();
    let label = |(at, name): (usize, &&str)| match names[..at]
        .iter()
        .any(|other| start(other, length) == start(name, length))
    {
        true => {
            start(name, length - 1)
                + &name
                    .rsplit(['-', '_'])
                    .next()
                    .filter(|last| last != name)
                    .map_or((at + 1).to_string(), |last| start(last, 1))
        }
        false => start(name, length),
    };
    names.iter().enumerate().map(label).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_tell_reviewers_apart() {
        assert_eq!(
            labels(&["claude", "claude-2", "codex", "coder"], 3),
            ["cla", "cl2", "cod", "co4"]
        );
    }

    #[test]
    fn a_heading_is_cut_to_its_name() {
        let headings = [
            "pub(crate) fn total(a: u8) {",
            "class Cart:",
            "func (c *Cart) Add(x int) {",
            "import os",
            "## Read me",
        ];
        assert_eq!(
            headings.map(subject),
            ["total", "Cart", "Add", "", "## Read me"]
        );
    }
}
