//! Where sessions are read from, and where Threadtrim keeps its own files.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::{Error, Result};

/// The clients' folders, and our own. Those of [`Roots::under`] have nothing to do with the real home folder.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Roots {
    /// Claude Code's config folder, which holds `projects/`.
    pub claude: PathBuf,
    /// Copilot's folder, which holds `session-state/`.
    pub copilot: PathBuf,
    /// Codex's folder, which holds `sessions/`.
    pub codex: PathBuf,
    /// The `User` folder of each VS Code edition to look in. They need not exist.
    pub vscode: Vec<PathBuf>,
    /// Our own settings, lineage, logs, backups and recordings.
    pub data: PathBuf,
    /// Our own disposable files.
    pub cache: PathBuf,
    /// The folders that the clients would find by themselves.
    clients_own: Vec<PathBuf>,
}

impl Roots {
    /// The folders that the environment names, or else the usual ones of this platform.
    pub fn from_env() -> Result<Self> {
        Ok(Folders::from_env().applied_to(Self::usual()?))
    }

    /// Without regard to the variables that name a client's folder.
    pub(crate) fn usual() -> Result<Self> {
        let homeless = || Error::invalid("cannot tell where the home folder is; set HOME");
        let home = dirs::home_dir().ok_or_else(homeless)?;
        let own = variable("THREADTRIM_HOME").map(PathBuf::from).map(|own| (own.join("cache"), own));
        let by_platform = || Some((dirs::cache_dir()?.join("threadtrim"), dirs::data_dir()?.join("threadtrim")));
        let (cache, data) = own.or_else(by_platform).ok_or_else(homeless)?;
        let vscode = vscode_user_folders(Platform::CURRENT, &home, &variable);
        let [claude, copilot, codex] = [".claude", ".copilot", ".codex"].map(|name| home.join(name));
        let own =
            |name, usual: &PathBuf| variable(name).map_or_else(|| usual.clone(), |folder| absolute(folder.into()));
        let clients_own =
            vec![own("CLAUDE_CONFIG_DIR", &claude), own("COPILOT_HOME", &copilot), own("CODEX_HOME", &codex)];
        Ok(Self { claude, copilot, codex, vscode, data, cache, clients_own })
    }

    /// Everything below one folder: `claude/`, `copilot/`, `codex/`, `vscode/User/` and `threadtrim/`, with its `cache/`.
    pub fn under(folder: impl Into<PathBuf>) -> Self {
        let folder = folder.into();
        let data = folder.join("threadtrim");
        Self {
            claude: folder.join("claude"),
            copilot: folder.join("copilot"),
            codex: folder.join("codex"),
            clients_own: ["claude", "copilot", "codex"].map(|client| folder.join(client)).into(),
            vscode: vec![folder.join("vscode").join("User")],
            cache: data.join("cache"),
            data,
        }
    }

    /// Whether a client must be told of this folder before it finds its sessions there.
    pub(crate) fn is_unusual(&self, folder: &Path) -> bool {
        !self.clients_own.iter().any(|own| own == folder)
    }
}

/// A typed path in full. No shell has expanded a `~` that stands in quotes, after `=` or in the settings.
pub(crate) fn absolute(typed: PathBuf) -> PathBuf {
    let path = match (typed.strip_prefix("~"), dirs::home_dir()) {
        (Ok(rest), Some(home)) if !typed.exists() => home.join(rest),
        _ => typed,
    };
    std::path::absolute(&path).unwrap_or(path)
}

/// An empty variable counts as unset.
fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

/// Folders named in place of the usual ones: by flags, the environment or the settings.
#[derive(Debug, Clone, Default, PartialEq, Eq, clap::Args, serde::Serialize, serde::Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Folders {
    /// Claude Code's folder, which holds projects/ [env: CLAUDE_CONFIG_DIR] [default: ~/.claude]
    #[arg(long, global = true, value_name = "DIR")]
    pub claude_dir: Option<PathBuf>,
    /// Copilot's folder, which holds session-state/ [env: COPILOT_HOME] [default: ~/.copilot]
    #[arg(long, global = true, value_name = "DIR")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub copilot_dir: Option<PathBuf>,
    /// Codex's folder, which holds sessions/ [env: CODEX_HOME] [default: ~/.codex]
    #[arg(long, global = true, value_name = "DIR")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub codex_dir: Option<PathBuf>,
    /// VS Code's User folder, or its workspaceStorage [env: VSCODE_STORAGE_PATH] [default: every edition's]
    #[arg(long, global = true, value_name = "DIR")]
    pub vscode_dir: Option<PathBuf>,
}

