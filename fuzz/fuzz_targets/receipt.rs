//! Any bytes, as a receipt: no reader panics, and nothing passes for signed when its signature is refused.

#![no_main]


use runwitness_core::proof::receipt::Receipt;


libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(receipt) = Receipt::read(bytes) else { return };
    assert!(receipt.verified(|_, _| false).is_err());
    if let Ok(statement) = receipt.unverified() {
        assert_eq!(statement.is_success(), statement.require_success().is_ok());
    }
});
