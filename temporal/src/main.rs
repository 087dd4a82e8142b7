//! A worker for `JobWorkflow`. It finds its server as the `temporal` command does, by
//! `TEMPORAL_ADDRESS` and the like.

use std::path::PathBuf;

use clap::Parser;
use sandwire_adapter::Adapter;
use sandwire_temporal::{JobActivities, JobWorkflow};
use temporalio_client::envconfig::LoadClientConfigProfileOptions;
use temporalio_client::{Client, ClientOptions, Connection};
use temporalio_sdk::{Runtime, Worker, WorkerOptions};

/// Runs each job of a Temporal task queue once, through a start-or-attach adapter
#[derive(Parser)]
#[command(version)]
struct Args {
    /// The adapter program
    adapter: PathBuf,

    /// The queue to serve
    #[arg(long, default_value = "sandwire")]
    task_queue: String,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args = Args::parse();
    let adapter = Adapter::new(std::path::absolute(args.adapter)?, std::env::current_dir()?)?;
    let runtime = Runtime::from_current_tokio(Default::default())?;
    let (connection, client) =
        ClientOptions::load_from_config(LoadClientConfigProfileOptions::default())?;
    let client = Client::new(Connection::connect(connection).await?, client)?;
    let options = WorkerOptions::new(&args.task_queue)
        .register_workflow::<JobWorkflow>()?
        .register_activities(JobActivities(adapter));
    let mut worker = Worker::new(&runtime, client, options.build())?;
    eprintln!("listening on the task queue {}", args.task_queue);
    Ok(worker.run().await?)
}
