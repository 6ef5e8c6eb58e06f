//! The fuzzer's bytes as choices: edits to a JSON value, and the events of a run.

use haltwise::{
    Account, Author, CallRequest, Declared, Delta, DeltaKind, Json, Message, MessageKind, Monitor, Origin, Outcome,
    Payload, Resource, Spend, TestResult, ToolCall, ToolResult, Usage, WrapUpScope,
};

const MAX_COUNT: u64 = (1 << 53) - 1;
const NUMBERS: [f64; 12] =
    [0.0, 1.0, 2.0, 64.0, 0.1, -1.0, 5e-324, 55_296.0, 4_294_967_295.0, MAX_COUNT as f64, f64::MAX, f64::MIN];
const TEXTS: [&str; 8] =
    ["", "more", "Fine.\nDONE", "Thanks!", "é🛑", "```\na(\n", "{\"at\":1}", "I will look at the file once more. "];
pub const NAMES: [&str; 3] = ["a", "b", "user"];

pub struct Tape<'a>(pub &'a [u8]);

impl<'a> Tape<'a> {
    /// An input's text, and the choices after its first 0xFF, a byte that UTF-8 never has.
    pub fn after_text(input: &'a [u8]) -> (String, Self) {
        let mut parts = input.splitn(2, |byte| *byte == 0xFF);
        (String::from_utf8_lossy(parts.next().unwrap_or_default()).into(), Self(parts.next().unwrap_or_default()))
    }

