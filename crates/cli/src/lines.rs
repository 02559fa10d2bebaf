//! JSON values from standard input, one a line, for the servers that a program talks to.

use std::io::{BufRead, StdinLock};

use lanelog_host::provider::wire::{internal_has_room_for, next_line};
use serde_json::Value;

pub struct Lines<R = StdinLock<'static>> {
    pub input: R,
    pub longest: usize,
}

impl Lines {
    pub fn of_stdin(longest: usize) -> Self {
        Self {
            input: std::io::stdin().lock(),
            longest,
        }
    }
}

/// A line that cannot be read gives the reason, and the next is read all the same.
impl<R: BufRead> Iterator for Lines<R> {
    type Item = Result<Value, String>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let Ok(bytes) = next_line(&mut self.input, self.longest)? else {
                self.input.skip_until(b'\n').ok()?;
                return Some(Err(format!("it is longer than {} MiB", self.longest >> 20)));
            };
            let line = lanelog_host::decode(&bytes);
            if !internal_has_room_for(line.as_bytes()) {
                return Some(Err("it has more values than fit in memory".to_owned()));
            }
            if !line.trim().is_empty() {
                return Some(serde_json::from_str(&line).map_err(|error| error.to_string()));
            }
        }
    }
}
