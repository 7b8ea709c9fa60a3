//! The archive: what goes in comes back byte for byte, and nothing fuller is ever lost.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant, SystemTime};

use serde_json::{Value, json};

use crate::support::claude::{self, ID, Log};
use crate::support::{Home, arg, codex, column, files_below, fixture, invented_key, items, number, text};

const CLIENTS: [&str; 4] = ["claude", "copilot", "codex", "vscode"];
const DAY: Duration = Duration::from_secs(86_400);

fn everything() -> Home {
    codex::recorded(Home::recorded())
}

fn clients_files(home: &Home) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = files_below(home.path());
    files.retain(|path, _| CLIENTS.iter().any(|client| path.starts_with(client)));
    files
}

fn clean_up(home: &Home) {
    for folder in CLIENTS.map(|client| home.path().join(client)).iter().filter(|folder| folder.exists()) {
        fs::remove_dir_all(folder).unwrap();
    }
}

fn entries(home: &Home) -> Vec<PathBuf> {
    let folder = home.roots().data.join("archive");
    files_below(&folder)
        .into_keys()
        .filter(|name| arg(name).ends_with(".tar.zst"))
        .map(|name| folder.join(name))
        .collect()
}

/// An entry's files, read without the product.
fn members(entry: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let folder = Home::new();
    let tar = zstd::decode_all(fs::File::open(entry).unwrap()).unwrap();
    tar::Archive::new(tar.as_slice()).unpack(folder.path()).unwrap();
    files_below(folder.path())
}

fn archived_log(home: &Home) -> Vec<u8> {
    members(&entries(home)[0]).into_iter().find(|(name, _)| name.ends_with(format!("{ID}.jsonl"))).unwrap().1
}

fn age(path: &Path, days: u32) {
    fs::File::options().write(true).open(path).unwrap().set_modified(SystemTime::now() - DAY * days).unwrap();
}

fn without(listed: &Value, keys: &[&str]) -> Vec<Value> {
    let mut all = items(listed).to_vec();
    for item in &mut all {
        item.as_object_mut().unwrap().retain(|key, _| !keys.contains(&key.as_str()));
    }
    all
}

#[test]
fn sessions_of_every_store_outlive_their_clients_and_come_back_byte_for_byte() {
    let home = everything();
    let before = clients_files(&home);
    let live = home.json(&["sessions"])["sessions"].take();
    let exported = |id: &Value| home.json(&["export", text(id), "--format", "md"])["content"].take();
    let ids = column(&live, "sessionId");
    let documents: Vec<Value> = items(&ids).iter().map(exported).collect();
    let searches = || {
        [&["scone"][..], &["flour", "--tools"]].map(|words| home.json(&[&["search"], words].concat())["hits"].take())
    };
    let hits = searches();
    assert_eq!(home.json(&["archive", "add", "--all"])["failed"], 0);
    assert_eq!(clients_files(&home), before);
    assert_eq!([&home.json(&["sessions"])["sessions"], &home.json(&["archive", "list"])["sessions"]], [&live, &live]);

    clean_up(&home);
    let kept = home.json(&["sessions"])["sessions"].take();
    assert!(items(&kept).iter().all(|session| session["archived"] == true));
    assert_eq!(without(&kept, &["archived", "path"]), without(&live, &["archived", "path"]));
    assert_eq!(items(&ids).iter().map(exported).collect::<Vec<_>>(), documents);
    assert_eq!(searches(), hits);
    assert_eq!(fs::read_dir(home.roots().cache.join("unpacked")).unwrap().count(), 0);

    // A fork brings its parent's file back with it.
    let restore = |id: &Value| home.run(&["archive", "restore", text(id)]).0;
    assert!(items(&ids).iter().map(restore).filter(|&status| status != 0).count() <= 1);
    let after = clients_files(&home);
    assert!(after.iter().all(|(name, content)| before.get(name) == Some(content)));
    for (name, content) in before.iter().filter(|(name, _)| !after.contains_key(*name)) {
        let is_shared = ["state.vscdb", "session_index.jsonl", "expected.json"].iter().any(|own| name.ends_with(own));
        // The recorded sessions of version 2.0 include subagents that a session without a log warmed up.
        let is_ownerless = arg(name).contains("agent-")
            && !items(&ids).iter().any(|id| String::from_utf8_lossy(content).contains(text(id)));
        assert!(is_shared || is_ownerless || content.is_empty(), "{name:?} did not come back");
    }
    assert_eq!(column(&home.json(&["sessions"])["sessions"], "archived"), json!(vec![false; items(&ids).len()]));
}

