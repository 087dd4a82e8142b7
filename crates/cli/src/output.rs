//! Printing text that may come from the far end.

use std::fmt::Display;
use std::io::{self, Write};

use sandwire_transport::Printable;

/// Tells the user something on stderr, whatever the text holds and whether or not anybody reads.
pub fn warn(name: &str, message: impl Display) {
    _ = writeln!(io::stderr(), "{name}: {}", Printable(message));
}

/// Prints a line on stdout. Unlike `println!`, it does not panic on a closed pipe.
pub fn print(line: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{line}")
}

/// Prints rows in columns, with control characters escaped.
pub fn print_table<const N: usize>(rows: &[[String; N]]) -> io::Result<()> {
    const MAX_WIDTH: usize = 100;
    // Escaping makes a cell up to six times as long, so no escaped row is kept.
    let shown = |cell: &String| Printable(cell).to_string();
    let width = |column: usize| rows.iter().map(|row| shown(&row[column]).chars().count()).max();
    let widths: [usize; N] = std::array::from_fn(|column| {
        if column + 1 < N { width(column).unwrap_or(0).min(MAX_WIDTH) } else { 0 }
    });
    let mut stdout = io::BufWriter::new(io::stdout().lock());
    for row in rows {
        let cells: Vec<_> =
            row.iter().zip(widths).map(|(cell, width)| format!("{:width$}", shown(cell))).collect();
        writeln!(stdout, "{}", cells.join("  "))?;
    }
    stdout.flush()
}

/// Prints a value as one line of JSON, with every control character escaped.
pub fn print_json(value: &impl serde::Serialize) -> io::Result<()> {
    print(to_json(value)?)
}

/// A value as one line of JSON, with every control character escaped.
pub fn to_json(value: &impl serde::Serialize) -> io::Result<String> {
    Ok(sandwire_framing::json::escape_controls(serde_json::to_string(value)?))
}
