//! Which paths git would ignore, even while a `.gitignore` is being replaced.

use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use ignore::gitignore::Gitignore;
use ignore::{IncrementalIgnore, WalkBuilder};

/// What was last known of a folder's own `.gitignore`.
struct FolderRules {
    rules: Gitignore,
    /// Whether the folder is the top of a repository, where git's rules end.
    is_repository_root: bool,
}

pub struct IgnoreRules {
    root: PathBuf,
    global_gitignore: bool,
    /// Everything that git reads, as it stood when first needed.
    current: Option<IncrementalIgnore>,
    /// Editors and git remove or empty a file before they write it, and a secret that is logged in that moment stays
    /// logged. So a `.gitignore` keeps its rules until it has others.
    remembered: HashMap<PathBuf, FolderRules>,
    /// The folders whose `.gitignore` has been read since the last reload.
    fresh: HashSet<PathBuf>,
}

impl IgnoreRules {
    pub fn new(root: PathBuf, global_gitignore: bool) -> Self {
        Self { root, global_gitignore, current: None, remembered: HashMap::default(), fresh: HashSet::default() }
    }

    /// Makes the next call of `is_ignored` read the ignore files again.
    pub fn reload(&mut self) {
        self.current = None;
        self.fresh.clear();
    }

    /// Whether a path is ignored, given that the folder it lies in is not.
    pub fn is_ignored(&mut self, relative: &Path, is_dir: bool) -> bool {
        if self.current.is_none() {
            // Inside a repository the rules end at its top, as git's do. Outside one a `.gitignore` still counts.
            let in_repository = self.root.ancestors().any(|folder| folder.join(".git").exists());
            let mut rules = WalkBuilder::new(&self.root);
            rules.hidden(false).ignore(false).require_git(in_repository).git_global(self.global_gitignore);
            self.current = rules.current_dir(&self.root).build_matchers().pop();
        }
        // This check always runs, because it also brings `remembered` up to date.
        let was_ignored = !relative.as_os_str().is_empty() && self.remembered_ignore(&self.root.join(relative), is_dir);
        was_ignored || self.current.as_mut().is_some_and(|rules| rules.matched(relative, is_dir).is_ignore())
    }

    /// The nearest `.gitignore` that names the path decides.
    fn remembered_ignore(&mut self, path: &Path, is_dir: bool) -> bool {
        for folder in path.ancestors().skip(1) {
            self.refresh(folder);
            let Some(FolderRules { rules, is_repository_root }) = self.remembered.get(folder) else { continue };
            let verdict = rules.matched(path, is_dir);
            if !verdict.is_none() || *is_repository_root {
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
        let is_repository_root = folder.join(".git").exists();
        // A line that is no pattern costs only itself, as in git.
        let read = if file.is_file() { Gitignore::new(file).0 } else { Gitignore::empty() };
        let former = self.remembered.remove(folder).map(|former| former.rules);
        let rules = if read.is_empty() { former.unwrap_or(read) } else { read };
        if is_repository_root || !rules.is_empty() {
            self.remembered.insert(folder.to_owned(), FolderRules { rules, is_repository_root });
        }
        self.fresh.insert(folder.to_owned());
    }
}
