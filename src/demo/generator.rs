//! Seeded ids, file contents and command output.

use fastrand::Rng;

use super::script::{ScriptTool, ScriptTurn, ShellResult};

const CODE: &str = include_str!("../../assets/demo/code.txt");
const NOUNS: [&str; 14] = [
    "order", "invoice", "customer", "basket", "payment", "voucher", "shipment", "account", "attempt", "product",
    "session", "refund", "event", "upload",
];
const BEHAVIOURS: [&str; 8] = [
    "rejects a $noun with no $other",
    "keeps the $noun when the $other is missing",
    "stores one $noun for each $other",
    "retries after a timeout of $n0 ms",
    "lists at most $n $nouns",
    "leaves an expired $noun alone",
    "emits $noun.updated once",
    "rolls back when the $other fails",
];

/// Makes up everything that a script leaves out.
pub struct Generator {
    rng: Rng,
    size_percent: usize,
    /// How many tests the latest run passed, if it passed.
    passed: Option<usize>,
}

impl Generator {
    pub fn new(seed: &str, size_percent: usize) -> Self {
        Self { rng: seeded(seed), size_percent, passed: None }
    }

    pub fn uuid(&mut self) -> String {
        uuid::Builder::from_random_bytes(self.rng.u128(..).to_le_bytes()).into_uuid().to_string()
    }

    /// An id such as `toolu_01f3…`.
    pub fn id(&mut self, prefix: &str) -> String {
        format!("{prefix}{:016x}", self.rng.u64(..))
    }

    /// A file's content, which is the same each time that it is read.
    pub fn file(&self, path: &str) -> String {
        let mut rng = seeded(path);
        let parts = (rng.usize(9..40) * self.size_percent / 100).max(3);
        let (parts, templates): (usize, Vec<&str>) = match path.rsplit('.').next() {
            Some("json") => {
                (parts * 7, vec!["  \"node_modules/$noun-$other\": { \"version\": \"$n.2.0\", \"license\": \"MIT\" },"])
            }
            Some("sql") => (
                parts,
                vec![
                    "ALTER TABLE $nouns ADD COLUMN $other_id uuid REFERENCES $others (id);",
                    "CREATE INDEX CONCURRENTLY $nouns_by_$other ON $nouns ($other_id, created_at);",
                ],
            ),
            Some("css") => (parts, vec![".$noun-$other {\n  display: grid;\n  gap: $npx;\n}"]),
            Some("md") => (
                parts,
                vec![
                    "## When a $noun is stuck\n\nLook up its $other first. More than $n in an hour is not normal.",
                    "- Check that the $noun dashboard shows the latest $other.",
                ],
            ),
            _ => (parts, CODE.split("\n\n").collect()),
        };
        let mut filled = Vec::new();
        for _ in 0..parts {
            let template = rng.choice(&templates).expect("every kind of file has a template");
            filled.push(fill(template.trim_end(), &mut rng));
        }
        filled.join("\n\n")
    }

    /// What a tool answers, or `None` when it never did.
    pub fn output(&mut self, tool: &ScriptTool) -> Option<String> {
        Some(match *tool {
            ScriptTool::Read(path) => {
                self.file(path).lines().zip(1..).map(|(line, number)| format!("{number}\t{line}\n")).collect()
            }
            ScriptTool::Grep(word) => {
                self.lines(6..20, &[&format!("src/$nouns/$other.ts:$n:  // see {word} for the $noun")])
            }
            ScriptTool::Write(path) => format!("File created successfully at: {path}"),
            ScriptTool::Edit { path, .. } => format!("The file {path} has been updated."),
            ScriptTool::Agent { answer, .. } => answer.to_owned(),
            ScriptTool::Shell { outcome: ShellResult::Unanswered, .. } => return None,
            ScriptTool::Shell { command, outcome: ShellResult::Log } => {
                let steps = ["[info] $nouns/$other: done in $n0 ms", "[info] checked $n0 $nouns against their $others"];
                format!("> {command}\n\n{}\nFinished with exit code 0", self.lines(50..190, &steps))
            }
            ScriptTool::Shell { command, outcome } => self.test_run(command, outcome),
        })
    }

    /// The turn's reply, with a closing line on the tests that it ran. Call it after the turn's tools.
    pub fn reply(&mut self, turn: &ScriptTurn) -> String {
        let Some(passed) = self.passed.take() else { return turn.reply.clone() };
        let seconds = self.rng.u32(2..19);
        let closing = match self.rng.u8(..5) {
            0 => format!("All {passed} tests in that run pass, in {seconds} seconds."),
            1 => format!("I ran the {passed} tests that cover this, and none fails."),
            2 => format!("The run is green: {passed} passed and none skipped."),
            3 => format!("Tests: {passed} of {passed} pass. Nothing is committed yet."),
            _ => format!("That leaves {passed} passing tests and no failures."),
        };
        format!("{}\n\n{closing}", turn.reply)
    }

    fn test_run(&mut self, command: &str, outcome: ShellResult) -> String {
        let templates = BEHAVIOURS.map(|behaviour| format!(" \x1b[32m✓\x1b[0m $noun > {behaviour} ($n ms)"));
        let list = self.lines(14..60, &templates.each_ref().map(String::as_str));
        let passed = list.lines().count();
        if let ShellResult::TestsFail(error) = outcome {
            let place = fill("test/$nouns/$other.test.ts:$n:11", &mut self.rng);
            return format!("> {command}\n\n{list}\n FAIL {place}\n{error}\n\nTests: 1 failed, {passed} passed");
        }
        self.passed = Some(passed);
        format!("> {command}\n\n{list}\nTests: {passed} passed")
    }

    fn lines(&mut self, count: std::ops::Range<usize>, templates: &[&str]) -> String {
        let count = (self.rng.usize(count) * self.size_percent / 100).max(3);
        let mut lines = String::new();
        for _ in 0..count {
            let template = self.rng.choice(templates).expect("every caller gives a template");
            lines += &fill(template, &mut self.rng);
            lines.push('\n');
        }
        lines
    }
}

fn seeded(text: &str) -> Rng {
    Rng::with_seed(crc32fast::hash(text.as_bytes()).into())
}

/// Replaces `$noun`, `$other`, their capitalised forms, and the number `$n`.
fn fill(template: &str, rng: &mut Rng) -> String {
    let first = rng.usize(..NOUNS.len());
    let second = (first + rng.usize(1..NOUNS.len())) % NOUNS.len();
    let capitalised = |word: &str| -> String {
        word.chars().take(1).map(|c| c.to_ascii_uppercase()).chain(word.chars().skip(1)).collect()
    };
    template
        .replace("$noun", NOUNS[first])
        .replace("$Noun", &capitalised(NOUNS[first]))
        .replace("$other", NOUNS[second])
        .replace("$Other", &capitalised(NOUNS[second]))
        .replace("$n", &rng.u32(2..90).to_string())
}
