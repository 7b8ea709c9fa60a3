//! An edit, line by line.

use std::sync::Arc;
use std::time::Duration;

use egui::cache::{ComputerMut, FrameCache};
use egui::text::LayoutJob;
use egui::{Color32, Frame, Label, Margin, Ui};
use similar::{ChangeTag, TextDiff};

use super::{Excerpt, append_code};
use crate::catalog::Needle;
use crate::ui::theme::{RADIUS, UiTheme};

/// Each side is compared up to this size, so that the cost of a frame has a bound.
const MAX_BYTES: usize = 12_000;
const MAX_LINES: usize = 240;

/// Runs of lines with one tag, each line behind its sign.
type DiffRuns = Arc<[(ChangeTag, String)]>;

#[derive(Default)]
struct Differ;

impl ComputerMut<(&str, &str), DiffRuns> for Differ {
    fn compute(&mut self, (old, new): (&str, &str)) -> DiffRuns {
        let diff = TextDiff::configure().timeout(Duration::from_millis(4)).diff_lines(old, new);
        let mut runs = Vec::<(ChangeTag, String)>::new();
        for change in diff.iter_all_changes() {
            let line = format!("{} {}", change.tag(), change.value().trim_end_matches('\n'));
            match runs.last_mut() {
                Some((tag, text)) if *tag == change.tag() => text.extend(["\n", &line]),
                _ => runs.push((change.tag(), line)),
            }
        }
        runs.into()
    }
}

/// The runs, and whether they cover both texts to their ends.
fn runs(ui: &Ui, old: &str, new: &str) -> (DiffRuns, bool) {
    let sides = [old, new].map(|text| Excerpt::new(text, MAX_BYTES, MAX_LINES));
    let whole = sides.iter().all(|side| side.rest.is_none());
    let [old, new] = sides.map(|side| if side.head.is_empty() { String::new() } else { format!("{}\n", side.head) });
    let runs =
        ui.memory_mut(|memory| memory.caches.cache::<FrameCache<DiffRuns, Differ>>().get((&*old, &*new)).clone());
    (runs, whole)
}

/// Lines added and removed, as `+3 −1`; nothing for an edit too large to compare.
pub fn diff_stat(ui: &Ui, old: &str, new: &str) -> Option<String> {
    let (runs, whole) = runs(ui, old, new);
    let lines =
        |wanted| runs.iter().filter(|(tag, _)| *tag == wanted).map(|(_, text)| text.lines().count()).sum::<usize>();
    whole.then(|| format!("+{} −{}", lines(ChangeTag::Insert), lines(ChangeTag::Delete)))
}

/// Draws the change from `old` to `new`.
pub fn diff_ui(ui: &mut Ui, old: &str, new: &str, language: &str, needle: Option<&Needle>) {
    let theme = UiTheme::current(ui);
    let (runs, whole) = runs(ui, old, new);
    Frame::NONE.fill(theme.base).corner_radius(RADIUS).inner_margin(Margin::symmetric(0, 6)).show(ui, |ui| {
        ui.spacing_mut().item_spacing.y = 0.0;
        let gap = (!whole).then(|| (ChangeTag::Equal, "… the rest of this edit is not shown".to_owned()));
        for (tag, text) in runs.iter().chain(&gap) {
            let fill = match tag {
                ChangeTag::Equal => Color32::TRANSPARENT,
                ChangeTag::Delete => theme.danger.gamma_multiply(0.14),
                ChangeTag::Insert => theme.good.gamma_multiply(0.14),
            };
            Frame::NONE.fill(fill).inner_margin(Margin::symmetric(10, 1)).show(ui, |ui| {
                ui.take_available_width();
                let mut job = LayoutJob::default();
                append_code(ui, &mut job, text, language, needle);
                ui.add(Label::new(job).wrap().selectable(true));
            });
        }
    });
}
