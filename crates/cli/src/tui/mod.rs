//! `tui`: sessions and lanes in a terminal. It renders views and events, and sends commands.

mod board;
mod draw;

use std::io::IsTerminal;
use std::path::Path;
use std::time::Duration;

use board::{Board, Typing};
use lanelog_events::Answer;
use lanelog_host::client::{Cancel, Resume, SupplyInput};
use lanelog_host::{Error, ErrorCode, Result};
use ratatui::crossterm::event::{self, Event, KeyCode, KeyModifiers};

use crate::context::Context;
use crate::output::Exit;
use crate::service::Service;

const TICK: Duration = Duration::from_millis(100);
const PAGE: isize = 10;

/// ratatui restores the terminal at a panic. A signal is only noted, and ends the loop.
pub fn tui(context: &Context) -> Result<Exit> {
    if !std::io::stdin().is_terminal() || !std::io::stdout().is_terminal() {
        return Err(Error::new(ErrorCode::Usage, "the TUI needs a terminal")
            .hint("`lanelog log --follow` prints events to a pipe"));
    }
    let service = Service::open(context, None)?;
    let failed = || Error::io(Path::new("the terminal"));
    let mut board = Board::new(&service);
    let mut terminal = ratatui::try_init().map_err(failed())?;
    let mut show = || {
        while !lanelog_host::is_interrupted() {
            board.refresh()?;
            terminal
                .draw(|frame| draw::draw(frame, &mut board))
                .map_err(failed())?;
            if event::poll(TICK).map_err(failed())?
                && let Event::Key(key) = event::read().map_err(failed())?
            {
                let is_ctrl_c =
                    key.code == KeyCode::Char('c') && key.modifiers == KeyModifiers::CONTROL;
                let is_quit = key.code == KeyCode::Char('q') && board.typing.is_none();
                if is_ctrl_c || is_quit {
                    return Ok(Exit::Passed);
                }
                let outcome = match board.typing.take() {
                    Some((purpose, text)) => type_key(&mut board, purpose, text, key.code),
                    None => press(&mut board, key.code),
                };
                board.notice = outcome.err().map(|error| error.message);
            }
        }
        Ok(Exit::Interrupted)
    };
    let outcome = show();
    let _ = ratatui::try_restore();
    service.close();
    outcome
}

/// A key while the bottom line asks for something.
fn type_key(board: &mut Board, purpose: Typing, mut text: String, key: KeyCode) -> Result<()> {
    let service = board.service;
    match (purpose, key) {
        (Typing::Override(id), KeyCode::Char('y' | 'a')) => {
            service.answer(&id.to_string(), Answer::Approve, None)?;
        }
        (Typing::Cancel(session), KeyCode::Char('y')) => {
            service.send(Cancel::new(session))?;
        }
        (Typing::Feedback(id), KeyCode::Enter) => {
            service.answer(&id.to_string(), Answer::Revise, Some(text))?;
        }
        (Typing::Answer(session), KeyCode::Enter) => {
            service.send(SupplyInput::new(session, text))?;
        }
        (Typing::Search, KeyCode::Enter) => board.search_for(text),
        (Typing::Override(_) | Typing::Cancel(_), _) | (_, KeyCode::Esc) => {}
        (purpose, key) => {
            if let KeyCode::Char(letter) = key {
                text.push(letter);
            } else if key == KeyCode::Backspace {
                text.pop();
            }
            board.typing = Some((purpose, text));
        }
    }
    Ok(())
}

/// It answers the approval that was on the screen. Whether that fits is for the engine to say.
fn press(board: &mut Board, key: KeyCode) -> Result<()> {
    let service = board.service;
    let overview = board.shown.as_ref().map(|shown| &shown.overview);
    let session = overview.map(|overview| overview.row.id);
    let approval = overview
        .and_then(|overview| overview.approval.clone())
        .ok_or(Error::new(
            ErrorCode::WrongStage,
            "no approval is open here",
        ));
    let mut asked_for = None;
    match key {
        KeyCode::Char('a') => {
            let approval = approval?;
            if !approval.calls_for_second_thought() {
                service.answer(&approval.id.to_string(), Answer::Approve, None)?;
            } else {
                asked_for = Some(Typing::Override(approval.id));
            }
        }
        KeyCode::Char('r') => {
            service.answer(&approval?.id.to_string(), Answer::Reject, None)?;
        }
        KeyCode::Char('v') => asked_for = Some(Typing::Feedback(approval?.id)),
        KeyCode::Char('i') => asked_for = session.map(Typing::Answer),
        KeyCode::Char('c') => asked_for = session.map(Typing::Cancel),
        KeyCode::Char('/') => asked_for = Some(Typing::Search),
        KeyCode::Char('u') => {
            if let Some(session) = session {
                service.send(Resume::new(session))?;
            }
        }
        KeyCode::Down | KeyCode::Char('j') => board.select(board.selected + 1),
        KeyCode::Up | KeyCode::Char('k') => board.select(board.selected.saturating_sub(1)),
        KeyCode::Tab | KeyCode::Right => board.turn_tab(1),
        KeyCode::BackTab | KeyCode::Left => board.turn_tab(2),
        KeyCode::PageDown | KeyCode::Char(' ') => board.scroll_by(PAGE),
        KeyCode::PageUp => board.scroll_by(-PAGE),
        _ => {}
    }
    board.typing = asked_for.map(|purpose| (purpose, String::new()));
    Ok(())
}
