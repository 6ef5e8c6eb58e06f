use super::is_failure;

#[test]
fn errors_are_found_in_ordinary_output() {
    let rows = [
        "deploy@host: Permission denied (publickey).",
        "1 failed, 18 passed in 1.13s",
        "10 failed",
        "version 1.0 failed to install",
        "TypeError: x is not a function",
        "HTTPError",
        "Error: no such table: users",
        "Error: 0 is too small",
        "Error:\n  the disk is full",
        "cat: a.txt: No such file or directory",
        "bash: pyhton: command not found",
        "Could not resolve host",
        "Invalid action!",
        "The request timed out",
        "HTTP 503",
        "HTTP/1.1 403",
        "502 Bad Gateway",
        "connect ECONNREFUSED 127.0.0.1:5432",
        "python: can't open file 'a.py'",
        "sqlite3.OperationalError",
        "src/a.ts:10:0: error TS2304",
        "\x1b[31merror\x1b[0m: it is locked",
        r#"{"output":"\u001b[1;31merror\u001b[0m: it is locked"}"#,
        "Exit code: 0\n1 failed, 18 passed",
        "exit status 2",
        "# pass 18\n# fail 1",
        "Process exited with code 127",
        "<returncode>2</returncode>\n<output></output>",
        "<returncode>1</returncode>\n<output>abort: no repository here</output>",
        "<returncode>0</returncode>\nTraceback (most recent call last):",
        "<error>The disk is full</error>",
        "{'error': 'The disk is full'}",
        r#"{"error":{"code":7}}"#,
        r#"{"errors":["The disk is full"]}"#,
        r#"{"ok":false}"#,
        r#"{"statusCode":429}"#,
        r#"{"exit_code":2,"stdout":""}"#,
        r#"{"retries":0,"error":"busy"}"#,
        r#"{"output":"building\nfatal: bad object"}"#,
    ];
    for output in rows {
        assert!(is_failure(output, false), "{output}");
    }
}

#[test]
fn successes_that_mention_errors_are_none() {
    let rows = [
        "",
        "ok",
        "19 passed, 0 failed",
        "Compiled without errors",
        "No errors found",
        "Tests run: 9, Failures: 0, Errors: 0",
        "failures=0 errors=0",
        "Saved src/errors.py",
        "Edited error_handler.py.",
        "Wrote src/api_errors",
        "The file was updated successfully. Review it and fix any errors.",
        "Exit code: 0\nwarning: cannot change locale",
        "No lint errors found",
        "Found 0 type errors",
        "\x1b[32m0 errors\x1b[0m",
        "# pass 18\n# fail 0",
        "HTTP/1.1 200 OK",
        "Sent with status 200",
        r#"{"status":2}"#,
        r#"{"status":"ok","sender":"unknown"}"#,
        r#"{"id":7,"title":"Login error","ok":true}"#,
        "<returncode>0</returncode>\n<output>\n</output>",
        "<result>ok</result><error></error>",
        "{'ok': True, 'error': None}",
        "{\n  \"error\": \"\"\n}",
        r#"{"success":true,"errors":[],"error_count":0,"errorMessage":null,"isError":false}"#,
        r#"{"text":"{\"error\":null}"}"#,
        r#"{"status":200,"stderr":""}"#,
    ];
    for output in rows {
        assert!(!is_failure(output, false), "{output}");
    }
}

#[test]
fn a_search_that_finds_nothing_is_none_even_if_it_is_flagged() {
    let rows = [
        "no matches",
        "No results found.",
        "No results found for your query",
        "Error: no matches found",
        "Could not find any results.",
        "Exit code 1",
        "<returncode>1</returncode>\n<output>\n</output>",
        r#"{"output":"","metadata":{"exit_code":1,"duration_seconds":0.1}}"#,
    ];
    for output in rows {
        assert!(!is_failure(output, false) && !is_failure(output, true), "{output}");
    }
    for output in ["", "{}", "The disk is full", "磁盘已满"] {
        assert!(is_failure(output, true) && !is_failure(output, false), "{output}");
    }
}

#[test]
fn only_the_ends_of_a_long_output_are_read() {
    let lines = "another line\n".repeat(50);
    assert!(is_failure(&format!("Error\n{lines}{lines}"), false));
    assert!(is_failure(&format!("{lines}{lines}Error"), false));
    assert!(!is_failure(&format!("{lines}Error\n{lines}"), false));
}
