//! The cgroups of ended jobs that have left processes running, so that a kill still reaches those.

use std::cell::RefCell;
use std::rc::Rc;

use sandwire_process::Cgroup;

#[derive(Default)]
pub(super) struct Leftovers(RefCell<Vec<(String, Rc<Cgroup>)>>);

impl Leftovers {
    /// Takes over the cgroup of the job `id`, and drops those that are empty by now.
    pub(super) fn add(&self, id: &str, cgroup: Rc<Cgroup>) {
        let mut cgroups = self.0.borrow_mut();
        cgroups.push((id.into(), cgroup));
        cgroups.retain(|(_, cgroup)| !cgroup.members().is_empty());
    }

    /// The processes of the job `id`, or of all jobs.
    pub(super) fn pids(&self, id: Option<&str>) -> Vec<u32> {
        let cgroups = self.0.borrow();
        let picked = cgroups.iter().filter(|(job, _)| id.is_none_or(|id| id == job));
        picked.flat_map(|(_, cgroup)| cgroup.members()).collect()
    }

    /// Kills the processes of the job `id`, or of all jobs.
    pub(super) async fn kill(&self, id: Option<&str>) {
        let is_picked = |(job, _): &mut (String, _)| id.is_none_or(|id| id == job);
        let picked: Vec<_> = self.0.borrow_mut().extract_if(.., is_picked).collect();
        for (_, cgroup) in picked {
            cgroup.kill().await;
        }
    }
}
