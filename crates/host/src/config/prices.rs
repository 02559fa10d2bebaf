//! What a person says that each model costs. lanelog knows no price by itself.

use std::collections::BTreeMap;

use lanelog_events::{Usage, Usd};
use schemars::JsonSchema;
use serde::Deserialize;

/// US dollars for a million tokens.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Price {
    input: f64,
    output: f64,
    /// For tokens that are read from a cache.
    cached_input: Option<f64>,
    /// For tokens that are written to one.
    cache_write: Option<f64>,
}

/// By the model's name, as the agent gives it.
#[doc(hidden)]
#[derive(Default, Deserialize, JsonSchema)]
pub struct InternalPrices(BTreeMap<String, Price>);

impl InternalPrices {
    pub(super) fn check(&self) -> Result<(), String> {
        for (model, price) in &self.0 {
            let all = [
                Some(price.input),
                Some(price.output),
                price.cached_input,
                price.cache_write,
            ];
            if !all
                .into_iter()
                .flatten()
                .all(|dollars| dollars.is_finite() && dollars >= 0.0)
            {
                return Err(format!(
                    "[prices.\"{model}\"]: a price is a number of dollars, and not below zero"
                ));
            }
        }
        Ok(())
    }

    /// `None` unless each kind of token that was used has a price.
    pub fn cost(&self, model: &str, usage: &Usage) -> Option<Usd> {
        let price = self.0.get(model)?;
        let parts = [
            (usage.input_tokens, Some(price.input)),
            (usage.output_tokens, Some(price.output)),
            (usage.cached_input_tokens, price.cached_input),
            (usage.cache_write_tokens, price.cache_write),
        ];
        let used = parts.into_iter().filter(|(tokens, _)| *tokens > 0);
        let millionths: Option<f64> = used
            .map(|(tokens, price)| Some(tokens as f64 * price?))
            .sum();
        Some(Usd(millionths?.round() as u64))
    }
}
