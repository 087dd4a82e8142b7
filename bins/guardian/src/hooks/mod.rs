//! `hooks`: gates for coding agents.

mod explain;

use std::io::{Read, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use sandwire_cli::{code, print_table};
use sandwire_hooks::proto::{Body, Kind, MAX_FRAME_BYTES, Provider};
use sandwire_hooks::{Daemon, Policy};

/// The only status by which Claude Code is told to block.
const CLAUDE_BLOCKS: u8 = 2;

/// Other shims send SIGTERM as soon as they have closed our stdin.
const DRAIN: Duration = Duration::from_secs(5);

#[derive(clap::Subcommand)]
pub(crate) enum Hooks {
    /// Answer the frames of an OpenCode or OpenClaw shim, on stdin and stdout
    Serve(Answer),
    /// Answer one Claude Code event
    #[command(mut_arg("provider", |provider| provider.default_value("claude")))]
    Run(Answer),
    /// Write the host's shim or settings entry
    Install {
        #[command(flatten)]
        gate: Gate,
        /// The project, or your home directory for Claude Code's own settings
        #[arg(long, default_value = ".")]
        dir: PathBuf,
    },
    /// Show which rule decides a sample call, and why
    Explain(explain::Explain),
}

#[derive(clap::Args)]
pub(crate) struct Gate {
    /// The host
    #[arg(long, default_value = "opencode", value_parser = PossibleValuesParser::new(["opencode", "openclaw", "claude", "claude-code"]).try_map(|name| name.parse::<Provider>()))]
    provider: Provider,

    /// The policy file
    #[arg(long, value_name = "FILE")]
    policy: PathBuf,
}

#[derive(clap::Args)]
pub(crate) struct Answer {
    #[command(flatten)]
    gate: Gate,

    /// How long the host waits for a reply; gates get 90% of it
    #[arg(long, value_parser = sandwire_cli::duration)]
    timeout: Option<Duration>,
}

impl Hooks {
    pub(crate) async fn run(self) -> Result<u8> {
        match self {
            Self::Serve(args) => args.serve().await,
            Self::Run(args) => args.run().await,
            Self::Install { gate, dir } => gate.install(dir),
            Self::Explain(args) => args.run(),
        }
    }
}

impl Gate {
    fn load(&self) -> Result<Policy> {
        Ok(Policy::parse(&sandwire_cli::read_text(&self.policy)?, &self.policy)?)
    }

    fn install(&self, dir: PathBuf) -> Result<u8> {
        self.load()?;
        let text = |path: PathBuf| {
            path.to_str()
                .map(str::to_owned)
                .with_context(|| format!("{} is not UTF-8", path.display()))
        };
        let (program, policy) =
            (text(std::env::current_exe()?)?, text(std::path::absolute(&self.policy)?)?);
        let installed = sandwire_hooks::install::install(
            self.provider,
            &std::path::absolute(dir)?,
            &program,
            &policy,
        )?;
        print_table(&[[
            if installed.changed { "wrote" } else { "unchanged" }.into(),
            installed.path.display().to_string(),
        ]])?;
        if self.provider == Provider::OpenClaw {
            sandwire_cli::print(
                "Next: `openclaw plugins install` that directory, set plugins.entries.sandwire.hooks.allowConversationAccess to true, and restart the Gateway.",
            )?;
        }
        Ok(0)
    }
}

impl Answer {
    async fn serve(self) -> Result<u8> {
        ensure!(
            self.gate.provider != Provider::Claude,
            "Claude Code has no daemon; use `hooks run`"
        );
        let policy = self.gate.load()?;
        policy.open_audit().context("cannot open the audit log")?;
        let (daemon, stop) = (
            Daemon::new(self.gate.provider, policy).patience(self.timeout),
            sandwire_cli::stop_signal()?,
        );
        tokio::select! {
            served = daemon.serve(tokio::io::stdin(), tokio::io::stdout()) => Ok(served.map(|()| 0)?),
            () = async { stop.await; tokio::time::sleep(DRAIN).await } => Ok(code::FAILED),
        }
    }

    async fn run(self) -> Result<u8> {
        let input = read_frame()?;
        match self.gate.load() {
            Ok(policy) => {
                let reply = Daemon::new(self.gate.provider, policy)
                    .patience(self.timeout)
                    .answer(&input[..])
                    .await;
                Ok(std::io::stdout().write_all(&reply).map(|()| 0)?)
            }
            Err(error) => {
                let kind = match self.gate.provider.decode(&input).map(|frame| frame.body) {
                    Ok(Body::Event(event)) => event.kind,
                    Ok(_) => Kind::Other,
                    Err(refused) => refused.kind,
                };
                sandwire_cli::warn(crate::NAME, format_args!("{error:#}"));
                Ok(if kind.is_gate() { CLAUDE_BLOCKS } else { code::FAILED })
            }
        }
    }
}

/// The rest of one that is too large is read too, to spare the host a broken pipe.
fn read_frame() -> std::io::Result<Vec<u8>> {
    let mut frame = Vec::new();
    if std::io::stdin().take(MAX_FRAME_BYTES as u64).read_to_end(&mut frame)? == MAX_FRAME_BYTES {
        std::io::copy(&mut std::io::stdin(), &mut std::io::sink())?;
    }
    Ok(frame)
}
