//! Splits an agent's shell command into the simple commands that it would run.
//!
//! Nothing is expanded or run, so a script or an alias hides what it does.
//! The turn's end sees the result.

use std::path::{Path, PathBuf};

/// Words that only lead up to the program.
const LEADERS: &[&str] = &[
    "!", "{", "builtin", "command", "do", "elif", "else", "env", "exec", "if", "nice", "nohup",
    "sudo", "then", "time", "timeout", "until", "while", "xargs",
];
const SHELLS: &[&str] = &["bash", "dash", "sh", "zsh"];
const DEEPEST_NESTING: u8 = 4;

#[derive(Debug, PartialEq)]
pub struct Simple {
    pub directory: PathBuf,
    /// Without its folder.
    pub program: String,
    pub arguments: Vec<String>,
}

pub fn commands(script: &str, directory: &Path) -> Vec<Simple> {
    commands_within(script, directory.to_owned(), DEEPEST_NESTING)
}

fn commands_within(script: &str, mut directory: PathBuf, depth: u8) -> Vec<Simple> {
    let mut commands = Vec::new();
    for words in split(&without_here_documents(script)) {
        let leads = |word: &String| {
            LEADERS.contains(&word.as_str())
                || word.contains('=')
                || word.starts_with(|first: char| first == '-' || first.is_ascii_digit())
        };
        let mut words = words.into_iter().skip_while(leads);
        let Some(program) = words
            .next()
            .and_then(|path| path.rsplit('/').next().map(str::to_owned))
        else {
            continue;
        };
        let arguments: Vec<String> = words.collect();
        match (
            program.as_str(),
            arguments.iter().find(|word| !word.starts_with('-')),
        ) {
            // A folder that is named by a variable is most likely this repository.
            ("cd" | "pushd", Some(target)) if directory.join(target).is_dir() => {
                directory.push(target)
            }
            ("eval", _) if depth > 0 => {
                commands.extend(commands_within(
                    &arguments.join(" "),
                    directory.clone(),
                    depth - 1,
                ));
            }
            (shell, Some(inner)) if depth > 0 && SHELLS.contains(&shell) => {
                commands.extend(commands_within(inner, directory.clone(), depth - 1));
            }
            _ => commands.push(Simple {
                directory: directory.clone(),
                program,
                arguments,
            }),
        }
    }
    commands
}

/// A here-document is data, and often a commit message with quotes of its own.
fn without_here_documents(script: &str) -> String {
    let mut kept = String::new();
    let mut lines = script.lines();
    while let Some(line) = lines.next() {
        kept.extend([line, "\n"]);
        let opening = line
            .rsplit_once("<<")
            .filter(|(before, _)| !before.ends_with('<'));
        let name = opening.and_then(|(_, after)| {
            after
                .trim_start_matches(['-', ' ', '\'', '"', '\\'])
                .split(|c: char| !c.is_alphanumeric() && c != '_')
                .next()
        });
        if let Some(name) = name.filter(|name| name.starts_with(char::is_alphabetic)) {
            lines.find(|line| line.trim() == name);
        }
    }
    kept
}

/// The words of each command, with quotes removed and redirections left out.
fn split(script: &str) -> Vec<Vec<String>> {
    let mut commands = Vec::new();
    let mut words = Vec::new();
    let (mut word, mut quote, mut is_redirected): (Option<String>, Option<char>, bool) =
        (None, None, false);
    let mut characters = script.chars().peekable();
    while let Some(character) = characters.next() {
        match (character, quote) {
            (_, Some(open)) if character == open => quote = None,
            ('\\', None | Some('"')) => {
                if let Some(next) = characters.next().filter(|next| *next != '\n') {
                    word.get_or_insert_default().push(next);
                }
            }
            ('\'' | '"', None) => {
                quote = Some(character);
                word = word.take().or(Some(String::new()));
            }
            ('#', None) if word.is_none() => {
                while characters.next_if(|next| *next != '\n').is_some() {}
            }
            ('<' | '>', None) => {
                characters.next_if_eq(&'&');
                words.extend(
                    word.take()
                        .filter(|word| word.parse::<u8>().is_err() && !is_redirected),
                );
                is_redirected = true;
            }
            (' ' | '\t' | '\n' | ';' | '&' | '|' | '(' | ')' | '`', None) => {
                words.extend(word.take().filter(|_| !std::mem::take(&mut is_redirected)));
                if !matches!(character, ' ' | '\t') {
                    commands.push(std::mem::take(&mut words));
                    is_redirected = false;
                }
            }
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    commands.push(words);
    commands
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scripts_give_the_commands_that_a_shell_would_run() {
        for (script, expected) in [
            (
                "git add -A && git commit -m 'a; b' 2>&1 | tail",
                "git add -A / git commit -m a; b / tail",
            ),
            ("FOO=1 env -i /usr/bin/git push >out.txt", "git push"),
            ("bash -lc 'git commit -n'", "git commit -n"),
            ("eval git commit '-n -a'", "git commit -n -a"),
            ("eval eval eval sh -c git", "git"),
            ("eval eval eval eval sh -c git", "sh -c git"),
            ("echo 'git commit' # git push", "echo git commit"),
            (
                "cat <<'EOF' >a\nit's git push\nEOF\ngit \\\n push",
                "cat / git push",
            ),
            ("if true; then (git push); fi", "true / git push / fi"),
        ] {
            let shown = |command: &Simple| {
                format!("{} {}", command.program, command.arguments.join(" "))
                    .trim()
                    .to_owned()
            };
            assert_eq!(
                commands(script, Path::new("/"))
                    .iter()
                    .map(shown)
                    .collect::<Vec<_>>()
                    .join(" / "),
                expected
            );
        }
    }
}
