//! `workspace.yaml`, which holds a session's title and folder.

use std::path::Path;

use yaml_rust2::parser::Parser;
use yaml_rust2::{Event, Yaml, YamlLoader};

use super::EventLog;
use crate::json::Node;
use crate::model::{Conversation, Problem, ProblemKind};
use crate::source::CloneIdentity;
use crate::{Error, ErrorCode, Result, files, text};

pub const FILE: &str = "workspace.yaml";

/// The file has a dozen lines, of which one can be a whole prompt.
const MAX_BYTES: u64 = 4 << 20;

/// The client writes no nested value at all.
const MAX_DEPTH: usize = 32;

pub struct WorkspaceYaml {
    pub cwd: Option<String>,
    pub title: Option<String>,
}

impl WorkspaceYaml {
    pub fn read_beside(log: &Path) -> Result<Self> {
        let path = log.with_file_name(FILE);
        let yaml = files::read_text(&path, MAX_BYTES)?;
        check_shape(&yaml).map_err(|cause| Error::unreadable(&path, cause))?;
        let documents = YamlLoader::load_from_str(&yaml).map_err(|error| Error::unreadable(&path, error))?;
        let members = documents.first().filter(|first| first.is_hash());
        let members = members.ok_or_else(|| Error::unreadable(&path, "it holds no keys"))?;
        // A prompt such as `42` is written without quotes.
        let string = |key: &str| match &members[key] {
            Yaml::String(text) | Yaml::Real(text) if !text.trim().is_empty() => Some(text.clone()),
            Yaml::Integer(number) => Some(number.to_string()),
            _ => None,
        };
        let title = string("name").or_else(|| string("summary"));
        Ok(Self { cwd: string("cwd"), title: title.and_then(|title| title.trim().lines().next().map(str::to_owned)) })
    }
}

/// Refuses what the loader would not survive: it recurses for each level, and copies a value for each alias of it.
fn check_shape(yaml: &str) -> Result<(), String> {
    let mut parser = Parser::new_from_str(yaml);
    let mut depth = 0_usize;
    loop {
        match parser.next_token().map_err(|error| error.to_string())?.0 {
            Event::SequenceStart(..) | Event::MappingStart(..) if depth == MAX_DEPTH => {
                return Err(format!("it is nested over {MAX_DEPTH} levels deep"));
            }
            Event::SequenceStart(..) | Event::MappingStart(..) => depth += 1,
            Event::SequenceEnd | Event::MappingEnd => depth = depth.saturating_sub(1),
            Event::Alias(_) => return Err("it has an alias, which Copilot never writes".to_owned()),
            Event::StreamEnd => return Ok(()),
            _ => {}
        }
    }
}

/// The problem that a failure to read the file amounts to. The client resumes without the file, but not with a broken
/// one.
pub fn problem(error: &Error) -> Option<Problem> {
    (error.code() == ErrorCode::Unreadable).then_some(Problem {
        kind: ProblemKind::BrokenDescription,
        count: 1,
        line: None,
    })
}

/// The file of a clone. VS Code lists it only with this client's name and some repository.
pub fn describe(original: &Conversation, identity: &CloneIdentity) -> String {
    let cwd = identity.project_path.as_deref().unwrap_or_default();
    let mut start = Node::Raw(original.store_data::<EventLog>().map(|log| log.start.clone()).unwrap_or_default());
    let recorded = start.get("context").and_then(|context| context.get_str("repository"));
    let recorded = recorded.filter(|name| !name.trim().is_empty() && identity.project_path == original.project_path);
    let repository = recorded.unwrap_or_else(|| text::last_name(cwd).to_owned());
    let id = identity.id;
    let now = identity.now;
    format!(
        "id: {id}\ncwd: {}\nrepository: {}\nclient_name: github/cli\nname: {}\nuser_named: true\n\
         created_at: {now:.3}\nupdated_at: {now:.3}\n",
        quoted(cwd),
        quoted(&repository),
        quoted(&identity.title),
    )
}

/// A YAML string. A JSON string is one, once the characters that YAML takes for controls or line breaks are escaped.
fn quoted(text: &str) -> String {
    let is_special =
        |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{FEFF}' | '\u{FFFE}' | '\u{FFFF}');
    let escape = |c: char| if is_special(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() };
    serde_json::Value::from(text).to_string().chars().map(escape).collect()
}
