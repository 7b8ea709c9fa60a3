//! Writes the cut folder of a clone: the plan's own cuts, those of earlier clones, and the two indexes.

use std::borrow::Cow;
use std::fmt::Write as _;
use std::path::Path;

use foldhash::HashMap;
use rayon::prelude::*;

use super::index::{self, CutIndex, IndexedCut, IndexedMark, NumberedBlock};
use super::{INDEX, INDEX_PAGE, attachment_names, text_file};
use crate::files::FolderWriter;
use crate::json::Node;
use crate::json::lenient::Raw;
use crate::model::{self, Block, BlockIndex, Content, Conversation, CutFile, SavedCut, ToolCall};
use crate::plan::{Fate, Label, Plan, PlannedCut, Rule};
use crate::{Error, ErrorCode, Progress, Result, files, json, limits, text};

pub struct CutFolderWriter<'a> {
    pub original: &'a Conversation,
    pub plan: &'a Plan,
    /// Where the folder will be.
    pub folder: &'a Path,
    pub out: &'a dyn FolderWriter,
    pub numbering: TurnNumbering,
}

/// How the session that the folder is for numbers its turns.
#[derive(Clone, Copy)]
pub enum TurnNumbering {
    /// A clone counts only the turns that it holds.
    Anew,
    /// A session that is trimmed in place still has all its turns.
    Kept,
}

/// Where one of the original's turns ends up in the clone.
#[derive(Clone, Copy, Default)]
struct TurnInClone {
    /// The turn's number, or that of the last turn before it that has one.
    number: usize,
    is_cut: bool,
}

