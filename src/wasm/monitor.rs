//! [`Monitor`] for JavaScript. Messages, deltas and usage come in the [frame](super::frame).
#![allow(missing_docs, reason = "each method is that of `Monitor` by the same name")]

use wasm_bindgen::prelude::*;

use super::value::{from_js, json_to_js, to_js, to_json};
use super::{frame, snapshot_bytes};
use crate::{Advice, Condition, Monitor, Outcome, Result, Resume, TestResult};

#[wasm_bindgen]
pub struct MonitorHandle(Monitor);

/// Advice on its way up through a run's ancestors.
#[wasm_bindgen]
pub struct AdviceHandle(Advice);

#[wasm_bindgen]
impl AdviceHandle {
    pub fn finish(self) -> JsValue {
        to_js(&self.0)
    }
}

#[wasm_bindgen]
impl MonitorHandle {
    pub fn start(policy: &JsValue, now: f64) -> Result<Self> {
        Condition::from_json(&to_json(policy))?.start(now).map(Self)
    }

    #[wasm_bindgen(js_name = fromSnapshot)]
    pub fn from_snapshot(policy: &JsValue, snapshot: &JsValue, path: &str, rearm: bool, now: f64) -> Result<Self> {
        let how = if rearm { Resume::Rearm } else { Resume::Continue };
        let resumed = Condition::from_json(&to_json(policy))?.resume(&to_json(snapshot), how, now);
        resumed.map(Self).map_err(|error| error.at(path))
    }

    pub fn park(&self) -> Vec<u8> {
        snapshot_bytes::pack(&self.0.snapshot())
    }

    pub fn revive(parked: &[u8], then: f64) -> Result<Self> {
        Monitor::revive(&snapshot_bytes::unpack(parked), then).map(Self)
    }

    pub fn snapshot(&self) -> JsValue {
        json_to_js(&self.0.snapshot())
    }

    // The calls that feed a run answer with whether it has stopped, so that the usual case makes no object.

    pub fn check(&mut self, now: f64) -> Result<bool> {
        frame::with_messages(|messages| self.0.check(messages, now).is_some())
    }

    #[wasm_bindgen(js_name = beginStep)]
    pub fn begin_step(&mut self, now: f64) -> Result<bool> {
        frame::with_messages(|messages| self.0.begin_step(messages, now).is_some())
    }

    pub fn delta(&mut self, now: f64) -> Result<bool> {
        frame::with_delta(|delta| self.0.delta(delta, now).is_some())
    }

    #[wasm_bindgen(js_name = addUsage)]
    pub fn add_usage(&mut self, now: f64) -> Result<bool> {
        Ok(self.0.add_usage(&frame::usage()?, now).is_some())
    }

    pub fn tick(&mut self, now: f64) -> bool {
        self.0.tick(now).is_some()
    }

    pub fn foresee(&mut self, source: &str, model: Option<String>) {
        self.0.foresee(source, model.as_deref());
    }

    #[wasm_bindgen(js_name = withdrawStream)]
    pub fn withdraw_stream(&mut self, source: &str) {
        self.0.withdraw_stream(source);
    }

    #[wasm_bindgen(js_name = passOver)]
    pub fn pass_over(&mut self, messages: u32) {
        self.0.pass_over(messages.into());
    }

    pub fn cancel(&mut self, reason: Option<String>, graceful: bool, now: f64) {
        if graceful { self.0.cancel_gracefully(reason.as_deref()) } else { self.0.cancel(reason.as_deref(), now) }
    }

    pub fn end(&mut self, outcome: &JsValue, reason: Option<String>, now: f64) -> Result<()> {
        let outcome: Option<Outcome> = from_js(outcome).map_err(|error| error.at("outcome"))?;
        self.0.end(outcome.unwrap_or_default(), reason.as_deref(), now);
        Ok(())
    }

    pub fn pause(&mut self, now: f64) {
        self.0.pause(now);
    }

    pub fn resume(&mut self, now: f64) {
        self.0.resume(now);
    }

