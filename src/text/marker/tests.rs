use super::*;

#[test]
fn a_marker_that_is_used_is_found_with_its_decoration() {
    // The marker, the answer, and the part that is found.
    let rows = [
        ("DONE", "", "DONE"),
        ("DONE", "It is 42.\r\n\r\n", "DONE"),
        ("DONE", "Final answer:\n", "DONE"),
        ("DONE", "**Reply:**\n\n", "DONE"),
        ("DONE", "Ask me if you need more. My verdict is:\n", "DONE"),
        ("DONE", "All tests pass, so I can now say:\n", "DONE"),
        ("DONE", "You asked me to reply with:\nA number.\n", "DONE"),
        ("DONE", "It works as it should:\n", "DONE"),
        ("DONE", "The tests pass, so I must output:\n", "DONE"),
        ("DONE", "It no longer crashes when the list is empty:\n", "DONE"),
        ("DONE", "Type check passed:\n", "DONE"),
        ("DONE", "I fixed the example:\n", "DONE"),
        ("DONE", "请求已完成：\n", "DONE"),
        ("DONE", "Réponse finale :\n", "DONE"),
        ("DONE", "Is it right? ", "DONE"),
        ("</answer>", "<answer>\n42\n", "</answer>"),
        ("DONE", "It is ~~41~~ 42. ", "DONE"),
        ("DONE", "", "DONE~~"),
        ("DONE", "[THINK]Hm.[/THINK]", "DONE"),
        ("DONE", "<|channel>thought\nHm.<channel|>", "DONE"),
        ("<|end|>", "Fine. ", "<|end|>"),
        ("ALL_SET", "Fine\n", "**ALL_SET**"),
        ("ALL_SET", "Fine\n", "`ALL_SET`"),
        ("ALL_SET", "Fine\n", "```ALL_SET```"),
        ("ALL_SET", "Fine\n", "#### ALL_SET"),
        ("ALL_SET", "Fine\n", "ALL\\_SET"),
        ("ALL_SET", "Thanks! ", "ALL_SET."),
        ("DONE", "Thanks!", "DONE"),
        ("DONE", "Merci ! ", "« DONE »"),
        ("DONE", "**Good.** ", "_DONE_!"),
        ("DONE", "He said \"fine.\" ", "\"DONE\"."),
        ("DONE", "(It passed.) ", "DONE"),
        ("DONE", "It is at 5 p.m. ", "DONE"),
        ("DONE", "Well… ", "DONE"),
        ("DONE", "Fine\n", "> - DONE"),
        ("DONE", "1. Test\n", "2. DONE"),
        ("DONE", "", "- [x] DONE"),
        ("DONE", "", "[DONE]"),
        ("DONE", "It is 4.\n", "**[DONE]**."),
        ("DONE", "Fine\n", "✅ DONE 🎉👍🏽"),
        ("DONE", "Fine\n", "DONE\n---"),
        ("Anything else?", "", "Anything else?"),
        ("DONE", "```\ncode\n```\n", "DONE"),
        ("DONE", "~~~\n```\n~~~\n", "DONE"),
        ("DONE", "```js\nrun()```\n", "DONE"),
        ("DONE", "<think>Say ```\n</think>", "DONE"),
        ("DONE", "opened in the prompt</think>", "DONE"),
        ("DONE", "The `<think>` tag hides it.\n", "DONE"),
        ("DONE", "Use ``` to open a fence.\n", "DONE"),
        ("###STOP###", "Bye. ", "###STOP###"),
        ("###STOP###", "Bye\n", "**###STOP###**."),
        ("<DONE>", "Fine. ", "<DONE>"),
        ("[END]", "Fine\n", "`[END]`"),
        ("I am done.", "Fine. ", "I am  done!"),
        ("I'm done", "", "I’m done."),
        ("All good. Ship it.", "Fine. ", "All good.\r\nShip it"),
        ("✅", "Fine. ", "✅"),
        ("...", "Fine\n", "..."),
        ("LISTO", "Bien. ", "¡LISTO!"),
        ("完成", "答案是四十二。", "完成。"),
        ("完成", "他说「好。」", "「完成」！"),
        ("完成", "好了.", "【完成】"),
        ("समाप्त", "काम हो गया। ", "समाप्त।"),
        ("تم", "هل انتهينا؟ ", "تم\u{200F}."),
        ("ተጠናቀቀ", "ጥሩ ነው። ", "ተጠናቀቀ።"),
    ];
    for (marker, answer, found) in rows {
        for after in ["", " \r\n\n", "\n<think>Was that right?", "<|im_end|>", "\n<end_of_turn>\n", " </s>"] {
            let text = format!("{answer}{found}{after}");
            assert_eq!(find_marker(&text, marker, false).and_then(|range| text.get(range)), Some(found), "{text:?}");
        }
    }
}

