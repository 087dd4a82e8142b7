//! Temporal activities that run a job once, however many workers die under it, and a workflow of
//! one such job.

#![forbid(unsafe_code)]

mod activities;
mod workflow;

pub use activities::JobActivities;
pub use workflow::JobWorkflow;
