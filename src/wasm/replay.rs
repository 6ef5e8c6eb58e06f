//! The binding of the replay binary, which contains scoring and tuning and none of the engine.

pub mod value;

use wasm_bindgen::prelude::*;

use crate::replay::{LOOP_REPEATS, Label, Sample, Score, TOOL_ERRORS, Trace, tune};
use value::to_js;

fn trace(is_good: Option<bool>, totals: &[f64]) -> Trace {
    let label = is_good.map_or(Label::Unknown, |good| if good { Label::Success } else { Label::Failure });
    Trace { label, totals: counts(totals) }
}

fn counts(numbers: &[f64]) -> Vec<u64> {
    numbers.iter().map(|number| *number as u64).collect()
}

/// A running score.
#[wasm_bindgen]
#[derive(Default)]
pub struct Tally(Score);

#[wasm_bindgen]
impl Tally {
    /// A score of no runs.
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    /// Counts a run. Returns the tokens saved, if it was stopped.
    pub fn add(&mut self, is_good: Option<bool>, totals: &[f64], stopped_after: Option<usize>) -> Option<f64> {
        self.0.add(&trace(is_good, totals), stopped_after).map(|tokens| tokens as f64)
    }

    /// The score so far.
    #[wasm_bindgen(unchecked_return_type = "unknown")]
    pub fn score(&self) -> JsValue {
        to_js(&self.0)
    }
}

/// The runs that limits are tuned on.
#[wasm_bindgen]
#[derive(Default)]
pub struct Samples(Vec<Sample>);

#[wasm_bindgen]
impl Samples {
    /// No runs.
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    /// The values of `repeats` that each run must be replayed with, loosest first.
    #[wasm_bindgen(js_name = loopRepeats)]
    pub fn loop_repeats() -> Vec<u32> {
        LOOP_REPEATS.into()
    }

    /// The values of the tool error condition's `max` that each run must be replayed with, loosest first.
    #[wasm_bindgen(js_name = toolErrors)]
    pub fn tool_errors() -> Vec<u32> {
        TOOL_ERRORS.into()
    }

    /// Adds a run, with the step that each of those values and the repetition condition stop it after, or -1.
    pub fn add(
        &mut self,
        is_good: Option<bool>,
        totals: &[f64],
        needs: &[f64],
        loops: &[i32],
        tool_errors: &[i32],
        repetition: &[i32],
    ) {
        let stop = |stops: &[i32], index: usize| stops.get(index).and_then(|step| usize::try_from(*step).ok());
        self.0.push(Sample {
            trace: trace(is_good, totals),
            needs: counts(needs),
            loops: std::array::from_fn(|index| stop(loops, index)),
            tool_errors: std::array::from_fn(|index| stop(tool_errors, index)),
            repetition: stop(repetition, 0),
        });
    }

    /// The best limits and their evidence.
    #[wasm_bindgen(unchecked_return_type = "unknown")]
    pub fn tune(&self, max_false_stops: f64) -> Result<JsValue, JsValue> {
        Ok(to_js(&tune(&self.0, max_false_stops)?))
    }
}
