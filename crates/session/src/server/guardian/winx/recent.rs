use std::collections::HashMap;
use std::time::{Duration, Instant};

const CAPACITY: usize = 256;
const LIFETIME: Duration = Duration::from_secs(60 * 60);

/// What a session remembers by a client's key: 256 entries, for an hour from their last use.
pub(super) struct Recent<V>(HashMap<String, (Instant, V)>);

impl<V> Default for Recent<V> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<V> Recent<V> {
    pub(super) fn get(&mut self, key: &str) -> Option<&mut V> {
        let (used, value) = self.0.get_mut(key).filter(|(used, _)| used.elapsed() < LIFETIME)?;
        *used = Instant::now();
        Some(value)
    }

    pub(super) fn remove(&mut self, key: &str) -> Option<V> {
        self.0.remove(key).filter(|(used, _)| used.elapsed() < LIFETIME).map(|(_, value)| value)
    }

    /// If it is full, the oldest entry goes.
    pub(super) fn insert(&mut self, key: String, value: V) {
        self.insert_sparing(key, value, |_| false);
    }

    /// If it is full, the oldest entry that has expired or is not `spared` goes. Returns false if
    /// there is none.
    pub(super) fn insert_sparing(
        &mut self,
        key: String,
        value: V,
        spared: impl Fn(&V) -> bool,
    ) -> bool {
        let now = Instant::now();
        if self.0.len() >= CAPACITY && !self.0.contains_key(&key) {
            let free = self
                .0
                .iter()
                .filter(|(_, (used, value))| now - *used >= LIFETIME || !spared(value));
            let Some(oldest) = free.min_by_key(|(_, (used, _))| *used).map(|(key, _)| key.clone())
            else {
                return false;
            };
            self.0.remove(&oldest);
        }
        self.0.insert(key, (now, value));
        true
    }
}
