//! What the model has seen of files and jobs.

use std::sync::{Arc, Mutex, PoisonError};

use hashlink::LruCache;
use sandwire::fs::ContentHash;
use tokio::sync::OwnedMutexGuard;

/// Far more than fit a model's context. Each costs about 300 bytes.
const FILES: usize = 50_000;
const JOBS: usize = 10_000;

pub(crate) struct Memory {
    /// By absolute path.
    hashes: Mutex<LruCache<String, Arc<tokio::sync::Mutex<Option<ContentHash>>>>>,
    jobs: Mutex<LruCache<String, KnownJob>>,
}

#[derive(Clone, Default)]
pub(crate) struct KnownJob {
    /// The offset up to which its output has been reported.
    pub(crate) reported: u64,
    /// Where it began, if this server has started it.
    pub(crate) directory: Option<String>,
    /// Whether its `cd` becomes the model's, once its end is reported.
    pub(crate) keeps_cd: bool,
    /// What has been typed into it since the last Enter. The lock keeps typing in the order in
    /// which the policy has judged it.
    pub(crate) unfinished_line: Arc<tokio::sync::Mutex<String>>,
}

impl Default for Memory {
    fn default() -> Self {
        Self { hashes: Mutex::new(LruCache::new(FILES)), jobs: Mutex::new(LruCache::new(JOBS)) }
    }
}

impl Memory {
    /// The hash that the model has last seen the file with. Hold it while the file is changed, so
    /// that parallel calls do not take each other for another program.
    pub(crate) async fn seen_hash(&self, path: &str) -> OwnedMutexGuard<Option<ContentHash>> {
        let slot = update(&self.hashes, path, |slot| slot.clone());
        slot.lock_owned().await
    }

    pub(crate) fn job(&self, id: &str) -> KnownJob {
        self.update_job(id, |job| job.clone())
    }

    pub(crate) fn update_job<T>(&self, id: &str, change: impl FnOnce(&mut KnownJob) -> T) -> T {
        update(&self.jobs, id, change)
    }
}

fn update<V: Default, T>(
    cache: &Mutex<LruCache<String, V>>,
    key: &str,
    change: impl FnOnce(&mut V) -> T,
) -> T {
    let mut cache = cache.lock().unwrap_or_else(PoisonError::into_inner);
    let mut value = cache.remove(key).unwrap_or_default();
    let result = change(&mut value);
    cache.insert(key.into(), value);
    result
}
