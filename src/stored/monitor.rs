//! The versions of a monitor's snapshot, and the way from each to the next.

use crate::json::{Record, ToJson};
use crate::{Json, Result};

const VERSION: u64 = 2;

pub(crate) fn save<T: ToJson>(snapshot: &T) -> Json {
    super::save(VERSION, snapshot)
}

pub(crate) fn open<T: Record>(json: &Json) -> Result<T> {
    let mut json = std::borrow::Cow::Borrowed(json);
    if json.get("version") == Some(&Json::Number(1.0)) {
        // A snapshot that lacks a part is left half migrated, and reading it then names what is wrong.
        from_version_1(json.to_mut());
    }
    super::open(VERSION, &json)
}

/// Version 1 kept a bill in each cost condition, and a sum of streamed tokens beside the streams themselves.
fn from_version_1(snapshot: &mut Json) -> Option<()> {
    snapshot.set("version", Json::Number(2.0));
    let (mut spent, mut latest) = (0.0, None);
    for leaf in snapshot.get_mut("leaves")?.items_mut() {
        let bill = leaf.get("state").filter(|state| state.keys().count() == 3 && state.get("cheapestUsed").is_some());
        if let Some(bill) = bill.filter(|bill| number(bill, "spent") > spent) {
            (spent, latest) = (number(bill, "spent"), bill.get("last").cloned());
        }
    }

    let state = snapshot.get_mut("state")?;
    let (mut streams, speakers) = (state.remove("streams")?, state.remove("speakers")?);
    ["midStep", "wrappingUpFor", "uplink"].into_iter().for_each(|key| drop(state.remove(key)));
    state.set("hasResponded", Json::Bool(number(state.get("run")?, "steps") > 0.0));
    state.set("rejections", Json::Number(0.0));

    let run = state.get_mut("run")?;
    add_ended_streams(&mut streams, number(run, "streamedTokens"), run.get("streamedByModel")?)?;
    run.set("streams", streams);
    run.set("speakers", speakers);
    if number(run, "busyChildren") > 0.0 {
        run.set("quietSince", run.get("elapsed")?.clone());
    }
    for key in ["unmeteredSteps", "streamedTokens", "streamedByModel", "nextModel", "busyChildren", "willWrapUp"] {
        run.remove(key);
    }
    if spent > number(run.get("usage")?, "cost") {
        run.get_mut("usage")?.set("cost", Json::Number(spent));
    }
    run.get_mut("pace")?.set("cost", latest.unwrap_or_default());
    Some(())
}

/// Streamed tokens that no open stream accounts for become streams with no source, so that they are priced and stay
/// counted.
fn add_ended_streams(streams: &mut Json, mut total: f64, by_model: &Json) -> Option<()> {
    let Json::Array(streams) = streams else { return None };
    let tokens =
        |stream: &Json| stream.get("estimate").map_or(0.0, |estimate| (number(estimate, "cost") / 100.0).ceil());
    for model in by_model.keys().map(Some).chain([None]) {
        let name = model.map_or(Json::Null, |model| Json::String(model.into()));
        let all = model.map_or(total, |model| number(by_model, model));
        let open: f64 = streams.iter().filter(|stream| stream.get("model") == Some(&name)).map(tokens).sum();
        total -= all;
        if all > open {
            let zero = Json::Number(0.0);
            let estimate =
                object([("cost", Json::Number((all - open) * 100.0)), ("last", zero.clone()), ("run", zero.clone())]);
            let tail = Json::String(String::new());
            streams.push(object([("source", zero), ("model", name), ("estimate", estimate), ("tail", tail)]));
        }
    }
    Some(())
}

fn number(json: &Json, key: &str) -> f64 {
    if let Some(Json::Number(number)) = json.get(key) { *number } else { 0.0 }
}

fn object<const N: usize>(entries: [(&str, Json); N]) -> Json {
    let mut object = Json::Object(Vec::new());
    entries.into_iter().for_each(|(key, value)| object.set(key, value));
    object
}

/// Editing, which only migrations do.
impl Json {
    fn get_mut(&mut self, key: &str) -> Option<&mut Json> {
        let Self::Object(entries) = self else { return None };
        entries.iter_mut().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    fn items_mut(&mut self) -> &mut [Json] {
        if let Self::Array(items) = self { items } else { &mut [] }
    }

    fn remove(&mut self, key: &str) -> Option<Json> {
        let Self::Object(entries) = self else { return None };
        let place = entries.iter().position(|(name, _)| name == key)?;
        Some(entries.remove(place).1)
    }

    fn set(&mut self, key: &str, value: Json) {
        self.remove(key);
        if let Self::Object(entries) = self {
            entries.push((key.into(), value));
        }
    }
}
