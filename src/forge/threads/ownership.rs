//! Tells our own threads and other bots' findings from what people have written.

use crate::forge::connection::Connection;
use crate::forge::marker::{Marker, without_marker};
use crate::forge::{Forges, Result};
use crate::model::{Attachment, OwnThreadInfo, Thread};

impl Forges {
    /// Records whether `thread` is ours or another bot's finding, and strips its marker.
    pub(super) fn classify(&self, thread: &mut Thread, connection: &Connection) -> Result<()> {
        let Some(first) = thread.posts.first_mut() else {
            return Ok(());
        };
        let Some(marker) = Marker::parse(&first.text) else {
            thread.is_bot_finding = self.is_bot(&first.author)
                && thread.attachment == Attachment::Lines
                && !thread.is_resolved;
            return Ok(());
        };
        first.text = without_marker(&first.text).into();

        // A summary that someone has answered is a thread too, but it is about no one finding.
        if thread.attachment == Attachment::Pull {
            return Ok(());
        }
        // Anyone can paste a marker, so a thread is ours only if it is also by the user.
        if connection.has_token() && first.author.is(connection.viewer()?) {
            thread.ours = Some(OwnThreadInfo {
                keys: marker.keys,
                severity: marker.severity,
                team_mark: None,
                read_at: None,
            });
        }
        Ok(())
    }
}
