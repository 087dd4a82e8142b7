//! The user's terminal, joined to a session's.

use std::io::IsTerminal;

use sandwire_cli::terminal::{self, RawMode};
use sandwire_session::proto::Snapshot;
use sandwire_session::{Client, Follower, Keyboard, Piece, Size};
use sandwire_transport::{Writer, stdio};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc;

use crate::NAME;
use crate::target::Target;

#[derive(clap::Args)]
pub(crate) struct Attach {
    /// The session
    session: String,

    /// Create it if there is none
    #[arg(long)]
    create: bool,

    /// The key that detaches, with Ctrl
    #[arg(long, value_name = "KEY", default_value = "\\", value_parser = control_key)]
    detach_key: u8,

    /// How many earlier lines to put into your terminal's scrollback
    #[arg(long, value_name = "LINES", default_value_t = 10_000)]
    scrollback: u32,

    #[command(flatten)]
    target: Target,
}

enum Ending {
    Detached,
    SessionEnded,
}

fn control_key(text: &str) -> Result<u8, &'static str> {
    match text.to_ascii_uppercase().trim_start_matches("CTRL-").as_bytes() {
        [key @ b'@'..=b'_'] => Ok(key - b'@'),
        _ => Err("expected a letter, or one of @ [ \\ ] ^ _"),
    }
}

pub(crate) fn size() -> Option<Size> {
    terminal::size().map(|(rows, cols)| Size { rows, cols })
}

impl Attach {
    pub(crate) async fn run(self) -> anyhow::Result<u8> {
        let client = self.target.client()?;
        if self.create {
            client
                .open(Snapshot::new(
                    &self.session,
                    self.target.shared_directory().unwrap_or_default(),
                ))
                .await?;
        }
        // Before raw mode, in which ssh could not ask for a password.
        client.info(&self.session).await?;
        let stop = sandwire_cli::stop_signal()?;
        let mut stdout = stdio::stdout()?;
        // Before the size is first read, so that no change is missed.
        let resizes = signal(SignalKind::window_change())?;
        let raw_mode = RawMode::enter()?;
        let keyboard = client.keyboard(&self.session);
        let ended = tokio::select! {
            ended = self.show(&client, keyboard.followers(), &mut stdout) => ended,
            ended = self.type_keys(keyboard) => ended.map(|()| Ending::Detached),
            Err(error) = follow_size(&client, &self.session, resizes) => Err(error),
            () = stop => Ok(Ending::Detached),
        };
        if std::io::stdout().is_terminal() {
            stdout.write_all(format!("{}\r\n", terminal::RESET).as_bytes()).await?;
        }
        stdout.flush().await?;
        drop(raw_mode);
        let message = match ended? {
            Ending::Detached => "detached",
            Ending::SessionEnded => "the session has ended",
        };
        sandwire_cli::warn(NAME, message);
        Ok(0)
    }

    async fn show(
        &self,
        client: &Client,
        follow: impl Fn(u64) -> Follower,
        stdout: &mut Writer,
    ) -> anyhow::Result<Ending> {
        let mut scrollback = if std::io::stdout().is_terminal() { self.scrollback } else { 0 };
        loop {
            // Only the first time, or the terminal would get those lines twice.
            let lines = std::mem::take(&mut scrollback);
            let view = client.view_with_scrollback(&self.session, size(), lines).await?;
            let mut follower = follow(view.offset);
            let mut data = view.redraw;
            loop {
                stdout.write_all(&data).await?;
                stdout.flush().await?;
                match follower.next().await? {
                    Some(Piece::Output(_, more)) => data = more,
                    Some(Piece::Detach) => return Ok(Ending::Detached),
                    // This viewer has fallen far behind, and a new picture replaces what it missed.
                    Some(_) => break,
                    None => return Ok(Ending::SessionEnded),
                }
            }
        }
    }

    /// Keys are read while others are still on their way, so the detach key works on a dead link.
    async fn type_keys(&self, mut keyboard: Keyboard) -> anyhow::Result<()> {
        const QUEUED_READS: usize = 4096;
        const LAST_KEYS_WAIT: std::time::Duration = std::time::Duration::from_secs(2);
        let (queue, mut queued) = mpsc::channel::<Vec<u8>>(QUEUED_READS);
        let read = async move {
            let mut stdin = stdio::stdin()?;
            let mut keys = [0; 1024];
            while let len @ 1.. = stdin.read(&mut keys).await? {
                let detach = keys[..len].iter().position(|&key| key == self.detach_key);
                if queue.send(keys[..detach.unwrap_or(len)].into()).await.is_err()
                    || detach.is_some()
                {
                    break;
                }
            }
            drop(queue);
            tokio::time::sleep(LAST_KEYS_WAIT).await;
            Ok(())
        };
        let send = async {
            let mut batch = Vec::new();
            while queued.recv_many(&mut batch, 3).await > 0 {
                match keyboard.press(std::mem::take(&mut batch).concat()).await {
                    // A command that reads nothing, or the session's end, is no reason to leave.
                    Ok(()) | Err(sandwire_session::Error::Daemon(_)) => {}
                    Err(error) => return Err(error.into()),
                }
            }
            Ok(())
        };
        tokio::select! {
            ended = read => ended,
            ended = send => ended,
        }
    }
}

/// Gives the session's terminal each new size of ours.
pub(crate) async fn follow_size(
    client: &Client,
    session: &str,
    mut resizes: Signal,
) -> anyhow::Result<()> {
    while resizes.recv().await.is_some() {
        client.view(session, size()).await?;
    }
    Ok(())
}
