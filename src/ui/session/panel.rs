//! The clone panel: how much to cut, what that gives, and the buttons that write it.

use egui::{Align, Align2, DragValue, Frame, Margin, Panel, ScrollArea, Ui, vec2};

use super::{chart, options};
use crate::app::Action;
use crate::app::env::Env;
use crate::app::prompt::Purpose;
use crate::app::session::panel::Preview;
use crate::app::session::{Loaded, Session};
use crate::model::Content;
use crate::plan::{Preset, parse_tokens};
use crate::text;
use crate::tokens::{Breakdown, Category, Estimator};
use crate::ui::command::Command;
use crate::ui::theme::{Theme, bold, mono, sans};
use crate::ui::widgets::{self, button, cell, figure, label, line, paragraph, row, section, sides};

/// Room for the scroll bar.
const MARGIN: f32 = 10.0;

pub fn show(ui: &mut Ui, session: &mut Session, env: &mut Env, estimator: Estimator, actions: &mut Vec<Action>) {
    let (theme, loaded) = (Theme::of(ui), session.loaded.clone());
    let frame = Frame::NONE.inner_margin(Margin { right: MARGIN as i8, ..Margin::ZERO });
    let foot = Panel::bottom("create").resizable(false).frame(frame).exact_size(68.0);
    foot.show(ui, |ui| create(ui, session, env, actions));
    ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
        ui.set_max_width(ui.available_width() - MARGIN);
        let (_, close) = sides(
            ui,
            28.0,
            |ui| label(ui, "Clone", bold(15.0), theme.text),
            |ui| super::close_button(ui, "Close the clone panel"),
        );
        session.panel.open &= !Command::Clone.invoked(ui, close);
        amount(ui, session);
        section(ui, "Result");
        match (&session.panel.fault, session.panel.shown(estimator)) {
            (Some(error), _) => {
                _ = widgets::notice(ui, theme.danger, |ui| {
                    paragraph(ui, text::sentence(&error.to_string()), theme.text)
                });
            }
            (None, Some(preview)) => result(ui, preview),
            (None, None) => _ = widgets::dim(ui, "Planning…"),
        }
        options::cuts(ui, &mut session.panel, &loaded);
        options::summaries(ui, &mut session.panel, env, actions);
        // Below the controls, since its height follows them.
        if let Some(preview) = session.panel.shown(estimator) {
            savings(ui, preview);
        }
        if let Some(block) = largest(ui, &loaded, estimator) {
            session.show_block(block);
        }
        options::more(ui, &mut session.panel, &loaded);
    });
}

fn amount(ui: &mut Ui, session: &mut Session) {
    #[derive(Clone, Copy, PartialEq)]
    enum Mode {
        Preset(Preset),
        Fit,
        Custom,
    }
    let (theme, panel) = (Theme::of(ui), &mut session.panel);
    let mode = if panel.recipe.fit.is_some() { Mode::Fit } else { panel.preset().map_or(Mode::Custom, Mode::Preset) };
    let [light, balanced, minimal] = Preset::ALL.map(Mode::Preset);
    let modes = [(light, "Light"), (balanced, "Balanced"), (minimal, "Minimal"), (Mode::Fit, "Fit to")];
    let (chosen, centres) = widgets::segmented_wide(ui, ui.available_width(), mode, &modes);
    match chosen {
        Some(Mode::Preset(preset)) => panel.choose(Some(preset)),
        Some(_) => panel.choose(None),
        None => {}
    }
    ui.add_space(-5.0);
    let (_, rect) = ui.allocate_space(vec2(ui.available_width(), 12.0));
    for (size, x) in panel.preset_sizes.into_iter().flatten().zip(centres) {
        let size = size.map(text::tokens).unwrap_or_default();
        ui.painter().text(egui::pos2(x, rect.center().y), Align2::CENTER_CENTER, size, mono(11.0), theme.dim);
    }
    if panel.recipe.fit.is_none() {
        return;
    }
    let ledger = &session.loaded.counted(Estimator::Model).ledger;
    let most =
        if panel.recipe.restore_compacted { ledger.window.max(ledger.context.total()) } else { ledger.context.total() };
    let range = ledger.context.fixed().next_multiple_of(1000)..=most.next_multiple_of(1000);
    row(ui, 28.0, |ui| {
        widgets::slider(ui, "Budget", &mut panel.budget, range, 1000.0, ui.available_width() - 70.0);
        let typed =
            DragValue::new(&mut panel.budget).range(1..=u64::from(u32::MAX)).speed(200).update_while_editing(false);
        let typed = typed.custom_formatter(|tokens, _| format!("{}k", tokens / 1000.0));
        // Nobody means a budget of 80 tokens.
        let typed = typed.custom_parser(|text| {
            parse_tokens(text).ok().map(|tokens| (if tokens < 1000 { tokens * 1000 } else { tokens }) as f64)
        });
        ui.add(typed.min_size(vec2(62.0, 28.0))).accessible_name("Budget in tokens");
    });
    panel.recipe.fit = Some(panel.budget);
}

