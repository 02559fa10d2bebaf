//! The text of a word, as far as it can be told without running anything.

use tree_sitter::Node;

/// Stands for the output of a command. Like a variable, it holds a `$`.
const UNKNOWN: &str = "$_";

pub(super) fn is_substitution(node: Node) -> bool {
    matches!(node.kind(), "command_substitution" | "process_substitution")
}

pub(super) fn children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).collect()
}

/// The outermost parts of a word that plain unquoting would get wrong, in order.
pub(super) fn special_parts(word: Node) -> Vec<Node> {
    let mut parts = Vec::new();
    let mut waiting = vec![word];
    while let Some(node) = waiting.pop() {
        if is_substitution(node) || node.kind() == "ansi_c_string" {
            parts.push(node);
        } else {
            waiting.extend(children(node).into_iter().rev());
        }
    }
    parts
}

pub(super) fn text<'s>(source: &'s str, node: Node) -> &'s str {
    source.get(node.byte_range()).unwrap_or_default()
}

/// With its quotes removed. Variables stay as they are written.
pub(super) fn unquoted(source: &str, word: Node, parts: &[Node]) -> String {
    let mut spelled = String::new();
    let mut from = word.start_byte();
    for part in parts {
        spelled += source.get(from..part.start_byte()).unwrap_or_default();
        if is_substitution(*part) {
            spelled += UNKNOWN;
        } else {
            spelled += &shell_words::quote(&ansi_c(text(source, *part)));
        }
        from = part.end_byte();
    }
    spelled += source.get(from..word.end_byte()).unwrap_or_default();
    shell_words::split(&spelled).map_or(spelled, |pieces| pieces.join(" "))
}

/// The inside of `$'…'`, with the escapes that can part words or commands.
fn ansi_c(quoted: &str) -> String {
    let inside = quoted
        .strip_prefix("$'")
        .and_then(|rest| rest.strip_suffix('\''));
    inside
        .unwrap_or(quoted)
        .replace("\\n", "\n")
        .replace("\\t", "\t")
        .replace("\\'", "'")
}
