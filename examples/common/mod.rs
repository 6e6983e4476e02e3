//! What the examples share.

use std::process::ExitCode;

/// Runs an example on its parsed options. A refusal is one message and exit status 1.
pub fn run<O: clap::Parser>(example: impl FnOnce(O) -> sparse_mirt::Result<()>) -> ExitCode {
    let message = match O::try_parse() {
        Err(help) if !help.use_stderr() => help.exit(),
        Err(error) => error.to_string(),
        Ok(options) => match example(options) {
            Ok(()) => return ExitCode::SUCCESS,
            Err(error) => format!("error: {error}\n"),
        },
    };
    eprint!("{message}");
    ExitCode::FAILURE
}
