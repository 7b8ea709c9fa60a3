//! Keeps keys that are typed ahead for the field or the screen that they are meant for.

use std::collections::VecDeque;

use egui::{Context, Event, Key};

/// A dialog is measured in its first frame and takes the focus in its second.
const FRAMES_TO_SETTLE: u64 = 3;

#[derive(Default)]
pub struct Typeahead {
    held: VecDeque<Event>,
    /// The first frame that may take keys again.
    resumes_at: u64,
}

fn is_typed(event: &Event) -> bool {
    // Escape must get through, since it cancels what is being waited for.
    !matches!(event, Event::Key { key: Key::Escape, .. })
        && matches!(event, Event::Key { .. } | Event::Text(_) | Event::Paste(_))
}

/// Whether other widgets may have the keyboard after this event.
fn moves_focus(event: &Event) -> bool {
    let Event::Key { key, modifiers, pressed: true, .. } = event else { return false };
    modifiers.command || matches!(key, Key::Enter | Key::Delete)
}

/// Whether an event is an arrow key's press, which a frame counts only once.
/// Those of a key that is held down may be lost.
fn is_arrow_press(event: &Event) -> bool {
    let arrows = [Key::ArrowUp, Key::ArrowDown, Key::ArrowLeft, Key::ArrowRight];
    matches!(event, Event::Key { key, pressed: true, repeat: false, .. } if arrows.contains(key))
}

impl Typeahead {
    /// Call before drawing. While `is_waiting`, the screen that the keys are for has not come yet.
    pub fn pace(&mut self, ctx: &Context, is_waiting: bool) {
        let frame = ctx.cumulative_frame_nr();
        if is_waiting {
            self.resumes_at = frame + FRAMES_TO_SETTLE;
        }
        ctx.input_mut(|input| {
            // What was typed for a field that Escape has left must not turn into commands.
            if input.key_pressed(Key::Escape) {
                self.held.clear();
            }
            self.held.extend(input.events.extract_if(.., |event| is_typed(event)));
            let mut due = Vec::new();
            while frame >= self.resumes_at
                && let Some(event) = self.held.pop_front()
            {
                if moves_focus(&event) {
                    self.resumes_at = frame + FRAMES_TO_SETTLE;
                } else if is_arrow_press(&event) {
                    self.resumes_at = frame + 1;
                }
                due.push(event);
            }
            input.events.splice(..0, due);
        });
        if frame < self.resumes_at && !is_waiting {
            ctx.request_repaint();
        }
    }
}
