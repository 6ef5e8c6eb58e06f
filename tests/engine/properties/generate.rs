//! Random policies and events. Times and costs are in quarters, which add up exactly.

use serde_json::{Value, json};

/// The leaves whose rules the contract gives in full.
pub const MODELLED: [&str; 17] = [
    "maxMessages",
    "textMention",
    "textMessage",
    "timeout",
    "stopMessage",
    "handoff",
    "sourceMatch",
    "functionCall",
    "tokenUsage",
    "functional",
    "marker",
    "completion",
    "maxSteps",
    "maxToolCalls",
    "cost",
    "idle",
    "toolErrors",
];
const SOURCES: [&str; 3] = ["a", "b", "user"];
const TOOLS: [&str; 2] = ["t", "u"];

/// The contract leaves estimates and detectors open, so the model's cases do without either deltas or budgets.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    All,
    NoDeltas,
    NoEstimates,
}

pub struct Dice {
    rng: fastrand::Rng,
    scope: Scope,
}

impl Dice {
    pub fn new(seed: u64, scope: Scope) -> Self {
        Self { rng: fastrand::Rng::with_seed(seed), scope }
    }

    // Never a `usize`, which would roll differently in WebAssembly.
    pub fn number(&mut self, least: u32, most: u32) -> u32 {
        self.rng.u32(least..=most)
    }

    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.number(1, options.len() as u32) as usize - 1].clone()
    }

    pub fn policy(&mut self) -> Value {
        self.tree(3)
    }

    pub fn events(&mut self) -> Vec<Value> {
        self.several(4, 16, Self::event)
    }

    fn one_in(&mut self, odds: u32) -> bool {
        self.number(1, odds) == 1
    }

    fn quarters(&mut self, most: u32) -> f64 {
        f64::from(self.number(1, most)) / 4.0
    }

    fn several<T>(&mut self, least: u32, most: u32, mut each: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.number(least, most)).map(|_| each(self)).collect()
    }

    /// `object` with each of `options`, or without it.
    fn perhaps(&mut self, mut object: Value, options: Vec<(&str, Value)>) -> Value {
        options.into_iter().filter(|_| self.one_in(2)).for_each(|(key, option)| object[key] = option);
        object
    }

    fn tree(&mut self, depth: u32) -> Value {
        if depth == 1 || self.one_in(5) {
            return self.leaf();
        }
        json!({ "type": self.pick(&["or", "and"]), "conditions": self.several(1, 3, |dice| dice.tree(depth - 1)) })
    }

    fn leaf(&mut self) -> Value {
        let is_detector = self.scope == Scope::All && self.one_in(5);
        let kind = if is_detector { self.pick(&["loop", "repetition"]) } else { self.pick(&MODELLED) };
        let sources = json!(self.several(1, 2, |dice| dice.pick(&SOURCES)));
        let (yes, tool) = (json!(true), self.pick(&TOOLS));
        let (mut leaf, options) = match kind {
            "tokenUsage" | "cost" if self.scope == Scope::NoEstimates => return self.leaf(),
            "maxMessages" => (json!({ "max": self.number(0, 9) }), vec![("includeAgentEvent", yes)]),
            "textMention" => {
                (json!({ "text": self.pick(&["OK", "🛑"]) }), vec![("sources", sources), ("interrupt", yes)])
            }
            "textMessage" => (json!({}), vec![("source", sources[0].clone())]),
            "timeout" => (json!({ "seconds": self.quarters(16) }), vec![]),
            "idle" => (json!({ "seconds": self.quarters(8) }), vec![]),
            "handoff" => (json!({ "target": sources[0] }), vec![]),
            "sourceMatch" => (json!({ "sources": sources }), vec![]),
            "functionCall" => (json!({ "name": tool }), vec![("requireSuccess", json!(false))]),
            "tokenUsage" => {
                let first = self.pick(&["maxTotalTokens", "maxInputTokens"]);
                (json!({ first: self.number(1, 60) }), vec![("maxOutputTokens", self.number(1, 40).into())])
            }
            "functional" => {
                let outcome = self.pick(&["failed", "handoff", "stuck"]);
                (json!({ "name": self.pick(&["third", "fragile"]) }), vec![("outcome", outcome.into())])
            }
            "marker" => (json!({ "marker": "OK" }), vec![("sources", sources), ("ignoreCase", yes)]),
            "completion" => (json!({}), vec![("agents", sources)]),
            "maxSteps" => (json!({ "max": self.number(0, 5) }), vec![]),
            "maxToolCalls" => (json!({ "max": self.number(1, 4) }), vec![("tools", json!([tool]))]),
            "cost" => {
                let price = json!({ "input": 500_000, "output": 1_000_000, "cachedInput": 250_000 });
                (json!({ "max": self.quarters(160), "prices": { "m": price } }), vec![])
            }
            "toolErrors" => (json!({ "max": self.number(1, 3) }), vec![]),
            "loop" | "repetition" => (json!({}), vec![("repeats", json!(2))]),
            _ => (json!({}), vec![]),
        };
        leaf["type"] = kind.into();
        self.perhaps(leaf, options)
    }

    fn event(&mut self) -> Value {
        match self.number(0, 59) {
            0..=27 => json!(["check", self.several(0, 2, Self::message)]),
            28..=39 if self.scope == Scope::NoDeltas => self.event(),
            28..=39 => {
                let round = "I will look at the file once more. ".repeat(4);
                let is_long = self.scope == Scope::All && self.one_in(3);
                let text = if is_long { &round } else { self.pick(&["", "so O", "O", "K", "K.", "é🛑"]) };
                let kind = self.pick(&["text", "text", "text", "reasoning", "tool-call"]);
                json!(["delta", { "source": self.pick(&["a", "a", "b"]), "kind": kind, "text": text }])
            }
            40..=50 => json!(["wait", self.quarters(8)]),
            51..=53 => json!(["addUsage", self.usage()]),
            54 | 55 => json!(["pause"]),
            56..=58 => json!(["resume"]),
            _ => self.pick(&[
                json!(["cancel"]),
                json!(["cancel", "later", { "graceful": true }]),
                json!(["end", "failed"]),
            ]),
        }
    }

    fn message(&mut self) -> Value {
        let tools = ["text", "text", "tool-call", "tool-result"];
        let kind =
            self.pick(&[&tools[..], &tools, &["data", "stop", "handoff", "reasoning", "completion", "event"]].concat());
        let source = self.pick(&SOURCES[..if kind == "tool-call" { 2 } else { 3 }]);
        let mut message = json!({ "type": kind, "source": source, "content": self.words() });
        match kind {
            "tool-call" => message["calls"] = self.several(1, 2, Self::call).into(),
            "tool-result" => message["results"] = self.several(1, 2, Self::result).into(),
            "handoff" => message["target"] = self.pick(&SOURCES).into(),
            "completion" => {
                let next = self.one_in(4).then_some("b");
                message["completion"] =
                    json!({ "agentId": message["source"], "step": 0, "success": !self.one_in(4), "nextAgent": next });
            }
            _ => {}
        }
        match self.number(0, 9) {
            0..=3 => message["usage"] = self.usage(),
            4 if kind != "tool-call" => message["role"] = self.pick(&["agent", "user", "system"]).into(),
            5 if self.scope == Scope::All => message["partial"] = true.into(),
            _ => {}
        }
        // The model makes no estimates, so its replies are free unless they say otherwise.
        if self.scope == Scope::NoDeltas && message["usage"].is_null() {
            message["usage"] = json!({ "inputTokens": 0, "outputTokens": 0 });
        }
        message
    }

    fn words(&mut self) -> &'static str {
        self.pick(&["", "", "more", "more", "not OK", "ok", "Good.\nOK", "a 🛑 b"])
    }

    fn call(&mut self) -> Value {
        let tool = self.pick(&TOOLS);
        json!({ "id": tool, "name": tool, "arguments": json!({ "OK": self.words() }).to_string() })
    }

    fn result(&mut self) -> Value {
        let (tool, words) = (self.pick(&TOOLS), self.words());
        let content = self.pick(&[json!(words), json!({ "OK": words })]);
        json!({ "id": tool, "name": tool, "content": content, "isError": self.one_in(2) })
    }

    fn usage(&mut self) -> Value {
        let (input, model) = (self.number(0, 20), if self.one_in(8) { "other" } else { "m" });
        let usage = json!({ "inputTokens": input, "outputTokens": self.number(1, 10), "model": model });
        let options = vec![("cachedInputTokens", self.number(0, input).into()), ("cost", self.quarters(40).into())];
        self.perhaps(usage, options)
    }
}
