//! Tells from its wording whether a sentence states a rule, a failure, a result or only the next step.

use std::sync::LazyLock;

use regex::Regex;

use super::sentences::without_closing_marks;

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is a constant, and the tests compile it")
}

// Word boundaries are ASCII ones, because Unicode ones push the regex engine off its fast path.
static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?x)
        (?-u: \b(?:FAIL|FAILED|FAILURE|ERROR|FATAL|Traceback|panicked|E(?:NOENT|ACCES|PERM|CONNREFUSED|ADDRINUSE))\b
            | \b[A-Z][A-Za-z]*(?:Error|Exception)(?::\s|:$|\s\[) | \bAssertionError\b | \bException\ in\ thread\b
            | \b(?i:error|fatal|panic)(?:\[\w+\]|\ [A-Z]+\d+)?:(?:\s|$)
            | ^\s*not\ ok\b | \bnpm\ (?:ERR!|error\b) | ^E\ {3}
            | \b[1-9]\d*\ (?:(?:tests?|specs?|checks?)\ )?(?:failed|failing|failures?|errors?)\b
            | \b(?i:failures|errors|failed)[:=]\ ?[1-9]
            | \b(?i:(?:build|tests?|command|compilation|assertion|request)\ failed|failed\ (?:to|with))\b
            | \b(?i:segmentation\ fault|command\ not\ found|permission\ denied|no\ such\ file\ or\ directory)\b
            | \b(?i:exit(?:ed\ with)?\ (?:code|status)):?\ [1-9] )
        | [✗✘✕✖❌]",
    )
});

static NO_FAILURE: LazyLock<Regex> =
    LazyLock::new(|| compile(r"(?i-u)\b(?:0|no) (?:tests? )?(?:fail|error)\w*|\b(?:fail|error)\w*[:=] ?0\b"));

static TROUBLE: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?xi) (?-u:\b(?:errors?|fail(?:s|ed|ing|ure)?|bugs?|crash\w*|broken?|exceptions?|cannot|root\ cause|fehler|erreur)\b)
        | ошибк | 错误 | 失败 | 报错 | エラー | 失敗 | 오류 | 실패",
    )
});

static CONSTRAINT: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?xi) (?-u:\b)(?: must | never | always | do\ not | don['’]t | should(?:\ not|n['’]t) | only | avoid | without
            | make\ sure | ensure | required? | important | instead\ of | at\ (?:most|least) | keep
            | nunca | siempre | sempre | debes? | jamais | toujours | doit | niemals | nie | immer | muss | darf )(?-u:\b)
        | никогда | всегда | нельзя | обязательно | долж[ен] | 必须 | 必須 | 不要 | 不能 | 不得 | 禁止 | 务必
        | 必ず | 絶対 | ないで | 반드시 | 절대 | 금지",
    )
});

static CONCLUSION: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?xi-u) \b(?: because | caused\ by | the\ (?:problem|issue|fix|reason|cause)\ (?:is|was) | turns\ out
            | recommend\w* | decided | confirmed | fixed | committed | pushed | merged | pass(?:es|ed|ing)
            | remain(?:s|ing)? | still | not\ yet )\b",
    )
});

static NARRATION: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?xi) ^(?: (?:now|next|first|then|ok(?:ay)?|good|great|perfect|also)[,!]?\ (?:[—-]\ )? )*
              (?: let\ me | let['’]s | i['’]ll | i\ will | i\ need\ to | i['’]m\ going\ to )(?-u:\b)
            | ^now\ (?: the | for | add | update | run | check | verify | fix | create | write | i\ (?:have|see|understand) )(?-u:\b)
            | (?-u:\b)let\ me\ (?: check | look | read | see | verify )(?-u:\b)",
    )
});

static BACK_REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    compile(r"(?i-u)^(?:it|its|this|that|these|those|they|both|but|so|and|or|otherwise|however|instead|then)\b")
});

/// Whether a line of tool output or prose reports a failure. "0 failed" and "no errors" do not.
pub fn is_error_line(line: &str) -> bool {
    FAILURE.is_match(line) && FAILURE.is_match(&NO_FAILURE.replace_all(line, ""))
}

/// Whether a sentence reports a failure, or talks about one.
pub fn mentions_failure(sentence: &str) -> bool {
    TROUBLE.is_match(sentence) || is_error_line(sentence)
}

/// Whether a sentence lays down a rule.
pub fn is_constraint(sentence: &str) -> bool {
    CONSTRAINT.is_match(sentence)
}

/// Whether a sentence gives a result, a reason or what is left to do.
pub fn is_conclusion(sentence: &str) -> bool {
    CONCLUSION.is_match(sentence)
}

/// Whether a sentence only announces what its writer does next.
pub fn is_narration(sentence: &str) -> bool {
    NARRATION.is_match(sentence)
}

/// Whether a sentence opens with a word that points at the one before.
pub fn refers_back(sentence: &str) -> bool {
    BACK_REFERENCE.is_match(sentence)
}

/// Whether a sentence leads up to what follows it.
pub fn is_introduction(sentence: &str) -> bool {
    without_closing_marks(sentence).ends_with([':', '：'])
}

pub fn is_question(sentence: &str) -> bool {
    without_closing_marks(sentence).ends_with(['?', '？', '؟'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failures_are_recognised() {
        for line in [
            "test cart::total ... FAILED",
            "--- FAIL: TestCart (0.00s)",
            "error[E0308]: mismatched types",
            "a.ts(3,1): error TS2304: Cannot find name",
            "thread 'main' panicked at src/main.rs:2:5:",
            "Traceback (most recent call last):",
            "AssertionError",
            "TypeError: x is not a function",
            "  ✗ adds tax",
            "not ok 3 - adds tax",
            "npm ERR! code 1",
            "Tests: 2 failed, 0 errors, 10 passed",
            "Exit code 127",
        ] {
            assert!(is_error_line(line), "{line}");
        }
    }

    #[test]
    fn successes_and_code_are_not_failures() {
        for line in [
            "test result: ok. 10 passed; 0 failed",
            "Found 0 errors.",
            "10 PASSED, 0 FAILED",
            "Tests run: 4, Failures: 0, Errors: 0",
            "No tests failed",
            "Exit code 0",
            "use std::error::Error;",
            "fn read() -> Result<(), ParseError> {",
        ] {
            assert!(!is_error_line(line), "{line}");
        }
    }

    #[test]
    fn rules_and_trouble_are_recognised_in_several_languages() {
        assert!(["Don’t push.", "不要修改它", "Никогда не удаляй"].into_iter().all(is_constraint));
        assert!(["It crashes.", "エラーが出た"].into_iter().all(mentions_failure));
        assert!(!is_constraint("Pass the mustard.") && !mentions_failure("Open the debugger."));
    }

    #[test]
    fn the_parts_of_a_reply_are_told_apart() {
        assert!(["Now let me run it.", "I’ll add a test.", "Now the docs."].into_iter().all(is_narration));
        assert!(!is_narration("Now it compiles.") && is_conclusion("It fails because the key is unset."));
        assert!(refers_back("That broke it.") && !refers_back("Items are sorted."));
        assert!(is_introduction("**Two ways:**") && is_question("(Shall I push?)"));
    }
}
