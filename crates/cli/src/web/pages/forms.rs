//! The forms that a page's script sends to the API. `assets/actions.js` reads their attributes.

use lanelog_events::{Digest, LaneId, SessionId};
use maud::{Markup, Render, html};
use serde_json::Value;

use super::Visit;
use crate::sessions::Stall;

/// Whose typed words a button would leave unsent. The page asks before it drops any.
#[derive(Clone, Copy)]
pub enum Drops {
    ItsForm,
    WholePage,
}

/// A button that sends its form.
#[derive(Default)]
pub struct Action<'a> {
    pub label: &'a str,
    /// What the page says once it is done.
    pub done: &'a str,
    /// An object whose fields are sent beside the form's.
    pub fields: Option<Value>,
    /// What the person is asked first.
    pub question: Option<String>,
    pub drops: Option<Drops>,
    pub is_primary: bool,
}

impl Render for Action<'_> {
    fn render(&self) -> Markup {
        let fields = self.fields.as_ref().map(Value::to_string);
        let drops = self.drops.map(|drops| match drops {
            Drops::ItsForm => "form",
            Drops::WholePage => "page",
        });
        html! {
            button.primary[self.is_primary] data-done=(self.done) data-fields=[fields]
                data-question=[&self.question] data-drops=[drops] { (self.label) }
        }
    }
}

impl Visit {
    /// A record that can only be read has no forms. The id is what a live update knows a form by,
    /// so a form for anything else is never the same element.
    pub(super) fn form(&self, path: &str, fields: Markup) -> Markup {
        let id = Digest::of_value(&(path, &fields.0));
        html! {
            @if !self.is_read_only() {
                // A browser would restore what was typed by its place in the page.
                form.actions id={ "form-" (format!("{id:.16}")) } data-post=(path) autocomplete="off" {
                    (fields)
                }
            }
        }
    }

    fn button(&self, path: &str, label: &str, done: &str) -> Markup {
        let action = Action {
            label,
            done,
            ..Action::default()
        };
        self.form(path, action.render())
    }

    pub(super) fn input_form(&self, session: SessionId, question: &str) -> Markup {
        let question = Digest::of(question.as_bytes());
        let fields = html! {
            textarea id={ "input-" (session) "-" (format!("{question:.8}")) } name="input" rows="2"
                required data-draft placeholder="Your answer" aria-label="Your answer" {}
            (Action { label: "Answer", done: "Answered.", is_primary: true, ..Action::default() })
        };
        self.form(&format!("/sessions/{session}/input"), fields)
    }

    pub(super) fn cancel_form(&self, run: SessionId) -> Markup {
        let action = Action {
            label: "Cancel",
            done: "Cancelled.",
            drops: Some(Drops::WholePage),
            ..Action::default()
        };
        self.form(&format!("/sessions/{run}/cancel"), action.render())
    }

    pub(super) fn resume_form(&self, run: SessionId, stall: Stall) -> Markup {
        let why = match stall {
            Stall::Interrupted => "No process is working on this run. Its work so far is kept.",
            Stall::CommitFailed => {
                "The work was accepted, but its commit failed. The run's page says why. Fix that, \
                 then resume."
            }
        };
        html! { p { (why) } (self.button(&format!("/sessions/{run}/resume"), "Resume", "Resumed.")) }
    }

    pub(super) fn retry_form(&self, lane: &LaneId) -> Markup {
        let done = "It starts again when a conductor runs.";
        self.button(&format!("/lanes/{lane}/retry"), "Retry", done)
    }
}
