//! A summary as Markdown. Whatever a record says goes into a code span, where it can be no markup,
//! link or mention.

use std::fmt::Display;

use lanelog_events::text::{self, count};
use lanelog_events::veil::WITHHELD;
use lanelog_events::{
    CheckStatus, ClaimStatus, CrossCheck, CrossCheckStatus, Finding, Origin, Withheld, Withholding,
};
use lanelog_team::summary::{CheckEvidence, Citation, Share, Subject, Summary, Ungated};

const ITEMS_SHOWN: usize = 10;
const NAMES_SHOWN: usize = 4;
const LONGEST_QUOTE: usize = 240;

/// A backtick or a line's end would close the span.
fn quoted(outside: impl Display) -> String {
    let words = text::line(&outside.to_string(), LONGEST_QUOTE).replace('`', "'");
    format!("`{}`", if words.is_empty() { " " } else { &words })
}

fn some_quoted(names: &[impl Display]) -> String {
    text::sample(&Vec::from_iter(names.iter().map(quoted)), NAMES_SHOWN)
}

fn section(title: &str, items: impl IntoIterator<Item = String>) -> String {
    let items = Vec::from_iter(items);
    if items.is_empty() {
        return String::new();
    }
    let more = items.len().saturating_sub(ITEMS_SHOWN);
    let more =
        (more > 0).then(|| format!("and {more} more, which `lanelog summary -o json` lists"));
    let lines = items.into_iter().take(ITEMS_SHOWN).chain(more);
    format!(
        "\n### {title}\n\n{}",
        String::from_iter(lines.map(|item| format!("- {item}\n")))
    )
}

pub fn markdown(summary: &Summary) -> String {
    let mut checks = Vec::from_iter(
        summary
            .checks
            .iter()
            .map(|check| check_item(check, summary)),
    );
    checks.extend(summary.claim.iter().map(|claim| {
        let outcome = match claim.status {
            ClaimStatus::Confirmed => "they do",
            ClaimStatus::Contradicted => "**they did not**",
            ClaimStatus::Unchecked => "that was not checked",
        };
        format!("The agent said that tests pass, and {outcome}.")
    }));
    [
        format!("## lanelog: {}\n\n{}\n", summary.verdict, lead(summary)),
        section("Needs a person", needs_a_person(summary)),
        section("Checks", checks),
        section(
            "Cross-check",
            summary.cross_checks.iter().map(cross_check_item),
        ),
        section("Marks and overrides", marks_and_overrides(summary)),
        section("Who wrote it", summary.shares.iter().map(share_item)),
        section(
            "Commits that no gate saw",
            summary.ungated.iter().map(ungated_item),
        ),
        section("Prompts", summary.prompts.iter().map(quoted)),
    ]
    .concat()
}

fn cited(gate: &Citation) -> String {
    let whose = gate
        .teammate
        .as_ref()
        .map(|teammate| format!(", in the record of {}", quoted(teammate)));
    format!("session `{}`{}", gate.session, whose.unwrap_or_default())
}

fn lead(summary: &Summary) -> String {
    let subject = match &summary.subject {
        Subject::Range {
            base,
            head,
            commits,
            files,
        } => format!(
            "{} and {}, {}.",
            count(*commits, "commit"),
            count(*files, "file"),
            quoted(format!("{}..{}", base.short(), head.short()))
        ),
        Subject::Session { session, turns, .. } => {
            format!("Session `{session}`, with {}.", count(*turns, "turn"))
        }
    };
    let grounds = match summary.gate.as_ref().zip(summary.grounds.as_ref()) {
        Some((gate, grounds)) => {
            let ran_in_another = |check: &CheckEvidence| check.exact && check.gate.seq != gate.seq;
            let others = if summary.checks.iter().any(ran_in_another) {
                " Another gate ran checks on the same content."
            } else {
                ""
            };
            format!(
                "A gate saw exactly this content ({}): {}.{others}",
                cited(gate),
                quoted(grounds)
            )
        }
        None => "**No gate saw exactly this content.** `lanelog gate --base REF` would.".to_owned(),
    };
    match summary.advisories {
        0 => format!("{subject} {grounds}"),
        advisories => format!(
            "{subject} {grounds} It also has {}.",
            count(advisories, "advisory")
        ),
    }
}

fn finding_in_words(finding: &Finding) -> String {
    let place = finding
        .place()
        .map(|place| format!(" at {}", quoted(place)));
    let message = finding
        .message
        .lines()
        .next()
        .filter(|message| *message != WITHHELD);
    let message = message.map(|message| format!(": {}", quoted(message)));
    format!(
        "{}{}{}",
        quoted(&finding.rule),
        place.unwrap_or_default(),
        message.unwrap_or_default()
    )
}

