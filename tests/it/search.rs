//! Search, and the cache behind it and the listing.

use serde_json::{Value, json};

use crate::support::claude::{self, Log};
use crate::support::copilot::{self, agent_request, chat};
use crate::support::{Home, column, files_below, items, text};

fn turns(home: &Home, args: &[&str]) -> Value {
    column(&home.json(&[&["search"], args].concat())["hits"], "turn")
}

#[test]
fn decoded_text_is_found_in_any_case_and_script_with_and_without_the_cache() {
    let home = Home::new();
    let reply = "First line\nneedle in ΣΟΦΙΑ, \"Привет\" and 緑茶 (a+b)";
    Log::working(1).prompt("Ask").tool("Bash", json!({}), "hidden-output").reply(reply).store(&home);
    copilot::store(&home, &chat([agent_request("Ask", "hidden-output", reply)]));
    for _ in 0..2 {
        for query in ["NEEDLE", "σοφια", "\"привет\"", "緑茶", "(a+b)"] {
            assert_eq!(turns(&home, &[query, "--source", "claude"]), json!([2]), "{query}");
            assert_eq!(turns(&home, &[query, "--source", "copilot"]), json!([1]), "{query}");
        }
        for absent in ["nneedle", "hidden-output", "parentUuid"] {
            assert_eq!(turns(&home, &[absent]), json!([]), "{absent}");
        }
        assert_eq!(items(&turns(&home, &["hidden-output", "--tools"])).len(), 2);
    }
    assert!(text(&home.json(&["search", "needle"])["hits"][0]["snippet"]).contains("line needle in"));
}

#[test]
fn titles_are_searched() {
    let home = Home::new();
    let title = json!({"type": "custom-title", "customTitle": "Orchard plans", "sessionId": claude::ID});
    Log::working(1).record(title).store(&home);
    assert_eq!(column(&home.json(&["search", "orchard"])["hits"], "sessionId"), json!([claude::ID]));
}

#[test]
fn the_cache_follows_a_file_that_changes_or_goes() {
    let home = Home::new();
    for count in [1, 3, 2] {
        let path = Log::working(count).store(&home);
        assert_eq!(column(&home.json(&["sessions"])["sessions"], "turnCount"), json!([count]));
        assert_eq!(items(&turns(&home, &["reply"])).len(), count);
        if count == 2 {
            std::fs::remove_file(path).unwrap();
        }
    }
    assert_eq!((home.json(&["sessions"])["sessions"].take(), turns(&home, &["reply"])), (json!([]), json!([])));
}

#[test]
fn a_damaged_or_shared_cache_never_changes_an_answer() {
    let home = Home::recorded();
    let answers = || [home.json(&["sessions"]), home.json(&["search", "the"])];
    let expected = answers();
    let damages: [fn(&mut Vec<u8>); 3] = [
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| bytes.clear(),
        |bytes| bytes.iter_mut().skip(40).filter(|byte| **byte == b'e').for_each(|byte| *byte = b'a'),
    ];
    for damage in damages {
        let cached = files_below(&home.roots().cache);
        assert!(!cached.is_empty());
        for (path, mut bytes) in cached {
            damage(&mut bytes);
            std::fs::write(home.roots().cache.join(path), bytes).unwrap();
        }
        std::thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(|| assert_eq!(answers(), expected))));
    }
}

#[test]
fn all_words_match_in_any_order_within_one_turn() {
    let home = Home::new();
    let log = Log::default().prompt("A ripe quince").reply("And a medlar").prompt("Medlar").reply("Only that");
    log.store(&home);
    assert_eq!(turns(&home, &["medlar quince"]), json!([]));
    assert_eq!(turns(&home, &["medlar quince", "--all-words"]), json!([1]));
    assert_eq!(turns(&home, &["medlar \"ripe quince\"", "--all-words"]), json!([1]));
    assert_eq!(turns(&home, &["medlar \"quince ripe\"", "--all-words"]), json!([]));
}

#[test]
fn accents_apostrophes_and_line_breaks_match_in_either_form() {
    let home = Home::new();
    Log::default().prompt("Cafe\u{301} isn’t\nopen").reply("No").prompt("Café isn't open").reply("No").store(&home);
    for query in ["café isn't open", "CAFE\u{301} isn’t open"] {
        assert_eq!(turns(&home, &[query]), json!([1, 2]), "{query}");
    }
}

#[test]
fn tools_covers_shell_commands_injected_text_and_summaries() {
    let home = Home::new();
    let log = Log::working(1).compact("A walnut").prompt("<bash-input>ls hazel</bash-input>");
    log.prompt("Go").prompt("An almond").with(json!({"isMeta": true})).reply("Ok").store(&home);
    for query in ["walnut", "hazel", "almond"] {
        assert_eq!(items(&turns(&home, &[query, "--tools"])).len(), 1, "{query}");
    }
    assert_eq!(turns(&home, &["walnut"]), json!([]));
}

#[test]
fn no_cache_keeps_the_text_of_a_deleted_session() {
    for next in [&["sessions"][..], &["search", "x", "--source", "claude"]] {
        let home = Home::new();
        Log::working(1).store(&home);
        let path = home.write("claude/projects/-b/b.jsonl", Log::default().prompt("Quince").reply("Ok").text());
        let holders = || {
            let cached = files_below(&home.roots().cache);
            cached.values().filter(|bytes| String::from_utf8_lossy(bytes).contains("Quince")).count()
        };
        // A file that was only just written is not cached.
        crate::support::wait_until(|| items(&turns(&home, &["quince"])).len() == 1 && holders() == 2);
        std::fs::remove_file(path).unwrap();
        home.json(next);
        assert_eq!(holders(), 0, "{next:?}");
    }
}
