//! Where the tokens went: stacked areas over the turns, or a bar for each.

use egui::{Align2, Color32, CursorIcon, Rect, Response, Role, Sense, Stroke, Ui, Vec2, WidgetInfo, pos2, vec2};
use egui_plot::{
    AxisHints, Bar, BarChart, FilledArea, GridInput, GridMark, HLine, Line, LineStyle, Plot, PlotTransform, PlotUi,
    Span, VLine,
};

use crate::app::session::panel::Panel;
use crate::app::session::{Loaded, Series, Session};
use crate::text;
use crate::tokens::{Breakdown, Category, Estimator, Ledger};
use crate::ui::theme::{Theme, mono, sans};
use crate::ui::widgets::{self, figure, label, segmented, sides};

const DASHES: LineStyle = LineStyle::Dashed { length: 5.0 };

/// The layers of a breakdown from the bottom up: each one's name, colour and tokens.
pub fn layers(theme: &Theme, tokens: Breakdown) -> [(&'static str, Color32, u64); 5] {
    let layer = |name, category| (name, theme.category(category), tokens.get(category));
    [
        ("Fixed", theme.fixed, tokens.fixed()),
        layer("User", Category::User),
        layer("Assistant", Category::Assistant),
        layer("Thinking", Category::Thinking),
        layer("Tools", Category::Tool),
    ]
}

pub fn show(ui: &mut Ui, session: &mut Session, estimator: Estimator, height: f32) {
    let (theme, loaded) = (Theme::of(ui), session.loaded.clone());
    let (ledger, series) = (&loaded.counted(estimator).ledger, &loaded.counted(estimator).series);
    let per_turn = session.per_turn;
    let preview = session.panel.shown(estimator).filter(|_| !per_turn);
    let after = preview.map(|preview| preview.plan.forecast.after.total());
    let modes = |ui: &mut Ui| segmented(ui, per_turn, &[(false, "Cumulative"), (true, "Per turn")]);
    let chosen = sides(ui, 28.0, |ui| legend(ui, ledger.context, after), modes).1;

    let points = if per_turn { &series.bars } else { &series.context };
    let peak = points.iter().map(|(_, tokens)| tokens.total()).chain(after).max().unwrap_or(0).max(4);
    // A limit far above the session would flatten it.
    let limit = Some(ledger.window).filter(|window| estimator == Estimator::Model && !per_turn && *window <= peak * 4);
    let (last, cursor) = (loaded.outline.turn_count().max(1) as f64, session.cursor() as f64);
    let (xs, top) = (if per_turn { 0.4..=last + 0.6 } else { 0.0..=last }, peak.max(limit.unwrap_or(0)) as f64 * 1.06);
    let axis = |hints: AxisHints<'static>| {
        hints.tick_label_color(theme.faint).tick_label_font(mono(11.0)).label_spacing(1.0..=2.0)
    };
    let turns = axis(AxisHints::new_x())
        .formatter(|mark, _| if mark.value < 1.0 { String::new() } else { mark.value.to_string() });
    let tokens = axis(AxisHints::new_y()).min_thickness(38.0).formatter(|mark, _| text::tokens(mark.value as u64));
    let plot = Plot::new("tokens")
        .height(height)
        .custom_x_axes(vec![turns])
        .custom_y_axes(vec![tokens])
        .x_grid_spacer(|input| marks(&input, 9.0))
        .y_grid_spacer(move |input| marks(&input, f64::from(height) / 42.0))
        .grid_color(theme.border)
        .grid_fade(0.0)
        .show_grid([false, true])
        .show_background(false)
        .show_crosshair(false)
        .show_x(false)
        .show_y(false)
        .allow_zoom(false)
        .allow_drag(false)
        .allow_scroll(false)
        .allow_boxed_zoom(false)
        .allow_axis_zoom_drag(false)
        .allow_double_click_reset(false)
        .sense(Sense::CLICK | Sense::DRAG);
    let has_bands = session.panel.open && !per_turn && !session.panel.recipe.bands.is_empty();
    let [heavy, standard] = session.panel.band_ends().map(|end| Positions::of(&loaded, &session.panel).x(end));
    let start = Positions::of(&loaded, &session.panel).x(0.0);
    let shown = plot.show(ui, |plot| {
        plot.set_plot_bounds(egui_plot::PlotBounds::from_min_max([*xs.start(), 0.0], [*xs.end(), top]));
        for (range, strength) in [(start..=heavy, 0.09), (heavy..=standard, 0.045)].into_iter().filter(|_| has_bands) {
            plot.span(Span::new("", range).fill(theme.text.gamma_multiply(strength)).border_width(0.0));
        }
        if per_turn {
            bars(plot, series, theme);
        } else {
            areas(plot, series, theme);
        }
        series.compactions.iter().for_each(|&x| plot.vline(VLine::new("", x).color(theme.dim).style(DASHES)));
        limit.iter().for_each(|&limit| plot.hline(HLine::new("", limit as f64).color(theme.danger).style(DASHES)));
        preview.iter().for_each(|preview| {
            plot.line(Line::new("", preview.curve.clone()).color(theme.text).width(1.6).style(DASHES));
        });
        plot.vline(VLine::new("", cursor).color(theme.user).width(1.5));
    });
    let (response, transform) = (shown.response, shown.transform);
    response.widget_info(|| WidgetInfo::labeled(Role::Image, true, "Token chart"));
    captions(ui, &transform, series, limit);
    session.per_turn = chosen.unwrap_or(per_turn);
    if has_bands {
        handles(ui, &transform, &loaded, &mut session.panel);
    }
    let turn_at =
        |pointer| (transform.value_from_position(pointer).x.round().max(1.0) as usize).min(loaded.outline.turn_count());
    if let Some(pointer) = response.interact_pointer_pos() {
        session.playing = None;
        session.go_to(turn_at(pointer));
    } else if let Some(pointer) = response.hover_pos() {
        hover(response, &loaded, ledger, turn_at(pointer));
    }
}

