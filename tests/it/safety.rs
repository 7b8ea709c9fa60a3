//! Nothing is deleted that is still needed, nothing stays that was to go, and the rest is reported.

use std::fs;

use serde_json::{Value, json};

use crate::client::{STORES, Session, Store, bulk};
use crate::support::claude::Log;
use crate::support::{Home, arg, column, events, files_below, items, text};

/// A line from the middle of the first output of [`Session::working`].
const CUT_LINE: &str = "a0-L30 ";

fn stubbed(home: &Home, store: Store) -> Session {
    let clone = Session::working(home, store).cloned(home, &["--stub-tools"]);
    assert!(clone.cut_text().contains(CUT_LINE));
    clone
}

fn warnings(answer: &Value) -> String {
    answer["warnings"].to_string()
}

fn entry_count(home: &Home) -> usize {
    files_below(&home.roots().data.join("archive")).len()
}

fn private_key() -> Vec<String> {
    let armour = |end| format!("-----{end} RSA {} KEY-----", "PRIVATE");
    let body = (0..26).map(|line| format!("k{line:02}{}x", "Fa9Ke2".repeat(10)));
    [armour("BEGIN")].into_iter().chain(body).chain([armour("END")]).collect()
}

#[test]
fn discard_keeps_and_names_the_cuts_that_a_fork_uses() {
    for store in STORES {
        let home = Home::new();
        let clone = stubbed(&home, store);
        let fork = clone.fork();
        fork.work("fork", 1);
        let answer = home.json(&["discard", &clone.id]);
        assert!(!clone.path.exists() && fork.cut_text().contains(CUT_LINE), "{store:?}");
        assert!(warnings(&answer).contains("reads its cuts from there"), "{answer}");
    }
}

#[test]
fn discard_keeps_an_archived_copy_that_holds_more_and_a_file_that_is_not_ours() {
    let home = Home::new();
    let clone = stubbed(&home, Store::Claude);
    let as_made = clone.log();
    clone.work("later", 1);
    home.json(&["archive", "add", &clone.id]);
    fs::write(&clone.path, as_made).unwrap();
    let folder = clone.cut_folder.as_ref().unwrap();
    fs::write(folder.join("notes.txt"), "mine").unwrap();
    let answer = home.json(&["discard", &clone.id]);
    assert_eq!(entry_count(&home), 1);
    assert_eq!(files_below(folder).into_values().collect::<Vec<_>>(), [b"mine"]);
    assert!(warnings(&answer).contains("holds more") && warnings(&answer).contains("notes.txt"), "{answer}");
}

#[test]
fn discard_keeps_a_cut_picture_that_was_changed() {
    let home = Home::demo();
    let sessions = home.json(&["sessions", "--source", "claude"])["sessions"].take();
    let (cloned, path) = home.clone_of(text(&sessions[0]["path"]).as_ref(), &["--fit", "30%"]);
    let folder = path.with_extension("").join("cut");
    let is_picture = |name: &std::path::PathBuf| name.extension().is_some_and(|extension| extension == "png");
    let picture = folder.join(files_below(&folder).into_keys().find(is_picture).unwrap());
    fs::write(&picture, "drawn over").unwrap();
    let answer = home.json(&["discard", arg(&path)]);
    assert!(picture.exists() && warnings(&answer).contains(".png"), "{cloned} {answer}");
}

