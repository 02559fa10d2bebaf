//! Takes the folders out of absolute paths, wherever in a text they stand.

use std::borrow::Cow;

use crate::Digest;

/// Comes before a digest that stands for something left out.
pub(super) const ELISION: char = '…';

fn is_boundary(character: char) -> bool {
    character.is_whitespace() || "\"'`=:;,()[]{<>|&@".contains(character)
}

/// The last name stays, since it says which program a command runs.
pub(super) fn without_absolute_paths(text: &str) -> Cow<'_, str> {
    if !text.contains('/') {
        return text.into();
    }
    let veil_word = |word: &str| {
        let (before, path) = word.split_at(start_of_path(word)?);
        let (folder, name) = path
            .rsplit_once('/')
            .filter(|(folder, _)| !folder.is_empty())?;
        Some(format!(
            "{before}{ELISION}{:.8}/{name}",
            Digest::of(folder.as_bytes())
        ))
    };
    let veil_whole_word = |word: &str| veil_word(word).unwrap_or(word.to_owned());
    // A text that begins as a path may be one name, with spaces in its folders.
    if text.starts_with('/') {
        return veil_whole_word(text).into();
    }
    String::from_iter(text.split_inclusive(is_boundary).map(veil_whole_word)).into()
}

/// A path may follow an option's letter, or the `:-` of a shell's default. Two slashes begin a host's name, and three a file's.
fn start_of_path(word: &str) -> Option<usize> {
    match word.as_bytes() {
        [b'/', b'/', next, ..] if *next != b'/' => None,
        [b'/', ..] => Some(0),
        [b'-', b'/', ..] => Some(1),
        [b'-', letter, b'/', ..] if letter.is_ascii_alphabetic() => Some(2),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_go_wherever_a_path_stands() {
        for text in [
            "/home/kim/bin/pytest",
            "/home/my kim/bin/pytest",
            "sh -c 'cd /home/kim/app && make >/home/kim/log'",
            "--config=/home/kim/x.toml",
            "-I/home/kim/include",
            "${DATA:-/home/kim/data}",
            "@/home/kim/arguments",
            "PATH=bin:/home/kim/bin",
            "file:///home/kim/x",
        ] {
            let veiled = without_absolute_paths(text);
            assert!(!veiled.contains("kim"), "{veiled}");
            assert_eq!(without_absolute_paths(&veiled), veiled);
        }
        assert!(without_absolute_paths("/usr/bin/pytest").ends_with("/pytest"));
    }

    #[test]
    fn other_slashes_stay() {
        for text in [
            "src/a.rs",
            "./x/y",
            "https://example.com/a/b",
            "1 / 2",
            "$HOME/a/b",
            "/",
            "é/ü",
        ] {
            assert_eq!(without_absolute_paths(text), text);
        }
    }
}
