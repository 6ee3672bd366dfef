//! Tells what may be a credential, by a name and its value. It errs towards doubt.
//!
//! Admission goes by `is_secret_shaped` alone. `adopt` and `validate` use the wider judgement here.

use std::sync::{LazyLock, OnceLock};

use base64::{Engine, prelude::BASE64_STANDARD};
use regex::bytes::{Captures, Regex, RegexSet, RegexSetBuilder};

use crate::base::{
    names::{compile, is_match, is_secret_shaped},
    randomness::has_random_word,
};

/// How likely a text is to hold a credential.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Suspicion {
    None,
    /// It is not printed unless the user vouches for it, and `validate` warns of it.
    Doubtful,
    /// It is not rendered either.
    Sure,
}

/// The value of a variable, a header or an option with this name.
pub fn of_value(name: &str, value: &str) -> Suspicion {
    match of_text(value) {
        Suspicion::None if suggests_credential(name) && !is_plainly_harmless(name, value) => {
            Suspicion::Doubtful
        }
        Suspicion::None if has_random_word(value) => {
            decoded_script(value).map_or(Suspicion::Doubtful, |script| of_value("", &script))
        }
        found => found,
    }
}

/// Pipelines pass a script as base64, which only looks random. A key decodes to no text, and a password to no words.
fn decoded_script(value: &str) -> Option<String> {
    let text = String::from_utf8(BASE64_STANDARD.decode(value).ok()?).ok()?;
    is_match!(r"^[a-z#][ -~]* [ -~\t\r\n]*$", &text).then_some(text)
}

/// A text that names something, and so may well look random.
pub fn of_text(text: &str) -> Suspicion {
    /// The first of these is sure. In each, the group is the credential.
    const PLACES: [&str; 9] = [
        // scheme://user:password@host, scheme://host?password=, and keys that say by their first letters what they are
        r"://[^/\s:@]*(?:@[^/\s:@]*)?:([^\s/@]+|[0-9]*[^\s@0-9/][^\s@]*)@|://[^\s?]*\?(?:\S*&)?password=([^\s&]+)|(-----BEGIN [A-Z ]*PRIVATE|\b(?:AKIA[0-9A-Z]{16}|gh[pousr]_\w{20}|github_pat_\w{20}|glpat-[\w-]{20}|xox[abpr]-[0-9]|[sr]k_live_\w{16}))",
        r"(\b(?:AIza[\w-]{30}|ya29\.|github_pat_|glpat-|xox[abpr]-|[sr]k_(?:live|test)_|sk-[\w-]{20}|eyJ[\w-]{8,}\.)|hooks\.slack\.com/)",
        // Over HTTP, a user with no password is a token.
        r"https?://([^/\s:@]+)@",
        // user:password@tcp(host), and user:password@host:port
        r"(?:^|[\s='\x22])[\w.-]+:([^/\s]\S*?)@(?:\w*\(|/|[\w.-]+(?::[0-9]{2,5}\b|/))",
        // Oracle's user/password@host
        r"(?:oracle:\w+:|sqlplus (?:-\w+ )*)\w+/(\S+?)@",
        r"(?i)\b(?:bearer|authorization: *(?:basic|token)|identified by) +(\S+)",
        r"(?i)\bpassword +('[^']+')",
        // The short options of the usual clients.
        r"\b(?:(?:mysql|mariadb|mongo|cqlsh|cypher-shell|sshpass)\w*\b[^;|&]* -p ?|(?:sqlcmd|mssql|bcp)\b[^;|&]* -P ?|redis\b[^;|&]* -a |curl\b[^;|&]* (?:-u|--user) \S+?:)([^\s-]\S*)",
        r"(?i)<[\w.:-]*(?:password|passwd|secret|token)[\w.:-]*>\s*([^<\s]+)",
    ];
    static ANY: LazyLock<RegexSet> = LazyLock::new(|| {
        RegexSetBuilder::new(PLACES).unicode(false).build().expect("the tests use each pattern")
    });
    static EACH: [OnceLock<Regex>; PLACES.len()] = [const { OnceLock::new() }; PLACES.len()];

    // One scan says which places occur at all. Few texts have any.
    for place in ANY.matches(text.as_bytes()) {
        let is_literal = |found: Captures<'_>| {
            found
                .iter()
                .skip(1)
                .flatten()
                .any(|value| !is_reference(&String::from_utf8_lossy(value.as_bytes())))
        };
        if EACH[place].get_or_init(|| compile(PLACES[place])).captures_iter(text.as_bytes()).any(is_literal) {
            return if place == 0 { Suspicion::Sure } else { Suspicion::Doubtful };
        }
    }
    if assigns_credential(text) { Suspicion::Doubtful } else { Suspicion::None }
}

