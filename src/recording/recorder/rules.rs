//! Which paths git would ignore, even while a `.gitignore` is being replaced.

use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use ignore::gitignore::Gitignore;
use ignore::{IncrementalIgnore, WalkBuilder};

/// What was last known of a folder's own `.gitignore`.
struct Remembered {
    rules: Gitignore,
    /// Whether the folder is the top of a repository, where git's rules end.
    is_top: bool,
}

pub struct Rules {
    root: PathBuf,
    global_gitignore: bool,
    /// Everything that git reads, as it stood when first needed.
    current: Option<IncrementalIgnore>,
    /// Editors and git remove or empty a file before they write it, and a secret that is logged in that moment stays
    /// logged. So a `.gitignore` keeps its rules until it has others.
    remembered: HashMap<PathBuf, Remembered>,
    /// The folders of `remembered` that need no new look.
    fresh: HashSet<PathBuf>,
}

impl Rules {
    pub fn new(root: PathBuf, global_gitignore: bool) -> Self {
        Self { root, global_gitignore, current: None, remembered: HashMap::default(), fresh: HashSet::default() }
    }

    /// Makes the next question read the ignore files afresh.
    pub fn reload(&mut self) {
        self.current = None;
        self.fresh.clear();
    }

    /// Whether a path is ignored, given that the folder it lies in is not.
    pub fn ignore(&mut self, relative: &Path, is_dir: bool) -> bool {
        if self.current.is_none() {
            // Inside a repository the rules end at its top, as git's do. Outside one a `.gitignore` still counts.
            let in_repository = self.root.ancestors().any(|folder| folder.join(".git").exists());
            let mut rules = WalkBuilder::new(&self.root);
            rules.hidden(false).ignore(false).require_git(in_repository).git_global(self.global_gitignore);
            self.current = rules.current_dir(&self.root).build_matchers().pop();
        }
        // Asked first, since asking is what remembers.
        let was_ignored = !relative.as_os_str().is_empty() && self.remembered_ignore(&self.root.join(relative), is_dir);
        was_ignored || self.current.as_mut().is_some_and(|rules| rules.matched(relative, is_dir).is_ignore())
    }

    /// The nearest `.gitignore` that names the path decides.
    fn remembered_ignore(&mut self, path: &Path, is_dir: bool) -> bool {
        for folder in path.ancestors().skip(1) {
            self.refresh(folder);
            let Some(Remembered { rules, is_top }) = self.remembered.get(folder) else { continue };
            let verdict = rules.matched(path, is_dir);
            if !verdict.is_none() || *is_top {
                return verdict.is_ignore();
            }
        }
        false
    }

    fn refresh(&mut self, folder: &Path) {
        if self.fresh.contains(folder) {
            return;
        }
        let file = folder.join(".gitignore");
        let is_top = folder.join(".git").exists();
        // A line that is no pattern costs only itself, as in git.
        let read = if file.is_file() { Gitignore::new(file).0 } else { Gitignore::empty() };
        let former = self.remembered.remove(folder).map(|former| former.rules);
        let rules = if read.is_empty() { former.unwrap_or(read) } else { read };
        if is_top || !rules.is_empty() {
            self.remembered.insert(folder.to_owned(), Remembered { rules, is_top });
        }
        self.fresh.insert(folder.to_owned());
    }
}