#[test]
fn an_archived_session_of_each_store_is_cloned_into_its_storage() {
    let home = everything();
    home.json(&["archive", "add", "--all"]);
    let mut sessions = items(&home.json(&["sessions"])["sessions"]).to_vec();
    sessions.retain(|session| session["turnCount"] != 0);
    sessions.sort_by_key(|session| text(&session["format"]).to_owned());
    sessions.dedup_by_key(|session| session["format"].clone());
    assert_eq!(sessions.len(), 4);
    for session in sessions {
        let prompts = |path: &Path| column(&home.show(path)["turns"], "prompt");
        let path = Path::new(text(&session["path"]));
        let expected = prompts(path);
        fs::remove_file(path).unwrap();
        assert_eq!(home.json(&["show", text(&session["sessionId"])])["session"]["archived"], true);
        let clone = home.clone_of(text(&session["sessionId"]).as_ref(), &["--restore-compacted", "--redact"]).1;
        assert_eq!((prompts(&clone), &home.show(&clone)["session"]["archived"]), (expected, &json!(false)));
        assert!(!clone.starts_with(home.roots().data));
    }
}

#[test]
fn an_archived_clone_hands_on_its_cut_files() {
    let home = Home::new();
    let log = Log::working(6).prompt(&invented_key()).reply("Noted").store(&home);
    let (first, clone) = home.clone_of(&log, &["--stub-tools"]);
    let cut = fs::read(text(&first["cuts"][0]["path"])).unwrap();
    home.json(&["archive", "add", arg(&clone)]);
    fs::remove_dir_all(clone.parent().unwrap()).unwrap();
    let (second, clone) = home.clone_of(text(&first["session"]["sessionId"]).as_ref(), &["--redact"]);
    assert!(files_below(text(&second["cutFolder"]).as_ref()).into_values().any(|content| content == cut));
    assert!(!fs::read_to_string(clone).unwrap().contains(&invented_key()));
}

#[test]
fn adding_again_writes_only_what_has_changed() {
    let home = everything();
    let count = items(&home.json(&["archive", "add", "--all"])["added"]).len();
    let before = files_below(&home.roots().data.join("archive"));
    let again = home.json(&["archive", "add", "--all"]);
    assert_eq!([&again["added"], &again["unchanged"]], [&json!([]), &json!(count)]);
    assert_eq!(files_below(&home.roots().data.join("archive")), before);

    let id = "7f7eb0dc-c98e-4e7e-b196-3957660d985b";
    home.write(&format!("claude/file-history/{id}/a@v1"), "before the edit");
    assert_eq!(home.json(&["archive", "add", "--all"])["added"], json!([id]));
}

#[test]
fn a_damaged_log_never_replaces_a_fuller_copy() {
    let home = Home::new();
    let full = Log::working(4).text();
    let path = claude::store(&home, &full);
    home.json(&["archive", "add", ID]);
    let zeroed = full.replacen("Reply 2", "\0\0\0\0\0\0\0", 1);
    for damaged in [full[..full.len() / 2].to_owned(), "\0".repeat(full.len() + 1), zeroed] {
        fs::write(&path, damaged).unwrap();
        assert!(home.fails(&["archive", "add", ID], "INVALID_REQUEST").contains("the fuller copy stays"));
        assert_eq!(archived_log(&home), full.as_bytes());
    }
    fs::write(&path, "").unwrap();
    assert_eq!(home.json(&["show", ID])["session"]["archived"], true);
    for sound in [Log::working(5).text(), Log::working(6).text()] {
        fs::write(&path, &sound).unwrap();
        home.json(&["archive", "add", ID]);
        assert_eq!(archived_log(&home), sound.as_bytes());
    }
}

