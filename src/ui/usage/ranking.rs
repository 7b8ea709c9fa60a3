//! The ranked table. Only the rows in view are drawn.

use egui::{Align, Frame, Margin, Rect, ScrollArea, Stroke, Ui, vec2};

use crate::app::usage::UsageScreen;
use crate::app::usage::view::{RankedRow, RowTarget, UsageView};
use crate::app::{AppAction, OpenAt};
use crate::text;
use crate::ui::command::KeyCommand;
use crate::ui::theme::{RADIUS, UiTheme, bold, mono, sans};
use crate::ui::widgets::{self, cell, label, line, list_row};
use crate::usage::Totals;

const ROW_HEIGHT: f32 = 30.0;
/// Inside a row, on either side.
const PADDING: f32 = 8.0;
/// Around the rows, inside the table's frame.
const MARGIN: i8 = 4;
const FIGURE_WIDTH: f32 = 82.0;
const SHARE_WIDTH: f32 = 130.0;
/// A narrower table leaves out the tokens by kind.
const ROOMY_WIDTH: f32 = 1150.0;

/// A column of figures.
struct Column {
    heading: &'static str,
    figure: fn(&Totals) -> String,
    /// Whether it gives one kind of token, and so needs a roomy table.
    is_detail: bool,
}

const COLUMNS: [Column; 7] = [
    Column { heading: "Requests", figure: |totals| totals.requests.to_string(), is_detail: false },
    Column { heading: "Input", figure: |totals| text::tokens(totals.input), is_detail: true },
    Column { heading: "Cache read", figure: |totals| text::tokens(totals.cache_read), is_detail: true },
    Column { heading: "Cache write", figure: |totals| text::tokens(totals.cache_write), is_detail: true },
    Column { heading: "Output", figure: |totals| text::tokens(totals.output), is_detail: true },
    Column { heading: "Tokens", figure: |totals| text::tokens(totals.tokens()), is_detail: false },
    Column { heading: "Est. cost", figure: Totals::cost_text, is_detail: false },
];

/// Where the parts of one row stand.
struct RowLayout {
    name: Rect,
    figures: Vec<(&'static Column, Rect)>,
    share: Rect,
}

impl RowLayout {
    fn new(row: Rect) -> Self {
        let is_roomy = row.width() >= ROOMY_WIDTH;
        let row = row.shrink2(vec2(PADDING, 0.0));
        let (mut name, share) = row.split_left_right_at_x(row.right() - SHARE_WIDTH);
        let mut figures = Vec::new();
        for column in COLUMNS.iter().rev().filter(|column| is_roomy || !column.is_detail) {
            let (rest, figure) = name.split_left_right_at_x(name.right() - FIGURE_WIDTH);
            figures.insert(0, (column, figure));
            name = rest;
        }
        Self { name, figures, share }
    }
}

/// Takes at most `height`.
pub fn show(ui: &mut Ui, screen: &mut UsageScreen, view: &UsageView, height: f32, actions: &mut Vec<AppAction>) {
    let theme = UiTheme::current(ui);
    let mut chosen = handle_keys(ui, screen, view.rows.len());
    let frame = Frame::NONE.fill(theme.panel).stroke(Stroke::new(1.0, theme.border)).corner_radius(RADIUS + 2);
    frame.inner_margin(Margin::same(MARGIN)).show(ui, |ui| {
        ui.spacing_mut().item_spacing = vec2(8.0, 0.0);
        headings_ui(ui);
        let room = (height - ROW_HEIGHT - 2.0 * f32::from(MARGIN + 1)).max(ROW_HEIGHT);
        let open_key = view.query.open_row.as_ref().map(|row| &row.key);
        let area = ScrollArea::vertical().id_salt(("ranking", view.query.grouping, open_key));
        let area = area.max_height(room).auto_shrink([false, true]).animated(false);
        area.show_rows(ui, ROW_HEIGHT, view.rows.len(), |ui, visible_rows| {
            if let Some(selected) = screen.selected {
                widgets::keep_in_view(ui, selected, visible_rows.start, ROW_HEIGHT);
            }
            for index in visible_rows {
                if row_ui(ui, index, &view.rows[index], screen.selected == Some(index)) {
                    chosen = Some(index);
                }
            }
        });
    });
    let Some(index) = chosen else { return };
    screen.selected = Some(index);
    match view.rows[index].target.clone() {
        RowTarget::Sessions(row) => screen.query.open_row = Some(row),
        RowTarget::Session(path) => actions.push(AppAction::Open(path, OpenAt::Costs)),
        RowTarget::Nowhere => widgets::toast(ui.ctx(), "This session's own log is gone".to_owned()),
    }
}

/// Returns the row that is to be opened.
fn handle_keys(ui: &Ui, screen: &mut UsageScreen, row_count: usize) -> Option<usize> {
    let last = row_count.checked_sub(1)?;
    let moves = [
        (KeyCommand::Up, screen.selected.unwrap_or(0).saturating_sub(1)),
        (KeyCommand::Down, screen.selected.map_or(0, |row| last.min(row + 1))),
        (KeyCommand::First, 0),
        (KeyCommand::Last, last),
    ];
    if let Some((_, row)) = moves.into_iter().find(|(command, _)| command.pressed(ui)) {
        screen.selected = Some(row);
    }
    KeyCommand::Open.pressed(ui).then(|| screen.selected.unwrap_or(0))
}

fn headings_ui(ui: &mut Ui) {
    let theme = UiTheme::current(ui);
    let (_, rect) = ui.allocate_space(vec2(ui.available_width(), ROW_HEIGHT));
    let layout = RowLayout::new(rect);
    label(&mut cell(ui, layout.name, Align::Min), "Name", sans(12.0), theme.dim);
    for (column, rect) in layout.figures {
        label(&mut cell(ui, rect, Align::Max), column.heading, sans(12.0), theme.dim);
    }
    label(&mut cell(ui, layout.share, Align::Max), "Share", sans(12.0), theme.dim);
}

/// Returns whether the row was clicked.
fn row_ui(ui: &mut Ui, index: usize, row: &RankedRow, is_selected: bool) -> bool {
    let theme = UiTheme::current(ui);
    let response = list_row(ui, ("usage", index), &format!("Open {}", row.name), ROW_HEIGHT, is_selected);
    let layout = RowLayout::new(response.rect);
    let mut name = cell(ui, layout.name, Align::Min);
    if let Some(source) = row.source {
        widgets::source_badge(&mut name, source);
    }
    let charge = row.totals.charge_text().map(|charge| format!("{charge} charged"));
    let details: Vec<String> = [row.detail.clone()].into_iter().chain(charge).filter(|part| !part.is_empty()).collect();
    widgets::line_leaving(&mut name, &row.name, bold(13.0), theme.text, 60.0);
    line(&mut name, details.join(" · "), sans(12.0), theme.dim);
    for (column, rect) in layout.figures {
        let colour = if column.is_detail { theme.dim } else { theme.text };
        label(&mut cell(ui, rect, Align::Max), (column.figure)(&row.totals), mono(12.0), colour);
    }
    let mut share = cell(ui, layout.share, Align::Max);
    widgets::figure_in(&mut share, 32.0, format!("{:.0}%", row.share * 100.0), theme.dim);
    widgets::gauge(&mut share, 70.0, row.share, theme.user);
    response.clicked()
}
