//! Tells text that a machine drew at random from words, numbers, hosts and paths. It errs towards random.

use crate::base::names::is_match;

const SHORTEST: usize = 8;

pub fn has_random_word(text: &str) -> bool {
    let words = text.split(|c: char| c.is_whitespace() || "\"'=,;&?()[]{}<>|".contains(c));
    words.filter(|word| word.len() >= SHORTEST).any(|word| {
        let word = word.split_once("://").map_or(word, |(_, rest)| rest);
        let (first, rest) = word.split_once('/').unwrap_or((word, ""));
        // Cloud Run and others make up hosts, and those are no secret.
        let is_host = is_match!(r"^([a-z0-9.+-]+@)?[a-z0-9-]+(\.[a-z0-9-]+)*\.[a-z]{2,}(:[0-9]+)?$", first);
        let judged = if is_host { rest } else { word };
        // The hash of an image or a file is public.
        let judged = judged.split("sha256:").next().unwrap_or(judged);
        is_match!("(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", judged)
            || judged.split(['/', '.', '_', '-', ':', '\\']).any(is_random)
    })
}

/// People write in runs: a word, a number, a word in capitals. Random text changes class every letter or two.
fn is_random(piece: &str) -> bool {
    if piece.len() < SHORTEST || !piece.is_ascii() {
        return false;
    }
    let class = |byte: &u8| (byte.is_ascii_lowercase(), byte.is_ascii_uppercase(), byte.is_ascii_digit());
    let bytes = piece.as_bytes();
    let starts_word = |a: &u8, b: &u8| a.is_ascii_uppercase() && b.is_ascii_lowercase();
    let runs = bytes.chunk_by(|a, b| class(a) == class(b) || starts_word(a, b)).count();
    let numbers = bytes.chunk_by(|a, b| class(a) == class(b)).filter(|run| run[0].is_ascii_digit()).count();
    let is_consonant =
        |byte: &u8| byte.is_ascii_alphabetic() && !b"aeiouy".contains(&byte.to_ascii_lowercase());
    let consonants = bytes.split(|byte| !is_consonant(byte)).map(<[u8]>::len).max().unwrap_or(0);

    let capitals = bytes
        .chunk_by(|a, b| class(a) == class(b))
        .filter(|run| run.len() > 1 && run[0].is_ascii_uppercase());
    let changes_often = runs >= 5 && bytes.len() < 3 * runs;
    let is_long = bytes.len() >= 16;
    changes_often || (is_long && (numbers + capitals.count() >= 2 || consonants >= 6))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_numbers_hosts_and_paths_are_not_random() {
        for plain in [
            "python manage.py migrate --no-input",
            "20260101120000",
            "V20260101__add_users.sql",
            "utf8mb4_unicode_ci",
            "https://orders-abc123xyz-uc.a.run.app/healthz",
            "/cloudsql/demo-project:us-central1:orders",
            "com.example.OrdersMigrationApplication",
            "123456789012-compute@developer.gserviceaccount.com",
            "-XX:MaxRAMPercentage=75",
            "postgresql+psycopg2://app@10.20.30.40:5432/orders",
        ] {
            assert!(!has_random_word(plain), "{plain}");
        }
    }
}
