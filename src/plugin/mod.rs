//! Threadtrim inside the clients: installing the plugin, and answering it.
//!
//! Each client has a folder under `plugins` in our data. It is a marketplace that offers the one plugin, and the client's
//! own commands install it from there. We never edit a client's settings.

mod digest;
mod records;
mod trim;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Serialize;

use self::records::Installation;
pub use self::records::LastRun;
pub use self::trim::{PROTOCOL, answer};
use crate::files::{self, Existing};
use crate::model::SourceKind;
use crate::settings::Setup;
use crate::source::plugin_host::{self, ID, MARKETPLACE};
use crate::{Error, ErrorCode, Result, Roots, source, text};

/// Holds the plugin's files, inside the client's folder under `plugins`.
const MARKETPLACE_FOLDER: &str = "marketplace";

/// How the plugin stands in one client.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub client: SourceKind,
    pub installed: bool,
    /// Why the installed plugin does not run, if that is known.
    pub problem: Option<String>,
    pub last_run: Option<LastRun>,
}

impl SourceKind {
    /// What the plugin does in this client, in sentences.
    pub(crate) fn plugin_description(self) -> &'static str {
        self.plugin_host().facts().after_install
    }
}

/// Installs the plugin, or brings it up to date.
pub fn install(setup: &Setup, client: SourceKind) -> Result<Status> {
    let program = ClientProgram::new(setup, client)?;
    let host = client.plugin_host();
    if let Some(obstacle) = host.obstacle(&|arguments| program.run(arguments))? {
        return Err(Error::invalid(format!("nothing was installed: {obstacle}")));
    }
    let roots = &program.roots;
    let executable = own_executable(setup)?;
    let marketplace = folder(roots, client).join(MARKETPLACE_FOLDER);
    let as_text = |path: &Path| {
        path.to_str().map(str::to_owned).ok_or_else(|| Error::invalid(format!("{} is not Unicode", path.display())))
    };
    let command = [
        &as_text(&executable)?,
        "plugin",
        "run",
        &client.label().to_lowercase(),
        &format!("--protocol={PROTOCOL}"),
        &format!("--data={}", as_text(&crate::roots::absolute(roots.data.clone()))?),
    ];
    for (name, content) in plugin_host::marketplace_files(host, &command.map(str::to_owned)) {
        let path = marketplace.join(name);
        path.parent().map_or(Ok(()), files::create_private_dir)?;
        files::write_atomic(&path, Existing::Replace, content.as_bytes())?;
    }
    // Some clients run a copy of the plugin, which only a new installation renews.
    if host.is_installed(roots) {
        program.unregister()?;
    }
    program.register(&as_text(&marketplace)?)?;
    Installation::new(executable).save(&folder(roots, client))?;
    Ok(status_in(setup, client))
}

/// Takes the plugin out of the client, and deletes its files. The cut files of trimmed sessions stay.
pub fn remove(setup: &Setup, client: SourceKind) -> Result<Status> {
    let roots = setup.roots();
    let folder = folder(&roots, client);
    let marketplace = folder.join(MARKETPLACE_FOLDER);
    if marketplace.exists() || client.plugin_host().is_installed(&roots) {
        ClientProgram::new(setup, client)?.unregister()?;
    }
    if marketplace.exists() {
        std::fs::remove_dir_all(&marketplace).map_err(|error| Error::io("delete", &marketplace, error))?;
    }
    records::delete(&folder)?;
    // It fails if the user keeps a file there, which then stays.
    let _ = std::fs::remove_dir(&folder);
    Ok(status_in(setup, client))
}

/// One for each client. Where the plugin is installed, this may run the client's program.
pub fn status(setup: &Setup) -> Vec<Status> {
    SourceKind::ALL.iter().map(|&client| status_in(setup, client)).collect()
}

fn status_in(setup: &Setup, client: SourceKind) -> Status {
    let roots = setup.roots();
    let installed = client.plugin_host().is_installed(&roots);
    let problem = if installed { problem(setup, client).unwrap_or_else(|error| Some(error.to_string())) } else { None };
    Status { client, installed, problem, last_run: LastRun::load(&folder(&roots, client)) }
}

