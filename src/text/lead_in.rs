//! Tells a line that asks for a phrase ("Reply with:") from one that announces it ("Final verdict:").
//!
//! Only the words listed here make a request, so in any other language the phrase still counts as used.

use super::chars::contains;
use super::punctuation::ends_sentence;

/// The most characters of the line's last sentence that are read.
const LONGEST: usize = 300;

/// Words that make a sentence a condition, a request or an example, wherever they stand. A space is a word's edge.
const CUES: &str = " if | when | once | until | unless | please | should | must | not say| t say| example | such as \
| quand | lorsque | veuillez | cuando | por favor | quando | wenn | sobald | bitte | если | когда |如果|请|請|ください";

/// Verbs that ask for a phrase when they start a clause. Those that are also labels, as in "Answer:", need a second word.
const COMMANDS: &str = "say |write |type |send |print |respond |reply with |reply only |reply exactly |answer with \
|output exactly |output only |output the |end with |end your |finish with |répond|écri|responde |responda |escrib|escrev\
|rispond|scrivi |antworte|schreib|ответь|напиши|回复";

/// What comes before the first word of a clause.
const CLAUSE_STARTS: [&str; 6] = [", ", " and ", " then ", " just ", " simply ", " otherwise "];

/// Whether the last line of `text` that is not blank asks for what follows it, or gives it as an example.
pub(super) fn asks_for_next_line(text: &str) -> bool {
    let text = text.trim_end_matches(|c: char| c.is_whitespace() || c == '*' || c == '_');
    let Some(line) = text.strip_suffix([':', '：']).or(text.ends_with(" with").then_some(text)) else { return false };
    let sentence = line.char_indices().rev().take(LONGEST).take_while(|(_, c)| *c != '\n' && !ends_sentence(*c));
    let mut words = String::from(", ");
    for c in line.get(sentence.last().map_or(line.len(), |(at, _)| at)..).unwrap_or_default().chars().chain([' ']) {
        match c {
            ',' | ';' | '，' => words.push_str(" , "),
            _ if c.is_alphanumeric() => words.push(super::lowercase(c)),
            _ if words.ends_with(' ') => {}
            _ => words.push(' '),
        }
    }
    let is_command = |verb| CLAUSE_STARTS.into_iter().any(|start| contains(&words, &[start, verb].concat()));
    CUES.split('|').any(|cue| contains(&words, cue)) || COMMANDS.split('|').any(is_command)
}
