//! Reads a `.env` file as dealbot does, except that a line which dealbot would skip is an error.
//!
//! No error repeats a line, since any line may hold a key.

use std::{collections::BTreeMap, fs::File, io::Read, path::Path};

use anyhow::{Context, Result, ensure};
use slotkeeper_domain::settings::Layer;

const MAX_BYTES: u64 = 1 << 20;
const QUOTES: [char; 3] = ['"', '\'', '`'];
const CURLY_QUOTES: [char; 5] = ['“', '”', '„', '‘', '’'];
const NOT_AN_ASSIGNMENT: &str = "it is neither NAME=value nor a comment that starts with #";

/// The file's names and values. Of two lines with one name, the later wins.
pub fn read(path: &Path) -> Result<Layer> {
    let name = path.display().to_string();
    let text = read_text(path)?.replace("\r\n", "\n");
    let mut values = BTreeMap::new();
    for (number, line) in (1..).zip(text.split(['\n', '\r'])) {
        let line = line.trim();
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let (key, value) =
            assignment(line).with_context(|| format!("cannot read line {number} of {name}"))?;
        values.insert(key, value);
    }
    Ok(Layer {
        name,
        values,
        strict: true,
    })
}

fn read_text(path: &Path) -> Result<String> {
    let name = path.display();
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {name}"))?;
    ensure!(
        bytes.len() as u64 <= MAX_BYTES,
        "{name} is larger than 1 MiB, so it is not an env file"
    );

    // A byte order mark overrides UTF-8.
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(
        !text.contains('\0'),
        "{name} is not text in UTF-8, or in UTF-16 with a byte order mark"
    );
    Ok(text.into_owned())
}

/// The name and the value in one line.
fn assignment(line: &str) -> Result<(String, String)> {
    // dealbot's parser also takes `NAME: value`, as a ConfigMap has it.
    let line = match line.split_once(": ") {
        Some((name, value)) if Layer::is_name(name) => format!("{name}={value}"),
        _ => line.to_owned(),
    };
    // The parser never fails, but skips what it cannot read. Giving it one line shows when it has.
    let mut parsed = None;
    deno_dotenv::parse_env_content_hook(&line, &mut |name, value| {
        parsed = Some((name.to_owned(), value.to_owned()));
    });
    let (name, value) = parsed.context(NOT_AN_ASSIGNMENT)?;
    ensure!(Layer::is_name(&name), NOT_AN_ASSIGNMENT);
    let (_, written) = line.split_once('=').context(NOT_AN_ASSIGNMENT)?;
    check_quotes(written.trim_start(), &value)?;
    Ok((name, value))
}

/// Refuses quoting from which the parser takes a `value` that is probably not what was meant.
fn check_quotes(written: &str, value: &str) -> Result<()> {
    ensure!(
        !written.starts_with(CURLY_QUOTES),
        "its value has curly quotes; use straight ones"
    );
    let Some(quote) = QUOTES.into_iter().find(|&it| written.starts_with(it)) else {
        return Ok(());
    };
    let quoted = format!("{quote}{}{quote}", value.replace('\n', "\\n"));
    let rest = written.strip_prefix(&quoted).map(str::trim_start);
    ensure!(
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('#')),
        "a quoted value must end on its own line, and only a comment may follow it"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = include_str!("../../../tests/samples/dealbot.env");

    fn values(bytes: impl AsRef<[u8]>) -> Result<BTreeMap<String, String>> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        read(file.path()).map(|layer| layer.values)
    }

    #[test]
    fn dealbots_file_loads_as_it_is() {
        let layer = Layer {
            name: "dealbot.env".into(),
            values: values(SAMPLE).unwrap(),
            strict: true,
        };
        let settings = slotkeeper_domain::settings::Settings::load(&[layer])
            .unwrap()
            .settings;

        assert_eq!(
            settings.payer.to_string(),
            "0x70997970C51812dc3A010C7d01b50e0d17dc79C8"
        );
        assert_eq!((settings.slot_count, settings.only_approved), (15, false));
        assert_eq!(
            (
                settings.wallet_key.is_some(),
                settings.session_key.is_some()
            ),
            (false, true)
        );
        assert_eq!(
            settings.rpc_url.as_ref().unwrap().expose().query(),
            Some("token=not-a-real-token&region=eu")
        );
        assert_eq!(
            (
                settings.creation_interval.as_secs(),
                settings.creation_timeout.as_secs()
            ),
            (7200, 300)
        );
        assert_eq!(settings.dataset_version.as_deref(), Some("dealbot-v2"));
        assert_eq!(
            settings
                .blocked_ids
                .iter()
                .map(|id| id.0)
                .collect::<Vec<_>>(),
            [12, 34]
        );
    }

    #[test]
    fn a_file_reads_the_same_however_an_editor_saved_it() {
        let windows = format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n"));
        for saved in [
            windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            windows.into_bytes(),
            SAMPLE.replace('\n', "\r").into_bytes(),
            SAMPLE.replace('\n', " \n\n\t").into_bytes(),
            [b"# caf\xe9 in Latin-1\n", SAMPLE.trim_end().as_bytes()].concat(),
        ] {
            assert_eq!(values(saved).unwrap(), values(SAMPLE).unwrap());
        }
    }

    /// The expected values are those of dotenv 17.2.3, which dealbot uses.
    #[test]
    fn values_read_as_in_dealbot() {
        for (line, expected) in [
            ("A=12, 34,", "12, 34,"),
            ("export A = 'x y'  # why", "x y"),
            ("A=\"x # y\" # it's \"z\"", "x # y"),
            ("A=`x`", "x"),
            ("A=x#y", "x"),
            ("A= # nothing", ""),
            ("A=$HOME${B}", "$HOME${B}"),
            ("A=\"$HOME\\n\"", "$HOME\n"),
            ("A=it's", "it's"),
            ("A=http://h/?a=b&c=d: e", "http://h/?a=b&c=d: e"),
            ("A: \"15\"", "15"),
            ("A=1\nA=2", "2"),
        ] {
            assert_eq!(
                values(line).unwrap(),
                BTreeMap::from([("A".into(), expected.into())]),
                "{line}"
            );
        }
    }

    #[test]
    fn an_unreadable_line_is_named_and_not_repeated() {
        let key = format!("0x{}=", "5ec2e7".repeat(11));
        for line in [
            "5ec2e7",
            "A 5ec2e7",
            "=5ec2e7",
            "A=\"5ec2e7",
            "A='x' 5ec2e7",
            "A=“5ec2e7”",
            "h://5ec2e7?a=b",
            &key,
        ] {
            let message = format!(
                "{:#}",
                values(format!("# fine\r\n\r\n{line}\r\nB=\"1\"")).unwrap_err()
            );
            assert!(
                message.contains("line 3 of") && !message.contains("5ec2e7"),
                "{message}"
            );
        }
    }

    #[test]
    fn what_is_not_an_env_file_is_refused_with_the_cause() {
        assert!(
            values(b"A\0=\x001\0")
                .unwrap_err()
                .to_string()
                .contains("byte order mark")
        );
        assert!(
            values("#".repeat(2 << 20))
                .unwrap_err()
                .to_string()
                .contains("1 MiB")
        );
        assert_eq!(
            read(Path::new("absent.env")).unwrap_err().to_string(),
            "cannot read absent.env"
        );
    }
}
