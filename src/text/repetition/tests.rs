use super::*;
use crate::json;

/// The bytes read when `text` has gone round `repeats` times, and the excerpt.
fn cut(text: &str, repeats: u32) -> Option<(usize, String)> {
    let mut scanner = RepetitionScan::default();
    let (at, _) = text.char_indices().find(|(_, c)| scanner.push(*c) >= Some(repeats))?;
    Some((at, scanner.excerpt()))
}

/// `piece` 50 times, with its number in place of each `#`.
fn fifty(piece: &str) -> String {
    (1..=50).map(|n| piece.replace('#', &n.to_string())).collect()
}

#[test]
fn prose_in_circles_is_cut_early() {
    let rows = [
        ("I will check the file again. ", "I will check the file again."),
        ("I will check the file again.", "I will check the file again"),
        ("I will check the file again\r\n", "I will check the file again"),
        ("- I will check the file again.\n", "I will check the file again."),
        ("\t* **Check** the file\n\n", "Check** the file"),
        ("#. I will check the file again.\n", "I will check the file again."),
        ("#) Check the file again\n", "Check the file again"),
        ("(#) Check the file again. ", "Check the file again."),
        ("Wait. So x = 5. No, that is wrong.\n\nLet me start again.\n\n", "Let me start again."),
        ("Yes. Yes. No. No. ", "No."),
        ("Let me call run() once more (it failed). ", "Let me call run() once more (it failed)."),
        ("Let me try this:\n```sh\nls -l\n```\n", "Let me try this:"),
        ("Thought: I need to search again\nAction: search[cats]\n", "Thought: I need to search again"),
        ("and then it goes on, ", "and then it goes on"),
        ("the ", "the"),
        ("Wait. ", "Wait."),
        ("我需要再检查一下这个文件。", "我需要再检查一下这个文件。"),
        ("#、我需要再检查一下\n", "我需要再检查一下"),
        ("然后再看一下，", "然后再看一下"),
        ("Мне нужно проверить файл. ", "Мне нужно проверить файл."),
        ("मुझे फ़ाइल फिर से देखनी है। ", "मुझे फ़ाइल फिर से देखनी है।"),
        ("هل هذا صحيح؟ ", "هل هذا صحيح؟"),
        ("ฉันต้องตรวจสอบอีกครั้ง ", "ฉันต้องตรวจสอบอีกครั้ง"),
    ];
    for (piece, repeated) in rows {
        for before in ["", "Put ``` around code.\n", "Here is a [start :(\n```\ncode\n```\n| a | b |\n"] {
            let text = format!("{before}{}", fifty(piece));
            let (at, excerpt) = cut(&text, DEFAULT_REPEATS).unwrap_or_else(|| panic!("{piece:?} was not cut"));
            assert!(at - before.len() <= (piece.len() * 9 + 1).max(130), "{piece:?} was cut at {at}");
            assert!(excerpt.ends_with(repeated) && text.contains(&excerpt), "{piece:?} gave {excerpt:?}");
        }
    }
}

