//! Times building and tessellating a frame, and re-planning: `cargo bench --bench window`.
#![allow(clippy::print_stdout)]

mod support;

use std::fs;
use std::path::{Path, PathBuf};

use eframe::App;
use egui::{CursorIcon, Event, Key, Modifiers, MouseWheelUnit, Pos2, RawInput, Rect, TouchPhase, pos2, vec2};
use serde_json::{Value, json};
use support::Result;
use threadtrim::Roots;
use threadtrim::plan::{Planner, Recipe};
use threadtrim::tokens::Estimator;
use threadtrim::ui::Window;

const FRAMES: usize = 1000;
/// A point in the chart's plot, while the rail and the clone panel are open.
const IN_CHART: Pos2 = pos2(700.0, 240.0);

struct Driver {
    ctx: egui::Context,
    window: Window,
    frames: u32,
    /// The pointer's shape in the last frame.
    cursor: CursorIcon,
}

impl Driver {
    fn new(roots: Roots, session: Option<PathBuf>) -> Self {
        let ctx = egui::Context::default();
        let mut window = Window::isolated(&ctx, roots, jiff::ZonedDateTime::now());
        if let Some(path) = session {
            window.open(path);
        }
        let mut driver = Self { ctx, window, frames: 0, cursor: CursorIcon::Default };
        driver.settle(Event::PointerMoved(pos2(500.0, 600.0)));
        driver
    }

    fn frame(&mut self, events: Vec<Event>) {
        self.frames += 1;
        let screen_rect = Some(Rect::from_min_size(Pos2::ZERO, vec2(1440.0, 900.0)));
        let time = Some(f64::from(self.frames) / 60.0);
        let mut frame = eframe::Frame::_new_kittest();
        let mut output = self.ctx.run_ui(RawInput { screen_rect, time, events, ..Default::default() }, |ui| {
            self.window.logic(ui.ctx(), &mut frame);
            self.window.ui(ui, &mut frame);
        });
        self.cursor = output.platform_output.cursor_icon;
        output.textures_delta.clear();
        std::hint::black_box(self.ctx.tessellate(output.shapes, 1.0));
    }

    fn settle(&mut self, event: Event) {
        self.frame(vec![event]);
        for _ in 0..10 {
            self.frame(Vec::new());
            while self.window.is_busy() {
                std::thread::sleep(std::time::Duration::from_millis(20));
                self.frame(Vec::new());
            }
        }
    }

    /// Scrolls up by so many points in each frame, and back when `turn_every` frames have passed.
    fn scroll(&mut self, name: &str, points: f32, turn_every: usize) -> Result {
        self.time(name, |frame| Event::MouseWheel {
            source: egui::MouseWheelSource::Trackpad,
            unit: MouseWheelUnit::Point,
            delta: vec2(0.0, if (frame / turn_every).is_multiple_of(2) { points } else { -points }),
            phase: TouchPhase::Move,
            modifiers: Modifiers::NONE,
        })
    }

    /// Sweeps the pointer across the chart, and then zooms in and out with the wheel.
    fn exercise_chart(&mut self, name: &str) -> Result {
        self.time(&format!("{name}: hovering over the chart"), |frame| {
            Event::PointerMoved(IN_CHART + vec2((frame % 400) as f32 - 200.0, 0.0))
        })?;
        self.settle(Event::PointerMoved(IN_CHART));
        // Only the chart answers the pointer with a pointing hand here.
        if self.cursor != CursorIcon::PointingHand {
            return Err("the pointer is not over the chart".into());
        }
        self.scroll(&format!("{name}: zooming the chart"), 10.0, 100)
    }

    fn time(&mut self, name: &str, event: impl Fn(usize) -> Event) -> Result {
        let times = support::times(FRAMES, |frame| {
            self.frame(vec![event(frame)]);
            Ok(())
        })?;
        println!("{name:<44}{:>10.2?}{:>10.2?}", times[FRAMES / 2], times[FRAMES * 99 / 100]);
        Ok(())
    }
}

fn key(key: Key, modifiers: Modifiers) -> Event {
    Event::Key { key, physical_key: None, pressed: true, repeat: false, modifiers }
}

#[derive(Clone, Copy)]
struct Shape {
    turns: usize,
    /// In each turn.
    calls: usize,
}

fn turns(turns: usize) -> Shape {
    Shape { turns, calls: 1 }
}