    pub fn stop(&self) -> JsValue {
        to_js(&self.0.stop())
    }

    #[wasm_bindgen(js_name = isInterrupted)]
    pub fn is_interrupted(&self) -> bool {
        self.0.is_interrupted()
    }

    #[wasm_bindgen(js_name = awaitsResults)]
    pub fn awaits_results(&self) -> bool {
        self.0.awaits_results()
    }

    #[wasm_bindgen(js_name = isClockRunning)]
    pub fn is_clock_running(&self) -> bool {
        self.0.is_clock_running()
    }

    pub fn elapsed(&self) -> f64 {
        self.0.elapsed()
    }

    #[wasm_bindgen(js_name = lastTick)]
    pub fn last_tick(&self) -> f64 {
        self.0.last_tick()
    }

    /// Infinity if there is none.
    #[wasm_bindgen(js_name = nextDeadline)]
    pub fn next_deadline(&self) -> f64 {
        self.0.next_deadline().unwrap_or(f64::INFINITY)
    }

    pub fn usage(&self) -> JsValue {
        to_js(&self.0.usage())
    }

    pub fn status(&self) -> JsValue {
        to_js(&self.0.status())
    }

    pub fn advise(&self) -> AdviceHandle {
        AdviceHandle(self.0.advise())
    }

    #[wasm_bindgen(js_name = adviseChild)]
    pub fn advise_child(&self, advice: &mut AdviceHandle) {
        self.0.advise_child(&mut advice.0);
    }

    /// For each call of the messages in the frame.
    #[wasm_bindgen(unchecked_return_type = "boolean[]")]
    pub fn admit(&self) -> Result<JsValue> {
        frame::with_messages(|messages| {
            let tools: Vec<_> = messages.iter().flat_map(|message| message.new_calls()).map(|call| call.name).collect();
            to_js(&self.0.admit(&tools))
        })
    }

    #[wasm_bindgen(js_name = planToWrapUp)]
    pub fn plan_to_wrap_up(&mut self) {
        self.0.plan_to_wrap_up();
    }

    #[wasm_bindgen(js_name = beginWrapUp)]
    pub fn begin_wrap_up(&mut self) {
        self.0.begin_wrap_up();
    }

    #[wasm_bindgen(js_name = answerIn)]
    pub fn answer_in(&self, reply: &str) -> Option<String> {
        self.0.answer_in(reply)
    }

    #[wasm_bindgen(js_name = wordsIn)]
    pub fn words_in(&self, reply: &str) -> String {
        self.0.words_in(reply)
    }

    #[wasm_bindgen(js_name = becomeChild)]
    pub fn become_child(&mut self) {
        self.0.become_child();
    }

    pub fn absorb(&mut self, child: &mut MonitorHandle, now: f64) {
        self.0.absorb(&mut child.0, now);
    }

    pub fn follow(&mut self, parent: &MonitorHandle) {
        self.0.follow(&parent.0);
    }

    #[wasm_bindgen(js_name = isListening)]
    pub fn is_listening(&self, number: usize) -> bool {
        self.0.is_listening(number)
    }

    /// A verdict on the messages in the frame, other than "go on".
    pub fn hear(&mut self, number: usize, is_broken: bool, reason: Option<String>, now: f64) -> Result<()> {
        let verdict = if is_broken { TestResult::Broken(reason.unwrap_or_default()) } else { TestResult::Met(reason) };
        frame::with_messages(|messages| self.0.hear(number, &verdict, messages, now))
    }

    #[wasm_bindgen(js_name = hostedState)]
    pub fn hosted_state(&self, number: usize) -> JsValue {
        json_to_js(&self.0.hosted_state(number).unwrap_or_default())
    }

    #[wasm_bindgen(js_name = setHostedState)]
    pub fn set_hosted_state(&mut self, number: usize, state: &JsValue) -> Result<()> {
        self.0.set_hosted_state(number, &to_json(state))
    }
}
