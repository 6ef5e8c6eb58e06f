//! Finds a tool call that a model wrote as text, because the server did not parse its chat template's markup.

use std::mem::replace;

use super::chars::contains;
use super::reply::without_thinking;

/// How a call starts in the common templates.
const OPENERS: [&str; 22] = [
    "<tool_call", // Hermes, Qwen, GLM
    "<function=", // Qwen Coder, Llama, Seed
    "<function_call",
    "<function name=",
    "<tool_use>",
    "<tools>",          // Qwen 2.5 Coder
    "```tool_code",     // Gemma 3, Gemini
    "functools[",       // Phi-4 mini
    "<|action_start|>", // InternLM
    "<|tools_prefix|>", // Apertus
    "<longcat_tool_call>",
    "<invoke name=", // Claude, MiniMax
    "<|tool_call",   // Gemma, Granite, Kimi, LFM, Phi
    "<start_function_call>",
    "[TOOL_CALLS]",   // Mistral
    "<|python_tag|>", // Llama
    "<｜tool▁call",   // DeepSeek
    "<｜DSML｜",
    "<|START_ACTION|>", // Cohere
    "to=functions.",    // gpt-oss
    "<TOOLCALL>",       // Nemotron
    "[TOOL_REQUEST]",
];

/// The tool among `tool_names` that `reply` tries to call in plain text, if any.
///
/// A call that the reply only shows, in code amid prose or in the middle of a sentence, does not count.
pub fn tool_call_as_text<'a>(reply: &str, tool_names: &[&'a str]) -> Option<&'a str> {
    let spoken = without_thinking(reply);
    let whole = spoken.trim();
    let text = unfenced(whole);
    let fenced = (text.len() < whole.len()).then_some(text);
    let tagged =
        OPENERS.iter().filter_map(|opener| from_opener(whole, opener).or_else(|| from_opener(fenced?, opener)));
    if let Some(call) = tagged.max_by_key(|call| call.len()).or_else(|| json_call(text)) {
        // Another tool's name may be among the arguments.
        let named = tool_names.iter().filter_map(|name| Some((find_word(call, name)?, *name)));
        return named.min().map(|(_, name)| name);
    }
    tool_names.iter().copied().find(|name| is_bare_call(whole, name))
}

/// What is inside the code fence, if that is all of `text`.
fn unfenced(text: &str) -> &str {
    let inside = || text.strip_prefix("```")?.strip_suffix("```")?.split_once('\n');
    inside().map(|(_, code)| code.trim()).filter(|code| !contains(code, "\n```")).unwrap_or(text)
}

/// The text after `opener`, where it is outside code, and either starts a line or starts markup that ends the text.
fn from_opener<'a>(text: &'a str, opener: &str) -> Option<&'a str> {
    let (mut is_code, mut read) = (false, 0);
    let at = memchr::memmem::find_iter(text.as_bytes(), opener).find(|&at| {
        let between = text.get(replace(&mut read, at)..at).unwrap_or_default();
        is_code ^= between.bytes().filter(|byte| *byte == b'`').count() % 2 == 1;
        !is_code && (at == 0 || between.ends_with('\n') || text.ends_with(['>', '}', ']']))
    })?;
    text.get(at + opener.len()..)
}

/// The name in the call, if the last lines of `text` are JSON such as `{"name": "tool", "arguments": {}}`.
fn json_call(text: &str) -> Option<&str> {
    // Qwen's opening tag is often missing.
    let text = std::iter::successors(Some(text), |text| text.strip_suffix("</tool_call>")).last()?.trim_end();
    let json = from_line(text, |line| line.starts_with('{') || line.starts_with("[{") || line == "[")?;
    // A tool's definition has a name and parameters too, but its parameters are a schema.
    let has_arguments =
        contains(json, "\"arguments\"") || contains(json, "\"parameters\"") && !contains(json, "\"properties\"");
    let name =
        memchr::memmem::find(json.as_bytes(), b"name\"").filter(|_| has_arguments && json.ends_with(['}', ']']))?;
    json.get(name..)?.split('"').nth(2)
}

/// `text` from the first line that passes `test`.
fn from_line(text: &str, test: fn(&str) -> bool) -> Option<&str> {
    text.get(text.split('\n').take_while(|line| !test(line)).map(|line| line.len() + 1).sum()..)
}

