//! What must hold of any policy and any conversation, on seeded random ones.

mod generate;
mod model;

use serde_json::{Value, json};
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use crate::script::{Run, condition, items, text, value};
use generate::{Dice, Scope};
use model::Model;

/// A case within the model's scope: a policy, the events up to the model's verdict, and that verdict.
fn modelled(seed: u64) -> Value {
    let mut dice = Dice::new(seed, if seed.is_multiple_of(2) { Scope::NoDeltas } else { Scope::NoEstimates });
    let (policy, mut events) = (dice.policy(), Vec::new());
    let mut model = Model::start(&policy);
    for event in dice.events() {
        if model.verdict.is_none() {
            model.play(&event);
            events.push(event);
        }
    }
    json!({ "policy": policy, "events": events, "verdict": model.verdict })
}

/// All that a caller can see of a run.
fn view(run: &Run) -> Value {
    let monitor = &run.monitor;
    json!([run.verdict(), monitor.stop(), monitor.status(), monitor.usage(), monitor.advise(), monitor.next_deadline()])
}

#[test]
fn the_engine_agrees_with_a_naive_model() {
    let mut verdicts = String::new();
    for seed in 0..3000 {
        let case = modelled(seed);
        let mut run = Run::start(&case["policy"]);
        for event in items(&case["events"]) {
            assert_eq!(run.verdict(), None, "seed {seed}: {case}");
            run.play(event);
        }
        assert_eq!(json!(run.verdict()), case["verdict"], "seed {seed}: {case}");
        verdicts += text(&case["verdict"]);
    }
    for kind in generate::MODELLED {
        assert!(verdicts.matches(&format!("by {kind}")).count() >= 10, "too few cases stop by {kind}");
    }
}

/// tests/js/properties.test.js plays these through the package.
#[cfg(not(target_arch = "wasm32"))]
#[test]
fn the_recorded_cases_are_the_models() {
    let mut cases = Value::from_iter((0..200).map(modelled));
    cases.sort_all_objects();
    let cases: String = items(&cases).map(|case| format!("{case}\n")).collect();
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/model-cases.jsonl");
    if std::env::var_os("UPDATE_CASES").is_some() {
        std::fs::write(path, &cases).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == cases, "Run: UPDATE_CASES=1 cargo test --test engine recorded");
}

#[test]
fn a_policy_survives_json() {
    for seed in 0..300 {
        let policy = condition(&Dice::new(seed, Scope::All).policy()).unwrap();
        let written = serde_json::to_string(&policy).unwrap();
        let read: haltwise::Condition = serde_json::from_str(&written).unwrap();
        assert_eq!((serde_json::to_string(&read).unwrap(), read), (written, policy), "seed {seed}");
    }
}

/// Plays each case plainly, and again with each event as `vary` has it.
fn assert_same_run(vary: impl Fn(&mut Dice, &Run, &Value) -> Vec<Value>) {
    for seed in 0..150 {
        let mut dice = Dice::new(seed, Scope::All);
        let policy = dice.policy();
        let (mut plain, mut varied) = (Run::start(&policy), Run::start(&policy));
        for event in dice.events() {
            plain.play(&event);
            vary(&mut dice, &plain, &event).iter().for_each(|event| varied.play(event));
            assert_eq!(view(&varied), view(&plain), "seed {seed}, after {event} under {policy}");
        }
    }
}

#[test]
fn any_chunking_of_a_stream_gives_one_verdict() {
    assert_same_run(|dice, _, event| {
        if event[0] != "delta" {
            return vec![event.clone()];
        }
        let characters: Vec<_> = text(&event[1]["text"]).chars().collect();
        let piece = |piece: &[char]| {
            let mut event = event.clone();
            event[1]["text"] = String::from_iter(piece).into();
            event
        };
        let size = dice.number(1, 9) as usize;
        characters.chunks(size).map(piece).collect()
    });
}

#[test]
fn saving_and_restoring_at_any_point_changes_nothing() {
    assert_same_run(|_, after, event| {
        let is_lifted = after.verdict().is_some_and(|stop| {
            ["error", "cancelled", "handoff", "stuck by idle"].iter().any(|kind| stop.starts_with(kind))
        });
        if is_lifted { vec![event.clone()] } else { vec![event.clone(), json!(["reload"])] }
    });
}

#[test]
fn parking_at_any_point_changes_nothing() {
    assert_same_run(|_, _, event| vec![event.clone(), json!(["park"])]);
}

#[test]
fn a_snapshot_with_any_value_changed_is_refused_or_runs() {
    fn places(json: &Value, at: &str) -> Vec<String> {
        let keyed = json.as_object().into_iter().flatten().map(|(key, inner)| (key.clone(), inner));
        let listed = items(json).enumerate().map(|(index, inner)| (index.to_string(), inner));
        keyed.chain(listed).flat_map(|(key, inner)| places(inner, &format!("{at}/{key}"))).chain([at.into()]).collect()
    }
    let strange =
        [json!(0), json!(-1), json!(1e308), json!((1_u64 << 53) - 1), json!(null), json!(true), json!([]), json!("")];
    let mut accepted = 0;
    for seed in 0..400 {
        let mut dice = Dice::new(seed, Scope::All);
        let policy = dice.policy();
        let mut run = Run::start(&policy);
        dice.events().iter().take(4).for_each(|event| run.play(event));
        let mut snapshot = value(&run.monitor.snapshot());
        let place = dice.pick(&places(&snapshot, ""));
        *snapshot.pointer_mut(&place).unwrap() = dice.pick(&strange);
        let snapshot = crate::script::read(&snapshot);
        if let Ok(monitor) = condition(&policy).unwrap().resume(&snapshot, haltwise::Resume::Continue, run.now) {
            run.monitor = monitor;
            dice.events().iter().for_each(|event| run.play(event));
            let before = view(&run);
            run.play(&json!(["park"]));
            assert_eq!(view(&run), before, "seed {seed}, at {place}");
            accepted += 1;
        }
    }
    assert!(accepted >= 40, "only {accepted} snapshots were accepted");
}