/// A container's command and its arguments, each judged once. A credential can be in one word, or in an option
/// and the word after it. With no command, the image says which program reads the arguments.
pub fn of_command_line(image: &str, command: &[&str], args: &[&str]) -> [Suspicion; 2] {
    let command = command.join(" ");
    let of_command = of_value("", &command);
    let program = match of_command {
        Suspicion::None if command.is_empty() => {
            let repository = image.split('@').next().unwrap_or(image);
            repository.rsplit('/').next().and_then(|name| name.split(':').next()).unwrap_or_default()
        }
        Suspicion::None => &command,
        Suspicion::Doubtful | Suspicion::Sure => "",
    };
    let args = args.join(" ");
    let of_args = match of_text(&format!("{program} {args}")) {
        Suspicion::None if has_random_word(&args) => Suspicion::Doubtful,
        found => found,
    };
    [of_command, of_args]
}

fn suggests_credential(name: &str) -> bool {
    const ENDING: &str = "(?i)(pass|pwd|passphrase|key|keys|salt|pepper|authorization|cookie|signature)([_.-]?([0-9]+|b64|base64|hex|json|pem|hash))?$";
    const WORD: &str = "(?i)(^|[_.-])(pass|pwd|pw|psw|pswd|passphrase|webhook|creds?)([_.-]|$)|(^|[_.-])(auth|pat|jwt|pin|sig|sas|psk)$";
    const KEY_WITHIN: &str = "(?i)[_.-]keys?[_.-]";
    const ABOUT_A_KEY: &str =
        "(?i)key[_.-](id|name|prefix|file|path|ring|size|length|type|format|column|field|ur[il]|version)";
    let is_working_folder = ["PWD", "OLDPWD"].contains(&name);
    is_secret_shaped(name)
        || (!is_working_folder && (is_match!(ENDING, name) || is_match!(WORD, name)))
        || (is_match!(KEY_WITHIN, name) && !is_match!(ABOUT_A_KEY, name))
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

/// `$NAME`, `${NAME}`, `$(NAME)` or a usual command in `$(…)`, which a shell or Cloud Run fills in.
fn is_reference(value: &str) -> bool {
    const REFERENCE: &str = r"^\$([A-Z_][A-Z0-9_]*|\{[A-Za-z_]\w*(:\?[^}]*)?\}|\([A-Z_][A-Z0-9_]*\)|\((cat|gcloud|printenv|vault|curl)( .*)?)$";
    is_match!(REFERENCE, value.trim_matches(['"', '\'']))
}

/// A URL under a name that says so, with nothing in it that looks like a key. A webhook's URL is itself one.
fn is_plain_address(name: &str, value: &str) -> bool {
    let looks_random = |part: &str| part.len() >= 16 && part.contains(|c: char| c.is_ascii_digit());
    is_match!("(?i)(url|uri|endpoint)$", name)
        && !is_match!("(?i)webhook|secret|signed", name)
        && is_match!(r"^[a-z][a-z0-9+:.-]*://\S*$", value)
        && !value.split(|c: char| !c.is_ascii_alphanumeric()).any(looks_random)
}

/// `name=value`, `"name": "value"`, `/Name:value` or `--name value`, under a name that suggests a credential.
fn assigns_credential(text: &str) -> bool {
    /// A value is cut here, so that the time stays linear in a text of many assignments with no space.
    const LONGEST_VALUE: usize = 256;
    static NAMES: LazyLock<Regex> =
        LazyLock::new(|| compile(r#"(?:^|\s)(?:-[\w.-]+ |[/-][\w.-]+:)|[\w.-]+(?: *=|["']? *: |["']:)"#));
    NAMES.find_iter(text.as_bytes()).any(|found| {
        let (written, rest) = (&text[found.range()], &text[found.end()..]);
        let name = written.trim_matches(|c: char| !c.is_ascii_alphanumeric());
        if !suggests_credential(name) {
            return false;
        }
        let rest = rest[..rest.floor_char_boundary(LONGEST_VALUE)].trim_start_matches([' ', '"', '\'']);
        let value = rest.split([' ', '\n', ';', '&', '"', '\'']).next().unwrap_or_default();
        let is_next_option = written.ends_with(' ') && value.starts_with("--");
        !is_next_option && !is_plainly_harmless(name, value)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_doubtful(name: &str, value: &str) -> bool {
        of_value(name, value) != Suspicion::None
    }

    #[test]
    fn only_a_password_in_a_url_and_a_known_key_are_sure() {
        for (value, expected) in [
            ("postgres://app:pw@db/app", Suspicion::Sure),
            ("jdbc:mysql://db/app?user=app&password=pw", Suspicion::Sure),
            ("-----BEGIN PRIVATE KEY-----", Suspicion::Sure),
            ("--password pw", Suspicion::Doubtful),
            ("postgres://app@db/app", Suspicion::None),
            ("https://registry.example:8080/@scope/package", Suspicion::None),
        ] {
            assert_eq!(of_value("", value), expected, "{value}");
        }
    }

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
