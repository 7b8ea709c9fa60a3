//! What stands above the chart, and the find bar below it.

use egui::{Key, Popup, Ui};

use crate::app::env::Env;
use crate::app::prompt::Purpose;
use crate::app::session::Session;
use crate::app::session::find::Find;
use crate::app::{Action, Arrival};
use crate::export::Format;
use crate::text;
use crate::tokens::{Estimator, Ledger};
use crate::ui::command::Command;
use crate::ui::theme::{Theme, bold, sans};
use crate::ui::widgets::{self, button, dim, label, line, link, row, sides};

pub fn show(ui: &mut Ui, session: &mut Session, env: &mut Env, estimator: Estimator, actions: &mut Vec<Action>) {
    let (theme, loaded) = (Theme::of(ui), session.loaded.clone());
    let (conversation, ledger) = (&loaded.conversation, &loaded.counted(estimator).ledger);
    let title = |ui: &mut Ui| {
        let back = button(ui, "‹ Back").accessible_name("Back").clicked();
        widgets::source_badge(ui, conversation.source);
        ui.scope(|ui| {
            ui.set_max_width(ui.available_width() - 72.0);
            line(ui, &loaded.title, bold(17.0), theme.text);
        });
        widgets::short_id(ui, &conversation.id);
        back
    };
    let (back, ()) = sides(ui, 32.0, title, |ui| {
        let can_clone = !conversation.turns.is_empty();
        if !session.panel.open {
            let clone = ui.add_enabled_ui(can_clone, |ui| widgets::primary_button(ui, "Clone", 0.0)).inner;
            session.panel.open = Command::Clone.invoked(ui, clone);
        }
        export_menu(ui, &loaded.title, actions);
        total(ui, ledger);
    });
    // Escape closes one thing at a time.
    let escaped =
        Command::Back.pressed(ui) && session.find.take().is_none() && !std::mem::take(&mut session.panel.open);
    if back || escaped {
        actions.push(Action::Back);
    }
    if let Some(recorded) = ledger.recorded.filter(|_| estimator != Estimator::Model && ledger.anchored) {
        row(ui, 16.0, |ui| {
            dim(ui, format!("The API recorded {}.", text::tokens(recorded)));
            if link(ui, "Use model tokens", sans(13.0), theme.user).clicked() {
                env.choose_estimator(Estimator::Model);
            }
        });
    }
    if let Some(lineage) = &conversation.lineage {
        row(ui, 16.0, |ui| {
            dim(ui, "Cloned from");
            if link(ui, &text::one_line(&lineage.parent_title, 48), sans(13.0), theme.user).clicked() {
                actions.push(Action::Open(lineage.parent_path.as_str().into(), Arrival::Start));
            }
            let (from, to) = (text::tokens(lineage.original_tokens), text::tokens(lineage.cloned_tokens));
            line(
                ui,
                format!("{from} to {to} ({})   {}", lineage.estimator.name(), lineage.recipe),
                sans(13.0),
                theme.dim,
            );
        });
    }
    crate::ui::archive::notice(ui, conversation, env, actions);
    if let Some(first) = conversation.problems.first() {
        widgets::notice(ui, theme.warning, |ui| {
            let all = conversation.problems.iter().map(ToString::to_string);
            let more = if all.len() > 1 { format!(", and {} more", all.len() - 1) } else { String::new() };
            let what = |ui: &mut Ui| {
                line(ui, format!("{first}{more}"), sans(13.0), theme.text)
                    .on_hover_text(all.collect::<Vec<_>>().join("\n"))
            };
            if sides(ui, 18.0, what, |ui| link(ui, "Mend in a clone", sans(13.0), theme.user)).1.clicked() {
                (session.panel.open, session.panel.recipe) = (true, Default::default());
            }
        });
    }
}

/// Laid out from right to left.
fn total(ui: &mut Ui, ledger: &Ledger) {
    let (theme, tokens) = (Theme::of(ui), ledger.context.total());
    let mut colour = theme.text;
    ui.add_space(4.0);
    if ledger.estimator == Estimator::Model {
        let share = tokens as f32 / ledger.window.max(1) as f32;
        colour = theme.pressure(share, theme.text);
        if ui.max_rect().width() > 700.0 {
            widgets::gauge(ui, 64.0, share, theme.pressure(share, theme.fixed));
        }
        let basis = if ledger.anchored {
            "Anchored on the usage that the API recorded"
        } else {
            "By formula: this file records no usable count"
        };
        dim(ui, format!("of {} (model)", text::tokens(ledger.window))).on_hover_text(basis);
    } else {
        dim(ui, format!("tokens ({})", ledger.estimator.name()));
    }
    label(ui, text::tokens(tokens), bold(20.0), colour)
        .on_hover_text(format!("{tokens} tokens would be sent on resume"));
}

fn export_menu(ui: &mut Ui, title: &str, actions: &mut Vec<Action>) {
    let export = button(ui, "Export");
    let pressed = Command::Export.pressed(ui);
    let menu = Popup::menu(&export);
    let menu = if pressed { menu.open_memory(egui::SetOpenCommand::Bool(true)) } else { menu };
    menu.show(|ui| {
        for (index, (format, name, extension)) in Format::ALL.into_iter().enumerate() {
            let choice = ui.button(name);
            if pressed && index == 0 {
                choice.request_focus();
            }
            if choice.clicked() {
                actions.push(Action::Ask(Purpose::Export(format), format!("{}.{extension}", text::slug(title)).into()));
                ui.close();
            }
        }
    });
}

pub fn find_bar(ui: &mut Ui, session: &mut Session) {
    if Command::Find.pressed(ui) {
        session.find.get_or_insert_with(Find::default).wants_focus = true;
    }
    let Some(find) = &mut session.find else { return };
    let (closed, block) = row(ui, 28.0, |ui| {
        let query = widgets::field(ui, "Find", &mut find.query, "Find in this session", 260.0);
        let (enter, escape, shift) =
            ui.input(|input| (input.key_pressed(Key::Enter), input.key_pressed(Key::Escape), input.modifiers.shift));
        let (entered, escaped) = (query.lost_focus() && enter, query.lost_focus() && escape);
        if std::mem::take(&mut find.wants_focus) || entered {
            query.request_focus();
        }
        let previous = button(ui, "↑").accessible_name("Previous match").clicked() || (entered && shift);
        let next = button(ui, "↓").accessible_name("Next match").clicked() || (entered && !shift);
        let closed = super::close_button(ui, "Close the find bar").clicked() || escaped;
        match find.matches.len() {
            _ if find.query.is_empty() || find.is_searching() => {}
            0 => _ = dim(ui, "No matches"),
            count => _ = dim(ui, format!("Match {} of {count}", find.current + 1)),
        }
        (closed, (previous || next).then(|| find.step(next)).flatten())
    });
    session.find.take_if(|_| closed);
    block.into_iter().for_each(|block| session.show_block(block));
}
