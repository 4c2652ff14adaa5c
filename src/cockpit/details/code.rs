//! The lines that a finding cites, and its suggestion as a diff against them.

use crate::cockpit::render::TextBuilder;
use crate::cockpit::render::text::{paragraphs, width};
use crate::cockpit::theme::Role;
use crate::cockpit::view_model::ViewModel;
use crate::model::FindingDetails;

const MAX_CITED_LINES: usize = 12;

struct LineStyle {
    sign: &'static str,
    sign_role: Role,
    role: Role,
    /// The limit on lines, and on the rows of each line.
    limit: usize,
}

const CITED: LineStyle = LineStyle {
    sign: "│ ",
    sign_role: Role::Border,
    role: Role::Text,
    limit: MAX_CITED_LINES,
};
// What a suggestion would write, and write over, is always shown whole.
const REMOVED: LineStyle = LineStyle {
    sign: "- ",
    sign_role: Role::RemovedSign,
    role: Role::Removed,
    limit: usize::MAX,
};
const ADDED: LineStyle = LineStyle {
    sign: "+ ",
    sign_role: Role::AddedSign,
    role: Role::Added,
    limit: usize::MAX,
};

pub fn write_cited(out: &mut TextBuilder, model: &ViewModel, report: &FindingDetails) {
    let lines = model.review.cited_lines(report);
    write_lines(out, &lines, common_indent(lines.iter()), &CITED);
}

pub fn write_suggestion(out: &mut TextBuilder, model: &ViewModel, report: &FindingDetails) {
    let old = model.review.cited_lines(report);
    let new: Vec<&str> = report
        .suggestion
        .iter()
        .flat_map(|code| code.lines())
        .collect();
    let indent = common_indent(old.iter().chain(&new));
    write_lines(out, &old, indent, &REMOVED);
    write_lines(out, &new, indent, &ADDED);
}

/// The bytes of indentation that all lines share, not counting blank ones.
fn common_indent<'a>(lines: impl Iterator<Item = &'a &'a str>) -> usize {
    lines
        .filter(|line| !line.trim().is_empty())
        .map(|line| line.len() - line.trim_start_matches([' ', '\t']).len())
        .min()
        .unwrap_or(0)
}

fn write_lines(out: &mut TextBuilder, lines: &[&str], indent: usize, style: &LineStyle) {
    let columns = out.width.saturating_sub(4).max(8);
    for line in lines.iter().take(style.limit) {
        // An empty text would get no row at all.
        let text = match line.get(indent..) {
            None | Some("") => " ",
            Some(text) => text,
        };
        for (index, row) in paragraphs(text, columns).take(style.limit).enumerate() {
            let sign = if index == 0 { style.sign } else { "  " };
            let sign = out
                .span(sign, style.sign_role)
                .patch_style(out.theme.style(style.role));
            let padding = " ".repeat(columns.saturating_sub(width(row)));
            out.line([
                "  ".into(),
                sign,
                out.span(format!("{row}{padding}"), style.role),
            ]);
        }
    }
}
