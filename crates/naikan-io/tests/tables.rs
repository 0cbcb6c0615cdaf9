//! Tables as R, Markdown and spreadsheets write them.

use std::path::Path;

use naikan_io::{Gap, Header, parse_numbers, parse_table};

/// The columns `city` and `size` of each row.
fn records(text: &str) -> Result<Vec<[String; 2]>, String> {
    let rows = parse_table(Path::new("a.txt"), text).map_err(|error| error.to_string())?;
    let records = Header::records(&rows, ["city", "size"])?;
    Ok(records.into_iter().map(|(_, cells)| cells.map(String::from)).collect())
}

#[test]
fn every_way_of_writing_a_table_gives_its_cells() {
    for (how, text) in [
        ("write.table", "\"city\" \"size\"\n\"1\" \"Lima\" 9\n\"2\" \"Oslo\" 0.7\n"),
        ("quote = FALSE", "city size\n1 Lima 9\n2 Oslo 0.7\n"),
        ("row.names = FALSE", "\"city\" \"size\"\n\"Lima\" 9\n\"Oslo\" 0.7\n"),
        ("neither", "city size\nLima 9\nOslo 0.7\n"),
        ("named rows", "\"city\" \"size\"\n\"pe\" \"Lima\" 9\n\"no\" \"Oslo\" 0.7\n"),
        ("sep = tab", "city\tsize\n1\tLima\t9\n2\tOslo\t0.7\n"),
        ("write.csv", "\"\",\"city\",\"size\"\n\"1\",\"Lima\",9\n\"2\",\"Oslo\",0.7\n"),
        ("Markdown", "| city | size |\n|:-----|-----:|\n| Lima | 9 |\n| Oslo | 0.7 |\n"),
        ("Markdown without edges", "city | size\n--- | ---\nLima | 9\nOslo | 0.7\n"),
        ("joined files", "city,size\nLima,9\nCity,Size\nOslo,0.7\n"),
        ("a last separator", "city,size\nLima,9,\nOslo,0.7,\n"),
    ] {
        assert_eq!(records(text).unwrap(), [["Lima", "9"], ["Oslo", "0.7"]], "{how}");
    }
}

#[test]
fn r_escapes_a_quote_with_a_backslash() {
    let text = "\"city\" \"size\"\n\"1\" \"New \\\"York\\\", NY\" 8\n";
    assert_eq!(records(text).unwrap(), [["New \"York\", NY", "8"]]);
}

#[test]
fn a_column_of_names_is_not_cut_at_its_spaces() {
    let rows = parse_table(Path::new("a.txt"), "barn owl\nsea eagle\nred kite\n").unwrap();
    assert_eq!(rows[1].cells, ["sea eagle"]);
}

#[test]
fn a_row_with_more_cells_than_the_header_is_refused_by_its_line() {
    for (text, line) in [
        ("city,size\nLima,9\nWashington, DC,0.7\n", 3),
        ("city,size\nLima,9\nWashington, DC,\nOslo,0.7\n", 3),
        ("city,size,\nLima,9,\nWashington, DC,0.7\n", 3),
        ("city,size\nLima, Peru,9\nOslo, Norway,0.7\n", 2),
        ("city,size\n1,0,7\n2,1,5\n", 2),
        ("city size\n1 Lima 9\n2 New York 8\n", 3),
    ] {
        let problem = records(text).unwrap_err();
        assert!(problem.starts_with(&format!("row {line} has more cells")), "{text}: {problem}");
    }
    assert!(records("city,size,size\nLima,9,8\n").unwrap_err().contains("two columns are called"));
}

#[test]
fn gaps_are_told_from_words() {
    for cell in ["", "NA", "<NA>", "#N/A", "nan"] {
        assert_eq!(Gap::of(cell), Some(Gap::Missing), "{cell}");
    }
    for cell in ["#DIV/0!", "#WERT!", "#NAME?"] {
        assert_eq!(Gap::of(cell), Some(Gap::Failed), "{cell}");
    }
    assert_eq!([".", "None"].map(Gap::of), [Some(Gap::Doubtful); 2]);
    assert_eq!(["Na", "#wow!", "0"].map(Gap::of), [None; 3]);
}

#[test]
fn numbers_may_have_decimal_commas_unless_those_could_mark_thousands() {
    assert_eq!(parse_numbers(&[(1, "1,5"), (2, "−2"), (3, "1,250")]).unwrap(), [1.5, -2.0, 1.25]);
    assert_eq!(parse_numbers(&[(1, "-0.125"), (2, "2")]).unwrap(), [-0.125, 2.0]);
    assert!(parse_numbers(&[(1, "1,250"), (2, "987")]).unwrap_err().contains("thousands"));
    assert!(parse_numbers(&[(1, "1"), (7, "12 kg")]).unwrap_err().contains("row 7"));
}
