//! Draws the board. It keeps nothing, so a resize is only another draw.

use lanelog_events::{Event, Verdict, text};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, List, ListState, Paragraph};

use super::board::{Board, SessionPane, Tab, Typing};
use crate::output::Tone;
use crate::render::in_words;

const LABEL_WIDTH: usize = 10;
const MOST_FINDINGS: usize = 1000;

fn toned(word: &str, words: String) -> Span<'static> {
    words.fg(match Tone::of(word) {
        Tone::Good => Color::Green,
        Tone::Bad => Color::Red,
        Tone::Warn => Color::Yellow,
        Tone::Busy => Color::Cyan,
        Tone::Plain => Color::Reset,
    })
}

/// Outside text as plain lines of at most this many characters.
fn wrapped(words: &str, width: usize) -> Vec<String> {
    let width = width.max(1);
    let mut lines = Vec::new();
    for line in text::plain(words).replace('\t', "    ").lines() {
        let mut rest = line;
        while let Some((end, _)) = rest.char_indices().nth(width) {
            let (piece, after) =
                rest.split_at(rest[..end].rfind(' ').map_or(end, |space| space + 1));
            lines.push(piece.to_owned());
            rest = after;
        }
        if !rest.is_empty() {
            lines.push(rest.to_owned());
        }
    }
    lines
}

fn stream(shown: &SessionPane, width: usize) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    for entry in &shown.timeline {
        if let Some(round) = entry.round {
            lines.push(Line::from(format!("Round {round}").bold()));
        }
        for (index, piece) in wrapped(&entry.text, width.saturating_sub(LABEL_WIDTH))
            .into_iter()
            .enumerate()
        {
            let label = format!(
                "{:LABEL_WIDTH$.9}",
                if index == 0 { entry.label } else { "" }
            );
            lines.push(Line::from(vec![
                label.dim(),
                toned(entry.verdict.map_or("", Verdict::word), piece),
            ]));
        }
    }
    lines
}

fn findings(shown: &SessionPane, width: usize) -> Vec<Line<'static>> {
    let Some((_, delivery)) = shown.delivery.as_ref().and_then(Event::delivery) else {
        return vec!["No gate has run in it yet.".into()];
    };
    let mut lines = vec![Line::from(
        toned(
            delivery.verdict.word(),
            crate::render::delivery::headline(delivery),
        )
        .bold(),
    )];
    for finding in delivery.findings.iter().take(MOST_FINDINGS) {
        let heading = text::line(
            &format!(
                "{} {} {}",
                finding.rule,
                finding.place().unwrap_or_default(),
                finding.id
            ),
            width,
        );
        lines.push(Line::from(vec![
            toned(finding.tier.word(), format!("{} ", finding.tier)),
            heading.into(),
        ]));
        lines.extend(
            wrapped(&finding.message, width.saturating_sub(2))
                .into_iter()
                .map(|piece| Line::from(format!("  {piece}").dim())),
        );
    }
    lines.extend(
        delivery
            .gaps()
            .iter()
            .flat_map(|gap| wrapped(gap, width))
            .map(|piece| Line::from(piece.yellow())),
    );
    lines
}

/// Long lines are wrapped, since what lay past the edge would be approved unseen.
fn diff(shown: &SessionPane, width: usize) -> Vec<Line<'static>> {
    let diff = shown
        .diff
        .as_deref()
        .unwrap_or("There is no diff until an approval is asked for.");
    let mut lines = Vec::new();
    for line in diff.lines() {
        let style = match line.as_bytes() {
            [b'+', ..] => Style::new().green(),
            [b'-', ..] => Style::new().red(),
            _ => Style::new(),
        };
        lines.extend(
            in_columns(line, width)
                .into_iter()
                .map(|piece| Line::styled(piece.to_owned(), style)),
        );
    }
    lines
}

/// Cuts a line into pieces that fit. A character outside ASCII may take two columns.
fn in_columns(line: &str, width: usize) -> Vec<&str> {
    let mut pieces = Vec::new();
    let mut start = 0;
    let mut used = 0;
    for (at, character) in line.char_indices() {
        let columns = if character.is_ascii() { 1 } else { 2 };
        if used > 0 && used + columns > width {
            pieces.push(&line[start..at]);
            start = at;
            used = 0;
        }
        used += columns;
    }
    pieces.push(&line[start..]);
    pieces
}

