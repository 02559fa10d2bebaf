//! Holds every stored type to `tests/golden/layouts.txt`.
//! Nothing writes that file: it grows by hand.

mod trace;

use std::collections::{BTreeMap, BTreeSet};

use lanelog_events::store::{Entry, Header};
use lanelog_events::{Body, Digest, EventType, InLayout, LAYOUT};
use serde::Deserialize;
use trace::{Line, Notes};

use crate::bundle::Contents;

const REGISTRY: &str = include_str!("../../../../tests/golden/layouts.txt");

/// The digest of each released layout's lines, from the first. A release adds its own.
const RELEASED: &[&str] = &["50ad203d543a6127771367b892559ec30badf9244c2d318549709de9d41120c9"];

/// All that is stored in one layout. Facts are reached through the events that hold them.
fn trace(layout: u8) -> BTreeSet<Line> {
    let _in_layout = InLayout::enter(layout);
    let mut notes = Notes::default();
    notes.trace(&|tracer| Header::deserialize(tracer).map(drop));
    notes.trace(&|tracer| Entry::deserialize(tracer).map(drop));
    notes.trace(&|tracer| Contents::deserialize(tracer).map(drop));
    for &event_type in EventType::ALL {
        let shape = notes.trace(&|tracer| Body::read_from(event_type, tracer).map(drop));
        let (code, _) = event_type.code();
        let role = event_type.role();
        notes.add(format!("event {code:03} {role} {event_type} is {shape}"));
    }
    notes.lines
}

/// Today's lines. A field that older layouts leave out says from which one it exists.
fn todays_lines() -> Vec<Line> {
    let layouts: Vec<BTreeSet<Line>> = (1..=LAYOUT).map(trace).collect();
    let first_layout = |text: &str| {
        let has_it = |lines: &BTreeSet<Line>| lines.iter().any(|line| line.text == text);
        layouts.iter().position(has_it).unwrap() + 1
    };
    let mut lines = Vec::from_iter(layouts.last().unwrap().clone());
    for line in &mut lines {
        let since = first_layout(&line.text);
        if line
            .owner
            .as_deref()
            .map(first_layout)
            .is_some_and(|owner| owner < since)
        {
            line.text += &format!(", since {since}");
        }
    }
    lines
}

/// The lines under each heading, from the first layout.
fn sections(registry: &str) -> Vec<Vec<&str>> {
    let mut sections: Vec<Vec<&str>> = Vec::new();
    for line in registry.lines().map(str::trim) {
        if line == format!("[layout {}]", sections.len() + 1) {
            sections.push(Vec::new());
        } else if !line.is_empty() && !line.starts_with('#') {
            sections
                .last_mut()
                .expect("a heading comes first")
                .push(line);
        }
    }
    sections
}

fn digest(section: &[&str]) -> String {
    Digest::of(section.join("\n").as_bytes()).to_string()
}

/// What is wrong, and what to do about it.
fn problems(registry: &str, today: &[Line]) -> Vec<String> {
    let sections = sections(registry);
    let mut problems = Vec::new();
    if sections.len() != usize::from(LAYOUT) {
        problems.push(format!("The last heading must be [layout {LAYOUT}]."));
    }
    for ((section, released), layout) in sections.iter().zip(RELEASED).zip(1..) {
        let found = digest(section);
        if found != *released {
            problems.push(format!(
                "Layout {layout} is released. Put its lines back: {found} is not their digest."
            ));
        }
    }

    let mut listed = BTreeMap::new();
    for (section, layout) in sections.iter().zip(1..) {
        for &text in section {
            listed.entry(text).or_insert(layout);
            if today.iter().all(|line| line.text != text) {
                problems.push(format!(
                    "Layout {layout} has this, and the code must: {text}"
                ));
            }
        }
    }

    let open_layout = LAYOUT.max(RELEASED.len() as u8 + 1);
    let layout_of = |text: &str| listed.get(text).copied().unwrap_or(open_layout);
    let mut unlisted = Vec::new();
    for Line { text, owner } in today {
        let layout = layout_of(text);
        let is_added_field = owner
            .as_deref()
            .is_some_and(|owner| layout_of(owner) < layout);
        if is_added_field && !text.ends_with(&format!(", since {layout}")) {
            problems.push(format!(
                "Mark this field with `Since::<{layout}, TYPE>`: {text}"
            ));
        } else if !listed.contains_key(text.as_str()) {
            unlisted.push(text.as_str());
        }
    }
    if !unlisted.is_empty() {
        let lines = unlisted.join("\n");
        problems.push(format!("Append under [layout {open_layout}]:\n{lines}"));
    }
    problems
}

#[test]
fn every_stored_type_is_as_the_registry_lists_it() {
    let problems = problems(REGISTRY, &todays_lines()).join("\n");
    assert!(problems.is_empty(), "tests/golden/layouts.txt:\n{problems}");
}

#[test]
fn a_change_without_a_new_layout_cannot_be_listed_away() {
    let with_field = |text: &str| {
        let mut lines = todays_lines();
        lines.push(Line {
            text: text.to_owned(),
            owner: Some("Actor has fields".to_owned()),
        });
        lines
    };
    let only_problem = |registry: &str, today: &[Line]| {
        let mut problems = problems(registry, today);
        assert_eq!(problems.len(), 1, "{problems:?}");
        problems.remove(0)
    };

    let bare = "Actor field 09 age: u32";
    for registry in [REGISTRY.to_owned(), format!("{REGISTRY}{bare}\n")] {
        assert!(only_problem(&registry, &with_field(bare)).starts_with("Mark this field"));
    }
    let backdated = REGISTRY.replace("[layout 1]", &format!("[layout 1]\n{bare}"));
    assert!(only_problem(&backdated, &with_field(bare)).starts_with("Layout 1 is released"));

    let open_layout = LAYOUT.max(RELEASED.len() as u8 + 1);
    let marked = format!("{bare}, since {open_layout}");
    assert!(only_problem(REGISTRY, &with_field(&marked)).ends_with(&format!(":\n{marked}")));

    let mut fewer = todays_lines();
    fewer.retain(|line| line.text != "Via variant 01 git");
    assert!(only_problem(REGISTRY, &fewer).ends_with("the code must: Via variant 01 git"));
}
