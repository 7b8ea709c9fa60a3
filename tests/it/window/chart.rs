//! The token chart under the pointer: the wheel, panning, the resize grip, and more steps than pixels.

use egui::epaint::Shape;
use egui::{Event, Modifiers, MouseWheelSource, MouseWheelUnit, Pos2, Rect, TouchPhase, Vec2, vec2};
use serde_json::json;

use super::App;
use crate::support::Home;
use crate::support::claude::Log;

/// One turn with this many steps.
fn session_with_steps(home: &Home, steps: usize) -> App {
    let mut log = Log::default().prompt("Go");
    for step in 1..steps {
        log = log.tool("Bash", json!({"command": format!("make job{step}")}), "some words of output");
    }
    App::on(home, &log.reply("Done").store(home))
}

impl App {
    fn chart(&self) -> Rect {
        self.control("Token chart").rect()
    }

    /// The point at a share of the chart's width.
    fn chart_point(&self, share: f32) -> Pos2 {
        self.chart().lerp_inside(vec2(share, 0.5))
    }

    /// Clicks the chart at a share of its width, and returns the step that this goes to.
    fn step_at(&mut self, share: f32) -> f64 {
        let point = self.chart_point(share);
        self.drag(point, point).number("Step")
    }

    fn visible_steps(&mut self) -> [f64; 2] {
        [self.step_at(0.002), self.step_at(0.998)]
    }

    fn wheel(&mut self, share: f32, delta: Vec2) -> &mut Self {
        self.0.hover_at(self.chart_point(share));
        self.0.event(Event::MouseWheel {
            source: MouseWheelSource::Trackpad,
            unit: MouseWheelUnit::Point,
            delta,
            phase: TouchPhase::Move,
            modifiers: Modifiers::NONE,
        });
        self.0.run_steps(20);
        self
    }

    /// The vertices of the stacked areas.
    fn chart_vertices(&self) -> Vec<Pos2> {
        let chart = self.chart().expand(4.0);
        let mut vertices = Vec::new();
        for clipped in &self.0.output().shapes {
            if let Shape::Mesh(mesh) = &clipped.shape {
                vertices.extend(mesh.vertices.iter().map(|vertex| vertex.pos).filter(|point| chart.contains(*point)));
            }
        }
        vertices
    }
}

#[test]
fn the_wheel_zooms_around_the_pointer_and_stops_at_both_limits() {
    let home = Home::new();
    let mut app = session_with_steps(&home, 100);
    assert_eq!(app.lacks("Reset zoom").step_at(0.255), 26.0);

    let [first, last] = app.wheel(0.255, vec2(0.0, 220.0)).shows("Reset zoom").visible_steps();
    assert!((35.0..=38.0).contains(&(last - first)), "{first} to {last}");
    assert_eq!(app.step_at(0.255), 26.0);

    let [first, last] = app.wheel(0.255, vec2(0.0, 3000.0)).visible_steps();
    assert!((3.0..=4.0).contains(&(last - first)), "{first} to {last}");
    assert_eq!(app.wheel(0.9, vec2(0.0, -5000.0)).lacks("Reset zoom").visible_steps(), [1.0, 100.0]);
}

#[test]
fn a_zoomed_chart_pans_by_drag_and_by_wheel_but_not_past_its_data() {
    let home = Home::new();
    let mut app = session_with_steps(&home, 100);
    let step = app.wheel(0.5, vec2(0.0, 300.0)).step_at(0.7);

    let from = app.chart_point(0.7);
    let to = app.chart_point(0.3);
    assert_eq!(app.drag(from, to).number("Step"), step, "a pan must not move the reader");
    assert_eq!(app.step_at(0.3), step, "the step must follow the pointer");

    let [first, last] = app.wheel(0.5, vec2(20_000.0, 0.0)).visible_steps();
    assert_eq!([first, last], [1.0, 26.0]);
    assert_eq!(app.wheel(0.5, vec2(-20_000.0, 0.0)).visible_steps(), [75.0, 100.0]);
}

#[test]
fn the_grip_resizes_the_chart_within_limits() {
    let home = Home::new();
    let mut app = session_with_steps(&home, 10);
    let drag_grip = |app: &mut App, points: f32| {
        let grip = app.control("Height of the chart").rect().center();
        app.drag(grip, grip + vec2(0.0, points)).chart().height()
    };
    let before = app.chart().height();
    assert!((drag_grip(&mut app, 80.0) - before - 80.0).abs() < 1.0);
    assert!((drag_grip(&mut app, -300.0) - 30.0).abs() < 1.0);
    assert!(drag_grip(&mut app, 650.0) > 400.0);
    assert!(app.chart().bottom() < 700.0, "the transcript must keep some room");
}

#[test]
fn more_steps_than_pixels_are_thinned_and_each_can_still_be_reached() {
    let home = Home::new();
    let mut app = session_with_steps(&home, 3000);
    let mut edges: Vec<f32> = app.chart_vertices().iter().map(|vertex| vertex.x).collect();
    edges.sort_by(f32::total_cmp);
    edges.dedup();
    let width = app.chart().width() as usize;
    assert!((width / 5..=width / 2 + 2).contains(&edges.len()), "{} edges in {width} points", edges.len());

    let [first, last] = app.wheel(0.5, vec2(0.0, 3000.0)).visible_steps();
    assert!(last - first <= 4.0 && (1495.0..=1505.0).contains(&first), "{first} to {last}");
}
