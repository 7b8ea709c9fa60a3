//! The one short note that dropped work leaves behind.

use crate::model::{ActionKind, Text, ToolCall};

/// How many files each list names.
const LISTED: usize = 15;

#[derive(Default)]
pub struct Note<'a> {
    /// Each list holds one more file than it names, which stands for the rest.
    changed: Vec<&'a str>,
    read: Vec<&'a str>,
    /// The project's folder, which the paths leave out.
    folder: &'a str,
    text: Option<Text>,
}

impl<'a> Note<'a> {
    pub fn new(folder: Option<&'a str>) -> Self {
        Self { folder: folder.unwrap_or_default(), ..Self::default() }
    }

    /// `None` until a call on a file has been dropped.
    pub fn text(&self) -> Option<&Text> {
        self.text.as_ref()
    }

    pub fn add(&mut self, call: &'a ToolCall) {
        let action = call.action();
        let list = match action.kind {
            ActionKind::Read { .. } if !call.failed => &mut self.read,
            ActionKind::Edit | ActionKind::Write if !call.failed => &mut self.changed,
            _ => return,
        };
        let path = crate::text::below(&action.target, self.folder);
        if list.len() <= LISTED && !list.contains(&path) {
            list.push(path);
            let (changed, read) = (sentence("changed", &self.changed), sentence("read", &self.read));
            self.text = Some(format!("[Some work in this session was cut to save room.{changed}{read}]").into());
        }
    }
}

fn sentence(verb: &str, paths: &[&str]) -> String {
    let named: Vec<_> = paths.iter().take(LISTED).map(|path| crate::text::one_line(path, 160)).collect();
    let more = if paths.len() > LISTED { " and others" } else { "" };
    if named.is_empty() { String::new() } else { format!(" It {verb}: {}{more}.", named.join(", ")) }
}
