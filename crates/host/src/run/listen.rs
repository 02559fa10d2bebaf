//! Listens to an agent at work: records what it does, and ends it when its round is over.

use std::time::{Duration, Instant};

use lanelog_agents::Engagement;
use lanelog_agents::stream::Reader;
use lanelog_events::{AgentEnding, AgentFinished, Body, Ending, Millis, SessionId};
use lanelog_system::process::{Job, Limit, Peer, Silence, Stream};

use super::watch::POLL;
use crate::Result;
use crate::launcher::Launcher;
use crate::output::Output;
use crate::recorder::Recorder;

/// How long an agent that has said its last words gets to end by itself.
const FAREWELL: Duration = Duration::from_secs(5);
/// How long one gets to heed a cancel.
const CANCEL_PATIENCE: Duration = Duration::from_secs(1);
const LONGEST_MESSAGE: usize = 4 << 20;

pub(super) struct Listener<'a> {
    launcher: Launcher<'a>,
    recorder: &'a mut Recorder,
    session: SessionId,
    idle: Millis,
    last_heard: Instant,
    heard: Heard,
}

/// All that came of one start of an agent.
pub(super) struct Heard {
    reader: Reader,
    transcript: Output,
    /// How its process ended. Absent if the run no longer wanted it.
    ending: Option<Ending>,
    /// Why it was ended early: a failure to record, or what it was seen doing.
    cut_short: Option<Result<AgentEnding>>,
}

impl<'a> Listener<'a> {
    pub fn new(
        launcher: Launcher<'a>,
        recorder: &'a mut Recorder,
        session: SessionId,
        engagement: &Engagement,
        mut reader: Reader,
    ) -> Result<Self> {
        recorder.commit(session, reader.take())?;
        Ok(Self {
            launcher,
            recorder,
            session,
            idle: engagement.idle,
            last_heard: Instant::now(),
            heard: Heard {
                reader,
                transcript: Output::new(launcher.workspace)?,
                ending: None,
                cut_short: None,
            },
        })
    }

    /// With no bytes, it only looks at the clock.
    fn hear(&mut self, stream: Stream, bytes: &[u8]) {
        let heard = &mut self.heard;
        heard.transcript.push(bytes);
        heard.reader.read(stream, bytes);
        let seen = heard.reader.take();
        if !bytes.is_empty() || !seen.is_empty() {
            self.last_heard = Instant::now();
        }
        if !seen.is_empty()
            && let Err(error) = self.recorder.commit(self.session, seen)
        {
            heard.cut_short.get_or_insert(Err(error));
        }
        let silence = self.last_heard.elapsed();
        if heard.reader.has_finished() && silence > FAREWELL.min(self.idle.duration()) {
            // What keeps it alive, such as a server that it started, is no work of its own.
            heard.ending = Some(Ending::Exited(0));
        } else if heard.cut_short.is_none() {
            let is_silent = silence > self.idle.duration();
            let silent = is_silent.then_some(AgentEnding::Silent);
            heard.cut_short = heard.reader.hopeless().or(silent).map(Ok);
        }
        if heard.cut_short.is_some() {
            self.launcher.cutoff.stop.set(true);
        }
    }

    /// For an agent that only prints.
    pub fn follow(mut self, mut job: Job) -> Heard {
        // An agent that only lingers is ended without stopping the rest of the round's work.
        let run_stop = std::mem::take(&mut job.stop);
        job.stop.set(run_stop.is_set());
        let launcher = self.launcher;
        let ending = launcher.run(&job, &mut |stream, bytes| {
            self.hear(stream, bytes);
            job.stop
                .set(run_stop.is_set() || self.heard.ending.is_some());
        });
        self.heard.ending = ending.ok().or(self.heard.ending);
        self.heard
    }

    /// For an agent that speaks ACP.
    pub fn converse(mut self, job: Job) -> Heard {
        self.heard.ending = match Peer::start(job, &self.launcher.workspace.keeper, LONGEST_MESSAGE)
        {
            Ok(mut peer) => self.talk_to(&mut peer),
            Err(error) => Some(Ending::Unrunnable(format!("could not be started: {error}"))),
        };
        self.heard
    }

    fn talk_to(&mut self, peer: &mut Peer) -> Option<Ending> {
        while !self.heard.reader.has_finished() {
            let input = self.heard.reader.take_input();
            let sent = peer.send(&input, &Limit::new(self.idle, None));
            match sent.and_then(|()| peer.receive(&Limit::new(POLL.into(), None))) {
                Ok(line) => self.hear(Stream::Out, &line),
                Err(Silence::TimedOut | Silence::LineTooLong) => self.hear(Stream::Out, &[]),
                Err(Silence::Ended) => break,
                Err(Silence::Stopped) => {
                    self.heard.reader.cancel();
                    peer.send_last(&self.heard.reader.take_input());
                    peer.close(CANCEL_PATIENCE);
                    return None;
                }
            }
        }
        let (ending, complaints) = peer
            .close(FAREWELL)
            .unwrap_or((Ending::Exited(0), String::new()));
        self.heard.transcript.push(complaints.as_bytes());
        self.heard.reader.read(Stream::Err, complaints.as_bytes());
        Some(ending)
    }
}

impl Heard {
    /// Its last observations, and how it ended.
    pub fn conclude(self) -> Result<(Vec<Body>, AgentFinished)> {
        let (seen, told, words) = self.reader.finish(self.ending);
        let finished = AgentFinished {
            ending: self.cut_short.unwrap_or(Ok(told))?,
            words,
            transcript: Some(self.transcript.finish()?.0),
            ignored: Vec::new(),
        };
        Ok((seen, finished))
    }
}