#[test]
fn side_files_that_were_lost_or_cut_short_stay_in_the_archive() {
    let home = Home::new();
    let folder = Log::working(1).store(&home).with_extension("");
    let side = |name: &str| home.write(arg(&folder.join(name)), "the whole output");
    let lost = side("tool-results/a.txt");
    let cut = side("tool-results/b.txt");
    let rewritten = side("custom-title.json");
    home.json(&["archive", "add", ID]);
    fs::remove_file(&lost).unwrap();
    fs::write(&cut, "the wh").unwrap();
    fs::write(&rewritten, "{}").unwrap();
    Log::working(2).store(&home);
    assert!(home.json(&["archive", "add", ID])["warnings"].to_string().contains("b.txt is damaged"));
    clean_up(&home);
    home.json(&["archive", "restore", ID]);
    assert_eq!(
        [lost, cut, rewritten].map(|path| fs::read_to_string(path).unwrap()),
        ["the whole output", "the whole output", "{}"]
    );
    assert_eq!(home.json(&["show", ID])["session"]["turnCount"], 2);
}

#[test]
fn restoring_overwrites_nothing() {
    let home = Home::new();
    let path = Log::working(1).store(&home);
    let side = home.write(arg(&path.with_extension("").join("note.txt")), "old");
    home.json(&["archive", "add", arg(&path)]);
    Log::working(2).store(&home);
    fs::write(&side, "new").unwrap();
    let before = clients_files(&home);
    assert!(home.fails(&["archive", "restore", ID], "INVALID_REQUEST").contains("nothing is overwritten"));
    assert_eq!(clients_files(&home), before);
    fs::remove_file(&path).unwrap();
    assert!(home.json(&["archive", "restore", "c1a0"])["warnings"].to_string().contains("note.txt differs"));
    assert_eq!([path, side].map(|path| fs::read_to_string(path).unwrap()), [Log::working(1).text(), "new".into()]);
}

#[test]
fn removing_takes_only_the_copy() {
    let home = Home::new();
    let path = Log::working(1).store(&home);
    home.fails(&["archive", "remove", ID], "NOT_FOUND");
    home.fails(&["archive", "add"], "INVALID_REQUEST");
    home.fails(&["archive", "add", arg(&home.write("stray.jsonl", Log::working(1).text()))], "INVALID_REQUEST");
    home.json(&["archive", "add", ID]);
    let outside = home.write("copy.tar.zst", fs::read(&entries(&home)[0]).unwrap());
    home.fails(&["archive", "remove", arg(&outside)], "INVALID_REQUEST");
    home.json(&["archive", "remove", ID]);
    assert!(entries(&home).is_empty() && path.is_file() && outside.is_file());
    assert_eq!(home.json(&["archive", "list"])["sessions"], json!([]));
}

#[test]
fn a_damaged_entry_is_reported_and_set_aside_when_its_session_is_added() {
    let home = Home::new();
    Log::working(30).store(&home);
    home.json(&["archive", "add", ID]);
    let entry = entries(&home).remove(0);
    let mut bytes = fs::read(&entry).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(&entry, bytes).unwrap();
    assert!(home.json(&["archive", "list"])["warnings"].to_string().contains("damaged"));
    assert!(home.fails(&["archive", "restore", ID], "NOT_FOUND").contains("damaged"));
    assert!(home.json(&["archive", "add", ID])["warnings"].to_string().contains("set aside"));
    assert_eq!(archived_log(&home), Log::working(30).text().as_bytes());
}

