//! The JSON that the commands and the routes answer with. Scripts depend on these field names.

mod answers;
mod items;
mod usage;

use serde::Serialize;

pub use answers::{check, clone, show, steps};
pub use items::{ItemTotal, Items};
pub use usage::UsageReport;

use crate::Error;

/// Any successful answer, with its warnings.
#[derive(Serialize)]
pub struct Success<'a, T> {
    #[serde(flatten)]
    pub data: &'a T,
    pub warnings: &'a [String],
}

/// A failed answer.
#[derive(Serialize)]
pub struct Failure {
    error: FailureDetail,
}

#[derive(Serialize)]
struct FailureDetail {
    code: &'static str,
    message: String,
}

impl From<&Error> for Failure {
    fn from(error: &Error) -> Self {
        Self { error: FailureDetail { code: error.code().name(), message: error.to_string() } }
    }
}

/// One line of JSON. The controls that JSON allows unescaped are escaped too, since terminals obey them.
pub fn to_json(value: &impl Serialize) -> serde_json::Result<String> {
    let mut json = serde_json::to_string(value)?;
    if json.contains(char::is_control) {
        let escape = |c: char| if c.is_control() { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() };
        json = json.chars().map(escape).collect();
    }
    json.push('\n');
    Ok(json)
}
