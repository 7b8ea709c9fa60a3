//! What you said stays, what was cut to save room can be read back, and what you removed is gone: in every store.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::sample::Index;
use threadtrim::clone::CloneOptions;
use threadtrim::model::{Block, Content};
use threadtrim::plan::{Planner, Recipe};
use threadtrim::summarize::Summarizer;
use threadtrim::tokens::{Category, Estimator};

use crate::properties::{budget, if_it_fits, open, recipes};
use crate::support::script::{self, Role, Step, Tag, steps, tags};
use crate::support::{Home, files_below, seeded};

const MARK: &str = "[Cut #";
const NOT_SAVED: &str = "was not saved";

/// A clone in its client's storage.
struct Made {
    path: PathBuf,
    cut_folder: Option<PathBuf>,
    /// Every file that cloning added.
    files: Vec<PathBuf>,
}

impl Made {
    fn text(&self) -> String {
        fs::read_to_string(&self.path).unwrap()
    }

    fn tags(&self) -> BTreeSet<Tag> {
        tags(self.text())
    }

    /// Those in the clone or in a cut's own file.
    fn within_reach(&self) -> BTreeSet<Tag> {
        let cuts = self.cut_folder.iter().flat_map(|folder| files_below(folder));
        let cuts = cuts.filter(|(name, _)| name.extension().is_some_and(|ending| ending == "txt"));
        cuts.flat_map(|(_, content)| tags(content)).chain(self.tags()).collect()
    }

    fn tags_anywhere(&self) -> BTreeSet<Tag> {
        self.files.iter().flat_map(|file| tags(fs::read(file).unwrap())).collect()
    }
}

fn try_clone(home: &Home, planner: &Planner, recipe: &Recipe) -> threadtrim::Result<Made> {
    let mut options = CloneOptions::default();
    options.recipe = recipe.clone();
    options.estimator = Estimator::Model;
    let before = files_below(home.path());
    let offline = Summarizer::offline(Default::default());
    let cloned = threadtrim::clone::create(planner, &options, &offline, &home.roots(), &Default::default())?;
    assert!(!cloned.warnings.concat().contains("the clone measures"), "{:?}", cloned.warnings);
    let added = files_below(home.path()).into_keys().filter(|file| !before.contains_key(file));
    let files = added.map(|file| home.path().join(file)).collect();
    Ok(Made { path: cloned.path.unwrap(), cut_folder: cloned.cut_folder, files })
}

fn planner(home: &Home, path: &Path) -> Planner {
    Planner::new(open(home, path).unwrap())
}

/// The script in each store, with the lines that a clone without options holds.
fn originals(home: &Home, steps: &[Step]) -> Vec<(Planner, BTreeSet<Tag>)> {
    let with_lines = |stored: script::Stored| {
        let planner = planner(home, &stored.path);
        let lines = sent(home, &try_clone(home, &planner, &Recipe::default()).unwrap().path);
        (planner, lines)
    };
    script::in_every_store(home, steps).into_iter().map(with_lines).collect()
}

/// The lines that the model is sent. A file also holds a title and copies for display, and a mark may quote a line's start.
fn sent(home: &Home, path: &Path) -> BTreeSet<Tag> {
    let session = open(home, path).unwrap();
    let is_mark = |block: &Block| matches!(&block.content, Content::Reply(text) if text.get().starts_with(MARK) && text.get().ends_with(']'));
    let blocks = session.blocks.iter().filter(|block| block.in_context() && !is_mark(block));
    let texts = blocks.flat_map(|block| [Some(block.text()), block.tool().map(|call| &call.input)]).flatten();
    texts.flat_map(|text| tags(&*text.get())).collect()
}

/// Recipes that only save room: they remove nothing by name.
fn savers() -> impl Strategy<Value = Recipe> {
    (recipes(), prop_oneof![Just(0.0), 0.0..100.0]).prop_map(|(any, injected)| {
        let mut recipe = Recipe::default();
        recipe.stub_tools = any.stub_tools;
        recipe.cut_injected = injected;
        recipe.bands = any.bands;
        recipe.keep_prompts = any.keep_prompts;
        recipe
    })
}