fn result(ui: &mut Ui, preview: &Preview) {
    let (theme, forecast) = (Theme::of(ui), &preview.plan.forecast);
    let scale = forecast.before.total().max(forecast.after.total()).max(1) as f32;
    let bar = |ui: &mut Ui, name: &str, tokens: Breakdown| {
        let (_, rect) = ui.allocate_space(vec2(ui.available_width(), 16.0));
        widgets::dim(&mut cell(ui, rect, Align::Min), name);
        label(&mut cell(ui, rect, Align::Max), text::tokens(tokens.total()), mono(12.0), theme.text);
        let (parts, inner) = (
            chart::layers(theme, tokens).map(|(_, colour, tokens)| (tokens as f32 / scale, colour)),
            rect.shrink2(vec2(46.0, 0.0)),
        );
        widgets::stacked_bar(&mut cell(ui, inner, Align::Min), inner.width(), &parts);
    };
    bar(ui, "Now", forecast.before);
    bar(ui, "After", forecast.after);
    let size = match forecast.percent_removed() {
        0 if forecast.after.total() > forecast.before.total() => "Larger than now.".to_owned(),
        0 => "The same size.".to_owned(),
        percent => format!("{percent}% smaller."),
    };
    let kept = match (forecast.turns_before - forecast.turns_after, preview.keeps_prompts, preview.whole_turns) {
        (0, _, whole) if whole == forecast.turns_after => "Every turn is kept word for word.".to_owned(),
        (0, true, 0) => "Every prompt is kept word for word.".to_owned(),
        (0, true, whole) => format!("Every prompt and the last {} are kept word for word.", text::count(whole, "turn")),
        (0, false, _) => "Every turn is kept, and some prompts are shortened.".to_owned(),
        (dropped, ..) => format!("Drops {dropped} of {}.", text::count(forecast.turns_before, "turn")),
    };
    // Two lines, whatever it says, so that the controls below do not move under the pointer.
    ui.allocate_ui(vec2(ui.available_width(), 38.0), |ui| {
        ui.set_min_height(38.0);
        paragraph(ui, format!("{size} {kept}"), theme.dim);
    });
}

fn savings(ui: &mut Ui, preview: &Preview) {
    let (theme, savings) = (Theme::of(ui), &preview.plan.forecast.savings);
    if !savings.is_empty() {
        section(ui, "Saved by");
    }
    for (rule, tokens) in savings {
        sides(
            ui,
            15.0,
            |ui| line(ui, rule.label(), sans(13.0), theme.text),
            |ui| figure(ui, format!("−{}", text::tokens(*tokens))),
        );
    }
}

/// Returns the block that was clicked.
fn largest(ui: &mut Ui, loaded: &Loaded, estimator: Estimator) -> Option<usize> {
    let (theme, counted, mut clicked) = (Theme::of(ui), loaded.counted(estimator), None);
    section(ui, "Largest items");
    for &index in &counted.largest {
        let (conversation, block) = (&loaded.conversation, &loaded.conversation.blocks[index]);
        let in_turn = || format!("in turn {}", loaded.outline.number_at(conversation.turn_of(index)).max(1));
        let (kind, what) = match &block.content {
            Content::Tool(call) => {
                (text::one_line(&call.name, 12), text::one_line(loaded.relative(&call.action().target), 80))
            }
            _ => (Category::of(block).name().to_owned(), in_turn()),
        };
        let item = |ui: &mut Ui| {
            label(ui, kind, mono(12.0), theme.category(Category::of(block)));
            widgets::link(ui, &text::tail(&what, (ui.available_width() / 7.3) as usize), mono(12.0), theme.text)
                .on_hover_text(in_turn())
        };
        if sides(ui, 15.0, item, |ui| figure(ui, text::tokens(counted.ledger.blocks[index]))).0.clicked() {
            clicked = Some(index);
        }
    }
    clicked
}

fn create(ui: &mut Ui, session: &mut Session, env: &Env, actions: &mut Vec<Action>) {
    let (theme, loaded, panel) = (Theme::of(ui), &session.loaded, &mut session.panel);
    ui.add_space(8.0);
    if let Some(progress) = panel.progress() {
        let (done, total) = progress.steps();
        widgets::dim(
            ui,
            if done < total {
                format!("Summarising {done} of {total}…")
            } else {
                "Writing and checking…".to_owned()
            },
        );
        let (_, cancel) =
            sides(ui, 32.0, |ui| widgets::progress_bar(ui, ui.available_width(), progress), |ui| button(ui, "Cancel"));
        if Command::Back.invoked(ui, cancel) {
            progress.cancel();
        }
        return;
    }
    label(ui, "The original is never changed.", sans(12.5), theme.dim);
    ui.spacing_mut().interact_size.y = 32.0;
    ui.add_enabled_ui(panel.fault.is_none(), |ui| {
        let create = |ui: &mut Ui| widgets::primary_button(ui, "Create clone", ui.available_width());
        let (create, save) = sides(ui, 32.0, create, |ui| button(ui, "Save as…"));
        if Command::CreateClone.invoked(ui, create) {
            panel.begin(None, loaded, env);
        }
        if Command::SaveAs.invoked(ui, save) {
            actions.push(save_as(loaded));
        }
    });
}

pub fn save_as(loaded: &Loaded) -> Action {
    let extension = loaded.conversation.store.extension;
    Action::Ask(Purpose::SaveClone, format!("{}-clone.{extension}", text::slug(&loaded.title)).into())
}
