use crate::input::OwnStdin;
use crate::target::Target;

#[derive(clap::Args)]
pub(crate) struct Send {
    /// The session
    session: String,

    /// A line of text, or - for all of this program's stdin as it is
    #[arg(allow_hyphen_values = true, required_unless_present = "eof")]
    text: Option<String>,

    /// Do not end the line
    #[arg(long)]
    no_enter: bool,

    /// Then close the command's stdin; on a terminal, type Ctrl-D
    #[arg(long)]
    eof: bool,

    /// Write to this job instead
    #[arg(long, value_name = "ID|KEY")]
    job: Option<String>,

    #[command(flatten)]
    target: Target,
}

impl Send {
    pub(crate) async fn run(self) -> anyhow::Result<u8> {
        let client = self.target.client()?;
        let job = self.job.as_deref();
        let text = self.text.as_deref();
        if let Some(line) = text.filter(|&text| text != "-" && !self.eof) {
            if self.no_enter {
                client.send(&self.session, job, line).await?;
            } else {
                client.send_line(&self.session, job, line).await?;
            }
            return Ok(0);
        }
        let mut stdin = client.stdin(&self.session, job).await?;
        match text {
            Some("-") => OwnStdin::open()?.copy_to(&mut stdin).await?,
            Some(text) if self.no_enter => stdin.write(text.to_owned()).await?,
            Some(line) => stdin.write(format!("{line}\n")).await?,
            None => {}
        }
        if self.eof {
            stdin.close().await?;
        } else {
            stdin.finish().await?;
        }
        Ok(0)
    }
}
