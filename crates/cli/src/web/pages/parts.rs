//! Small pieces that many pages have.

use std::fmt::Display;

use lanelog_events::Timestamp;
use maud::{Markup, html};

use crate::output::Tone;
use crate::render::in_words;

/// The class that colours a state's word.
pub fn tone(word: &str) -> &'static str {
    match Tone::of(word) {
        Tone::Good => "good",
        Tone::Bad => "bad",
        Tone::Warn => "warn",
        Tone::Busy => "busy",
        Tone::Plain => "plain",
    }
}

pub fn badge(word: impl Display) -> Markup {
    let word = word.to_string();
    html! { span class={ "badge " (tone(&word)) } { (in_words(word)) } }
}

pub fn amount(number: u64) -> String {
    match number {
        1_000_000.. => format!("{:.1}M", number as f64 / 1e6),
        10_000.. => format!("{}k", number / 1000),
        _ => number.to_string(),
    }
}

pub fn time(at: Timestamp) -> Markup {
    html! { time.muted datetime=(at) { (crate::output::local_time(at)) } }
}

/// Words between backticks are code, as they are in lanelog's messages.
pub fn prose(words: &str) -> Markup {
    html! {
        @for (index, piece) in words.split('`').enumerate() {
            @if index % 2 == 1 { code { (piece) } } @else { (piece) }
        }
    }
}

/// One of lanelog's messages, with a capital and a full stop.
pub fn sentence(words: &str) -> String {
    let mut letters = words.chars();
    let mut sentence = String::from_iter(letters.next().into_iter().flat_map(char::to_uppercase));
    sentence.extend(letters);
    if !sentence.ends_with(['.', '?', '!']) {
        sentence.push('.');
    }
    sentence
}

pub fn empty(what: &str, next: &str) -> Markup {
    html! { div.empty { p { (prose(what)) } p.muted { (prose(next)) } } }
}
