//! What needs a person, and the agent's claim beside what was verified.

use lanelog_events::veil::WITHHELD;
use lanelog_events::{Finding, Tier, Verdict, text};
use lanelog_host::Result;
use maud::{Markup, html};

use super::Review;
use crate::render::work::discarded;
use crate::web::Visit;
use crate::web::pages::delivery::{gaps, verified};
use crate::web::pages::diff::Diff;
use crate::web::pages::findings::Findings;
use crate::web::pages::parts::badge;
use crate::web::turns::LastWords;

/// The gate's own page has all of them.
const FINDINGS_SHOWN: usize = 20;
/// Longer words are folded.
const CLAIM_CHARS: usize = 900;

fn listed(findings: &[&Finding], shown: &Findings, diff: Option<&Diff>, all: &str) -> Markup {
    html! {
        ul.rows {
            @for finding in findings.iter().take(FINDINGS_SHOWN) {
                li id={ "listed-" (finding.id) } {
                    (shown.described(finding))
                    @if let Some(link) = diff.and_then(|diff| diff.link_to(finding)) { p.small { (link) } }
                    (shown.folded_form(finding.id))
                }
            }
        }
        @if findings.len() > FINDINGS_SHOWN { p { a href=(all) { "See all " (findings.len()) } } }
    }
}

pub fn attention(
    visit: &Visit,
    review: &Review,
    shown: &Findings,
    diff: Option<&Diff>,
) -> Result<Markup> {
    let mut warnings = Vec::new();
    for attributed in review.turn().iter().flat_map(|turn| &turn.losses) {
        visit.reader().record().load(&attributed.discarded)?;
        let is_own = attributed
            .turn
            .is_some_and(|turn| turn.session == review.overview.row.id);
        let whose = if is_own {
            ""
        } else {
            "About an earlier session: "
        };
        warnings.extend(discarded(attributed).map(|words| format!("{whose}{words}")));
    }
    warnings.extend(diff.iter().flat_map(|diff| diff.warnings()));
    let delivery = review.delivery();
    let findings = delivery
        .iter()
        .flat_map(|(_, delivery)| delivery.findings.iter());
    let (urgent, advice): (Vec<&Finding>, Vec<&Finding>) =
        findings.partition(|finding| finding.tier != Tier::Advisory || finding.needs_person);
    let gaps = delivery
        .map(|(_, delivery)| gaps(delivery))
        .unwrap_or_default();
    let all = delivery
        .map(|(seq, _)| visit.delivery_url(seq))
        .unwrap_or_default();
    Ok(html! {
        @if !(urgent.is_empty() && warnings.is_empty() && gaps.0.is_empty()) {
            section.card.attention #attention {
                h2 { "Look at this first" }
                @for warning in &warnings { p.warning { (warning) } }
                (gaps)
                (listed(&urgent, shown, diff, &all))
            }
        }
        @if !advice.is_empty() {
            details.card #advice {
                summary { (text::count(advice.len(), "advisory")) ", which cannot block" }
                (listed(&advice, shown, diff, &all))
            }
        }
    })
}

fn claim(visit: &Visit, review: &Review) -> Result<Markup> {
    let words = match review.turn().and_then(|turn| turn.last_words.as_ref()) {
        Some(LastWords::InEvent(words)) => Some(words.clone()),
        Some(LastWords::Stored(text)) => visit.reader().record().text(*text)?,
        None => None,
    };
    let words = words.filter(|words| words != WITHHELD);
    let words = text::plain(words.unwrap_or_default().trim());
    let beginning = text::clip(&words, CLAIM_CHARS);
    let about_tests = review
        .delivery()
        .and_then(|(_, delivery)| delivery.account.as_ref()?.claim.as_ref());
    Ok(html! {
        section.card #claim {
            h2 { "What the agent says" }
            @if words.is_empty() {
                p.muted { "This record does not have its last message." }
            } @else {
                blockquote.words { (beginning) }
                @if beginning != words {
                    details { summary { "All of it" } blockquote.words { (words) } }
                }
            }
            @if let Some(claim) = about_tests {
                p { (badge(claim.status)) " It says " q { (claim.words) } ", and " (claim.result) "." }
            } @else if !words.is_empty() {
                p.muted.small { "These are the agent's own words. Nothing has checked them." }
            }
        }
    })
}

pub fn claim_and_proof(visit: &Visit, review: &Review) -> Result<Markup> {
    let delivery = review.delivery();
    // A check that rewrites files leaves some that no gate has seen.
    let is_outdated = delivery.is_some_and(|(_, delivery)| delivery.verdict == Verdict::Pass)
        && review
            .approval()
            .is_some_and(|approval| approval.verdict != Some(Verdict::Pass));
    let proof = html! {
        section.card #verified {
            h2 { "What lanelog verified" }
            @if is_outdated { p.warning { "The files have changed since this gate, so they are \
                                           unverified." } }
            @match delivery {
                Some((seq, delivery)) => (verified(visit, seq, delivery)),
                None => p { (badge("not_checked")) " No gate has judged this work." },
            }
        }
    };
    Ok(match review.turn() {
        Some(_) => html! { div.halves #evidence { (claim(visit, review)?) (proof) } },
        None if delivery.is_some() => proof,
        None => html! {},
    })
}
