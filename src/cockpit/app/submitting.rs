//! `:submit`: the preview, its edits, the verdict, and what comes back.

use super::{App, Draft};
use crate::cockpit::actions::Action;
use crate::cockpit::overlay::{Choice, Editor, Overlay, Page, Pick, Picker, Preview, Topic};
use crate::engine::Command;
use crate::forge::{self, Receipt, Submission};
use crate::model::{Passage, UserError, Verdict};

impl App {
    pub(super) fn preview_submission(&mut self) {
        match (&self.model.review.info.pull, &self.model.review.run) {
            (None, _) => self.say("This is no pull request; open one by its number or URL"),
            (_, None) => self.say(format!(
                "There is no run to post yet; {} starts one",
                self.model.keymap.label(Action::Rerun)
            )),
            _ if self.is_posting => self.say("The last post is still on its way"),
            _ => self.show(Topic::Preview(Preview::default())),
        }
    }

    fn preview_mut(&mut self) -> Option<&mut Preview> {
        self.overlays
            .iter_mut()
            .rev()
            .find_map(|overlay| match overlay {
                Overlay::Page(Page {
                    topic: Topic::Preview(preview),
                    ..
                }) => Some(preview),
                _ => None,
            })
    }

    /// Returns whether the key meant anything here.
    pub(super) fn key_on_preview(
        &mut self,
        action: Option<Action>,
        is_enter: bool,
        is_space: bool,
    ) -> bool {
        let remarks = forge::remarks(&self.model.review);
        let Some(preview) = self.preview_mut() else {
            return false;
        };
        let remark = preview
            .selected
            .checked_sub(1)
            .and_then(|at| remarks.get(at));
        match (action, remark) {
            _ if is_enter => self.ask_for_verdict(),
            (_, Some(remark)) if is_space => {
                preview.toggled = &preview.toggled ^ &[remark.passage.clone()].into()
            }
            _ if is_space => {}
            (Some(Action::Comment | Action::Edit), _) => self.reword(remark),
            (Some(action @ (Action::Down | Action::Up | Action::Top | Action::Bottom)), _) => {
                preview.selected = preview
                    .selected
                    .saturating_add_signed(action.rows(1).unwrap_or(0))
                    .min(remarks.len());
                self.overlays
                    .last_mut()
                    .into_iter()
                    .for_each(Overlay::follow_selection);
            }
            _ => return false,
        }
        true
    }

    fn reword(&mut self, remark: Option<&forge::Remark>) {
        let (said, message) = (
            &self.model.review.said,
            Passage::Message(self.model.review.info.revision.clone()),
        );
        let text = remark
            .map(|remark| &remark.text)
            .or(said.wordings.get(&message))
            .cloned()
            .unwrap_or_default();
        let passage = remark.map_or(message, |remark| remark.passage.clone());
        let own = if let Passage::Comment(id) = &passage {
            said.comments.get(id)
        } else {
            None
        };
        let draft = own.map_or(Draft::Wording(passage.clone()), |placed| {
            Draft::Comment(placed.comment.clone())
        });
        self.overlays
            .push(Overlay::Editor(Box::new(Editor::new(draft, &text))));
    }

    fn ask_for_verdict(&mut self) {
        let choices = [
            (Verdict::Comment, "post it as a comment"),
            (Verdict::Approve, "post it, and approve"),
            (Verdict::RequestChanges, "post it, and ask for changes"),
        ];
        let choices =
            choices.map(|(verdict, what)| Choice::new(verdict, what, Pick::Verdict(verdict)));
        self.overlays.push(Overlay::Picker(Box::new(Picker::new(
            Action::Submit,
            choices.into(),
        ))));
    }

    /// The preview stays until the post has arrived, so that a failure costs none of its choices.
    pub(super) fn submit(&mut self, verdict: Verdict) {
        let message = Passage::Message(self.model.review.info.revision.clone());
        let (mut chosen, is_free) = (forge::remarks(&self.model.review), !self.is_posting);
        let Some(preview) = self.preview_mut().filter(|_| is_free) else {
            return;
        };
        chosen.retain(|remark| preview.takes(remark));
        self.is_posting = true;
        self.command(Command::Post(Submission {
            verdict,
            passages: chosen
                .into_iter()
                .map(|remark| remark.passage)
                .chain([message])
                .collect(),
        }));
        self.say("Posting…");
    }

    pub(super) fn take_receipt(&mut self, posted: Result<Box<Receipt>, UserError>) {
        self.is_posting = false;
        let text = match posted {
            Ok(receipt) => {
                self.overlays.retain(|overlay| {
                    !matches!(
                        overlay,
                        Overlay::Page(Page {
                            topic: Topic::Preview(_),
                            ..
                        })
                    )
                });
                let said = match (receipt.is_on_server, receipt.verdict) {
                    (true, Verdict::Approve) => {
                        format!("The server has your approval of {}", receipt.pull)
                    }
                    (true, _) => format!(
                        "The server no longer counts an approval of yours on {}",
                        receipt.pull
                    ),
                    (false, _) => format!("Posted {} to {}", receipt.contents(), receipt.pull),
                };
                if receipt.notices.is_empty() {
                    return self.say(said);
                }
                format!("{said}, but:\n\n{}", receipt.notices.join("\n"))
            }
            Err(error) => {
                format!(
                    "The post failed: {}.\n\nNext: {}. Your marks and comments are kept.",
                    error.cause, error.hint
                )
            }
        };
        self.notice = None;
        // An editor keeps the keys.
        let place = self
            .overlays
            .iter()
            .position(|overlay| matches!(overlay, Overlay::Editor(_)))
            .unwrap_or(self.overlays.len());
        self.overlays
            .insert(place, Overlay::Page(Page::new(Topic::Receipt(text))));
    }
}
