use std::io::{IsTerminal, Write};
use std::time::Duration;

use bytesize::ByteSize;
use sandwire_cli::terminal::{self, RawMode};
use sandwire_fs::Client;
use sandwire_fs::proto::{Processes, Row};
use sandwire_transport::{Printable, stdio};
use tokio::io::AsyncReadExt;

use crate::target::Target;

/// Just over the time for which a server reuses a sample.
const INTERVAL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Show only processes whose name or pid holds all these words
    filter: Vec<String>,

    /// Print one sample and exit, as when stdout is no terminal
    #[arg(long)]
    once: bool,

    /// Print one sample as JSON
    #[arg(long)]
    json: bool,

    /// Sum up the processes of this guardian session instead, once
    #[arg(long, value_name = "NAME", conflicts_with = "filter")]
    session: Option<String>,

    /// How many processes a single sample has, by CPU and again by memory
    #[arg(long, short = 'n', value_name = "N", default_value_t = 20)]
    count: u32,

    #[command(flatten)]
    target: Target,
}

impl Args {
    pub(crate) async fn run(self) -> anyhow::Result<u8> {
        let client = self.target.client().await?;
        let filter = self.filter.join(" ");
        // CPU is what a process has used since the last sample.
        client.processes(0, "").await?;
        if let Some(session) = &self.session {
            tokio::time::sleep(INTERVAL).await;
            let pane = client.pane(session, "").await?;
            anyhow::ensure!(pane.processes > 0, "the session has no shell");
            let names: Vec<_> = pane
                .names
                .iter()
                .map(|it| format!("{} {}", it.count, Printable(&it.name)))
                .collect();
            let line = format!(
                "{}% CPU, {}: {}",
                percent(pane.cpu_milli),
                ByteSize(pane.mem.unwrap_or(0)),
                names.join(", ")
            );
            return Ok(if self.json {
                sandwire_cli::print_json(&pane)
            } else {
                sandwire_cli::print(line)
            }
            .map(|()| 0)?);
        }
        if self.once || self.json || !std::io::stdout().is_terminal() {
            tokio::time::sleep(INTERVAL).await;
            let sample = client.processes(self.count, &filter).await?;
            if self.json {
                sandwire_cli::print_json(&sample)?
            } else {
                sandwire_cli::print(lines(&sample).join("\n"))?
            }
            return Ok(0);
        }
        let stop = sandwire_cli::stop_signal()?;
        let raw_mode = RawMode::enter()?;
        write!(std::io::stdout(), "\x1b[?1049h\x1b[?25l")?;
        let ended = tokio::select! {
            Err(error) = watch(&client, &filter) => Err(error),
            pressed = quit_key(), if raw_mode.is_some() => pressed,
            () = stop => Ok(()),
        };
        write!(std::io::stdout(), "{}", terminal::RESET)
            .and_then(|()| std::io::stdout().flush())?;
        ended.map(|()| 0)
    }
}

async fn watch(client: &Client, filter: &str) -> anyhow::Result<()> {
    loop {
        let (rows, cols) = terminal::size().unwrap_or((24, 80));
        let lines = lines(&client.processes(rows.into(), filter).await?);
        let shown: Vec<_> = lines
            .iter()
            .take(rows.into())
            .map(|line| format!("{line:.*}\x1b[K", usize::from(cols) - 1))
            .collect();
        write!(std::io::stdout(), "\x1b[H{}\x1b[J", shown.join("\r\n"))
            .and_then(|()| std::io::stdout().flush())?;
        tokio::time::sleep(INTERVAL).await;
    }
}

async fn quit_key() -> anyhow::Result<()> {
    let mut keys = stdio::stdin()?;
    while !b"q\x03\x04".contains(&keys.read_u8().await?) {}
    Ok(())
}

fn percent(milli: Option<u64>) -> String {
    milli.map_or("-".into(), |milli| format!("{:.1}", milli as f64 / 10.0))
}

fn lines(sample: &Processes) -> Vec<String> {
    let mut rows: Vec<&Row> = sample.rows.iter().collect();
    rows.sort_by_key(|row| std::cmp::Reverse((row.cpu_milli, row.mem)));
    let cpu = percent(sample.cpu_milli);
    let memory = ByteSize(sample.mem);
    let summary = format!(
        "{} processes, {cpu}% of one CPU in use ({} CPUs), {memory} of memory",
        sample.total, sample.cpu_count
    );
    let line = |pid: &str, cpu: &str, memory: &str, name: &str| {
        format!("{pid:>8} {cpu:>6} {memory:>11}  {}", Printable(name))
    };
    let rows = rows.into_iter().map(|row| {
        let memory = row.mem.map_or("-".into(), |bytes| ByteSize(bytes).to_string());
        line(&row.pid.to_string(), &percent(row.cpu_milli.map(u64::from)), &memory, &row.name)
    });
    [summary, line("PID", "CPU%", "MEMORY", "NAME")].into_iter().chain(rows).collect()
}
