//! No place in the grammar hides a command.

use sandwire_shell_syntax::{Error, parse};

#[test]
fn a_command_is_found_wherever_it_stands() {
    let places = [
        "a; X",
        "a && X || b",
        "a | X",
        "! X &",
        "(X)",
        "{ X; }",
        "f() { X; }",
        "function f { X; }",
        "function f () (X)",
        "time X",
        "A=1 X",
        "a $(X)",
        "a \"`X`\"",
        "a `b \\`X\\``",
        "a \"$(b \"$(X)\")\"",
        "a <(X)",
        "a > >(X)",
        "a >$(X)",
        "A=$(X)",
        "A=(1 $(X))",
        "a[$(X)]=1",
        "a ${b:-$(X)}",
        "a \"${b:-'$(X)'}\"",
        "a ${b[$(X)]}",
        "a $((1 + $(X)))",
        "(($(X)))",
        "[[ -n $(X) ]]",
        "[[ a && b == $(X) ]]",
        "a <<<$(X)",
        "a <<E\n'$(X)'\nE",
        "if a; then b; elif X; then c; fi",
        "if a; then b; else X; fi",
        "while X; do a; done",
        "for i in $(X); do a; done",
        "for ((;$(X);)); do a; done",
        "case $(X) in a) b;; esac",
        "case a in b) X;; esac",
        "{ a; } >$(X)",
        "coproc X",
        "a\nX",
        "\\X",
        "'X'",
        "\"X\"",
        "$'X'",
        "a $[$(X)]",
        "a $( (X) )",
        "a @($(X))",
        "a ${b:-<(X)}",
        "a $(case b in b) X;; esac)",
        "a $((X) )",
        "( (X))",
        "time ! time X",
        "a=(1)#; X",
        "a[1 + 1]=2 X",
        ">&-X",
        "a <<E >\"$(X)\"\nb\nE",
        "a <<E\n$(b # )\nX)\nE",
        "a <<E\n$\\\n(X)\nE",
        "a <<E\nE \n'$(X)'\nE",
        "a <\\\n<E\n'$(X)'\nE",
        "a `\\\\X`",
        r#"a "`b \"'\"; X; b \"'\"`""#,
        "[[ -1 =~ (#) ]]; X",
        "[[ -n =~ ]] || X || a ]]",
        "for ((;;)); do a <<E\n$(X)\nE\ndone",
    ];
    for text in places {
        let script = parse(text).unwrap_or_else(|error| panic!("{text}: {error}"));
        let mut programs = script.commands.iter().filter_map(|command| command.words.first());
        assert!(programs.any(|program| program.text == "X"), "{text}: {script:?}");
    }
}

#[test]
fn what_shells_read_differently_is_refused() {
    for text in [
        "a ${ X; }",
        "a $(b <<E\nE)\nX\nE\n)",
        "a <<$'\\x45'\nE\nX",
        "a=(@(b))",
        "a ${b:-`c \\\"`}",
    ] {
        assert_eq!(parse(text), Err(Error::TooComplex), "{text}");
    }
}

#[test]
fn a_here_document_holds_any_prose() {
    let prose = "1) it's \"half a quote :( `and ${so on\n";
    let script = parse(&format!("git commit -m \"$(cat <<'EOF'\n{prose}EOF\n)\"")).unwrap();
    let [cat, git] = &script.commands[..] else { panic!("{script:?}") };
    assert_eq!((&*cat.input.as_ref().unwrap().text, git.words.len()), (prose, 4));
}

#[test]
fn quoted_text_is_no_command() {
    for text in ["a '$(X)'", "a \"\\$(X)\"", "a # $(X)", "a <<'E'\n$(X)\nE", "a 'b; X'"] {
        assert_eq!(parse(text).unwrap().commands.len(), 1, "{text}");
    }
}

