//! The text form, as tools write it and as people save it.

use profweld::sample::{Format, Function, Line, MergeOptions, Merger, Name, Position};

use crate::common::Scratch;
use crate::{as_text, fixture, functions, merge, refusal, try_write};

#[test]
fn a_file_as_people_save_it_gives_the_same_result() {
    for input in ["monday.txt", "contexts.txt", "probes.txt", "vtables.txt"] {
        let clean = String::from_utf8(fixture(input)).unwrap();
        let utf16 = [0xfeff].into_iter().chain(clean.encode_utf16()).flat_map(u16::to_le_bytes).collect();
        let saved = [
            clean.replace('\n', "\r\n"),
            clean.replace('\n', " \t\n"),
            clean.replace('\n', "\n\n  \n"),
            format!("\u{feff}{clean}"),
            format!("\n  # indented\n{}", clean.trim_end()),
        ];
        for bytes in saved.map(String::into_bytes).into_iter().chain([utf16]) {
            assert_eq!(as_text(&merge(&[bytes])), as_text(&merge(&[&clean])), "{input}");
        }
    }
}

#[test]
fn names_hold_colons_and_spaces() {
    let text = "ns::f(int, char):9:1\n 1: 9 ns::g(a b):5 $h:4\n";
    let function = &functions(&merge(&[text]))[0];
    assert_eq!(function.name, Name::from("ns::f(int, char)"));
    assert_eq!(function.lines[0].targets, [("$h".into(), 4), ("ns::g(a b)".into(), 5)]);
    assert_eq!(as_text(&merge(&[text])), text);
}

#[test]
fn repeated_functions_and_lines_add_up() {
    assert_eq!(as_text(&merge(&["f:3:1\n 2: 1\n 1: 1\n 2: 1\nf:4:1\n 1: 4\n"])), "f:7:2\n 1: 5\n 2: 2\n");
}

#[test]
fn a_count_directly_after_the_colon_keeps_its_first_digit() {
    let line = &functions(&merge(&["f:22:0\n 1:22\n"]))[0].lines[0];
    assert_eq!((line.position, line.count), (Position::new(1, 0), 22));
}

#[test]
fn a_bad_line_is_named() {
    for (text, expected) in [
        ("f:1:1\n 1: 1\ng:1\n", "0:3: Expected 'mangled_name:NUM:NUM'"),
        ("f:1:1\n x: 1\n", "0:2: Expected 'NUM[.NUM]: NUM"),
        ("f:1:1\n 1: 99999999999999999999\n", "0:2: "),
        ("f:1:1\n !Attributes: x\n", "0:2: Cannot parse metadata"),
        ("f:1:1\n !CFGChecksum: 1\n 1: 1\n", "0:3: Found non-metadata after metadata"),
    ] {
        assert!(refusal(&[text]).starts_with(expected), "{}", refusal(&[text]));
    }
}

#[test]
fn an_offset_that_no_reader_would_take_is_refused() {
    assert!(refusal(&["f:1:1\n 65536.1: 1\n"]).starts_with("0:2: Illegal line offset"));
    let mut function = Function::new("f", 1, 1);
    let mut merger = Merger::new(MergeOptions::default());
    function.lines.push(Line::new(Position::new(65536, 1), 1));
    let error = merger.add_function(&function, 1).unwrap_err();
    assert!(error.to_string().contains("65535"), "{error}");
}

#[test]
fn the_last_attributes_of_a_repeated_function_win_even_if_they_are_0() {
    assert_eq!(as_text(&merge(&["[f]:1:1\n !Attributes: 1\n[f]:1:1\n !Attributes: 0\n"])), "[f]:2:2\n");
    assert_eq!(as_text(&merge(&["[f]:1:1\n !Attributes: 1\n[f]:1:1\n"])), "[f]:2:2\n !Attributes: 1\n");
}

#[test]
fn the_kind_is_detected_behind_a_first_line_of_any_length() {
    let scratch = Scratch::new();
    let text = format!("{}:1:1\n", "long".repeat(40_000));
    scratch.write("in", &text);
    scratch.profweld("merge --text in").assert().success().stdout(text);
}

#[test]
fn a_name_that_would_give_its_lines_to_another_function_is_not_written() {
    for name in ["#f", " f", "f\ng"] {
        let mut merger = Merger::new(MergeOptions::default());
        merger.add_function(&Function::new(name, 1, 1), 1).unwrap();
        let error = try_write(&merger.finish().unwrap(), |options| options.format = Some(Format::Text)).unwrap_err();
        assert!(error.to_string().contains("text cannot hold the name"), "{error}");
    }
}

#[test]
fn a_name_reads_back_from_every_place_or_is_refused() {
    let names = [
        "[f]",
        "f\r",
        "f:1 g",
        " f",
        "\tf",
        "1f",
        "vtables f",
        ":f",
        "f:",
        "f @ g",
        "\u{feff}f",
        "adcg*704",
        "f ",
        "!f",
    ];
    let mut refused = 0;
    for (name, place) in names.into_iter().flat_map(|name| (0..4).map(move |place| (name, place))) {
        let mut function = Function::new("f", 1, 1);
        let position = Position::new(1, 0);
        function.lines.push(Line::new(position, 1));
        match place {
            0 => function.name = name.into(),
            1 => function.lines[0].targets.push((name.into(), 1)),
            2 => function.inlinees.push((position, Function::new(name, 1, 0))),
            _ => function.callers.push((name.into(), position)),
        }
        let mut merger = Merger::new(MergeOptions::default());
        merger.add_function(&function, 1).unwrap();
        match try_write(&merger.finish().unwrap(), |options| options.format = Some(Format::Text)) {
            Ok((text, _)) => assert_eq!(functions(&merge(&[text])), [function]),
            Err(error) => refused += usize::from(error.to_string().contains("text cannot hold the name")),
        }
    }
    assert_eq!(refused, 19);
}

#[test]
fn the_inlinees_of_a_context_keep_their_names_through_text() {
    let profile = merge(&["[main:1 @ f]:5:1\n 1: g:5\n  1: 5\n"]);
    assert_eq!(as_text(&profile), "[main:1 @ f]:5:1\n 1: [g]:5\n  1: 5\n");
    assert_eq!(functions(&merge(&[as_text(&profile)])), functions(&profile));
}
