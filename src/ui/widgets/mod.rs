//! The controls and containers that every screen is made of. Each input takes the name that a screen reader says.

mod axis;
mod bars;
mod code;
mod controls;
mod diff;
mod excerpt;
mod layout;
mod list;
mod markdown;
mod text;
mod toast;

pub use axis::grid_marks;
pub use bars::{gauge, progress_bar, stacked_bar};
pub use code::{append_code, code_block, share_syntax_cache};
pub use controls::{
    PlaybackPresses, button, checkbox, combo, copy_button, disclosure, field, focus_ring, link, number,
    playback_buttons, primary_button, rail_button, search_combo, segmented, segmented_wide, short_id, slider,
    small_button, small_toggle, text_edit, toggle_button, triangle, value_field,
};
pub use diff::{diff_stat, diff_ui};
pub use excerpt::Excerpt;
pub use layout::{
    CardSegment, card, cell, empty_state, modal, notice, row, section, sides, sides_in, small_capitals, striped_card,
};
pub use list::{is_row_hovered, keep_in_view, list_row, list_ui};
pub use markdown::markdown_ui;
pub use text::{
    append_coloured, append_marked, badge, badge_width, dim, figure, figure_in, label, line, line_leaving, paragraph,
    plain_text_ui, source_badge, strong, width_of,
};
pub use toast::{toast, toast_ui};
