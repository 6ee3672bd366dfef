//! Tells what may be a credential, by a name and its value. It errs towards doubt.
//!
//! Admission goes by `is_secret_shaped` alone. `adopt` and `validate` use the wider judgement here.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::base::names::{compile, is_match, is_secret_shaped};

/// Whether a variable, a header or an option with this value should not be printed.
pub fn is_doubtful(name: &str, value: &str) -> bool {
    holds_credential(value) || (suggests_credential(name) && !is_plainly_harmless(name, value))
}

/// Whether a command line holds a credential, in one word or in an option and the word after it.
pub fn is_doubtful_command<'a>(words: impl IntoIterator<Item = &'a String>) -> bool {
    holds_credential(&words.into_iter().map(String::as_str).collect::<Vec<_>>().join(" "))
}

fn suggests_credential(name: &str) -> bool {
    const ENDING: &str = "(?i)(pass|pwd|passphrase|key|keys|salt|pepper|authorization|cookie|signature)([_.-]?([0-9]+|b64|base64|hex|json|pem|hash))?$";
    const WORD: &str = "(?i)(^|[_.-])(pass|pwd|pw|passphrase|webhook|creds?)([_.-]|$)|(^|[_.-])(auth|pat|jwt|pin|sig|sas|psk)$";
    let is_working_folder = ["PWD", "OLDPWD"].contains(&name);
    is_secret_shaped(name) || (!is_working_folder && (is_match!(ENDING, name) || is_match!(WORD, name)))
}

fn is_plainly_harmless(name: &str, value: &str) -> bool {
    let is_switch = is_match!("(?i)^(true|false|yes|no|on|off|enabled|disabled|0|1)?$", value);
    let names_a_file =
        is_match!("(?i)(file|path|dir|credentials)$", name) && is_match!(r"^\.?/[\w./-]+$", value);
    // A random key can start with a slash too, but it is not all in lowercase.
    let is_path = names_a_file || is_match!("^(/[a-z0-9._-]+){2,}$", value);
    let is_amount =
        is_match!("(?i)(ttl|timeout|expiry|lifetime|seconds|minutes|hours|days|length|tokens)$", name)
            && is_match!("^[0-9]{1,9}[smhd]?$", value);
    let names_a_secret = is_match!(r"^projects/[\w-]+/secrets/[\w-]+(/versions/[\w-]+)?$", value);
    is_switch
        || is_reference(value)
        || is_path
        || is_amount
        || names_a_secret
        || is_plain_address(name, value)
}

/// `$NAME`, `${NAME}` or `$(…)`, which a shell or Cloud Run fills in.
fn is_reference(value: &str) -> bool {
    is_match!(r"^\$([A-Z_][A-Z0-9_]*|\{[A-Za-z_]\w*(:\?[^}]*)?\}|\(.*)$", value.trim_matches(['"', '\'']))
}

/// A URL under a name that says so, with nothing in it that looks like a key. A webhook's URL is itself one.
fn is_plain_address(name: &str, value: &str) -> bool {
    let looks_random = |part: &str| part.len() >= 16 && part.contains(|c: char| c.is_ascii_digit());
    is_match!("(?i)(url|uri|endpoint)$", name)
        && !is_match!("(?i)webhook|secret|signed", name)
        && is_match!(r"^[a-z][a-z0-9+:.-]*://\S*$", value)
        && !value.split(|c: char| !c.is_ascii_alphanumeric()).any(looks_random)
}

fn holds_credential(text: &str) -> bool {
    /// Keys that say by their first letters what they are.
    const KNOWN_KEYS: &str = r"-----BEGIN [A-Z ]*PRIVATE|\b(AKIA[0-9A-Z]{16}|AIza[\w-]{30}|ya29\.|gh[pousr]_\w{20}|github_pat_|glpat-|xox[abpr]-|[sr]k_(live|test)_|sk-[\w-]{20}|eyJ[\w-]{8,}\.)|hooks\.slack\.com/";
    /// In each of these, the last group is the credential.
    static PLACES: LazyLock<[Regex; 7]> = LazyLock::new(|| {
        [
            // scheme://user:password@host
            r"://[^/\s:@]*(?:@[^/\s:@]*)?:(\S+?)@",
            // Over HTTP, a user with no password is a token.
            r"https?://([^/\s:@]+)@",
            // user:password@tcp(host), and user:password@host:port
            r"(?:^|[\s='\x22])[\w.-]+:([^/\s]\S*?)@(?:\w*\(|/|[\w.-]+(?::[0-9]{2,5}\b|/))",
            // Oracle's user/password@host
            r"(?:oracle:\w+:|sqlplus (?:-\w+ )*)\w+/(\S+?)@",
            r"(?i)\b(?:bearer|authorization: *(?:basic|token)|identified by) +(\S+)",
            r"(?i)\bpassword +('[^']+')",
            // The short options of the usual clients.
            r"\b(?:(?:mysql|mariadb|mongo)\w*\b[^;|&]* -p ?|sqlcmd\b[^;|&]* -P ?|redis-cli\b[^;|&]* -a |curl\b[^;|&]* (?:-u|--user) \S+?:)([^\s-]\S*)",
        ]
        .map(compile)
    });
    let is_literal =
        |found: regex_lite::Captures<'_>| found.get(1).is_some_and(|value| !is_reference(value.as_str()));
    is_match!(KNOWN_KEYS, text)
        || PLACES.iter().any(|place| place.captures_iter(text).any(is_literal))
        || assigns_credential(text)
}

