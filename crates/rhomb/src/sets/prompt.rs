//! The calculator on a terminal.

use anyhow::Result;
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

use super::Source;
use super::calc::Calculator;

/// Reads lines until the end of the input. A statement goes on to the next line while a bracket is open, and needs
/// no final semicolon.
pub fn run(budget: u64) -> Result<()> {
    let (mut editor, mut calculator, mut text) =
        (DefaultEditor::new()?, Calculator::new(budget), String::new());
    loop {
        match editor.readline(if text.is_empty() { "> " } else { ". " }) {
            Ok(line) => text = text + &line + "\n",
            Err(ReadlineError::Interrupted) => text.clear(),
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(error.into()),
        }
        if text.matches(['(', '[', '{']).count() <= text.matches([')', ']', '}']).count() {
            editor.add_history_entry(text.trim())?;
            let source = Source { name: "<input>".to_owned(), text: std::mem::take(&mut text) };
            if let Err(error) = calculator.run(&source, &mut std::io::stdout()) {
                eprintln!("error: {error:#}");
            }
        }
    }
}
