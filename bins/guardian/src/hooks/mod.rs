//! `hooks`: gates for coding agents.

mod explain;
mod log;

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use sandwire_cli::{code, print_table};
use sandwire_hooks::proto::{Body, Kind, MAX_FRAME_BYTES, Provider};
use sandwire_hooks::{Daemon, Policy, PolicyFile};

/// The only status by which Claude Code is told to block.
const CLAUDE_BLOCKS: u8 = 2;

/// Other shims send SIGTERM as soon as they have closed our stdin.
const DRAIN: Duration = Duration::from_secs(5);

#[derive(clap::Subcommand)]
pub(crate) enum Hooks {
    /// Write a policy to start from
    Init(PolicyPath),
    /// Answer the frames of an OpenCode or OpenClaw shim, on stdin and stdout
    #[command(mut_arg("policy", required))]
    Serve(Answer),
    /// Answer one Claude Code event
    #[command(mut_arg("provider", |provider| provider.default_value("claude")), mut_arg("policy", required))]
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
    /// Check the examples that the policy keeps beside its rules
    Test(PolicyPath),
    /// Show the audit log
    Log(log::Log),
}

/// A gate must not take its policy from wherever the agent has gone.
fn required(policy: clap::Arg) -> clap::Arg {
    policy.default_value(None).required(true)
}

#[derive(clap::Args)]
pub(crate) struct PolicyPath {
    /// The policy file
    #[arg(id = "policy", long, value_name = "FILE", default_value = "sandwire-policy.toml")]
    path: PathBuf,
}

#[derive(clap::Args)]
pub(crate) struct Gate {
    /// The host
    #[arg(long, default_value = "opencode", value_parser = PossibleValuesParser::new(["opencode", "openclaw", "claude", "claude-code"]).try_map(|name| name.parse::<Provider>()))]
    provider: Provider,

    #[command(flatten)]
    policy: PolicyPath,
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
            Self::Init(policy) => policy.init(),
            Self::Test(policy) => policy.test(),
            Self::Log(args) => args.run(),
        }
    }
}

impl PolicyPath {
    fn load(&self) -> Result<Policy> {
        Ok(Policy::load(&self.path)?)
    }

    /// The nearest directory, from here upwards, that holds a repository or the policy.
    fn project(&self) -> Result<PathBuf> {
        let here = std::env::current_dir()?;
        let policy = self.path.canonicalize().unwrap_or_default();
        let is_root =
            |folder: &&Path| folder.join(".git").exists() || policy.parent() == Some(folder);
        Ok(here.ancestors().find(is_root).unwrap_or(&here).into())
    }

    fn init(&self) -> Result<u8> {
        let name = self.path.display();
        let from_project = self.path.strip_prefix(std::env::current_dir()?).unwrap_or(&self.path);
        let text = Policy::starter(&from_project.to_string_lossy());
        let mut file = match std::fs::File::create_new(&self.path) {
            Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {
                bail!(
                    "{name} is there already, and was left as it is; `--policy` names another file"
                )
            }
            created => created.with_context(|| format!("cannot create {name}"))?,
        };
        file.write_all(text.as_bytes()).with_context(|| format!("cannot write {name}"))?;
        print_table(&[["wrote".into(), name.to_string()]])?;
        sandwire_cli::print(
            "Next: read it, add .sandwire/ to .gitignore, and run `sandwire-guardian hooks install --provider HOST`.",
        )?;
        Ok(0)
    }

    fn test(&self) -> Result<u8> {
        let trials = self.load()?.test(&self.project()?);
        let name = self.path.display();
        ensure!(
            !trials.is_empty(),
            "{name} has nothing to check; give a rule `examples` or `counterexamples`"
        );
        let failure = |trial: &sandwire_hooks::Trial| {
            Some([format!(
                "{name}:{}: {}: {}",
                trial.line,
                trial.mismatch.as_ref()?,
                trial.example
            )])
        };
        let failures: Vec<_> = trials.iter().filter_map(failure).collect();
        print_table(&failures)?;
        sandwire_cli::print(format_args!(
            "{} of {} examples hold",
            trials.len() - failures.len(),
            trials.len()
        ))?;
        Ok(u8::from(!failures.is_empty()))
    }
}

impl Gate {
    fn install(&self, dir: PathBuf) -> Result<u8> {
        self.policy.load()?;
        let text = |path: PathBuf| {
            path.to_str()
                .map(str::to_owned)
                .with_context(|| format!("{} is not UTF-8", path.display()))
        };
        let program = text(std::env::current_exe()?)?;
        let policy = text(std::path::absolute(&self.policy.path)?)?;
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
        let file = PolicyFile::open(&self.gate.policy.path)?;
        file.policy().open_audit().context("cannot open the audit log")?;
        let daemon = Daemon::new(self.gate.provider, file).patience(self.timeout);
        let stop = sandwire_cli::stop_signal()?;
        tokio::select! {
            served = daemon.serve(tokio::io::stdin(), tokio::io::stdout()) => Ok(served.map(|()| 0)?),
            () = async { stop.await; tokio::time::sleep(DRAIN).await } => Ok(code::FAILED),
        }
    }

    async fn run(self) -> Result<u8> {
        let input = read_frame()?;
        match self.gate.policy.load() {
            Ok(policy) => {
                let reply = Daemon::new(self.gate.provider, policy)
                    .patience(self.timeout)
                    .answer(&input[..])
                    .await;
                std::io::stdout().write_all(&reply)?;
                Ok(0)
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
