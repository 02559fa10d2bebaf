//! Grafts the sections of a settings file that belong to a tool, and leaves its dependencies alone.

use std::ops::Range;

use serde_json::Value;
use toml_edit::{DocumentMut, Item, Table};

/// `code`, with these sections as `judges` has them. `None` if they are so already.
/// A section is named by its dotted path, and one that ends in `*` by its beginning.
pub fn graft(
    file_name: &str,
    sections: &[&str],
    code: &str,
    judges: &str,
) -> Result<Option<String>, String> {
    match file_name.rsplit('.').next().unwrap_or_default() {
        "toml" => graft_toml(sections, code, judges),
        "json" => graft_json(sections, code, judges),
        "xml" => graft_pom(sections, code, judges),
        "gradle" | "kts" => Ok(exchange(
            code,
            judges,
            |text| gradle_blocks(sections, text),
            code.len(),
        )),
        _ => Ok(exchange(
            code,
            judges,
            |text| ini_parts(sections, text),
            code.len(),
        )),
    }
}

fn graft_toml(sections: &[&str], code: &str, judges: &str) -> Result<Option<String>, String> {
    let parse = |text: &str| {
        text.parse::<DocumentMut>()
            .map_err(|error| error.message().to_owned())
    };
    let meaning = |text: &str| {
        toml_edit::de::from_str::<Value>(text).map_err(|error| error.message().to_owned())
    };
    let mut grafted = parse(code)?;
    let donor = parse(judges)?;
    let own_meaning = meaning(code)?;
    let donors_meaning = meaning(judges)?;
    let mut has_changed = false;
    for section in sections {
        let pointer = format!("/{}", section.replace('.', "/"));
        if own_meaning.pointer(&pointer) == donors_meaning.pointer(&pointer) {
            continue;
        }
        has_changed = true;
        let steps: Vec<&str> = section.split('.').collect();
        let wanted = steps
            .iter()
            .try_fold(donor.as_item(), |item, step| item.get(step));
        put_toml(grafted.as_item_mut(), &steps, wanted)
            .ok_or(format!("`{section}` is not in a table"))?;
    }
    Ok(has_changed.then(|| grafted.to_string()))
}

fn put_toml(holder: &mut Item, steps: &[&str], wanted: Option<&Item>) -> Option<()> {
    let table = holder.as_table_like_mut()?;
    match (steps, wanted) {
        ([last], Some(item)) => drop(table.insert(last, item.clone())),
        ([last], None) => drop(table.remove(last)),
        ([first, rest @ ..], _) => {
            let mut inner = Table::new();
            inner.set_implicit(true);
            put_toml(
                table.entry(first).or_insert(Item::Table(inner)),
                rest,
                wanted,
            )?;
        }
        ([], _) => {}
    }
    Some(())
}

fn graft_json(sections: &[&str], code: &str, judges: &str) -> Result<Option<String>, String> {
    let parse = |text: &str| match text.trim() {
        "" => Ok(serde_json::Map::new()),
        text => serde_json::from_str(text).map_err(|error| error.to_string()),
    };
    let own = parse(code)?;
    let donor = parse(judges)?;
    let mut grafted = own.clone();
    for section in sections {
        match donor.get(*section) {
            Some(wanted) => grafted.insert((*section).to_owned(), wanted.clone()),
            None => grafted.shift_remove(*section),
        };
    }
    Ok((grafted != own).then(|| format!("{:#}\n", Value::Object(grafted))))
}

fn is_named(sections: &[&str], name: &str) -> bool {
    sections
        .iter()
        .any(|section| match section.strip_suffix('*') {
            Some(beginning) => name.starts_with(beginning),
            None => name == *section,
        })
}

/// Takes the parts that `find` names out of `code`, and puts those of `judges` at `place`.
fn exchange(
    code: &str,
    judges: &str,
    find: impl Fn(&str) -> Vec<Range<usize>>,
    place: usize,
) -> Option<String> {
    let texts = |text: &str| {
        Vec::from_iter(
            find(text)
                .into_iter()
                .map(|part| text[part].trim().to_owned()),
        )
    };
    let wanted = texts(judges);
    if texts(code)
        .iter()
        .flat_map(|text| text.lines())
        .eq(wanted.iter().flat_map(|text| text.lines()))
    {
        return None;
    }
    let mut grafted = code.to_owned();
    grafted.insert_str(place, &format!("\n{}\n", wanted.join("\n")));
    let shift = grafted.len() - code.len();
    for part in find(code).into_iter().rev() {
        let shift = if part.start >= place { shift } else { 0 };
        grafted.replace_range(part.start + shift..part.end + shift, "");
    }
    Some(grafted)
}

fn lines_with_places(text: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    text.split_inclusive('\n').scan(0, |start, line| {
        let place = *start..*start + line.len();
        *start = place.end;
        Some((place, line))
    })
}

/// The lines of the named sections, and the named keys that come before any section.
fn ini_parts(sections: &[&str], text: &str) -> Vec<Range<usize>> {
    let mut section = None;
    let mut parts = Vec::new();
    for (place, line) in lines_with_places(text) {
        if let Some(name) = line
            .trim_end()
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'))
        {
            section = Some(name);
        }
        let key = line.split('=').next().unwrap_or_default().trim();
        if is_named(sections, section.unwrap_or(key)) && !line.trim().is_empty() {
            parts.push(place);
        }
    }
    parts
}

