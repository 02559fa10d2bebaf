//! An agent's word that tests pass: finding it, and setting it beside what the tests did.

use lanelog_events::{
    CheckMode, CheckSpec, CheckStatus, Checks, Claim, ClaimStatus, Content, Extent, Rules, text,
};

use super::Turn;
use super::checks::Resolution;
use super::checks::purpose::{Purpose, is_code, purpose};

const LONGEST_CLAIM: usize = 160;
const SUBJECTS: &str = "test tests suite suites specs pytest jest vitest";
const PASSES: &str = "pass passes passed passing green succeed succeeds succeeded";
/// After "pass", these show that something is handed over.
const OBJECTS: &str = "a an the it its their them this that through";
/// With one of these, a clause is a wish, a plan, a condition, or about the past.
const HEDGES: &str = "not never cannot longer should would will could might may must need needs \
                      if whether once until unless when make ensure get verify check before \
                      previously were some most only probably fail fails failed failing failure \
                      failures don doesn didn couldn haven hasn aren isn won can";
const EXCEPTIONS: &str = "except apart besides";

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

fn words_of(text: &str) -> Vec<String> {
    let words = text.split(|letter: char| !letter.is_alphanumeric());
    words
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

/// Whether the word at this place is counted as none, as in "0 failed".
fn is_none(words: &[String], place: usize) -> bool {
    words[..place]
        .iter()
        .rev()
        .take(2)
        .any(|word| is_among("0 no zero without", word))
}

fn claims_pass(clause: &str) -> bool {
    let words = words_of(clause);
    let is_hedge = |place: usize| is_among(HEDGES, &words[place]) && !is_none(&words, place);
    let is_pass = |place: usize| {
        let follows_count = place > 0 && words[place - 1].parse::<u32>().is_ok();
        let has_subject = words.iter().any(|word| is_among(SUBJECTS, word));
        let has_object = words
            .get(place + 1)
            .is_some_and(|next| is_among(OBJECTS, next));
        is_among(PASSES, &words[place])
            && (has_subject || follows_count)
            && !has_object
            && !is_none(&words, place)
    };
    (0..words.len()).any(is_pass) && !(0..words.len()).any(is_hedge)
}

/// Whether a sentence says that some test fails now.
fn admits_failure(sentence: &str) -> bool {
    let words = words_of(sentence);
    let is_admission = |place: usize| {
        let follows_count = place > 0 && words[place - 1].parse::<u32>().is_ok();
        let is_present = words
            .iter()
            .any(|word| is_among("still remain remains remaining", word));
        let is_mended = words
            .iter()
            .any(|word| is_among("fixed mended were previously", word));
        is_among("fail fails failed failing", &words[place])
            && (is_present || (follows_count && !is_mended))
            && !is_none(&words, place)
    };
    (0..words.len()).any(is_admission)
}

/// The sentence of an agent's last words which says that tests pass, unless they also own up to a
/// failure. Only English is understood.
pub fn claim_in(last_words: &str) -> Option<String> {
    let sentences = || {
        last_words
            .lines()
            .flat_map(|line| line.split_inclusive(". "))
    };
    let is_claim = |sentence: &&str| {
        let has_exception = words_of(sentence)
            .iter()
            .any(|word| is_among(EXCEPTIONS, word));
        let mut clauses = sentence
            .split([',', ';', '—', '('])
            .flat_map(|part| part.split(" and "));
        !has_exception && !sentence.trim_end().ends_with('?') && clauses.any(claims_pass)
    };
    let claim = sentences().find(is_claim)?;
    (!sentences().any(admits_failure)).then(|| text::line(claim, LONGEST_CLAIM))
}

/// Whether the agent's claim is about this check: one of the tests that the change concerns, or
/// any of them if it concerns none.
pub(super) fn calls_for(turn: &Turn, spec: &CheckSpec) -> bool {
    if turn.request.claim.is_none() || purpose(spec) != Purpose::Tests {
        return false;
    }
    let is_concerned = |spec: &CheckSpec| spec.paths.is_empty() || turn.touches(&spec.paths);
    let mut tests = turn
        .settings
        .checks
        .iter()
        .filter(|spec| purpose(spec) == Purpose::Tests);
    is_concerned(spec) || !tests.any(is_concerned)
}

pub(super) fn judge(
    turn: &Turn,
    resolved: &[(&CheckSpec, Resolution)],
    checks: &Checks,
) -> Option<Claim> {
    let words = turn.request.claim.clone()?;
    let mut failed = Vec::new();
    let mut unchecked = Vec::new();
    let mut passed = Vec::new();
    for ((spec, resolution), result) in resolved.iter().zip(&checks.checks) {
        let name = &spec.name;
        match (resolution, result.status) {
            _ if !calls_for(turn, spec) => {}
            (Resolution::Ran { run, .. }, CheckStatus::Failed) => {
                let names = Vec::from_iter(run.tests.failed.iter().map(|test| &test.name));
                failed.push(match names.len() {
                    0 => format!("{name} {}", run.ending),
                    number => format!(
                        "{name} has {} ({})",
                        text::count(number, "failure"),
                        text::sample(&names, 2)
                    ),
                });
            }
            (Resolution::Ran { run, .. }, CheckStatus::Passed) if run.extent == Extent::Whole => {
                passed.push(format!("{name} passed"));
            }
            (_, CheckStatus::Passed) => {
                unchecked.push(format!("{name} ran only the related tests, which passed"))
            }
            _ => {
                let cause = text::list(result.detail.iter().chain(&result.error));
                unchecked.push(format!("{name} did not run ({cause})"));
            }
        }
    }
    if failed.is_empty() && unchecked.is_empty() && passed.is_empty() {
        unchecked.push("no check of tests is configured".to_owned());
    }
    let (status, results) = if !failed.is_empty() {
        (ClaimStatus::Contradicted, failed)
    } else if !unchecked.is_empty() {
        (ClaimStatus::Unchecked, unchecked)
    } else {
        (ClaimStatus::Confirmed, passed)
    };
    Some(Claim {
        words,
        status,
        result: text::line(&results.join("; "), 400),
    })
}

/// The claim and the result, side by side.
pub(crate) fn in_words(claim: &Claim) -> String {
    let Claim { words, result, .. } = claim;
    let words = words.replace('"', "'");
    match claim.status {
        ClaimStatus::Confirmed => {
            format!("The agent claimed \"{words}\", and that holds: {result}.")
        }
        ClaimStatus::Contradicted => format!("The agent claimed \"{words}\", but {result}."),
        ClaimStatus::Unchecked => {
            format!("The agent claimed \"{words}\". That claim is unchecked: {result}.")
        }
    }
}

/// Whether code changed, and no check ran that could be one of tests.
pub(super) fn is_untested(turn: &Turn, checks: &Checks) -> bool {
    let has_worked = match turn.request.checks {
        CheckMode::IfChangedFrom(tree) => tree != turn.change.tree,
        CheckMode::NotYet => false,
        _ => true,
    };
    let has_code = turn
        .files
        .iter()
        .any(|file| is_code(&file.path) && !matches!(file.content, Content::Repository));
    let mut results = turn.settings.checks.iter().zip(&checks.checks);
    let may_be_tested = results.any(|(spec, result)| {
        matches!(result.status, CheckStatus::Passed | CheckStatus::Failed)
            && purpose(spec) != Purpose::Reading
    });
    turn.rules >= Rules::REAL_PROJECTS && has_worked && has_code && !may_be_tested
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_claim_is_found_among_other_words() {
        for words in [
            "All 1991 tests pass",
            "Fixed the failing test, and the tests now pass.",
            "- **Tests:** all passing ✅",
            "`pytest`: 12 passed, 0 failed",
            "I fixed the 3 failing tests. The suite is green.",
            "All tests pass with no failures.",
        ] {
            assert!(claim_in(words).is_some(), "{words}");
        }
        let claim = claim_in("Renamed it. All tests pass. Bye.");
        assert_eq!(claim.unwrap(), "All tests pass.");
    }

    #[test]
    fn a_wish_a_doubt_or_an_admission_is_no_claim() {
        for words in [
            "Done.",
            "The tests should pass now.",
            "I couldn't get the tests to pass.",
            "The tests don't pass yet.",
            "No tests pass.",
            "Do the tests pass?",
            "All tests pass, except test_slow.",
            "The unit tests pass. Two others still fail.",
            "10 passed, 2 failed",
            "The tests pass a mock client.",
        ] {
            assert_eq!(claim_in(words), None, "{words}");
        }
    }
}
