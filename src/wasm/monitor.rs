//! [`Monitor`] for JavaScript. The [board](super::runs) says which run and when, and the [frame](super::frame) holds
//! messages, deltas, usage and text.
#![allow(missing_docs, reason = "each function is the method of `Monitor` by the same name")]
#![allow(
    clippy::unit_arg,
    reason = "`nothing` takes whatever a method returns, so that each function is one expression"
)]

use wasm_bindgen::prelude::*;

use super::frame::{self, Reader};
use super::value::{from_js, to_json};
use super::{runs, snapshot_bytes};
use crate::json::write;
use crate::{Condition, ErrorCode, Json, Monitor, Origin, Result, Resume, TestResult};

type Reply = Result<JsValue>;

/// A call that reads the frame and has a result.
fn ask(work: &mut dyn FnMut(&mut Monitor, &mut Reader<'_>, f64) -> Result<Json>) -> Reply {
    runs::act(&mut |run, now| frame::read(|frame| work(run, frame, now)))
}

/// A call that needs no frame and has no result.
fn tell(work: &mut dyn FnMut(&mut Monitor, f64)) -> Reply {
    runs::act(&mut |run, now| nothing(work(run, now)))
}

fn nothing<T>(_: T) -> Result<Json> {
    Ok(Json::Null)
}

// A run's place in the engine

/// Returns its slot. A fault in the snapshot is placed under the path in the frame.
#[wasm_bindgen(js_name = prepareRun)]
pub fn prepare(policy: &JsValue, settings: &JsValue, snapshot: &JsValue, rearm: bool) -> Result<usize> {
    let how = if rearm { Resume::Rearm } else { Resume::Continue };
    let saved = (!snapshot.is_undefined()).then(|| to_json(snapshot));
    let policy = Condition::from_json(&to_json(policy))?;
    let prepared = Monitor::prepare(policy, from_js(settings)?, saved.as_ref().map(|saved| (saved, how)));
    prepared.map(runs::insert).map_err(|error| match error.code() {
        ErrorCode::InvalidArgument => error,
        _ => frame::read(|frame| Ok(error.clone().at(frame.text()?))).unwrap_or(error),
    })
}

#[wasm_bindgen]
pub fn launch(id: f64) -> Reply {
    tell(&mut |run, now| run.launch(id as u64, now))
}

#[wasm_bindgen(js_name = freeRun)]
pub fn free_run(slot: usize) {
    drop(runs::remove(slot));
}

/// Frees the slot too.
#[wasm_bindgen(js_name = parkRun)]
pub fn park(slot: usize) -> Result<Vec<u8>> {
    Ok(snapshot_bytes::pack(&runs::remove(slot)?.park()))
}

#[wasm_bindgen(js_name = reviveRun)]
pub fn revive(parked: &[u8]) -> Result<usize> {
    Monitor::revive(&snapshot_bytes::unpack(parked)).map(runs::insert)
}

#[wasm_bindgen(js_name = standIn)]
pub fn stand_in() -> Reply {
    ask(&mut |run, frame, _| nothing(run.stand_in(frame.spend()?)))
}

#[wasm_bindgen]
pub fn forget(id: f64) -> Reply {
    tell(&mut |run, now| run.forget(id as u64, now))
}

#[wasm_bindgen(js_name = shareBudgetStop)]
pub fn share_budget_stop() -> Reply {
    tell(&mut |run, now| run.share_budget_stop(now))
}

// Messages

#[wasm_bindgen]
pub fn check(awaits_results: bool) -> Reply {
    ask(&mut |run, frame, now| {
        let messages = frame.messages()?;
        nothing(run.check_from(frame.author()?, &messages, awaits_results, now))
    })
}

#[wasm_bindgen]
pub fn estimates() -> Reply {
    ask(&mut |run, frame, _| {
        let messages = frame.messages()?;
        Ok(write(&run.estimates(frame.author()?, &messages)))
    })
}

/// `call` is 0 for a delta that has none.
#[wasm_bindgen]
pub fn delta(call: f64) -> Reply {
    ask(&mut |run, frame, now| {
        let delta = frame.delta()?;
        nothing(if call == 0.0 { run.delta(&delta, now) } else { run.call_delta(call as u64, &delta, now) })
    })
}

#[wasm_bindgen(js_name = addUsage)]
pub fn add_usage() -> Reply {
    ask(&mut |run, frame, now| nothing(run.add_usage(&frame.usage()?, now)))
}

#[wasm_bindgen(js_name = passOver)]
pub fn pass_over(messages: u32) -> Reply {
    tell(&mut |run, _| run.pass_over(messages.into()))
}

// Calls

#[wasm_bindgen(js_name = expectedInput)]
pub fn expected_input() -> Reply {
    ask(&mut |run, frame, _| Ok(write(&run.expected_input(&frame.request()?))))
}

#[wasm_bindgen(js_name = beginCall)]
pub fn begin_call() -> Reply {
    ask(&mut |run, frame, now| Ok(write(&run.begin_call(&frame.request()?, now))))
}

#[wasm_bindgen]
pub fn report(call: f64) -> Reply {
    ask(&mut |run, frame, now| nothing(run.report(call as u64, frame.usage()?, frame.quote()?, now)))
}

#[wasm_bindgen(js_name = callEstimate)]
pub fn call_estimate(call: f64) -> Reply {
    ask(&mut |run, frame, _| Ok(write(&run.call_estimate(call as u64, &frame.messages()?))))
}

#[wasm_bindgen(js_name = endCall)]
pub fn end_call(call: f64) -> Reply {
    ask(&mut |run, frame, now| Ok(write(&run.end_call(call as u64, &frame.messages()?, now))))
}

#[wasm_bindgen(js_name = failCall)]
pub fn fail_call(call: f64) -> Reply {
    tell(&mut |run, now| run.fail_call(call as u64, now))
}

#[wasm_bindgen(js_name = endStep)]
pub fn end_step() -> Reply {
    ask(&mut |run, frame, now| nothing(run.end_step(&frame.messages()?, now)))
}

#[wasm_bindgen]
pub fn refusal() -> Reply {
    ask(&mut |run, frame, now| {
        run.tick(now);
        Ok(write(&run.refusal(frame.text()?, frame.text()?)))
    })
}

#[wasm_bindgen(js_name = offerWrapUp)]
pub fn offer_wrap_up() -> Reply {
    ask(&mut |run, frame, now| Ok(Json::Bool(run.offer_wrap_up(frame.choice("")?.unwrap_or_default(), now))))
}

// Budgets

#[wasm_bindgen(js_name = setAccounts)]
pub fn set_accounts(accounts: &JsValue) -> Reply {
    runs::act(&mut |run, now| nothing(run.set_accounts(from_js(accounts)?, now)))
}

#[wasm_bindgen(js_name = extendCall)]
pub fn extend_call(call: f64, is_fresh: bool) -> Reply {
    ask(&mut |run, frame, now| Ok(write(&run.extend_call(call as u64, frame.spend()?, is_fresh, now))))
}

// Endings

#[wasm_bindgen(js_name = tryComplete)]
pub fn try_complete() -> Reply {
    runs::act(&mut |run, now| Ok(write(&run.try_complete(now))))
}

#[wasm_bindgen]
pub fn accept() -> Reply {
    tell(&mut Monitor::accept)
}

/// The result is the feedback, and then the numbers of the host's conditions that start anew.
#[wasm_bindgen]
pub fn reject() -> Reply {
    ask(&mut |run, frame, now| {
        let Some((restarted, feedback)) = run.reject(frame.optional_text()?, now) else { return Ok(Json::Null) };
        let numbers = restarted.into_iter().map(|number| Json::Number(number as f64));
        Ok(Json::Array([Json::String(feedback)].into_iter().chain(numbers).collect()))
    })
}

#[wasm_bindgen]
pub fn cancel(is_graceful: bool) -> Reply {
    ask(&mut |run, frame, now| {
        let reason = frame.optional_text()?;
        nothing(if is_graceful { run.cancel_gracefully(reason) } else { run.cancel(reason, now) })
    })
}

#[wasm_bindgen(js_name = handOff)]
pub fn hand_off() -> Reply {
    ask(&mut |run, frame, _| nothing(run.hand_off(frame.text()?, frame.text()?)))
}

#[wasm_bindgen]
pub fn end(outcome: &JsValue) -> Reply {
    let outcome = from_js::<Option<_>>(outcome).map_err(|error| error.at("outcome"))?.unwrap_or_default();
    ask(&mut |run, frame, now| nothing(run.end(Origin::named(frame.text()?)?, outcome, frame.optional_text()?, now)))
}

// Time

#[wasm_bindgen]
pub fn tick() -> Reply {
    runs::act(&mut |run, now| nothing(run.tick(now)))
}

#[wasm_bindgen]
pub fn pause(is_paused: bool) -> Reply {
    tell(&mut |run, now| if is_paused { run.pause(now) } else { run.resume(now) })
}

#[wasm_bindgen(js_name = holdIdle)]
pub fn hold_idle(is_held: bool) -> Reply {
    tell(&mut |run, now| run.hold_idle(is_held, now))
}

// The host's own conditions

#[wasm_bindgen(js_name = beginTests)]
pub fn begin_tests() -> Reply {
    tell(&mut Monitor::begin_tests)
}

/// A result other than "go on". The frame has its reason, and the source of the batch's last message.
#[wasm_bindgen]
pub fn hear(number: usize, is_broken: bool) -> Reply {
    ask(&mut |run, frame, now| {
        let reason = frame.optional_text()?.map(String::from);
        let result = if is_broken { TestResult::Broken(reason.unwrap_or_default()) } else { TestResult::Met(reason) };
        nothing(run.hear(number, &result, frame.optional_text()?, now))
    })
}

#[wasm_bindgen(js_name = endTests)]
pub fn end_tests() -> Reply {
    runs::act(&mut |run, now| nothing(run.end_tests(now)))
}

#[wasm_bindgen(js_name = hostedState)]
pub fn hosted_state(number: usize) -> Reply {
    runs::act(&mut |run, _| Ok(run.hosted_state(number).unwrap_or_default()))
}

#[wasm_bindgen(js_name = setHostedState)]
pub fn set_hosted_state(number: usize, state: &JsValue) -> Reply {
    runs::act(&mut |run, _| nothing(run.set_hosted_state(number, &to_json(state))?))
}

// Reading

#[wasm_bindgen]
pub fn observe(warn_at: f64) -> Reply {
    tell(&mut |run, _| run.observe(warn_at))
}

/// Reads the part of the run that the frame names.
#[wasm_bindgen]
pub fn read() -> Reply {
    ask(&mut |run, frame, now| {
        run.tick(now);
        Ok(match frame.text()? {
            "stop" => write(&run.stop()),
            "comingStop" => write(&run.coming_stop()),
            "usage" => write(&run.usage()),
            "status" => write(&run.status()),
            "advice" => write(&run.advise()),
            "remaining" => write(&run.remaining()),
            "secondsToLive" => write(&run.seconds_to_live()),
            "elapsed" => Json::Number(run.elapsed()),
            "awaitsResults" => Json::Bool(run.awaits_results()),
            _ => run.snapshot(),
        })
    })
}

#[wasm_bindgen(js_name = answerIn)]
pub fn answer_in(keeps_small_talk: bool) -> Reply {
    ask(&mut |run, frame, _| {
        let reply = frame.text()?;
        Ok(write(&if keeps_small_talk { Some(run.words_in(reply)) } else { run.answer_in(reply) }))
    })
}
