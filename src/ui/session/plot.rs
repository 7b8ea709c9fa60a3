//! Paints the chart. Its labels stand in the margins, where no area can cover them.

use std::ops::Range;

use egui::{Align2, Color32, Mesh, Painter, Pos2, Rect, Shape, Stroke, Ui, pos2, vec2};

use crate::app::fullness::Fullness;
use crate::app::session::chart::Mode;
use crate::app::session::preview::Preview;
use crate::app::session::series::Series;
use crate::text;
use crate::tokens::{Breakdown, Category};
use crate::ui::theme::{Theme, mono, sans};

const LEFT_MARGIN: f32 = 40.0;
const LABEL_MARGIN: f32 = 17.0;
/// A limit more than this many times the peak would flatten the curve, so it is only named.
const NEAR_LIMIT: f64 = 1.6;
/// Keeps the peak off the frame's top edge.
const HEADROOM: f64 = 1.03;
/// The least room, in points, for a column, and between dots, between turns' lines and between grid lines.
const COLUMN_WIDTH: f32 = 2.0;
const DOT_GAP: f32 = 14.0;
const TURN_GAP: f32 = 6.0;
const GRID_GAP: f32 = 36.0;

/// The layers of a breakdown from the bottom up: each one's name, colour and tokens.
pub fn layers(theme: &Theme, tokens: Breakdown) -> [(&'static str, Color32, u64); 6] {
    let layer = |name, category| (name, theme.category(category), tokens.get(category));
    [
        ("Fixed", theme.fixed, tokens.fixed()),
        ("You", theme.user, tokens.get(Category::User).saturating_sub(tokens.injected())),
        ("Injected", theme.injected, tokens.injected()),
        layer("Replies", Category::Assistant),
        layer("Thinking", Category::Thinking),
        layer("Tools", Category::Tool),
    ]
}

pub struct Plot<'a> {
    /// Inside the margins.
    pub frame: Rect,
    pub series: &'a Series,
    view: Range<f64>,
    /// Runs of columns, each with the one that is drawn for it.
    runs: Vec<(Range<usize>, usize)>,
    /// The tokens at the frame's top.
    top: f64,
    mode: Mode,
    preview: Option<&'a Preview>,
    limit: Option<Fullness>,
}

impl<'a> Plot<'a> {
    pub fn new(
        whole: Rect,
        series: &'a Series,
        view: Range<f64>,
        mode: Mode,
        preview: Option<&'a Preview>,
        limit: Option<Fullness>,
    ) -> Self {
        let frame =
            Rect::from_min_max(whole.min + vec2(LEFT_MARGIN, LABEL_MARGIN), whole.max - vec2(0.0, LABEL_MARGIN));
        let runs = series.thinned(&view, (frame.width() / COLUMN_WIDTH) as usize);
        let own = runs.iter().map(|(_, column)| series.columns[*column].tokens.total());
        let cloned =
            preview.zip(runs.last()).map(|(preview, (run, _))| preview.totals[series.columns[run.end - 1].blocks.end]);
        let peak = own.chain(cloned).max().unwrap_or(0).max(4) as f64;
        let near = limit.map(|limit| limit.window as f64).filter(|window| *window <= peak * NEAR_LIMIT);
        Self { frame, series, view, runs, top: peak.max(near.unwrap_or(0.0)) * HEADROOM, mode, preview, limit }
    }

    pub fn x(&self, place: f64) -> f32 {
        self.frame.left() + ((place - self.view.start) / (self.view.end - self.view.start)) as f32 * self.frame.width()
    }

    fn y(&self, tokens: u64) -> f32 {
        self.frame.bottom() - (tokens as f64 / self.top) as f32 * self.frame.height()
    }

    pub fn columns_in(&self, points: f32) -> f64 {
        f64::from(points / self.frame.width()) * (self.view.end - self.view.start)
    }

    pub fn place_at(&self, x: f32) -> f64 {
        self.view.start + self.columns_in(x - self.frame.left())
    }

