//! [`Monitor`] for JavaScript. The [board](super::runs) says which run and when, and the [frame](super::frame) contains
//! messages, deltas, usage and text.
#![allow(missing_docs, reason = "each function and operation is the method of `Monitor` by the same name")]
#![allow(clippy::unit_arg, reason = "`nothing` takes whatever a method returns, so that each call is one expression")]

use wasm_bindgen::prelude::*;

use super::frame::{self, Reader, Room};
use super::runs::{self, Reply};
use super::snapshot_bytes;
use super::value::{from_js, to_json};
use crate::json::{Choice, ToJson};
use crate::{Condition, ErrorCode, Json, Monitor, Origin, Result, Resume, TestResult};

/// Returns its slot. A fault in the snapshot is placed under the path in the frame.
#[wasm_bindgen(js_name = prepareRun)]
pub fn prepare(policy: &JsValue, settings: &JsValue, snapshot: &JsValue, rearm: bool) -> Result<usize> {
    let how = if rearm { Resume::Rearm } else { Resume::Continue };
    let saved = (!snapshot.is_undefined()).then(|| to_json(snapshot));
    let policy = Condition::from_json(&to_json(policy))?;
    let prepared = Monitor::prepare(policy, from_js(settings)?, saved.as_ref().map(|saved| (saved, how)));
    prepared.map(runs::insert).map_err(|error| match error.code() {
        ErrorCode::InvalidArgument => error,
        _ => frame::lend(|_, frame| error.at(frame.text())),
    })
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

// The two calls that are made most often have functions of their own, which are small and so are soon optimised.

#[wasm_bindgen]
pub fn check(awaits_results: bool) -> Reply {
    runs::act(&mut |run, frame, now| {
        let room = &mut Room::default();
        let messages = frame.messages(room)?;
        Ok(nothing(run.check_from(frame.author(), messages, awaits_results, now)))
    })
}

/// `call` is 0 for a delta that has none.
#[wasm_bindgen]
pub fn delta(call: f64) -> Reply {
    runs::act(&mut |run, frame, now| {
        let delta = frame.delta()?;
        Ok(nothing(if call == 0.0 { run.delta(&delta, now) } else { run.call_delta(call as u64, &delta, now) }))
    })
}

// So does the one that takes a JavaScript value.

#[wasm_bindgen(js_name = setHostedState)]
pub fn set_hosted_state(number: usize, state: &JsValue) -> Reply {
    runs::act(&mut |run, _, _| Ok(nothing(run.set_hosted_state(number, &to_json(state))?)))
}

/// Every other call on a run. They share the function [`act`], since each export costs the package about 100 bytes.
#[wasm_bindgen]
#[derive(Clone, Copy)]
pub enum Action {
    Launch,
    ReplaceLost,
    Forget,
    Estimates,
    AddUsage,
    PassOver,
    SetRate,
    ExpectedInput,
    BeginCall,
    Report,
    CallEstimate,
    EndCall,
    FailCall,
    ExtendCall,
    EndStep,
    Refusal,
    OfferWrapUp,
    SetAccounts,
    ShareBudgetStop,
    TryComplete,
    Accept,
    Reject,
    Cancel,
    HandOff,
    StopIfCancelling,
    End,
    Tick,
    Pause,
    PauseIdle,
    BeginTests,
    RecordTest,
    EndTests,
    HostedState,
    Observe,
    Read,
    AnswerIn,
}

/// Most actions take no `number` or no `flag`, and what else they need is in the frame.
#[wasm_bindgen]
pub fn act(action: Action, number: f64, flag: bool) -> Reply {
    runs::act(&mut |run, frame, now| perform(action, number, flag, run, frame, now))
}

fn perform(action: Action, number: f64, flag: bool, run: &mut Monitor, frame: &mut Reader, now: f64) -> Result<Json> {
    let (id, room) = (number as u64, &mut Room::default());
    Ok(match action {
        Action::Launch => nothing(run.launch(id, now)),
        Action::ReplaceLost => nothing(run.replace_lost(frame.spend())),
        Action::Forget => nothing(run.forget(id, now)),

        Action::Estimates => {
            let messages = frame.messages(room)?;
            run.estimates(frame.author(), messages).to_json()
        }
        Action::AddUsage => nothing(run.add_usage(&frame.usage()?, now)),
        Action::SetRate => nothing(run.set_rate(number)),
        Action::PassOver => nothing(run.pass_over(number as u64)),

        Action::ExpectedInput => run.expected_input(&frame.request()?).to_json(),
        Action::BeginCall => match run.begin_call(&frame.request()?, now) {
            // A replay needs no result, and making one costs more than the call.
            admission if flag && admission.permit.is_some() => Json::Null,
            admission => admission.to_json(),
        },
        Action::Report => nothing(run.report(id, frame.usage()?, frame.quote(), now)),
        Action::CallEstimate => run.call_estimate(id, frame.messages(room)?).to_json(),
        Action::EndCall => match run.end_call(id, frame.messages(room)?, now) {
            _ if flag => Json::Null,
            refusals => refusals.to_json(),
        },
        Action::FailCall => nothing(run.fail_call(id, now)),
        Action::ExtendCall => run.extend_call(id, frame.spend(), flag, now).to_json(),
        Action::EndStep => nothing(run.end_step(frame.messages(room)?, now)),
        Action::Refusal => {
            run.tick(now);
            run.refusal(frame.text(), frame.text()).to_json()
        }
        Action::OfferWrapUp => run.offer_wrap_up(Choice::named(frame.text())?, now).to_json(),

        Action::SetAccounts => nothing(run.set_accounts(frame.accounts(number as usize)?, now)),
        Action::ShareBudgetStop => nothing(run.share_budget_stop(now)),
        Action::TryComplete => run.try_complete(now).to_json(),
        Action::Accept => nothing(run.accept(now)),
        Action::Reject => match run.reject(frame.optional_text(), now) {
            Some((restarted, feedback)) => Json::Array(vec![Json::String(feedback), restarted.to_json()]),
            None => Json::Null,
        },
        Action::Cancel if flag => nothing(run.cancel_gracefully(frame.optional_text())),
        Action::Cancel => nothing(run.cancel(frame.optional_text(), now)),
        Action::StopIfCancelling => nothing(run.stop_if_cancelling()),
        Action::HandOff => nothing(run.hand_off(frame.text(), frame.text())),
        Action::End => {
            let (origin, outcome) = (Origin::named(frame.text())?, frame.choice("outcome")?.unwrap_or_default());
            nothing(run.end(origin, outcome, frame.optional_text(), now))
        }

        Action::Tick => nothing(run.tick(now)),
        Action::Pause if flag => nothing(run.pause(now)),
        Action::Pause => nothing(run.resume(now)),
        Action::PauseIdle => nothing(run.pause_idle(flag, now)),

        Action::BeginTests => nothing(run.begin_tests(now)),
        Action::RecordTest => {
            let reason = frame.optional_text().map(String::from);
            let result = if flag { TestResult::Broken(reason.unwrap_or_default()) } else { TestResult::Met(reason) };
            nothing(run.record_test(number as usize, &result, frame.optional_text(), now))
        }
        Action::EndTests => nothing(run.end_tests(now)),
        Action::HostedState => run.hosted_state(number as usize).unwrap_or_default(),

        Action::Observe => nothing(run.observe(number)),
        Action::Read => {
            run.tick(now);
            read(run, frame.text())
        }
        Action::AnswerIn => {
            let reply = frame.text();
            if flag { Some(run.words_in(reply)) } else { run.answer_in(reply) }.to_json()
        }
    })
}

fn read(run: &Monitor, part: &str) -> Json {
    match part {
        "stop" => run.stop().to_json(),
        "comingStop" => run.coming_stop().to_json(),
        "usage" => run.usage().to_json(),
        "streamed" => run.streamed().to_json(),
        "status" => run.status().to_json(),
        "advice" => run.advise().to_json(),
        "remaining" => run.remaining().to_json(),
        "elapsed" => run.elapsed().to_json(),
        "secondsToLive" => run.seconds_to_live().to_json(),
        "longestSilence" => Json::Number(run.longest_silence()),
        "isWrappingUp" => Json::Bool(run.is_wrapping_up()),
        "awaitsResults" => run.awaits_results().to_json(),
        _ => run.snapshot(),
    }
}

fn nothing<T>(_: T) -> Json {
    Json::Null
}
