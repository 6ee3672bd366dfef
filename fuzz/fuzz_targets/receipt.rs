//! Any bytes, as a receipt: no reader panics, and nothing passes for signed when its signature is refused.

#![no_main]

use runwitness_core::proof::receipt::Receipt;
use runwitness_crds::ExecutionState;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(receipt) = Receipt::read(bytes) else { return };
    assert!(receipt.verified(|_, _| false).is_err());
    if let Ok(statement) = receipt.unverified() {
        assert!(!statement.may_be_signed() || statement.predicate.state == ExecutionState::Succeeded);
    }
});
