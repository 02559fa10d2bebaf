//! Draws a plan's lanes, each to the right of those that it comes after.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};

use super::ShownLane;
use super::layout::{Slot, lay_out};
use crate::render::in_words;
use crate::web::pages::parts::tone;

const MOST_DRAWN: usize = 300;
/// No monospaced letter of the graph's size is wider.
const LETTER_WIDTH: usize = 8;
const PADDING: usize = 12;
const COLUMN_GAP: usize = 56;
const MARGIN: usize = 4;

struct Column {
    left: usize,
    right: usize,
}

/// Each is as wide as its longest name.
fn columns(slots: &[Slot], lanes: &[&ShownLane]) -> Vec<Column> {
    let mut letters = BTreeMap::<usize, usize>::new();
    for (slot, lane) in slots.iter().zip(lanes) {
        let longest = letters.entry(slot.column).or_default();
        *longest = (*longest)
            .max(lane.row.id.as_str().len())
            .max(in_words(lane.state).len());
    }
    let mut left = MARGIN;
    let column = |letters: usize| {
        let right = left + letters * LETTER_WIDTH + 2 * PADDING;
        let column = Column { left, right };
        left = right + COLUMN_GAP;
        column
    };
    letters.into_values().map(column).collect()
}

/// From one slot into one in the next column, and through it unless that is a box.
fn link(from: &Slot, to: &Slot, columns: &[Column]) -> Markup {
    let start = columns[from.column].right;
    let Column { left, right } = columns[to.column];
    let bend = left - COLUMN_GAP / 2;
    let curve = format!(
        "M{start} {0} C{bend} {0} {bend} {1} {left} {1}",
        from.y, to.y
    );
    html! {
        @if to.is_box {
            path.edge d=(curve) marker-end="url(#arrow)" {}
        } @else {
            path.edge d={ (curve) " H" (right) } {}
        }
    }
}

fn lane_box(lane: &ShownLane, slot: &Slot, column: &Column) -> Markup {
    let top = slot.y - slot.height() / 2.0;
    let x = column.left + PADDING;
    html! {
        a class=(tone(lane.state)) href=(lane.address) {
            rect x=(column.left) y=(top) width=(column.right - column.left) height=(slot.height()) rx="8" {}
            text.name x=(x) y=(slot.y - 4.0) { (lane.row.id) }
            text x=(x) y=(slot.y + 14.0) { (in_words(lane.state)) }
        }
    }
}

fn drawing(lanes: &[&ShownLane]) -> Markup {
    let places = BTreeMap::from_iter(
        lanes
            .iter()
            .enumerate()
            .map(|(place, lane)| (&lane.row.id, place)),
    );
    let earlier = |lane: &&ShownLane| {
        lane.row
            .after
            .iter()
            .filter_map(|id| places.get(id).copied())
            .collect()
    };
    let slots = lay_out(&Vec::from_iter(lanes.iter().map(earlier)));
    let columns = columns(&slots, lanes);
    let width = columns.last().map_or(0, |column| column.right) + MARGIN;
    let height = slots
        .iter()
        .map(|slot| slot.y + slot.height() / 2.0)
        .fold(0.0, f64::max)
        + 2.0 * MARGIN as f64;
    let mut links = vec![Vec::new(); lanes.len()];
    for slot in &slots {
        links[slot.node].extend(slot.to.iter().map(|to| link(slot, &slots[*to], &columns)));
    }
    html! {
        div.scroll.drawing {
            svg.graph width=(width) height=(height) viewBox={ "0 -" (MARGIN) " " (width) " " (height) }
                role="group" aria-label="The lanes, each to the right of those that it comes after" {
                defs {
                    marker #arrow viewBox="0 0 8 8" refX="8" refY="4" markerWidth="8" markerHeight="8"
                        markerUnits="userSpaceOnUse" { polygon points="0,0 8,4 0,8" {} }
                }
                @for ((lane, slot), links) in lanes.iter().zip(&slots).zip(&links) {
                    g { @for link in links { (link) } (lane_box(lane, slot, &columns[slot.column])) }
                }
            }
        }
    }
}

pub fn graph(lanes: &[ShownLane]) -> Markup {
    let ids = BTreeSet::from_iter(lanes.iter().map(|lane| &lane.row.id));
    let awaited = BTreeSet::from_iter(lanes.iter().flat_map(|lane| &lane.row.after));
    let is_linked = |lane: &&ShownLane| {
        awaited.contains(&lane.row.id) || lane.row.after.iter().any(|id| ids.contains(id))
    };
    let (linked, alone): (Vec<&ShownLane>, Vec<&ShownLane>) = lanes.iter().partition(is_linked);
    html! {
        div.card #graph {
            @if linked.len() > MOST_DRAWN {
                p.muted { "This plan is too large to draw. Each lane below names those that it \
                           comes after." }
            } @else if !linked.is_empty() {
                (drawing(&linked))
            }
            @if !alone.is_empty() {
                @if !linked.is_empty() { p.muted.small { "These depend on no lane, and none on them:" } }
                ul.alone {
                    @for lane in &alone {
                        li {
                            a class=(tone(lane.state)) href=(lane.address) {
                                span.name { (lane.row.id) } span { (in_words(lane.state)) }
                            }
                        }
                    }
                }
            }
        }
    }
}