/// `name=value`, `"name": "value"` or `--name value`, under a name that suggests a credential.
fn assigns_credential(text: &str) -> bool {
    static NAMES: LazyLock<Regex> =
        LazyLock::new(|| compile(r#"(-[\w.-]+) +|([\w.-]+)(?: *= *|["']? *: +|["']:)"#));
    NAMES.captures_iter(text).any(|found| {
        let (Some(whole), Some(name)) = (found.get(0), found.get(1).or(found.get(2))) else { return false };
        let rest = text[whole.end()..].trim_start_matches(['"', '\'']);
        let value = rest.split([' ', '\n', ';', '&', '"', '\'']).next().unwrap_or_default();
        let is_option = found.get(1).is_some();
        let starts_a_word = whole.start() == 0 || text[..whole.start()].ends_with([' ', '\n']);
        if is_option && (!starts_a_word || value.starts_with("--")) {
            return false;
        }
        let name = name.as_str().trim_start_matches('-');
        // A URL's own password has been looked for already.
        suggests_credential(name) && !is_plainly_harmless(name, value)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_doubted_by_name_or_by_value() {
        for name in [
            "RAILS_MASTER_KEY",
            "APP_KEY",
            "MYSQL_PWD",
            "DB_PASS",
            "PGPASSWORD",
            "dbPass",
            "HASH_SALT",
            "Authorization",
        ] {
            for value in ["hunter2", "123456", "/Ab3dEf/9hIjK", "$2y$10$abc", "$ecret"] {
                assert!(is_doubtful(name, value), "{name}={value}");
            }
        }
        for value in [
            "app:hunter2@tcp(db:3306)/app",
            "app:hunter2@db:5432/app",
            "postgres://app:hun/ter2@db/app",
            "postgres://app@corp:hunter2@db/app",
            "redis://:hunter2@cache",
            "https://0123abcd@errors.example/1",
            "Server=db;Uid=app;Pwd=hunter2;",
            "host=db password='hunter2'",
            "jdbc:mysql://db/app?user=app&password=hunter2",
            "jdbc:oracle:thin:app/hunter2@db",
            r#"{"password":"hunter2"}"#,
            "password: hunter2",
            "migrate --db-password hunter2",
            "mysql -h db -phunter2 app",
            "curl -H 'Authorization: Bearer abc' host",
            "ALTER ROLE app PASSWORD 'hunter2'",
            "PGPASSWORD=${GIVEN:-hunter2} psql",
            "-----BEGIN RSA PRIVATE KEY-----",
        ] {
            assert!(is_doubtful("TARGET", value), "{value}");
        }
        assert!(is_doubtful("ALERT_WEBHOOK_URL", "https://chat.example/a/b"));
    }

    #[test]
    fn references_switches_paths_and_plain_addresses_are_not() {
        for (name, value) in [
            ("DB_PASSWORD", "$(OTHER)"),
            ("USE_TOKEN", "true"),
            ("DB_PASSWORD_FILE", "/password"),
            ("GOOGLE_APPLICATION_CREDENTIALS", "/secrets/Key.json"),
            ("TOKEN_URL", "https://login.example/oauth2/token"),
            ("TOKEN_TTL", "3600"),
            ("DATABASE_URL", "postgresql+psycopg://app@/app?host=/cloudsql/demo-project:us-central1:db"),
            ("KEY_PREFIX", "orders"),
            ("MEMBER", "user:person@example.com"),
            ("PWD", "/app"),
            ("SCRIPT", "flyway -password=$DB_PASSWORD migrate"),
            ("SCRIPT", "DATABASE_URL=postgres://app:${DB_PASSWORD}@/app npx prisma migrate deploy"),
            ("SCRIPT", "mysql -h db -p\"$MYSQL_PWD\" app"),
            ("SCRIPT", "psql --no-password --file up.sql"),
            ("SCRIPT", "rotate-key now"),
        ] {
            assert!(!is_doubtful(name, value), "{name}={value}");
        }
    }
}
