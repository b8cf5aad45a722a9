//! The `config` command: the effective settings for people, for scripts and for `sam deploy`.

use comfy_table::{Table, presets};
use serde_json::{Value, json};
use slotkeeper_domain::settings::{Effective, Loaded};

/// The stack's parameter for every setting that has none of its own.
const OTHER_SETTINGS: &str = "OtherSettings";

/// Tables of the effective values, the notes on them, and the names that had no effect.
pub fn render(loaded: &Loaded) -> String {
    let values = loaded.report.values.iter().map(|found| {
        let source = match &found.source {
            Some(source) if source.name == found.setting.name => source.layer.clone(),
            Some(source) => source.to_string(),
            None => "default".into(),
        };
        [
            found.setting.name.into(),
            found
                .value
                .as_deref()
                .unwrap_or("(unset)")
                .replace(",0x", ",\n0x"),
            source,
        ]
    });
    let notes = loaded
        .report
        .values
        .iter()
        .filter_map(|found| Some([found.setting.name.into(), found.note.clone()?]));
    let ignored = loaded
        .report
        .ignored
        .iter()
        .map(|name| [name.source.to_string(), name.reason.to_string()]);

    let tables = [
        table(["SETTING", "VALUE", "FROM"], values),
        table(["NOTE ON", ""], notes),
        table(["IGNORED", "WHY"], ignored),
    ];
    tables
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join("\n\n")
}

fn table<const COLUMNS: usize>(
    header: [&str; COLUMNS],
    rows: impl Iterator<Item = [String; COLUMNS]>,
) -> Option<String> {
    let mut table = Table::new();
    table
        .load_preset(presets::NOTHING)
        .set_header(header)
        .add_rows(rows);
    table
        .column_iter_mut()
        .for_each(|column| _ = column.set_padding((0, 2)));
    (!table.is_empty()).then(|| table.trim_fmt())
}

/// What [`render`] shows, with each setting's description.
pub fn json(loaded: &Loaded) -> Value {
    let settings = loaded.report.values.iter().map(|found| {
        json!({
            "name": found.setting.name,
            "value": found.value,
            "source": found.source.as_ref().map(|source| json!({ "layer": source.layer, "name": source.name })),
            "isDefault": found.is_default,
            "secret": found.setting.secret,
            "note": found.note,
            "description": found.setting.description,
        })
    });
    let ignored = loaded.report.ignored.iter().map(
        |ignored| json!({ "name": ignored.source.name, "layer": ignored.source.layer, "reason": ignored.reason.to_string() }),
    );
    json!({ "settings": settings.collect::<Value>(), "ignored": ignored.collect::<Value>() })
}

/// The `--parameter-overrides` option for a POSIX shell, with the settings that are neither default nor secret.
pub fn sam_overrides(loaded: &Loaded) -> String {
    let words: Vec<_> = parameters(loaded)
        .iter()
        .map(|(name, value)| format!("{name}={}", sam_quoted(value)))
        .collect();
    let words =
        shlex::try_join(words.iter().map(String::as_str)).expect("no accepted value holds a NUL");
    format!("--parameter-overrides {words}")
}

fn parameters(loaded: &Loaded) -> Vec<(&'static str, String)> {
    let mut parameters = Vec::new();
    let mut others = Vec::new();
    for Effective {
        setting,
        value,
        is_default,
        ..
    } in &loaded.report.values
    {
        let Some(value) = value.as_ref().filter(|_| !is_default && !setting.secret) else {
            continue;
        };
        match setting.parameter {
            Some(parameter) => parameters.push((parameter, value.clone())),
            // Only the version's standard spelling can hold a space, and it has a parameter of its own.
            None => others.push(format!("{}={value}", setting.name)),
        }
    }
    parameters.extend((!others.is_empty()).then(|| (OTHER_SETTINGS, others.join(" "))));
    parameters
}