#[test]
fn side_files_of_any_form_and_a_typed_title_are_redacted() {
    let home = Home::new();
    let key = crate::support::invented_key();
    let original = Session::working(&home, Store::Events);
    let utf16 = format!("\u{feff}token {key}\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let json = format!("// token {key}\n{{\"{key}\": 1}}").into_bytes();
    let binary = format!("\0\0 {key}").into_bytes();
    let files = original.path.with_file_name("files");
    fs::create_dir(&files).unwrap();
    for (name, content) in [("shell.txt", utf16), ("keys.json", json), ("store.bin", binary)] {
        fs::write(files.join(name), content).unwrap();
    }
    let (answer, clone) = home.clone_of(&original.path, &["--redact", "--title", &key]);
    let copied = |name| fs::read_to_string(clone.with_file_name("files").join(name)).ok();
    assert_eq!(copied("shell.txt").as_deref(), Some("token [REDACTED]\n"));
    assert_eq!(copied("keys.json").as_deref(), Some("// token [REDACTED]\n{\"[REDACTED]\": 1}"));
    assert!(copied("store.bin").is_none() && warnings(&answer).contains("store.bin"), "{answer}");
    assert!(!fs::read_to_string(clone.with_file_name("workspace.yaml")).unwrap().contains(&key));
}

#[test]
fn discard_of_a_backup_spares_the_clone_itself() {
    for store in [Store::Claude, Store::Codex, Store::LocalChat] {
        let home = Home::new();
        let clone = stubbed(&home, store);
        let backup = home.write(&format!("backup/{}", arg(clone.path.file_name().unwrap().as_ref())), clone.log());
        clone.work("later", 1);
        home.json(&["archive", "add", &clone.id]);
        home.json(&["discard", arg(&backup)]);
        assert!(!backup.exists() && clone.all_text().contains(CUT_LINE) && entry_count(&home) == 1, "{store:?}");
    }
}

#[test]
fn discard_refuses_the_last_copy_but_follows_a_chain_of_untouched_clones() {
    let home = Home::new();
    let original = Session::working(&home, Store::Claude);
    let first = original.cloned(&home, &["--stub-tools"]);
    let second = first.cloned(&home, &[]);
    let third = original.cloned(&home, &[]);
    home.json(&["discard", &first.id]);
    home.json(&["discard", &second.id]);
    original.clean_up();
    assert!(home.fails(&["discard", &third.id], "INVALID_REQUEST").contains("last copy"));
}

#[test]
fn discard_spares_a_clone_only_while_a_living_client_has_it_open() {
    /// Above the highest process id of any system.
    const DEAD: u32 = 0x3fff_fff0;
    for store in [Store::Claude, Store::Events] {
        let home = Home::new();
        let clone = stubbed(&home, store);
        let open_by = |pid: u32| match store {
            Store::Claude => home
                .write(&format!("claude/sessions/{pid}.json"), json!({"pid": pid, "sessionId": clone.id}).to_string()),
            _ => home.write(&format!("copilot/session-state/{}/inuse.{pid}.lock", clone.id), ""),
        };
        let lock = open_by(std::process::id());
        assert!(home.fails(&["discard", &clone.id], "INVALID_REQUEST").contains("is open"));
        fs::remove_file(lock).unwrap();
        open_by(DEAD);
        if store == Store::Claude {
            let exit = Log(clone.rows()).prompt("<command-name>/exit</command-name>").with(json!({"uuid": "exit"}));
            clone.append(&exit.0[clone.rows().len()..]);
        }
        home.json(&["discard", &clone.id]);
        assert!(!clone.own_folder().unwrap().exists(), "{store:?}");
    }
}

#[test]
fn the_cuts_of_a_thread_that_codex_archived_are_archived_and_discarded_with_it() {
    let home = Home::new();
    let clone = stubbed(&home, Store::Codex);
    let shelved =
        home.write(&format!("codex/archived_sessions/{}", arg(clone.path.file_name().unwrap().as_ref())), clone.log());
    fs::remove_file(&clone.path).unwrap();
    home.json(&["archive", "add", &clone.id]);
    fs::remove_file(&shelved).unwrap();
    fs::remove_dir_all(clone.own_folder().unwrap()).unwrap();
    home.json(&["archive", "restore", &clone.id]);
    assert!(clone.cut_text().contains(CUT_LINE));
    home.json(&["discard", &clone.id]);
    assert_eq!(clone.cut_text(), "");
}

#[test]
fn the_archive_holds_the_cuts_of_a_fork_and_check_says_so_once_they_are_lost() {
    let home = Home::new();
    let clone = stubbed(&home, Store::Claude);
    let fork = clone.fork();
    home.json(&["archive", "add", &fork.id]);
    clone.clean_up();
    let (status, checked) = home.run(&["check", &fork.id]);
    assert_eq!((status, column(&checked["problems"], "kind")), (1, json!(["lost-cuts"])));
    assert!(warnings(&checked).contains("the archive has the cuts"), "{checked}");
    assert!(warnings(&home.json(&["clone", &fork.id, "--dry-run"])).contains("cut folder"));
    fork.clean_up();
    home.json(&["archive", "restore", &fork.id]);
    assert!(fork.cut_text().contains(CUT_LINE));
}

#[test]
fn a_cut_folder_that_has_moved_is_reported_and_a_clone_mends_it() {
    let home = Home::new();
    let clone = stubbed(&home, Store::Codex);
    let moved = Home::new();
    fs::rename(home.roots().codex, moved.roots().codex).unwrap();
    assert_eq!(column(&moved.run(&["check", &clone.id]).1["problems"], "kind"), json!(["moved-cuts"]));
    let mended = clone.named_by(&moved.json(&["clone", &clone.id]));
    assert!(mended.cut_text().contains(CUT_LINE) && moved.json(&["check", &mended.id])["ok"] == true);
}

#[cfg(unix)]
#[test]
fn a_linked_session_folder_is_archived_and_a_link_inside_it_is_named() {
    let home = Home::new();
    let clone = stubbed(&home, Store::Claude);
    let folder = clone.own_folder().unwrap();
    let disk = home.path().join("disk");
    fs::rename(folder, &disk).unwrap();
    std::os::unix::fs::symlink(&disk, folder).unwrap();
    std::os::unix::fs::symlink(home.path(), disk.join("elsewhere")).unwrap();
    assert!(warnings(&home.json(&["archive", "add", &clone.id])).contains("elsewhere is a link"));
    fs::remove_file(folder).unwrap();
    fs::remove_file(&clone.path).unwrap();
    home.json(&["archive", "restore", &clone.id]);
    assert!(clone.cut_text().contains(CUT_LINE));
}

#[test]
fn an_entry_stays_when_its_session_has_gone_another_way() {
    let home = Home::new();
    let session = Session::working(&home, Store::Events);
    let start = session.log();
    session.work("first", 1);
    home.json(&["archive", "add", "--all"]);
    fs::write(&session.path, start).unwrap();
    session.work("second", 2);
    assert!(warnings(&home.json(&["archive", "add", "--all"])).contains("holds work that the session no longer has"));
    session.work("third", 1);
    home.json(&["archive", "add", "--all"]);
    assert_eq!(entry_count(&home), 2);
}

#[test]
fn a_damaged_entry_can_be_removed_and_a_huge_file_is_refused_at_once() {
    let home = Home::new();
    let session = Session::working(&home, Store::Claude);
    home.json(&["archive", "add", &session.id]);
    let archive = home.roots().data.join("archive");
    fs::write(archive.join(files_below(&archive).into_keys().next().unwrap()), "cut short").unwrap();
    home.json(&["archive", "remove", session.id.get(..8).unwrap()]);
    assert_eq!(entry_count(&home), 0);
    if cfg!(unix) {
        let sparse = home.write(&format!("claude/projects/-home-dev-app/{}/tool-results/big", session.id), "");
        fs::File::options().write(true).open(sparse).unwrap().set_len(65 << 30).unwrap();
        home.fails(&["archive", "add", &session.id], "TOO_LARGE");
    }
}

#[test]
fn no_line_of_a_private_key_survives_a_redaction_after_other_cuts() {
    for store in STORES {
        let home = Home::new();
        let original = Session::start(&home, store);
        original.add_turn("Show the key", "cat id_rsa", &private_key().join("\n"), "Shown.");
        original.work("a", 2);
        for first in [original.cloned(&home, &["--stub-tools"]), original.fitted(&home, 3000)] {
            assert!(!first.cloned(&home, &["--redact"]).all_text().contains("Fa9Ke2"), "{store:?}");
            assert!(first.all_text().contains("Fa9Ke2"), "the first clone's own files stay as they were");
        }
    }
}

#[test]
fn a_text_attachment_is_redacted_in_the_clone_and_in_its_cut_file() {
    use base64::Engine;
    let home = Home::new();
    let key = crate::support::invented_key();
    let data = base64::engine::general_purpose::STANDARD.encode(format!("token {key}\n"));
    let attachments = json!([{"type": "blob", "mimeType": "text/plain", "data": data}]);
    let path = events::Events::default().prompt("Look").with("attachments", attachments).reply("Seen.").store(&home);
    let original = Session { store: Store::Events, id: events::ID.into(), path, cut_folder: None };
    assert!(original.context(&home).concat().contains(&key));
    let clone = original.cloned(&home, &["--redact"]);
    assert!(!clone.log().contains(&data) && !clone.context(&home).concat().contains(&key));
}

#[test]
fn what_only_quotes_our_words_is_not_taken_for_ours() {
    for store in STORES {
        let home = Home::new();
        let clone = Session::working(&home, store).fitted(&home, 1500);
        let context = clone.context(&home);
        let note = context.iter().find(|text| text.starts_with("[Note from")).unwrap();
        let mark = context.iter().find(|text| text.starts_with("[Cut #")).unwrap();
        clone.add_turn("What does the note say?", "true", "", note);
        clone.add_turn("[Cut #3]", "grep Cut log", &context.join("\n"), mark);
        let shown = home.json(&["show", arg(&clone.path), "--items"]);
        assert_eq!(shown["session"]["turnCount"], 7, "{store:?}");
        let quoting_call = items(&shown["items"]).iter().rfind(|item| item["kind"] == "tool").unwrap();
        let next = clone.cloned(&home, &["--drop-item", text(&quoting_call["id"])]);
        let next_context = next.context(&home);
        assert!(next_context.contains(note), "{store:?}: the reply that quotes the note is gone");
        assert_eq!(next_context.last(), Some(mark), "{store:?}");
        assert!((0..4).all(|turn| next.all_text().contains(&format!("a{turn}-L30 "))), "{store:?}");
    }
}

#[test]
fn a_drop_takes_exactly_the_turns_that_it_names_among_those_that_were_cut_whole() {
    for store in STORES {
        let home = Home::new();
        let original = Session::start(&home, store);
        for turn in 2..=20 {
            let prompt = format!("Stock shelf <{turn}> with {}", "flour, then sugar, then butter, ".repeat(8));
            original.add_turn(&prompt, "stock", &format!("stocked <{turn}>"), "Stocked.");
        }
        let clone = original.fitted(&home, 1000);
        assert!(!clone.context(&home).iter().any(|text| text.starts_with("Stock shelf <2>")));
        let dropped = clone.cloned(&home, &["--drop", "1"]).all_text();
        assert!(
            (2..=20).all(|turn| dropped.contains(&format!("shelf <{turn}>"))) && !dropped.contains("Hello"),
            "{store:?}"
        );
        assert!(!clone.cloned(&home, &["--up-to", "1"]).all_text().contains("shelf <"), "{store:?}");
    }
}

#[test]
fn a_dropped_read_leaves_no_copy_in_what_the_client_keeps_for_display() {
    let home = Home::new();
    let file = "DEBUG=0\nSUPPLIER=private-mill\n";
    let edit = json!({"file_path": "shop.conf", "old_string": "DEBUG=0", "new_string": "DEBUG=1"});
    let log = Log::default().prompt("Look").tool("Read", json!({"file_path": "shop.conf"}), file).reply("Seen.");
    let log = log.prompt("Debug").tool("Edit", edit, "Updated.").with(json!({"toolUseResult": {"originalFile": file}}));
    let (_, clone) = home.clone_of(&log.reply("On.").store(&home), &["--drop", "1"]);
    assert!(!fs::read_to_string(clone).unwrap().contains("private-mill"));
}

#[test]
fn an_export_of_some_turns_holds_no_other_prompt() {
    let home = Home::new();
    let path = Log::working(3).store(&home);
    for format in ["markdown", "html", "json"] {
        let exported = home.json(&["export", arg(&path), "--format", format, "--turns", "3"]).to_string();
        assert!(exported.contains("Prompt 3") && !exported.contains("Prompt 1"), "{format}");
    }
}

#[test]
fn force_replaces_an_ordinary_file_but_none_that_the_session_needs() {
    let home = Home::new();
    let original = Session::working(&home, Store::Claude);
    let clone = original.cloned(&home, &["--stub-tools"]);
    home.json(&["archive", "add", &clone.id]);
    let archive = home.roots().data.join("archive");
    let entry = archive.join(files_below(&archive).into_keys().next().unwrap());
    let index = clone.cut_folder.as_ref().unwrap().join("index.json");
    let plan = home.write("claude/plans/bake.md", "Bake");
    let other_session = Session::working(&home, Store::Codex).path;
    let needed_files = [&original.path, &index, &plan, &other_session].map(|needed| (&clone.path, needed));
    for (session, needed) in needed_files.into_iter().chain([(&entry, &clone.path)]) {
        home.fails(&["clone", arg(session), "--out", arg(needed), "--force"], "INVALID_REQUEST");
        home.fails(&["export", arg(session), "--format", "json", "--out", arg(needed), "--force"], "INVALID_REQUEST");
    }
    home.json(&["clone", &clone.id, "--out", arg(&home.write("old.jsonl", "old")), "--force"]);
}

#[cfg(unix)]
#[test]
fn generations_share_their_cut_files_and_outlive_each_other() {
    use std::os::unix::fs::MetadataExt;
    let home = Home::new();
    let first = stubbed(&home, Store::Codex);
    let third = first.cloned(&home, &[]).cloned(&home, &["--redact"]);
    let folder = third.cut_folder.as_ref().unwrap();
    let (name, _) = files_below(folder).into_iter().find(|(_, content)| content.starts_with(b"Tool:")).unwrap();
    assert_eq!(folder.join(name).metadata().unwrap().nlink(), 3);
    first.clean_up();
    assert!(third.cut_text().contains(CUT_LINE));
}

#[test]
fn a_file_gets_its_cuts_in_the_folder_that_was_chosen() {
    let home = Home::new();
    let original = Session::working(&home, Store::Claude);
    let options = ["clone", &original.id, "--stub-tools", "--out", "slim.jsonl", "--force", "--cut-dir", "slim cuts"];
    let clone = Session { path: home.path().join("slim.jsonl"), ..original.named_by(&home.json(&options)) };
    assert!(clone.cut_text().contains(CUT_LINE) && clone.context(&home).concat().contains("slim cuts"));
    assert!(clone.cloned(&home, &[]).cut_text().contains(CUT_LINE));
    assert!(home.fails(&options, "INVALID_REQUEST").contains("not a new or empty folder"));
}

#[test]
fn a_deeply_nested_description_costs_only_its_own_session() {
    let home = Home::new();
    let sound = Session::start(&home, Store::Events);
    let odd = sound.fork();
    fs::write(odd.path.with_file_name("workspace.yaml"), format!("a:\n{}x\n", "- ".repeat(200_000))).unwrap();
    odd.add_turn("More", "ls", &bulk("x", 1), "Done.");
    let listed = home.json(&["sessions"]);
    assert!(items(&listed["sessions"]).iter().any(|session| session["sessionId"] == sound.id.as_str()));
    assert!(warnings(&listed).contains("workspace.yaml"), "{listed}");
}
