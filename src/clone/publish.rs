//! The second half of cloning: writes a plan under temporary names, reads it back, and puts it in its place.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use super::target::CloneTarget;
use crate::cut_folder::{CutFolderWriter, TurnNumbering};
use crate::files::{FolderWriter, Publication};
use crate::lineage::{Fingerprint, LineageFile, WrittenFile};
use crate::model::Conversation;
use crate::plan::{Forecast, Plan};
use crate::secrets::Redactor;
use crate::source::{self, CloneIdentity, ReadDepth, ResumeInstructions};
use crate::tokens::Ledger;
use crate::{Error, ErrorCode, Progress, Result, Roots};

/// A clone about which everything is decided.
pub struct PlannedClone<'a> {
    pub original: &'a Conversation,
    pub plan: &'a Plan,
    pub identity: &'a CloneIdentity,
    /// Where its cuts go, if any are saved.
    pub cut_folder: Option<&'a Path>,
}

#[derive(Default)]
pub struct Published {
    pub resume_instructions: ResumeInstructions,
    /// The copy of the client's index from before.
    pub backup: Option<PathBuf>,
    pub warnings: Vec<String>,
}

impl PlannedClone<'_> {
    /// On an error nothing of the clone is left, not even its lineage.
    pub fn publish(
        self,
        target: &CloneTarget,
        mut lineage: LineageFile,
        roots: &Roots,
        progress: &Progress,
    ) -> Result<Published> {
        let Self { original, plan, identity, .. } = self;
        let mut warnings = Vec::new();
        let staged = target.stage(original, plan, identity)?;
        if let CloneTarget::Storage { paths, .. } = target {
            let carried = original.store.backend().carried_files(original, identity, paths, roots);
            warnings.extend(carried.warnings);
            if plan.drops_by_name && carried.has_copies {
                let files = "the files that the clone takes along, such as its plan and its tasks,";
                warnings.push(format!("{files} may still tell of what was dropped"));
            }
            for (path, content) in carried.files {
                let content = match &original.redactor {
                    Some(redactor) => redact_file(&path, content, redactor),
                    None => Some(content),
                };
                let Some(content) = content else {
                    let name = path.file_name().unwrap_or_default().display();
                    warnings.push(format!("{name} holds a likely secret and is no text, so the clone lacks it"));
                    continue;
                };
                staged.add(&path, &content)?;
                lineage.files.push(WrittenFile::new(path, &content));
            }
        }
        if let Some(folder) = self.cut_folder {
            warnings.extend(
                CutFolderWriter { original, plan, folder, out: &staged, numbering: TurnNumbering::Anew }
                    .write(progress)?,
            );
        }
        let checked =
            staged.while_flushing(|| read_back(&staged, target.log(), &mut lineage, &plan.forecast, progress))?;
        warnings.extend(checked?);
        progress.check()?;

        // The lineage comes first, so that no listing meets the clone without it.
        let lineage_file = lineage.save(&roots.data, identity.id);
        let installed = target.publish(staged, original.store, identity, roots);
        match (&lineage_file, &installed) {
            (Err(error), _) => warnings.push(format!("the clone has no lineage: {error}")),
            (Ok(file), Err(_)) => _ = std::fs::remove_file(file),
            (Ok(_), Ok(_)) => {}
        }
        let mut installed = installed?;
        let mut resume_instructions =
            original.store.backend().resume_instructions(original, identity, target.placement(), roots);
        warnings.append(&mut installed.warnings);
        warnings.append(&mut resume_instructions.warnings);
        Ok(Published { resume_instructions, backup: installed.backup, warnings })
    }
}

/// `None` for a file that holds a secret and is no text, since a change would ruin it. A database comes here already
/// redacted by its store.
fn redact_file(path: &Path, content: Vec<u8>, redactor: &Redactor) -> Option<Vec<u8>> {
    // Text with a byte-order mark, such as PowerShell's UTF-16, becomes UTF-8 if it has to change.
    if let Some((encoding, _)) = encoding_rs::Encoding::for_bom(&content) {
        let (text, _) = encoding.decode_with_bom_removal(&content);
        return match redactor.redact(&text) {
            Cow::Borrowed(_) => Some(content),
            Cow::Owned(_) => redact_file(path, text.into_owned().into_bytes(), redactor),
        };
    }
    let is_json = path.extension().is_some_and(|extension| extension == "json");
    // The plain search follows, since such a file may have comments or be no JSON at all.
    let content = if is_json { redactor.redact_json(&content).into_owned() } else { content };
    match redactor.redact_bytes(&content) {
        Cow::Borrowed(_) => Some(content),
        Cow::Owned(_) if content.contains(&0) => None,
        Cow::Owned(redacted) => Some(redacted),
    }
}

/// A clone with a problem is an error. One of another size than forecast is a warning. Takes its fingerprint.
fn read_back(
    staged: &Publication,
    log: &Path,
    stored: &mut LineageFile,
    forecast: &Forecast,
    progress: &Progress,
) -> Result<Option<String>> {
    let unsound = |cause: &dyn std::fmt::Display| {
        Error::io("write", log, format_args!("the clone failed its check, so it was discarded: {cause}"))
    };
    let clone = source::read(staged.staged_log(), ReadDepth::Full, progress);
    let mut clone =
        clone.map_err(|error| if error.code() == ErrorCode::Cancelled { error } else { unsound(&error) })?;
    if let Some(problem) = clone.problems.first() {
        return Err(unsound(problem));
    }
    let turns = clone.turns.iter().filter(|turn| turn.number().is_some() && clone.in_context(turn)).count();
    if turns != forecast.turns_after {
        return Err(unsound(&format_args!("it has {turns} turns, not {}", forecast.turns_after)));
    }
    stored.attach_to(&mut clone);
    let measured = Ledger::new(&clone, forecast.estimator).context.total();
    let expected = forecast.after.total();
    stored.fingerprint = Some(Fingerprint::new(&clone.blocks));
    // Nobody need wait while it is freed.
    rayon::spawn(move || drop(clone));
    Ok((measured != expected).then(|| format!("the clone measures {measured} tokens, not the {expected} forecast")))
}