/// Whether all of `text` is a call with no tags: Llama's `[tool(a=1)]`, `tool(a=1)`, or Mistral's `tool{"a": 1}`.
fn is_bare_call(text: &str, name: &str) -> bool {
    let call = text.strip_prefix('[').and_then(|list| list.strip_suffix(']')).unwrap_or(text);
    matches!(call.strip_prefix(name).map(str::as_bytes), Some([b'(', .., b')'] | [b'{', .., b'}']))
        && !contains(call, ") ")
}

fn find_word(text: &str, word: &str) -> Option<usize> {
    let is_edge =
        |at| text.as_bytes().get(at).is_none_or(|byte: &u8| !byte.is_ascii_alphanumeric() && !b"_-".contains(byte));
    memchr::memmem::find_iter(text.as_bytes(), word).find(|at| is_edge(at.wrapping_sub(1)) && is_edge(at + word.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOOLS: [&str; 2] = ["stock_level", "stock"];

    #[test]
    fn each_familys_call_is_found() {
        let rows = [
            "<function=stock>\n<parameter=item>nails</parameter>\n</function>\n</tool_call>",
            r#"I will look. <tool_call>{"arguments": {}, "name": "stock"}</tool_call>"#,
            "Let me see.\n<tool_call>stock<arg_key>item</arg_key></tool_call>\nOne moment.",
            r#"<think>Use it.</think>[TOOL_CALLS]stock[ARGS]{"item": "nails"}</s>"#,
            r#"<|python_tag|>{"name": "stock", "parameters": {}}<|eom_id|>"#,
            "<|tool_call>call:stock{item:<|\"|>nails<|\"|>}<tool_call|>",
            "<|tool_calls_section_begin|><|tool_call_begin|>functions.stock:0<|tool_call_argument_begin|>{}",
            "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>stock\n```json\n{}\n```<｜tool▁call▁end｜>",
            "<|channel|>analysis<|message|>Hm<|end|><|start|>assistant<|channel|>commentary to=functions.stock<|message|>{}",
            "<function_calls>\n<invoke name=\"stock\">\n</invoke>\n</function_calls>",
            r#"<|START_ACTION|>[{"tool_name": "stock", "parameters": {}}]<|END_ACTION|>"#,
            r#"{"name": "stock", "parameters": {"item": "nails"}}"#,
            "```json\n{\n  \"name\": \"stock\",\n  \"arguments\": {}\n}\n```",
            "```xml\n<function=stock></function>\n```",
            r#"[stock(item="nails")]"#,
            r#"stock(item="nails")"#,
            r#"stock{"item": "nails"}"#,
            r#"functools[{"name": "stock", "arguments": {"field": "stock_level"}}]"#,
            "I will look.\n```tool_code\nprint(default_api.stock())\n```",
            "I will look.\n{\"name\": \"stock\", \"arguments\": {}}\n</tool_call>",
            "I use `<tool_call>`.\n<tool_call>stock</tool_call>",
        ];
        for reply in rows {
            assert_eq!(tool_call_as_text(reply, &TOOLS), Some("stock"), "{reply}");
        }
    }

    #[test]
    fn talk_of_a_call_is_not_one() {
        let rows = [
            "",
            "I called stock(item), and we have 4.",
            "<function=stockpile></function>",
            "Qwen writes <function=stock> to call it.",
            "Write `<function=stock></function>`",
            "Like this:\n```\n<tool_call>stock</tool_call>\n```",
            "<think>\n<function=stock></function></think>We have 4.",
            r#"{"name": "stock", "count": 4}"#,
            r#"{"name": "stock", "parameters": {"type": "object", "properties": {}}}"#,
            r#"Send {"name": "stock", "arguments": {}}"#,
            "[stock](https://example.com)",
            "stock(nails) gave 4 (in all)",
            "```python\nstock(item)\n```",
            "Send this:\n```json\n{\"name\": \"stock\", \"arguments\": {}}\n```",
            r#"{"name": "report", "parameters": {"about": "stock"}}"#,
        ];
        for reply in rows {
            assert_eq!(tool_call_as_text(reply, &TOOLS), None, "{reply}");
        }
    }
}
