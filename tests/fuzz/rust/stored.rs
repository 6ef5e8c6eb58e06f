//! What users store and load again: policies and snapshots.

use haltwise::{CompletionTracker, Condition, Declaration, Json, Member, Monitor, Resume, Role, Turns};

use crate::tape::{NAMES, Tape};

/// Between them, every leaf that has a state or a clock.
const LEAVES: [&str; 15] = [
    r#"{"type": "timeout", "seconds": 5}"#,
    r#"{"type": "idle", "seconds": 2}"#,
    r#"{"type": "loop", "allow": {"a": 5}, "ignoreFields": ["at"]}"#,
    r#"{"type": "repetition"}"#,
    r#"{"type": "textMention", "text": "🛑more", "interrupt": true}"#,
    r#"{"type": "cost", "max": 1, "prices": {"m": {"input": 900, "output": 9000}}}"#,
    r#"{"type": "tokenUsage", "maxTotalTokens": 200, "maxOutputTokens": 100}"#,
    r#"{"type": "maxToolCalls", "max": 4}"#,
    r#"{"type": "maxSteps", "max": 6}"#,
    r#"{"type": "maxMessages", "max": 9}"#,
    r#"{"type": "toolErrors", "max": 3}"#,
    r#"{"type": "completion", "agents": ["a", "b"]}"#,
    r#"{"type": "handoff", "target": "user"}"#,
    r#"{"type": "functional", "name": "mine", "state": [1]}"#,
    r#"{"type": "marker", "marker": "DONE"}"#,
];

/// A policy is refused, or else it survives a round trip and can be run and resumed.
pub fn policy(input: &[u8]) {
    let (text, mut tape) = Tape::after_text(input);
    let Ok(mut json) = serde_json::from_str(&text) else { return };
    tape.tamper(&mut json);
    let Ok(policy) = Condition::from_json(&json) else { return };
    assert_eq!(Condition::from_json(&through_text(&policy.to_json())).as_ref(), Ok(&policy));
    survives(&policy, policy.clone().start(0.0).unwrap(), &mut tape);
}

/// A snapshot that was tampered with is refused, or else it gives a monitor that works.
pub fn snapshot(input: &[u8]) {
    let mut tape = Tape(input);
    let [a, b, c] = [(); 3].map(|()| serde_json::from_str::<Condition>(tape.pick(&LEAVES)).unwrap());
    let policy = if tape.pick(&[true, false]) { (a & b) | c } else { a | b | c };
    let mut run = policy.clone().start(0.0).unwrap();
    tape.play(&mut run);
    let mut snapshot = run.snapshot();
    tape.tamper(&mut snapshot);
    if let Ok(run) = policy.clone().resume(&snapshot, tape.pick(&[Resume::Continue, Resume::Rearm]), 0.0) {
        survives(&policy, run, &mut tape);
    }
}

fn survives(policy: &Condition, mut run: Monitor, tape: &mut Tape<'_>) {
    tape.play(&mut run);
    let snapshot = through_text(&run.snapshot());
    assert_eq!(Monitor::revive(&run.park()).unwrap().snapshot(), snapshot);
    policy.clone().resume(&snapshot, tape.pick(&[Resume::Continue, Resume::Rearm]), 0.0).unwrap();
}

/// The same for the snapshots of a tracker and of a team's turns.
pub fn tracker_and_turns(input: &[u8]) {
    let mut tape = Tape(input);
    let members = NAMES.map(|name| Member { name: name.into(), role: Role::of(name) });
    let fresh = Turns::new(members.into(), tape.pick(&[None, Some(0), Some(2)])).unwrap();
    let (mut tracker, mut turns) = (CompletionTracker::default(), fresh.clone());
    for _ in 0..tape.byte() % 16 {
        let signal = Declaration::default().sign(tape.pick(&NAMES), turns.turn(), 0.0);
        tracker.declare(signal.clone()).unwrap();
        assert_eq!(tracker.get(&signal.agent_id, signal.step), Some(&signal));
        turns.take_messages(&[tape.message()]);
        tape.pick(&[Turns::end_reply, Turns::remind])(&mut turns);

        let [mut signals, mut order] = [tracker.snapshot(), turns.snapshot()].map(|json| through_text(&json));
        assert_eq!(CompletionTracker::restore(&signals).unwrap().all(), tracker.all());
        let mut copy = fresh.clone();
        copy.restore(&order).unwrap();
        assert_eq!((copy.speaker(), copy.next_move()), (turns.speaker(), turns.next_move()));

        tape.tamper(&mut signals);
        tracker = CompletionTracker::restore(&signals).unwrap_or(tracker);
        assert!(tracker.all().iter().all(|signal| tracker.get(&signal.agent_id, signal.step) == Some(signal)));
        tape.tamper(&mut order);
        let before = turns.snapshot();
        assert!(turns.restore(&order).is_ok() || turns.snapshot() == before, "a refusal changed the turns");
    }
}

pub fn through_text(json: &Json) -> Json {
    serde_json::from_str(&serde_json::to_string(json).unwrap()).unwrap()
}
