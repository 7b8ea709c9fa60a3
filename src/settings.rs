//! What the window remembers, and how that meets the flags and the environment.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::files::{self, Existing};
use crate::model::{Conversation, SourceKind};
use crate::plan::Recipe;
use crate::roots::Folders;
use crate::summarize::{Choice, Config, Summarizer};
use crate::tokens::Estimator;
use crate::{Error, ErrorCode, Progress, Result, Roots, catalog, limits};

const VERSION: u64 = 1;

/// The content of `settings.json`. It never holds a key.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    pub version: u64,
    pub estimator: Estimator,
    /// A context window that replaces the model's.
    pub window: Option<u64>,
    pub summarizer: Choice,
    pub folders: Folders,
    pub theme: Theme,
    pub source: Option<SourceKind>,
    /// The folder name of the project that was shown.
    pub project: Option<String>,
    pub hide_empty: bool,
    /// Whether the user has answered the offer to count in `model` tokens.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub model_offered: bool,
    /// Whether every session is archived whenever Threadtrim runs.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub archive_all: bool,
    /// How much of a conversation a plugin's trim keeps, in percent.
    #[serde(skip_serializing_if = "TrimShare::is_default")]
    pub trim_share: TrimShare,
    /// The window's width and height, in points.
    pub size: Option<[f32; 2]>,
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Theme {
    #[default]
    System,
    Dark,
    Light,
}

/// A percentage within [`TrimShare::RANGE`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "u8")]
pub struct TrimShare(pub u8);

impl TrimShare {
    /// With more, the client would compact again almost at once.
    pub const RANGE: RangeInclusive<u8> = 10..=70;

    fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

impl Default for TrimShare {
    fn default() -> Self {
        Self(33)
    }
}

impl TryFrom<u8> for TrimShare {
    type Error = String;

    fn try_from(percent: u8) -> Result<Self, String> {
        if Self::RANGE.contains(&percent) {
            return Ok(Self(percent));
        }
        Err(format!("{percent} is no percentage from {} to {}", Self::RANGE.start(), Self::RANGE.end()))
    }
}

fn path(data: &Path) -> PathBuf {
    data.join("settings.json")
}

impl Settings {
    /// A bad value costs only itself. A file that is no JSON object is set aside.
    fn load(data: &Path, warnings: &mut Vec<String>) -> Self {
        let path = path(data);
        let text = match files::read_text(&path, limits::SMALL_FILE_BYTES) {
            Ok(text) => text,
            Err(error) => {
                if error.code() != ErrorCode::NotFound && data.is_dir() {
                    warnings.push(error.to_string());
                }
                return Self::default();
            }
        };
        let read = serde_json::from_str(&text).and_then(|mut values| {
            let faults = remove_bad_values(&mut values);
            warnings.extend(faults.iter().map(|fault| format!("{}: {fault}", path.display())));
            let settings = Self::deserialize(Value::Object(values))?;
            // A window of no tokens is how people write "none".
            Ok(Self { window: settings.window.filter(|&window| window > 0), ..settings })
        });
        read.unwrap_or_else(|cause| {
            let aside = data.join(format!("settings.corrupt-{}.json", jiff::Timestamp::now().as_millisecond()));
            let fate = match std::fs::rename(&path, &aside) {
                Ok(()) => format!("it was set aside as {}", aside.display()),
                Err(_) => "it could not be set aside".to_owned(),
            };
            warnings.push(format!("{} cannot be read ({cause}); {fate}, and the defaults apply", path.display()));
            Self::default()
        })
    }