/// About `count` marks at round values.
fn marks(input: &GridInput, count: f64) -> Vec<GridMark> {
    let rough = ((input.bounds.1 - input.bounds.0) / count.max(1.0)).max(1.0);
    let power = 10_f64.powf(rough.log10().floor());
    let step_size =
        [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power).find(|step| *step >= rough).unwrap_or(power * 10.0);
    let values = (0..40)
        .map(|index| f64::from(index) * step_size)
        .filter(|value| (input.bounds.0..=input.bounds.1).contains(value));
    values.map(|value| GridMark { value, step_size }).collect()
}

fn areas(plot: &mut PlotUi, series: &Series, theme: &Theme) {
    let xs: Vec<f64> = series.context.iter().map(|(x, _)| *x).collect();
    let mut floor = vec![0.0; xs.len()];
    for (index, (_, colour, _)) in layers(theme, Breakdown::default()).into_iter().enumerate() {
        let tops = series
            .context
            .iter()
            .zip(&floor)
            .map(|((_, tokens), floor)| floor + layers(theme, *tokens)[index].2 as f64);
        let roof: Vec<f64> = tops.collect();
        if roof != floor {
            let fill = theme.panel.lerp_to_gamma(colour, 0.86);
            plot.add(FilledArea::new("", &xs, &floor, &roof).fill_color(fill));
            // A mesh has hard edges, and a line along the top smooths them.
            plot.line(
                Line::new("", xs.iter().zip(&roof).map(|(x, y)| [*x, *y]).collect::<Vec<_>>()).color(fill).width(0.8),
            );
        }
        floor = roof;
    }
}

fn bars(plot: &mut PlotUi, series: &Series, theme: &Theme) {
    let stack = |&(x, tokens): &(f64, Breakdown)| {
        layers(theme, tokens).into_iter().filter(|(.., tokens)| *tokens > 0).scan(
            0.0,
            move |floor, (_, colour, tokens)| {
                let bar = Bar::new(x, tokens as f64).base_offset(*floor).width(series.stride as f64 * 0.76);
                *floor += tokens as f64;
                Some(bar.fill(colour).stroke(Stroke::NONE))
            },
        )
    };
    plot.bar_chart(BarChart::new("", series.bars.iter().flat_map(stack).collect()).allow_hover(false));
}

/// Figures give way to names where the row is short.
fn legend(ui: &mut Ui, context: Breakdown, after: Option<u64>) {
    let (theme, room) = (Theme::of(ui), ui.available_width());
    ui.spacing_mut().item_spacing.x = if room > 420.0 { 5.0 } else { 3.0 };
    for (name, colour, tokens) in
        layers(theme, context).into_iter().filter(|(name, _, tokens)| *name != "Fixed" || *tokens > 0)
    {
        swatch(ui, colour);
        label(ui, name, sans(12.5), theme.text);
        if room > 520.0 {
            label(ui, text::tokens(tokens), sans(12.5), theme.dim);
        }
        ui.add_space(if room > 420.0 { 9.0 } else { 4.0 });
    }
    if let Some(after) = after.filter(|_| ui.available_width() > 130.0) {
        label(ui, "- - After cloning", sans(12.5), theme.text);
        label(ui, text::tokens(after), sans(12.5), theme.dim);
    }
}

fn swatch(ui: &mut Ui, colour: Color32) {
    let (_, rect) = ui.allocate_space(Vec2::splat(9.0));
    ui.painter().rect_filled(rect, 2, colour);
}