    pub fn column_at(&self, x: f32) -> usize {
        (self.place_at(x) as usize).min(self.series.columns.len() - 1)
    }

    fn inside(&self, ui: &Ui) -> Painter {
        ui.painter().with_clip_rect(self.frame.expand2(vec2(0.0, 4.0)))
    }

    pub fn paint(&self, ui: &Ui, cursor: usize) {
        let theme = Theme::of(ui);
        let inside = self.inside(ui);
        self.grid(ui.painter(), theme);
        self.areas(&inside, theme);
        self.turns(ui.painter(), theme);
        self.dots(&inside, theme);
        self.clone_curve(&inside, theme);
        self.captions(ui.painter(), theme);
        inside.vline(self.x(cursor as f64 + 0.5), self.frame.y_range().expand(3.0), Stroke::new(1.5, theme.user));
    }

    pub fn highlight(&self, ui: &Ui, column: usize) {
        let rect = Rect::from_x_y_ranges(self.x(column as f64)..=self.x(column as f64 + 1.0), self.frame.y_range());
        self.inside(ui).rect_filled(rect, 0, Theme::of(ui).text.gamma_multiply(0.14));
    }

    fn grid(&self, painter: &Painter, theme: &Theme) {
        let rough = (self.top / f64::from(self.frame.height() / GRID_GAP).max(1.5)).max(1.0);
        let power = 10_f64.powf(rough.log10().floor());
        let step = [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power).find(|step| *step >= rough * 0.8);
        for tokens in (0..=self.top as u64).step_by(step.unwrap_or(power * 10.0) as usize) {
            let y = self.y(tokens);
            painter.hline(self.frame.x_range(), y, Stroke::new(1.0, theme.border.gamma_multiply(0.7)));
            painter.text(
                pos2(self.frame.left() - 6.0, y),
                Align2::RIGHT_CENTER,
                text::tokens(tokens),
                mono(11.0),
                theme.faint,
            );
        }
    }

    fn areas(&self, painter: &Painter, theme: &Theme) {
        let mut mesh = Mesh::default();
        for (run, column) in &self.runs {
            let left = self.x(run.start as f64);
            let right = self.x(run.end as f64);
            let gap = if self.mode == Mode::PerTurn { (right - left) * 0.12 } else { 0.0 };
            let mut floor = 0;
            for (_, colour, tokens) in layers(theme, self.series.columns[*column].tokens) {
                let rect = Rect::from_x_y_ranges(left + gap..=right - gap, self.y(floor + tokens)..=self.y(floor));
                if tokens > 0 {
                    mesh.add_colored_rect(rect, theme.panel.lerp_to_gamma(colour, 0.9));
                }
                floor += tokens;
            }
        }
        painter.add(mesh);
    }

    /// The members of a sorted list of columns that are in view and a gap apart: each one's index and x.
    fn spaced(&self, columns: &[usize], gap: f32) -> Vec<(usize, f32)> {
        let mut found = Vec::new();
        let mut from = self.view.start;
        loop {
            let index = columns.partition_point(|&column| (column as f64) < from);
            let Some(place) = columns.get(index).map(|&column| column as f64).filter(|place| *place < self.view.end)
            else {
                return found;
            };
            found.push((index, self.x(place)));
            from = place + self.columns_in(gap).max(0.5);
        }
    }

