//! The contract, done the slow and obvious way. It shares no code with the engine: it keeps the whole conversation,
//! works every figure out again from the start, and lets time pass a quarter of a second at a time.

use std::collections::HashMap;

use serde_json::Value;

use crate::script::{items, text};

const ORDER: [&str; 7] = ["error", "cancelled", "failed", "handoff", "completed", "stuck", "limit"];

pub struct Model {
    root: Part,
    past: Past,
    pauses: u32,
    is_cancelling: bool,
    pub verdict: Option<String>,
}

#[derive(Default)]
struct Past {
    messages: Vec<Value>,
    checks: usize,
    usage: Vec<Value>,
    /// By source, the visible text of its response in progress.
    streams: HashMap<String, String>,
    elapsed: f64,
    last_heard: f64,
}

struct Part {
    policy: Value,
    parts: Vec<Part>,
    /// A leaf's, once it has fired. No policy here asks for "error", so that means that it could not do its job.
    outcome: Option<String>,
}

impl Model {
    pub fn start(policy: &Value) -> Self {
        let mut model =
            Self { root: Part::new(policy), past: Past::default(), pauses: 0, is_cancelling: false, verdict: None };
        model.judge(false, false);
        model
    }

    pub fn play(&mut self, event: &Value) {
        let (past, argument) = (&mut self.past, &event[1]);
        match text(&event[0]) {
            "check" => {
                past.checks += 1;
                for message in items(argument) {
                    past.messages.push(message.clone());
                    past.usage.extend(message.get("usage").cloned());
                    past.last_heard = past.elapsed;
                    if message.get("usage").is_some() || !["reasoning", "event"].contains(&text(&message["type"])) {
                        past.streams.remove(text(&message["source"]));
                    }
                }
                self.judge(false, self.is_cancelling);
            }
            "delta" => {
                for character in text(&argument["text"]).chars() {
                    self.past.last_heard = self.past.elapsed;
                    if argument["kind"] == "text" {
                        self.past.streams.entry(text(&argument["source"]).into()).or_default().push(character);
                    }
                    self.judge(true, false);
                }
            }
            "addUsage" => {
                past.usage.push(argument.clone());
                self.judge(false, false);
            }
            "wait" if self.pauses > 0 => {}
            "wait" => {
                for _ in 0..(number(argument) * 4.0) as u32 {
                    self.past.elapsed += 0.25;
                    self.judge(true, false);
                }
            }
            "pause" => self.pauses += 1,
            "resume" => self.pauses = self.pauses.saturating_sub(1),
            "cancel" if event[2]["graceful"] == true => self.is_cancelling = true,
            "cancel" => self.verdict = Some("cancelled by cancel, interrupting".into()),
            _ => self.verdict = Some(format!("{} by end", text(argument))),
        }
    }

    fn judge(&mut self, interrupts: bool, cancels: bool) {
        self.root.feed(&self.past);
        let mut causes = self.root.causes(true);
        causes.extend(cancels.then_some(("cancel", "cancelled")));
        if let Some(outcome) = ORDER.iter().find(|outcome| causes.iter().any(|cause| cause.1 == **outcome)) {
            let kinds: Vec<_> = causes.iter().map(|cause| cause.0).collect();
            let verdict =
                format!("{outcome} by {}{}", kinds.join(" and "), if interrupts { ", interrupting" } else { "" });
            self.verdict.get_or_insert(verdict);
        }
    }
}

impl Part {
    fn new(policy: &Value) -> Self {
        Self { policy: policy.clone(), parts: items(&policy["conditions"]).map(Self::new).collect(), outcome: None }
    }

    fn is_met(&self) -> bool {
        match text(&self.policy["type"]) {
            "or" => self.parts.iter().any(Self::is_met),
            "and" => self.parts.iter().all(Self::is_met),
            _ => self.outcome.as_ref().is_some_and(|outcome| outcome != "error"),
        }
    }

    fn feed(&mut self, past: &Past) {
        if self.is_met() {
            return;
        }
        if self.parts.is_empty() {
            self.outcome = past.outcome(&self.policy).map(Into::into);
        } else {
            self.parts.iter_mut().for_each(|part| part.feed(past));
        }
    }

