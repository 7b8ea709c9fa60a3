//! Times building and tessellating a frame, and re-planning: `cargo bench --bench window`.
#![allow(clippy::print_stdout)]

mod support;

use std::fs;
use std::path::{Path, PathBuf};

use eframe::App;
use egui::{Event, Key, Modifiers, MouseWheelUnit, Pos2, RawInput, Rect, TouchPhase, pos2, vec2};
use serde_json::{Value, json};
use support::Result;
use threadtrim::Roots;
use threadtrim::plan::{Planner, Recipe};
use threadtrim::tokens::Estimator;
use threadtrim::ui::Window;

const FRAMES: usize = 1000;

struct Driver {
    ctx: egui::Context,
    window: Window,
    frames: u32,
}

impl Driver {
    fn new(roots: Roots, session: Option<PathBuf>) -> Self {
        let ctx = egui::Context::default();
        let mut window = Window::isolated(&ctx, roots, jiff::ZonedDateTime::now());
        session.into_iter().for_each(|path| window.open(path));
        let mut driver = Self { ctx, window, frames: 0 };
        driver.settle(Event::PointerMoved(pos2(500.0, 600.0)));
        driver
    }

    fn frame(&mut self, events: Vec<Event>) {
        self.frames += 1;
        let (screen_rect, time) =
            (Some(Rect::from_min_size(Pos2::ZERO, vec2(1360.0, 860.0))), Some(f64::from(self.frames) / 60.0));
        let mut frame = eframe::Frame::_new_kittest();
        let mut output = self.ctx.run_ui(RawInput { screen_rect, time, events, ..Default::default() }, |ui| {
            self.window.logic(ui.ctx(), &mut frame);
            self.window.ui(ui, &mut frame);
        });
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

    /// Scrolls by so many points in each frame, back and forth when `turn_every` frames have passed.
    fn scroll(&mut self, name: &str, points: f32, turn_every: usize) -> Result {
        let times = support::times(FRAMES, |frame| {
            let delta = vec2(0.0, if (frame / turn_every).is_multiple_of(2) { -points } else { points });
            let (unit, phase, modifiers) = (MouseWheelUnit::Point, TouchPhase::Move, Modifiers::NONE);
            self.frame(vec![Event::MouseWheel {
                source: egui::MouseWheelSource::Trackpad,
                unit,
                delta,
                phase,
                modifiers,
            }]);
            Ok(())
        })?;
        println!("{name:<44}{:>10.2?}{:>10.2?}", times[FRAMES / 2], times[FRAMES * 99 / 100]);
        Ok(())
    }
}

fn key(key: Key, modifiers: Modifiers) -> Event {
    Event::Key { key, physical_key: None, pressed: true, repeat: false, modifiers }
}

/// A Claude session whose turns each have a prompt, a call with this output, and a reply in Markdown.
fn session(folder: &Path, name: usize, turns: usize, output: &str) -> Result<PathBuf> {
    let messages = (0..turns).flat_map(|n| {
        let (id, input) = (format!("call{n}"), json!({"command": format!("make target{n}")}));
        let reply = format!("Step {n} is done in `src/part{n}.rs`, and **the tests pass** again.\n\n- one\n- two\n\n")
            .repeat(3);
        [
            ("user", json!(format!("Please carry out step {n} of plan {name}."))),
            ("assistant", json!([{"type": "tool_use", "id": id, "name": "Bash", "input": input}])),
            ("user", json!([{"type": "tool_result", "tool_use_id": id, "content": output}])),
            ("assistant", json!([{"type": "text", "text": reply}])),
        ]
    });
    let entry = |(n, (role, content)): (usize, (&str, Value))| {
        let (message, parent) =
            (json!({"id": format!("m{n}"), "role": role, "content": content}), n.checked_sub(1).map(|n| n.to_string()));
        json!({"type": role, "uuid": n.to_string(), "parentUuid": parent, "cwd": "/app", "sessionId": "s", "message": message}).to_string() + "\n"
    };
    fs::create_dir_all(folder)?;
    let path = folder.join(format!("{name}.jsonl"));
    fs::write(&path, messages.enumerate().map(entry).collect::<String>())?;
    Ok(path)
}

fn main() -> Result {
    let scratch = tempfile::tempdir()?;
    let (many, none) = (Roots::under(scratch.path().join("many")), || Roots::under(scratch.path().join("none")));
    let output = "compiling one more module of the project, with no warning\n".repeat(60);
    for name in 0..10_000 {
        session(&many.claude.join("projects/-app"), name, 1, "ok")?;
    }
    println!("{:<44}{:>10}{:>10}", format!("{FRAMES} frames"), "median", "99th");
    Driver::new(many, None).scroll("scrolling 10,000 rows", 400.0, FRAMES)?;

    let mut long = Driver::new(none(), Some(session(scratch.path(), 1, 5000, &output)?));
    long.scroll("scrolling 5,000 turns", 400.0, FRAMES)?;
    long.settle(key(Key::C, Modifiers::NONE));
    long.scroll("the same with the clone panel", 400.0, FRAMES)?;

    // Finding a word in a result opens it.
    let mut huge = Driver::new(none(), Some(session(scratch.path(), 2, 1, &(output.repeat(3500) + "needle"))?));
    huge.settle(key(Key::F, Modifiers::COMMAND));
    huge.settle(Event::Text("needle".into()));
    huge.scroll("an open tool result of 12 MB", 40.0, 20)?;

    let planner = Planner::new(threadtrim::catalog::open(
        &none(),
        &session(scratch.path(), 3, 2000, &output)?,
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