    pub fn byte(&mut self) -> usize {
        self.0.split_off_first().map_or(0, |byte| usize::from(*byte))
    }

    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.byte() % options.len()].clone()
    }

    /// Makes a few edits anywhere in `json`.
    pub fn tamper(&mut self, json: &mut Json) {
        for _ in 0..self.byte() % 8 {
            let donor = self.node(json).clone();
            let node = self.node(json);
            match (self.byte() % 8, node) {
                (0, node) => *node = donor,
                (1, node) => *node = self.pick(&[Json::Null, Json::Array(Vec::new()), Json::Object(Vec::new())]),
                (_, Json::Bool(value)) => *value = !*value,
                (2, Json::Number(value)) => *value = self.byte() as f64,
                (_, Json::String(text)) => *text = self.pick(&TEXTS).repeat(self.byte()),
                (2..5, Json::Array(items)) => items.extend(items.last().cloned().iter().cycle().take(40).cloned()),
                (_, Json::Array(items)) => drop(items.pop()),
                (_, Json::Object(entries)) if !entries.is_empty() => drop(entries.remove(self.byte() % entries.len())),
                (_, node) => *node = Json::Number(self.pick(&NUMBERS)),
            }
        }
    }

    fn node<'j>(&mut self, json: &'j mut Json) -> &'j mut Json {
        let choice = self.byte();
        let size = match json {
            Json::Array(items) if choice < 224 => items.len(),
            Json::Object(entries) if choice < 224 => entries.len(),
            _ => 0,
        };
        match (json, size) {
            (Json::Array(items), 1..) => self.node(&mut items[choice % size]),
            (Json::Object(entries), 1..) => self.node(&mut entries[choice % size].1),
            (json, _) => json,
        }
    }

    /// Puts a run through some events from the time 0, and then asks it all that can be asked.
    pub fn play(&mut self, run: &mut Monitor) {
        let (mut now, mut calls) = (0.0, Vec::new());
        for _ in 0..self.byte() % 24 {
            match self.byte() % 44 {
                0..12 => _ = run.check(&[self.message()], now),
                12..18 => {
                    let kind = self.pick(&[DeltaKind::Text, DeltaKind::Reasoning, DeltaKind::ToolCall]);
                    let text = self.pick(&TEXTS).repeat(1 + self.byte() % 4);
                    run.delta(&Delta { source: self.pick(&NAMES), text: &text, kind }, now);
                }
                18..21 => now += self.pick(&[0.1, 3.0, 1e9, 1e300]),
                21 => _ = run.add_usage(&self.usage(), now),
                22 => _ = run.check_from(Author::default(), &[self.message()], true, now),
                23 => run.pause(now),
                24 => run.resume(now),
                25 | 32..35 => calls.extend(self.begin_call(run, now)),
                26 => _ = run.offer_wrap_up(WrapUpScope::Any, now),
                27 => run.cancel_gracefully(None),
                28 => run.cancel(None, now),
                29 => run.end(Origin::End, Outcome::Failed, None, now),
                35.. if !calls.is_empty() => {
                    let id = self.pick(&calls);
                    self.continue_call(run, id, now);
                }
                _ => run.record_test(
                    0,
                    &self.pick(&[TestResult::Met(None), TestResult::Broken("why".into())]),
                    None,
                    now,
                ),
            }
        }
        run.tick(now);
        assert!(run.next_deadline().is_none_or(|wait| wait > 0.0), "a timer would spin");
        assert!(run.stop().is_none_or(|stop| !stop.causes.is_empty()), "a stop has no cause");
        _ = (run.advise(), run.status(), run.usage(), run.remaining(), run.answer_in(self.pick(&TEXTS)));
    }

    /// Asks to make a model call, perhaps from a budget, and returns its id if it may be made.
    fn begin_call(&mut self, run: &mut Monitor, now: f64) -> Option<u64> {
        let mut request = CallRequest {
            source: self.pick(&NAMES),
            prompt_tokens: self.pick(&[0, 7, MAX_COUNT]),
            max_output_tokens: self.pick(&[None, Some(1), Some(MAX_COUNT)]),
            wrap_up: self.pick(&[WrapUpScope::Never, WrapUpScope::Shared, WrapUpScope::Any]),
            has_budgets: self.byte() % 4 == 3,
            ..CallRequest::default()
        };
        if request.has_budgets {
            let resource = self.pick(&[Resource::Tokens, Resource::Cost, Resource::Steps]);
            let [limit, spent, held] = [(); 3].map(|()| self.pick(&[0.0, 1.0, 300.0, MAX_COUNT as f64]));
            let account =
                Account { name: "daily".into(), resource, limit, spent, held, usual_cost: None, is_warned: false };
            run.set_accounts(vec![account], now);
            request.reserved = run.begin_call(&request, now).reserve;
            request.has_fresh_accounts = true;
        }
        run.begin_call(&request, now).permit.map(|permit| permit.id)
    }

    /// One event in the life of a call, which may have ended already.
    fn continue_call(&mut self, run: &mut Monitor, id: u64, now: f64) {
        match self.byte() % 9 {
            0 => run.fail_call(id, now),
            1 => run.report(id, self.usage(), None, now),
            2 => _ = run.try_complete(now),
            3 => _ = run.end_step(&[self.message()], now),
            4 => _ = run.extend_call(id, Spend::default(), self.pick(&[false, true]), now),
            5 | 6 => {
                let delta = Delta { source: self.pick(&NAMES), text: self.pick(&TEXTS), kind: DeltaKind::Text };
                run.call_delta(id, &delta, now);
            }
            _ => _ = run.end_call(id, &[self.message()], now),
        }
    }

    pub fn message(&mut self) -> Message<'static> {
        use MessageKind::{Completion, Data, Handoff, Reasoning, Stop, Text};

        let (source, name, text) = (self.pick(&NAMES), self.pick(&NAMES), self.pick(&TEXTS));
        let is_bad = self.pick(&[false, true]);
        Message {
            kind: self.pick(&[
                Text,
                MessageKind::ToolCall,
                MessageKind::ToolResult,
                Data,
                Handoff,
                Reasoning,
                Completion,
                Stop,
            ]),
            target: is_bad.then_some(name),
            calls: vec![ToolCall { id: name, name, arguments: text }],
            results: vec![ToolResult { id: name, name, content: Payload::Text(text), is_error: is_bad }],
            completion: Some(Declared { agent_id: source, success: !is_bad, output_summary: None, next_agent: None }),
            usage: self.pick(&[false, true]).then(|| self.usage()),
            ..Message::text(source, text)
        }
    }

    fn usage(&mut self) -> Usage {
        let [input, output] = [(); 2].map(|()| self.pick(&[0, 7, 40, MAX_COUNT]));
        let cost = self.pick(&[None, Some(0.25), Some(f64::MAX)]);
        Usage { cost, model: self.pick(&[Some("m".into()), None]), ..Usage::new(input, output) }
    }
}
