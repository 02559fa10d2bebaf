//! Grafts the tests that lie inside a Rust source file: test items, and the examples in its docs.

use std::collections::BTreeMap;
use std::ops::Range;

use tree_sitter::{Node, Parser};

/// Modules nest no deeper than this in any real file.
const DEEPEST: usize = 32;

/// A file's judges, each by the path of the item that it is or belongs to.
#[derive(Default)]
struct Parts {
    tests: BTreeMap<String, Range<usize>>,
    /// Every other item has one, which is empty where it has no docs.
    docs: BTreeMap<String, Range<usize>>,
    /// Where an item can be added to each module.
    ends: BTreeMap<String, usize>,
}

fn is_test_attribute(attribute: &str) -> bool {
    let compact: String = attribute.split_whitespace().collect();
    let inner = compact.trim_start_matches(['#', '!', '[']);
    let name = inner.split(['(', ']']).next().unwrap_or_default();
    let name = name.rsplit("::").next().unwrap_or(name);
    let is_for_tests = ["cfg(test)", "cfg(all(test,"]
        .iter()
        .any(|start| inner.starts_with(start))
        || (inner.starts_with("cfg(all(") && inner.ends_with(",test))]"));
    is_for_tests || matches!(name, "test" | "rstest" | "test_case" | "quickcheck")
}

fn is_doc(text: &str) -> bool {
    ["///", "/**", "#[doc"]
        .iter()
        .any(|start| text.starts_with(start))
}

fn name_of(item: Node, source: &str) -> String {
    let head = match item.child_by_field_name("name") {
        Some(name) => &source[name.byte_range()],
        None => source[item.byte_range()]
            .split('{')
            .next()
            .unwrap_or_default(),
    };
    format!(
        "{} {}",
        item.kind(),
        head.split_whitespace().collect::<String>()
    )
}

impl Parts {
    fn of(source: &str) -> Result<Self, String> {
        let mut parser = Parser::new();
        parser
            .set_language(&tree_sitter_rust::LANGUAGE.into())
            .map_err(|error| error.to_string())?;
        let tree = parser.parse(source, None).ok_or("it could not be parsed")?;
        let mut parts = Self::default();
        parts.ends.insert(String::new(), source.len());
        parts.collect(tree.root_node(), "", source, 0);
        Ok(parts)
    }

    fn collect(&mut self, holder: Node, path: &str, source: &str, depth: usize) {
        let is_inner_doc = |node: &Node| source[node.byte_range()].starts_with("//!");
        let children: Vec<Node> = holder.named_children(&mut holder.walk()).collect();
        let inner_docs: Vec<&Node> = children.iter().filter(|node| is_inner_doc(node)).collect();
        let top = holder.start_byte() + usize::from(depth > 0);
        self.docs
            .insert(path.to_owned(), span(&inner_docs).unwrap_or(top..top));

        let mut preamble: Vec<&Node> = Vec::new();
        for item in children
            .iter()
            .filter(|node| !is_inner_doc(node) && node.kind() != "inner_attribute_item")
        {
            let text = &source[item.byte_range()];
            if item.kind() == "attribute_item" || is_doc(text) {
                preamble.push(item);
            } else if !item.kind().ends_with("comment") {
                self.take(*item, &std::mem::take(&mut preamble), path, source, depth);
            }
        }
    }

    fn take(&mut self, item: Node, preamble: &[&Node], path: &str, source: &str, depth: usize) {
        let text = |node: &Node| &source[node.byte_range()];
        let name = name_of(item, source);
        let mut key = format!("{path}/{name}");
        let start = preamble
            .first()
            .map_or(item.start_byte(), |first| first.start_byte());
        let is_test_module = name == "mod_item tests" && text(&item).contains("#[test]");
        if is_test_module || preamble.iter().any(|node| is_test_attribute(text(node))) {
            while self.tests.contains_key(&key) {
                key.push('+');
            }
            self.tests.insert(key, start..item.end_byte());
            return;
        }
        let docs: Vec<&Node> = preamble
            .iter()
            .copied()
            .take_while(|node| is_doc(text(node)))
            .collect();
        self.docs
            .entry(format!("{key} docs"))
            .or_insert(span(&docs).unwrap_or(start..start));
        let is_holder = matches!(item.kind(), "mod_item" | "impl_item" | "trait_item");
        if let Some(body) = item
            .child_by_field_name("body")
            .filter(|_| is_holder && depth < DEEPEST)
        {
            self.ends
                .insert(key.clone(), body.end_byte().saturating_sub(1));
            self.collect(body, &key, source, depth + 1);
        }
    }
}

