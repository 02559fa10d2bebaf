//! The changed files as a tree of folders, with the lines added and removed in each.

use lanelog_events::text;
use maud::{Markup, html};

/// In a larger change the folders start folded, unless one has a finding.
const MOST_UNFOLDED: usize = 40;

pub struct Leaf<'a> {
    pub path: &'a str,
    /// The id of the file's section.
    pub target: String,
    pub added: usize,
    pub removed: usize,
    pub findings: usize,
}

pub fn counts(added: usize, removed: usize) -> Markup {
    html! { span.counts { ins { "+" (added) } " " del { "−" (removed) } } }
}

/// The folder of a leaf that follows the first `depth` bytes of its path, with its slash.
fn folder_at<'a>(leaf: &Leaf<'a>, depth: usize) -> Option<&'a str> {
    let rest = &leaf.path[depth..];
    rest.find('/').map(|slash| &rest[..=slash])
}

fn file(leaf: &Leaf, depth: usize) -> Markup {
    html! {
        li {
            a href={ "#" (leaf.target) } { (text::visible(&leaf.path[depth..])) }
            @if leaf.findings > 0 { span.badge.warn title="Findings" { (leaf.findings) } }
            (counts(leaf.added, leaf.removed))
        }
    }
}

fn folder(leaves: &[Leaf], depth: usize, is_unfolded: bool) -> Markup {
    // A folder that holds only another shares its line.
    let mut end = depth;
    while let Some(next) = folder_at(&leaves[0], end)
        && leaves.iter().all(|leaf| folder_at(leaf, end) == Some(next))
    {
        end += next.len();
    }
    let total = |count: fn(&Leaf) -> usize| leaves.iter().map(count).sum();
    html! {
        li.folder {
            details open[is_unfolded || total(|leaf| leaf.findings) > 0] {
                summary {
                    span { (text::visible(&leaves[0].path[depth..end])) }
                    (counts(total(|leaf| leaf.added), total(|leaf| leaf.removed)))
                }
                (level(leaves, end, is_unfolded))
            }
        }
    }
}

fn level(leaves: &[Leaf], depth: usize, is_unfolded: bool) -> Markup {
    let is_in_same_folder = |leaf: &Leaf, next: &Leaf| {
        folder_at(leaf, depth).is_some_and(|folder| Some(folder) == folder_at(next, depth))
    };
    html! {
        ul {
            @for group in leaves.chunk_by(is_in_same_folder) {
                @match folder_at(&group[0], depth) {
                    Some(_) => (folder(group, depth, is_unfolded)),
                    None => (file(&group[0], depth)),
                }
            }
        }
    }
}

pub fn tree(mut leaves: Vec<Leaf>) -> Markup {
    leaves.sort_by_key(|leaf| leaf.path);
    level(&leaves, 0, leaves.len() <= MOST_UNFOLDED)
}
