use rustix::process::{Pid, Signal, kill_process_group};

/// Kills a process group when dropped, so that a cancelled call leaves nothing running.
#[derive(Debug)]
pub struct KillGroupOnDrop {
    leader: Option<Pid>,
}

impl KillGroupOnDrop {
    /// Guards the group that `leader` leads.
    pub fn new(leader: Pid) -> Self {
        Self { leader: Some(leader) }
    }

    /// Whether the group has been neither killed nor spared.
    pub fn is_armed(&self) -> bool {
        self.leader.is_some()
    }

    /// Lets the group live on.
    pub fn disarm(&mut self) {
        self.leader = None;
    }

    /// Kills the group now, and never again: its id may be reused.
    pub fn kill(&mut self) {
        if let Some(leader) = self.leader.take() {
            _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

impl Drop for KillGroupOnDrop {
    fn drop(&mut self) {
        self.kill();
    }
}
