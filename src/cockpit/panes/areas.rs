//! Where everything goes, at any screen size. What does not fit gets an empty area.

use ratatui::layout::{Position, Rect};

use super::PaneId;

/// The bars below the panes leave this many rows for the header and the panes.
const MIN_BODY_HEIGHT: u16 = 4;
/// The columns that the diff gets before a side pane gets any.
const MIN_UNIFIED_WIDTH: u16 = 74;
const MIN_SPLIT_WIDTH: u16 = 130;
/// A lower screen has neither the heat strip nor the strip of findings.
const MIN_HEIGHT_FOR_STRIPS: u16 = 16;
/// The strip of findings takes this share of the screen's rows, its title included.
const STRIP_SHARE: u16 = 6;
const MAX_STRIP_HEIGHT: u16 = 8;

/// On a narrower screen, an answer goes below the code.
const MIN_WIDTH_FOR_ANSWER_BESIDE: u16 = 116;

/// The rows that the bars below the panes ask for.
#[derive(Clone, Copy)]
pub struct BarHeights {
    pub banner: u16,
    pub history: u16,
    pub status: u16,
    pub footer: u16,
}

#[derive(Clone, Copy)]
pub struct Options {
    pub focus: PaneId,
    pub shows_side_panes: bool,
    pub is_split: bool,
    pub expects_findings: bool,
    pub shows_answer: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Areas {
    pub header: Rect,
    pub heat: Rect,
    pub hunks: Rect,
    pub diff: Rect,
    pub findings: Rect,
    /// Whether the findings are in a strip under the diff, since there is no room beside it.
    pub is_findings_strip: bool,
    pub answer: Rect,
    pub banner: Rect,
    pub history: Rect,
    pub status: Rect,
    pub footer: Rect,
}

impl Areas {
    pub fn new(screen: Rect, bars: BarHeights, mut options: Options) -> Self {
        let mut rest = screen;
        let footer = split_off_bottom(&mut rest, bars.footer);
        let status = split_off_bottom(&mut rest, bars.status);
        let banner = split_off_bottom(&mut rest, bars.banner);
        let history = split_off_bottom(&mut rest, bars.history);
        let header = Rect {
            height: u16::from(rest.height >= MIN_BODY_HEIGHT),
            ..rest
        };
        let has_strips = screen.height >= MIN_HEIGHT_FOR_STRIPS && rest.height > MIN_BODY_HEIGHT;
        let heat = Rect {
            y: header.bottom(),
            height: u16::from(has_strips),
            ..rest
        };
        let mut body = Rect {
            y: heat.bottom(),
            height: rest.height - header.height - heat.height,
            ..rest
        };

        let mut answer = Rect::ZERO;
        if options.shows_answer {
            options.shows_side_panes = false;
            answer = split_off_answer(&mut body);
        }

        let (left, right) = side_widths(body.width, options);
        let wants_findings = options.focus == PaneId::Findings
            || (has_strips && options.shows_side_panes && options.expects_findings);
        let is_findings_strip = right == 0 && wants_findings;
        let strip_height = if is_findings_strip {
            (screen.height / STRIP_SHARE).clamp(2, MAX_STRIP_HEIGHT)
        } else {
            0
        };
        let strip = split_off_bottom(&mut body, strip_height);

        // Each side pane gives one column to its border.
        let hunks = Rect {
            width: left.saturating_sub(1),
            ..body
        };
        let diff = Rect {
            x: left,
            width: body.width - left - right,
            ..body
        };
        let side_pane = Rect {
            x: diff.right() + right.min(1),
            width: right.saturating_sub(1),
            ..body
        };
        Self {
            header,
            heat,
            hunks,
            diff,
            findings: if is_findings_strip { strip } else { side_pane },
            is_findings_strip,
            answer,
            banner,
            history,
            status,
            footer,
        }
    }

    pub fn pane_at(&self, position: Position) -> Option<(PaneId, Rect)> {
        let panes = [
            (PaneId::Hunks, self.hunks),
            (PaneId::Diff, self.diff),
            (PaneId::Findings, self.findings),
        ];
        panes.into_iter().find(|(_, area)| area.contains(position))
    }
}

fn split_off_answer(body: &mut Rect) -> Rect {
    if body.width < MIN_WIDTH_FOR_ANSWER_BESIDE {
        return split_off_bottom(body, body.height / 2);
    }
    let width = (body.width / 5 * 2).min(90);
    body.width -= width;
    Rect {
        x: body.right(),
        width,
        ..*body
    }
}

fn split_off_bottom(area: &mut Rect, wanted: u16) -> Rect {
    let height = wanted.min(area.height.saturating_sub(MIN_BODY_HEIGHT));
    area.height -= height;
    Rect {
        y: area.bottom(),
        height,
        ..*area
    }
}

/// The widths of the left and right panes. They give way to the code: first the findings, which
/// then move under the diff, and then the hunks, unless they have the focus.
fn side_widths(screen_width: u16, options: Options) -> (u16, u16) {
    let hunks = (screen_width / 9 * 2).clamp(30, 48).min(screen_width / 2);
    let findings = (screen_width / 4).clamp(38, 64).min(screen_width / 2);
    let for_code = if options.is_split {
        MIN_SPLIT_WIDTH
    } else {
        MIN_UNIFIED_WIDTH
    };
    let spare = if options.shows_side_panes {
        screen_width.saturating_sub(for_code)
    } else {
        0
    };

    let wants_findings = options.focus == PaneId::Findings || options.expects_findings;
    let shows_findings = wants_findings && spare >= hunks + findings;
    let right = if shows_findings { findings } else { 0 };
    let shows_hunks = options.focus == PaneId::Hunks || spare >= hunks + right;
    let left = if shows_hunks { hunks } else { 0 };
    (left, right)
}
