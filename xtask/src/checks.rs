use std::panic::{AssertUnwindSafe, catch_unwind};

/// A name, and a function that panics on failure.
pub(crate) type Check<T> = (&'static str, fn(&T));

pub(crate) fn run<T>(title: &str, subject: &T, checks: &[Check<T>]) -> anyhow::Result<()> {
    let mut failed = 0;
    for (name, check) in checks {
        let passed = catch_unwind(AssertUnwindSafe(|| check(subject))).is_ok();
        println!("{name} ... {}", if passed { "ok" } else { "FAILED" });
        failed += usize::from(!passed);
    }
    println!("{title}: {} passed, {failed} failed", checks.len() - failed);
    anyhow::ensure!(failed == 0, "some checks failed");
    Ok(())
}
