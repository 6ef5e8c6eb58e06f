//! AutoGen's and AgentOpera's components.

use serde_json::{Value, json};

use crate::events::*;

fn component(package: &str, class: &str, config: Value) -> Value {
    let provider = format!("{package}.{class}");
    json!({ "provider": provider, "component_type": "termination", "version": 1, "label": class, "config": config })
}

#[test]
fn every_component_is_read() {
    for package in ["autogen_agentchat.conditions", "agentopera.chatflow.conditions"] {
        let stop = component(package, "StopMessageTermination", json!({}));
        let all_tokens =
            json!({ "type": "tokenUsage", "maxTotalTokens": 3, "maxInputTokens": 2, "maxOutputTokens": 1 });
        let rows = [
            (
                "MaxMessageTermination",
                json!({ "max_messages": 3, "include_agent_event": true }),
                with(max("maxMessages", 3), json!({ "includeAgentEvent": true })),
            ),
            ("TextMentionTermination", json!({ "text": "x" }), mention("x")),
            ("TextMessageTermination", json!({ "source": null }), leaf("textMessage")),
            ("TimeoutTermination", json!({ "timeout_seconds": 1.5 }), timeout(1.5)),
            ("HandoffTermination", json!({ "target": "user" }), handoff_to("user")),
            ("SourceMatchTermination", json!({ "sources": ["a"] }), json!({ "type": "sourceMatch", "sources": ["a"] })),
            (
                "FunctionCallTermination",
                json!({ "function_name": "t" }),
                json!({ "type": "functionCall", "name": "t", "requireSuccess": false }),
            ),
            (
                "TokenUsageTermination",
                json!({ "max_total_token": 3, "max_prompt_token": 2, "max_completion_token": 1 }),
                all_tokens,
            ),
            ("TokenUsageTermination", json!({ "max_total_token": null, "max_prompt_token": 2 }), tokens("Input", 2)),
            ("ExternalTermination", json!({}), leaf("external")),
            ("OrTerminationCondition", json!({ "conditions": [stop] }), or([leaf("stopMessage")])),
            (
                "AndTerminationCondition",
                json!({ "conditions": [stop, mention("x")] }),
                and([leaf("stopMessage"), mention("x")]),
            ),
        ];
        for (class, config, expected) in rows {
            assert_eq!(value(&condition(&component(package, class, config)).unwrap()), expected);
        }
    }
}

#[test]
fn a_fault_is_named_by_the_components_own_keys() {
    let autogen = |class, config| component("autogen_agentchat.base", class, config);
    let group = |conditions| autogen("OrTerminationCondition", json!({ "conditions": conditions }));
    let bad = autogen("TimeoutTermination", json!({ "timeout_seconds": -1 }));
    let rows = [
        (autogen("RoundRobinGroupChat", json!({})), "provider"),
        (component("elsewhere", "StopMessageTermination", json!({})), "provider"),
        (json!({ "provider": 1 }), "provider"),
        (json!({ "provider": "autogen_agentchat.conditions.MaxMessageTermination" }), "config.max_messages"),
        (autogen("MaxMessageTermination", json!({ "max_messages": 1, "extra": 1 })), "config.extra"),
        (autogen("HandoffTermination", json!([])), "config"),
        (group(json!([])), "config.conditions"),
        (group(json!([mention("x"), bad])), "config.conditions[1].config.timeout_seconds"),
    ];
    for (policy, path) in rows {
        assert_eq!(condition(&policy).unwrap_err().path(), path);
    }
}

#[test]
fn depth_is_checked_on_the_way_down() {
    let wrap = |inner, _| component("agentopera", "OrTerminationCondition", json!({ "conditions": [inner] }));
    let error = condition(&(0..64).fold(json!("never read"), wrap)).unwrap_err();
    assert_eq!(error.code(), haltwise::ErrorCode::LimitExceeded);
}
