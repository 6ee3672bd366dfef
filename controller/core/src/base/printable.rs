//! Escapes text on its way out, so that neither a terminal nor a CI runner takes any of it for a command.
//!
//! The escapes are JSON's, so a JSON document means the same after them.

/// One line, whatever the text holds.
pub fn line(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        // These end a line, or turn its text around.
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            escaped += &escape(c);
        } else {
            escaped.push(c);
        }
    }
    // GitHub's runner obeys a line that starts with two colons, and `##[` anywhere in one.
    if escaped.trim_start().starts_with("::") {
        escaped = escaped.replacen(':', &escape(':'), 1);
    }
    escaped.replace("##[", &format!("##{}", escape('[')))
}

/// Several lines, each on its own.
pub fn lines(text: &str) -> String {
    text.split('\n').map(line).collect::<Vec<_>>().join("\n")
}

fn escape(c: char) -> String {
    format!("\\u{:04x}", u32::from(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_means_the_same_after_it() {
        let value = serde_json::json!(["\u{9b}\u{7f}\u{202e}", "##[error]", "żółć"]);
        let escaped = lines(&value.to_string());
        assert!(escaped.contains("żółć") && !escaped.contains(['\u{9b}', '\u{7f}', '\u{202e}']));
        assert_eq!(serde_json::from_str::<serde_json::Value>(&escaped).unwrap(), value);
    }
}