fn needs_a_person(summary: &Summary) -> Vec<String> {
    let finding_item = |finding: &Finding| {
        format!(
            "**{}** {} (`{}`)",
            finding.tier.word().replace('_', " "),
            finding_in_words(finding),
            finding.id
        )
    };
    let mut items = Vec::from_iter(summary.for_a_person.iter().map(finding_item));
    items.extend(
        summary
            .gaps
            .iter()
            .map(|gap| format!("Not verified: {}", quoted(gap))),
    );
    if !summary.unjudged.is_empty() {
        items.push(format!(
            "No gate judged these as they are now: {}",
            some_quoted(&summary.unjudged)
        ));
    }
    items.extend(
        summary
            .unread
            .iter()
            .map(|cause| format!("Not read: {}", quoted(cause))),
    );
    items
}

fn check_item(check: &CheckEvidence, summary: &Summary) -> String {
    let content = if check.exact {
        "exactly this content"
    } else {
        "**other content**"
    };
    let cause = check
        .detail
        .as_ref()
        .map(|detail| format!(": {}", quoted(detail)));
    let cause = cause.unwrap_or_default();
    let mut outcome = match check.status {
        CheckStatus::Passed => format!("passed on {content}"),
        CheckStatus::Failed => format!("**failed** on {content}"),
        CheckStatus::Skipped => format!("**did not run**{cause}"),
        CheckStatus::Unrunnable => format!("**could not run**{cause}"),
    };
    if check.related_only {
        outcome += ", with the related tests only";
    }
    if check.flaky {
        outcome += ", at a later attempt";
    }
    if summary
        .gate
        .as_ref()
        .is_none_or(|chief| chief.session != check.gate.session)
    {
        outcome += &format!(" ({})", cited(&check.gate));
    }
    format!("{} {outcome}", quoted(&check.name))
}

fn cross_check_item(result: &CrossCheck) -> String {
    let outcome = match result.status {
        CrossCheckStatus::Agreed => "the tests as they were before the change pass too",
        CrossCheckStatus::Disagreed => "**the tests as they were before the change fail**",
        CrossCheckStatus::Waiting => "it waits for a gate at `final`",
        CrossCheckStatus::Off => "it is turned off",
        CrossCheckStatus::Unrunnable => "**it could not run**",
    };
    let remarks = result
        .detail
        .iter()
        .chain(&result.proof)
        .filter(|remark| *remark != WITHHELD);
    let remarks = String::from_iter(remarks.map(|remark| format!("; {}", quoted(remark))));
    format!("{}: {outcome}{remarks}", quoted(&result.check))
}

fn mark_in_words(finding: &Finding) -> String {
    let Some(mark) = &finding.mark else {
        return finding_in_words(finding);
    };
    let verb = if mark.proposal {
        "Proposed as"
    } else {
        "Marked"
    };
    let by = mark
        .by
        .as_ref()
        .map_or("in `lanelog.toml`".to_owned(), |by| {
            format!("by {}", quoted(by))
        });
    let reason = mark
        .reason
        .as_ref()
        .map(|reason| format!(" ({})", quoted(reason)));
    format!(
        "{verb} {} {by}{}: {}",
        mark.disposition,
        reason.unwrap_or_default(),
        finding_in_words(finding)
    )
}

fn marks_and_overrides(summary: &Summary) -> Vec<String> {
    let overrides = summary.overrides.iter();
    let mut items = Vec::from_iter(
        overrides.map(|it| format!("**Overridden** {} ({})", quoted(&it.how), cited(&it.gate))),
    );
    if summary.accepted_marks {
        items.push("**The change's own marks and ignores were accepted.**".to_owned());
    }
    let hidden_item = |Withheld { finding, because }: &Withheld| match because {
        Withholding::Ignored { reason } => {
            let reason = reason
                .as_ref()
                .map(|reason| format!(" ({})", quoted(reason)));
            format!(
                "Ignored{}: {}",
                reason.unwrap_or_default(),
                finding_in_words(finding)
            )
        }
        _ => mark_in_words(finding),
    };
    items.extend(summary.hidden.iter().map(hidden_item));
    items.extend(summary.marked.iter().map(mark_in_words));
    items
}

fn share_item(share: &Share) -> String {
    let mut writer = match (share.origin, &share.agent) {
        (Origin::Agent, Some(agent)) => quoted(agent),
        (Origin::Agent, None) => "An agent".to_owned(),
        (Origin::Person, _) => "A person".to_owned(),
        (Origin::Unknown, _) => "Author not recorded".to_owned(),
    };
    writer.extend(
        share
            .model
            .iter()
            .map(|model| format!(" with {}", quoted(model))),
    );
    writer.extend(
        share
            .teammate
            .iter()
            .map(|teammate| format!(", in the record of {}", quoted(teammate))),
    );
    let lines = share.lines.map(|lines| count(lines, "added line"));
    let turns = (share.turns > 0).then(|| count(share.turns, "turn"));
    format!(
        "{writer}: {}",
        Vec::from_iter(lines.into_iter().chain(turns)).join(" in ")
    )
}

fn ungated_item(ungated: &Ungated) -> String {
    format!(
        "{} {}: {}",
        quoted(ungated.commit.short()),
        quoted(&ungated.subject),
        some_quoted(&ungated.files)
    )
}
