//! Amounts of USDFC, the token that storage is paid in.
//!
//! An amount is stored and read back exactly. Only what is shown to people is rounded, and never
//! from something to nothing.

use std::fmt;

use alloy_primitives::{U256, utils::Unit};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// The token's own number of decimals.
const DECIMALS: usize = 18;
/// The smallest step that is shown to people: 0.000001 USDFC.
const SHOWN_STEP: U256 = U256::from_limbs([1_000_000_000_000, 0, 0, 0]);

/// An amount of USDFC, in units of 10⁻¹⁸.
///
/// It is shown to six decimals, as `0.124 USDFC`, and serialised exactly, as `"0.124"`.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    derive_more::Add,
    derive_more::Sum,
)]
pub struct Usdfc(pub U256);

impl std::ops::Mul<usize> for Usdfc {
    type Output = Self;

    fn mul(self, count: usize) -> Self {
        Self(self.0.saturating_mul(U256::from(count)))
    }
}

impl Usdfc {
    fn to_decimal(self) -> String {
        let (whole, fraction) = self.0.div_rem(Unit::ETHER.wei());
        let text = format!("{whole}.{:0DECIMALS$}", fraction.to::<u64>());
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    }

    /// Refuses what cannot be held exactly, where alloy's `parse_ether` would drop digits or accept
    /// a sign.
    fn from_decimal(text: &str) -> Option<Self> {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        if whole.is_empty() || fraction.len() > DECIMALS {
            return None;
        }
        let digits = format!("{whole}{fraction:0<DECIMALS$}");
        if !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        U256::from_str_radix(&digits, 10).ok().map(Self)
    }
}

impl fmt::Display for Usdfc {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.0.is_zero() && self.0 < SHOWN_STEP {
            return formatter.pad("<0.000001 USDFC");
        }
        let half_step = SHOWN_STEP >> 1;
        let steps = self.0.saturating_add(half_step) / SHOWN_STEP;
        let rounded = steps * SHOWN_STEP;
        formatter.pad(&format!("{} USDFC", Self(rounded).to_decimal()))
    }
}

impl Serialize for Usdfc {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.to_decimal())
    }
}

impl<'de> Deserialize<'de> for Usdfc {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        Self::from_decimal(&text).ok_or_else(|| {
            de::Error::invalid_value(
                de::Unexpected::Str(&text),
                &"an amount with at most 18 decimals",
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde::de::{IntoDeserializer, value};

    use super::*;
    use crate::testing::seeded;

    fn read(text: &str) -> Result<Usdfc, value::Error> {
        Usdfc::deserialize(text.into_deserializer())
    }

    #[test]
    fn an_amount_is_shown_to_six_decimals_and_never_rounded_to_nothing() {
        for (exact, shown) in [
            ("0", "0"),
            ("100", "100"),
            ("0.124", "0.124"),
            ("1.9999995", "2"),
        ] {
            assert_eq!(read(exact).unwrap().to_string(), format!("{shown} USDFC"));
        }
        assert_eq!(Usdfc(U256::ONE).to_string(), "<0.000001 USDFC");
    }

    #[test]
    fn an_amount_is_stored_exactly_or_refused() {
        for amount in [U256::ZERO, U256::ONE, U256::MAX].map(Usdfc) {
            assert_eq!(read(&amount.to_decimal()), Ok(amount));
        }
        for text in ["", "-1", "1_0", "1.2.3", "0.0000000000000000001"] {
            assert!(read(text).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_amount_survives_json(limbs: [u64; 4], shift in 0..256_usize) {
            let amount = Usdfc(U256::from_limbs(limbs) >> shift);
            let json = serde_json::to_string(&amount).unwrap();
            prop_assert_eq!(serde_json::from_str::<Usdfc>(&json).unwrap(), amount);
        }

        #[test]
        fn what_is_shown_is_within_half_a_millionth(units in 10_u64.pow(12)..) {
            let exact = U256::from(units);
            let text = Usdfc(exact).to_string();
            let shown = read(text.trim_end_matches(" USDFC")).unwrap();
            prop_assert!(shown.0.abs_diff(exact) <= U256::from(500_000_000_000_u64));
        }
    }
}
