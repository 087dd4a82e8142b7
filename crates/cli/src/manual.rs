//! Man pages and shell completions, for the archive.

use std::io;
use std::path::Path;

use clap_complete::Shell;

pub(crate) fn write(mut command: clap::Command, folder: &Path) -> io::Result<()> {
    let (name, [man, completions]) =
        (command.get_name().to_owned(), ["man", "completions"].map(|name| folder.join(name)));
    std::fs::create_dir_all(&man)?;
    std::fs::create_dir_all(&completions)?;
    clap_mangen::generate_to(command.clone(), man)?;
    [Shell::Bash, Shell::Fish, Shell::Zsh].into_iter().try_for_each(|shell| {
        clap_complete::generate_to(shell, &mut command, &name, &completions).map(drop)
    })
}
