//! A clone's `cut` folder: whatever was cut to save room, whole, in files that the resumed agent can read.
//!
//! `N.txt` holds cut N, and its pictures lie beside it. `index.md` lists the cuts for the agent, and `index.json` for us.

use std::fmt::Write as _;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::files::{self, Publication};
use crate::json::Node;
use crate::json::lenient::Raw;
use crate::model::{
    Block, BlockIndex, BlockKind, ClonePolicy, Content, Conversation, Image, SavedCut, ToolCall, marks,
};
use crate::plan::{Fate, Plan, PlannedCut, Rule};
use crate::{Error, ErrorCode, Progress, Result, Roots, json, limits, secrets, text};

/// The name of the folder, inside the session's own.
pub const NAME: &str = "cut";

const VERSION: u64 = 1;
const INDEX: &str = "index.json";

/// An index has a line for each block of a session.
const INDEX_BYTES: u64 = 1 << 30;

#[derive(Serialize, Deserialize)]
struct CutIndex {
    version: u64,
    cuts: Vec<SavedCut>,
}

pub fn text_file(folder: &Path, number: u32) -> PathBuf {
    folder.join(format!("{number}.txt"))
}

/// The names of a cut's pictures and documents: `7.png`, then `7-2.png`.
fn attachment_names(cut: &SavedCut) -> impl Iterator<Item = String> {
    cut.attachments.iter().enumerate().map(|(at, extension)| {
        // It comes from a file that anyone could have written, and becomes part of a path.
        let extension: String = extension.chars().filter(char::is_ascii_alphanumeric).collect();
        if at == 0 { format!("{}.{extension}", cut.number) } else { format!("{}-{}.{extension}", cut.number, at + 1) }
    })
}

/// The folder that a session's marks point to: its own, or the one that its note names, as in a client's fork.
pub fn find(session: &Conversation, roots: &Roots) -> Option<PathBuf> {
    let note =
        session.blocks.iter().find(|block| block.policy == ClonePolicy::Transient && marks::is_note(block.text()))?;
    let own = session.store.backend().session_folder(session, roots).map(|folder| folder.join(NAME));
    let named = marks::folder_in(&note.text().get()).map(PathBuf::from).filter(|folder| folder.ends_with(NAME));
    own.into_iter().chain(named).find(|folder| folder.join(INDEX).is_file())
}

/// Tells a session what its folder holds.
pub fn attach(session: &mut Conversation, roots: &Roots) {
    let Some(path) = find(session, roots).map(|folder| folder.join(INDEX)) else { return };
    let parse = |text: String| serde_json::from_str::<CutIndex>(&text).map_err(|cause| Error::unreadable(&path, cause));
    match files::read_text(&path, INDEX_BYTES).and_then(parse) {
        Ok(CutIndex { mut cuts, .. }) => {
            cuts.sort_by_key(|cut| cut.number);
            cuts.dedup_by_key(|cut| cut.number);
            session.cuts = cuts;
        }
        Err(error) => session.warnings.push(format!("the clone's cuts are lost: {error}")),
    }
}

/// Writes the cut folder of a clone.
pub struct CutFolderWriter<'a> {
    pub original: &'a Conversation,
    pub plan: &'a Plan,
    /// The original's own folder.
    pub inherited: Option<&'a Path>,
    pub folder: &'a Path,
    pub redacts: bool,
}