/// SAM splits each argument again after the shell has, and silently drops what follows an unquoted space.
fn sam_quoted(value: &str) -> String {
    if value.contains([' ', '"', '\'']) {
        format!("\"{}\"", value.replace('"', "\\\""))
    } else {
        value.into()
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use slotkeeper_domain::settings::{Layer, Settings, TABLE};

    use super::*;

    fn sample_with(pairs: &[(&str, &str)]) -> Loaded {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/samples/dealbot.env");
        let file = Layer {
            name: "dealbot.env".into(),
            ..crate::env_file::read(&path).unwrap()
        };
        Settings::load(&[file, environment(pairs.iter().copied())]).unwrap()
    }

    fn environment<'a>(pairs: impl Iterator<Item = (&'a str, &'a str)>) -> Layer {
        let values = pairs
            .map(|(name, value)| (name.into(), value.into()))
            .collect();
        Layer {
            name: "the environment".into(),
            values,
            strict: false,
        }
    }

    #[test]
    fn the_tables_give_values_sources_notes_and_ignored_names() {
        let shown = render(&sample_with(&[(
            "DATA_SET_CREATION_JOB_TIMEOUT_SECONDS",
            "60",
        )]));
        let rows: Vec<_> = shown
            .lines()
            .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
            .collect();
        for row in [
            "BLOCKED_SP_IDS 12,34 CALIBRATION_BLOCKED_SP_IDS in dealbot.env",
            "CONFIRMATION_EPOCHS 30 default",
            "DATA_SET_CREATION_JOB_TIMEOUT_SECONDS 120 the environment",
            "DATA_SET_CREATION_JOB_TIMEOUT_SECONDS raised from 60, which is too short for a creation",
            "DATABASE_HOST in dealbot.env only dealbot uses it",
        ] {
            assert!(
                rows.iter().any(|shown| shown == row),
                "{row} is not in\n{shown}"
            );
        }
    }

    #[test]
    fn json_gives_the_name_that_was_used() {
        let network = &json(&sample_with(&[]))["settings"][0];
        assert_eq!(network["value"], "calibration");
        assert_eq!(
            network["source"],
            json!({ "layer": "dealbot.env", "name": "NETWORKS" })
        );
    }

    #[test]
    fn no_form_shows_a_secret() {
        let loaded = sample_with(&[]);
        for shown in [
            render(&loaded),
            json(&loaded).to_string(),
            sam_overrides(&loaded),
            format!("{loaded:?}"),
        ] {
            assert!(
                !shown.contains("ac0974bec39a") && !shown.contains("not-a-real-token"),
                "{shown}"
            );
        }
    }

    #[test]
    fn overrides_are_quoted_for_the_shell_and_again_for_sam() {
        let loaded = sample_with(&[("DEALBOT_DATASET_VERSION", r#"it's "$(v2)""#)]);
        assert_eq!(
            shlex::split(&sam_overrides(&loaded)).unwrap(),
            [
                "--parameter-overrides",
                "WalletAddress=0x70997970C51812dc3A010C7d01b50e0d17dc79C8",
                "MinNumDatasetsForChecks=15",
                r#"DealbotDatasetVersion="it's \"$(v2)\"""#,
                "UseOnlyApprovedProviders=false",
                "OtherSettings=\"DATASET_CREATIONS_PER_SP_PER_HOUR=0.5 BLOCKED_SP_IDS=12,34 \
                 BLOCKED_SP_ADDRESSES=0x3C44CdDdB6a900fa2b585dd299e03d12FA4293BC\"",
            ]
        );
    }

    #[test]
    fn a_stack_deployed_with_the_overrides_has_the_same_settings() {
        let local = sample_with(&[
            ("MAINTENANCE_WINDOWS_UTC", "7:30, 9:00"),
            ("ENABLED_JOBS", "deal, retrieval"),
            ("MAX_PIECE_CLEANUP_RUNTIME_SECONDS", "3000"),
            ("MAX_CREATIONS_PER_DAY", "500"),
        ]);
        let mut parameters = parameters(&local);
        let (name, others) = parameters.pop().unwrap();
        let variable = |parameter| {
            TABLE
                .iter()
                .find(|setting| setting.parameter == Some(parameter))
                .unwrap()
                .name
        };
        let own = environment(
            parameters
                .iter()
                .map(|(parameter, value)| (variable(parameter), value.as_str())),
        );
        let deployed = Settings::load(&[Layer::from_pairs(name, &others).unwrap(), own]).unwrap();

        // Secrets format alike, whatever they hold.
        let deployed = Settings {
            session_key: local.settings.session_key.clone(),
            ..deployed.settings
        };
        assert_eq!(format!("{deployed:#?}"), format!("{:#?}", local.settings));
    }
}