fn problem(setup: &Setup, client: SourceKind) -> Result<Option<String>> {
    let program = ClientProgram::new(setup, client)?;
    let host = client.plugin_host();
    let Some(Installation { executable, .. }) = Installation::load(&folder(&program.roots, client)) else {
        return Ok(Some("the plugin's files are gone. Install it again".to_owned()));
    };
    if !executable.is_file() {
        return Ok(Some(format!("the plugin calls {}, which is gone. Install it again", executable.display())));
    }
    let obstacle = host.obstacle(&|arguments| program.run(arguments))?;
    Ok(obstacle.or_else(|| host.pending_step(&program.roots).map(str::to_owned)))
}

fn folder(roots: &Roots, client: SourceKind) -> PathBuf {
    crate::roots::absolute(roots.data.join("plugins").join(client.label().to_lowercase()))
}

/// The path by which the plugin calls this program. A package manager's link on the `PATH` outlives an upgrade, while the
/// file behind it does not.
fn own_executable(setup: &Setup) -> Result<PathBuf> {
    let own = std::env::current_exe().map_err(|error| Error::io("find", Path::new("this program"), error))?;
    let name = own.file_name().unwrap_or_default();
    let mut on_path = search_path(setup).into_iter().map(|folder| folder.join(name));
    Ok(on_path.find(|link| files::same_file(link, &own)).unwrap_or(own))
}

/// The absolute folders on the `PATH`.
fn search_path(setup: &Setup) -> Vec<PathBuf> {
    let path = (setup.variables)("PATH").unwrap_or_default();
    std::env::split_paths(&path).filter(|folder| folder.is_absolute()).collect()
}

/// A client's own program, through which the plugin is installed.
struct ClientProgram {
    client: SourceKind,
    path: PathBuf,
    roots: Roots,
}

impl ClientProgram {
    fn new(setup: &Setup, client: SourceKind) -> Result<Self> {
        let facts = client.plugin_host().facts();
        let names = source::program_file_names(facts.program);
        let mut candidates =
            search_path(setup).into_iter().flat_map(|folder| names.clone().map(move |name| folder.join(name)));
        let Some(path) = candidates.find(|path| path.is_file()) else {
            let (program, name) = (facts.program, facts.store.client);
            return Err(Error::not_found(format!("`{program}` is not on the PATH. Install {name} first")));
        };
        Ok(Self { client, path, roots: setup.roots() })
    }

    /// Runs in an empty folder, so that no project's settings take part.
    fn run(&self, arguments: &[&str]) -> Result<String> {
        let host = self.client.plugin_host();
        let empty = files::scratch_folder(&self.roots.cache)?;
        let mut command = Command::new(&self.path);
        command.args(arguments).current_dir(empty.path()).stdin(Stdio::null());
        // Telling a client of its usual folder can move its other files, so only another folder is named.
        let home = host.home(&self.roots);
        if Roots::usual()?.is_unusual(&home) {
            command.env(host.facts().home_variable, home);
        }
        let output = command.output().map_err(|error| Error::io("run", &self.path, error))?;
        let printed = text::decode(&[output.stdout, output.stderr].concat()).into_owned();
        if output.status.success() {
            return Ok(printed);
        }
        let command = format!("{} {}", host.facts().program, arguments.join(" "));
        let cause = text::one_line(&text::plain(&printed), 400);
        Err(Error::new(ErrorCode::Io, format!("`{command}` failed ({}): {cause}", output.status)))
    }

    fn register(&self, marketplace: &str) -> Result<()> {
        let add = ["plugin", "marketplace", "add", marketplace];
        if self.run(&add).is_err() {
            // An installation that broke off may have left the marketplace, and not every client adds one twice.
            let _ = self.run(&["plugin", "marketplace", "remove", MARKETPLACE]);
            self.run(&add)?;
        }
        let installed = self.run(&["plugin", self.client.plugin_host().facts().install_verb, ID]);
        if installed.is_err() {
            // The first error is the one to report.
            let _ = self.run(&["plugin", "marketplace", "remove", MARKETPLACE]);
        }
        installed.map(drop)
    }

    /// Each step fails where there is nothing for it to remove, so the client's settings decide whether it worked.
    fn unregister(&self) -> Result<()> {
        let host = self.client.plugin_host();
        let removed = self.run(&["plugin", host.facts().remove_verb, ID]);
        let _ = self.run(&["plugin", "marketplace", "remove", MARKETPLACE]);
        if host.is_installed(&self.roots) { removed.map(drop) } else { Ok(()) }
    }
}
