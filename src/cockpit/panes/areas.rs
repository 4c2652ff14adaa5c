//! Where everything goes, at any screen size. What does not fit gets an empty area.

use ratatui::layout::{Position, Rect};

use super::PaneId;

/// The bars below the panes leave this many rows for the header and the panes.
const MIN_BODY_HEIGHT: u16 = 4;
/// The columns that the diff gets before a side pane gets any.
const MIN_UNIFIED_WIDTH: u16 = 74;
const MIN_SPLIT_WIDTH: u16 = 130;

/// The rows that the bars below the panes ask for.
#[derive(Clone, Copy)]
pub struct BarHeights {
    pub banner: u16,
    pub status: u16,
    pub footer: u16,
}

#[derive(Clone, Copy)]
pub struct Options {
    pub focus: PaneId,
    pub shows_side_panes: bool,
    pub is_split: bool,
    pub expects_findings: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Areas {
    pub header: Rect,
    pub hunks: Rect,
    pub diff: Rect,
    pub findings: Rect,
    pub banner: Rect,
    pub status: Rect,
    pub footer: Rect,
}

impl Areas {
    pub fn new(screen: Rect, bars: BarHeights, options: Options) -> Self {
        let mut rest = screen;
        let footer = split_off_bottom(&mut rest, bars.footer);
        let status = split_off_bottom(&mut rest, bars.status);
        let banner = split_off_bottom(&mut rest, bars.banner);
        let header = Rect {
            height: u16::from(rest.height >= MIN_BODY_HEIGHT),
            ..rest
        };
        let body = Rect {
            y: header.bottom(),
            height: rest.height - header.height,
            ..rest
        };

        // Each side pane gives one column to its border.
        let (left, right) = side_widths(screen.width, options);
        let hunks = Rect {
            width: left.saturating_sub(1),
            ..body
        };
        let diff = Rect {
            x: left,
            width: screen.width - left - right,
            ..body
        };
        let findings = Rect {
            x: diff.right() + right.min(1),
            width: right.saturating_sub(1),
            ..body
        };
        Self {
            header,
            hunks,
            diff,
            findings,
            banner,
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

fn split_off_bottom(area: &mut Rect, wanted: u16) -> Rect {
    let height = wanted.min(area.height.saturating_sub(MIN_BODY_HEIGHT));
    area.height -= height;
    Rect {
        y: area.bottom(),
        height,
        ..*area
    }
}

/// The widths of the left and right panes. They give way to the code: first the findings, which are
/// in the diff anyway, and then the hunks. The one that has the focus is always shown.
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

    let shows_findings = options.focus == PaneId::Findings
        || (options.expects_findings && spare >= hunks + findings);
    let right = if shows_findings { findings } else { 0 };
    let shows_hunks = options.focus == PaneId::Hunks || spare >= hunks + right;
    let left = if shows_hunks { hunks } else { 0 };
    (left, right)
}
