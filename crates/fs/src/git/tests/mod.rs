mod against_git;
mod configuration;
mod indexes;
mod limits;
mod repositories;
mod rules;
mod scratch;
