//! The controls and containers that every screen is made of. Each input takes the name that a screen reader says.

mod bars;
mod controls;
mod diff;
mod excerpt;
mod layout;
mod list;
mod markdown;
mod text;
mod toast;

pub use bars::{gauge, progress_bar, stacked_bar};
pub use controls::{
    button, checkbox, combo, copy_button, disclosure, field, focus_ring, link, number, primary_button, segmented,
    segmented_wide, short_id, slider, text_edit, toggle_button, transport, triangle,
};
pub use diff::{diff_stat, diff_ui};
pub use excerpt::Excerpt;
pub use layout::{Piece, card, cell, empty_state, modal, notice, row, section, sides, striped_card};
pub use list::list_ui;
pub use markdown::{code_block, markdown_ui};
pub use text::{append_marked, badge, dim, figure, label, line, paragraph, source_badge, strong, typed_ui};
pub use toast::{toast, toast_ui};
