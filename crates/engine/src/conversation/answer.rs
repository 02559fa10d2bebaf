//! What a hook answers: whether the agent goes back to work, and what it and the person are told.

use std::collections::BTreeSet;

use lanelog_events::{
    Audience, CheckMode, ChecksOverall, ClaimStatus, Delivery, Finding, FindingId, HookAction,
    HookAnswered, Kind, Memory, RepoPath, SettingsOrigin, Speech, Surface, Tier, Verdict, text,
};

use super::rewritten::after_undo;
use super::{Conversation, for_person};
use crate::gate::cross_check::MAY_EXPLAIN;
use crate::gate::{Brief, CONFIGURATION_EDITED, OpenGate, UNTESTED, check_id, claim, nudge, speak};
use crate::{Scene, Worktree};

/// How often one prompt's work is sent back: for one failed check, for any other one blocker, and
/// in all.
const PER_CHECK: u32 = 1;
const PER_BLOCKER: u32 = 3;
const PER_PROMPT: u32 = 6;

/// How many distinct blockers a send-back is counted against.
const BLOCKERS_COUNTED: usize = 50;

const RED_ON_PURPOSE: &str = "If you were asked to leave a check failing, say so and stop.";
const KILLED: &str =
    "The previous gate was killed before it finished, so that turn was not verified.";

/// Hands over what was kept from the last turn.
pub(super) fn at_prompt(conversation: &Conversation, worktree: &Worktree) -> Option<HookAnswered> {
    let to_person = conversation
        .was_killed
        .then(|| format!("lanelog: {KILLED}"));
    let mut kept = conversation.kept_for_later.clone();
    let rewritten = Vec::from_iter(
        conversation
            .rewritten(worktree, &conversation.written)
            .into_iter()
            .cloned(),
    );
    if !rewritten.is_empty() {
        let speech = kept.get_or_insert(Speech {
            message: "lanelog:".to_owned(),
            said: Vec::new(),
            reread: Vec::new(),
        });
        speech.message += &if conversation.has_missed_undo(worktree) {
            after_undo(&rewritten)
        } else {
            nudge(&rewritten)
        };
        speech.reread.extend(rewritten);
    }
    (kept.is_some() || to_person.is_some()).then(|| HookAnswered {
        action: HookAction::AddContext,
        to_agent: kept.clone(),
        to_person,
        kept_for_later: kept,
        strikes: Vec::new(),
        checks_owed: conversation.checks_owed,
        told_person: Vec::new(),
        tree: conversation.tree,
    })
}

/// Answers a stop. When that sends the agent back, the delivery's message becomes what it is told.
pub(super) fn at_stop(
    scene: &Scene,
    conversation: &Conversation,
    gate: &OpenGate,
    delivery: &mut Delivery,
    memory: &Memory,
) -> HookAnswered {
    let settings = &gate.request.settings;
    let is_subagent = delivery.audience == Audience::Subagent;
    let reread = if is_subagent {
        Vec::new()
    } else {
        stale_reads(conversation, scene.worktree, gate, delivery)
    };
    let strikes = strikes(conversation, delivery);
    let to_agent = (!strikes.is_empty()).then(|| {
        let brief = Brief {
            tiers: if is_subagent {
                &[Tier::Blocker]
            } else {
                Tier::ALL
            },
            reread: reread.clone(),
            closing: delivery
                .blockers()
                .filter(|finding| finding.kind == Kind::Check)
                .map(way_out)
                .last(),
            ..Brief::verdict(delivery, memory)
        };
        speak(delivery, &brief, settings)
    });
    if let Some(speech) = &to_agent {
        delivery.message = speech.message.clone();
        delivery.said = speech.said.clone();
    }

    // What does not block never forces a turn. It waits for the next prompt.
    let later = Brief {
        opening: "lanelog, from the end of your last turn. Nothing here blocks you.".to_owned(),
        tiers: &[Tier::StaleSecret, Tier::Advisory],
        reread,
        ..Brief::verdict(delivery, memory)
    };
    let later = Some(speak(delivery, &later, settings))
        .filter(|speech| !speech.said.is_empty() || !speech.reread.is_empty());
    let has_worked = conversation.checks_owed || conversation.turn.tree != Some(delivery.tree);
    let checks_owed = gate.request.checks == CheckMode::NotYet && has_worked;
    let is_last_word = to_agent.is_none() && !is_subagent;
    let news = if is_last_word {
        for_person::news(conversation, delivery)
    } else {
        Vec::new()
    };
    HookAnswered {
        action: if to_agent.is_some() {
            HookAction::SendBack
        } else {
            HookAction::LetStop
        },
        to_person: to_person(
            scene,
            conversation,
            gate,
            delivery,
            to_agent.is_some(),
            checks_owed,
        ),
        to_agent,
        kept_for_later: if is_subagent {
            conversation.kept_for_later.clone()
        } else {
            later
        },
        strikes,
        checks_owed,
        told_person: for_person::ids(&news),
        tree: Some(
            gate.facts
                .runs
                .last()
                .map_or(delivery.tree, |run| run.tree_after),
        ),
    }
}

/// The blockers to count a send-back against. Empty when each has had its share, or there are none.
fn strikes(conversation: &Conversation, delivery: &Delivery) -> Vec<FindingId> {
    let counted = |finding: &Finding| match finding.kind {
        Kind::Check => (check_id(&finding.rule, None), PER_CHECK),
        _ => (finding.id, PER_BLOCKER),
    };
    let mut blockers: Vec<(FindingId, u32)> = delivery.blockers().map(counted).collect();
    blockers.dedup();
    blockers.truncate(BLOCKERS_COUNTED);
    let so_far = conversation
        .strikes
        .get(&conversation.stopper())
        .cloned()
        .unwrap_or_default();
    let has_share_left = |(id, share): &(FindingId, u32)| {
        so_far.by_finding.get(id).is_none_or(|count| count < share)
    };
    if conversation.can_be_sent_back()
        && so_far.total < PER_PROMPT
        && blockers.iter().any(has_share_left)
    {
        return blockers.into_iter().map(|(id, _)| id).collect();
    }
    Vec::new()
}