fn footer(board: &Board) -> Line<'static> {
    let overview = board
        .shown
        .as_ref()
        .map(|shown| &shown.overview)
        .filter(|_| !board.service.is_read_only());
    let selected = board.entries.get(board.selected);
    let can_resume = selected.is_some_and(|entry| entry.can_resume);
    let approval = overview.and_then(|overview| overview.approval.as_ref());
    let commands = match overview {
        Some(_) if can_resume => "u resume  c cancel  ",
        Some(overview) if overview.approval.is_some() => "a approve  r reject  v revise  ",
        Some(overview) if overview.row.question.is_some() => "i answer  c cancel  ",
        Some(overview) if Tone::of(&overview.row.state) == Tone::Busy => "c cancel  ",
        _ => "",
    };
    match (&board.typing, &board.notice) {
        (Some((Typing::Override(_), _)), _) => {
            let doubt = match approval.and_then(|approval| approval.verdict) {
                Some(Verdict::Pass) => "Your uncommitted changes are gone.",
                _ => "No gate has passed this.",
            };
            format!("{doubt} Approve it anyway? y/n").yellow().into()
        }
        (Some((Typing::Search, typed)), _) => {
            format!("Search (Enter finds, or with no words lists all): {typed}▏").into()
        }
        (Some((Typing::Cancel(_), _)), _) => "Cancel this run? y/n".yellow().into(),
        (Some((Typing::Feedback(_), typed)), _) => {
            format!("Feedback (Enter sends, Esc leaves): {typed}▏").into()
        }
        (Some((Typing::Answer(_), typed)), _) => {
            format!("Answer (Enter sends, Esc leaves): {typed}▏").into()
        }
        (None, Some(notice)) => text::line(notice, 300).red().into(),
        (None, None) => Line::from(vec![
            commands.bold(),
            "↑↓ select  / search  Tab view  PgUp PgDn scroll  q quit".dim(),
        ]),
    }
}

pub fn draw(frame: &mut Frame, board: &mut Board) {
    let [body, bottom] =
        Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]).areas(frame.area());
    let [left, right] = if body.width < 80 {
        Layout::vertical([Constraint::Percentage(30), Constraint::Fill(1)]).areas(body)
    } else {
        Layout::horizontal([Constraint::Length(40), Constraint::Fill(1)]).areas(body)
    };
    let entries = board.entries.iter().map(|entry| {
        let state = toned(&entry.state, in_words(&entry.state));
        vec![
            Line::from(entry.title.clone()),
            Line::from(vec!["  ".into(), state, format!("  {}", entry.name).dim()]),
        ]
    });
    let title = match board.search.as_str() {
        "" => " Lanes and sessions ".to_owned(),
        words => format!(" Sessions with: {words} "),
    };
    let list = List::new(entries)
        .block(Block::bordered().title(title))
        .highlight_style(Style::new().reversed());
    frame.render_stateful_widget(
        list,
        left,
        &mut ListState::default().with_selected(Some(board.selected)),
    );

    let tab = |(tab, name): (Tab, &'static str)| {
        if tab == board.tab {
            name.reversed()
        } else {
            name.into()
        }
    };
    let block = Block::bordered().title(Line::from_iter(
        [
            (Tab::Stream, " Stream "),
            (Tab::Findings, " Findings "),
            (Tab::Diff, " Diff "),
        ]
        .map(tab),
    ));
    let width = usize::from(block.inner(right).width);
    let height = usize::from(block.inner(right).height);
    let lines = match (&board.shown, board.tab, board.entries.get(board.selected)) {
        (Some(shown), Tab::Stream, _) => stream(shown, width),
        (Some(shown), Tab::Findings, _) => findings(shown, width),
        (Some(shown), Tab::Diff, _) => diff(shown, width),
        (None, _, Some(entry)) => vec![
            text::line(
                entry
                    .reason
                    .as_deref()
                    .unwrap_or("It starts at the next `lanelog conduct`."),
                width,
            )
            .into(),
        ],
        (None, _, None) if !board.search.is_empty() => vec!["No session has those words.".into()],
        (None, _, None) => vec!["Nothing yet. Try `lanelog gate` or `lanelog run`.".into()],
    };
    let hidden = lines.len().saturating_sub(height);
    board.scroll = board.scroll.min(hidden);
    let first = if board.tab == Tab::Stream {
        hidden - board.scroll
    } else {
        board.scroll
    };
    frame.render_widget(
        Paragraph::new(Vec::from_iter(lines.into_iter().skip(first).take(height))).block(block),
        right,
    );
    frame.render_widget(footer(board), bottom);
}

#[cfg(test)]
mod tests {
    use ratatui::Terminal;
    use ratatui::backend::TestBackend;

    use super::*;
    use crate::context::Context;
    use crate::service::Service;

    #[test]
    fn a_recorded_run_is_drawn_in_each_tab_and_at_any_size() {
        let bundle = concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/../../tests/golden/format-1/bundles/fj24yb1m90zg.bundle"
        );
        let service = Service::open(&Context::of_record(bundle.into()), None).unwrap();
        let mut board = Board::new(&service);
        board.refresh().unwrap();
        let screen = |board: &mut Board, width, height| {
            let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
            terminal.draw(|frame| draw(frame, board)).unwrap();
            terminal.backend().to_string()
        };
        for name in ["stream", "findings", "diff"] {
            insta::assert_snapshot!(name, screen(&mut board, 110, 24));
            board.turn_tab(1);
        }
        insta::assert_snapshot!("narrow", screen(&mut board, 48, 16));
        assert_eq!(screen(&mut board, 1, 1).lines().count(), 1);
    }
}
