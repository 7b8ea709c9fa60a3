//! The window.

pub(crate) mod theme;
pub(crate) mod widgets;
pub(crate) fn launch(_: crate::settings::Setup, _: Option<std::path::PathBuf>, _: bool) -> Result<(), String> {
    Ok(())
}