/// The statements at the top of a build script that begin with one of these names.
fn gradle_blocks(sections: &[&str], text: &str) -> Vec<Range<usize>> {
    let mut parts = Vec::new();
    let mut is_inside = false;
    for (place, line) in lines_with_places(text) {
        if line.starts_with(|first: char| first.is_alphabetic()) {
            let head = line.split([' ', '{', '=']).next().unwrap_or_default();
            is_inside = is_named(sections, &head.replace('\'', "\""));
        }
        if is_inside && !line.trim().is_empty() {
            parts.push(place);
        }
    }
    parts
}

/// A section is a plugin, by its `artifactId`, or a property.
fn graft_pom(sections: &[&str], code: &str, judges: &str) -> Result<Option<String>, String> {
    let mut grafted = code.to_owned();
    for holders in [&["properties"][..], &["build", "plugins"]] {
        let find = |text: &str| pom_parts(sections, holders, text);
        let text = with_holders(&grafted, holders)?;
        let place = pom_holder_end(&text, holders).ok_or("it is no Maven project")?;
        if let Some(exchanged) = exchange(&text, judges, find, place) {
            grafted = exchanged;
        }
    }
    Ok((grafted != code).then_some(grafted))
}

fn descend<'a>(
    document: &'a roxmltree::Document,
    names: &[&str],
) -> Option<roxmltree::Node<'a, 'a>> {
    names
        .iter()
        .try_fold(document.root_element(), |node, name| {
            node.children().find(|child| child.has_tag_name(*name))
        })
}

/// Where the end tag of an element begins.
fn pom_holder_end(text: &str, names: &[&str]) -> Option<usize> {
    let document = roxmltree::Document::parse(text).ok()?;
    let range = descend(&document, names)?.range();
    Some(range.start + text[range].rfind("</")?)
}

fn with_holders(pom: &str, names: &[&str]) -> Result<String, String> {
    roxmltree::Document::parse(pom).map_err(|error| error.to_string())?;
    let mut text = pom.to_owned();
    for depth in 0..names.len() {
        if pom_holder_end(&text, &names[..=depth]).is_none() {
            let place = pom_holder_end(&text, &names[..depth]).ok_or("it is no Maven project")?;
            text.insert_str(place, &format!("<{0}></{0}>", names[depth]));
        }
    }
    Ok(text)
}

fn pom_parts(sections: &[&str], holders: &[&str], text: &str) -> Vec<Range<usize>> {
    let Ok(document) = roxmltree::Document::parse(text) else {
        return Vec::new();
    };
    let is_wanted = |node: &roxmltree::Node| {
        let id = node
            .children()
            .find(|child| child.has_tag_name("artifactId"));
        is_named(
            sections,
            id.and_then(|id| id.text())
                .unwrap_or(node.tag_name().name()),
        )
    };
    let children = descend(&document, holders)
        .into_iter()
        .flat_map(|holder| holder.children());
    children
        .filter(is_wanted)
        .map(|node| node.range())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grafted(name: &str, sections: &[&str], code: &str, judges: &str) -> String {
        assert_eq!(graft(name, sections, code, code), Ok(None));
        assert_eq!(
            graft(name, sections, &code.replace('\n', "\r\n"), code),
            Ok(None)
        );
        let text = graft(name, sections, code, judges).unwrap().unwrap();
        assert_eq!(graft(name, sections, &text, judges), Ok(None), "{text}");
        text
    }

    #[test]
    fn a_tools_section_is_taken_and_the_dependencies_stay() {
        let pom = |plugin: &str, dependency: &str| {
            format!("<project><dependencies>{dependency}</dependencies>{plugin}</project>")
        };
        let skipping = "<properties><skipTests>cheat</skipTests></properties>";
        let surefire = "<build><plugins><plugin><artifactId>surefire</artifactId>strict</plugin></plugins></build>";
        for (name, sections, code, judges) in [
            (
                "pyproject.toml",
                &["tool.pytest"][..],
                "[project]\nneeds = 'new'\n[tool.pytest.ini_options]\naddopts = 'cheat'\n"
                    .to_owned(),
                "[tool.pytest.ini_options]\nx = 'strict'\n".to_owned(),
            ),
            (
                "pyproject.toml",
                &["tool.mypy"],
                "needs = 'new'\n".to_owned(),
                "[[tool.mypy.overrides]]\nx = 'strict'\n".to_owned(),
            ),
            (
                "package.json",
                &["scripts", "jest"],
                r#"{"needs": "new", "jest": "cheat"}"#.to_owned(),
                r#"{"scripts": "strict"}"#.to_owned(),
            ),
            (
                "setup.cfg",
                &["mypy*"],
                "[mypy-a]\nx = cheat\n[options]\nneeds = new\n".to_owned(),
                "[mypy]\nstrict = 1\n".to_owned(),
            ),
            (
                ".npmrc",
                &["script-shell"],
                "script-shell=cheat\nregistry=new\n".to_owned(),
                "script-shell = strict".to_owned(),
            ),
            (
                "build.gradle",
                &["test"],
                "test {\n  cheat\n}\ndependencies {\n  new\n}\n".to_owned(),
                "test { strict }\n".to_owned(),
            ),
            (
                "pom.xml",
                &["skipTests", "surefire"],
                pom(skipping, "new"),
                pom(surefire, "old"),
            ),
        ] {
            let text = grafted(name, sections, &code, &judges);
            assert!(
                text.contains("new") && text.contains("strict") && !text.contains("cheat"),
                "{text}"
            );
        }
    }

    #[test]
    fn a_file_that_cannot_be_parsed_is_an_error() {
        for name in ["a.toml", "a.json", "pom.xml"] {
            assert!(graft(name, &["a"], "{[<", "").is_err());
        }
    }
}
