//! Finding what usage costs, in the tables of prices that apply to a run.

use std::borrow::Cow;

use super::Monitor;
use crate::Usage;
use crate::ledger::{Price, Prices, Quote, Resource, Spend};
use crate::text::quote;

impl Monitor {
    /// `usage` with its cost filled in from the prices, or else the reason why it cannot be, if a limit needs one.
    pub(super) fn price<'a>(&self, usage: &'a Usage) -> (Cow<'a, Usage>, Option<String>) {
        let model = usage.model.as_deref().filter(|_| usage.cost.is_none());
        let gap = match (model.and_then(|model| self.price_of(model)).map(|price| price.of(usage)), model) {
            (Some(Ok(cost)), _) => return (Cow::Owned(Usage { cost: Some(cost), ..usage.clone() }), None),
            _ if usage.cost.is_some() || usage.is_nothing() || !self.needs_cost() => {
                return (Cow::Borrowed(usage), None);
            }
            (Some(Err(key)), Some(model)) => format!("the price of the model {} has no {key}", quote(model)),
            (_, Some(model)) => format!("there is no price for the model {}", quote(model)),
            (_, None) => "names no model to look up in the prices".into(),
        };
        (Cow::Borrowed(usage), Some(format!("usage states no cost, and {gap}")))
    }

    /// What a call with this input costs, by the prices. For a model with no name it is the least that it could, so
    /// that no response is aborted for money that it has not cost.
    pub(super) fn quote(&self, input: &Usage) -> Option<Quote> {
        let cheaper = |a: &'_ Price, b: &'_ Price| a.output <= b.output;
        let cheapest =
            |prices: &mut dyn Iterator<Item = &Price>| prices.reduce(|a, b| if cheaper(a, b) { a } else { b }).cloned();
        let price = match &input.model {
            Some(model) => self.price_of(model)?.clone(),
            None => cheapest(&mut self.state.run.speakers.models().filter_map(|model| self.price_of(model))).or_else(
                || cheapest(&mut self.tables().into_iter().flat_map(|table| &table.0).map(|(_, price)| price)),
            )?,
        };
        let input = Usage { output_tokens: 0, audio_output_tokens: None, ..input.clone() };
        Some(Quote { input: price.of(&input).ok()?, rate: price.output / 1e6 })
    }

    /// The most that so many tokens cost, with any model in the tables.
    pub(super) fn highest_cost(&self, tokens: Spend) -> f64 {
        let (usage, mut highest) = (tokens.estimate(), 0.0_f64);
        for table in self.tables() {
            table.0.iter().for_each(|(_, price)| highest = highest.max(price.of(&usage).unwrap_or(0.0)));
        }
        highest
    }

    pub(super) fn price_of(&self, model: &str) -> Option<&Price> {
        self.tables().into_iter().find_map(|table| table.find(model))
    }

    /// The tables of prices that apply to this run, the one that counts first.
    fn tables(&self) -> Vec<&Prices> {
        let mut tables = Vec::new();
        tables.extend(self.family().find_map(|run| run.session.settings.pricing.as_ref()));
        for run in self.family().filter(|run| run.tree.has_cost_limit) {
            tables.extend(run.tree.slots.iter().filter_map(|slot| slot.leaf.prices()));
        }
        tables
    }

    pub(super) fn needs_cost(&self) -> bool {
        self.has_account_of(Resource::Cost) || self.family().any(|run| run.tree.has_cost_limit)
    }
}
