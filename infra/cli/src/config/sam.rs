//! The settings as parameters for `sam deploy`. Defaults and secrets are left out.

use slotkeeper_domain::settings::Loaded;

/// The stack's parameter for every setting that has none of its own.
const OTHER_SETTINGS: &str = "OtherSettings";

/// The `--parameter-overrides` option, quoted for a POSIX shell.
pub fn sam_overrides(loaded: &Loaded) -> String {
    let mut words = Vec::new();
    for (name, value) in parameters(loaded) {
        words.push(format!("{name}={}", sam_quoted(&value)));
    }
    let words = words.iter().map(String::as_str);
    let quoted = shlex::try_join(words).expect("no accepted value holds a NUL");
    format!("--parameter-overrides {quoted}")
}

/// Each parameter's name and value.
pub fn parameters(loaded: &Loaded) -> Vec<(&'static str, String)> {
    let mut parameters = Vec::new();
    let mut others = Vec::new();
    for effective in &loaded.report.values {
        let setting = &effective.setting;
        if effective.is_default || setting.secret {
            continue;
        }
        let Some(value) = &effective.value else {
            continue;
        };
        match setting.parameter {
            Some(parameter) => parameters.push((parameter, value.clone())),
            // Spaces can separate these, since only the data set version may hold a space, and it
            // has a parameter of its own.
            None => others.push(format!("{}={value}", setting.name)),
        }
    }
    if !others.is_empty() {
        parameters.push((OTHER_SETTINGS, others.join(" ")));
    }
    parameters
}

/// SAM splits each argument again after the shell has, and silently drops what follows an
/// unquoted space.
fn sam_quoted(value: &str) -> String {
    if value.contains([' ', '"', '\'']) {
        format!("\"{}\"", value.replace('"', "\\\""))
    } else {
        value.to_owned()
    }
}