#[test]
fn a_marker_that_is_mentioned_is_not() {
    let rows = [
        "",
        "done",
        "Not DONE",
        "Still UNDONE",
        "NOT_DONE",
        "not-DONE",
        "DONE_NOT",
        "DONE is what I will say.",
        "DONE\nBut there is more.",
        "DONE:",
        "DONE?",
        "Fine. **DONE**?!",
        "好。DONE？",
        "~~DONE~~",
        "~~Fine. **DONE**~~",
        "Reply with:\nDONE",
        "Fix it and **reply with**\n\n`DONE`",
        "Looks close. When the tests pass, I will write:\n- DONE",
        "I can't say:\nDONE",
        "Say:\nDONE",
        "Type this once you agree:\nDONE",
        "To end the chat you can write:\nDONE",
        "<answer>Not DONE</answer>",
        "DONE\n<|inner_suffix|>",
        "Répondez par :\nDONE",
        "完成后请回复：\nDONE",
        "[THINK]\nDONE",
        "DONE\n<|END_THINKING|>",
        "Not DONE<|im_end|>",
        "Status: DONE",
        "If so, reply with \"DONE\".",
        "If so, reply \"Thanks. DONE\".",
        "Say the word, e.g. DONE",
        "Say the word (i.e. `DONE`",
        "See v1.DONE",
        "while !DONE",
        "https://example.com/a?DONE",
        "❌ DONE",
        "- [ ] DONE",
        "Write tests. [DONE]",
        "data: [DONE]",
        "[NOT DONE]",
        "[\"DONE\"]",
        "DONE]",
        "Reply with:\n[DONE]",
        "[\n\"DONE\"\n]",
        "请回复「DONE」。",
        "```\nDONE\n```",
        "```\nDONE```",
        "```text\r\nDONE",
        "```DONE",
        "```md\nClose it with ```\nDONE",
        "~~~\nDONE\n~~~",
        "````\n```\nDONE",
        "- ```\n  DONE",
        "Like so: ```text\nDONE",
        "DONE\n```\n```",
        "<think>DONE</think>",
        "<think>\nDONE",
        "DONE\n</think>",
        "Not <think>hm</think> DONE",
        "```\n</think>\nDONE",
    ];
    for text in rows {
        assert_eq!(find_marker(text, "DONE", false), None, "{text:?}");
    }
    assert_eq!(find_marker("STOP", "###STOP###", false), None);
    assert_eq!(find_marker("Fine.", " ", false), None);
}

#[test]
fn case_is_folded_as_unicode_folds_it() {
    let rows = [
        ("done", "DONE", true),
        ("Schluß", "SCHLUSS", true),
        ("SCHLUẞ", "schluss", true),
        ("ΤΈΛΟΣ", "τέλος", true),
        ("BİTTİ", "bitti", true),
        ("BİTTİ", "bi\u{307}tti\u{307}", true),
        ("TAMAMLANDI", "tamamlandı", true),
        ("ГОТОВО", "готово", true),
        ("ﬁn", "FIN", true),
        ("ße", "se", false),
        ("listo", "listó", false),
    ];
    for (one, other, same) in rows {
        for (text, marker) in [(one, other), (other, one)] {
            assert_eq!(find_marker(&format!("Fine. {text}"), marker, true).is_some(), same, "{text} {marker}");
            assert_eq!(find_marker(text, marker, false), None);
        }
    }
}

#[test]
fn whatever_is_found_holds_the_marker_and_lies_in_the_text() {
    let pieces = ["DONE", "\n", " ", "`", "```", "~~~", "<think>", "</think>", ".", "。", "\"", "*", "é", "\\", "1"];
    let mut random = fastrand::Rng::with_seed(3);
    let mut found = 0;
    for _ in 0..20_000 {
        let text: String = (0..random.usize(..9)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        if let Some(range) = find_marker(&text, "DONE", random.bool()) {
            assert!(text.get(range).unwrap().contains("DONE"), "{text:?}");
            found += 1;
        }
    }
    assert!(found > 500);
}
