//! Pictures of each screen in both themes, drawn by lavapipe. `UPDATE_SNAPSHOTS=1` accepts a change.

use egui::{Key, Theme};
use egui_kittest::{Harness, SnapshotOptions};

use super::App;
use crate::support::{Home, fixture};

#[test]
#[ignore = "needs a Vulkan driver"]
fn each_screen_looks_as_it_did() {
    // Versions of the driver round a few edges differently.
    let options = SnapshotOptions::new().output_path(fixture("snapshots")).threshold(2.0).max_failed_pixels(150);
    let mut results = egui_kittest::SnapshotResults::new();
    for (theme, name) in [(Theme::Dark, "dark"), (Theme::Light, "light")] {
        let home = Home::demo();
        let mut app = App::built(&home, Harness::builder().with_theme(theme).wgpu());
        let mut shoot = |app: &mut App, screen: &str| {
            app.0.remove_cursor();
            app.0.run_steps(20);
            results.add(app.0.try_snapshot_options(format!("{screen}-{name}"), &options));
        };
        shoot(app.click("Model"), "browser");
        shoot(app.key(Key::ArrowDown).key(Key::C).key(Key::B).write("40%").key(Key::Enter).turn(5), "clone");
        shoot(app.click("Usage").click("30 days"), "usage");
        shoot(app.click("Recordings").click("Replay").fill("Step", "200").key(Key::Enter), "recording");
    }
    results.unwrap();
}