impl CutFolderWriter<'_> {
    /// Returns a warning for each file of an earlier cut that is gone. The indexes come last.
    pub fn write(&self, progress: &Progress) -> Result<Vec<String>> {
        let turns = self.turns_in_clone();
        let save = |cut: &PlannedCut| {
            let before_cut = cut.before_cut.as_ref()?;
            let turn = turns[self.original.turn_holding(cut.block)];
            Some(progress.check().and_then(|()| self.save(cut, before_cut, turn)))
        };
        let mut cuts: Vec<SavedCut> = self.plan.cuts.par_iter().filter_map(save).collect::<Result<_>>()?;

        let numbered_turns = self.original.turns.iter().zip(&turns);
        let by_number: HashMap<_, _> = numbered_turns.filter_map(|(turn, new)| Some((turn.number()?, *new))).collect();
        let mut warnings = Vec::new();
        for cut in &self.plan.inherited_cuts {
            progress.check()?;
            let turn = by_number.get(&cut.turn).copied().unwrap_or_default();
            match self.inherit(cut) {
                Ok(inherited) => {
                    let Label { subject, .. } = Label::of_cut(cut);
                    let in_cut_turn = cut.in_cut_turn || turn.is_cut;
                    cuts.push(SavedCut { turn: turn.number, in_cut_turn, label: subject, ..inherited });
                }
                Err(error) if error.code() == ErrorCode::NotFound => {
                    warnings.push(format!("an earlier cut is lost: {error}"));
                }
                Err(error) => return Err(error),
            }
        }
        cuts.sort_by_key(|cut| cut.number);
        self.out.flush()?;
        self.out.add(&self.folder.join(INDEX_PAGE), index_page(&cuts).as_bytes())?;
        let index = serde_json::to_vec(&self.index(cuts)).expect("an index has no map with other keys than strings");
        self.out.add(&self.folder.join(INDEX), &index)?;
        self.out.flush()?;
        Ok(warnings)
    }

    fn turns_in_clone(&self) -> Vec<TurnInClone> {
        let mut current = TurnInClone::default();
        let mut turns = Vec::with_capacity(self.original.turns.len());
        for turn in &self.original.turns {
            if let Some(number) = turn.number() {
                let is_prompt = |index: &BlockIndex| matches!(self.original.blocks[*index].content, Content::Prompt(_));
                let stays = turn.block_indexes().filter(is_prompt).any(|prompt| self.plan.fates[prompt].survives());
                let was_compacted = current.number == 0 && !self.original.in_context(turn);
                current = match self.numbering {
                    TurnNumbering::Kept => TurnInClone { number, is_cut: false },
                    // What is left of a turn that was dropped by name is the later turns that an earlier clone cut.
                    TurnNumbering::Anew => {
                        TurnInClone { number: current.number + usize::from(stays), is_cut: !stays && !was_compacted }
                    }
                };
            }
            turns.push(current);
        }
        turns
    }

    fn save(&self, cut: &PlannedCut, before_cut: &Fate, turn: TurnInClone) -> Result<SavedCut> {
        let block = &self.original.blocks[cut.block];
        // A block that was changed before it was cut had lost its pictures for good.
        let images = if matches!(before_cut, Fate::Keep) { block.images() } else { &[] };
        let attachments: Vec<_> = images.iter().filter_map(|image| Some((image.extension(), image.bytes()?))).collect();
        let label = cut.label.clone().unwrap_or_else(|| Label::of_changed_block(self.original, cut.block, before_cut));
        let mut saved = SavedCut {
            number: cut.number,
            turn: turn.number,
            in_cut_turn: turn.is_cut,
            kind: block.kind(),
            activity: label.activity,
            label: label.subject,
            outcome: label.outcome,
            tokens: cut.tokens,
            attachments: attachments.iter().map(|(extension, _)| (*extension).to_owned()).collect(),
            attachment_checksums: attachments.iter().map(|(_, bytes)| crc32fast::hash(bytes)).collect(),
            summarised: !cut.summarised_with.is_empty() || self.plan.fates[cut.block].rule() == Some(Rule::Summaries),
            mention: cut.mention,
            file: None,
            holder: None,
        };
        let earlier_replies =
            cut.summarised_with.iter().map(|&index| self.original.blocks[index].text().get() + "\n\n");
        let mut whole: String = earlier_replies.collect();
        whole += &plain_text(block, before_cut);
        if let Some(path) = block.tool().and_then(|call| call.spilled_output.as_deref()) {
            let output = files::read_text(path, limits::CONVERSATION_BYTES)?;
            let redacted = self.original.redactor.as_ref().map(|redactor| redactor.redact(&output));
            whole.extend(["\n\nThe whole output:\n", redacted.as_deref().unwrap_or(&output)]);
        }
        for (name, (_, bytes)) in attachment_names(&saved).zip(&attachments) {
            let _ = write!(whole, "\nAttached, in this folder: {name}");
            self.out.add(&self.folder.join(name), bytes)?;
        }
        self.out.add(&text_file(self.folder, cut.number), whole.as_bytes())?;
        saved.file = Some(CutFile::describe(whole.as_bytes()));
        Ok(saved)
    }

    /// Takes the files of an earlier clone's cut along. The two folders share each file that needs no redaction.
    fn inherit(&self, cut: &SavedCut) -> Result<SavedCut> {
        let from = self.original.cut_folder.as_deref().expect("a session has cuts only with their folder");
        let text_name = format!("{}.txt", cut.number);
        let mut inherited = cut.clone();
        for (position, name) in attachment_names(cut).chain([text_name.clone()]).enumerate() {
            let source = from.join(&name);
            let destination = self.folder.join(&name);
            // A picture is no text, and a chance match would ruin it.
            let redactor = self.original.redactor.as_ref().filter(|_| name == text_name || name.ends_with(".bin"));
            if redactor.is_none() && (cut.file.is_some() || name != text_name) {
                self.out.link(&destination, &source)?;
                continue;
            }
            let content = std::fs::read(&source).map_err(|error| Error::reading(&source, &error))?;
            let redacted =
                redactor.map_or(Cow::Borrowed(content.as_slice()), |redactor| redactor.redact_bytes(&content));
            match &redacted {
                Cow::Borrowed(_) => self.out.link(&destination, &source)?,
                Cow::Owned(redacted) => self.out.add(&destination, redacted)?,
            }
            if name == text_name {
                inherited.file = Some(CutFile::describe(&redacted));
            } else if let Some(checksum) = inherited.attachment_checksums.get_mut(position) {
                *checksum = crc32fast::hash(&redacted);
            }
        }
        Ok(inherited)
    }

    fn index(&self, cuts: Vec<SavedCut>) -> CutIndex {
        let numbered = |(position, (block, fate)): (usize, (&Block, &Fate))| {
            let number = self.plan.cut_numbers.get(BlockIndex(position)).filter(|_| fate.survives())?;
            Some(NumberedBlock(model::digest(fate.input_of(block), fate.text_of(block)), number))
        };
        let mut marks = Vec::new();
        for insertion in &self.plan.insertions {
            if let Some(numbers) = &insertion.cuts {
                let digest = model::digest(None, &insertion.text);
                marks.push(IndexedMark { digest, first: *numbers.start(), last: *numbers.end() });
            }
        }
        CutIndex {
            version: index::VERSION,
            cuts: cuts.into_iter().map(|cut| IndexedCut { cut, listed: false }).collect(),
            blocks: self.original.blocks.par_iter().zip(&self.plan.fates).enumerate().filter_map(numbered).collect(),
            marks,
        }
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

/// `index.md`. One client's tool refuses a file over 8 KB unless it is given a range, so each line gives a size.
fn index_page(cuts: &[SavedCut]) -> String {
    let mut page =
        "# Cuts\n\nEach line gives a file in this folder, its size, the turn that it was cut from, and what it \
        holds. Search this list, and read a file of over 8 KB by ranges of lines.\n\n"
            .to_owned();
    for cut in cuts {
        let size =
            cut.file.map(|file| format!("{}, {}", text::count(file.lines, "line"), text::bytes(file.bytes as u64)));
        let turn =
            if cut.in_cut_turn { format!("after turn {}", cut.turn) } else { format!("turn {}", cut.turn.max(1)) };
        let _ = writeln!(
            page,
            "- {}.txt ({}), {turn}: {}",
            cut.number,
            size.unwrap_or_default(),
            Label::of_cut(cut).line()
        );
    }
    page
}