#[test]
fn tables_code_data_and_refrains_are_left_alone() {
    let rows = [
        ("|", "---|", ""),
        ("|", " not yet known |", ""),
        ("", "| Widget | It is in stock. Order it now. |\n", ""),
        ("", "Widget | It is in stock.\n", ""),
        ("", "Widget\tIt is in stock.\n", ""),
        ("", "==========", ""),
        ("", "- - - * * * ──── ", ""),
        ("", "AAAAAAAA", ""),
        ("[", "0, 0, 0, 0, ", "]"),
        ("", "0 0.0 0x00 ff ff ", ""),
        ("", "null, NaN, ", ""),
        ("", "O O X ", ""),
        ("names = [", "'not known', ", "]"),
        ("[\n", "  \"No data yet. Try again later.\",\n", "]"),
        ("[\n", "  {\n    \"note\": \"No data yet. Try again later.\"\n  },\n", "]"),
        ("", "{\"note\":\"No data yet. Try again later.\"}\n", ""),
        ("", "- name: unknown\n  status: not yet started\n", ""),
        ("", "Ada,London,not yet known,none\n", ""),
        ("", "<td>not yet known</td>\n", ""),
        ("```\n", "This line is the same each time.\n", "```"),
        ("Here it is: ```text\n", "This line is the same each time.\n", ""),
        ("~~~\n```\n", "This line is the same each time.\n", ""),
        ("````md\n```\n", "This line is the same each time.\n", ""),
        ("", "print(\"Hello there. How are you today?\")\n", ""),
        ("", "text += \"Hello there. How are you today?\"\n", ""),
        ("", "total = total + step;\n", ""),
        ("", "    end\n", ""),
        ("", "[INFO] Waiting for the server to start.\n", ""),
        ("", "2026-01-05 10:00:00 waiting for the server\n", ""),
        ("", "Verse # is not like the others.\nAnd the river keeps on rolling.\n", ""),
        ("", "This gives:\n```\n#\n```\n", ""),
        ("", "Test # passed without errors. ", ""),
        ("", "- chapter#.md: No issues were found.\n", ""),
        ("", "#. server#.example.com is up and running\n", ""),
        ("", "Q#. The answer is correct.\n", ""),
        ("", "$#. Paid in full, with thanks.\n", ""),
        ("", "#. #.50. Paid in full, with thanks.\n", ""),
        ("", "#.0 Bug fixes and improvements.\n", ""),
    ];
    for (before, piece, after) in rows {
        assert_eq!(cut(&format!("{before}{}{after}\n", fifty(piece)), 3), None, "{piece:?}");
    }
    assert_eq!(cut("No, no, no, no! It is very very very good. Ha ha ha ha ha. 哈哈哈哈哈哈\n", 2), None);
}

#[test]
fn rounds_are_counted_exactly_up_to_sixty_four_sentences() {
    for sentences in [1, 2, 7, 64] {
        let round: String = (0..sentences).map(|n| format!("This is thought {n} of mine. ")).collect();
        for repeats in [2, 3, 10] {
            let at = cut(&round.repeat(12), repeats).map(|(at, _)| at + 1);
            assert_eq!(at, Some(round.len() * repeats as usize));
        }
    }
}

#[test]
fn the_state_is_small_and_survives_a_snapshot_anywhere() {
    let pieces = ["go on ", "Stop here now. ", "\n", "```", "[", "]", "語", "。", "1", "|", "é", "😀", ", "];
    let mut random = fastrand::Rng::with_seed(5);
    let (mut steady, mut restored) = (RepetitionScan::default(), RepetitionScan::default());
    for _ in 0..400 {
        for c in pieces[random.usize(..pieces.len())].repeat(random.usize(1..200)).chars() {
            assert_eq!(steady.push(c), restored.push(c));
        }
        let saved = serde_json::to_string(&json::write(&restored)).unwrap();
        assert!(saved.len() < 6000, "{} bytes", saved.len());
        restored = json::read(&serde_json::from_str(&saved).unwrap()).unwrap();
        assert_eq!(steady.excerpt(), restored.excerpt());
    }
}

#[test]
fn a_corrupt_state_does_not_overflow() {
    let saved = serde_json::to_string(&json::write(&RepetitionScan::default())).unwrap();
    let saved = saved.replace("[]", "[0,0,0,0]").replace('0', &u32::MAX.to_string());
    for start in ["a", " ", "``", "[(", "1 ", "\n"] {
        let mut scanner: RepetitionScan = json::read(&serde_json::from_str(&saved).unwrap()).unwrap();
        let text = format!("{start}\n\n{}", fifty("It goes round again. "));
        // It may believe that it is inside a fence, but it may not find a round that is not there.
        assert!(text.chars().all(|c| scanner.push(c) <= Some(50)));
    }
}
