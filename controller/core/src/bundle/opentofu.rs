//! What every OpenTofu file of a bundle shares.

/// Escapes text that OpenTofu would otherwise evaluate, in a JSON string or a map key.
pub fn literal(text: &str) -> String {
    text.replace("${", "$${").replace("%{", "%%{")
}
