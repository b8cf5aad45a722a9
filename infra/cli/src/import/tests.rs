//! Tests of reading an export, on a sample as Postgres writes it and as spreadsheets rewrite it.

use std::io::Write;

use slotkeeper_console::{commands::import::DateOrder, commands::import::ImportArgs};
use slotkeeper_domain::checks::import::DealbotRow;

use super::{check, values};

const SAMPLE: &str = include_str!("../../../../tests/samples/deals.csv");

fn rows_with(bytes: impl AsRef<[u8]>, skip_bad_rows: bool) -> Result<Vec<DealbotRow>, String> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes.as_ref()).unwrap();
    let args = ImportArgs {
        file: file.path().to_owned(),
        skip_bad_rows,
        ..ImportArgs::default()
    };
    let mut checked = check(&args).map_err(|usage| usage.0)?;
    Ok(checked
        .offsets
        .iter()
        .map(|&offset| checked.export.row_at(offset).unwrap())
        .collect())
}

fn rows(bytes: impl AsRef<[u8]>) -> Result<Vec<DealbotRow>, String> {
    rows_with(bytes, false)
}

#[test]
fn the_sample_is_read_with_a_sets_rows_and_a_deals_copies_together() {
    let rows = rows(SAMPLE).unwrap();
    assert_eq!((rows.len(), rows[0].data_set_id), (5, None));
    assert_eq!(
        rows[0].error_message.as_deref(),
        Some("upload failed: \"503\", try later")
    );
    assert_eq!(rows[0].created_at.to_string(), "2026-11-03T09:45:01.9Z");
    let is_copy = |row: &DealbotRow| row.file_name.as_deref() == Some("random-1.bin");
    assert!(
        rows.windows(2)
            .any(|pair| pair.iter().all(is_copy) && pair[0].cleaned_up != pair[1].cleaned_up)
    );
}

#[test]
fn a_file_that_went_through_a_spreadsheet_or_windows_gives_the_same_rows() {
    let (header, body) = SAMPLE.split_once('\n').unwrap();
    let separated = |by| {
        SAMPLE
            .replace(',', by)
            .replace(&format!("\"\"{by} try"), "\"\", try")
    };
    let texts = [
        SAMPLE.replace('\n', "\r\n"),
        SAMPLE.replace('\n', "\r"),
        SAMPLE.trim_end().to_owned(),
        format!("\u{feff}{SAMPLE}"),
        format!("sep=;\n{}", separated(";")),
        separated("\t"),
        format!(
            "Deals, November\n\n{}\n\n{body},,,,\n",
            header.to_uppercase().replace('_', " ")
        ),
        SAMPLE
            .replace(",f,", ",FALSE,")
            .replace(",t,", ",TRUE,")
            .replace("calibration", "Calibration"),
        SAMPLE
            .replace("0x90F79bf6EB2c", "0X90F79BF6EB2C")
            .replace("deal_created", " DEAL_CREATED "),
        SAMPLE
            .replace(",,,,", ",NULL,\\N,null,")
            .replace(",41,", ",41.0,")
            .replace("10485760", "1.0485760E+07"),
        SAMPLE
            .replace("2026-11-03 09", "03.11.2026 9")
            .replace("+00", ""),
    ];
    let utf16 = [0xfeff]
        .into_iter()
        .chain(SAMPLE.encode_utf16())
        .flat_map(u16::to_le_bytes)
        .collect();
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(
            rows(&bytes),
            rows(SAMPLE),
            "{}",
            String::from_utf8_lossy(&bytes)
        );
    }
}

#[test]
fn bad_rows_are_named_by_line_and_cause_and_stop_the_import_unless_skipped() {
    let file = SAMPLE
        .replace(",41,2,", ",41,two,")
        .replace("try later", "try\nlater")
        .replace("mainnet,", "");
    let file = file.replacen('\n', "\n\n", 1).replace('\n', "\r\n");
    let refusal = rows(&file).unwrap_err();
    assert!(refusal.starts_with("nothing was imported"), "{refusal}");
    assert!(
        refusal.contains("line 5: piece_id \"two\" is not a whole number"),
        "{refusal}"
    );
    assert!(
        refusal.contains("line 8: it has 13 fields, and the header has 14"),
        "{refusal}"
    );
    assert_eq!(rows_with(&file, true).unwrap().len(), 3);
}

#[test]
fn a_file_that_is_no_export_is_refused_with_the_cause() {
    let cases = [
        (String::new(), "no header"),
        (SAMPLE.replacen("network", "chain", 1), "lacks network"),
        (
            SAMPLE.replacen("id,", "Status,", 1),
            "two columns called status",
        ),
        (
            SAMPLE.replace("random-4", "\"random-4"),
            "line 6 is never closed",
        ),
    ];
    for (file, cause) in cases {
        assert!(
            rows_with(&file, true).is_err_and(|refusal| refusal.contains(cause)),
            "{:?}",
            rows(&file)
        );
    }
}

#[test]
fn a_number_is_read_exactly_or_refused() {
    let exact = [
        ("41,00", 41),
        ("4.10E+01", 41),
        ("1,234", 1_234),
        ("1234.000", 1_234),
        ("1.000.000", 1_000_000),
        ("10,485,760.00", 10_485_760),
        ("41 000", 41_000),
        ("0", 0),
    ];
    for (text, number) in exact {
        assert_eq!(values::whole(text), Ok(number), "{text}");
    }
    for text in [
        "1.05E+07",
        "41.000",
        "41.5",
        "4.15E+01",
        "-1",
        "1E-2",
        "12,34",
        "18446744073709551616",
        ".",
    ] {
        assert!(values::whole(text).is_err(), "{text}");
    }
}

#[test]
fn a_time_is_read_one_way_or_refused() {
    let expected = Ok("2026-11-23T21:15:00Z".parse().unwrap());
    let spellings = [
        "2026-11-23T21:15",
        "2026/11/23 21:15:00 UTC",
        "11/23/26 9:15 PM",
        "23/11/2026 22:15:00 +01:00",
        "Nov 23, 2026, 9:15:00 pm",
        "23-Nov-26 21:15",
        "2026-11-23 16:15:00-05",
    ];
    for text in spellings {
        assert_eq!(values::time(text, None), expected, "{text}");
    }
    for text in [
        "11/03/2026 9:15",
        "2026-11-03",
        "46329.38",
        "15:02.1",
        "2026-02-30 09:00",
    ] {
        assert!(values::time(text, None).is_err(), "{text}");
    }
    let month = |order| {
        values::time("11/03/2026 9:15", Some(order))
            .unwrap()
            .strftime("%m")
            .to_string()
    };
    assert_eq!(
        [DateOrder::DayFirst, DateOrder::MonthFirst].map(month),
        ["03", "11"]
    );
}
