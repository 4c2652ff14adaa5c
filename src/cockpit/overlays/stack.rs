//! The open overlays, bottom first.

use std::any::Any;

use ratatui::buffer::Buffer;

use super::editor::Editor;
use super::page::{Page, Pager};
use super::prompt::{Prompt, PromptLine};
use super::{Overlay, OverlayEvent, Response};
use crate::cockpit::state::State;

#[derive(Default)]
pub struct OverlayStack {
    overlays: Vec<Box<dyn Overlay>>,
}

impl OverlayStack {
    pub fn is_empty(&self) -> bool {
        self.overlays.is_empty()
    }

    pub fn push(&mut self, overlay: Box<dyn Overlay>) {
        self.overlays.push(overlay);
    }

    pub fn open(&mut self, overlay: impl Overlay) {
        self.push(Box::new(overlay));
    }

    pub fn open_page(&mut self, page: impl Page) {
        self.open(Pager::new(page));
    }

    pub fn open_prompt(&mut self, prompt: impl Prompt) {
        self.open(PromptLine::new(prompt));
    }

    /// Opens a page that waits until the user has closed everything else.
    pub fn open_page_at_bottom(&mut self, page: impl Page) {
        self.overlays.insert(0, Box::new(Pager::new(page)));
    }

    /// Opens a page without taking the keys from an open editor.
    pub fn open_page_below_editor(&mut self, page: impl Page) {
        let index = self.position::<Editor>().unwrap_or(self.overlays.len());
        self.overlays.insert(index, Box::new(Pager::new(page)));
    }

    /// The position of the lowest overlay of type `T`.
    pub fn position<T: Overlay>(&self) -> Option<usize> {
        self.overlays
            .iter()
            .position(|overlay| downcast::<T>(overlay.as_ref()).is_some())
    }

    /// The lowest overlay of type `T`.
    pub fn get_mut<T: Overlay>(&mut self) -> Option<&mut T> {
        let index = self.position::<T>()?;
        (self.overlays[index].as_mut() as &mut dyn Any).downcast_mut()
    }

    /// Closes the lowest overlay of type `T`, if there is one.
    pub fn remove<T: Overlay>(&mut self) {
        if let Some(index) = self.position::<T>() {
            self.overlays.remove(index);
        }
    }

    /// The open page of type `P`.
    pub fn page<P: Page>(&self) -> Option<&P> {
        let pager = self
            .overlays
            .iter()
            .find_map(|overlay| downcast::<Pager<P>>(overlay.as_ref()))?;
        Some(&pager.page)
    }

    pub fn page_mut<P: Page>(&mut self) -> Option<&mut P> {
        Some(&mut self.get_mut::<Pager<P>>()?.page)
    }

    /// Puts `page` in the place of the open page of the same type.
    pub fn replace_page<P: Page>(&mut self, page: P) {
        if let Some(index) = self.position::<Pager<P>>() {
            self.overlays[index] = Box::new(Pager::new(page));
        }
    }

    pub fn remove_page<P: Page>(&mut self) {
        if let Some(index) = self.position::<Pager<P>>() {
            self.overlays.remove(index);
        }
    }

    pub fn pop(&mut self) {
        self.overlays.pop();
    }

    pub fn cancel_top(&mut self, state: &mut State) {
        if let Some(mut overlay) = self.overlays.pop() {
            overlay.on_cancel(state);
        }
    }

    pub fn close_all(&mut self, state: &mut State) {
        for mut overlay in self.overlays.drain(..) {
            overlay.on_cancel(state);
        }
    }

    pub fn is_top_taking_text(&self) -> bool {
        self.overlays
            .last()
            .is_some_and(|overlay| overlay.takes_text())
    }

    pub fn is_top_deciding(&self) -> bool {
        self.overlays
            .last()
            .is_some_and(|overlay| overlay.decides())
    }

    pub fn is_any_taking_text(&self) -> bool {
        self.overlays.iter().any(|overlay| overlay.takes_text())
    }

    #[must_use]
    pub fn handle_event(&mut self, event: OverlayEvent, state: &mut State) -> Response {
        match self.overlays.last_mut() {
            Some(top) => top.handle_event(event, state),
            None => Response::Stay,
        }
    }

    /// Passes on an event from the background. Only the user's input opens or closes overlays, so
    /// the response is not used.
    pub fn notify(&mut self, event: OverlayEvent, state: &mut State) {
        if let Some(top) = self.overlays.last_mut() {
            top.handle_event(event, state);
        }
    }

    /// Lays out the topmost page. Under an editor it thus shows what is being typed.
    pub fn layout(&mut self, state: &State) {
        let is_on_top = !self.is_top_taking_text();
        if let Some(page) = self
            .overlays
            .iter_mut()
            .rfind(|overlay| !overlay.takes_text())
        {
            page.layout(state, is_on_top);
        }
    }

    pub fn draw(&self, state: &State, buffer: &mut Buffer) {
        for overlay in &self.overlays {
            overlay.draw(state, buffer);
        }
        if let Some(top) = self.overlays.last() {
            top.draw_footer(state, buffer);
        }
    }
}

fn downcast<T: Overlay>(overlay: &dyn Overlay) -> Option<&T> {
    (overlay as &dyn Any).downcast_ref()
}
