//! Who speaks next.

use haltwise::{ErrorCode, Member, Move, Role, Turns};
use serde_json::{Value, json};

use crate::events::*;
use crate::script::message;

fn team(names: &[&str], reminders: Option<u64>) -> haltwise::Result<Turns> {
    Turns::new(names.iter().map(|name| Member { name: (*name).into(), role: Role::of(name) }).collect(), reminders)
}

fn reply(turns: &mut Turns, check: &Value) {
    turns.take_messages(&items(&check[1]).map(message).collect::<Vec<_>>());
    turns.end_reply();
}

fn place(turns: &Turns) -> (usize, u64, Move) {
    (turns.speaker(), turns.turn(), turns.next_move())
}

#[test]
fn replies_decide_the_next_move() {
    let prose = || say("a", "prose");
    let done = || declare("a", json!({}));
    let rows = [
        ("in order", None, vec![prose(); 4], (1, 4, Move::Speak)),
        ("a handoff to a member", None, vec![hand_off("user")], (2, 1, Move::Speak)),
        ("and in order from there", None, vec![hand_off("user"), prose()], (0, 2, Move::Speak)),
        ("a handoff to a stranger", None, vec![hand_off("z")], (1, 1, Move::Speak)),
        ("a next agent", None, vec![batch([declare("a", json!({ "nextAgent": "a" })), done()])], (0, 1, Move::Speak)),
        ("a declaration", Some(1), vec![done()], (1, 1, Move::Speak)),
        ("a handoff will do", Some(0), vec![hand_off("z")], (1, 1, Move::Speak)),
        ("a reminder is no new turn", Some(1), vec![prose()], (0, 0, Move::Remind)),
        ("reminders run out", Some(1), vec![prose(), prose()], (0, 0, Move::Fail)),
        ("each turn has its own", Some(1), vec![prose(), done(), prose()], (1, 1, Move::Remind)),
        ("a person need not declare", Some(0), vec![done(), done(), prose()], (0, 3, Move::Speak)),
    ];
    for (name, reminders, replies, expected) in rows {
        let new = || team(&["a", "b", "user"], reminders).unwrap();
        let (mut turns, mut restored) = (new(), new());
        replies.iter().for_each(|check| reply(&mut turns, check));
        restored.restore(&read(&value(&turns.snapshot()))).unwrap();
        assert_eq!([place(&turns), place(&restored)], [expected; 2], "{name}");
    }
}

#[test]
fn a_task_may_hand_off_and_accounts_for_no_turn() {
    let mut turns = team(&["a", "b"], Some(1)).unwrap();
    reply(&mut turns, &say("a", ""));
    turns.take_task(&[message(&hand_off("b")[1][0])]);
    assert_eq!(place(&turns), (1, 0, Move::Speak));
    reply(&mut turns, &say("b", ""));
    assert_eq!(place(&turns), (1, 0, Move::Remind));
}

#[test]
fn bad_teams_and_states_are_refused() {
    assert_eq!(team(&[], None).unwrap_err().path(), "agents");
    assert_eq!(team(&["a", "b", "a"], None).unwrap_err().path(), "agents[2].name");
    let error = team(&["b"], None).unwrap().restore(&team(&["a"], None).unwrap().snapshot()).unwrap_err();
    assert_eq!((error.code(), error.path()), (ErrorCode::SnapshotMismatch, "speaker"));
}
