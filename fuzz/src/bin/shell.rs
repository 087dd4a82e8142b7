//! Any text is judged, and soon.

#![no_main]

libfuzzer_sys::fuzz_target!(
    // The fuzzer's hook would abort on a panic that `parse` catches.
    init: drop(std::panic::take_hook()),
    |text: &str| drop(sandwire_shell_syntax::parse(text))
);