#[test]
fn an_entry_of_a_later_version_or_with_a_path_that_leads_out_is_refused() {
    let home = Home::new();
    let path = Log::working(1).store(&home);
    home.json(&["archive", "add", ID]);
    let entry = entries(&home).remove(0);
    let tar = zstd::decode_all(fs::File::open(&entry).unwrap()).unwrap();
    let store = |from: &str, to: &str| {
        let mut changed = tar.clone();
        let at = memchr::memmem::find(&tar, from.as_bytes()).unwrap();
        changed[at..at + to.len()].copy_from_slice(to.as_bytes());
        fs::write(&entry, zstd::encode_all(changed.as_slice(), 1).unwrap()).unwrap();
    };
    store("\"version\": 1", "\"version\": 9");
    assert!(home.fails(&["archive", "add", ID], "INVALID_REQUEST").contains("a later Threadtrim"));
    fs::remove_file(path).unwrap();
    store("\"log\": \"projects", "\"log\": \"../../xx");
    assert!(home.fails(&["archive", "restore", arg(&entry)], "UNREADABLE").contains("outside"));
}

#[cfg(unix)]
#[test]
fn the_archive_is_private() {
    use std::os::unix::fs::PermissionsExt;
    let home = Home::new();
    Log::working(1).store(&home);
    home.json(&["archive", "add", "--all"]);
    let modes: Vec<u32> = entries(&home)[0]
        .ancestors()
        .take(3)
        .map(|path| path.metadata().unwrap().permissions().mode() & 0o777)
        .collect();
    assert_eq!(modes, [0o600, 0o700, 0o700]);
}

#[test]
fn the_warning_follows_the_clients_setting_until_the_session_is_safe() {
    let home = Home::new();
    let path = Log::working(1).store(&home);
    let warns = |period: &str| {
        let warnings =
            [&["sessions"][..], &["show", ID], &["check", ID]].map(|args| home.json(args)["warnings"].to_string());
        let found = warnings.map(|warnings| warnings.contains(&format!("deletes a session after {period}")));
        assert!(found == [true; 3] || found == [false; 3], "{found:?}");
        found[0]
    };
    age(&path, 22);
    assert!(!warns(""));
    age(&path, 24);
    assert!(warns("30"));
    home.write("claude/settings.json", "\u{FEFF}{\"cleanupPeriodDays\": 90}");
    assert!(!warns(""));
    age(&path, 85);
    assert!(warns("90"));
    home.json(&["archive", "add", ID]);
    assert!(!warns(""));

    fs::remove_file(&path).unwrap();
    home.json(&["archive", "restore", ID]);
    home.json(&["archive", "remove", ID]);
    assert!(path.metadata().unwrap().modified().unwrap() > SystemTime::now() - DAY && !warns(""));
}

#[test]
fn archiving_one_projects_copy_of_a_session_leaves_the_warning_of_the_other() {
    let home = Home::new();
    let copies = [
        Log::working(1).store(&home),
        home.write(&format!("claude/projects/-other/{ID}.jsonl"), Log::working(2).text()),
    ];
    for copy in &copies {
        age(copy, 28);
    }
    home.json(&["archive", "add", arg(&copies[0])]);
    let warns = |copy: PathBuf| home.show(&copy)["warnings"].to_string().contains("deletes a session");
    assert_eq!(copies.map(warns), [false, true]);
}

