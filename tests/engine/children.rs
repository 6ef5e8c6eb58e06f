//! Runs inside runs.

use serde_json::{Value, json};

use crate::events::*;

/// A line of runs, each the child of the one before, tied together as a host ties them.
pub struct Family(pub Vec<Run>);

impl Family {
    pub fn new(policies: &[Value]) -> Self {
        Self::of(policies.iter().map(Run::start).collect())
    }

    /// Makes each run the child of the one before.
    fn of(runs: Vec<Run>) -> Self {
        let mut family = Self(runs);
        for place in 1..family.0.len() {
            family.within(place, |run| run.monitor.launch(place as u64, run.now));
        }
        family
    }

    /// Waits and pauses are the outermost run's. Other events are the innermost's, as is "childPause".
    pub fn play(mut self, events: &[Value]) -> Self {
        let innermost = self.0.len() - 1;
        for event in events {
            match text(&event[0]) {
                "wait" | "pause" | "resume" => self.0[0].play(event),
                "childPause" => self.within(innermost, |run| run.play(&just("pause"))),
                _ => self.within(innermost, |run| run.play(event)),
            }
            self.within(innermost, |run| run.play(&wait(0)));
        }
        self
    }

    /// Lends a run its ancestors for one call.
    fn within<T>(&mut self, place: usize, work: impl FnOnce(&mut Run) -> T) -> T {
        for child in 1..=place {
            let parent = self.0[child - 1].take_monitor();
            self.0[child].monitor.attach(Box::new(parent));
        }
        self.0[place].now = self.0[0].now;
        let result = work(&mut self.0[place]);
        for child in (1..=place).rev() {
            self.0[child - 1].monitor = *self.0[child].monitor.detach().unwrap();
        }
        result
    }
}

#[test]
fn spending_and_progress_pass_up_and_stops_pass_down() {
    let never = || mention("never");
    let orphaned = "cancelled by parent, interrupting";
    let (silent, timed_out) = ("stuck by idle, interrupting", "limit by timeout, interrupting");
    let rows = [
        (
            "messages do not count",
            or([mention("x"), max("maxSteps", 1)]),
            never(),
            vec![say("a", "x")],
            GOES_ON,
            GOES_ON,
        ),
        ("nor does a child's stop", never(), mention("x"), vec![say("a", "x")], GOES_ON, "completed by textMention"),
        ("usage does", tokens("Total", 9), never(), vec![spend(5, 4)], "limit by tokenUsage", orphaned),
        ("at its price", cost(13), never(), vec![spend(5, 4)], "limit by cost", orphaned),
        ("once", tokens("Total", 10), never(), vec![stream("a", 4), spend(5, 4), batch([])], GOES_ON, GOES_ON),
        (
            "in the stream",
            tokens("Total", 9),
            never(),
            vec![stream("a", 5), stream("a", 4)],
            "limit by tokenUsage, interrupting",
            orphaned,
        ),
        (
            "a child's own stop stands",
            tokens("Total", 9),
            max("maxSteps", 1),
            vec![spend(5, 4)],
            "limit by tokenUsage",
            "limit by maxSteps",
        ),
        ("the parent's deadline", timeout(2), timeout(3), vec![wait(60)], timed_out, orphaned),
        ("the child's came first", timeout(3), timeout(2), vec![wait(60)], timed_out, timed_out),
        (
            "the parent's pause holds both",
            timeout(3),
            timeout(2),
            vec![just("pause"), wait(60), just("resume"), wait(1)],
            GOES_ON,
            GOES_ON,
        ),
        ("progress", idle(3), never(), vec![wait(2), stream("a", 1), wait(2), say("a", ""), wait(2)], GOES_ON, GOES_ON),
        ("silence", idle(3), never(), vec![say("a", ""), wait(2), batch([]), wait(1)], silent, orphaned),
        ("open calls hold idle", idle(3), never(), vec![call(&["t"]), wait(60), wait(60)], GOES_ON, GOES_ON),
        ("until they close", idle(3), never(), vec![call(&["t"]), wait(60), answer(&["t"]), wait(3)], silent, orphaned),
        ("a child's pause holds idle", idle(3), never(), vec![just("childPause"), wait(60)], GOES_ON, GOES_ON),
        (
            "silence starts when a busy child stops",
            idle(3),
            never(),
            vec![call(&["t"]), wait(60), just("cancel"), wait(2)],
            GOES_ON,
            "cancelled by cancel, interrupting",
        ),
        (
            "and then runs out",
            idle(3),
            never(),
            vec![call(&["t"]), just("cancel"), wait(3)],
            silent,
            "cancelled by cancel, interrupting",
        ),
    ];
    for (name, parent, child, events, outer, inner) in rows {
        for policies in [vec![parent.clone(), child.clone()], vec![parent, never(), child]] {
            let Family(runs) = Family::new(&policies).play(&events);
            let verdicts = [&runs[0], runs.last().unwrap()].map(|run| run.verdict().unwrap_or(GOES_ON.into()));
            assert_eq!(verdicts, [outer, inner], "{name}, {} deep", policies.len());
        }
    }
}

