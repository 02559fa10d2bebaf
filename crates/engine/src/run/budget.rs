//! Budgets for time, tokens and cost: a warning at four fifths, and the end at the limit.

use lanelog_events::{
    AgentSpec, Body, Budget, BudgetWarning, Budgets, CommandRefused, Millis, RefusalCode,
    Timestamp, Usage,
};

use super::{Next, Run};

/// A budget that could never be kept is refused before any work.
pub fn admit(agent: &AgentSpec, budgets: &Budgets) -> Result<(), CommandRefused> {
    let abilities = agent.abilities();
    let (what, flag) = match budgets {
        Budgets {
            tokens: Some(_), ..
        } if !abilities.reports_tokens => ("tokens", "--max-tokens"),
        Budgets { cost: Some(_), .. } if !abilities.reports_cost => ("cost", "--max-cost"),
        _ => return Ok(()),
    };
    Err(CommandRefused {
        code: RefusalCode::BudgetUnsupported,
        message: format!(
            "the agent `{}` reports no {what}, so that budget cannot be kept",
            agent.name
        ),
        hint: format!("leave {flag} out, and bound the run with --max-time"),
    })
}

fn warning_point(limit: u64) -> u64 {
    limit - limit / 5
}

impl Run {
    /// When the host is to tell the engine the time.
    pub fn wake_at(&self, now: Timestamp) -> Option<Timestamp> {
        let limit = self
            .terms
            .budgets
            .time
            // A signer that hung may have used up the time, and that must not cost the work.
            .filter(|_| !self.owes_commit)
            .filter(|_| self.is_on_the_clock() && !self.is_settling())?
            .0;
        let point = if self.warned.contains(&Budget::Time) {
            limit
        } else {
            warning_point(limit)
        };
        Some(now.plus(Millis(point.saturating_sub(self.worked(now).0))))
    }
}

pub(crate) struct Account {
    budget: Budget,
    pub spent: u64,
    pub limit: u64,
    /// What to say once it has run out.
    pub reason: String,
}

pub(crate) fn accounts(
    budgets: &Budgets,
    usage: &Usage,
    time: Millis,
) -> impl Iterator<Item = Account> + use<> {
    // What is read from a cache costs little, and would be counted again at every call.
    let tokens = usage
        .input_tokens
        .saturating_add(usage.cache_write_tokens)
        .saturating_add(usage.output_tokens);
    let account = |budget, spent, limit, reason| Account {
        budget,
        spent,
        limit,
        reason,
    };
    let accounts = [
        budgets.time.map(|limit| {
            account(
                Budget::Time,
                time.0,
                limit.0,
                format!("the time budget of {limit} ran out"),
            )
        }),
        budgets.tokens.map(|limit| {
            account(
                Budget::Tokens,
                tokens,
                limit,
                format!("the budget of {limit} tokens ran out, at {tokens}"),
            )
        }),
        budgets.cost.map(|limit| {
            account(
                Budget::Cost,
                usage.cost_usd.unwrap_or_default().0,
                limit.0,
                format!("the cost budget of {limit} ran out"),
            )
        }),
    ];
    accounts.into_iter().flatten()
}

impl Next<'_> {
    pub(super) fn mind_budgets(&mut self) {
        for Account {
            budget,
            spent,
            limit,
            reason,
        } in accounts(
            &self.run.terms.budgets,
            &self.run.usage,
            self.run.worked(self.scene.input.at),
        ) {
            if spent >= warning_point(limit) && !self.run.warned.contains(&budget) {
                self.decide(Body::BudgetWarning(BudgetWarning {
                    budget,
                    spent,
                    limit,
                }));
            }
            if spent >= limit {
                return self.run_out(&reason);
            }
        }
    }
}
