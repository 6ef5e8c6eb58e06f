//! The derives must agree with serde, which users of the crate call and which the TypeScript types describe.

use std::fmt::Debug;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Choice, FromJson, Json, ToJson, read};
use crate::condition::{Marker, MaxMessages, TokenUsage};
use crate::{Account, CallRequest, Cause, ConditionType, Message, Outcome, Price, Resource, Settings, Stop, Usage};

/// The order of the keys counts too.
fn assert_written_alike(value: &(impl Serialize + ToJson)) {
    let by_serde: Json = serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap();
    assert_eq!(value.to_json(), by_serde);
}

/// Reads `whole`, and then reads it with each key left out, null or of the wrong type.
fn assert_read_alike<T: Debug + DeserializeOwned + FromJson + Serialize + ToJson>(whole: Value) {
    assert_written_alike(&T::deserialize(&whole).unwrap());
    let mut inputs = vec![whole.clone()];
    for key in whole.as_object().unwrap().keys() {
        for replacement in [None, Some(Value::Null), Some(json!([[]]))] {
            let mut object = whole.as_object().unwrap().clone();
            object.remove(key);
            object.extend(replacement.map(|value| (key.clone(), value)));
            inputs.push(object.into());
        }
    }
    for input in inputs {
        let ours = read::<T>(&serde_json::from_value(input.clone()).unwrap()).ok();
        assert_eq!(format!("{ours:?}"), format!("{:?}", T::deserialize(&input).ok()), "{input}");
        ours.iter().for_each(assert_written_alike);
    }
}

#[test]
fn structs_are_read_and_written_as_by_serde() {
    let cause = json!({ "condition": "maxSteps", "outcome": "limit", "reason": "why", "limit": 2, "messageIndex": 3 });
    let price = json!({ "input": 1.5, "output": 6 });
    assert_read_alike::<Stop>(json!({ "outcome": "limit", "reason": "why", "causes": [cause] }));
    assert_read_alike::<Cause>(cause);
    assert_read_alike::<Settings>(json!({ "pricing": { "m": price }, "maxRejections": 2, "isTeam": true }));
    assert_read_alike::<Price>(price);
    assert_read_alike::<Usage>(
        json!({ "inputTokens": 9, "outputTokens": 4, "cacheWrite1hTokens": 2, "cost": 0.25, "estimated": true }),
    );
    assert_read_alike::<Account>(
        json!({ "name": "daily", "resource": "cost", "limit": 1, "spent": 0.5, "held": 0, "isWarned": true }),
    );
}

#[test]
fn every_variant_has_the_name_that_serde_gives_it() {
    fn assert_named_alike<T: Choice + Debug + FromJson + PartialEq + Serialize + ToJson>() {
        for variant in T::ALL {
            assert_written_alike(variant);
            assert_eq!(read::<T>(&variant.to_json()).unwrap(), *variant);
        }
    }
    assert_named_alike::<ConditionType>();
    assert_named_alike::<Outcome>();
    assert_named_alike::<Resource>();
}

#[test]
fn what_a_run_returns_is_written_as_by_serde() {
    let mut run = (TokenUsage::total(1000) | MaxMessages::new(9) | Marker::new("DONE")).start(0.0).unwrap();
    run.observe(0.1);
    let admission = run.begin_call(&CallRequest::default(), 0.0);
    assert_written_alike(&admission);
    assert_written_alike(&run.advise());
    let response = Message { usage: Some(Usage::new(300, 100)), ..Message::text("ada", "DONE") };
    run.end_call(admission.permit.unwrap().id, &[response], 1.0);
    assert_written_alike(&run.take_news().unwrap());
    assert_written_alike(&run.remaining());
    assert_written_alike(&run.status());
}

#[test]
fn unlike_serde_they_refuse_an_unknown_key() {
    let json = serde_json::from_value(json!({ "inputTokens": 1, "outputToken": 2 })).unwrap();
    assert_eq!(read::<Usage>(&json).unwrap_err().path(), "outputToken");
}
