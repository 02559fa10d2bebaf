//! `tui`: sessions and lanes in a terminal. It renders views and events, and sends commands.

mod board;
mod draw;

use std::io::IsTerminal;
use std::path::Path;
use std::time::Duration;

use board::{Board, Typing};
use lanelog_events::{Answer, Verdict};
use lanelog_host::run::RunCommand;
use lanelog_host::{Error, ErrorCode, Result};
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};

use crate::context::Context;
use crate::desk::Desk;
use crate::output::Exit;

const TICK: Duration = Duration::from_millis(100);
const PAGE: usize = 10;

/// ratatui restores the terminal at a panic. A signal is only noted, and ends the loop.
pub fn tui(context: &Context) -> Result<Exit> {
    if !std::io::stdin().is_terminal() || !std::io::stdout().is_terminal() {
        return Err(Error::new(ErrorCode::Usage, "the TUI needs a terminal")
            .hint("`lanelog log --follow` prints events to a pipe"));
    }
    let desk = Desk::open(context, None)?;
    let failed = || Error::io(Path::new("the terminal"));
    let mut board = Board::new(&desk);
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
                if (key.code == KeyCode::Char('c') && key.modifiers == KeyModifiers::CONTROL)
                    || (key.code == KeyCode::Char('q') && board.typing.is_none())
                {
                    return Ok(Exit::Passed);
                }
                board.notice = press(&desk, &mut board, key)
                    .err()
                    .map(|error| error.message);
            }
        }
        Ok(Exit::Interrupted)
    };
    let outcome = show();
    let _ = ratatui::try_restore();
    desk.close();
    outcome
}

/// Whether a command fits the stage is for the engine to say. It answers the approval that was on the screen.
fn press(desk: &Desk, board: &mut Board, key: KeyEvent) -> Result<()> {
    let (session, approval) = board
        .shown
        .as_ref()
        .map(|shown| (shown.standing.row.id, shown.standing.approval.clone()))
        .unzip();
    let open = || {
        approval.clone().flatten().ok_or(Error::new(
            ErrorCode::WrongStage,
            "no approval is open here",
        ))
    };
    let send = |session, command| desk.send(desk.host()?, session, Some(command));
    match (board.typing.take(), key.code) {
        (Some((Typing::Override(id), _)), KeyCode::Char('y' | 'a')) => {
            return desk
                .answer(&id.to_string(), Answer::Approve, None)
                .map(drop);
        }
        (Some((Typing::Cancel(session), _)), KeyCode::Char('y')) => {
            return send(session, RunCommand::Cancel);
        }
        (Some((Typing::Feedback(id), text)), KeyCode::Enter) => {
            return desk
                .answer(&id.to_string(), Answer::Revise, Some(text))
                .map(drop);
        }
        (Some((Typing::Answer(session), text)), KeyCode::Enter) => {
            return send(session, RunCommand::SupplyInput(text));
        }
        (Some((Typing::Override(_) | Typing::Cancel(_), _)), _) | (Some(_), KeyCode::Esc) => {}
        (Some((purpose, mut text)), code) => {
            match code {
                KeyCode::Char(letter) => text.push(letter),
                KeyCode::Backspace => drop(text.pop()),
                _ => {}
            }
            board.typing = Some((purpose, text));
        }
        (None, KeyCode::Char('a')) => match open()? {
            approval if approval.verdict == Some(Verdict::Pass) => {
                return desk
                    .answer(&approval.id.to_string(), Answer::Approve, None)
                    .map(drop);
            }
            approval => board.typing = Some((Typing::Override(approval.id), String::new())),
        },
        (None, KeyCode::Char('r')) => {
            return desk
                .answer(&open()?.id.to_string(), Answer::Reject, None)
                .map(drop);
        }
        (None, KeyCode::Char('v')) => {
            board.typing = Some((Typing::Feedback(open()?.id), String::new()))
        }
        (None, KeyCode::Char('i')) => {
            board.typing = session.map(|session| (Typing::Answer(session), String::new()))
        }
        (None, KeyCode::Char('c')) => {
            board.typing = session.map(|session| (Typing::Cancel(session), String::new()))
        }
        (None, KeyCode::Down | KeyCode::Char('j')) => board.select(board.selected + 1),
        (None, KeyCode::Up | KeyCode::Char('k')) => board.select(board.selected.saturating_sub(1)),
        (None, KeyCode::Tab | KeyCode::Right) => board.turn_tab(1),
        (None, KeyCode::BackTab | KeyCode::Left) => board.turn_tab(2),
        (None, KeyCode::PageDown | KeyCode::Char(' ')) => board.scroll_by(PAGE as isize),
        (None, KeyCode::PageUp) => board.scroll_by(-(PAGE as isize)),
        (None, _) => {}
    }
    Ok(())
}