#[test]
fn a_final_answer_for_its_parents_limit_ends_at_a_limit() {
    for (event, verdict) in [
        (stream("a", 9), "limit by parent, interrupting"),
        (wait(1), "cancelled by parent, interrupting"),
        (with(say("a", "DONE"), json!({ "usage": usage(1, 0) })), "limit by parent"),
    ] {
        let family = Family::new(&[or([tokens("Total", 9), idle(1)]), marker("DONE")]);
        assert_eq!(family.play(&[spend(4, 0), just("beginWrapUp"), event]).0[1].verdict().unwrap(), verdict);
    }
}

#[test]
fn a_resumed_child_passes_up_only_what_it_spends_from_then_on() {
    let child = played(&mention("x"), &[spend(5, 5), stream("b", 3), say("a", "")]);
    let family = Family::of(vec![Run::start(&tokens("Total", 99)), child]);
    let parent = &family.play(&[spend(1, 1)]).0[0].monitor;
    assert_eq!(parent.usage().total_tokens(), 2);
}

#[test]
fn a_parent_advises_on_what_its_children_spend() {
    let rows = [
        (
            "the tighter cap",
            tokens("Output", 30),
            vec![spend(0, 10)],
            json!({ "wrapUp": false, "maxOutputTokens": 20 }),
        ),
        ("the child's own", tokens("Output", 999), vec![spend(0, 10)], json!({ "maxOutputTokens": 89 })),
        ("the last call", cost(50), vec![spend(0, 10)], json!({ "wrapUp": true })),
        ("the last call in time", timeout(8), vec![wait(3), spend(0, 1)], json!({ "wrapUp": true })),
        ("not before any call", timeout(8), vec![wait(3)], json!({ "wrapUp": false })),
        ("both are near", cost(300), vec![spend(0, 60)], json!({ "wrapUp": true })),
        ("not the parent's steps", max("maxSteps", 1), vec![], json!({ "wrapUp": false, "warnings": [] })),
    ];
    for (name, parent, events, expected) in rows {
        let advice = Family::new(&[parent, tokens("Output", 99)]).play(&events).within(1, |run| run.monitor.advise());
        assert_has(&value(&advice), &expected, name);
    }
}

#[test]
fn a_parent_that_is_saved_while_a_child_is_busy_is_not_idle_on_resuming() {
    let Family(mut runs) = Family::new(&[idle(3), mention("x")]).play(&[call(&["t"]), wait(60)]);
    runs[0].play(&just("reload"));
    assert_eq!(runs[0].monitor.next_deadline(), Some(3.0));
}

#[test]
fn a_parents_silence_starts_when_it_hears_that_a_busy_child_has_stopped() {
    let mut family = Family::new(&[idle(3), mention("x")]).play(&[call(&["t"])]);
    family.0[0].play(&wait(60));
    assert_eq!(family.play(&[just("cancel")]).0[0].monitor.next_deadline(), Some(3.0));
}

#[test]
fn a_child_that_is_resumed_alone_keeps_nothing_for_a_parent() {
    let Family(mut runs) = Family::new(&[mention("x"), mention("x")]);
    runs[1].play(&just("reload"));
    let mut size = || {
        runs[1].play(&spend(1, 1));
        value(&runs[1].monitor.snapshot()).to_string().len()
    };
    assert_eq!(size(), size());
}

#[test]
fn a_parents_stop_is_lifted_on_resuming() {
    let family = Family::new(&[tokens("Total", 9), mention("x")]);
    let Family(mut runs) = family.play(&[spend(4, 0), just("beginWrapUp"), spend(1, 0)]);
    assert_eq!(runs[1].verdict().unwrap(), "limit by parent");
    runs[1].play(&just("reload"));
    assert_eq!(runs[1].verdict(), None);
}