    pub fn save(&self, data: &Path) -> Result<()> {
        let path = path(data);
        if self.version > VERSION {
            return Err(Error::io("save", &path, "it is from a later Threadtrim"));
        }
        files::write_json(&path, &Self { version: VERSION, ..self.clone() }, Existing::Replace)
    }
}

/// Takes out each value that [`Settings`] would refuse, inside its groups too, and says why.
fn remove_bad_values(values: &mut Map<String, Value>) -> Vec<String> {
    let mut faults = Vec::new();
    let mut accepts = |name: &str, alone: Value| {
        let fault = Settings::deserialize(alone).err();
        faults.extend(fault.as_ref().map(|cause| format!("{name} is ignored ({cause})")));
        fault.is_none()
    };
    let names_server =
        |values: &Map<String, Value>| values.get("summarizer").and_then(|group| group.get("baseUrl")).is_some();
    let named_server = names_server(values);
    values.retain(|key, value| {
        if let Value::Object(group) = value
            && Settings::deserialize(json!({key: {}})).is_ok()
        {
            group.retain(|inner, value| accepts(&format!("{key}.{inner}"), json!({key: {inner: value}})));
        }
        accepts(key, json!({key: value}))
    });
    // Without its address, text that was meant for a server of the user's own would go to the vendor.
    if named_server && !names_server(values) {
        values.shift_remove("summarizer");
        faults.push("the rest of summarizer is ignored with its baseUrl".to_owned());
    }
    faults
}

/// Looks up an environment variable.
pub type Variables = Arc<dyn Fn(&str) -> Option<String> + Send + Sync>;

/// Everything that a front end starts from.
#[derive(Clone)]
pub struct Setup {
    pub settings: Settings,
    /// The folders that flags or the environment name. They beat the settings.
    pub forced: Folders,
    /// The estimator that a flag names.
    pub forced_estimator: Option<Estimator>,
    pub usual: Roots,
    pub variables: Variables,
    /// What went wrong with the settings.
    pub warnings: Vec<String>,
}

impl Setup {
    pub fn from_env(flags: Folders) -> Result<Self> {
        let usual = Self::isolated(Roots::usual()?);
        Ok(Self { forced: flags.or(Folders::from_env()), variables: Self::process_variables(), ..usual })
    }

    pub fn process_variables() -> Variables {
        Arc::new(|name| std::env::var(name).ok())
    }

    /// With these folders, and an empty environment. It reads the settings, and sets them aside if they are corrupt.
    pub fn isolated(usual: Roots) -> Self {
        let mut warnings = Vec::new();
        let settings = Settings::load(&usual.data, &mut warnings);
        Self {
            settings,
            forced: Folders::default(),
            forced_estimator: None,
            usual,
            variables: Arc::new(|_| None),
            warnings,
        }
    }

    pub fn roots(&self) -> Roots {
        self.forced.clone().or(self.settings.folders.clone()).applied_to(self.usual.clone())
    }

    pub fn estimator(&self) -> Estimator {
        self.forced_estimator.unwrap_or(self.settings.estimator)
    }

    pub fn summarizer(&self, flags: &Choice, typed_key: Option<String>) -> Result<Summarizer> {
        Summarizer::new(flags, &self.settings.summarizer, typed_key, &*self.variables, &self.usual.cache)
    }

    /// A provider that a recipe does not use cannot fail it.
    pub fn summarizer_for(&self, recipe: &Recipe, flags: &Choice) -> Result<Summarizer> {
        if recipe.bands.is_empty() {
            Config::from_env(&*self.variables).map(Summarizer::offline)
        } else {
            self.summarizer(flags, None)
        }
    }

    /// As [`open`](Self::open), without the session's secrets.
    pub fn open_redacted(&self, path: &Path, progress: &Progress) -> Result<Conversation> {
        catalog::open_redacted(&self.roots(), path, progress).map(|session| self.with_chosen_window(session))
    }

    /// Opens a session, with the window size of the settings.
    pub fn open(&self, path: &Path, progress: &Progress) -> Result<Conversation> {
        catalog::open(&self.roots(), path, progress).map(|session| self.with_chosen_window(session))
    }

    pub fn with_chosen_window(&self, mut session: Conversation) -> Conversation {
        if let Some(window) = self.settings.window {
            session.window = Some(window);
            session.compacts_at = catalog::compacts_at(&session, window, &self.roots());
        }
        session
    }
}