    fn causes(&self, all_above_are_met: bool) -> Vec<(&str, &str)> {
        let counts = all_above_are_met && self.is_met();
        let own = self.outcome.as_deref().filter(|outcome| counts || *outcome == "error");
        let own = own.map(|outcome| (text(&self.policy["type"]), outcome));
        self.parts.iter().flat_map(|part| part.causes(counts)).chain(own).collect()
    }
}

impl Past {
    /// The outcome that a leaf gives on all that has happened, if it fires.
    fn outcome<'a>(&self, leaf: &'a Value) -> Option<&'a str> {
        let messages = || self.messages.iter();
        let of = |kind: &'static str| messages().filter(move |message| message["type"] == kind);
        let heard = || messages().filter(|message| allows(&leaf["sources"], &message["source"]));
        let results = || messages().flat_map(|message| items(&message["results"]));
        let reaches = |figure: f64, key: &str| leaf[key].as_f64().is_some_and(|limit| figure >= limit);
        let (fires, outcome) = match text(&leaf["type"]) {
            "maxMessages" => {
                let chat = ["text", "data", "stop", "handoff"].map(|kind| of(kind).count()).iter().sum();
                let count = if leaf["includeAgentEvent"] == true { self.messages.len() } else { chat };
                (reaches(count as f64, "max"), "limit")
            }
            "textMention" => {
                let phrase = text(&leaf["text"]);
                let mut streams =
                    self.streams.iter().filter(|(source, _)| allows(&leaf["sources"], &source.as_str().into()));
                let is_streamed = leaf["interrupt"] == true && streams.any(|(_, said)| said.contains(phrase));
                (is_streamed || heard().flat_map(said).any(|said| said.contains(phrase)), "completed")
            }
            "textMessage" => {
                let wanted: Vec<_> = messages()
                    .filter(|message| leaf["source"].is_null() || leaf["source"] == message["source"])
                    .collect();
                let index = wanted.iter().position(|message| message["type"] == "text")?;
                let follows_reasoning = index > 0 && wanted[index - 1]["type"] == "reasoning";
                let is_only_reasoning = follows_reasoning && is_step(wanted[index]) && wanted[index]["content"] == "";
                (true, if is_only_reasoning { "limit" } else { "completed" })
            }
            "stopMessage" => (of("stop").count() > 0, "completed"),
            "handoff" => (of("handoff").any(|message| message["target"] == leaf["target"]), "handoff"),
            "sourceMatch" => (heard().count() > 0, "completed"),
            "functionCall" => {
                let mut results = results().filter(|result| result["name"] == leaf["name"]);
                (results.any(|result| leaf["requireSuccess"] == false || result["isError"] != true), "completed")
            }
            "marker" => {
                let is_task = |message: &Value| {
                    let first = messages().find(|message| message["role"] != "system");
                    first.is_some_and(|first| std::ptr::eq(first, message))
                        && message["source"] == "user"
                        && text(&message["content"]).contains('\n')
                };
                let is_named_person =
                    |message: &Value| leaf["sources"].is_array() && message["role"] != "system" && !is_task(message);
                let replies = heard()
                    .filter(|message| message["type"] == "text")
                    .filter(|message| is_step(message) || is_named_person(message));
                let mut endings = replies.filter_map(|reply| text(&reply["content"]).lines().last());
                let is_marker = |line: &str| {
                    leaf["marker"] == line || leaf["ignoreCase"] == true && leaf["marker"] == line.to_uppercase()
                };
                (endings.any(is_marker), "completed")
            }
            "completion" => return self.completion(&leaf["agents"]),
            "functional" if leaf["name"] == "third" => {
                (self.checks >= 3, leaf["outcome"].as_str().unwrap_or("completed"))
            }
            "functional" => (of("stop").count() > 0, "error"),
            "timeout" => (reaches(self.elapsed, "seconds"), "limit"),
            "idle" => (!self.has_open_calls() && reaches(self.elapsed - self.last_heard, "seconds"), "stuck"),
            "maxSteps" => {
                (reaches(self.settled().iter().filter(|message| is_step(message)).count() as f64, "max"), "limit")
            }
            "maxToolCalls" => {
                let calls = self.settled().iter().flat_map(|message| items(&message["calls"]));
                (reaches(calls.filter(|call| allows(&leaf["tools"], &call["name"])).count() as f64, "max"), "limit")
            }
            "toolErrors" => {
                let steps = self.failed_steps();
                (steps.split(|failed| !failed).any(|streak| reaches(streak.len() as f64, "max")), "stuck")
            }
            "tokenUsage" => {
                let [input, output] = ["inputTokens", "outputTokens"]
                    .map(|key| self.usage.iter().map(|usage| number(&usage[key])).sum::<f64>());
                (
                    reaches(input + output, "maxTotalTokens")
                        || reaches(input, "maxInputTokens")
                        || reaches(output, "maxOutputTokens"),
                    "limit",
                )
            }
            "cost" => match self.usage.iter().map(|usage| cost(usage, &leaf["prices"])).sum() {
                Some(spent) => (reaches(spent, "max"), "limit"),
                None => (true, "error"),
            },
            other => panic!("the model has no {other}"),
        };
        fires.then_some(outcome)
    }

    fn completion(&self, agents: &Value) -> Option<&'static str> {
        let mut declared = Vec::new();
        for signal in self.messages.iter().filter_map(|message| message.get("completion")) {
            let (agent, ends) = (&signal["agentId"], signal["nextAgent"].is_null());
            match (allows(agents, agent), signal["success"] != false, ends) {
                (true, true, true) => declared.push(agent),
                (true, false, true) => return Some("failed"),
                (true, false, false) => declared.retain(|other| !agents.is_null() && *other != agent),
                _ => {}
            }
        }
        (!declared.is_empty() && items(agents).all(|agent| declared.contains(&agent))).then_some("completed")
    }

    /// For each step that has had its results, whether they all failed. Results beyond its calls are a step of their own.
    fn failed_steps(&self) -> Vec<bool> {
        let (mut steps, mut failures, mut calls) = (Vec::new(), Vec::new(), 0);
        for message in &self.messages {
            failures.extend(items(&message["results"]).map(|result| result["isError"] == true));
            if !failures.is_empty() && (is_step(message) || failures.len() >= calls) {
                steps.push(!failures.contains(&false));
                (failures, calls) = (Vec::new(), 0);
            }
            if is_step(message) {
                calls = items(&message["calls"]).count();
            }
        }
        steps
    }

    fn latest_step(&self) -> usize {
        self.messages.iter().rposition(is_step).unwrap_or(0)
    }

    fn has_open_calls(&self) -> bool {
        let mut open = Vec::new();
        for message in &self.messages[self.latest_step()..] {
            open.extend(items(&message["calls"]).map(|call| &call["id"]));
            for result in items(&message["results"]) {
                if let Some(place) = open.iter().position(|id| **id == result["id"]) {
                    open.remove(place);
                }
            }
        }
        !open.is_empty()
    }

    /// The conversation, less its latest step if that still waits for results.
    fn settled(&self) -> &[Value] {
        if self.has_open_calls() { &self.messages[..self.latest_step()] } else { &self.messages }
    }
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or(0.0)
}

