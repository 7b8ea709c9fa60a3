//! Where sessions are read from, and where Threadtrim keeps its own files.

use std::path::PathBuf;

/// Every folder that Threadtrim touches. Only [`Roots::from_env`] looks at the real home folder.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Roots {
    /// Claude Code's config folder, which holds `projects/`.
    pub claude: PathBuf,
    /// The `User` folder of each VS Code edition to look in. They need not exist.
    pub vscode: Vec<PathBuf>,
    /// Our own settings, lineage, logs, backups and recordings.
    pub data: PathBuf,
    /// Our own disposable files.
    pub cache: PathBuf,
}

impl Roots {
    /// Everything below one folder: `claude/`, `vscode/User/`, `threadtrim/` and `threadtrim/cache/`.
    pub fn under(folder: impl Into<PathBuf>) -> Self {
        let folder = folder.into();
        let data = folder.join("threadtrim");
        Self {
            claude: folder.join("claude"),
            vscode: vec![folder.join("vscode").join("User")],
            cache: data.join("cache"),
            data,
        }
    }
}
