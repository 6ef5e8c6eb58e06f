//! [`CompletionTracker`] for JavaScript.
#![allow(missing_docs, reason = "each method is that of `CompletionTracker` by the same name")]

use wasm_bindgen::prelude::*;

use super::value::{from_js, json_to_js, to_json};
use crate::{CompletionSignal, CompletionTracker, Declaration, Result, json};

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = Date)]
    fn now() -> f64;
}

#[wasm_bindgen]
#[derive(Default)]
pub struct TrackerHandle(CompletionTracker);

#[wasm_bindgen]
impl TrackerHandle {
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    pub fn restore(snapshot: &JsValue) -> Result<Self> {
        CompletionTracker::restore(&to_json(snapshot)).map(Self).map_err(|error| error.at("snapshot"))
    }

    pub fn snapshot(&self) -> JsValue {
        json_to_js(&self.0.snapshot())
    }

    pub fn declare(&mut self, signal: &JsValue) -> Result<()> {
        self.0.declare(from_js(signal)?)
    }

    pub fn get(&self, agent_id: &str, step: f64) -> JsValue {
        json_to_js(&json::write(&self.0.get(agent_id, step as u64)))
    }

    pub fn all(&self) -> JsValue {
        json_to_js(&json::write(self.0.all()))
    }
}

/// Validates a declaration, and returns the signal of `agent_id` making it now.
#[wasm_bindgen(js_name = signDeclaration)]
pub fn sign_declaration(declaration: &JsValue, agent_id: &str, step: f64) -> Result<JsValue> {
    let declaration: Declaration = from_js(declaration)?;
    Ok(json_to_js(&json::write(&declaration.sign(agent_id, step as u64, now()))))
}

/// Throws unless this is a list of whole signals, as a run's saved state contains.
#[wasm_bindgen(js_name = checkSavedSignals)]
pub fn check_saved_signals(signals: &JsValue, path: &str) -> Result<()> {
    from_js::<Vec<CompletionSignal>>(signals).map(drop).map_err(|error| crate::stored::corrupt(error.at(path)))
}
