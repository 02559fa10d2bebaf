//! Says at a terminal what a long gate is waiting for. A quick one shows nothing.

use std::io::IsTerminal;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use lanelog_events::{Body, Event};

const DELAY: Duration = Duration::from_millis(300);
const TICK: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Progress(Option<ProgressBar>);

impl Progress {
    pub fn during<T>(work: impl FnOnce(&Self) -> T) -> T {
        if !std::io::stderr().is_terminal() {
            return work(&Self(None));
        }
        let style = ProgressStyle::with_template("{spinner} {wide_msg} {elapsed}")
            .expect("the template is valid");
        let bar = &ProgressBar::hidden()
            .with_style(style)
            .with_message("reading the change");
        std::thread::scope(|scope| {
            let (_until_done, done) = mpsc::channel::<()>();
            scope.spawn(move || {
                if done.recv_timeout(DELAY) == Err(RecvTimeoutError::Timeout) {
                    bar.set_draw_target(ProgressDrawTarget::stderr());
                    while done.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                        bar.tick();
                    }
                    bar.finish_and_clear();
                }
            });
            work(&Self(Some(bar.clone())))
        })
    }

    /// Takes the spinner off the screen while something else is printed.
    pub fn make_room(&self, print: impl FnOnce()) {
        match &self.0 {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }

    pub fn follow(&self, event: &Event) {
        if let (Some(bar), Body::EffectRequested(effect)) = (&self.0, &event.body) {
            bar.set_message(format!("waiting for {}", effect.need));
        }
    }
}
