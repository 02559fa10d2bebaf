//! Reads the patches that git writes. Inside a hunk, only a line's first character says what it is.

use std::ops::Range;

use lanelog_events::{FileStatus, RepoPath, text};

/// Begins the line that stands where the middle of a very long text was left out.
pub const GAP_OPENING: &str = "\n[lanelog left out ";
const FILE_OPENING: &str = "diff --git ";

#[derive(Debug)]
pub struct FilePatch {
    pub path: RepoPath,
    pub status: FileStatus,
    pub renamed_from: Option<RepoPath>,
    /// Git's modes, such as `100755`, where the patch names them.
    pub old_mode: Option<String>,
    pub new_mode: Option<String>,
    pub is_binary: bool,
    /// The patch lacks its end.
    pub is_cut: bool,
    pub added: usize,
    pub removed: usize,
    /// How many of its lines end in CRLF, and how many in LF alone.
    pub crlf_lines: usize,
    pub lf_lines: usize,
    /// How many of its added lines have a character that shows as nothing.
    pub lines_with_unseen: usize,
    /// Where its hunks lie in the patch.
    pub hunks: Range<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineEnd {
    Lf,
    CrLf,
    /// It is the file's last, and has none.
    Missing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line<'a> {
    pub number: u32,
    pub text: &'a str,
    pub end: LineEnd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry<'a> {
    /// A hunk's first line, or any other that is none of the file's.
    Heading(&'a str),
    Same {
        old_number: u32,
        line: Line<'a>,
    },
    Removed(Line<'a>),
    Added(Line<'a>),
}

/// A byte that is not UTF-8 becomes an escape, so that two lines which differ in one look
/// different.
pub fn as_text(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    text
}

/// The lines of one file's hunks, with their numbers.
pub fn entries(hunks: &str) -> impl Iterator<Item = Entry<'_>> {
    let mut lines = hunks.split_terminator('\n').peekable();
    let mut old_number = 1;
    let mut new_number = 1;
    std::iter::from_fn(move || {
        let whole = lines.next()?;
        let rest = whole.get(1..).unwrap_or_default();
        let is_last = lines.next_if(|next| next.starts_with('\\')).is_some();
        let (text, end) = match rest.strip_suffix('\r') {
            _ if is_last => (rest, LineEnd::Missing),
            Some(text) => (text, LineEnd::CrLf),
            None => (rest, LineEnd::Lf),
        };
        let take = |next: &mut u32| Line {
            number: std::mem::replace(next, next.saturating_add(1)),
            text,
            end,
        };
        Some(match whole.as_bytes() {
            [b'+', ..] => Entry::Added(take(&mut new_number)),
            [b'-', ..] => Entry::Removed(take(&mut old_number)),
            [b' ', ..] => Entry::Same {
                old_number: take(&mut old_number).number,
                line: take(&mut new_number),
            },
            _ => {
                (old_number, new_number) = first_numbers(whole).unwrap_or((old_number, new_number));
                Entry::Heading(whole)
            }
        })
    })
}

/// Of `@@ -12,7 +14,9 @@`.
fn first_numbers(heading: &str) -> Option<(u32, u32)> {
    let (old, new) = heading.strip_prefix("@@ -")?.split_once(" +")?;
    let first = |range: &str| range.split([',', ' ']).next()?.parse().ok();
    Some((first(old)?, first(new)?))
}

/// A name as git writes it: bare, or in quotes with C's escapes.
fn unquoted(name: &str) -> Vec<u8> {
    let Some(inner) = name
        .strip_prefix('"')
        .and_then(|name| name.strip_suffix('"'))
    else {
        return name.as_bytes().to_vec();
    };
    let mut unquoted = Vec::new();
    let mut bytes = inner.bytes();
    while let Some(byte) = bytes.next() {
        if byte != b'\\' {
            unquoted.push(byte);
            continue;
        }
        unquoted.push(match bytes.next().unwrap_or(b'\\') {
            b'a' => 0x07,
            b'b' => 0x08,
            b't' => b'\t',
            b'n' => b'\n',
            b'v' => 0x0b,
            b'f' => 0x0c,
            b'r' => b'\r',
            first @ b'0'..=b'3' => {
                let digits = bytes.by_ref().take(2);
                digits.fold(first & 7, |value, digit| value << 3 | digit & 7)
            }
            other => other,
        });
    }
    unquoted
}

/// Of `a/NAME b/NAME`. A name may hold spaces, but the two differ only in a rename, which names
/// them
/// again.
fn path_in(names: &str) -> RepoPath {
    let second = unquoted(names.get(names.len() / 2 + 1..).unwrap_or(names));
    RepoPath::from_bytes(second.strip_prefix(b"b/").unwrap_or(&second))
}

fn has_unseen(line: &str) -> bool {
    // This has no branch, so that most lines take a few instructions.
    let is_unusual = |byte: u8| (byte != b'\t') & !(b' '..=b'~').contains(&byte);
    let may_have = line.bytes().fold(false, |any, byte| any | is_unusual(byte));
    may_have && text::visible(line) != line
}

impl FilePatch {
    /// `section` follows `diff --git `, and lies at `start` in its patch.
    fn read(section: &str, start: usize, is_cut: bool) -> Self {
        let hunks_at = section.find("\n@@").map_or(section.len(), |at| at + 1);
        let mut header = section[..hunks_at].split('\n');
        let mut file = Self {
            path: path_in(header.next().unwrap_or_default()),
            status: FileStatus::Modified,
            renamed_from: None,
            old_mode: None,
            new_mode: None,
            is_binary: false,
            is_cut,
            added: 0,
            removed: 0,
            crlf_lines: 0,
            lf_lines: 0,
            lines_with_unseen: 0,
            hunks: start + hunks_at..start + section.len(),
        };
        header.for_each(|line| file.note(line));
        entries(&section[hunks_at..]).for_each(|entry| file.count(entry));
        file
    }

    fn note(&mut self, line: &str) {
        if let Some(mode) = line.strip_prefix("new file mode ") {
            self.status = FileStatus::Added;
            self.new_mode = Some(mode.to_owned());
        } else if let Some(mode) = line.strip_prefix("deleted file mode ") {
            self.status = FileStatus::Deleted;
            self.old_mode = Some(mode.to_owned());
        } else if let Some(mode) = line.strip_prefix("old mode ") {
            self.old_mode = Some(mode.to_owned());
        } else if let Some(mode) = line.strip_prefix("new mode ") {
            self.new_mode = Some(mode.to_owned());
        } else if let Some(name) = line.strip_prefix("rename from ") {
            self.status = FileStatus::Renamed;
            self.renamed_from = Some(RepoPath::from_bytes(&unquoted(name)));
        } else if let Some(name) = line.strip_prefix("rename to ") {
            self.path = RepoPath::from_bytes(&unquoted(name));
        } else if let Some(mode) = line
            .strip_prefix("index ")
            .and_then(|rest| rest.split(' ').nth(1))
        {
            // It has not changed, but the lines of a link or a submodule are no file's.
            self.new_mode = (!mode.starts_with("100")).then(|| mode.to_owned());
        } else if line.starts_with("Binary files ") {
            self.is_binary = true;
        }
    }

    fn count(&mut self, entry: Entry) {
        let line = match entry {
            Entry::Heading(_) => return,
            Entry::Same { line, .. } => line,
            Entry::Removed(line) => {
                self.removed += 1;
                line
            }
            Entry::Added(line) => {
                self.added += 1;
                self.lines_with_unseen += usize::from(has_unseen(line.text));
                line
            }
        };
        self.crlf_lines += usize::from(line.end == LineEnd::CrLf);
        self.lf_lines += usize::from(line.end == LineEnd::Lf);
    }
}

/// The files of a patch, in its order. One whose header lay in a gap is not among them.
pub fn files(patch: &str) -> Vec<FilePatch> {
    let bytes = patch.as_bytes();
    let begins_line = |at: &usize| *at == 0 || bytes[at - 1] == b'\n';
    let starts = Vec::from_iter(memchr::memmem::find_iter(bytes, FILE_OPENING).filter(begins_line));
    let ends = starts.iter().copied().skip(1).chain([patch.len()]);
    let gap = memchr::memmem::Finder::new(GAP_OPENING);
    let read = |(opening, end): (&usize, usize)| {
        let start = opening + FILE_OPENING.len();
        let cut_at = gap.find(&bytes[start..end]).map(|at| start + at);
        FilePatch::read(
            &patch[start..cut_at.unwrap_or(end)],
            start,
            cut_at.is_some(),
        )
    };
    starts.iter().zip(ends).map(read).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATCH: &str = "diff --git a/a b.c b/a b.c\nold mode 100644\nnew mode 100755\n\
        --- a/a b.c\t\n+++ b/a b.c\t\n@@ -7,3 +9,4 @@ int main()\n same\r\n--- comment\n+++i;\n\
        +diff --git a/x b/x\n-last\n\\ No newline at end of file\n+l\u{202e}ast\n\
        diff --git a/old \"b/n\\tew\\377\"\nrename from old\nrename to \"n\\tew\\377\"\n\
        diff --git \"a/p\\\"\" \"b/p\\\"\"\nnew file mode 100644\n\
        Binary files /dev/null and b/p differ\n";

    #[test]
    fn content_is_never_taken_for_a_header() {
        let files = files(PATCH);
        let line = |number, text, end| Line { number, text, end };
        assert_eq!(
            Vec::from_iter(entries(&PATCH[files[0].hunks.clone()])),
            [
                Entry::Heading("@@ -7,3 +9,4 @@ int main()"),
                Entry::Same {
                    old_number: 7,
                    line: line(9, "same", LineEnd::CrLf)
                },
                Entry::Removed(line(8, "-- comment", LineEnd::Lf)),
                Entry::Added(line(10, "++i;", LineEnd::Lf)),
                Entry::Added(line(11, "diff --git a/x b/x", LineEnd::Lf)),
                Entry::Removed(line(9, "last", LineEnd::Missing)),
                Entry::Added(line(12, "l\u{202e}ast", LineEnd::Lf)),
            ]
        );
        let file = &files[0];
        assert_eq!(
            (
                file.added,
                file.removed,
                file.crlf_lines,
                file.lines_with_unseen
            ),
            (3, 2, 1, 1)
        );
    }

    #[test]
    fn names_come_back_as_they_are_on_disk() {
        let files = files(PATCH);
        assert_eq!(
            Vec::from_iter(files.iter().map(|file| file.path.to_bytes())),
            [&b"a b.c"[..], b"n\tew\xff", b"p\""]
        );
        assert_eq!(files[0].new_mode.as_deref(), Some("100755"));
        assert_eq!(files[1].renamed_from, Some(RepoPath::new("old")));
        assert!(files[2].is_binary && files[2].status == FileStatus::Added);
    }

    #[test]
    fn what_follows_a_gap_is_not_given_to_the_file_before_it() {
        let patch = format!(
            "diff --git a/a b/a\n@@ -0,0 +1,9 @@\n+one{GAP_OPENING}9 bytes]\n+other\n\
             diff --git a/z b/z\n@@ -0,0 +1 @@\n+z\n"
        );
        let seen = |file: &FilePatch| (file.is_cut, file.added);
        assert_eq!(
            Vec::from_iter(files(&patch).iter().map(seen)),
            [(true, 1), (false, 1)]
        );
    }
}
