use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::Context;
use clap::builder::{OsStringValueParser, TypedValueParser};

use crate::env_file::{self, Mistake};

/// The flags that set a command's environment.
#[derive(Debug, Clone, clap::Args)]
pub struct EnvArgs {
    /// Set a variable; wins over --env-file
    #[arg(long, short, value_name = "K=V", value_parser = OsStringValueParser::new().try_map(assignment))]
    env: Vec<(OsString, OsString)>,

    /// Set the variables of a file of K=V lines; nothing in it is expanded
    #[arg(long, value_name = "FILE")]
    env_file: Vec<PathBuf>,
}

impl EnvArgs {
    /// The same as [`variables`](Self::variables), for places that take only UTF-8.
    pub fn text_variables(self) -> anyhow::Result<BTreeMap<String, String>> {
        let as_text = |(name, value): (OsString, OsString)| {
            let text =
                name.to_str().zip(value.to_str()).map(|(name, value)| (name.into(), value.into()));
            text.with_context(|| format!("the variable {} is not UTF-8", name.display()))
        };
        self.variables()?.into_iter().map(as_text).collect()
    }

    /// The variables, later ones winning.
    pub fn variables(self) -> anyhow::Result<BTreeMap<OsString, OsString>> {
        let mut variables = BTreeMap::new();
        for path in &self.env_file {
            let text = crate::read_text(path)?;
            let parsed = env_file::parse(&text).map_err(|(line, mistake)| {
                anyhow::Error::new(mistake).context(format!("line {line}"))
            });
            let parsed = parsed.with_context(|| path.display().to_string())?;
            variables.extend(parsed.into_iter().map(|(name, value)| (name.into(), value.into())));
        }
        variables.extend(self.env);
        Ok(variables)
    }
}

fn assignment(text: OsString) -> Result<(OsString, OsString), Mistake> {
    let at = text
        .as_bytes()
        .iter()
        .position(|&byte| byte == b'=')
        .filter(|&at| at > 0)
        .ok_or(Mistake::NoAssignment)?;
    Ok((
        OsStr::from_bytes(&text.as_bytes()[..at]).into(),
        OsStr::from_bytes(&text.as_bytes()[at + 1..]).into(),
    ))
}
