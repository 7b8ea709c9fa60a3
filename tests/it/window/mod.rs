//! The window, driven by clicks and keys.

mod archive;
mod browser;
mod chart;
mod cloning;
mod demo;
mod items;
mod recordings;
mod running;
mod session;
mod snapshots;
mod stored;
mod usage;

use std::path::Path;

use egui::accesskit::Role;
use egui::{Event, Key, Modifiers, Pos2};
use egui_kittest::kittest::{NodeT, Queryable};
use egui_kittest::{Harness, HarnessBuilder, Node};
use threadtrim::ui::Window;

use crate::support::{Home, NOW, wait_until};

pub struct App(Harness<'static, Window>);

#[derive(Default)]
struct Clipboard(Option<String>);

impl egui::Plugin for Clipboard {
    fn debug_name(&self) -> &'static str {
        "clipboard"
    }

    fn output_hook(&mut self, _: &egui::Context, output: &mut egui::FullOutput) {
        for command in &output.platform_output.commands {
            if let egui::OutputCommand::CopyText(text) = command {
                self.0 = Some(text.clone());
            }
        }
    }
}

impl App {
    fn new(home: &Home) -> Self {
        Self::built(home, Harness::builder())
    }

    fn built(home: &Home, builder: HarnessBuilder<Window>) -> Self {
        let now = format!("{NOW}[UTC]").parse().unwrap();
        let builder = builder.with_size([1360.0, 860.0]).with_step_dt(0.05);
        let mut app = Self(builder.build_eframe(|creation| Window::isolated(&creation.egui_ctx, home.roots(), now)));
        app.settle();
        app
    }

    fn on(home: &Home, file: &Path) -> Self {
        let mut app = Self::new(home);
        app.0.state_mut().open(file.into());
        app.settle();
        app
    }

    /// Draws until background work has ended and its results are laid out.
    fn settle(&mut self) {
        let mut quiet_frames = 0;
        wait_until(|| {
            self.0.step();
            quiet_frames = if self.0.state().is_busy() { 0 } else { quiet_frames + 1 };
            quiet_frames > 5
        });
    }

    /// The names and values of everything on the screen, a line each.
    fn text(&self) -> String {
        let nodes = self.0.root().children_recursive().map(|node| node.accesskit_node());
        let nodes = nodes.filter(|node| node.role() != Role::TextRun);
        nodes.flat_map(|node| [node.label(), node.value()]).flatten().map(|text| text + "\n").collect()
    }

    /// Waits until the screen shows a text.
    #[track_caller]
    fn shows(&mut self, wanted: &str) -> &mut Self {
        for _ in 0..3000 {
            if self.text().contains(wanted) {
                return self;
            }
            std::thread::sleep(std::time::Duration::from_millis(10));
            self.0.step();
        }
        panic!("{wanted:?} is not among {:?}", self.text());
    }

    #[track_caller]
    fn lacks(&mut self, unwanted: &str) -> &mut Self {
        assert!(!self.text().contains(unwanted), "{unwanted:?} is among {:?}", self.text());
        self
    }

    /// The last control of this name, so that a dialog's comes before the page's.
    #[track_caller]
    fn control<'a>(&'a self, name: &'a str) -> Node<'a> {
        let named = self
            .0
            .query_all(egui_kittest::kittest::by().predicate(move |node| node.label().is_some_and(|l| l == name)));
        named.last().unwrap_or_else(|| panic!("no {name:?} among {:?}", self.text()))
    }

    #[track_caller]
    fn click(&mut self, name: &str) -> &mut Self {
        // The clone panel's options reach below the window.
        if self.control(name).rect().bottom() > self.0.ctx.content_rect().bottom() - 110.0 {
            self.control(name).scroll_to_me();
            self.0.run_steps(12);
        }
        self.control(name).click();
        self.settle();
        self
    }

    fn key(&mut self, key: Key) -> &mut Self {
        self.0.key_press(key);
        self.settle();
        self
    }

    fn command(&mut self, key: Key) -> &mut Self {
        self.0.key_press_modifiers(Modifiers::COMMAND, key);
        self.settle();
        self
    }

    fn write(&mut self, text: &str) -> &mut Self {
        self.0.event(Event::Text(text.into()));
        self.settle();
        self
    }

    /// Replaces what a field holds.
    #[track_caller]
    fn fill(&mut self, name: &str, text: &str) -> &mut Self {
        self.click(name).command(Key::A).write(text)
    }

    /// Goes to a turn of the open session.
    fn turn(&mut self, number: usize) -> &mut Self {
        self.fill("Turn", &number.to_string()).key(Key::Enter)
    }

    /// Opens the clone panel's further options, and picks a preset there.
    fn preset(&mut self, name: &str) -> &mut Self {
        self.click("More options").click(name)
    }

    /// Rests the pointer on a control.
    fn hover(&mut self, name: &str) -> &mut Self {
        self.control(name).hover();
        self.settle();
        self
    }

    fn drag(&mut self, from: Pos2, to: Pos2) -> &mut Self {
        self.0.hover_at(from);
        self.0.drag_at(from);
        self.0.hover_at(to);
        self.0.drop_at(to);
        self.settle();
        self
    }

    /// What the events that are queued put on the clipboard.
    fn copied(&mut self) -> Option<String> {
        // A harness that is stepped draws a frame for each event and keeps only the last output, so a plugin listens.
        self.0.ctx.add_plugin(Clipboard::default());
        self.settle();
        self.0.ctx.with_plugin(|clipboard: &mut Clipboard| clipboard.0.take()).flatten()
    }

    /// The value of a slider or a number field.
    #[track_caller]
    fn number(&self, name: &str) -> f64 {
        self.control(name).accesskit_node().numeric_value().unwrap()
    }
}