/// Names the axes and the dashed lines.
fn captions(ui: &Ui, transform: &PlotTransform, series: &Series, limit: Option<u64>) {
    let (theme, frame) = (Theme::of(ui), transform.frame());
    let write = |at, anchor, text: &str, colour| _ = ui.painter().text(at, anchor, text, mono(10.5), colour);
    write(frame.left_bottom() + vec2(0.0, 3.0), Align2::LEFT_TOP, "turn", theme.faint);
    if let Some(limit) = limit {
        let y = transform.position_from_point_y(limit as f64);
        write(pos2(frame.right() - 70.0, y + 2.0), Align2::RIGHT_TOP, "window limit", theme.danger);
    }
    for &x in series.compactions.iter().filter(|_| series.compactions.len() < 6) {
        write(
            pos2(transform.position_from_point_x(x) + 5.0, frame.top() + 18.0),
            Align2::LEFT_TOP,
            "compacted",
            theme.dim,
        );
    }
}

/// Between band positions, which run over the turns in context, and the chart's x.
struct Positions {
    start: f64,
    turns: f64,
}

impl Positions {
    fn of(loaded: &Loaded, panel: &Panel) -> Self {
        let end = panel.recipe.up_to.unwrap_or(loaded.outline.turn_count());
        let first = Some(loaded.outline.first_in_context)
            .filter(|first| !panel.recipe.restore_compacted && *first <= end)
            .unwrap_or(1);
        Self { start: (first - 1) as f64, turns: (end + 1).saturating_sub(first).max(1) as f64 }
    }

    fn x(&self, position: f64) -> f64 {
        self.start + position / 100.0 * self.turns
    }
}

fn handles(ui: &Ui, transform: &PlotTransform, loaded: &Loaded, panel: &mut Panel) {
    let (theme, frame, positions) = (Theme::of(ui), *transform.frame(), Positions::of(loaded, panel));
    let mut from = transform.position_from_point_x(positions.start);
    for (which, (end, name)) in panel.band_ends().into_iter().zip(["heavy", "standard"]).enumerate() {
        let x = transform.position_from_point_x(positions.x(end));
        if x - from > 64.0 {
            ui.painter().text(pos2(from + 9.0, frame.top() + 16.0), Align2::LEFT_TOP, name, mono(11.0), theme.dim);
        }
        // One above the other, so that both can be reached when they meet.
        let grip = Rect::from_center_size(pos2(x, frame.top() + 24.0 + 26.0 * which as f32), vec2(9.0, 22.0));
        let response = ui.interact(grip.expand2(vec2(6.0, 2.0)), ui.make_persistent_id(name), Sense::DRAG);
        response.widget_info(|| WidgetInfo::slider(true, end, format!("End of the {name} band")));
        let colour = if response.hovered() || response.dragged() { theme.text } else { theme.dim };
        ui.painter().vline(x, frame.y_range(), Stroke::new(1.0, colour.gamma_multiply(0.5)));
        ui.painter().rect_filled(grip, 4, colour);
        ui.painter().vline(x, grip.y_range().shrink(6.0), Stroke::new(1.0, theme.panel));
        if let Some(pointer) = response.interact_pointer_pos() {
            panel.move_band_end(
                which,
                (transform.value_from_position(pointer).x - positions.start) / positions.turns * 100.0,
            );
        }
        response
            .on_hover_and_drag_cursor(CursorIcon::ResizeHorizontal)
            .on_hover_text(format!("The {name} band ends at {end}%"));
        from = x;
    }
}

fn hover(response: Response, loaded: &Loaded, ledger: &Ledger, number: usize) {
    let Some(tokens) = loaded.outline.turn_index(number).and_then(|turn| ledger.turns.get(turn)) else { return };
    response.on_hover_cursor(CursorIcon::PointingHand).on_hover_ui_at_pointer(|ui| {
        let theme = Theme::of(ui);
        ui.set_width(210.0);
        ui.spacing_mut().item_spacing = vec2(6.0, 2.0);
        let heading = |ui: &mut Ui| widgets::strong(ui, format!("Turn {number}"));
        sides(ui, 18.0, heading, |ui| widgets::dim(ui, "added    context"));
        let rows = layers(theme, tokens.own).into_iter().zip(layers(theme, tokens.context));
        let rows = rows.map(|((name, colour, own), (.., context))| (name, colour, own, context));
        let total = ("Total", Color32::TRANSPARENT, tokens.own.total(), tokens.context.total());
        for (name, colour, own, context) in rows.filter(|(.., own, context)| own + context > 0).chain([total]) {
            let name = |ui: &mut Ui| (swatch(ui, colour), ui.label(name));
            sides(ui, 18.0, name, |ui| figure(ui, format!("{}{:>8}", text::tokens(own), text::tokens(context))));
        }
    });
}
