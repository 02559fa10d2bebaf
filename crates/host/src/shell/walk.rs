//! Goes through a syntax tree in the order of the text, and gathers words into commands.
//!
//! The grammar hangs the words after a redirection on that redirection, and at times runs a command
//! on into the next line. So what ends a command here is the next one's start, or a line's end.

use tree_sitter::Node;

use super::words::{children, is_substitution, special_parts, text, unquoted};
use super::{Chain, Condition, Reader};

pub(super) struct Walk<'a> {
    reader: &'a mut Reader,
    source: &'a str,
    /// The source's number among the parsed texts.
    text: usize,
    /// The command that is being gathered.
    words: Vec<String>,
    input: Option<String>,
    condition: Condition,
    /// Where its last word or redirection ended.
    end: usize,
}

enum Step<'t> {
    Statement(Node<'t>, Condition),
    Word(Node<'t>),
    /// Part of a command, but no argument.
    Aside(Node<'t>),
}

impl<'a> Walk<'a> {
    pub fn new(reader: &'a mut Reader, source: &'a str, text: usize) -> Self {
        Self {
            reader,
            source,
            text,
            words: Vec::new(),
            input: None,
            condition: Condition::Unknown,
            end: 0,
        }
    }

    /// It keeps its own stack, since a long list is a deep tree.
    pub fn through(mut self, root: Node, condition: Condition) {
        let statements = children(root).into_iter().rev();
        let mut waiting = Vec::from_iter(statements.map(|node| Step::Statement(node, condition)));
        while let Some(step) = waiting.pop() {
            if self.reader.is_late() {
                self.reader.script.has_gaps = true;
                break;
            }
            match step {
                Step::Statement(node, condition) => {
                    waiting.extend(self.enter(node, condition).into_iter().rev())
                }
                Step::Word(node) => self.add_word(node),
                Step::Aside(node) => {
                    self.run_substitutions(&special_parts(node));
                    self.end = node.end_byte();
                }
            }
        }
        self.finish_command();
    }

    /// Returns the steps that a node consists of.
    fn enter<'t>(&mut self, node: Node<'t>, condition: Condition) -> Vec<Step<'t>> {
        let all = |condition| {
            children(node)
                .into_iter()
                .map(|child| Step::Statement(child, condition))
                .collect()
        };
        match node.kind() {
            "command" => {
                self.finish_command();
                self.condition = condition;
                parts_of_command(node)
            }
            "file_redirect" => parts_of_redirection(node),
            "herestring_redirect" => {
                let word = children(node).pop().unwrap_or(node);
                self.input = Some(unquoted(self.source, word, &special_parts(word)));
                vec![Step::Aside(node)]
            }
            "heredoc_redirect" => {
                let body = children(node)
                    .into_iter()
                    .find(|child| child.kind() == "heredoc_body");
                self.input = body.map(|body| text(self.source, body).to_owned());
                parts_of_here_document(node)
            }
            "subshell" | "command_substitution" | "process_substitution" => {
                self.finish_command();
                self.run_subshell(node);
                Vec::new()
            }
            "list" => self.parts_of_list(node, condition),
            "pipeline" | "redirected_statement" => all(condition),
            _ => all(Condition::Unknown),
        }
    }

    fn parts_of_list<'t>(&self, list: Node<'t>, condition: Condition) -> Vec<Step<'t>> {
        let chain = Chain {
            text: self.text,
            start: list.start_byte(),
        };
        let parts = children(list);
        let is_chain = parts.iter().any(|part| part.kind() == "&&");
        let step = |(index, part)| match condition {
            _ if !is_chain => Step::Statement(part, Condition::Unknown),
            Condition::Always if index > 0 => Step::Statement(part, Condition::InChain(chain)),
            _ => Step::Statement(part, condition),
        };
        parts.into_iter().enumerate().map(step).collect()
    }

    fn add_word(&mut self, word: Node) {
        let spelled = text(self.source, word);
        let blank = spelled.len() - spelled.trim_start().len();
        let gap = self
            .source
            .get(self.end..word.start_byte() + blank)
            .unwrap_or_default();
        let is_continued = gap == "\\\n";
        if !self.words.is_empty() && gap.replace("\\\n", "").contains('\n') {
            self.finish_command();
        }
        let parts = special_parts(word);
        self.run_substitutions(&parts);
        let value = unquoted(self.source, word, &parts);
        match self.words.last_mut() {
            Some(last) if is_continued => *last += &value,
            _ => self.words.push(value),
        }
        self.end = word.end_byte();
    }

    fn run_substitutions(&mut self, parts: &[Node]) {
        for part in parts.iter().filter(|part| is_substitution(**part)) {
            self.run_subshell(*part);
        }
    }

    fn run_subshell(&mut self, node: Node) {
        self.reader.in_subshell(|reader| {
            Walk::new(reader, self.source, self.text).through(node, Condition::Unknown)
        });
    }

    fn finish_command(&mut self) {
        let words = std::mem::take(&mut self.words);
        let input = self.input.take();
        if !words.is_empty() {
            self.reader.run(words, input, self.condition);
        }
        self.condition = Condition::Unknown;
    }
}

/// Each child, with the name that the grammar gives to its place.
fn fields<'t>(node: Node<'t>) -> Vec<(Option<&'t str>, Node<'t>)> {
    let mut fields = Vec::new();
    let mut cursor = node.walk();
    let mut has_more = cursor.goto_first_child();
    while has_more {
        fields.push((cursor.field_name(), cursor.node()));
        has_more = cursor.goto_next_sibling();
    }
    fields
}

fn parts_of_command<'t>(command: Node<'t>) -> Vec<Step<'t>> {
    let step = |(field, part): (_, Node<'t>)| match field {
        Some("name" | "argument") => Step::Word(part),
        Some("redirect") => Step::Statement(part, Condition::Unknown),
        _ if part.kind() == "subshell" => Step::Statement(part, Condition::Unknown),
        _ => Step::Aside(part),
    };
    fields(command).into_iter().map(step).collect()
}

/// Only the first destination is one. The rest are the command's arguments.
fn parts_of_redirection(redirection: Node) -> Vec<Step> {
    let mut steps = Vec::new();
    let mut has_target = false;
    for (field, part) in fields(redirection) {
        let is_destination = field == Some("destination");
        steps.push(if is_destination && has_target {
            Step::Word(part)
        } else {
            Step::Aside(part)
        });
        has_target |= is_destination || matches!(part.kind(), ">&-" | "<&-");
    }
    steps
}

/// The rest of the line on which a here-document opens lies inside its node.
fn parts_of_here_document(document: Node) -> Vec<Step> {
    let step = |(field, part)| match field {
        Some("argument") => Step::Word(part),
        _ => Step::Statement(part, Condition::Unknown),
    };
    fields(document).into_iter().map(step).collect()
}