#[test]
fn the_setting_keeps_every_session_whenever_a_command_runs() {
    let home = Home::new();
    Log::working(1).store(&home);
    home.json(&["projects"]);
    assert!(entries(&home).is_empty());
    home.write("threadtrim/settings.json", r#"{"archiveAll": true}"#);
    home.json(&["projects"]);
    assert_eq!(archived_log(&home), Log::working(1).text().as_bytes());
    // A clone that was kept meanwhile does not come back from the archive.
    home.json(&["discard", arg(&home.clone_of(ID.as_ref(), &[]).1)]);
    assert_eq!(column(&home.json(&["sessions"])["sessions"], "sessionId"), json!([ID]));
}

#[test]
fn archive_v1_is_listed_read_and_restored() {
    let home = Home::new();
    let sample = fixture("stored/archive-v1.tar.zst");
    home.write("threadtrim/archive/claude/sample.tar.zst", fs::read(&sample).unwrap());
    let listed = home.json(&["archive", "list"])["sessions"][0].take();
    assert!(
        listed["archived"] == true && listed["projectPath"] == "/home/dev/shop" && number(&listed["turnCount"]) > 0
    );
    home.json(&["archive", "restore", text(&listed["sessionId"])]);
    let restored = files_below(&home.roots().claude);
    assert_eq!(restored.len(), 3);
    assert!(restored.iter().all(|(name, content)| fs::read(fixture("claude").join(name)).unwrap() == *content));
}

/// Starts a command and kills it after a share of `whole`. Returns whether it was still running.
fn kill(home: &Home, args: &[&str], whole: Duration, share: f64) -> bool {
    let mut child = home.command(args).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    std::thread::sleep(whole.mul_f64(share));
    child.kill().unwrap();
    !child.wait().unwrap().success()
}

#[test]
fn two_hundred_kills_lose_nothing() {
    const KILLS: usize = 200;
    let home = Home::new();
    let folder = Log::working(20).store(&home).with_extension("");
    let mut random = fastrand::Rng::with_seed(2026);
    for number in 0..6 {
        let output: String = std::iter::repeat_with(|| random.alphanumeric()).take(40_000).collect();
        home.write(arg(&folder.join(format!("tool-results/{number}.txt"))), output);
    }
    let add = ["archive", "add", ID];
    let restore = ["archive", "restore", ID];
    // Only to spread the kills over the work.
    let timed = |args: &[&str]| {
        let start = Instant::now();
        home.json(args);
        start.elapsed()
    };
    let mut durations = [timed(&add); 2];
    // A kill leaves a hidden file behind, which no client takes for its own.
    let settled = || {
        let mut files = clients_files(&home);
        files.retain(|name, _| !arg(name).contains(".threadtrim-"));
        files
    };
    let mut kills = 0;
    let mut turns = 20;
    while kills < KILLS {
        let earlier = archived_log(&home);
        turns += 1;
        let grown = Log::working(turns).text();
        claude::store(&home, &grown);
        let whole = settled();
        kills += usize::from(kill(&home, &add, durations[0], random.f64()));
        assert!([earlier.as_slice(), grown.as_bytes()].contains(&archived_log(&home).as_slice()));
        assert!(settled() == whole);
        durations[0] = timed(&add);

        clean_up(&home);
        kills += usize::from(kill(&home, &restore, durations[1], random.f64()));
        assert!(settled().iter().all(|(name, content)| whole.get(name) == Some(content)));
        if !folder.with_extension("jsonl").exists() {
            durations[1] = timed(&restore);
        }
        assert!(settled() == whole);
    }
}

#[test]
fn a_session_that_moves_keeps_its_entry_and_a_copy_gets_its_own() {
    let home = Home::new();
    let first = Log::working(1).store(&home);
    home.json(&["archive", "add", "--all"]);
    fs::remove_file(&first).unwrap();
    home.write(&format!("claude/projects/-moved/{ID}.jsonl"), Log::working(2).text());
    home.json(&["archive", "add", "--all"]);
    assert_eq!((entries(&home).len(), archived_log(&home)), (1, Log::working(2).text().into_bytes()));
    Log::working(1).store(&home);
    assert_eq!(home.json(&["archive", "add", "--all"])["unchanged"], 1);
    assert_eq!(entries(&home).len(), 2);
}