/// The files that the agent read or wrote and that a check or `fix` has changed since, as yet
/// untold.
fn stale_reads(
    conversation: &Conversation,
    worktree: &Worktree,
    gate: &OpenGate,
    delivery: &Delivery,
) -> Vec<RepoPath> {
    let was_written = |path: &RepoPath| {
        delivery
            .files
            .binary_search_by(|file| file.path.cmp(path))
            .is_ok()
    };
    let changed = gate.facts.runs.iter().flat_map(|run| run.changed.iter());
    let changed = changed.filter(|path| conversation.touched.contains(*path) || was_written(path));
    let untold = conversation
        .kept_for_later
        .iter()
        .flat_map(|speech| &speech.reread);
    BTreeSet::from_iter(
        changed
            .chain(untold)
            .chain(conversation.rewritten(worktree, &delivery.files)),
    )
    .into_iter()
    .cloned()
    .collect()
}

fn to_person(
    scene: &Scene,
    conversation: &Conversation,
    gate: &OpenGate,
    delivery: &Delivery,
    is_sent_back: bool,
    checks_owed: bool,
) -> Option<String> {
    let session = scene.input.session;
    let mut sentences = Vec::new();
    let is_last_word = !is_sent_back && delivery.audience == Audience::Conversation;
    if is_last_word && delivery.verdict == Verdict::Blocked {
        let name = |finding: &Finding| match (finding.kind, finding.place()) {
            (Kind::Check, _) if finding.surface != Surface::HiddenFailures => {
                format!("check {}", finding.rule)
            }
            (_, Some(place)) => format!("{} at {place}", finding.rule),
            (_, None) => finding.rule.clone(),
        };
        let mut names: Vec<String> = delivery.blockers().map(name).collect();
        names.dedup();
        let how = if conversation.can_be_sent_back() {
            "The agent was sent back and has stopped"
        } else {
            "The agent has stopped, and cannot be sent back"
        };
        let left = scene
            .session
            .rules
            .internal_wording("Still standing", "Not fixed");
        sentences.push(format!(
            "blocked. {how}. {left}: {}.",
            text::sample(&names, 5)
        ));
        sentences.push(format!("See `lanelog show {session}`."));
    }
    if is_last_word
        && (delivery.verdict == Verdict::Unverified
            || delivery.checks.overall == ChecksOverall::Unrunnable)
    {
        sentences.push(format!("unverified: {}.", delivery.gaps().join("; ")));
    }
    if is_last_word && checks_owed && delivery.account.is_some() {
        sentences.extend(deferral(gate, delivery));
    }
    sentences.extend(about_tests(conversation, delivery, is_last_word));
    if is_last_word {
        let news = for_person::news(conversation, delivery);
        sentences.extend(for_person::sentences(
            session,
            conversation,
            delivery,
            &news,
        ));
    }
    let is_unreported = conversation
        .stop
        .as_ref()
        .is_some_and(|stop| conversation.reported_config != Some(stop.config));
    if gate.request.origin == (SettingsOrigin::Pinned { edited: true }) && is_unreported {
        sentences.push(CONFIGURATION_EDITED.to_owned());
    }
    if conversation.was_killed {
        sentences.push(KILLED.to_owned());
    }
    (!sentences.is_empty()).then(|| text::clip(&format!("lanelog: {}", sentences.join(" ")), 2000))
}

/// What stands while the checks wait for an agent.
fn deferral(gate: &OpenGate, delivery: &Delivery) -> Option<String> {
    let specs = gate.request.settings.checks.iter();
    let waiting = specs.filter(|spec| spec.at.contains(&gate.request.call_site));
    let waiting: Vec<_> = waiting.map(|spec| &spec.name).collect();
    if waiting.is_empty() {
        return None;
    }
    let mut sentence = format!(
        "not checked yet: an agent is still at work, so {} will run at a later stop.",
        text::sample(&waiting, 5)
    );
    let failed = delivery
        .findings
        .iter()
        .filter(|finding| finding.kind == Kind::Check);
    let failed = Vec::from_iter(BTreeSet::from_iter(failed.map(|finding| &finding.rule)));
    if !failed.is_empty() {
        sentence += &format!(" Failed when last run: {}.", text::sample(&failed, 5));
    }
    Some(sentence)
}

/// A claim that does not hold is set beside the result. That no test ran is said once.
fn about_tests(
    conversation: &Conversation,
    delivery: &Delivery,
    is_last_word: bool,
) -> Vec<String> {
    let Some(account) = &delivery.account else {
        return Vec::new();
    };
    let mut sentences = Vec::new();
    if let Some(claim) = &account.claim {
        let is_new_work = conversation.turn.tree != Some(delivery.tree);
        let is_news = match claim.status {
            ClaimStatus::Confirmed => false,
            ClaimStatus::Contradicted => true,
            ClaimStatus::Unchecked => is_last_word && is_new_work,
        };
        sentences.extend(is_news.then(|| claim::in_words(claim)));
    }
    if is_last_word && account.untested && !conversation.has_heard_of_no_tests {
        sentences.push(format!("{UNTESTED} What was checked: {}.", account.summary));
    }
    sentences
}

fn way_out(blocker: &Finding) -> &'static str {
    if blocker.surface == Surface::HiddenFailures {
        MAY_EXPLAIN
    } else {
        RED_ON_PURPOSE
    }
}