/// Each mark has its file, unless the note owns up that some have none.
fn assert_marks_are_true(home: &Home, clone: &Made) {
    let session = open(home, &clone.path).unwrap();
    for call in session.blocks.iter().filter_map(|block| block.tool()) {
        assert!(!call.input.get().contains("Cut #"), "a mark in an input: {call:?}");
    }
    let texts: Vec<_> = session.blocks.iter().filter(|block| block.in_context()).map(|b| b.text().get()).collect();
    let marks = texts.iter().flat_map(|text| text.split(MARK).skip(1));
    let ends = marks.flat_map(|rest| rest.split([']', ':']).next().unwrap().split(" to #"));
    let numbers: Vec<u32> = ends.map(|number| number.parse().unwrap()).collect();
    let notes: Vec<_> = texts.iter().filter(|text| text.contains("Note from Threadtrim")).collect();
    assert!(notes.len() == 1 || (notes.is_empty() && numbers.is_empty()), "{notes:?}");
    for number in numbers.into_iter().filter(|_| !notes[0].contains(NOT_SAVED)) {
        let folder = clone.cut_folder.as_ref().unwrap();
        assert!(folder.join(format!("{number}.txt")).is_file(), "cut {number} has no file");
        assert!(notes[0].contains(folder.to_str().unwrap()), "{notes:?}");
    }
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn your_words_go_only_with_their_whole_turn_and_only_for_want_of_room(
        steps in steps(), mut recipe in recipes(), share in proptest::option::of(0.0..1.0),
    ) {
        let home = Home::new();
        recipe.drop_oldest = 0.0;
        recipe.drop_cancelled = false;
        recipe.restore_compacted = false;
        recipe.keep_prompts = true;
        for (planner, lines) in originals(&home, &steps) {
            recipe.fit = share.map(|share| budget(&planner, share));
            let Some(clone) = if_it_fits(try_clone(&home, &planner, &recipe)) else { continue };
            let kept = sent(&home, &clone.path);
            // A summary may quote prompts, and those quotes are the summary's.
            let blocks = planner.conversation().blocks.iter();
            let summaries = blocks.filter(|block| matches!(block.content, Content::Summary(_)));
            let quoted: BTreeSet<Tag> = summaries.flat_map(|block| tags(&*block.text().get())).collect();
            let before = planner.plan(&Recipe::default(), Estimator::Model).unwrap().forecast.before;
            // Room for the user's side, the note, and a mark or a few words for each step.
            let ample = before.fixed() + before.get(Category::User) + 300 + 40 * steps.len() as u64;
            for lost in lines.difference(&kept).filter(|tag| tag.role == Role::User && !quoted.contains(tag)) {
                prop_assert!(recipe.fit.is_some_and(|budget| budget < ample), "{:?} in {}", lost, clone.text());
                prop_assert!(kept.iter().all(|tag| tag.turn != lost.turn || tag.role == Role::Summary || quoted.contains(tag)), "{:?} in {}", lost, clone.text());
            }
        }
    }

    #[test]
    fn five_generations_lose_no_line_and_keep_their_marks_true(
        steps in steps(), generations in proptest::array::uniform5((savers(), proptest::option::weighted(0.8, 0.2..1.0))),
    ) {
        let home = Home::new();
        for (mut parent, lines) in originals(&home, &steps) {
            let mut earlier: Vec<PathBuf> = Vec::new();
            for (mut recipe, share) in generations.clone() {
                recipe.fit = share.map(|share| budget(&parent, share));
                let Some(clone) = if_it_fits(try_clone(&home, &parent, &recipe)) else { continue };
                // A clone outlives its source.
                for file in &earlier { fs::remove_file(file).unwrap(); }
                let lost: Vec<Tag> = lines.difference(&clone.within_reach()).copied().collect();
                prop_assert!(lost.is_empty(), "{:?} in {}", lost, clone.text());
                prop_assert!(!clone.text().contains(NOT_SAVED), "{}", clone.text());
                assert_marks_are_true(&home, &clone);
                parent = planner(&home, &clone.path);
                earlier = clone.files;
            }
        }
    }

    #[test]
    fn what_is_removed_by_name_is_in_no_file(
        steps in steps(), first in proptest::option::of(0.3..1.0), mut recipe in savers(), share in 0.3..1.0,
        turn: Index, item: Index, strips: bool,
    ) {
        let home = Home::new();
        for (mut parent, _) in originals(&home, &steps) {
            // Half of the time the parent is a clone, whose cut files hold some of what is to go.
            let mut fitted = Recipe::default();
            fitted.fit = first.map(|share| budget(&parent, share));
            if let Some(clone) = first.and_then(|_| if_it_fits(try_clone(&home, &parent, &fitted))) {
                parent = planner(&home, &clone.path);
            }
            let session = parent.conversation();
            let turns: Vec<_> = session.turns.iter().filter(|t| t.number().is_some() && session.in_context(t)).collect();
            let calls: Vec<_> = session.blocks.iter().filter(|block| block.in_context() && block.tool().is_some()).collect();
            let mut gone_turn = None;
            let mut gone_step = None;
            (recipe.drop, recipe.drop_items) = Default::default();
            if turns.len() > 1 {
                let dropped = *turn.get(&turns);
                recipe.drop = dropped.number().unwrap().to_string().parse().unwrap();
                let prompt = session.blocks_of(dropped).iter().find(|block| matches!(block.content, Content::Prompt(_)));
                gone_turn = tags(&*prompt.unwrap().text().get()).first().map(|tag| tag.turn);
            }
            if !calls.is_empty() {
                let dropped = *item.get(&calls);
                recipe.drop_items.insert(dropped.id());
                gone_step = tags(&*dropped.text().get()).first().map(|tag| tag.step);
            }
            recipe.strip_tools = if strips { 100.0 } else { 0.0 };
            recipe.fit = Some(budget(&parent, share));
            let Some(clone) = if_it_fits(try_clone(&home, &parent, &recipe)) else { continue };
            for tag in clone.tags_anywhere().into_iter().filter(|tag| tag.role != Role::Summary) {
                let is_gone = Some(tag.turn) == gone_turn || Some(tag.step) == gone_step || (strips && tag.role == Role::Tool);
                prop_assert!(!is_gone && tag.role != Role::Thought, "{:?} after {} in {:?}: {}", tag, recipe, clone.files, clone.text());
            }
            assert_marks_are_true(&home, &clone);
        }
    }
}