impl CutFolderWriter<'_> {
    /// Returns a warning for each earlier cut whose file is gone.
    pub fn stage(&self, staged: &Publication, progress: &Progress) -> Result<Vec<String>> {
        let turns = self.turns_in_clone();
        let own = self.plan.cuts.par_iter().filter_map(|cut| Some((cut, cut.before_cut.as_ref()?))).map(
            |(cut, before_cut)| {
                progress.check()?;
                self.save(cut, before_cut, turns[self.original.turn_holding(cut.block)], staged)
            },
        );
        let mut cuts: Vec<SavedCut> = own.collect::<Result<_>>()?;
        let numbered = self.original.turns.iter().zip(&turns).filter_map(|(turn, new)| Some((turn.number()?, *new)));
        let renumbered: foldhash::HashMap<usize, usize> = numbered.collect();
        let mut warnings = Vec::new();
        for cut in &self.plan.inherited_cuts {
            progress.check()?;
            match self.copy(cut, staged) {
                Ok(()) => cuts.push(SavedCut { turn: renumbered.get(&cut.turn).copied().unwrap_or(0), ..cut.clone() }),
                Err(error) if error.code() == ErrorCode::NotFound => {
                    warnings.push(format!("an earlier cut is lost: {error}"));
                }
                Err(error) => return Err(error),
            }
        }
        cuts.sort_by_key(|cut| cut.number);
        staged.add(&self.folder.join("index.md"), self.redacted_if_asked(index_page(&cuts)).as_bytes())?;
        let path = self.folder.join(INDEX);
        let index = serde_json::to_string(&CutIndex { version: VERSION, cuts })
            .map_err(|error| Error::io("write", &path, error))?;
        let index = if self.redacts { secrets::redact_json(index.as_bytes()) } else { index.as_bytes().into() };
        staged.add(&path, &index).map(|_| warnings)
    }

    fn redacted_if_asked(&self, text: String) -> String {
        if self.redacts { secrets::redact(&text).into_owned() } else { text }
    }

    /// For each of the original's turns, the number that the clone has reached by then.
    fn turns_in_clone(&self) -> Vec<usize> {
        let mut number = 0;
        let mut numbers = Vec::with_capacity(self.original.turns.len());
        for turn in &self.original.turns {
            let is_prompt = |at: &BlockIndex| matches!(self.original.blocks[*at].content, Content::Prompt(_));
            let stays = turn.block_indexes().find(is_prompt).is_some_and(|prompt| self.plan.fates[prompt].survives());
            number += usize::from(stays && turn.number().is_some());
            numbers.push(number);
        }
        numbers
    }

    fn save(&self, cut: &PlannedCut, before_cut: &Fate, turn: usize, staged: &Publication) -> Result<SavedCut> {
        let block = &self.original.blocks[cut.block];
        // A block that was changed before it was cut had lost its pictures for good.
        let images = if matches!(before_cut, Fate::Keep) { block.images() } else { &[] };
        let attachments: Vec<(&Image, Vec<u8>)> =
            images.iter().filter_map(|image| Some((image, image.bytes()?))).collect();
        let saved = SavedCut {
            number: cut.number,
            turn,
            kind: block.kind(),
            label: match before_cut {
                Fate::Replace { text, .. } => text::one_line(&text.get(), text::PHRASE_CHARS),
                _ => block.label(self.original.project_path.as_deref()),
            },
            tokens: cut.tokens,
            attachments: attachments.iter().map(|(image, _)| image.extension().to_owned()).collect(),
            summarised: !cut.summarised_with.is_empty() || self.plan.fates[cut.block].rule() == Some(Rule::Summaries),
            listed: cut.listed,
        };
        let mut whole: String =
            cut.summarised_with.iter().map(|&at| self.original.blocks[at].text().get() + "\n\n").collect();
        whole += &plain_text(block, before_cut);
        for (name, (_, bytes)) in attachment_names(&saved).zip(&attachments) {
            let _ = write!(whole, "\nAttached, in this folder: {name}");
            staged.add(&self.folder.join(name), bytes)?;
        }
        staged.add(&text_file(self.folder, cut.number), whole.as_bytes())?;
        Ok(saved)
    }

    fn copy(&self, cut: &SavedCut, staged: &Publication) -> Result<()> {
        let from = self.inherited.ok_or_else(|| Error::not_found("its folder is gone"))?;
        let read = |path: &Path| std::fs::read(path).map_err(|error| Error::reading(path, &error));
        let path = text_file(from, cut.number);
        let whole = files::open_text(&path, limits::CONVERSATION_BYTES)?.into_bytes(&path)?;
        let attachments: Vec<_> =
            attachment_names(cut).map(|name| Ok((read(&from.join(&name))?, name))).collect::<Result<_>>()?;
        staged.add(
            &text_file(self.folder, cut.number),
            self.redacted_if_asked(text::decode(&whole).into_owned()).as_bytes(),
        )?;
        attachments.iter().try_for_each(|(bytes, name)| staged.add(&self.folder.join(name), bytes).map(drop))
    }
}

/// A block as it was. A call has each argument under its name, so that their lines can be searched for as they are.
fn plain_text(block: &Block, fate: &Fate) -> String {
    let Some((call, input)) = block.tool().zip(fate.input_of(block)) else {
        return fate.text_of(block).get().into_owned();
    };
    let mut whole = format!("Tool: {}\n", call.name);
    let readable = |json: &[u8]| {
        json::from_bytes::<Raw>(json).ok().and_then(Raw::str).unwrap_or_else(|| text::decode(json)).into_owned()
    };
    let mut arguments = Node::Raw(ToolCall::argument_bytes(input));
    match arguments.as_object() {
        Some(members) => {
            for (key, value) in members {
                let value = readable(&value.to_bytes());
                let _ = writeln!(whole, "{key}:{}{value}", if value.contains('\n') { "\n" } else { " " });
            }
        }
        None => whole.extend([&readable(input.stored()), "\n"]),
    }
    whole.extend([if call.failed { "\nError:\n" } else { "\nResult:\n" }, &fate.text_of(block).get()]);
    whole
}

fn index_page(cuts: &[SavedCut]) -> String {
    let mut index_page =
        "# Cuts\n\nEach line gives a file in this folder, the turn that it was cut from, and what it holds.\n\n"
            .to_owned();
    for cut in cuts {
        let what = if cut.kind == BlockKind::Tool { cut.label.clone() } else { format!("{}: {}", cut.kind, cut.label) };
        let _ = writeln!(index_page, "- {}.txt, turn {}, {what}", cut.number, cut.turn.max(1));
    }
    index_page
}
