//! What looks random is held back under any name.

use runwitness_core::base::credentials::{Suspicion, of_value};

#[test]
fn nearly_every_seeded_key_of_each_usual_alphabet_is_doubted() {
    let (lower, digits) = ("abcdefghijklmnopqrstuvwxyz", "0123456789");
    let letters = format!("{lower}{}", lower.to_uppercase());
    let mut random = fastrand::Rng::with_seed(18);
    let is_missed = |key: &str| of_value("MODE", key) == Suspicion::None;
    for (alphabet, length) in [
        (format!("{digits}abcdef"), 32),
        (format!("{lower}{digits}"), 24),
        (format!("{letters}{digits}"), 16),
        (format!("{letters}{digits}+/"), 44),
        (format!("{letters}{digits}-_"), 32),
        (format!("{letters}{digits}!#%*"), 16),
        (letters.clone(), 32),
    ] {
        let alphabet: Vec<_> = alphabet.chars().collect();
        let mut key = || String::from_iter((0..length).map(|_| alphabet[random.usize(..alphabet.len())]));
        let missed = (0..2000).map(|_| key()).filter(|key| is_missed(key)).count();
        assert!(missed <= 40, "{missed} of 2,000 keys of {length} from {} characters", alphabet.len());
    }
}