    fn turns(&self, painter: &Painter, theme: &Theme) {
        let starts = &self.series.turn_starts;
        let mut free_from = self.frame.left();
        let mut marks = self.spaced(starts, TURN_GAP);
        // The turn that began before the view is named at its edge.
        let begun = starts.partition_point(|&start| (start as f64) < self.view.start);
        let is_edge_free = marks.first().is_none_or(|(_, x)| *x > self.frame.left() + 50.0);
        if begun > 0 && is_edge_free {
            marks.insert(0, (begun - 1, self.frame.left()));
        }
        let is_sparse = marks.len() as f32 * 4.0 * TURN_GAP < self.frame.width();
        for (at, &(index, x)) in marks.iter().enumerate() {
            let room = marks.get(at + 1).map_or(self.frame.right(), |(_, next)| *next) - x;
            let name = if room > 56.0 { format!("Turn {}", index + 1) } else { (index + 1).to_string() };
            let galley = painter.layout_no_wrap(name, sans(11.0), theme.dim);
            let is_named = x >= free_from && x + 4.0 + galley.size().x <= self.frame.right() + 12.0;
            let top = if is_sparse && self.mode != Mode::PerTurn { self.frame.top() } else { self.frame.bottom() };
            let bottom = self.frame.bottom() + if is_named { LABEL_MARGIN - 3.0 } else { 3.0 };
            painter.vline(x, top..=bottom, Stroke::new(1.0, theme.text.gamma_multiply(0.22)));
            if is_named {
                free_from = x + galley.size().x + if is_sparse { 8.0 } else { 24.0 };
                painter.galley(pos2(x + 4.0, self.frame.bottom() + 3.0), galley, theme.dim);
            }
        }
    }

    fn dots(&self, painter: &Painter, theme: &Theme) {
        let mut free_from = f32::NEG_INFINITY;
        for (_, column) in &self.runs {
            let x = self.x(*column as f64);
            if let Some(tokens) = self.series.columns[*column].recorded
                && x >= free_from
            {
                painter.circle_filled(pos2(x, self.y(tokens)), 1.8, theme.text);
                free_from = x + DOT_GAP;
            }
        }
    }

    fn clone_curve(&self, painter: &Painter, theme: &Theme) {
        let Some(preview) = self.preview else { return };
        let mut points: Vec<Pos2> = Vec::new();
        for (run, _) in &self.runs {
            let first = &self.series.columns[run.start].blocks;
            let last = &self.series.columns[run.end - 1].blocks;
            if last.end > preview.first_block {
                if points.is_empty() {
                    points.push(pos2(self.x(run.start as f64), self.y(preview.totals[first.start])));
                }
                points.push(pos2(self.x(run.end as f64), self.y(preview.totals[last.end])));
            }
        }
        painter.extend(Shape::dashed_line(&points, Stroke::new(1.6, theme.text), 5.0, 4.0));
    }

    /// Names the dashed lines, above the frame. A name that finds no room is left out.
    fn captions(&self, painter: &Painter, theme: &Theme) {
        let mut taken: Vec<Rect> = Vec::new();
        let mut write = |x: f32, name: String, colour| {
            let galley = painter.layout_no_wrap(name, sans(11.0), colour);
            let at = pos2(x.min(self.frame.right() - galley.size().x), self.frame.top() - LABEL_MARGIN + 1.0);
            let rect = Rect::from_min_size(at, galley.size()).expand2(vec2(4.0, 0.0));
            if !taken.iter().any(|other| other.intersects(rect)) {
                taken.push(rect);
                painter.galley(at, galley, colour);
            }
        };
        let dashes =
            |ends: [Pos2; 2], colour| painter.extend(Shape::dashed_line(&ends, Stroke::new(1.0, colour), 4.0, 4.0));
        if let Some(limit) = self.limit {
            let y = self.y(limit.window);
            let is_near = limit.window as f64 <= self.top;
            if is_near {
                dashes([pos2(self.frame.left(), y), pos2(self.frame.right(), y)], theme.danger);
            }
            write(
                self.frame.left(),
                format!("{} limit, {}", if is_near { "- -" } else { "↑" }, limit.window_name()),
                theme.danger,
            );
        }
        if let Some(preview) = self.preview {
            write(
                self.frame.right(),
                format!("- - clone, {}", text::tokens(preview.plan.forecast.after.total())),
                theme.text,
            );
        }
        for (_, x) in self.spaced(&self.series.compactions, TURN_GAP) {
            dashes([pos2(x, self.frame.top()), pos2(x, self.frame.bottom())], theme.dim);
            write(x, "compacted".to_owned(), theme.dim);
        }
    }
}
