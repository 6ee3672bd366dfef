//! Three files, divided by NUL: the cross-check never panics, and what it accepts renders again.

#![no_main]

use runwitness_core::{
    base::names::sha256_hex,
    bundle::Files,
    job::format::{self, FILE_NAMES, cross_check},
};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    let [intent, plan, terraform] = text.split('\0').collect::<Vec<_>>()[..] else { return };
    // With the right hashes put in, a mutation gets past the first check.
    let plan =
        plan.replace("@1", &sha256_hex(intent.as_bytes())).replace("@2", &sha256_hex(terraform.as_bytes()));
    let files: Files =
        FILE_NAMES.map(String::from).into_iter().zip([intent.into(), plan, terraform.into()]).collect();
    if let Ok(release) = cross_check(&files) {
        assert_eq!(cross_check(&format::render(&release).files), Ok(release));
    }
});
