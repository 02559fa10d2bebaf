//! What the agent is told each round, and what follows from how it ends.

use lanelog_events::{
    AgentEnding, AgentFinished, Assignment, Body, Closure, InputRequested, InputSupplied, Millis,
    Operation, Passage, Stage, Submitted, Task,
};

use super::Next;

/// How often a round's agent is started before its failure ends the run.
const ATTEMPTS: u32 = 3;
/// How many usage limits one round waits out.
const MOST_WAITS: u32 = 12;
/// When an agent does not say when its limit resets, the wait doubles from a minute up to this.
const LONGEST_GUESS: Millis = Millis(32 * Millis::MINUTE.0);

impl Next<'_> {
    pub(super) fn assign(&mut self, assignment: Assignment) {
        self.enter(Stage::Working);
        self.ask(Task::Agent(assignment));
    }

    pub(super) fn begin(&mut self, submitted: &Submitted) {
        self.decide(Body::RequestAccepted(submitted.clone()));
        self.assign(Assignment {
            round: 1,
            last_round: self.run.terms.max_rounds,
            failures: 0,
            waits: 0,
            not_before: None,
            operation: Operation::Work,
            brief: [Passage::Request(submitted.request)]
                .into_iter()
                .chain(super::lane::ground_rules(&self.run.terms))
                .collect(),
            conversation: None,
            heard: 0,
        });
    }

    /// The same assignment, in the conversation that the agent has by now.
    pub(super) fn continued(&self, assignment: Assignment) -> Assignment {
        Assignment {
            conversation: self.run.conversation.clone(),
            ..assignment
        }
    }

    /// Starts a round with something new to tell.
    /// One that a person's word starts is not taken from `max_rounds`.
    pub(super) fn next_round(&mut self, operation: Operation, news: Vec<Passage>) {
        let Some(Assignment {
            round,
            last_round,
            mut brief,
            ..
        }) = self.run.assignment.clone()
        else {
            return;
        };
        let is_granted = news.iter().any(|passage| passage.text().is_some());
        // What the gate said of earlier work is out of date.
        brief.retain(|passage| !matches!(passage, Passage::Gate(_)));
        let heard = brief.len() as u32;
        brief.extend(news);
        let round = round + 1;
        let last_round = last_round + u32::from(is_granted);
        let conversation = self.run.conversation.clone();
        self.assign(Assignment {
            round,
            last_round,
            failures: 0,
            waits: 0,
            not_before: None,
            operation,
            brief,
            conversation,
            heard,
        });
    }

    pub(super) fn pass_on(&mut self, supplied: &InputSupplied) {
        let question = self.run.question.clone().map(Passage::Question);
        self.next_round(
            Operation::Work,
            question
                .into_iter()
                .chain([Passage::Answer(supplied.input)])
                .collect(),
        );
    }

    pub(super) fn after_agent(&mut self, finished: &AgentFinished, assignment: Assignment) {
        let Assignment {
            failures, waits, ..
        } = assignment;
        match &finished.ending {
            AgentEnding::Done => self.open_gate(false),
            AgentEnding::Question => {
                self.enter(Stage::AwaitingInput);
                self.decide(Body::InputRequested(InputRequested {
                    question: finished.words.clone(),
                }));
            }
            AgentEnding::GaveUp => self.end(Closure::Refused, "the agent gave up"),
            // A conversation that cannot be resumed may be the very cause, so the next try starts a
            // new one.
            AgentEnding::Failed(_) if failures + 1 < ATTEMPTS => self.assign(Assignment {
                failures: failures + 1,
                conversation: None,
                ..assignment
            }),
            AgentEnding::Failed(reason) => self.end(
                Closure::Error,
                &format!("the agent failed {ATTEMPTS} times: {reason}"),
            ),
            AgentEnding::Unrunnable(reason) => {
                self.end(Closure::Error, &format!("the agent cannot run: {reason}"))
            }
            // A lane keeps its work, and waits for the next conductor.
            AgentEnding::LoginExpired(_) if self.run.terms.lane.is_some() => {
                self.assign(self.continued(assignment))
            }
            AgentEnding::LoginExpired(words) => self.end(
                Closure::Error,
                &format!("the agent is not logged in: {words}"),
            ),
            AgentEnding::UsageLimit { resets_at, .. } if waits < MOST_WAITS => {
                let now = self.scene.input.at;
                let guess = now.plus(Millis(Millis::MINUTE.0 << waits).min(LONGEST_GUESS));
                let not_before = resets_at.filter(|reset| *reset > now).or(Some(guess));
                self.assign(self.continued(Assignment {
                    waits: waits + 1,
                    not_before,
                    ..assignment
                }));
            }
            AgentEnding::UsageLimit { message, .. } => self.end(
                Closure::Error,
                &format!("the agent's usage limit never reset: {message}"),
            ),
            AgentEnding::Silent => self.run_out(&format!(
                "the agent was silent for its idle_timeout of {}",
                self.run.terms.budgets.idle
            )),
            AgentEnding::Stopped => {}
        }
    }
}