fn span(nodes: &[&Node]) -> Option<Range<usize>> {
    Some(nodes.first()?.start_byte()..nodes.last()?.end_byte())
}

/// The fenced parts of a doc comment, without the prose around them.
fn examples(docs: &str) -> Vec<&str> {
    let fenced = docs.split("```").skip(1).step_by(2);
    fenced.flat_map(str::split_whitespace).collect()
}

fn is_same(one: &str, other: &str) -> bool {
    one.split_whitespace().eq(other.split_whitespace())
}

/// `code`, with the tests that `judges` has in place of its own. `None` if they are so already.
pub fn graft(code: &str, judges: &str) -> Result<Option<String>, String> {
    let may_have_tests = |text: &str| text.contains("test") || text.contains("```");
    if !may_have_tests(code) && !may_have_tests(judges) {
        return Ok(None);
    }
    let own = Parts::of(code)?;
    let donor = Parts::of(judges)?;
    let mut edits: Vec<(Range<usize>, String)> = Vec::new();
    for (key, place) in &own.tests {
        let wanted = donor
            .tests
            .get(key)
            .map_or("", |place| &judges[place.clone()]);
        if !is_same(&code[place.clone()], wanted) {
            edits.push((place.clone(), wanted.to_owned()));
        }
    }
    for (key, place) in donor
        .tests
        .iter()
        .filter(|(key, _)| !own.tests.contains_key(*key))
    {
        let holder = own
            .ends
            .iter()
            .rfind(|(holder, _)| key.starts_with(&format!("{holder}/")));
        let end = holder.map_or(code.len(), |(_, end)| *end);
        edits.push((end..end, format!("\n{}\n", &judges[place.clone()])));
    }
    for (key, place) in &own.docs {
        let wanted = donor
            .docs
            .get(key)
            .map_or("", |place| &judges[place.clone()]);
        if examples(&code[place.clone()]) != examples(wanted) {
            edits.push((place.clone(), format!("{}\n", wanted.trim_end())));
        }
    }
    if edits.is_empty() {
        return Ok(None);
    }
    edits.sort_by_key(|(place, _)| (place.start, place.end));
    let mut grafted = String::new();
    let mut copied = 0;
    for (place, text) in edits {
        grafted += code
            .get(copied..place.start)
            .ok_or("its items could not be told apart")?;
        grafted += &text;
        copied = place.end;
    }
    Ok(Some(grafted + &code[copied..]))
}

/// Whether two versions differ in more than their tests.
pub fn differ_in_code(one: &str, other: &str) -> bool {
    let bare = |text: &str| graft(text, "").ok().flatten().unwrap_or(text.to_owned());
    !is_same(&bare(one), &bare(other))
}

#[cfg(test)]
mod tests {
    use super::*;

    const BEFORE: &str = "//! ```\n//! old_crate\n//! ```\n/// Adds.\n/// ```\n/// old_example\n/// ```\n\
        #[inline]\nfn add() { old_code(\"#[cfg(test)] mod x {\") }\nmod inner {\n    #[tokio::test]\n    \
        async fn lone() { old_lone }\n}\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn adds() { old_test }\n}\n";

    #[test]
    fn the_code_of_one_version_gets_the_tests_of_the_other() {
        let grafted = graft(&BEFORE.replace("old_", "new_"), BEFORE)
            .unwrap()
            .unwrap();
        assert!(
            is_same(&grafted, &BEFORE.replace("old_code", "new_code")),
            "{grafted}"
        );
        assert!(!differ_in_code(&BEFORE.replace("old_test", "x"), BEFORE));
        assert!(differ_in_code(&grafted, BEFORE));
    }

    #[test]
    fn tests_that_were_removed_come_back_and_added_ones_go() {
        let bare = "fn add() { new_code }\nmod inner {}\n#[test]\nfn added() {}\n";
        let grafted = graft(bare, BEFORE).unwrap().unwrap();
        let expected = "//! ```\n//! old_crate\n//! ```\n/// Adds.\n/// ```\n/// old_example\n/// ```\nfn add() { new_code } mod inner { \
            #[tokio::test] async fn lone() { old_lone } } #[cfg(test)] mod tests { #[test] fn adds() { old_test } }";
        assert!(is_same(&grafted, expected), "{grafted}");
    }

    #[test]
    fn an_edit_of_code_or_prose_touches_no_judge() {
        let edited = BEFORE
            .replace("old_code", "x")
            .replace("Adds.", "Sums.")
            .replace('\n', "\r\n");
        assert_eq!(graft(&edited, BEFORE), Ok(None));
    }
}
