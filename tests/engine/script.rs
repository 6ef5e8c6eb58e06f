//! Plays a run from data. An event is a method of the JavaScript `Monitor` and its arguments, as `["check", [...]]`,
//! or one of the host's own doings, as `["wait", 2]`.

use haltwise::*;
use serde::Serialize;
use serde_json::{Value, json};

pub struct Run {
    pub monitor: Monitor,
    pub now: f64,
    policy: Value,
}

impl Run {
    pub fn start(policy: &Value) -> Self {
        let now = 100.0;
        Self { monitor: condition(policy).unwrap().start(now).unwrap(), now, policy: policy.clone() }
    }

    pub fn play(&mut self, event: &Value) {
        let (now, argument) = (self.now, &event[1]);
        let batch = || argument.as_array().unwrap().iter().map(message).collect::<Vec<_>>();
        match event[0].as_str().unwrap() {
            "check" => self.check(&batch()),
            "beginStep" => drop(self.monitor.check_from(Author::default(), &batch(), true, now)),
            "delta" => drop(self.monitor.delta(&delta(argument), now)),
            "addUsage" => drop(self.monitor.add_usage(&read(argument), now)),
            "cancel" if event[2]["graceful"] == true => self.monitor.cancel_gracefully(argument.as_str()),
            "cancel" => self.monitor.cancel(argument.as_str(), now),
            "end" => self.monitor.end(Origin::End, read(argument), event[2].as_str(), now),
            "pause" => self.monitor.pause(now),
            "resume" => self.monitor.resume(now),
            "planToWrapUp" => self.plan_to_wrap_up(),
            "beginWrapUp" => assert!(self.monitor.offer_wrap_up(WrapUpScope::Any, now), "no limit is near"),
            "wait" => {
                self.now += argument.as_f64().unwrap();
                self.monitor.tick(self.now);
            }
            "park" => {
                let parked = self.take_monitor().park();
                self.monitor = Monitor::revive(&parked).unwrap();
            }
            "reload" => self.reload(argument, Resume::Continue),
            "rearm" => self.reload(argument, Resume::Rearm),
            other => panic!("no event is called {other}"),
        }
    }

    /// The stop in a few words, as "limit by timeout, interrupting".
    pub fn verdict(&self) -> Option<String> {
        let stop = value(self.monitor.stop()?);
        let causes: Vec<_> = stop["causes"].as_array().unwrap().iter().map(|cause| text(&cause["condition"])).collect();
        let interrupting = if self.monitor.is_interrupted() { ", interrupting" } else { "" };
        Some(format!("{} by {}{interrupting}", text(&stop["outcome"]), causes.join(" and ")))
    }

    /// Leaves another monitor in its place.
    pub fn take_monitor(&mut self) -> Monitor {
        std::mem::replace(&mut self.monitor, Condition::from(condition::StopMessage {}).start(0.0).unwrap())
    }

    /// Starts again with that setting, which only a host can give.
    fn plan_to_wrap_up(&mut self) {
        let settings = Settings { will_wrap_up: true, ..Settings::default() };
        let snapshot = self.stored();
        let saved = Some((&snapshot, Resume::Continue));
        self.monitor = Monitor::prepare(condition(&self.policy).unwrap(), settings, saved).unwrap();
        self.monitor.launch(0, self.now);
    }

    /// The snapshot, as it comes back from a database: through text, and with its keys sorted.
    fn stored(&self) -> Json {
        let mut snapshot = value(&self.monitor.snapshot());
        snapshot.sort_all_objects();
        serde_json::from_str(&snapshot.to_string()).unwrap()
    }

    /// Carries on an hour later, perhaps under another policy.
    fn reload(&mut self, policy: &Value, how: Resume) {
        if !policy.is_null() {
            self.policy = policy.clone();
        }
        self.now += 3600.0;
        self.monitor = condition(&self.policy).unwrap().resume(&self.stored(), how, self.now).unwrap();
    }

    /// The host's part: "third" is met by its third batch, and "fragile" breaks on a stop message.
    fn check(&mut self, batch: &[Message<'_>]) {
        let (policy, mut results) = (self.policy.clone(), Vec::new());
        for (number, leaf) in hosted(&policy).into_iter().enumerate() {
            if !self.monitor.is_listening(number) {
                continue;
            }
            let mut verdict = TestResult::GoOn;
            if leaf["name"] == "third" {
                let batches = value(&self.monitor.hosted_state(number))["batches"].as_u64().unwrap_or(0) + 1;
                self.monitor.set_hosted_state(number, &read(&json!({ "batches": batches }))).unwrap();
                verdict = if batches >= 3 { TestResult::Met(None) } else { verdict };
            } else if leaf["name"] == "fragile" && batch.iter().any(|message| message.kind == MessageKind::Stop) {
                verdict = TestResult::Broken("it broke".into());
            }
            results.extend((verdict != TestResult::GoOn).then_some((number, verdict)));
        }
        if results.is_empty() {
            self.monitor.check(batch, self.now);
            return;
        }
        self.monitor.begin_tests(self.now);
        self.monitor.check(batch, self.now);
        for (number, result) in results {
            self.monitor.record_test(number, &result, batch.last().map(|message| message.source), self.now);
        }
        self.monitor.end_tests(self.now);
    }
}

fn hosted(policy: &Value) -> Vec<&Value> {
    match text(&policy["type"]) {
        "functional" | "external" => vec![policy],
        _ => items(&policy["conditions"]).flat_map(hosted).collect(),
    }
}

pub fn condition(policy: &Value) -> Result<Condition> {
    Condition::from_json(&read(policy))
}

pub fn value(any: &impl Serialize) -> Value {
    serde_json::to_value(any).unwrap()
}

pub fn read<T: serde::de::DeserializeOwned>(value: &Value) -> T {
    T::deserialize(value).unwrap()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn message(json: &Value) -> Message<'_> {
    let call = |call| -> ToolCall<'_> {
        let field = |key| text(Value::get(call, key).unwrap());
        ToolCall { id: field("id"), name: field("name"), arguments: field("arguments") }
    };
    let signal = &json["completion"];
    Message {
        kind: read::<Option<_>>(&json["type"]).unwrap_or_default(),
        role: read::<Option<_>>(&json["role"]).unwrap_or(Role::of(text(&json["source"]))),
        target: json["target"].as_str(),
        calls: items(&json["calls"]).map(call).collect(),
        results: items(&json["results"]).map(result).collect(),
        completion: signal.is_object().then(|| Declared {
            agent_id: text(&signal["agentId"]),
            success: signal["success"] != false,
            output_summary: signal["outputSummary"].as_str(),
            next_agent: signal["nextAgent"].as_str(),
        }),
        usage: read(&json["usage"]),
        finish_reason: json["finishReason"].as_str(),
        partial: json["partial"] == true,
        ..Message::text(text(&json["source"]), text(&json["content"]))
    }
}

fn result(json: &Value) -> ToolResult<'_> {
    let content = match &json["content"] {
        Value::String(text) => Payload::Text(text),
        other => Payload::Json(other.to_string().leak()),
    };
    ToolResult { id: text(&json["id"]), name: text(&json["name"]), content, is_error: json["isError"] == true }
}

fn delta(json: &Value) -> Delta<'_> {
    let kind = read::<Option<_>>(&json["kind"]).unwrap_or_default();
    Delta { source: text(&json["source"]), text: text(&json["text"]), kind }
}