/// A Claude session whose turns each have a prompt, calls with this output, and a reply in Markdown.
fn session(folder: &Path, name: usize, shape: Shape, output: &str) -> Result<PathBuf> {
    let mut messages = Vec::new();
    for n in 0..shape.turns {
        messages.push(("user", json!(format!("Please carry out step {n} of plan {name}."))));
        for call in 0..shape.calls {
            let id = format!("call{n}-{call}");
            let input = json!({"command": format!("make target{n}-{call}")});
            messages.push(("assistant", json!([{"type": "tool_use", "id": id, "name": "Bash", "input": input}])));
            messages.push(("user", json!([{"type": "tool_result", "tool_use_id": id, "content": output}])));
        }
        let reply = format!("Step {n} is done in `src/part{n}.rs`, and **the tests pass** again.\n\n- one\n- two\n\n");
        messages.push(("assistant", json!([{"type": "text", "text": reply.repeat(3)}])));
    }
    let entry = |(n, (role, content)): (usize, (&str, Value))| {
        let message = json!({"id": format!("m{n}"), "role": role, "content": content});
        let parent = n.checked_sub(1).map(|n| n.to_string());
        json!({"type": role, "uuid": n.to_string(), "parentUuid": parent, "cwd": "/app", "sessionId": "s", "message": message}).to_string() + "\n"
    };
    fs::create_dir_all(folder)?;
    let path = folder.join(format!("{name}.jsonl"));
    fs::write(&path, messages.into_iter().enumerate().map(entry).collect::<String>())?;
    Ok(path)
}

fn main() -> Result {
    let scratch = tempfile::tempdir()?;
    let many = Roots::under(scratch.path().join("many"));
    let none = || Roots::under(scratch.path().join("none"));
    let output = "compiling one more module of the project, with no warning\n".repeat(60);
    for name in 0..10_000 {
        session(&many.claude.join("projects/-app"), name, turns(1), "ok")?;
    }
    println!("{:<44}{:>10}{:>10}", format!("{FRAMES} frames"), "median", "99th");
    Driver::new(many, None).scroll("scrolling 10,000 rows", -400.0, FRAMES)?;

    let mut long = Driver::new(none(), Some(session(scratch.path(), 1, turns(5000), &output)?));
    long.scroll("scrolling 5,000 turns", 400.0, FRAMES)?;
    long.settle(key(Key::C, Modifiers::NONE));
    long.scroll("the same with the clone panel", 400.0, FRAMES)?;

    let mut steps = Driver::new(none(), Some(session(scratch.path(), 4, Shape { turns: 10, calls: 499 }, &output)?));
    steps.settle(key(Key::C, Modifiers::NONE));
    steps.scroll("5,000 steps, the rail and the panel open", 400.0, FRAMES)?;
    steps.settle(key(Key::Home, Modifiers::NONE));
    steps.time("the same, stepping by key", |_| key(Key::ArrowRight, Modifiers::NONE))?;

    steps.exercise_chart("5,000 steps")?;
    long.exercise_chart("5,000 turns")?;
    // Two presses switch the chart from steps to turns, and then to bars.
    long.settle(key(Key::T, Modifiers::NONE));
    long.settle(key(Key::T, Modifiers::NONE));
    long.exercise_chart("5,000 bars")?;

    // Finding a word in a result opens it.
    let mut huge = Driver::new(none(), Some(session(scratch.path(), 2, turns(1), &(output.repeat(3500) + "needle"))?));
    huge.settle(key(Key::F, Modifiers::COMMAND));
    huge.settle(Event::Text("needle".into()));
    huge.scroll("an open tool result of 12 MB", 40.0, 20)?;

    let planner = Planner::new(threadtrim::catalog::open(
        &none(),
        &session(scratch.path(), 3, turns(2000), &output)?,
        &Default::default(),
    )?);
    let mut recipe = Recipe::default();
    let whole = planner.plan(&recipe, Estimator::Model)?.forecast.before.total();
    let mut plan = |percent: usize| {
        recipe.fit = Some(whole * (100 - percent as u64) / 100);
        Ok(planner.plan(&recipe, Estimator::Model).map(drop)?)
    };
    let [first, again] = [support::times(99, &mut plan)?, support::times(99, &mut plan)?];
    println!("{:<44}{:>10.2?}{:>10.2?}", "2,000 turns, budgets from 100% down to 2%", first[49], first[98]);
    println!("{:<44}{:>10.2?}{:>10.2?}", "the same, planned again", again[49], again[98]);
    Ok(())
}