impl Folders {
    pub fn from_env() -> Self {
        Self {
            claude_dir: variable("CLAUDE_CONFIG_DIR").or_else(|| variable("CLAUDE_DIR")).map(PathBuf::from),
            copilot_dir: variable("COPILOT_HOME").map(PathBuf::from),
            codex_dir: variable("CODEX_HOME").map(PathBuf::from),
            vscode_dir: variable("VSCODE_STORAGE_PATH").map(PathBuf::from),
        }
    }

    pub fn or(self, weaker: Self) -> Self {
        Self {
            claude_dir: self.claude_dir.or(weaker.claude_dir),
            copilot_dir: self.copilot_dir.or(weaker.copilot_dir),
            codex_dir: self.codex_dir.or(weaker.codex_dir),
            vscode_dir: self.vscode_dir.or(weaker.vscode_dir),
        }
    }

    pub fn applied_to(self, usual: Roots) -> Roots {
        Roots {
            claude: self.claude_dir.map_or(usual.claude, absolute),
            copilot: self.copilot_dir.map_or(usual.copilot, absolute),
            codex: self.codex_dir.map_or(usual.codex, absolute),
            vscode: self.vscode_dir.map_or(usual.vscode, |folder| vec![absolute(folder)]),
            ..usual
        }
    }
}

/// Whose conventions the usual folders follow.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Platform {
    Linux,
    MacOs,
    Windows,
}

impl Platform {
    const CURRENT: Self = if cfg!(windows) {
        Self::Windows
    } else if cfg!(target_os = "macos") {
        Self::MacOs
    } else {
        Self::Linux
    };
}

const EDITIONS: [&str; 5] = ["Code", "Code - Insiders", "VSCodium", "VSCodium - Insiders", "Code - OSS"];

/// The `User` folder of every edition of VS Code, most usual first.
fn vscode_user_folders(platform: Platform, home: &Path, env: &dyn Fn(&str) -> Option<OsString>) -> Vec<PathBuf> {
    let variable = |name: &str| env(name).map(PathBuf::from);
    let usual = match platform {
        Platform::Windows => variable("APPDATA").unwrap_or_else(|| home.join("AppData").join("Roaming")),
        Platform::MacOs => home.join("Library/Application Support"),
        Platform::Linux => variable("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config")),
    };
    let mut data: Vec<PathBuf> = variable("VSCODE_PORTABLE").map(|root| root.join("user-data")).into_iter().collect();
    for base in variable("VSCODE_APPDATA").into_iter().chain([usual]) {
        data.extend(EDITIONS.map(|edition| base.join(edition)));
    }
    if platform == Platform::Linux {
        let packaged = [
            ".var/app/com.visualstudio.code/config/Code",
            ".var/app/com.vscodium.codium/config/VSCodium",
            "snap/code/current/.config/Code",
            ".vscode-server/data",
        ];
        data.extend(packaged.map(|folder| home.join(folder)));
    }
    if platform != Platform::Windows {
        data.push(variable("XDG_DATA_HOME").unwrap_or_else(|| home.join(".local/share")).join("code-server"));
    }
    data.into_iter().map(|folder| folder.join("User")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_platform_has_its_usual_folder_first() {
        let first = |platform| {
            let env = |name: &str| (name == "APPDATA").then(|| "/roaming".into());
            vscode_user_folders(platform, Path::new("/u"), &env).swap_remove(0)
        };
        assert_eq!(first(Platform::MacOs), Path::new("/u/Library/Application Support/Code/User"));
        assert_eq!(first(Platform::Linux), Path::new("/u/.config/Code/User"));
        assert_eq!(first(Platform::Windows), Path::new("/roaming/Code/User"));
    }
}
