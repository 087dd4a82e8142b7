//! The agent as PID 1.

use std::ffi::OsString;

use clap::Parser;
use sandwire_transport::ListenAddress;
use tracing::level_filters::LevelFilter;

use crate::{Cli, NAME};

/// Boots, serves, and powers off. Returns at once unless this process is PID 1 and is to serve.
pub(crate) fn run_if_init() {
    if std::process::id() != 1 {
        return;
    }
    let words: Vec<_> = std::env::args_os().collect();
    let Some(start) = words.iter().position(|word| word == "serve") else { return };
    // The kernel puts the parameters that it does not know first, and none is a subcommand of ours.
    if words[1..start]
        .iter()
        .any(|word| word.to_str().is_some_and(<Cli as clap::Subcommand>::has_subcommand))
    {
        return;
    }
    sandwire_cli::run(NAME, LevelFilter::INFO, async {
        let init = sandwire_machine::boot();
        let served = match Cli::try_parse_from(own_words(&words[start + 1..])) {
            Ok(Cli::Serve(args)) => args.run().await,
            Ok(_) => unreachable!("the subcommand is serve"),
            Err(error) => {
                _ = error.print();
                Ok(if error.use_stderr() { sandwire_cli::code::FAILED } else { 0 })
            }
        };
        if let Some(init @ sandwire_machine::Init::Machine) = init {
            if let Err(error) = &served {
                tracing::error!("{error:#}");
            }
            sandwire_machine::power_off(init)?;
        }
        served
    })
}

/// Leaves out the kernel parameters that a VMM appends after `--`, such as `earlycon=pl011`.
fn own_words(words: &[OsString]) -> Vec<OsString> {
    let mut own = vec![NAME.into(), "serve".into()];
    let mut is_value = false;
    for word in words {
        let text = word.to_string_lossy();
        if is_value || text.starts_with('-') || text.parse::<ListenAddress>().is_ok() {
            own.push(word.clone());
        } else {
            tracing::info!("ignoring the kernel parameter {text:?}");
        }
        is_value = text.starts_with("--") && !text.contains('=');
    }
    own
}
