//! Telling one job's processes from those that earlier jobs of its shell have left running.

use sandwire_process::Signal;
use sandwire_process::tree::{self, Member, Moment, Scope};

use super::job::{Job, Role};

/// The preludes trap it, and drop the rest of the command.
pub(super) const ABORT: Signal = Signal::VTALARM;

/// The processes of a command, or of a prompt.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Processes {
    pub(super) shell: u32,
    /// The id of the kernel's session that the shell is in.
    pub(super) session: u32,
    /// The shell's children from then on are the command's.
    pub(super) since: Moment,
    /// Whether each pipeline has a process group of its own, as on a terminal.
    pub(super) job_control: bool,
}

impl Processes {
    /// Whether `member` is one of those that all the others descend from.
    fn is_root(&self, member: &Member) -> bool {
        let is_orphan = member.parent == std::process::id() && member.session == self.session;
        member.pid != self.shell
            && self.since.precedes(member)
            && (member.parent == self.shell || is_orphan)
    }

    /// All but the shell.
    pub(super) async fn find(self) -> Vec<Member> {
        if !self.since.may_have_successors() {
            return Vec::new();
        }
        tree::find(Scope::Descendants, |member| self.is_root(member)).await
    }

    /// Does what Ctrl-C does while the shell's own process group is in the foreground. The kernel
    /// would also hit the servers that earlier commands have left in that group.
    pub(super) fn interrupt(self) {
        self.signal_foreground(Signal::INT);
    }

    /// The same, and the shell runs no more of the command, whatever becomes of the interrupt.
    pub(super) fn abort(self) {
        self.signal_foreground(ABORT);
    }

    fn signal_foreground(self, for_shell: Signal) {
        tokio::task::spawn_local(async move {
            // Or it could start a process that the search has missed.
            tree::signal_process(self.shell, Signal::STOP);
            let is_foreground = |member: &Member| {
                self.is_root(member) && (!self.job_control || member.group == self.shell)
            };
            let members = tree::find(Scope::Descendants, is_foreground).await;
            tree::signal_process(self.shell, for_shell);
            for member in members {
                member.signal(Signal::INT);
            }
            tree::signal_process(self.shell, Signal::CONT);
        });
    }

    /// Ends all but the shell, by force if need be.
    pub(super) async fn end(self) {
        tree::end(Scope::Descendants, &[Signal::TERM], |member| self.is_root(member)).await;
    }
}

impl Job {
    /// Its processes but the shell. Those that are `known` count even if they have been orphaned.
    pub(super) async fn find_processes(
        &self,
        processes: Processes,
        known: &[Member],
    ) -> Vec<Member> {
        let in_cgroup = self.cgroup_pids();
        let is_root = |member: &Member| match self.request.role {
            _ if is_among(member, known) || in_cgroup.contains(&member.pid) => true,
            Role::Solitary => member.parent == std::process::id(),
            Role::Background | Role::BareBackground | Role::Beside => {
                member.session == processes.session
            }
            Role::Foreground | Role::Queued | Role::Typed => processes.is_root(member),
        };
        let mut members = tree::find(Scope::Descendants, is_root).await;
        members.retain(|member| member.pid != processes.shell);
        members
    }

    /// Its processes, also those that have made themselves daemons, if it has a cgroup.
    pub(super) fn cgroup_pids(&self) -> Vec<u32> {
        self.cgroup().map(|cgroup| cgroup.members()).unwrap_or_default()
    }
}

pub(super) fn is_among(member: &Member, members: &[Member]) -> bool {
    members.iter().any(|other| other.pid == member.pid && other.started == member.started)
}

/// Ends the children of this process that `is_picked` picks, and all that descend from them.
pub(super) async fn end_children(is_picked: impl Fn(&Member) -> bool) {
    let is_root = |member: &Member| member.parent == std::process::id() && is_picked(member);
    tree::end(Scope::Descendants, &[Signal::HUP, Signal::TERM], is_root).await;
}
