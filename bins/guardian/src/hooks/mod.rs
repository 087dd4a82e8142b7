//! `hooks`: gates for coding agents.

use std::io::{Read, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use sandwire_cli::{code, print_table};
use sandwire_hooks::proto::{Body, Class, Decision, Event, Kind, MAX_FRAME_BYTES, Provider, Tool};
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
    Explain(Explain),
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

#[derive(clap::Args)]
pub(crate) struct Explain {
    #[command(flatten)]
    gate: Gate,

    /// The kind of event
    #[arg(long, default_value = "tool.pre")]
    on: Kind,

    /// The tool, by its host's name for it
    #[arg(long, default_value = "bash")]
    tool: String,

    /// The command, path, URL or prompt; without it, one of the host's frames is read from stdin
    subject: Option<String>,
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

impl Explain {
    fn run(self) -> Result<u8> {
        let (policy, event) = (self.gate.load()?, self.event()?);
        let findings = policy.explain(&event);
        let word = |decision: &Decision| {
            decision.verdict.map_or("no decision".into(), |verdict| verdict.to_string())
        };
        let mut rows = Vec::new();
        for finding in &findings {
            rows.push([
                format!("line {}", finding.line),
                format!("{}: {}", word(&finding.decision), finding.decision.reason),
            ]);
            rows.extend(finding.grounds.iter().map(|ground| [String::new(), ground.clone()]));
        }
        rows.extend(policy.handlers(&event).map(|command| {
            ["handler".into(), format!("{}, which is not run here", command.join(" "))]
        }));
        rows.push([
            "result".into(),
            match findings.into_iter().next() {
                Some(first) => format!(
                    "{} on {}, by line {}",
                    word(&first.decision.fitted(&event)),
                    event.provider,
                    first.line
                ),
                None => "no rule matches, so the host's own permissions apply".into(),
            },
        ]);
        Ok(print_table(&rows).map(|()| 0)?)
    }

    fn event(&self) -> Result<Event> {
        let Some(subject) = &self.subject else {
            let Body::Event(event) = self.gate.provider.decode(&read_frame()?)?.body else {
                bail!("that frame is not an event")
            };
            return Ok(*event);
        };
        let mut event = Event::new(self.gate.provider, self.on);
        event.session.cwd = std::env::current_dir()?.to_string_lossy().into();
        if self.on == Kind::Prompt {
            event.prompt.clone_from(subject);
            return Ok(event);
        }
        let call = |input| Tool::new(&event.session, String::new(), self.tool.clone(), input);
        let member = match call(None).class {
            Class::Fetch => "url",
            Class::Task => "prompt",
            class if class.takes_paths() => "path",
            _ => "command",
        };
        event.tool = Some(call(Some(&serde_json::value::to_raw_value(
            &serde_json::json!({ member: subject }),
        )?)));
        Ok(event)
    }
}