#[test]
fn words_lose_their_quotes_and_say_whether_they_expand() {
    let script = parse(r#"g'i't "p\"u"\sh $a {b,c} "{b,c}" {} *.rs"#).unwrap();
    let words: Vec<_> =
        script.commands[0].words.iter().map(|w| (&*w.text, w.expands, w.globs)).collect();
    let plain = |text| (text, false, false);
    assert_eq!(
        words,
        [
            plain("git"),
            plain("p\"ush"),
            ("$a", true, false),
            ("{b,c}", true, false),
            plain("{b,c}"),
            plain("{}"),
            ("*.rs", false, true)
        ]
    );
}

#[test]
fn statements_and_redirections_are_counted() {
    let statements = ["", "a && b | c", "for i in 1; do a; b; done", "a;", "a; b", "a & b"];
    assert_eq!(statements.map(|text| parse(text).unwrap().statements), [0, 1, 1, 1, 2, 2]);
    let redirects = ["a 2>&1", "a <<<b", "a >f", "a <f", "a &>f", "a >&f", "a $(b >>f)"];
    let expected = [false, false, true, true, true, true, true];
    assert_eq!(redirects.map(|text| parse(text).unwrap().redirects_to_file), expected);
}

#[test]
fn unfinished_text_differs_from_wrong_text() {
    for text in ["a 'b", "a &&", "if a; then", "a <<E\nb\n", "a <<'' ", "a $(b", "a \\"] {
        assert_eq!(parse(text), Err(Error::Incomplete), "{text}");
    }
    for text in ["a ) b", "f ( {", "f () () { a; }"] {
        assert_eq!(parse(text), Err(Error::Invalid), "{text}");
    }
}

#[test]
fn hostile_nesting_ends_without_a_crash() {
    let openings = [
        "(",
        "$(",
        "${a:-",
        "$((",
        "{ ",
        "if ",
        "a && ",
        "[[ ! ",
        "\"$(",
        "f() { ",
        "<(",
        "case a in b) ",
        "while ",
        "${a[",
        "$(')'",
    ];
    for opening in openings {
        for times in [8, 30, 10_000] {
            assert!(parse(&opening.repeat(times)).is_err(), "{opening}");
        }
    }
    for (open, close) in [("( ", " )"), ("a $(", ")"), ("${a[", "]}"), ("case a in b) ", "\nesac")]
    {
        let nested =
            |times| parse(&format!("{}x{}", open.repeat(times), close.repeat(times))).map(drop);
        assert_eq!((nested(20), nested(65)), (Ok(()), Err(Error::TooComplex)), "{open}");
    }
}

#[test]
fn parentheses_are_not_read_again_without_end() {
    let nested = |times| parse(&format!("{}x{}", "a $((".repeat(times), ") )".repeat(times)));
    assert_eq!((nested(3).map(drop), nested(12).map(drop)), (Ok(()), Err(Error::TooComplex)));
}

#[test]
fn an_empty_delimiter_on_the_last_line_leaves_the_text_unfinished() {
    for text in ["cat <<\"\" ;", "cat <\\\n<'' \\\n", "echo $(cat <<'' "] {
        assert_eq!(parse(text), Err(Error::Incomplete), "{text:?}");
    }
    assert_eq!(parse("<<\t<<\t<<\t\x0c<\t"), Err(Error::Invalid));
}

#[test]
fn subscripts_end_at_their_own_bracket() {
    assert_eq!(parse(&"Y[".repeat(40)), Err(Error::Incomplete));
    assert!(parse("a[b[1]]=$(ls); ls [a][b][c][d][e]").is_ok());
    for hidden in [r"\]\}", "']}'"] {
        let nested = |times| {
            let text =
                format!("echo {}x{}", format!("${{a[{hidden}").repeat(times), "]}".repeat(times));
            parse(&text).map(|script| script.commands.len())
        };
        assert_eq!((nested(30), nested(65)), (Ok(1), Err(Error::TooComplex)), "{hidden}");
    }
}