fn allows(filter: &Value, name: &Value) -> bool {
    filter.is_null() || items(filter).any(|allowed| allowed == name)
}

fn is_step(message: &Value) -> bool {
    let role = message["role"].as_str().unwrap_or(if message["source"] == "user" { "user" } else { "agent" });
    role == "agent" && (message["type"] == "text" || message["type"] == "tool-call")
}

/// A message's text, and the values of its arguments and results.
fn said(message: &Value) -> Vec<String> {
    let arguments = items(&message["calls"]).map(|call| serde_json::from_str(text(&call["arguments"])).unwrap());
    let all = arguments.chain(items(&message["results"]).chain([message]).map(|holder| holder["content"].clone()));
    let value = |any: Value| text(any.as_object().and_then(|object| object.values().next()).unwrap_or(&any)).into();
    all.map(value).collect()
}

fn cost(usage: &Value, prices: &Value) -> Option<f64> {
    let is_free = usage["inputTokens"] == 0 && usage["outputTokens"] == 0;
    usage["cost"].as_f64().or(is_free.then_some(0.0)).or_else(|| {
        let (price, cached) = (prices.get(text(&usage["model"]))?, number(&usage["cachedInputTokens"]));
        let input = (number(&usage["inputTokens"]) - cached) * number(&price["input"]);
        let cached = cached * number(price.get("cachedInput").unwrap_or(&price["input"]));
        Some((input + cached + number(&usage["outputTokens"]) * number(&price["output"])) / 1e6)
    })
}
