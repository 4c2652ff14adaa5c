//! Where everything goes, at any size.

use ratatui::layout::Rect;

use crate::cockpit::app::Pane;
use crate::cockpit::model::Model;

#[derive(Clone, Copy, Debug, Default)]
pub struct Areas {
    pub header: Rect,
    pub hunks: Rect,
    pub diff: Rect,
    pub findings: Rect,
    pub banner: Rect,
    pub status: Rect,
    pub bottom: Rect,
}

impl Areas {
    /// The heat and the cursor to the left of the diff, and the scrollbar to its right.
    pub const DIFF_MARGINS: u16 = 3;

    /// Side panes give way to the code: first the findings, whose cards are in the diff anyway, and
    /// then the hunks. The one that has the focus is always there.
    pub fn new(
        screen: Rect,
        focus: Pane,
        shows_sides: bool,
        is_split: bool,
        model: &Model,
        is_starting: bool,
    ) -> Self {
        let expects_findings = is_starting || model.review.run.is_some();
        let mut body = screen;
        let mut take_last = |is_wanted: bool| {
            let height = u16::from(is_wanted && body.height > 4);
            body.height -= height;
            Rect {
                y: body.bottom(),
                height,
                ..body
            }
        };
        let (bottom, status, banner) = (
            take_last(true),
            take_last(expects_findings),
            take_last(super::bars::banner_text(model).is_some()),
        );
        let header = Rect {
            height: u16::from(body.height > 3),
            ..body
        };
        let body = Rect {
            y: header.bottom(),
            height: body.height - header.height,
            ..body
        };

        let for_code = if is_split { 130 } else { 74 };
        let matrix = (screen.width / 9 * 2).clamp(30, 48).min(screen.width / 2);
        let list = (screen.width / 4).clamp(38, 64).min(screen.width / 2);
        let spare = if shows_sides {
            screen.width.saturating_sub(for_code)
        } else {
            0
        };
        let has_list = focus == Pane::Findings || expects_findings && spare >= matrix + list;
        let has_matrix = focus == Pane::Hunks || spare >= matrix + if has_list { list } else { 0 };
        let (left, right) = (
            if has_matrix { matrix } else { 0 },
            if has_list { list } else { 0 },
        );
        // Each side pane gives one column to its border.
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
            bottom,
        }
    }

    /// How many findings the list shows, at two rows each. The rest of the pane is for the selected
    /// one.
    pub fn list_entries(&self) -> usize {
        (usize::from(self.findings.height.saturating_sub(1)) * 9 / 40).max(1)
    }
}
