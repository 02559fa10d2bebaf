//! What an undo would do, shown before it is done.

use lanelog_events::{Oid, SessionKind, text};
use lanelog_host::Result;
use lanelog_host::client::internal::{PlanUndo, UndoAction, UndoOptions, UndoPlan};
use maud::{Markup, Render, html};
use serde_json::json;

use super::forms::Action;
use super::parts::empty;
use super::{Content, Visit};
use crate::render::work::ORIGIN_UNKNOWN;
use crate::web::commands::undo_digest;

fn title(plan: &UndoPlan) -> String {
    match (plan.kind, plan.turn) {
        (SessionKind::Admin, _) => "Reverse the undo".to_owned(),
        (SessionKind::Run, Some(round)) => format!("Undo round {round}"),
        (_, Some(turn)) => format!("Undo turn {turn}"),
        (kind, None) => format!("Undo the {kind}"),
    }
}

fn files(plan: &UndoPlan) -> Markup {
    html! {
        ul.rows.card {
            @for conflict in &plan.conflicts {
                li.line { span.badge.bad { "conflict" } code { (conflict.path) } (conflict.cause) }
            }
            @for left in &plan.left {
                li.line { span.badge.warn { "leave" } code { (left.path) } (left.cause) }
            }
            @for step in &plan.files {
                li.line {
                    span.badge.plain { @if step.action == UndoAction::Remove { "remove" } @else { "restore" } }
                    code { (step.path) }
                    @if step.action == UndoAction::Merge { "The edits that came later are kept." }
                }
            }
        }
    }
}

pub fn undo(visit: &Visit, name: &str) -> Result<Content> {
    let session = visit.reader().session(name)?.id;
    let options = &UndoOptions {
        session: Some(session),
        turn: visit.number("turn")?,
        ..UndoOptions::default()
    };
    let plan = visit.client()?.execute(PlanUndo { options })?;
    let title = title(&plan);
    let action = Action {
        label: &title,
        done: "The files are restored.",
        fields: Some(json!({ "turn": plan.turn, "shown": undo_digest(&plan) })),
        is_primary: true,
        ..Action::default()
    };
    let commits = Vec::from_iter(plan.commits.iter().map(Oid::short));
    let content = html! {
        h1 { (title) }
        p { a href=(visit.session_url(session)) { "Back to the session" } }
        @if plan.origin_unknown { p.warning { (ORIGIN_UNKNOWN) } }
        @if plan.files.len() + plan.conflicts.len() + plan.left.len() > 0 { (files(&plan)) }
        @if !plan.conflicts.is_empty() {
            p.warning {
                "It cannot be undone while later edits conflict with it. Undo the later turns first, \
                 or choose files with " code {
                    "lanelog undo " (session) @if let Some(turn) = plan.turn { " --turn " (turn) } " --path FILE"
                } "."
            }
        } @else if !plan.files.is_empty() {
            @if !commits.is_empty() {
                p { "Its commits stay: " (text::sample(&commits, 20)) ". No branch is moved." }
            }
            p.muted { "The files are saved as they are first, so you can reverse this." }
            (visit.form(&format!("/sessions/{session}/undo"), action.render()))
        } @else if let Some(undo) = plan.undone_by {
            div.card {
                p { "This is undone." }
                p { a href=(visit.link(format!("/ui/sessions/{undo}/undo"))) { "Reverse that" } }
            }
        } @else {
            (empty("There is nothing to undo.", "Its files are as they were before it."))
        }
    };
    Ok((title, content))
}
