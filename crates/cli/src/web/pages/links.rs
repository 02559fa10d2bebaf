//! Addresses on this site.

use std::fmt::Display;

use lanelog_events::{FindingId, PlanId, Seq, SessionId, TextRef};
use maud::{Markup, html};

use super::Visit;
use crate::web::visit::Paged;

pub fn encoded(value: &str) -> String {
    form_urlencoded::byte_serialize(value.as_bytes()).collect()
}

impl Visit {
    /// Ids hold nothing that needs escaping in an address.
    pub(super) fn link(&self, path: impl Display) -> String {
        let path = path.to_string();
        let joint = if path.contains('?') { '&' } else { '?' };
        let teammate = self.reader().teammate();
        let teammate = teammate.filter(|_| !path.contains("clone="));
        let clone = teammate.map(|teammate| format!("&clone={}", teammate.clone));
        let token = &self.site.token;
        format!("{path}{joint}token={token}{}", clone.unwrap_or_default())
    }

    /// With this visit's query, but for the parameters that are given. An empty one is left out.
    pub(super) fn link_with(&self, path: &str, changed: &[(&str, &dyn Display)]) -> String {
        let mut query = self.query.clone();
        query.insert("token".to_owned(), self.site.token.clone());
        for (name, value) in changed {
            query.insert((*name).to_owned(), value.to_string());
        }
        query.retain(|_, value| !value.is_empty());
        let mut address = form_urlencoded::Serializer::new(String::new());
        format!("{path}?{}", address.extend_pairs(query).finish())
    }

    pub(super) fn session_url(&self, id: SessionId) -> String {
        self.link(format!("/ui/sessions/{id}"))
    }

    pub(super) fn delivery_url(&self, seq: Seq) -> String {
        self.link(format!("/ui/deliveries/{seq}"))
    }

    /// The session says in which worktree it was found.
    pub(super) fn finding_url(&self, id: FindingId, session: Option<SessionId>) -> String {
        match session {
            Some(session) => self.link(format!("/ui/findings/{id}?session={session}")),
            None => self.link(format!("/ui/findings/{id}")),
        }
    }

    pub(super) fn plan_url(&self, id: &PlanId) -> String {
        self.link(format!("/ui/plans/{id}"))
    }

    pub(super) fn pager<T>(&self, path: &str, paged: &Paged<T>) -> Markup {
        let at = |offset: u32| self.link_with(path, &[("offset", &offset)]);
        let page = paged.page;
        html! {
            @if page.offset > 0 || paged.next_offset.is_some() {
                nav.pager aria-label="Pages" {
                    @if page.offset > 0 {
                        @let previous = page.offset.saturating_sub(page.limit);
                        a.button href=(at(previous)) rel="prev" { "Previous" }
                    }
                    @if let Some(next) = paged.next_offset {
                        a.button href=(at(next)) rel="next" { "Next" }
                    }
                }
            }
        }
    }

    pub(super) fn output_link(&self, output: Option<TextRef>, name: &str) -> Markup {
        html! {
            @if let Some(text) = output {
                @let address = format!("/ui/texts/{}?name={}", text.0, encoded(name));
                a.log href=(self.link(address)) aria-label={ "log of " (name) } { "log" }
            }
        }
    }
}
