//! What a misspelt name was probably meant to be.

/// The candidate that is nearest to `written`, if one is near enough to have been meant.
pub fn nearest<'a>(written: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST_NAME: usize = 256;
    if written.len() > LONGEST_NAME {
        return None;
    }
    // `min_instances` and `minInstances` are the same slip.
    let bare = |name: &str| name.to_lowercase().replace('_', "");
    let written = bare(written);
    let distances =
        candidates.into_iter().map(|candidate| (strsim::osa_distance(&written, &bare(candidate)), candidate));
    let (distance, candidate) = distances.min()?;
    (distance <= (written.len() / 3).clamp(1, 3)).then_some(candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_near_name_is_suggested() {
        let fields = ["image", "args", "maxRetries", "minInstances", "maxInstances"];
        for (written, meant) in [
            ("imgae", Some("image")),
            ("arg", Some("args")),
            ("maxRetrys", Some("maxRetries")),
            ("min_instances", Some("minInstances")),
            ("env", None),
        ] {
            assert_eq!(nearest(written, fields), meant, "{written}");
        }
    }
}
